"""The estimator as Li and Li (2018) give it: two classes, no shrinkage and no standardising.

With more columns than samples its objective has no minimum below some penalty. So it is solved as
least squares, which always has one: for any ``k > 0``, if ``t`` minimises
``|Z t|**2 / 2 + k * (d't - 1 / k)**2 / 2 + mu * P(t)`` and ``c = 1 - k d't``, then ``t / c``
minimises ``|Z b|**2 / 2 - d'b + (mu / c) * P(b)``.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from parsimo.engine import losses
from parsimo.engine.path import solve_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Problem
from parsimo.errors import InputError
from parsimo.models.lda.dense import huber_means, nearest_root, pairwise_covariance
from parsimo.models.lda.moments import Cohort, Moments
from parsimo.models.lda.paths import Plan, Trace
from parsimo.models.lda.scores import HeldOut

MAX_DENSE_COLUMNS = 1000
_K = 0.25
_DESCENT = np.geomspace(1, 1e-3, 16)


class Published:
    """The steps of the search that belong to the published form."""

    shifts_boundary = False

    def moments(self, cohort: Cohort, rows: np.ndarray, columns: np.ndarray) -> Moments:
        columns = cohort.by_block(columns)
        values, codes = cohort.X[np.ix_(rows, columns)].astype(float), cohort.codes[rows]
        usable = np.fmin.reduce(values) < np.fmax.reduce(values)
        for k in (0, 1):
            usable &= ~np.isnan(values[codes == k]).all(axis=0)
        values, columns = values[:, usable], columns[usable]
        classes = [values[codes == k] for k in (0, 1)]
        if cohort.robust:
            centres = np.array([huber_means(members, len(columns)) for members in classes])
        else:
            centres = np.array([np.nanmean(members, axis=0) for members in classes])
        origin, ones = centres.mean(axis=0), np.ones(len(columns))
        root = _covariance_root(values - centres[codes], cohort.robust)
        counts = np.bincount(codes)
        return Moments(columns, origin, ones, np.inf * ones, (centres - origin).T, counts, root)

    def shrinkages(self, moments: Moments) -> list[float]:
        return [0.0]

    def ratios(self, moments: Moments, capped: bool) -> np.ndarray:
        return np.geomspace(0.99, 0.05, 48) if capped else np.geomspace(0.9, 0.05, 12)

    def alphas(self, moments: Moments, plan: Plan) -> np.ndarray:
        traces = self.solve(moments, plan, final=True)
        alphas = np.full((len(traces), len(plan.ratios)), np.nan)
        for row, trace in zip(alphas, traces, strict=True):
            row[: len(trace.alphas)] = trace.alphas
        return alphas

    def solve(self, moments: Moments, plan: Plan, final: bool) -> list[Trace]:
        groups, linear = plan.groups.take(moments.columns), moments.differences()
        traces = []
        for _, share in plan.settings:
            squares = _LeastSquares.of(moments, groups.penalty(share), 1e-8 if final else 1e-3)
            top = groups.alpha_max(linear, share)
            if plan.alpha is None:
                traces.append(_capped(squares.trace(top * plan.ratios), plan.max_features))
            else:
                traces.append(squares.at_alpha(plan.alpha, top, insist=final))
        return traces

    def choose(self, held_out: HeldOut, sizes: np.ndarray, counts: np.ndarray) -> int:
        """Pick the candidate with the fewest held-out errors, and of those the smallest."""
        errors = (held_out.scores.argmax(axis=2) != held_out.codes).sum(axis=1)
        return int(np.lexsort((sizes.ravel(), errors, np.isnan(sizes.ravel())))[0])


@dataclass(frozen=True)
class _LeastSquares:
    design: np.ndarray
    difference: np.ndarray
    problem: Problem
    tol: float

    @classmethod
    def of(cls, moments: Moments, penalty: Penalty, tol: float) -> _LeastSquares:
        difference = moments.differences()[:, 0]
        design = np.vstack([moments.residuals, np.sqrt(_K) * difference])
        target = np.r_[np.zeros(len(design) - 1), 1 / np.sqrt(_K)]
        stretch = np.sqrt(len(design))  # The engine takes a mean over the rows.
        loss = losses.Squared(stretch * target)
        problem = Problem(loss, penalty, fit_intercept=False, standardize=False)
        return cls(stretch * design, difference, problem, tol)

    def trace(self, mus: np.ndarray) -> Trace:
        """Solve at each ``mu``, and return the discriminants with the penalties that give them."""
        (path,) = solve_paths(self.design, [replace(self.problem, alphas=mus)], tol=self.tol)
        found = Trace.of(path, rank=1)
        slack = 1 - _K * found.directions[:, :, 0] @ self.difference[found.support]
        return Trace(found.support, found.directions / slack[:, None, None], found.alphas / slack)

    def at_alpha(self, alpha: float, top: float, insist: bool) -> Trace:
        """Solve at ``alpha``. If it has no minimum, fail or take the nearest one that does."""
        mus = max(top, alpha) * _DESCENT
        trace = self.trace(mus[:7])
        if insist and trace.alphas.min() > alpha:  # The dense end is slow, and seldom needed.
            trace = self.trace(mus)
        reached = np.flatnonzero(trace.alphas <= alpha * (1 + 1e-12))
        if not insist or alpha >= top:
            return _until(trace, reached[0] + 1 if len(reached) else len(trace.alphas))
        if len(reached):
            above, low = mus[: reached[0]], mus[reached[0]]
        elif np.linalg.matrix_rank(self.design[:-1]) == np.linalg.matrix_rank(self.design):
            above, low = mus, 0.0
        else:
            raise InputError(
                f"The published estimator has no minimum at alpha={alpha:g}: on these data its "
                f"objective is unbounded for alpha below about {trace.alphas.min():.4g}. Choose "
                f"alpha between that and {top:.4g}, leave it at None to have it tuned, or use "
                "method='shrunk', which has a minimum at every alpha."
            )
        mu = optimize.brentq(
            lambda mu: self.trace(np.unique(np.r_[above, mu])[::-1]).alphas[-1] - alpha,
            low,
            above[-1],
            xtol=1e-11 * above[-1],
        )
        return self.trace(np.r_[above[above > mu], mu])


def _covariance_root(residuals: np.ndarray, robust: bool) -> np.ndarray:
    n, p = residuals.shape
    if p == 0 or not (robust or np.isnan(residuals).any()):
        return residuals / np.sqrt(n)
    if p > MAX_DENSE_COLUMNS:
        raise InputError(
            f"The published robust and all-cases forms build a matrix of columns by columns, and "
            f"take at most {MAX_DENSE_COLUMNS:,} columns, not {p:,}. Use method='shrunk', which "
            "copes with heavy tails and gaps at any width."
        )
    return nearest_root(pairwise_covariance(residuals, robust))


def _until(trace: Trace, length: int) -> Trace:
    return Trace(trace.support, trace.directions[:length], trace.alphas[:length])


def _capped(trace: Trace, max_features: int | None) -> Trace:
    if max_features is None or trace.sizes.max() <= max_features:
        return trace
    first = int(np.argmax(trace.sizes > max_features))
    if first == 0:
        return Trace(trace.support, 0 * trace.directions[:1], trace.alphas[:1])
    return _until(trace, first)
