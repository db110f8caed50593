"""The general problem: a convex quadratic plus SCAD or MCP, over a polyhedron."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from parsimo.engine.exact.penalty import Concave
from parsimo.errors import InputError

_ZERO_EIGENVALUE = 1e-13
_FEASIBLE = 1e-6


class Polyhedron(NamedTuple):
    """The points with ``row_low <= matrix @ x <= row_high`` and ``low <= x <= high``."""

    matrix: sparse.csr_array
    row_low: np.ndarray
    row_high: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def within(cls, low: np.ndarray, high: np.ndarray) -> Polyhedron:
        """Return the set with bounds on the variables alone."""
        return cls(sparse.csr_array((0, len(low))), np.empty(0), np.empty(0), low, high)

    def with_rows(self, matrix: np.ndarray, low: ArrayLike, high: ArrayLike) -> Polyhedron:
        """Return the part that also satisfies ``low <= matrix @ x <= high``."""
        return self._replace(
            matrix=sparse.vstack([self.matrix, sparse.csr_array(matrix)], format="csr"),
            row_low=np.append(self.row_low, low),
            row_high=np.append(self.row_high, high),
        )

    def rescaled(self, units: np.ndarray) -> Polyhedron:
        """Return the same set in the variables ``x / units``, with rows of largest entry 1."""
        matrix = self.matrix @ sparse.diags_array(units)
        sizes = abs(matrix).max(axis=1).toarray().ravel() if matrix.shape[0] else np.empty(0)
        sizes[sizes == 0] = 1.0
        matrix = sparse.csr_array(sparse.diags_array(1 / sizes) @ matrix)
        return Polyhedron(
            matrix, self.row_low / sizes, self.row_high / sizes, self.low / units, self.high / units
        )

    def is_everything(self) -> bool:
        """Say whether nothing is constrained."""
        return not any(np.isfinite(limits).any() for limits in self[1:])

    def contains(self, x: np.ndarray) -> bool:
        """Say whether a point satisfies every constraint, up to a solver's tolerance."""
        values, slack = np.append(self.matrix @ x, x), _FEASIBLE * (1 + np.abs(x).max())
        above = values >= np.append(self.row_low, self.low) - slack
        return bool((above & (values <= np.append(self.row_high, self.high) + slack)).all())


class Squares(NamedTuple):
    """A convex quadratic as ``|factor @ x - target|**2 / 2 + tilt @ x + constant``."""

    factor: np.ndarray
    target: np.ndarray
    tilt: np.ndarray
    constant: float


@dataclass(frozen=True)
class Program:
    """``x'Qx / 2 + q'x + constant + sum P(|x_j|)``, summed over the `penalised` positions."""

    Q: sparse.csr_array
    q: np.ndarray
    constant: float
    penalised: np.ndarray
    region: Polyhedron

    def loss(self, x: np.ndarray) -> float:
        """Return the convex part."""
        return float(x @ (self.Q @ x) / 2 + self.q @ x + self.constant)

    def objective(self, x: np.ndarray, penalty: Concave) -> float:
        """Return the whole objective."""
        return self.loss(x) + float(penalty.values(x[self.penalised]).sum())

    def typical_pull(self) -> float:
        """Return a unit for the problem where no penalty's level gives one."""
        return float(np.abs(self.q).max()) or 1.0

    def in_units_of(self, unit: float) -> Program:
        """Return the problem in ``x / unit``. Its objective is this one's over ``unit**2``.

        The penalty's level must be divided by the unit too. HiGHS has absolute tolerances, which
        suit numbers near 1.
        """
        region = self.region.rescaled(np.full(len(self.q), unit))
        return replace(self, q=self.q / unit, constant=self.constant / unit**2, region=region)

    @cached_property
    def squares(self) -> Squares:
        """Complete the square, and refuse a quadratic that is not convex."""
        curved = np.flatnonzero(abs(self.Q).sum(axis=1))
        block = self.Q[curved][:, curved].toarray()
        scales = np.sqrt(np.where(block.diagonal() > 0, block.diagonal(), 1.0))
        values, vectors = np.linalg.eigh(block / np.outer(scales, scales))
        largest = np.abs(values).max(initial=0.0)
        if (values < -1e-9 * largest).any():
            raise InputError(
                "Q is not positive semidefinite, so the quadratic is not convex. Only the penalty "
                "may be concave."
            )
        kept = values > _ZERO_EIGENVALUE * largest
        roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
        factor = np.zeros((len(roots), len(self.q)))
        factor[:, curved] = (vectors * roots).T * scales
        target = -(self.q[curved] / scales) @ vectors / roots
        tilt = self.q + factor.T @ target
        if np.linalg.norm(tilt[curved] / scales) <= 1e-9 * np.linalg.norm(self.q[curved] / scales):
            tilt[curved] = 0.0
        return Squares(factor, target, tilt, self.constant - target @ target / 2)
