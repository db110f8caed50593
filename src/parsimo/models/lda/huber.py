"""The kernels behind the robust class centres. Each row of an array here is one feature."""

import math

import numpy as np

from parsimo.engine.jit import inner_kernel, kernel

MAD_TO_SD = 1.4826
CLIP_SDS = 2.5
# Far cells more common than this are a second mode (carriers, methylated samples), not outliers.
_UNCLIPPED_SHARE = 0.875
_STEPS = 2


@inner_kernel
def _count_observed(ordered: np.ndarray) -> int:
    count = len(ordered)
    while count > 0 and math.isnan(ordered[count - 1]):
        count -= 1
    return count


@kernel
def sorted_medians(ordered: np.ndarray, medians: np.ndarray) -> None:
    """Take the median of each sorted row, whose gaps come last. A row of gaps gets NaN."""
    for j in range(len(ordered)):
        count = _count_observed(ordered[j])
        middle = (ordered[j, (count - 1) // 2] + ordered[j, count // 2]) / 2
        medians[j] = middle if count else math.nan


@kernel
def scaled_distances(residuals: np.ndarray, spreads: np.ndarray, distances: np.ndarray) -> None:
    """Write ``abs(residuals) / spreads`` in one pass, in the precision of ``distances``."""
    for j in range(len(residuals)):
        for i in range(len(spreads)):
            distances[j, i] = abs(residuals[j, i]) / spreads[i]


@kernel
def rescale(
    residuals: np.ndarray, by_row: np.ndarray, by_column: np.ndarray, out: np.ndarray
) -> None:
    """Write ``residuals * outer(by_row, by_column)`` in one pass, in the precision of ``out``."""
    for j in range(len(residuals)):
        for i in range(len(by_column)):
            out[j, i] = residuals[j, i] * by_row[j] * by_column[i]


@kernel
def sorted_limits(distances: np.ndarray, limits: np.ndarray) -> None:
    """Find where to clip each feature, from its sorted distances to the class medians.

    Distances of zero are passed over. Otherwise a feature that mostly takes one value, such as a
    genotype or a sparse count, would have a spread of zero and be clipped away.
    """
    for j in range(len(distances)):
        count = _count_observed(distances[j])
        ties = 0
        while ties < count and distances[j, ties] == 0:
            ties += 1
        limits[j] = 0.0
        if ties < count:
            typical = distances[j, (ties + count - 1) // 2]
            common = distances[j, int(_UNCLIPPED_SHARE * (count - 1))]
            limits[j] = max(CLIP_SDS * MAD_TO_SD * typical, common)


@inner_kernel
def _settle_class(
    residuals: np.ndarray, limit: float, spreads: np.ndarray, weights: np.ndarray
) -> tuple[float, float, float]:
    """Clip and centre one class of one feature. Return its shift, sum of squares and weight."""
    shift = 0.0
    total = 0.0
    for _ in range(_STEPS):
        pull = 0.0
        total = 0.0
        for i in range(len(residuals)):
            reach = limit * spreads[i]
            seen = residuals[i] == residuals[i]
            pull += weights[i] * min(max(residuals[i] - shift, -reach), reach) if seen else 0.0
            total += weights[i] if seen else 0.0
        shift += pull / total
    squares = 0.0
    for i in range(len(residuals)):
        reach = limit * spreads[i]
        seen = residuals[i] == residuals[i]
        residuals[i] = min(max(residuals[i] - shift, -reach), reach) if seen else 0.0
        squares += weights[i] * residuals[i] * residuals[i]
    return shift, squares, total


@kernel
def settle(
    residuals: np.ndarray,
    limits: np.ndarray,
    spreads: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    centres: np.ndarray,
    variances: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Move the centres from medians to weighted Huber means, and clip the residuals about them.

    Class ``k`` fills the samples ``bounds[k]:bounds[k + 1]``. Sample ``i`` of feature ``j`` is
    clipped at ``limits[j] * spreads[i]``, and a gap becomes zero. ``totals[j, k]`` gets the weight
    of the observed samples.
    """
    for j in range(len(residuals)):
        squares = 0.0
        weight = 0.0
        for k in range(len(bounds) - 1):
            start, stop = bounds[k], bounds[k + 1]
            shift, within, total = _settle_class(
                residuals[j, start:stop], limits[j], spreads[start:stop], weights[start:stop]
            )
            centres[j, k] += shift
            totals[j, k] = total
            squares += within
            weight += total
        variances[j] = squares / weight
