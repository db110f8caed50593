"""From a cohort's rows to fitted pairs: penalties, tuning, the panel's cap and deflation."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from parsimo.data.genotypes import as_floats
from parsimo.engine.arrays import Floats, Ints
from parsimo.engine.scca.columns import Columns, read_block, standardize
from parsimo.engine.scca.penalty import Graph, Penalty
from parsimo.engine.scca.solver import prune, solve
from parsimo.engine.scca.starts import Survey, survey
from parsimo.engine.scca.tasks import Task, make_tasks
from parsimo.engine.scca.working_set import Problem, Solution, WorkingSet
from parsimo.models.scca.pairs import Pairs, Scores, Side, own_correlations
from parsimo.models.scca.phenotypes import Phenotypes
from parsimo.tuning.folds import Fold
from parsimo.tuning.parallel import parallel_map

FOLD_TOL = 1e-3
_X_FACTORS = (1.3, 1.0, 0.75)
_TRAIT_FACTORS = (
    1.3,
    1.0,
    0.75,
    0.3,
)  # Cancelling a factor common to all traits takes dense weights.

Factors = tuple[float, float]


@dataclass(frozen=True)
class PenaltyRule:
    """How one side's penalty follows from the settings and the number of people."""

    alpha: float | tuple[float, float, float] | None
    level: float  # Of the default, in units of the largest correlation that noise alone gives
    group_ratio: float
    pair_ratio: float
    graph: Graph

    def penalty(self, tasks: list[Task]) -> Penalty:
        """Return the penalty for these tasks."""
        if isinstance(self.alpha, tuple):
            return Penalty(*self.alpha, self.graph)
        alpha, degrees = self.alpha, self.graph.degrees
        if alpha is None:
            size = np.mean([task.effective_size for task in tasks])
            alpha = 2 * self.level * math.sqrt(2 * math.log(len(degrees)) / size)
        pair_ratio = self.pair_ratio if degrees.any() else 0.0
        return Penalty(
            row=alpha * self.group_ratio,
            entry=alpha * max(1 - self.group_ratio - pair_ratio, 0.0),
            pair=alpha * pair_ratio / max(float(degrees.mean()), 1.0),
            graph=self.graph,
        )


@dataclass(frozen=True)
class Study:
    """The data and the settings, from which any subset of the rows can be fitted."""

    X: Columns
    people: Phenotypes
    x_rule: PenaltyRule
    y_rule: PenaltyRule
    pooling: str
    diagnosis_weight: float
    n_components: int
    max_features: int | None

    def problem(self, rows: Ints) -> Problem:
        """State the first component's problem on some rows."""
        traits, labels, covariates = self.people.take(rows)
        tasks = make_tasks(rows, traits, labels, covariates, self.pooling)
        penalties = self.x_rule.penalty(tasks), self.y_rule.penalty(tasks)
        return Problem(self.X, tasks, *penalties, self.diagnosis_weight)

    def scores(self, pairs: Pairs) -> Scores:
        """Return everyone's scores."""
        return pairs.scores(self.X.read(pairs.features), self.people)


class Fit(NamedTuple):
    """Fitted pairs, with the record of how they were found."""

    pairs: Pairs
    problem: Problem
    solutions: list[Solution]
    screening: Survey


def fit_pairs(study: Study, rows: Ints, factors: Factors, tol: float) -> Fit:
    """Fit each component in turn to what the earlier ones leave."""
    first = problem = _scaled(study.problem(rows), factors)
    screenings: list[Survey] = []
    solutions: list[Solution] = []
    used = np.empty(0, np.int64)
    for k in range(study.n_components):
        if solutions:
            scores = WorkingSet(problem, solutions[-1]).scores()
            tasks = [task.deflate(*pair) for task, pair in zip(problem.tasks, scores, strict=True)]
            problem = problem._replace(tasks=tasks)
        screenings.append(survey(study.X, problem.tasks))
        (solution,) = solve([problem], screenings[-1].starts, tol)
        solutions.append(_capped(study, problem, solution, used, k, tol))
        used = np.union1d(used, solutions[-1].u.support().features)
    return Fit(_collect(study, first.tasks, solutions), first, solutions, screenings[0])


def grid_of(study: Study) -> list[Factors]:
    """List the multiples of the default penalties to try, the sparsest first."""
    x_factors = _X_FACTORS if study.x_rule.alpha is None else (1.0,)
    return list(product(x_factors, _TRAIT_FACTORS if study.y_rule.alpha is None else (1.0,)))


