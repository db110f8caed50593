"""Survival curves, all of which are one curve of residual log times shifted by a location."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from parsimo.data.kaplan_meier import kaplan_meier
from parsimo.models.aft.laws import Array, Law
from parsimo.storage import storable

_TAIL_STEPS = 501  # Odd, so that one step of a whole law lies at its median.


@storable("aft-residual-curve")
@dataclass(frozen=True)
class ResidualCurve:
    """The chance that log time exceeds its predicted location by more than a residual.

    Attributes
    ----------
    residuals, survival : ndarray
        Where the curve drops, and its value from there on. It ends at 0.
    observed_until : float
        The largest residual seen. Beyond it, the curve is the tail of the model's error law.
    """

    residuals: Array
    survival: Array
    observed_until: float

    @classmethod
    def estimate(cls, residuals: Array, event: NDArray[np.bool_], law: Law, scale: float) -> Self:
        """Take the Kaplan-Meier curve, and spread the mass that it leaves over the law's tail."""
        curve = kaplan_meier(residuals, event)
        drops = curve.events > 0
        left, last = curve.survival[-1], curve.times[-1]
        tail, shares = _tail(law, scale, float(law.cumulative_hazard(np.array(last / scale))))
        return cls(
            np.r_[curve.times[drops], np.maximum(tail, last)],
            np.r_[curve.survival[drops], left * shares],
            float(last),
        )

    @classmethod
    def parametric(cls, law: Law, scale: float) -> Self:
        """Take the error law itself, for a fit without held-out residuals."""
        residuals, survival = _tail(law, scale, 0.0)
        return cls(residuals, survival, float(residuals[-1]))

    @property
    def median(self) -> float:
        """The least residual at which the curve is down to one half."""
        return float(self.residuals[np.argmax(self.survival <= 0.5 + 1e-12)])

    def survival_at(self, location: Array, times: Array) -> Array:
        """Return each person's chance of outliving each time, as people by times."""
        with np.errstate(divide="ignore"):
            residuals = np.log(times) - location[:, None]
        return np.r_[1.0, self.survival][np.searchsorted(self.residuals, residuals, side="right")]

    def restricted_mean(self, location: Array, horizon: float) -> Array:
        """Return the area under each person's curve up to `horizon`."""
        survival = np.r_[1.0, self.survival]
        lived = np.r_[0.0, np.cumsum(-np.diff(survival) * np.exp(self.residuals))]
        passed = np.searchsorted(self.residuals, np.log(horizon) - location, side="right")
        return to_time(location) * lived[passed] + horizon * survival[passed]


def to_time(log_time: Array) -> Array:
    """Exponentiate, staying finite and positive however far an input lies from the data."""
    return np.exp(np.clip(log_time, -300.0, 300.0))


def _tail(law: Law, scale: float, hazard_so_far: float) -> tuple[Array, Array]:
    """Cut the law beyond a cumulative hazard into equal masses, each at its own median."""
    remaining = np.arange(_TAIL_STEPS)[::-1] / _TAIL_STEPS
    hazard = hazard_so_far - np.log(remaining + 0.5 / _TAIL_STEPS)
    return scale * law.error_at(hazard), remaining
