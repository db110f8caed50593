"""How noisy each sample is, judged over many of its features."""

from typing import NamedTuple

import numpy as np

from parsimo.models.lda import huber

_LEAST_SPREAD = 0.8  # Noisy rows count for less, but quiet ones for little more.


class RowNoise(NamedTuple):
    """By how much to widen each row's clipping limits, and its weight. Typical rows have 1."""

    spreads: np.ndarray
    weights: np.ndarray


def medians(values: np.ndarray) -> np.ndarray:
    """Return the median of each row, skipping gaps."""
    # NumPy's vectorised sort is several times faster than its median, and puts gaps last.
    found = np.empty(len(values))
    huber.sorted_medians(np.sort(np.ascontiguousarray(values), axis=1), found)
    return found


def row_noise(residuals: np.ndarray, bounds: np.ndarray) -> RowNoise:
    """Judge the samples from their residuals, given with a feature to a row.

    Class ``k`` fills the samples ``bounds[k]:bounds[k + 1]``, and each is compared with its class.
    """
    distances = np.abs(residuals)
    typical = medians(distances)[:, None]
    # Tied distances say nothing of a sample's noise, so discrete features have no vote.
    untied = ((distances > 0) & (distances != typical)).sum(axis=1)
    continuous = untied > 0.75 * (distances >= 0).sum(axis=1)
    if not continuous.any():
        return RowNoise(np.ones(bounds[-1]), np.ones(bounds[-1]))
    samples = (residuals[continuous] / typical[continuous]).T
    spreads = _spreads(samples, bounds)
    # A sample that lies far along a factor shared by many features is not noisy: the discriminant
    # cancels such factors, and needs these samples to learn how.
    shapes = np.clip(samples / spreads[:, None], -4, 4)
    own = spreads[:, None] * (shapes - _shared_part(np.nan_to_num(shapes)))
    return RowNoise(spreads, _spreads(own, bounds) ** -2)


def _spreads(samples: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    typical, votes = medians(np.abs(samples)), (~np.isnan(samples)).sum(axis=1)
    trust = votes / (votes + 20)  # A median of few features is mostly chance.
    spreads = np.ones(len(samples))
    for members in np.split(np.arange(len(samples)), bounds[1:-1]):
        if len(judged := members[typical[members] > 0]):
            spreads[judged] = (typical[judged] / np.median(typical[judged])) ** trust[judged]
    return np.maximum(spreads, _LEAST_SPREAD)


def _shared_part(values: np.ndarray) -> np.ndarray:
    """Project on the principal components that stand above the Marchenko-Pastur edge of noise."""
    if len(values) > values.shape[1]:
        return _shared_part(values.T).T
    variances, axes = np.linalg.eigh(values @ values.T)
    edge = 1.2 * variances.mean() * (1 + np.sqrt(len(values) / values.shape[1])) ** 2
    strong = axes[:, variances > edge]
    return strong @ (strong.T @ values)
