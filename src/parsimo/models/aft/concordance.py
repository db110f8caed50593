"""Harrell's and Uno's concordance, in n log n."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parsimo.data.kaplan_meier import censoring_curve
from parsimo.engine.jit import allocating_kernel


def harrell_concordance(
    y: NDArray[np.void], risk: ArrayLike, folds: ArrayLike | None = None
) -> float:
    """Return the share of comparable pairs in which the person at higher risk fails first.

    A pair is comparable if one has an event while the other is known to last longer, which
    includes being censored at that same time. Equal risks count half. NaN if there is no such pair.
    Risks from different `folds` come from different models, and are compared only if no fold
    holds a pair of its own.
    """
    return _weighted_concordance(y, risk, y["event"].astype(np.float64), folds)


def uno_concordance(
    y: NDArray[np.void], risk: ArrayLike, horizon: float, folds: ArrayLike | None = None
) -> float:
    """Return the concordance over events up to `horizon`, weighted to undo the censoring."""
    uncensored = censoring_curve(y["time"], y["event"]).before(y["time"])
    weights = (y["event"] & (y["time"] <= horizon)) / uncensored**2
    return _weighted_concordance(y, risk, weights, folds)


def _weighted_concordance(
    y: NDArray[np.void], risk: ArrayLike, weights: NDArray, folds: ArrayLike | None
) -> float:
    labels = np.zeros(len(y), dtype=np.int64) if folds is None else np.asarray(folds, np.int64)
    order = np.lexsort((y["event"], -y["time"], labels))
    # Each fold's ranks lie above those of the folds before it, so that one tree serves them all.
    keys = labels * len(y) + np.unique(risk, return_inverse=True)[1]
    ranks = np.unique(keys, return_inverse=True)[1][order]
    starts = np.searchsorted(labels[order], labels[order])
    agreeing, comparable = _count_pairs(y["time"][order], ranks, weights[order], starts)
    if comparable:
        return agreeing / comparable
    return np.nan if folds is None else _weighted_concordance(y, risk, weights, None)


@allocating_kernel
def _count_pairs(
    time: NDArray, rank: NDArray, weight: NDArray, fold_start: NDArray
) -> tuple[float, float]:
    """Sum over rows sorted by fold, then by falling time with the censored first in a tie."""
    tree = np.zeros(len(time) + 1, dtype=np.int64)  # Fenwick's, over the ranks of passed rows.
    equal = np.zeros(len(time), dtype=np.int64)
    agreeing = comparable = 0.0
    passed = 0
    for row in range(len(time)):
        if weight[row] == 0:
            continue
        while passed < fold_start[row] or time[passed] > time[row] or weight[passed] == 0:
            equal[rank[passed]] += 1
            node = rank[passed] + 1
            while node < len(tree):
                tree[node] += 1
                node += node & -node
            passed += 1
        lower, node = -fold_start[row], rank[row]
        while node > 0:
            lower += tree[node]
            node -= node & -node
        agreeing += weight[row] * (lower + equal[rank[row]] / 2)
        comparable += weight[row] * (passed - fold_start[row])
    return agreeing, comparable
