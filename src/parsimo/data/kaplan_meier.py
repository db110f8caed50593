"""The Kaplan-Meier estimate, and the weights that follow from it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class KaplanMeier(NamedTuple):
    """A survival curve with one entry for each distinct time, events and censorings alike."""

    times: NDArray[np.float64]
    survival: NDArray[np.float64]
    at_risk: NDArray[np.int64]
    events: NDArray[np.int64]

    def at(self, times: ArrayLike) -> NDArray[np.float64]:
        """Return the chance of outliving each time. The curve is flat past its last time."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, times, side="right")]

    def before(self, times: ArrayLike) -> NDArray[np.float64]:
        """Return the chance of reaching each time: the curve's limit from the left."""
        return np.r_[1.0, self.survival][np.searchsorted(self.times, times, side="left")]

    def at_risk_at(self, times: ArrayLike) -> NDArray[np.int64]:
        """Return the number of people still under observation at each time."""
        return np.r_[self.at_risk, 0][np.searchsorted(self.times, times, side="left")]

    def interval(self, times: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return pointwise 95% limits, from Greenwood's variance on the log-minus-log scale."""
        survivors = np.maximum(self.at_risk - self.events, 1)
        variance = np.cumsum(self.events / (self.at_risk * survivors))
        spread = np.sqrt(np.r_[0.0, variance][np.searchsorted(self.times, times, side="right")])
        survival = self.at(times)
        hazard = -np.log(np.where((survival > 0) & (survival < 1), survival, 0.5))
        power = np.exp(1.959964 * spread / hazard)
        return survival**power, survival ** (1 / power)


def kaplan_meier(time: ArrayLike, event: ArrayLike) -> KaplanMeier:
    """Estimate the survival curve. Someone censored at ``t`` is still at risk at ``t``."""
    times, at_risk, events, _ = _tally(time, event)
    return KaplanMeier(times, np.cumprod(1 - events / at_risk), at_risk, events)


def censoring_curve(time: ArrayLike, event: ArrayLike) -> KaplanMeier:
    """Estimate the chance of remaining uncensored. At a tie, events come before censorings."""
    times, at_risk, events, censored = _tally(time, event)
    exposed = at_risk - events
    return KaplanMeier(times, np.cumprod(1 - censored / np.maximum(exposed, 1)), exposed, censored)


def kaplan_meier_weights(time: ArrayLike, event: ArrayLike) -> NDArray[np.float64]:
    """Return each person's share of the curve's drop at their time, which is 0 if censored.

    The weights sum to less than 1 when the largest time is censored.
    """
    curve = kaplan_meier(time, event)
    return np.where(np.asarray(event, dtype=bool), curve.before(time) / curve.at_risk_at(time), 0.0)


def _tally(time: ArrayLike, event: ArrayLike) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Return the distinct times, and at each the numbers at risk, with an event and censored."""
    times, position, leaving = np.unique(
        np.asarray(time, dtype=np.float64), return_inverse=True, return_counts=True
    )
    events = np.bincount(position[np.asarray(event, dtype=bool)], minlength=len(times))
    return times, np.cumsum(leaving[::-1])[::-1], events, leaving - events
