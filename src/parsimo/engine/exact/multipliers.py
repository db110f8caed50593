"""A weighted lasso under linear constraints, by coordinate descent and the method of multipliers.

Warm-started along a path, this is far faster than a general solver of quadratic programs.
"""

import math

import numpy as np

from parsimo.engine.dense import add_scaled, dot
from parsimo.engine.exact.program import Program
from parsimo.engine.jit import kernel

_WORK_LIMIT = 1e8


class MultiplierMethod:
    """Keeps its point and multipliers from one set of weights to the next.

    Each constraint gets a variable for its value, so that only bounds and ``ties @ z == 0`` remain.
    """

    def __init__(self, program: Program) -> None:
        region, self._size = program.region, len(program.q)
        extra = region.matrix.shape[0]
        stiffness = math.sqrt(program.Q.diagonal().mean())
        self._ties = stiffness * np.hstack([region.matrix.toarray(), -np.eye(extra)])
        self._hessian = np.pad(program.Q.toarray(), (0, extra)) + self._ties.T @ self._ties
        self._limits = np.array(
            [np.append(region.low, region.row_low), np.append(region.high, region.row_high)]
        )
        self._point = np.clip(0.0, *self._limits)
        self._pull = -np.pad(program.q, (0, extra)) - self._hessian @ self._point
        self._penalised = program.penalised

    def solve(self, weights: np.ndarray, tolerance: float) -> tuple[np.ndarray, bool]:
        """Return the point reached, and whether it is the minimiser."""
        spread = np.zeros(len(self._point))
        spread[self._penalised] = weights
        state = (self._limits, spread, self._point, self._pull)
        converged = _iterate(self._hessian, self._ties, *state, tolerance)
        return self._point[: self._size].copy(), converged


@kernel
def _iterate(
    hessian: np.ndarray,
    ties: np.ndarray,
    limits: np.ndarray,
    weights: np.ndarray,
    point: np.ndarray,
    pull: np.ndarray,
    tolerance: float,
) -> bool:
    size, work, breach = len(point), 0.0, 0.0
    while work < _WORK_LIMIT:
        largest = 0.0
        for j in range(size):
            curvature = hessian[j, j]
            force = pull[j] + curvature * point[j]
            excess = abs(force) - weights[j]
            new = math.copysign(excess / curvature, force) if excess > 0.0 else 0.0
            new = min(max(new, limits[0, j]), limits[1, j])
            if new != point[j]:
                largest = max(largest, abs(new - point[j]) * math.sqrt(curvature))
                add_scaled(point[j] - new, hessian[j], pull)
                point[j] = new
                work += size + 50.0
        work += 20.0 * size
        if largest <= max(tolerance, 0.01 * breach):
            breach = 0.0
            for tie in ties:
                miss = dot(tie, point)
                add_scaled(-miss, tie, pull)
                breach = max(breach, abs(miss))
            work += 2.0 * ties.size
            if max(largest, breach) <= tolerance:
                return True
    return False
