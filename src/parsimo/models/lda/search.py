"""Choosing the model by cross-validation, and fitting reserves for samples that lack blocks."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from parsimo.engine.source import gather
from parsimo.models.lda.calibration import calibrate, separations
from parsimo.models.lda.moments import Cohort, Moments, thinned
from parsimo.models.lda.paths import Groups, Plan, Setting, Trace
from parsimo.models.lda.rule import Rule
from parsimo.models.lda.scores import HeldOut, class_scores, class_weights, standardise
from parsimo.tuning.folds import Fold, Folds
from parsimo.tuning.parallel import parallel_map

_SHORTLIST = 300  # Columns of each block, beyond those in use, on which a reserve may draw.
_SCORED_ROWS = 2000  # Of a fold. More would not change the choice.
_EVERY_SUBSET = 4  # With more blocks, only each block's absence and each block alone get reserves.


class Method(Protocol):
    """One form of the estimator: how it finds moments, solves paths and ranks candidates."""

    shifts_boundary: bool

    def moments(self, cohort: Cohort, rows: np.ndarray, columns: np.ndarray) -> Moments: ...

    def solve(self, moments: Moments, plan: Plan, final: bool) -> list[Trace]: ...

    def shrinkages(self, moments: Moments) -> list[float]: ...

    def ratios(self, moments: Moments, capped: bool) -> np.ndarray: ...

    def alphas(self, moments: Moments, plan: Plan) -> np.ndarray: ...

    def choose(self, held_out: HeldOut, sizes: np.ndarray, counts: np.ndarray) -> int: ...


class Trial(NamedTuple):
    """How each candidate of a plan fared in one fold, with settings along the first axis."""

    held_out: HeldOut
    sizes: np.ndarray
    supports: list[list[np.ndarray]]
    shortlist: np.ndarray


@dataclass(frozen=True)
class Choice:
    """The chosen model, fitted to all rows, and the comparison that led to it."""

    rule: Rule
    setting: Setting
    trace: Trace
    step: int  # In the trace, which may be shorter than the plan.
    candidate: int
    sizes: np.ndarray
    separations: np.ndarray
    log_loss: float
    # For each fold: the columns that the chosen candidate used, and its other promising ones.
    fold_columns: list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Search:
    """A cohort with its folds and its moments over all rows."""

    cohort: Cohort
    method: Method
    folds: Folds
    moments: Moments
    n_jobs: int | None

    def plan(self, settings: Any, groups: np.ndarray) -> Plan:
        """Lay out a grid over whatever an estimator's ``settings`` leave at None."""
        grouped = np.bincount(groups[self.moments.columns]).max() > 1
        shares = _given(settings.group_ratio) or ([0.0, 0.5, 1.0] if grouped else [0.0])
        shrinkages = _given(settings.shrinkage) or self.method.shrinkages(self.moments)
        return Plan(
            [Setting(shrinkage, share) for shrinkage in shrinkages for share in shares],
            self.method.ratios(self.moments, capped=settings.max_features is not None),
            settings.alpha,
            Groups(groups, np.ones(groups.max() + 1)),
            settings.max_features,
        )

    def without_robustness(self, rows: np.ndarray) -> Search:
        """Return the same search on plain moments. ``rows`` are all the training rows."""
        cohort = replace(self.cohort, robust=False)
        moments = self.method.moments(cohort, rows, self.moments.columns)
        return replace(self, cohort=cohort, moments=moments)

    def run(self, plan: Plan) -> Choice:
        """Choose among the plan's candidates."""
        shared = (self.cohort, self.method, plan)
        trials = parallel_map(_try_fold, self.folds, *shared, n_jobs=self.n_jobs, label="Tuning")
        return self._choose(trials, self.moments, plan)

    def reserves(self, plan: Plan, choice: Choice) -> list[Rule]:
        """Tune and fit a rule to each subset of the blocks, at the chosen setting."""
        subsets = _block_subsets(self.cohort.blocks, self.moments.columns, choice.rule.columns)
        if not subsets:
            return []
        *by_fold, columns = [
            used if plan.max_features else np.union1d(used, shortlist)
            for used, shortlist in [
                *choice.fold_columns,
                (choice.rule.columns, _shortlist(self.cohort, self.moments)),
            ]
        ]
        plan = replace(plan, settings=[choice.setting], ratios=plan.ratios[::2], max_features=None)
        tasks = zip(self.folds, by_fold, strict=True)
        shared = (self.cohort, self.method, plan, subsets)
        results = parallel_map(_try_subsets, tasks, *shared, n_jobs=self.n_jobs)
        moments = self.moments.take(np.flatnonzero(np.isin(self.moments.columns, columns)))
        rules = []
        for subset, trials in zip(subsets, zip(*results, strict=True), strict=True):
            if len((part := _within(self.cohort, moments, subset)).columns):
                rules.append(self._choose(list(trials), part, plan).rule)
        return [rule for rule in rules if len(rule.columns)]

    def tuning_table(self, plan: Plan, choice: Choice) -> pd.DataFrame:
        """List every candidate with its held-out separation."""
        n_steps = choice.sizes.shape[1]
        table = pd.DataFrame(np.repeat(plan.settings, n_steps, axis=0), columns=Setting._fields)
        tuned = plan.alpha is None
        table["alpha"] = self.method.alphas(self.moments, plan).ravel() if tuned else plan.alpha
        table["n_features"] = choice.sizes.ravel()
        table["separation"] = choice.separations.ravel()
        table["chosen"] = table.index == choice.candidate
        return table[table.notna().all(axis=1) | table["chosen"]].reset_index(drop=True)

    def _choose(self, trials: list[Trial], moments: Moments, plan: Plan) -> Choice:
        held_out = HeldOut.pooled([trial.held_out for trial in trials])
        sizes = _mean_sizes(np.array([trial.sizes for trial in trials]))
        best = self.method.choose(held_out, sizes, moments.counts)
        row, step = divmod(best, sizes.shape[1])
        setting = plan.settings[row]
        (trace,) = self.method.solve(moments, replace(plan, settings=[setting]), final=True)
        place = min(step, len(trace.alphas) - 1) if plan.alpha is None else -1
        scores, chosen = separations(held_out), held_out.of_candidate(best)
        calibration = calibrate(chosen, moments.counts, self.method.shifts_boundary)
        rule = Rule.of(
            moments.take(trace.support),
            trace.directions[place],
            setting.shrinkage or 1.0,  # The unshrunk covariance is singular: gaps are just skipped.
            calibration,
            float(scores[best]),
        )
        log_loss = calibration.log_loss(chosen) if len(chosen.rows) else np.inf
        fold_columns = [(trial.supports[row][step], trial.shortlist) for trial in trials]
        return Choice(rule, setting, trace, place, best, sizes, scores, log_loss, fold_columns)


