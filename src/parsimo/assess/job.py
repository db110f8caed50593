"""What a job supplies so that `evaluate` and `stability` can assess its model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from parsimo.assess.wrappers import fit_with_groups, take_columns
from parsimo.errors import InputError

Columns = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Metric:
    """A figure computed from held-out predictions.

    Attributes
    ----------
    name : str
        Its key in the results, such as ``"log_loss"``.
    label : str
        Its name in a sentence, such as ``"log-loss"``.
    function : callable
        Takes the columns of one repeat's held-out rows as arrays: ``fold``, the observed ones and
        the predicted ones. It is called on up to 100 subsets of the rows to find the standard
        error, and returns NaN where the figure does not exist.
    higher_is_better : bool or None
        None where neither direction is better, as for a calibration slope.
    bounds : tuple of float
        The range of the figure. With (0, 1) it gets a Wilson interval.
    percent : bool
        Whether to print it as a percentage.
    trials : callable, optional
        For a share of successes, the number of trials behind it, from the same columns. Its
        interval is then never narrower than that many trials allow.
    """

    name: str
    label: str
    function: Callable[[Columns], float]
    higher_is_better: bool | None = True
    bounds: tuple[float, float] = (-np.inf, np.inf)
    percent: bool = False
    trials: Callable[[Columns], float] | None = None

    def text(self, value: float, *, signed: bool = False) -> str:
        """Write a value for a reader. A ``signed`` percentage is a difference, in points."""
        if not np.isfinite(value):
            return "n/a"
        sign = "+" if signed else ""
        if self.percent:
            return f"{100 * value:{sign}z.1f}{'' if signed else '%'}"
        if self.bounds[1] <= 1 or 0.1 <= abs(value) < 10 or value == 0:
            return f"{value:{sign}z.3f}"
        return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}#.3g}"


@dataclass(frozen=True)
class Split:
    """One outer fold, after the preprocessing steps of any pipeline."""

    estimator: Any
    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any
    groups_train: np.ndarray | None
    train: np.ndarray
    test: np.ndarray

    def fit(self, **params: Any) -> Any:
        """Fit a copy of the estimator, with ``params`` changed, to the training rows."""
        estimator = clone(self.estimator).set_params(**params)
        return fit_with_groups(estimator, self.X_train, self.y_train, self.groups_train)

    def with_columns(self, positions: np.ndarray) -> Self:
        """Return the same fold with only these columns of ``X``."""
        return replace(
            self,
            X_train=take_columns(self.X_train, positions),
            X_test=take_columns(self.X_test, positions),
        )


Baseline = Callable[[Split], Columns]


class Assessment(ABC):
    """A job's metrics, held-out predictions and baselines.

    ``assess/JOB.py`` names its subclass ``ASSESSMENT``. It is built once from the unfitted
    estimator and all the data, to check ``y`` and to fix what every fold must share, such as the
    classes or a horizon. It travels to the workers, so it must not keep ``X``.
    """

    # The fewest rows (or groups) of a needed stratum that leave two for the inner folds.
    minimum = 3

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        self.notes: list[str] = []

    @abstractmethod
    def metrics(self) -> list[Metric]:
        """List the metrics. The first is the ``score``, and the verdict rests on it."""

    @abstractmethod
    def observed(self, y: Any) -> Columns:
        """Return the outcome's columns for every row, as the metrics want them."""

    @abstractmethod
    def predict(self, model: Any, split: Split) -> Columns:
        """Return columns for the test rows, ``prediction`` first, from the fold's fitted model."""

    def baselines(self) -> dict[str, Baseline]:
        """Name the simple alternatives, each a function of a fold that returns as `predict` does.

        A name is a phrase that follows "better than", such as ``"the clinical model"``.
        """
        return {}

    def derived_baselines(
        self, model: pd.DataFrame, baselines: dict[str, pd.DataFrame]
    ) -> dict[str, pd.DataFrame]:
        """Add alternatives that are computed from the pooled held-out predictions alone."""
        return {}

    def reference(self, scores: dict[str, float]) -> str | None:
        """Name the baseline that the verdict is against, given their scores: the first one."""
        return next(iter(scores), None)

    def details(self, predictions: pd.DataFrame) -> dict[str, Any]:
        """Return further results (numbers, text or DataFrames), such as a confusion table."""
        return {}

    def for_folds(self) -> dict[str, Any]:
        """Return settings that the estimator takes in every outer fold, such as a quick solver."""
        return {}

    def candidates(self, model: Any) -> np.ndarray:
        """List every feature that could be in the fitted model's ``selected_``."""
        return getattr(model, "feature_names_in_", np.arange(model.n_features_in_))

    def selections(self, model: Any, reference: Any) -> dict[str, np.ndarray]:
        """List what a fit to a subsample selected, under the stability table's column names.

        ``reference`` is the fit to all rows. Columns beside ``frequency`` may be added.
        """
        return {"frequency": model.selected_}


def job_of(model: Any) -> str:
    """Name the job of an estimator. Another library's classifier is assessed as ours is."""
    if hasattr(model, "_job"):
        return model._job
    if hasattr(model, "predict_proba") and is_classifier(model):
        return "classify"
    raise InputError(
        f"{type(model).__name__} cannot be assessed. Pass one of parsimo's estimators or a "
        "classifier with predict_proba, alone or in a Pipeline or a search."
    )


def assessment_of(model: Any, X: Any, y: Any) -> Assessment:
    """Build the assessment that belongs to the estimator's job."""
    return import_module(f"parsimo.assess.{job_of(model)}").ASSESSMENT(model, X, y)


def mean_over_folds(function: Callable[[Columns], float]) -> Callable[[Columns], float]:
    """Turn a metric into its mean over the folds, weighted by size and skipping any NaN.

    Use it for figures that compare rows, such as a concordance or a correlation: the folds' models
    do not share a scale, and pooling their scores is biased.
    """
    return partial(_mean_over_folds, function)


def _mean_over_folds(function: Callable[[Columns], float], columns: Columns) -> float:
    total = size = 0.0
    for fold in np.unique(columns["fold"]):
        rows = np.flatnonzero(columns["fold"] == fold)
        value = function({name: values[rows] for name, values in columns.items()})
        if not np.isnan(value):
            total, size = total + value * len(rows), size + len(rows)
    # Folds of a row or two, as in leave-one-out, allow no comparison within them.
    return total / size if size else function(columns)
