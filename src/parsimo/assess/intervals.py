"""Intervals for cross-validated figures that allow for groups and for the folds' dependence.

The sampling variance comes from a jackknife over groups of held-out rows. That treats the fitted
models as fixed, but each row also helps to train the model that predicts most other rows. On pure
noise the two roles contribute equally, so the true variance is up to twice the jackknife's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from parsimo.assess.job import Columns, Metric
from parsimo.tuning.parallel import parallel_map

LEVEL = 0.95
FOLD_DEPENDENCE = 2.0


@dataclass(frozen=True)
class Estimate:
    """A figure, the same with each part of the rows left out, and the most trials behind it."""

    value: float
    replicates: np.ndarray
    trials: float = np.inf


class Jackknife:
    """Leaves out whole groups, one or a few at a time, from every repeat at once.

    Parameters
    ----------
    units : ndarray
        The group number of each row of the held-out predictions.
    inflation : float
        What the variance is multiplied by.
    """

    def __init__(self, units: np.ndarray, inflation: float, rng: np.random.Generator) -> None:
        codes = np.unique(units, return_inverse=True)[1]
        self.n_units = int(codes.max()) + 1
        self.n_parts = min(self.n_units, 100 if self.n_units <= 2000 else 40)
        self.parts = (rng.permutation(self.n_units) % self.n_parts)[codes]
        self.inflation = inflation
        self.quantile = float(stdtrit(self.n_parts - 1, (1 + LEVEL) / 2))

    def estimates(
        self, tables: Sequence[pd.DataFrame], metrics: Sequence[Metric], n_jobs: int | None = None
    ) -> list[list[Estimate]]:
        """Compute each metric of each table of predictions, as its mean over the repeats."""
        repeats = [list(self._repeats(table)) for table in tables]
        tasks = [repeat for own in repeats for repeat in own]
        found = iter(parallel_map(self._replicates, tasks, metrics, n_jobs=n_jobs))
        return [self._average([next(found) for _ in own], own[0][0], metrics) for own in repeats]

    def _replicates(
        self, repeat: tuple[Columns, np.ndarray], metrics: Sequence[Metric]
    ) -> np.ndarray:
        subsets = self._subsets(*repeat)
        with np.errstate(all="ignore"):
            return np.array([[m.function(subset) for m in metrics] for subset in subsets], float)

    @staticmethod
    def _average(
        replicates: list[np.ndarray], first: Columns, metrics: Sequence[Metric]
    ) -> list[Estimate]:
        values = np.ma.masked_array(replicates, np.isnan(replicates)).mean(axis=0).filled(np.nan)
        return [
            Estimate(float(values[0, k]), values[1:, k], m.trials(first) if m.trials else np.inf)
            for k, m in enumerate(metrics)
        ]

    def interval(self, estimate: Estimate, metric: Metric) -> tuple[float, float]:
        """Return the interval of one figure."""
        variance = self._variance(estimate.replicates)
        if metric.bounds != (0, 1) or not np.isfinite(variance + estimate.value):
            return self._symmetric(estimate.value, variance, metric.bounds)
        spread = estimate.value * (1 - estimate.value)
        # A perfect score has no spread to measure; it then rests on the number of groups.
        measured = spread > 0 and variance > 1e-24
        size = spread / variance if measured else self.n_units / self.inflation
        return wilson(estimate.value, min(size, estimate.trials / self.inflation), self.quantile)

    def difference(
        self, first: Estimate, second: Estimate, metric: Metric
    ) -> tuple[float, float, float]:
        """Return the paired difference ``first - second`` and the limits of its interval."""
        variance = self._variance(first.replicates - second.replicates)
        if metric.trials:
            # One disagreement is added, lest two models that happen to agree look identical.
            variance += self.inflation / min(self.n_units, first.trials) ** 2
        value, span = first.value - second.value, metric.bounds[1] - metric.bounds[0]
        return value, *self._symmetric(value, variance, (-span, span))

    def _repeats(self, table: pd.DataFrame) -> Iterator[tuple[Columns, np.ndarray]]:
        columns = {str(name): values.to_numpy() for name, values in table.items()}
        for repeat in np.unique(columns["repeat"]):
            rows = columns["repeat"] == repeat
            yield _subset(columns, rows), self.parts[rows]

    def _subsets(self, columns: Columns, parts: np.ndarray) -> Iterator[Columns]:
        yield columns
        for part in range(self.n_parts):
            kept = parts != part
            yield _subset(columns, kept) if kept.any() else columns

    def _variance(self, replicates: np.ndarray) -> float:
        finite = replicates[np.isfinite(replicates)]
        if len(finite) < max(2, self.n_parts / 2):
            return np.nan
        return float(self.inflation * (self.n_parts - 1) * finite.var())

    def _symmetric(
        self, value: float, variance: float, bounds: tuple[float, float]
    ) -> tuple[float, float]:
        margin = self.quantile * np.sqrt(variance)
        lower, upper = np.clip([value - margin, value + margin], *bounds)
        return float(lower), float(upper)


def _subset(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def wilson(share: float, size: float, quantile: float) -> tuple[float, float]:
    """Return the score interval of a share among ``size`` trials (Wilson, 1927)."""
    prior = quantile**2 / size
    centre = (share + prior / 2) / (1 + prior)
    margin = np.sqrt(prior * max(share * (1 - share), 0) + prior**2 / 4) / (1 + prior)
    return float(np.clip(centre - margin, 0, share)), float(np.clip(centre + margin, share, 1))