def _given(value: float | None) -> list[float]:
    return [] if value is None else [float(value)]


def _mean_sizes(sizes: np.ndarray) -> np.ndarray:
    """Average over the folds. Where most folds' paths had ended, there is no candidate: NaN."""
    reached = (~np.isnan(sizes)).mean(axis=0) >= 0.5
    carried = np.where(np.isnan(sizes), np.fmax.accumulate(sizes, axis=-1), sizes)
    return np.where(reached, carried.mean(axis=0), np.nan)


def _try_fold(fold: Fold, cohort: Cohort, method: Method, plan: Plan) -> Trial:
    moments = method.moments(cohort, fold[0], np.arange(cohort.X.shape[1]))
    return _try_plan(fold[1], cohort, method, moments, plan)


def _try_subsets(
    task: tuple[Fold, np.ndarray],
    cohort: Cohort,
    method: Method,
    plan: Plan,
    subsets: list[tuple[int, ...]],
) -> list[Trial]:
    (train, test), columns = task
    moments = method.moments(cohort, train, columns)
    return [
        _try_plan(test, cohort, method, _within(cohort, moments, subset), plan)
        for subset in subsets
    ]


def _try_plan(
    test: np.ndarray, cohort: Cohort, method: Method, moments: Moments, plan: Plan
) -> Trial:
    test = _thinned(test, cohort)
    n_steps = len(plan.ratios) if plan.alpha is None else 1
    shape = (len(plan.settings), n_steps)
    scores = np.zeros((*shape, len(test), cohort.n_classes), dtype=np.float32)
    shares = np.zeros((*shape, len(test)), dtype=np.float32)
    sizes = np.zeros(shape)
    supports = [[moments.columns] * n_steps] * len(plan.settings)
    traces = method.solve(moments, plan, final=False) if len(moments.columns) else []
    for row, trace in enumerate(traces):
        directions = trace.directions[-n_steps:]
        steps = np.minimum(np.arange(n_steps), len(directions) - 1)
        used = moments.take(trace.support)
        values = gather(cohort.X, test, used.columns).T
        values = standardise(values, used.origin, used.scale, used.centres, used.reach)
        found = class_scores(values, used.centres, class_weights(used, directions))
        scores[row], shares[row] = found[0][steps], found[1][steps]
        in_use = np.count_nonzero(directions, axis=2) > 0
        sizes[row] = np.r_[in_use.sum(axis=1), np.full(n_steps - len(directions), np.nan)]
        supports[row] = [used.columns[in_use[step]] for step in steps]
    flat = (sizes.size, len(test))
    held_out = HeldOut(test, cohort.codes[test], scores.reshape(*flat, -1), shares.reshape(flat))
    return Trial(held_out, sizes, supports, _shortlist(cohort, moments))


def _thinned(rows: np.ndarray, cohort: Cohort) -> np.ndarray:
    """Take evenly from each large class: every candidate's score of every row is kept."""
    if len(rows) <= _SCORED_ROWS:
        return rows
    classes = (rows[cohort.codes[rows] == k] for k in range(cohort.n_classes))
    return np.concatenate([thinned(own, _SCORED_ROWS // cohort.n_classes) for own in classes])


def _shortlist(cohort: Cohort, moments: Moments) -> np.ndarray:
    """Return the columns of each block that differ most between the classes."""
    ranked = moments.columns[np.argsort(-np.linalg.norm(moments.differences(), axis=1))]
    blocks = cohort.blocks[ranked]
    best = [ranked[blocks == block][:_SHORTLIST] for block in np.unique(blocks)]
    return np.sort(np.concatenate([ranked[:0], *best]))


def _block_subsets(
    blocks: np.ndarray, columns: np.ndarray, used: np.ndarray
) -> list[tuple[int, ...]]:
    """List the sets of blocks that get a reserve: those that lack a block of the main rule."""
    present = np.unique(blocks[columns]).tolist()
    sizes = range(1, len(present)) if len(present) <= _EVERY_SUBSET else (1, len(present) - 1)
    subsets = (subset for size in sizes for subset in combinations(present, size))
    return [subset for subset in subsets if not set(blocks[used]) <= set(subset)]


def _within(cohort: Cohort, moments: Moments, subset: tuple[int, ...]) -> Moments:
    return moments.take(np.flatnonzero(np.isin(cohort.blocks[moments.columns], subset)))
