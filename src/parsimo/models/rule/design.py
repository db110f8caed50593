"""The terms that a rule may use, and their centring and scaling within a set of training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from parsimo.engine.source import gather

_CHUNK_CELLS = 2_000_000
_STRIP_CELLS = 2**18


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

    def strips(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield float64 copies of a few terms at a time, a term to a row, to fit the cache."""
        step, terms = max(_STRIP_CELLS // max(len(self), 1), 4), np.arange(self.n_terms)
        for part in (slice(start, start + step) for start in range(0, self.n_terms, step)):
            yield part, gather(self.values, self.rows, terms[part])

    def centred_strips(self, centre: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the strips less ``centre``, with a gap standing at the centre."""
        for part, strip in self.strips():
            strip -= centre[part, None]
            yield part, _without_gaps(strip)

    def centred(
        self, centre: np.ndarray, rows: slice = slice(None), terms: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a float64 copy less ``centre``, in which a gap stands at the centre."""
        if terms is None:
            block = gather(self.values, self.rows[rows], np.arange(self.n_terms)).T
            block -= centre
        else:
            block = self.values[np.ix_(self.rows[rows], terms)] - centre[terms]
        return _without_gaps(block)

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
        origin, count, total, squares = np.zeros((4, design.n_terms))
        for part, strip in design.strips():
            gaps = np.isnan(strip)
            # Sums about an observed value keep their precision, and are zero for a constant.
            origin[part] = strip[np.arange(len(strip)), gaps.argmin(axis=1)]
            strip -= origin[part, None]
            count[part] = len(design)
            if gaps.any():
                strip[gaps] = 0.0
                count[part] -= gaps.sum(axis=1)
            total[part], squares[part] = strip.sum(axis=1), np.vecdot(strip, strip)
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
        for part, strip in design.centred_strips(self.centre):
            total[part] = np.dot(strip, targets)  # `@` holds Python's lock for a small result.
        return total * self.factor[:, None]


def _without_gaps(block: np.ndarray) -> np.ndarray:
    if np.isnan(block.sum()):
        block[np.isnan(block)] = 0.0
    return block


def contrast_basis(n_arms: int) -> np.ndarray:
    """Return orthonormal contrasts between the arms, as an array of arms by ``n_arms - 1``."""
    arm, order = np.arange(n_arms)[:, None], np.arange(1, n_arms)
    return ((arm == order) * order - (arm < order)) / np.sqrt(order * (order + 1))
