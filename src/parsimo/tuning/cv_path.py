"""`cv_path`: a path on all the rows, and its held-out loss over folds that share one copy of X."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parsimo.engine import losses
from parsimo.engine.arrays import Floats, Numbers
from parsimo.engine.fit_path import check_tolerance, fit_path, state_problem, warn_if_cut_short
from parsimo.engine.path import solve_compressed, solve_paths
from parsimo.engine.problem import Path, Problem
from parsimo.engine.tall import compress, is_tall
from parsimo.errors import InputError
from parsimo.tuning.folds import Fold, Folds, Strata, make_folds


@dataclass(frozen=True, eq=False)
class CrossValidatedPath:
    """A path with its cross-validation.

    Attributes
    ----------
    path : Path
        The fit to all the rows.
    scores : ndarray of shape (n_folds, n_alphas)
        Minus the mean held-out loss, so larger is better. NaN where a fold's path ended early.
    best_index : int
        The alpha with the best mean score, among those that every fold solved.
    notes : list of str
        What was changed about the folds, if anything.
    """

    path: Path
    scores: Floats
    best_index: int
    notes: list[str]

    @property
    def best_alpha(self) -> float:
        return float(self.path.alphas[self.best_index])


def cv_path(
    X: ArrayLike,
    y: ArrayLike,
    cv: Any = 10,
    *,
    row_groups: ArrayLike | None = None,
    random_state: Any = 0,
    tol: float = 1e-6,
    **settings: Any,
) -> CrossValidatedPath:
    """Fit a path, and score each of its alphas by cross-validation.

    Each fold is centred and scaled by its own training rows, and solves the same alphas.

    Parameters
    ----------
    X, y, tol, **settings
        As for `fit_path`.
    cv : int, splitter or list of (train, test)
        A number gives shuffled folds, stratified by class or event.
    row_groups : array of shape (n_samples,), optional
        Rows with one label are never split between training and test.
    random_state : int
        The seed of the shuffle.
    """
    inspect.signature(fit_path).bind(X, y, **settings)  # Refuses a keyword that it lacks.
    matrix, problem = state_problem(X, y, **settings)
    n = len(matrix)
    folds = make_folds(
        cv, n, strata=_strata(problem.loss), groups=row_groups, random_state=random_state
    )
    weights = np.ones(n) if problem.weights is None else problem.weights
    trainings = folds.weights() * weights
    shares = np.array([weights[test].sum() for _, test in folds])
    if not (trainings.any(axis=1).all() and shares.all()):
        raise InputError("A fold has no rows of positive weight. Leave the others out of X.")
    copies = [
        replace(problem, weights=training, max_support=None, follows=problem)
        for training in trainings
    ]
    (path, *fitted), held_out = _fit(
        matrix, [problem, *copies], folds, weights, check_tolerance(tol)
    )
    path = path.within_max_support()
    warn_if_cut_short(path)
    scores = np.full((len(folds), len(path.alphas)), np.nan)
    for k, loss in enumerate(held_out):
        scores[k, : len(loss)] = -loss[: len(path.alphas)]
    shortest = min(fitted, key=lambda own: len(own.alphas))
    if len(shortest.alphas) < len(path.alphas):
        warn_if_cut_short(shortest, "A fold's path")
    means = shares @ scores
    if np.isnan(means).all():
        raise InputError(f"No alpha was solved: {shortest.stop_reason or path.stop_reason}.")
    return CrossValidatedPath(path, scores, int(np.nanargmax(means)), folds.notes)


def _fit(
    X: Numbers, problems: list[Problem], folds: Folds, weights: Floats, tol: float
) -> tuple[list[Path], list[Floats]]:
    """Return the whole fit and each fold's, and each fold's held-out loss."""
    whole = problems[0]
    if not is_tall(X, problems):
        paths = solve_paths(X, problems, tol)
        pairs = zip(paths[1:], folds, strict=True)
        return paths, [_held_out_loss(X, whole, path, fold, weights) for path, fold in pairs]
    # The pass that compresses the training sets compresses the test sets too.
    tests = [replace(whole, weights=weights * np.bincount(t, minlength=len(X))) for _, t in folds]
    compressed = compress(X, problems + tests)
    paths = solve_compressed(problems, compressed, tol)
    return paths, [test.mean_loss(path) for test, path in zip(compressed, paths[1:], strict=True)]


def _strata(loss: losses.Loss) -> Strata | None:
    if isinstance(loss, losses.Cox | losses.AcceleratedFailure):
        return Strata.of_events(loss.event)
    if isinstance(loss, losses.Logistic) and np.isin(loss.y, (0, 1)).all():
        return Strata.of_classes(loss.y.astype(int))
    return None


def _held_out_loss(X: Numbers, problem: Problem, path: Path, fold: Fold, weights: Floats) -> Floats:
    def total(rows: Numbers) -> Floats:
        predictors = path.predict(X, rows=rows)
        if problem.offset is not None:
            predictors += problem.offset[rows, None]
        return problem.loss.total(rows, weights[rows], predictors, path.precisions)

    train, test = fold
    if isinstance(problem.loss, losses.Cox):
        # A small test set has risk sets too thin to score alone (Verweij and van Houwelingen).
        return (total(np.union1d(train, test)) - total(train)) / weights[test].sum()
    return total(test) / weights[test].sum()
