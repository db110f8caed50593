"""The result of a held-out evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from parsimo.assess.intervals import LEVEL
from parsimo.assess.job import Metric
from parsimo.data.names import count
from parsimo.errors import InputError


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How well a model did on samples that it had not seen, beside the simple alternatives.

    Attributes
    ----------
    score : float
        The job's main metric.
    interval : tuple of float
        Its 95% interval.
    metrics : DataFrame
        A row for each metric: ``estimate``, ``lower`` and ``upper``.
    baselines : DataFrame
        A row for each alternative, on the main metric: its ``score``, ``lower`` and ``upper``, and
        the model's paired ``difference`` from it, ``difference_lower`` and ``difference_upper``.
    comparisons : DataFrame
        The same for every metric, indexed by metric and baseline.
    reference : str or None
        The baseline that `beats_baseline` refers to.
    predictions : DataFrame
        Held-out predictions beside the outcome, in the order and with the index of ``X``, one
        repeat after another. ``fold`` and ``repeat`` count from 0.
    baseline_predictions : dict of str to DataFrame
        The same for each alternative.
    folds : DataFrame
        A row for each fold: ``repeat``, ``fold``, ``n_train``, ``n_test``, ``n_selected`` and
        ``score``. These scores are dependent: their spread is no standard error.
    details : dict
        The job's further results, such as ``"confusion"``.
    notes : list of str
        What was lowered or set aside.
    """

    job: str
    definitions: dict[str, Metric]
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    reference: str | None
    predictions: pd.DataFrame
    baseline_predictions: dict[str, pd.DataFrame]
    folds: pd.DataFrame
    details: dict[str, Any]
    notes: list[str]
    n_samples: int
    n_groups: int | None
    stratified: bool
    random_state: Any

    @property
    def metric(self) -> Metric:
        """The definition of the main metric."""
        return next(iter(self.definitions.values()))

    @property
    def score(self) -> float:
        return float(self.metrics["estimate"].iloc[0])

    @property
    def interval(self) -> tuple[float, float]:
        return float(self.metrics["lower"].iloc[0]), float(self.metrics["upper"].iloc[0])

    @property
    def baselines(self) -> pd.DataFrame:
        rows = self.comparisons.index.get_level_values("metric") == self.metric.name
        return self.comparisons[rows].droplevel("metric")

    @property
    def repeats(self) -> int:
        return int(self.folds["repeat"].max()) + 1

    @property
    def n_folds(self) -> int:
        return int(self.folds["fold"].max()) + 1

    @property
    def beats_baseline(self) -> bool:
        """Whether the whole interval of the paired difference favours the model."""
        return self.reference is not None and self.standing(self.reference) > 0

    def standing(self, baseline: str, metric: str | None = None) -> int:
        """Return 1 if the model is clearly better than a baseline, -1 if worse, and else 0."""
        definition = self.definitions[metric] if metric else self.metric
        row = self.comparisons.loc[(definition.name, baseline)]
        sign = int(row["difference_lower"] > 0) - int(row["difference_upper"] < 0)
        return {True: sign, False: -sign, None: 0}[definition.higher_is_better]

    def describe(self, metric: str | None = None) -> str:
        """Write a metric with its interval, as in ``"93.3% (95% interval 85.2% to 97.1%)"``."""
        definition = self.definitions[metric] if metric else self.metric
        value, lower, upper = self.metrics.loc[definition.name]
        limits = f"{LEVEL:.0%} interval {definition.text(lower)} to {definition.text(upper)}"
        return f"{definition.text(value)} ({limits if np.isfinite(lower) else 'no interval'})"

    def describe_difference(self, baseline: str) -> str:
        """Write the paired difference from a baseline on the main metric, with its interval."""
        value, lower, upper = (
            self.metric.text(figure, signed=True)
            for figure in self.baselines.loc[baseline].iloc[3:]
        )
        points = " points" if self.metric.percent else ""
        return f"a difference of {value}{points} ({lower} to {upper})"

    def scheme(self) -> str:
        """Name the splitting, as in ``"5-fold cross-validation, repeated 3 times"``."""
        if self.n_folds == 1:
            return f"{count(self.repeats, 'split')} into training and test samples"
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"{self.n_folds}-fold cross-validation{repeated}"

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the predictions as plain data, fit for strict JSON."""
        comparisons = self.comparisons.swaplevel().to_dict("index")
        baselines: dict[str, dict[str, Any]] = {}
        for (baseline, metric), row in comparisons.items():
            baselines.setdefault(baseline, {})[metric] = row
        return plain(
            {
                "metric": self.metric.name,
                "score": self.score,
                "interval": self.interval,
                "level": LEVEL,
                "reference": self.reference,
                "beats_baseline": self.beats_baseline,
                "metrics": self.metrics,
                "baselines": baselines,
                "details": self.details,
                "n_samples": self.n_samples,
                "n_groups": self.n_groups,
                "random_state": self.random_state,
                "folds": self.folds.to_dict("records"),
                "notes": self.notes,
            }
        )

    def __repr__(self) -> str:
        grouped = f" in {self.n_groups:,} groups" if self.n_groups else ""
        lines = [f"Held out by {self.scheme()}: {self.n_samples:,} samples{grouped}"]
        width = max(len(name) for name in [*self.definitions, *self.baselines.index])
        lines += [f"  {name:<{width}}  {self.describe(name)}" for name in self.definitions]
        if len(self.baselines):
            lines.append(f"Baselines' {self.metric.label}, and how the model compares")
        for name, row in self.baselines.iterrows():
            score = self.metric.text(row["score"])
            lines.append(f"  {name:<{width}}  {score}, {self.describe_difference(name)}")
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


def evaluation_of(job: str, result: Any) -> Evaluation:
    """Return ``result``, which must be the evaluation of a model of this job."""
    if not isinstance(result, Evaluation) or result.job != job:
        raise InputError(f"This needs the result of parsimo.evaluate for a model of the {job} job.")
    return result


def plain(value: Any) -> Any:
    """Convert tables, arrays and NumPy numbers for JSON, with None for what is not finite."""
    if isinstance(value, pd.DataFrame):
        labelled = not isinstance(value.index, pd.RangeIndex) and value.index.is_unique
        return plain(value.to_dict("index") if labelled else value.to_dict("records"))
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
