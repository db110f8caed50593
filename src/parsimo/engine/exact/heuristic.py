"""Finding a very good point quickly, with time and memory linear in the size of ``X``."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy import linalg

from parsimo.engine.exact.design import Design
from parsimo.engine.exact.local_search import search
from parsimo.engine.exact.penalty import Concave

_ROUNDS_PER_COLUMN = 8
_WORK_PER_ROUND = 1e6
_LARGEST_POOL, _SMALLEST_POOL = 1024, 128
_GRAM_WORK = 2e9
_POOL_RENEWALS = 3
_CONVEX = 1e-8  # With so little concavity the penalty is the lasso's, and has one minimum.


class Pool:
    """The Gram matrix of some columns, among which the local search moves."""

    def __init__(self, design: Design, members: np.ndarray) -> None:
        columns = design.columns(members)
        usable = columns.any(axis=1)
        if not usable.all():
            members, columns = members[usable], columns[usable]
        self.members, self.n_columns = members, design.n_columns
        self.gram = columns @ columns.T
        self.gram[np.diag_indices(len(members))] += design.ridge
        self.linear = columns @ design.response

    @classmethod
    def around(cls, design: Design, points: Sequence[np.ndarray], size: int) -> Pool:
        """Take the points' supports, and fill up with the columns that pull most on the first."""
        if len(design.candidates) <= size:
            return cls(design, design.candidates)
        strength = np.abs(design.pull(design.residual(points[0])))[design.candidates]
        used = np.any([point[design.candidates] != 0 for point in points], axis=0)
        strength[used] = np.inf
        count = min(max(size, int(used.sum()) + size // 4), len(strength))
        return cls(
            design, design.candidates[np.sort(np.argpartition(-strength, count - 1)[:count])]
        )

    def better(self, first: np.ndarray, second: np.ndarray, penalty: Concave) -> np.ndarray:
        """Return the lower of two points within the pool."""

        def value(point: np.ndarray) -> float:
            coef = point[self.members]
            return coef @ (self.gram @ coef / 2 - self.linear) + penalty.values(coef).sum()

        return min(first, second, key=value)

    def improve(
        self, start: np.ndarray, penalty: Concave, rounds: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Search from a point, ignoring its entries outside the pool."""
        coef = np.zeros(self.n_columns)
        if len(self.members):
            if penalty.concavity < _CONVEX * self.gram.diagonal().min():
                rounds = 0
            work = rounds * _WORK_PER_ROUND
            found = search(self.gram, self.linear, penalty, start[self.members], rounds, work, rng)
            coef[self.members] = found
        return coef

    def newton_step(self, point: np.ndarray, penalty: Concave) -> np.ndarray:
        """Return the minimum for a point's support and pieces of the penalty, if there is one."""
        support = np.flatnonzero(point[self.members])
        used, hessian = point[self.members[support]], self.gram[np.ix_(support, support)]
        gradient = hessian @ used - self.linear[support] + np.sign(used) * penalty.slopes(used)
        hessian -= np.diag((np.abs(penalty.pieces(used)) == 2) * penalty.concavity)
        solved = point.copy()
        with suppress(np.linalg.LinAlgError):
            factor = linalg.cho_factor(hessian, check_finite=False)
            solved[self.members[support]] -= linalg.cho_solve(factor, gradient, check_finite=False)
        return solved


def find_incumbent(
    design: Design,
    penalty: Concave,
    starts: Sequence[np.ndarray],
    most_rounds: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a local minimum that is no worse than any start, and usually the global one."""
    points = sorted(starts, key=lambda point: design.objective(point, penalty))
    affordable = min(int(np.sqrt(_GRAM_WORK / design.n_rows)), most_rounds, _LARGEST_POOL)
    size = max(affordable, _SMALLEST_POOL)
    rounds = min(_ROUNDS_PER_COLUMN * len(design.candidates), most_rounds)
    renewals = 1 if len(design.candidates) <= size else _POOL_RENEWALS
    best = points[0]
    for _ in range(renewals):
        pool = Pool.around(design, [best, *points], size)
        best = pool.improve(best, penalty, rounds // renewals, rng)
    return polish(design, penalty, best)


def polish(design: Design, penalty: Concave, coef: np.ndarray) -> np.ndarray:
    """Descend over all columns to a stationary point, exact to rounding. Never go uphill."""
    value, rng = design.objective(coef, penalty), np.random.default_rng(0)
    for _ in range(50):
        pool = Pool.around(design, [coef], _SMALLEST_POOL // 4)
        descended = pool.improve(coef, penalty, 0, rng)
        solved = pool.newton_step(descended, penalty)
        before = value
        for point in (descended, solved):
            if (new_value := design.objective(point, penalty)) <= value:
                coef, value = point, new_value
        if value >= before * (1 - 1e-9):
            break
    return coef
