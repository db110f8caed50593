"""The default form: robust moments, and a covariance shrunk towards its diagonal."""

from dataclasses import replace

import numpy as np
from scipy import special

from parsimo.engine import losses
from parsimo.engine.path import solve_paths
from parsimo.engine.problem import Path, Problem
from parsimo.errors import InputError
from parsimo.models.lda.calibration import separation_error, separations
from parsimo.models.lda.moments import Cohort, Moments, estimate_moments
from parsimo.models.lda.paths import Groups, Plan, Setting, Trace
from parsimo.models.lda.scores import HeldOut

# The sparse end of the path, which serves most data best, is sampled finely.
_RATIOS = np.r_[np.geomspace(0.9, 0.1, 12), np.geomspace(0.07, 0.002, 8)]
# A smaller model wins if it is within this share of a standard error of the best. Candidates are
# scored on the same rows, so their differences are far less noisy than the scores themselves.
_WITHIN_NOISE = 0.15
_AMPLE_SEPARATION = 7.0  # One error in 4,000: no cohort could show a larger model to be better.
_FOLD_TOLERANCE = 5e-3


class Shrunk:
    """The steps of the search that belong to the default form."""

    shifts_boundary = True

    def moments(self, cohort: Cohort, rows: np.ndarray, columns: np.ndarray) -> Moments:
        return estimate_moments(cohort, rows, columns)

    def shrinkages(self, moments: Moments) -> list[float]:
        """Try less shrinkage the more samples there are to a column."""
        if moments.is_tall:
            return [1.0, 0.5, 0.1, 0.01]
        very_wide = len(moments.columns) > 10 * moments.counts.sum()
        return [1.0, 0.75, 0.25] if very_wide else [1.0, 0.75, 0.25, 0.05]

    def ratios(self, moments: Moments, capped: bool) -> np.ndarray:
        """End the path where further features would be noise, or the penalty no longer matters."""
        if capped or moments.is_tall:
            return _RATIOS
        noise = np.sqrt(2 * np.mean(1 / moments.counts))
        strongest = np.linalg.norm(moments.differences(), axis=1).max()
        return _RATIOS[(_RATIOS > 0.09) | (_RATIOS * strongest > 0.6 * noise)]

    def alphas(self, moments: Moments, plan: Plan) -> np.ndarray:
        return _alphas(moments.differences(), _weighted_groups(moments, plan), plan)

    def solve(self, moments: Moments, plan: Plan, final: bool) -> list[Trace]:
        linear, groups = moments.differences(), _weighted_groups(moments, plan)
        tol = 1e-7 if final else _FOLD_TOLERANCE
        ceiling = int(np.clip(2 * moments.counts.sum(), 300, 500))
        limit = plan.max_features or (ceiling if plan.alpha is None else None)
        problems = []
        for setting, alphas in zip(plan.settings, _alphas(linear, groups, plan), strict=True):
            if plan.alpha is not None:
                alphas = np.r_[alphas[alphas > plan.alpha * (1 + 1e-9)], plan.alpha]
            problems.append(replace(_problem(linear, groups, setting, alphas), max_support=limit))
        paths = _solve(moments.residuals, problems, plan.settings, tol)

        traces = []
        for setting, problem, path in zip(plan.settings, problems, paths, strict=True):
            if (
                final
                and plan.alpha is not None
                and path.stop_reason
                and not path.reached_max_support
            ):
                raise InputError(
                    f"There is no fit at alpha={plan.alpha:g}: {path.stop_reason}. Raise alpha or "
                    "shrinkage, or leave them at None to have them tuned."
                )
            trace = Trace.of(path, linear.shape[1])
            if plan.max_features and trace.sizes[-1] > plan.max_features:
                panel = trace.weightiest(plan.max_features)
                alphas = np.asarray(problem.alphas)[len(trace.alphas) - 1 :]
                rest = _problem(linear[panel], groups.take(panel), setting, alphas)
                (path,) = solve_paths(moments.residuals[:, panel], [rest], tol=tol)
                trace = trace.continued(panel, Trace.of(path, linear.shape[1]))
            traces.append(trace)
        return traces

    def choose(self, held_out: HeldOut, sizes: np.ndarray, counts: np.ndarray) -> int:
        """Pick the smallest candidate whose separation is as good as the best, within noise."""
        scores = separations(held_out).reshape(sizes.shape)
        padded = np.pad(scores, ((0, 0), (1, 1)), mode="edge")
        smooth = (padded[:, :-2] + 2 * scores + padded[:, 2:]) / 4  # Neighbours are alike.
        smooth = np.where(np.isnan(sizes), -np.inf, smooth).ravel()
        enough = smooth.max() - _WITHIN_NOISE * separation_error(smooth.max(), counts)
        good = np.flatnonzero(smooth >= min(enough, _AMPLE_SEPARATION))
        return int(good[np.lexsort((-smooth[good].round(5), sizes.ravel()[good]))[0]])


def group_weights(sizes: np.ndarray, rank: int) -> np.ndarray:
    """Weigh each group's norm so that, on pure noise, groups of any size enter about as readily.

    The weight is the group's upper quantile of the norm of noise, over that of a lone column.
    """
    distinct, which = np.unique(sizes, return_inverse=True)
    tail = 1 / max(len(sizes), 2)
    return np.sqrt(special.chdtri(distinct * rank, tail) / special.chdtri(rank, tail))[which]


def _solve(
    residuals: np.ndarray, problems: list[Problem], settings: list[Setting], tol: float
) -> list[Path]:
    """Solve the paths together. Those that ignore all correlation need none of the rows."""
    paths: dict[Problem, Path] = {}
    for is_diagonal in (True, False):
        alike = [
            q for q, s in zip(problems, settings, strict=True) if (s.shrinkage == 1) == is_diagonal
        ]
        paths.update(
            zip(
                alike,
                solve_paths(residuals[:1] if is_diagonal else residuals, alike, tol),
                strict=True,
            )
        )
    return [paths[problem] for problem in problems]


def _weighted_groups(moments: Moments, plan: Plan) -> Groups:
    groups = plan.groups.take(moments.columns)
    return Groups(groups.codes, group_weights(np.bincount(groups.codes), len(moments.counts) - 1))


def _alphas(linear: np.ndarray, groups: Groups, plan: Plan) -> np.ndarray:
    shares = {setting.group_ratio for setting in plan.settings}
    tops = {share: groups.alpha_max(linear, share) for share in shares}
    return np.outer([tops[setting.group_ratio] for setting in plan.settings], plan.ratios)


def _problem(linear: np.ndarray, groups: Groups, setting: Setting, alphas: np.ndarray) -> Problem:
    loss = losses.Discriminant(linear, 1 - setting.shrinkage)
    return Problem(loss, groups.penalty(setting.group_ratio, setting.shrinkage), alphas)