def tune(study: Study, folds: list[Fold], n_jobs: int | None) -> tuple[Factors, pd.DataFrame]:
    """Return the sparsest factors within a standard error of the best, and the whole grid."""
    scores = np.array(parallel_map(_score_grid, folds, study, n_jobs=n_jobs, label="Tuning"))
    means, errors = scores.mean(axis=0), scores.std(axis=0) / math.sqrt(max(len(folds) - 1, 1))
    chosen = int(np.argmax(means >= means.max() - errors[means.argmax()]))
    grid = grid_of(study)
    results = pd.DataFrame(np.fliplr(grid), columns=["trait_alpha_factor", "alpha_factor"])
    flags = np.arange(len(grid)) == chosen
    return grid[chosen], results.assign(standard_error=errors, correlation=means, chosen=flags)


def _score_grid(fold: Fold, study: Study) -> list[float]:
    """Return the first component's mean held-out correlation at each point of the grid."""
    train, test = fold
    base = study.problem(train)
    problems = [_scaled(base, factors) for factors in grid_of(study)]
    solutions = solve(problems, survey(study.X, base.tasks).starts, FOLD_TOL)
    held_out, means = study.people.take(test), []
    for problem, solution in zip(problems, solutions, strict=True):
        capped = _capped(study, problem, solution, np.empty(0, np.int64), 0, FOLD_TOL)
        scores = study.scores(_collect(study, base.tasks, [capped])).take(test)
        correlations = own_correlations(scores, held_out.labels, held_out.covariates[:, :0])
        means.append(float(np.nan_to_num(correlations).mean()))
    return means


def _scaled(problem: Problem, factors: Factors) -> Problem:
    return problem._replace(
        x_penalty=problem.x_penalty.scaled(factors[0]),
        y_penalty=problem.y_penalty.scaled(factors[1]),
    )


def _capped(
    study: Study, problem: Problem, solution: Solution, used: Ints, k: int, tol: float
) -> Solution:
    """Give component k an even share of the features that the earlier ones left."""
    if study.max_features is None:
        return solution
    allowance = math.ceil((study.max_features - len(used)) / (study.n_components - k))
    return prune(problem, solution, allowance, used, tol)


def _collect(study: Study, tasks: list[Task], solutions: list[Solution]) -> Pairs:
    """Gather what scoring needs. Each pair's largest trait weight is made positive."""
    features = np.unique(np.concatenate([s.u.support().features for s in solutions]))
    all_traits = np.arange(study.people.traits.shape[1])
    u = np.stack([solution.u.on(features) for solution in solutions], axis=1)
    v = np.stack([solution.v.on(all_traits) for solution in solutions], axis=1)
    largest = np.take_along_axis(v, np.abs(v).round(9).argmax(axis=2)[:, :, None], axis=2)
    signs = np.where(largest < 0, -1.0, 1.0)
    u, v = u * signs + 0.0, v * signs + 0.0  # Adding zero clears the sign of a zero.

    block = read_block(study.X, features)
    means, scales, slopes, x_deflations, y_deflations = [], [], [], [], []
    for c, task in enumerate(tasks):
        standard = standardize(block, task.rows, task.roots)
        raw = as_floats(block[:, task.rows].T)
        design = np.column_stack([np.ones(len(task.rows)), study.people.covariates[task.rows]])
        filled = np.where(np.isnan(raw), standard.means, raw)
        slopes.append(np.linalg.pinv(task.roots[:, None] * design, 1e-9) * task.roots @ filled)
        means.append(standard.means)
        scales.append(standard.scales)
        x_deflations.append(_deflation(task.adjust(u[c] @ standard.values)))
        y_deflations.append(_deflation(v[c] @ task.traits))
    trait_scales = np.array([task.trait_scales for task in tasks])
    trait_slopes = np.array([task.trait_slopes for task in tasks])
    return Pairs(
        features,
        np.array(means),
        Side(u, np.array(scales), np.array(slopes), np.array(x_deflations)),
        Side(v, trait_scales, trait_slopes, np.array(y_deflations)),
    )


def _deflation(scores: Floats) -> Floats:
    """Return the triangular matrix that makes each score uncorrelated with those before it."""
    matrix = np.eye(len(scores))
    for k in range(1, len(scores)):
        matrix[:k, k] = -np.linalg.lstsq(scores[:k].T, scores[k], rcond=1e-9)[0]
    return matrix
