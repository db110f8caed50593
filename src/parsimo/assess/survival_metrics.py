"""How well predicted survival chances agree with censored outcomes."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parsimo.data.kaplan_meier import censoring_curve, kaplan_meier

Array = NDArray[np.float64]


def brier_scores(y: NDArray[np.void], survival: Array, times: Array) -> Array:
    """Return the Brier score at each time, from chances given as people by times.

    Those censored earlier are stood in for by the others, through inverse chances of remaining
    uncensored (Graf and others, 1999). That assumes censoring unrelated to the predictors.
    """
    censoring = censoring_curve(y["time"], y["event"])
    is_free = y["time"][:, None] > times
    event_weights = y["event"] / censoring.before(y["time"])
    failed = event_weights @ np.where(is_free, 0.0, survival**2)
    free = np.sum(is_free * (1 - survival) ** 2, axis=0)
    return (failed + free / np.where(is_free.any(axis=0), censoring.at(times), 1.0)) / len(y)


def integrated_brier_score(y: NDArray[np.void], survival: Array, times: Array) -> float:
    """Average the Brier score over the span of `times`."""
    scores = brier_scores(y, survival, times)
    return float(np.trapezoid(scores, times) / np.ptp(times) if np.ptp(times) else scores[0])


def observed_over_expected(y: NDArray[np.void], survival: Array, time: float) -> float:
    """Divide the Kaplan-Meier risk of an event by `time` by the mean predicted risk."""
    expected = 1 - survival.mean()
    observed = 1 - kaplan_meier(y["time"], y["event"]).at(time)
    return float(observed / expected) if expected > 0 else np.nan


def quantile_groups(values: Array, n_groups: int) -> NDArray[np.intp]:
    """Number groups of about equal size from the lowest values up. Equal values stay together."""
    cuts = np.quantile(values, np.arange(1, n_groups) / n_groups)
    return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


def calibration_table(y: NDArray[np.void], survival: Array, time: float) -> pd.DataFrame:
    """Compare predicted with Kaplan-Meier survival at `time`, in groups of like predictions."""
    groups = quantile_groups(survival, int(np.clip(y["event"].sum() // 15, 2, 10)))
    rows = []
    for group in range(groups.max() + 1):
        own = groups == group
        curve = kaplan_meier(y["time"][own], y["event"][own])
        observed = map(float, (curve.at(time), *curve.interval(time)))
        rows.append((own.sum(), survival[own].mean(), *observed))
    return pd.DataFrame(rows, columns=["people", "predicted", "observed", "lower", "upper"])
