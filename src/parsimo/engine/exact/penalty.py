"""One SCAD or MCP penalty, in the form that the global solver's kernels take."""

from typing import NamedTuple

import numpy as np

from parsimo.engine.concave import concave_minimiser, concave_slope, concave_value
from parsimo.engine.jit import inner_kernel, kernel


class Concave(NamedTuple):
    """A penalty of slope ``level`` up to `bend`, concave up to `knee`, and `ceiling` beyond."""

    level: float
    gamma: float
    linear_end: float
    bend: float
    knee: float
    concavity: float  # Minus the second derivative between bend and knee.
    ceiling: float

    @classmethod
    def of(cls, level: float, gamma: float, linear_end: float) -> Concave:
        """Derive the landmarks from the three numbers that define the penalty."""
        level, gamma = float(level), float(gamma)
        knee, ceiling = gamma * level, (gamma + linear_end) * level**2 / 2
        concavity = 1 / (gamma - linear_end)
        return cls(level, gamma, linear_end, linear_end * level, knee, concavity, ceiling)

    def at(self, level: float) -> Concave:
        """Return the same shape at another level."""
        return self.of(level, self.gamma, self.linear_end)

    def values(self, coef: np.ndarray) -> np.ndarray:
        """Return ``P(|b|)`` for each coefficient."""
        return self._tabulate(coef)[0]

    def slopes(self, coef: np.ndarray) -> np.ndarray:
        """Return ``P'(|b|)`` for each coefficient."""
        return self._tabulate(coef)[1]

    def pieces(self, coef: np.ndarray) -> np.ndarray:
        """Return 0 for zero, and else the sign times 1 (linear), 2 (concave) or 3 (flat)."""
        return np.sign(coef) * np.searchsorted([0.0, self.bend, self.knee], np.abs(coef))

    def _tabulate(self, coef: np.ndarray) -> np.ndarray:
        table = np.empty((2, len(coef)))
        _tabulate(np.abs(coef, dtype=float), self, table)
        return table


@inner_kernel
def penalty_value(size: float, penalty: Concave) -> float:
    """Return ``P(size)``."""
    return concave_value(size, penalty.level, penalty.gamma, penalty.linear_end)


@inner_kernel
def penalised_step(pull: float, curvature: float, penalty: Concave) -> float:
    """Return the minimiser of ``curvature * b**2 / 2 - pull * b + P(|b|)``."""
    return concave_minimiser(pull, curvature, penalty.level, penalty.gamma, penalty.linear_end)


@kernel
def _tabulate(sizes: np.ndarray, penalty: Concave, table: np.ndarray) -> None:
    for j in range(len(sizes)):
        table[0, j] = penalty_value(sizes[j], penalty)
        table[1, j] = concave_slope(sizes[j], penalty.level, penalty.gamma, penalty.linear_end)
