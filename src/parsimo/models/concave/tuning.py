"""Choosing alpha with the heuristic, and fitting within a cap on the number of inputs."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln

from parsimo.data.encoding import Encoder, tolerate_unseen_levels
from parsimo.data.table import Table
from parsimo.engine.exact.certificate import Solution
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.options import QUICK_ROUNDS
from parsimo.errors import InputError
from parsimo.models.concave.task import LeastSquaresTask, Specification, Task
from parsimo.tuning.folds import Fold
from parsimo.tuning.parallel import parallel_map

_RATIO = 0.87  # Between neighbouring alphas.
_ALPHAS_PER_STAGE = 8
_MOST_ALPHAS = 72
_ROUNDING = 1e-12  # Errors below this share of the outcome's own count as equal.
_SWAMPING = 100  # With so many more inputs and a steadily rising score, there is no waiting.
_PATIENCE = 5  # Alphas, and inputs, by which the path must have passed its best.


def make_task(
    specification: Specification,
    encoder: Encoder,
    X: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray | None = None,
    moments: tuple[np.ndarray, np.ndarray] | None = None,
) -> Task:
    """State the problem on some rows of a design matrix."""
    scaling = (specification.fit_intercept, specification.standardize, rows, moments)
    if specification.region is None:
        unpenalised = np.flatnonzero(np.isin(encoder.sources, specification.covariates))
        design = Design(X, y, unpenalised, specification.ridge, *scaling)
        return LeastSquaresTask(specification, encoder, design)
    from parsimo.models.concave.constrained import ConstrainedTask

    return ConstrainedTask(specification, encoder, Design(X, y, np.empty(0, int), 0.0, *scaling))


class _FoldState(NamedTuple):
    fold: Fold
    last: np.ndarray | None = None
    moments: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class Tuner:
    """Lowers alpha in stages, on all rows and on each fold, until the criterion has turned."""

    task: Task
    table: Table
    encoder: Encoder
    criterion: str
    folds: list[Fold]
    max_features: int | None
    n_jobs: int | None

    def choose(self) -> tuple[float, np.ndarray, pd.DataFrame, pd.DataFrame]:
        """Return the best alpha, the heuristic's point there, every score and the path."""
        top = self.task.largest_alpha() * (1 + 1e-6) or 1.0
        grid = top * _RATIO ** np.arange(_MOST_ALPHAS)
        states = [_FoldState(fold) for fold in self.folds]
        points: list[np.ndarray] = []
        records: list[tuple[float, int, float]] = []
        # A stage also ends where the model doubles, as large models are dear and mostly in vain.
        room, most = 2 * _SWAMPING, _most_columns(self.task)
        while len(alphas := grid[len(points) :][:_ALPHAS_PER_STAGE]):
            found = self.task.sweep(alphas, points[-1] if points else None, min(room, most))
            scores, states = self._score(alphas[: len(found)], found, states)
            sizes = [_count_inputs(self.task, point) for point in found]
            points += found[: len(scores)]
            records += zip(alphas, sizes, scores, strict=False)
            has_ended = len(scores) < (len(found) if room < most else len(alphas))
            if has_ended or (scores and self._has_turned(records, points[-1])):
                break
            room *= 2 if len(found) < len(alphas) else 1
        label = "held_out_error" if self.criterion == "cv" else self.criterion.upper()
        table = pd.DataFrame(records, columns=["alpha", "n_features", label])
        best = self._best(table["n_features"].to_numpy(), table[label].to_numpy())
        table["chosen"] = table.index == best
        return float(grid[best]), points[best], table, self._path(table["alpha"], points)

    def _path(self, alphas: pd.Series, points: list[np.ndarray]) -> pd.DataFrame:
        spreads = self.task.design.spreads
        used = np.flatnonzero(sum(point[: len(spreads)] != 0 for point in points))
        weights = [(self.task.line(point).coef * spreads)[used] for point in points]
        return pd.DataFrame(
            weights, index=pd.Index(alphas), columns=self.encoder.design_names[used]
        )

    def _score(
        self, alphas: np.ndarray, points: list[np.ndarray], states: list[_FoldState]
    ) -> tuple[list[float], list[_FoldState]]:
        if self.criterion != "cv" or not points:
            return [self._information(point) for point in points], states
        results = parallel_map(_advance, states, self, alphas, n_jobs=self.n_jobs)
        totals = zip(*(errors for errors, _ in results), strict=False)
        count = sum(len(test) for _, test in self.folds)
        return [sum(errors) / count for errors in totals], [state for _, state in results]

    def _information(self, point: np.ndarray) -> float:
        design, specification = self.task.design, self.task.specification
        rows, used = design.n_rows, np.count_nonzero(self.task.line(point).coef)
        if used > rows / 2 and design.n_columns >= rows - 1:  # Such models merely interpolate.
            return np.inf
        error = specification.losses(self._residuals(point)).mean()
        error += _ROUNDING * specification.losses(design.y - design.y_centre).mean() + 1e-300
        fit = (1 if specification.quantile is None else 2) * rows * math.log(error)
        subsets = -math.log(design.n_columns + 1) - betaln(used + 1, design.n_columns - used + 1)
        charges = {"aic": 2 * used, "bic": used * math.log(rows)}
        return fit + (charges | {"ebic": charges["bic"] + 2 * subsets})[self.criterion]

    def _has_turned(self, records: list[tuple[float, int, float]], last: np.ndarray) -> bool:
        alphas, sizes, scores = np.transpose(records)
        best, design = int(np.argmin(scores)), self.task.design
        if self.max_features is not None and sizes[-_PATIENCE:].min() > self.max_features:
            return True
        is_swamped = sizes[-1] > 2 * sizes[best] + _SWAMPING and (np.diff(scores[-4:]) > 0).all()
        if len(scores) - best <= _PATIENCE:
            return bool(is_swamped)
        # A level score alone proves nothing, as weaker signals may wait far below the strong ones.
        # Either the model has grown to no avail, or alpha is well below the pull of mere noise.
        noise = np.sqrt(np.mean(self._residuals(last) ** 2) / design.n_rows)
        noise *= (design.spreads / design.scales)[design.candidates].min(initial=1.0)
        return sizes[-1] >= 1.25 * sizes[best] + _PATIENCE or alphas[-1] < noise / 4

    def _residuals(self, point: np.ndarray) -> np.ndarray:
        design = self.task.design
        return design.y - self.task.line(point).predict(design.X, np.arange(design.n_rows))

    def _best(self, sizes: np.ndarray, scores: np.ndarray) -> int:
        if self.max_features is not None:
            # The first alpha past the cap stands for the fullest model within it.
            allowed = (sizes <= self.max_features) | np.append(True, sizes[:-1] < self.max_features)
            scores = np.where(allowed, scores, np.inf)
        # The same fit can hold over a range of alphas, whose middle is the safest from a change.
        floor = _ROUNDING * scores[0] if self.criterion == "cv" else 0.0
        tied = np.flatnonzero(np.isclose(scores, scores.min(), rtol=1e-5, atol=floor))
        tied = tied[sizes[tied] == sizes[tied[0]]]
        return int(tied[(len(tied) - 1) // 2])


def _advance(state: _FoldState, tuner: Tuner, alphas: np.ndarray) -> tuple[list[float], _FoldState]:
    """Take one fold through a stage, and return its summed held-out error at each alpha."""
    (train, test), encoder, whole = state.fold, tuner.encoder, tuner.task
    X, y = whole.design.X, whole.design.y
    if encoder.n_missing.any():  # Rebuilt for every stage, so that only one copy is ever held.
        encoder = Encoder.fit(tuner.table.rows(train))
        with tolerate_unseen_levels():
            X = encoder.transform(tuner.table)
    task = make_task(whole.specification, encoder, X, y, train, state.moments)
    points = task.sweep(alphas, state.last, _most_columns(task))
    residuals = [y[test] - task.line(point).predict(X, test) for point in points]
    errors = [float(whole.specification.losses(residual).sum()) for residual in residuals]
    moments = (task.design.centres, task.design.spreads)
    return errors, _FoldState(state.fold, points[-1] if points else state.last, moments)


def _most_columns(task: Task) -> int:
    """Return the size at which a path ends: with more columns than rows, only a ridge holds."""
    return task.design.n_columns if task.specification.ridge else task.design.n_rows


def solve_within_cap(
    task: Task, alpha: float, starts: list[np.ndarray], cap: int | None
) -> tuple[float, Solution]:
    """Solve at an alpha, or at the least one above it whose solution keeps within the cap."""
    options = task.specification.options
    if cap is None:
        return alpha, task.solve(alpha, starts, options)
    thorough = options.search_rounds > QUICK_ROUNDS
    options = replace(options, search_rounds=1)  # By then the point has been searched for.
    while True:
        alpha, point = _raise_alpha(task, alpha, starts, cap)
        point = task.search(alpha, [point]) if thorough else point
        if _count_inputs(task, point) <= cap:
            solution = task.solve(alpha, [point], options)
            if _count_inputs(task, point := solution.x) <= cap:
                return alpha, solution
            if solution.certificate.status == "interrupted":
                options = replace(options, solver="heuristic")
        alpha, starts = 1.05 * alpha, [point]


def _count_inputs(task: Task, point: np.ndarray) -> int:
    return len(task.inputs(task.line(point)))


def _raise_alpha(
    task: Task, alpha: float, starts: list[np.ndarray], cap: int
) -> tuple[float, np.ndarray]:
    search = partial(task.search, quick=True)

    def fits(point: np.ndarray) -> bool:
        return _count_inputs(task, point) <= cap

    point = search(alpha, starts)
    if fits(point):
        return alpha, point
    top = task.largest_alpha()
    low, high = max(alpha, 1e-6 * top), max(2 * alpha, 1e-3 * top)
    while not fits(point := search(high, [point])):
        if high > 1e3 * top:
            raise InputError(
                f"No fit meets the constraints with at most max_features={cap} inputs. Raise it."
            )
        low, high = high, 2 * high
    while high > 1.02 * low:
        middle = math.sqrt(low * high)
        if fits(candidate := search(middle, [point])):
            high, point = middle, candidate
        else:
            low = middle
    return high, point
