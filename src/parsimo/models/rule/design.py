"""The terms that a rule may use, and their centring and scaling within a set of training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True)
class Design:
    """Some rows of a matrix of terms. Taking rows copies nothing.

    Attributes
    ----------
    values : ndarray of shape (n_all, n_terms)
        In the input's units, with NaN for a gap.
    rows : ndarray of shape (n_samples,)
        The rows of ``values`` that this design holds.
    units : ndarray of shape (n_terms,)
        The distance between an indicator's two values. NaN for a measurement, whose unit is two
        standard deviations.
    nominal, ordinal : boolean ndarray of shape (n_terms,)
        Whether a term is one level of a nominal covariate, or one step of an ordinal one.
    inputs : ndarray of shape (n_terms, 2)
        The input columns behind each term. They differ only for a product.
    """

    values: np.ndarray
    rows: np.ndarray
    units: np.ndarray
    nominal: np.ndarray
    ordinal: np.ndarray
    inputs: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_terms(self) -> int:
        return self.values.shape[1]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows])

    def families(self, members: np.ndarray) -> np.ndarray:
        """Number the terms from 0, with one number for all the ``members`` of one covariate."""
        continues = members[1:] & members[:-1] & (self.inputs[1:, 0] == self.inputs[:-1, 0])
        return np.append(0, np.cumsum(~continues))

    def chunks(self) -> Iterator[slice]:
        """Cut the rows into pieces of bounded size."""
        step = max(_CHUNK_CELLS // max(self.n_terms, 1), 1)
        return (slice(start, start + step) for start in range(0, len(self), step))

    def centred(
        self, centre: np.ndarray, rows: slice = slice(None), terms: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a float64 copy less ``centre``, in which a gap stands at the centre."""
        if terms is None:
            block = np.asarray(self.values[self.rows[rows]], dtype=np.float64)
            block -= centre
        else:
            block = self.values[np.ix_(self.rows[rows], terms)] - centre[terms]
        block[np.isnan(block)] = 0.0
        return block

    def times(self, centre: np.ndarray, terms: np.ndarray, coef: np.ndarray) -> np.ndarray:
        """Multiply some centred terms by their coefficients."""
        return np.concatenate([self.centred(centre, rows, terms) @ coef for rows in self.chunks()])


@dataclass(frozen=True)
class Scaling:
    """Each term's mean and spread among the training rows, with gaps filled by the mean."""

    centre: np.ndarray
    spread: np.ndarray
    factor: np.ndarray  # Zero for a term that does not vary.

    @classmethod
    def learn(cls, design: Design) -> Self:
        count, total, squares = np.zeros((3, design.n_terms))
        origin = np.full(design.n_terms, np.nan)
        for rows in design.chunks():
            block = np.asarray(design.values[design.rows[rows]], dtype=np.float64)
            gaps = np.isnan(block)
            # Sums about an observed value keep their precision, and are zero for a constant.
            unset = np.flatnonzero(np.isnan(origin))
            origin[unset] = block[gaps.argmin(axis=0)[unset] if gaps.any() else 0, unset]
            block -= origin
            count += len(block)
            if gaps.any():
                block[gaps] = 0.0
                count -= gaps.sum(axis=0)
            total += np.ones(len(block)) @ block
            squares += np.einsum("ij,ij->j", block, block)
        shift = total / np.maximum(count, 1)
        spread = np.sqrt(np.maximum(squares - total * shift, 0.0) / len(design))
        unit = np.where(np.isnan(design.units), 2 * spread, design.units)
        factor = np.divide(1.0, unit, out=np.zeros_like(unit), where=spread > 0)
        return cls(np.nan_to_num(origin) + shift, spread, factor)

    def apply(
        self, design: Design, rows: slice = slice(None), terms: np.ndarray | None = None
    ) -> np.ndarray:
        block = design.centred(self.centre, rows, terms)
        block *= self.factor if terms is None else self.factor[terms]
        return block

    def products(self, design: Design, targets: np.ndarray) -> np.ndarray:
        """Return the scaled terms' inner products with each column of ``targets``."""
        total = np.zeros((design.n_terms, targets.shape[1]))
        for rows in design.chunks():
            total += design.centred(self.centre, rows).T @ targets[rows]
        return total * self.factor[:, None]


def contrast_basis(n_arms: int) -> np.ndarray:
    """Return orthonormal contrasts between the arms, as an array of arms by ``n_arms - 1``."""
    arm, order = np.arange(n_arms)[:, None], np.arange(1, n_arms)
    return ((arm == order) * order - (arm < order)) / np.sqrt(order * (order + 1))
