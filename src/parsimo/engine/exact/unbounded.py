"""Coefficients that nothing bounds: no box, and no curvature to spare in their direction.

Their envelope is flat, so a bound needs a residual orthogonal to their columns. The node's problem
is projected off those columns, and each is charged the penalty at the low end of its interval.
"""

from typing import NamedTuple

import numpy as np

from parsimo.engine.dense import add_scaled, copy, dot
from parsimo.engine.exact.envelope import UNBOUNDED
from parsimo.engine.exact.penalty import Concave, penalty_value
from parsimo.engine.exact.split import Node, Split
from parsimo.engine.jit import inner_kernel

# Calling a column dependent when it is not would overstate the bound, so this is near rounding.
RANK_TOLERANCE = 1e-11


class Projection(NamedTuple):
    """A projected copy of the problem, and the triangular factor that undoes it."""

    split: Split
    factor: np.ndarray  # Row k: loadings of the columns, then of the target, on direction k.
    pivots: np.ndarray


@inner_kernel
def is_unbounded(split: Split, node: Node, j: int) -> bool:
    """Say whether coefficient ``j`` can grow for ever at no further cost."""
    return node.high[j] == UNBOUNDED and split.moved[j] == 0.0


@inner_kernel
def spend_budget(
    split: Split, penalty: Concave, node: Node, cutoff: float
) -> tuple[float, int, int]:
    """Cap at the knee the coefficients for which the cutoff leaves no room beyond it.

    Return the penalty already committed, the number of unbounded coefficients, and the undecided
    one of them with the largest starting value (or -1).
    """
    committed, count, chosen = 0.0, 0, -1
    for j in range(len(node.low)):
        if node.low[j] > 0.0:
            committed += penalty_value(node.low[j], penalty)
    for j in range(len(node.low)):
        if not is_unbounded(split, node, j):
            continue
        if node.low[j] < penalty.knee:
            if committed - penalty_value(node.low[j], penalty) + penalty.ceiling >= cutoff:
                node.high[j] = penalty.knee
                continue
            if chosen < 0 or abs(node.coef[j]) > abs(node.coef[chosen]):
                chosen = j
        count += 1
    return committed, count, chosen


@inner_kernel
def project(split: Split, node: Node, projection: Projection) -> int:
    """Project everything off the unbounded columns, which become zero. Return their rank."""
    size, rows = split.columns.shape
    columns, target = projection.split.columns, projection.split.target
    copy(split.target, target)
    for j in range(size):
        copy(split.columns[j], columns[j])
    rank = 0
    for j in range(size):
        if not is_unbounded(split, node, j):
            continue
        direction = columns[j]
        square = dot(direction, direction)
        if rank < rows and square > RANK_TOLERANCE**2 * split.norms[j]:
            for other in range(size + 1):
                vector = target if other == size else columns[other]
                loading = 0.0 if other == j else dot(vector, direction) / square
                add_scaled(-loading, direction, vector)
                projection.factor[rank, other] = loading
            projection.pivots[rank] = j
            rank += 1
        direction[:] = 0.0
        node.coef[j] = 0.0
    for j in range(size):
        projection.split.norms[j] = dot(columns[j], columns[j])
    return rank


@inner_kernel
def recover(projection: Projection, rank: int, coef: np.ndarray) -> None:
    """Fill in the unbounded coefficients by back-substitution."""
    for k in range(rank - 1, -1, -1):
        loadings = projection.factor[k]
        coef[projection.pivots[k]] = loadings[len(coef)] - dot(coef, loadings)
