"""The laws of the standardised error in log time, and the fit of their scale to residuals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.float64]

_LARGEST_EXPONENT = 200.0


class Law(NamedTuple):
    """Functions of the standardised error ``u``.

    ``loss(u, event)`` gives minus the log of the density (of the survival, if censored), and its
    first two derivatives. ``error_at`` inverts the cumulative hazard.
    """

    loss: Callable[[Array, NDArray[np.bool_]], tuple[Array, Array, Array]]
    error_at: Callable[[Array], Array]

    def cumulative_hazard(self, u: Array) -> Array:
        """Return minus the log of the chance that the error exceeds ``u``."""
        return self.loss(u, np.zeros((), dtype=bool))[0]


def _logistic_loss(u: Array, event: NDArray[np.bool_]) -> tuple[Array, Array, Array]:
    share, count = special.expit(u), 1.0 + event
    return (
        count * np.logaddexp(0, u) - event * u,
        count * share - event,
        count * share * (1 - share),
    )


def _normal_loss(u: Array, event: NDArray[np.bool_]) -> tuple[Array, Array, Array]:
    hazard = np.sqrt(2 / np.pi) / special.erfcx(u / np.sqrt(2))
    return (
        np.where(event, (u**2 + np.log(2 * np.pi)) / 2, -special.log_ndtr(-u)),
        np.where(event, u, hazard),
        np.where(event, 1.0, np.clip(hazard * (hazard - u), 0.0, 1.0)),
    )


def _extreme_loss(u: Array, event: NDArray[np.bool_]) -> tuple[Array, Array, Array]:
    u = np.minimum(u, _LARGEST_EXPONENT)
    hazard = np.exp(u)
    return hazard - event * u, hazard - event, hazard


LAWS = {
    "loglogistic": Law(_logistic_loss, lambda hazard: hazard + np.log(-np.expm1(-hazard))),
    "lognormal": Law(_normal_loss, lambda hazard: -special.ndtri_exp(-hazard)),
    "weibull": Law(_extreme_loss, np.log),
}


def fit_scale(law: Law, residuals: Array, event: NDArray[np.bool_]) -> tuple[Array, Array]:
    """Fit one scale to each row of `residuals`, by maximum likelihood.

    Returns
    -------
    scales : ndarray of shape (n_models,)
    losses : ndarray of shape (n_models, n_samples)
        Each person's negative log-likelihood at that scale.
    """
    share = event.mean()
    spread = np.sqrt(np.mean(residuals**2, axis=1, keepdims=True))
    precision = 1 / np.maximum(np.maximum(spread, residuals.max(axis=1, keepdims=True) / 10), 1e-12)
    for _ in range(50):
        value, slope, curvature = law.loss(precision * residuals, event)
        losses = value - event * np.log(precision)
        gradient = np.mean(slope * residuals, axis=1, keepdims=True) * precision - share
        hessian = np.mean(curvature * residuals**2, axis=1, keepdims=True) * precision**2 + share
        step = np.clip(gradient / hessian, -1.0, 0.5)  # Newton's, as a share of the precision.
        if np.abs(step).max() < 1e-9:
            break
        precision = precision * (1 - step)
    return 1 / precision[:, 0], losses
