"""Depth-first branch-and-bound, in slices short enough to watch the clock and Ctrl-C between."""

from typing import NamedTuple

import numpy as np

from parsimo.engine.dense import copy, dot
from parsimo.engine.exact.envelope import UNBOUNDED, chord, envelope, phi
from parsimo.engine.exact.node import bound_node
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.split import Node, Scratch, Split
from parsimo.engine.exact.unbounded import Projection, project, recover, spend_budget
from parsimo.engine.jit import inner_kernel, kernel

_MOST_RETRIES = 2000

PROGRESS = np.dtype(
    [
        ("depth", np.int64),  # Nodes on the stack.
        ("nodes", np.int64),
        ("retries", np.int64),  # Visits to the top node that neither pruned nor split it.
        ("work", np.float64),  # Roughly, multiplications.
        ("cutoff", np.float64),  # Nodes bounded by this are pruned.
        ("incumbent", np.float64),
        ("root", np.float64),  # The best bound of the first node.
        ("abandoned", np.float64),  # The least bound of the nodes that could not be finished.
    ],
    align=True,
)


class Tree(NamedTuple):
    """Everything that lasts from one slice to the next."""

    stack: np.ndarray  # (capacity, 3, p): low, high and coef of each waiting node.
    progress: np.ndarray  # One record of PROGRESS.
    best: np.ndarray
    demand: np.ndarray  # How fast the bounds met so far would rise with each d_j.
    scratch: Scratch
    projection: Projection


@kernel
def explore(
    split: Split, penalty: Concave, tree: Tree, singular: bool, work_limit: float, one_node: bool
) -> None:
    """Visit nodes until the stack is empty or full, the work is done, or the incumbent improves."""
    progress = tree.progress[0]
    incumbent = progress.incumbent
    while 0 < progress.depth < len(tree.stack) and progress.work < work_limit:
        _visit(split, penalty, tree, singular, work_limit)
        if one_node or progress.incumbent < incumbent:
            return


@inner_kernel
def _visit(split: Split, penalty: Concave, tree: Tree, singular: bool, work_limit: float) -> None:
    progress, (size, rows) = tree.progress[0], split.columns.shape
    frame = tree.stack[progress.depth - 1]
    node, relaxed, rank = Node(frame[0], frame[1], frame[2]), split, 0
    progress.work += 30.0 * size + 1000.0
    if singular:
        committed, unbounded, undecided = spend_budget(split, penalty, node, progress.cutoff)
        if committed >= progress.cutoff:
            _pop(tree)
            return
        if unbounded >= rows and undecided >= 0:  # They fit anything: there is nothing to solve.
            _branch(tree, undecided, penalty.knee)
            return
        if unbounded > 0:
            rank, relaxed = project(split, node, tree.projection), tree.projection.split
            progress.work += 2.0 * (rank + 1) * size * (rows + 30)

    allowance = max(work_limit - progress.work, 2e7)
    bound, settled, work = bound_node(
        relaxed, penalty, node, tree.scratch, progress.cutoff, allowance
    )
    progress.work += work
    progress.nodes += 1
    progress.root = bound
    if bound >= progress.cutoff:
        _pop(tree)
        return

    recover(tree.projection, rank, node.coef)
    if _offer(split, penalty, tree, node.coef):
        return
    j = _choose(relaxed, penalty, node, tree)
    if j >= 0 and (settled or progress.retries >= 2):
        _branch(tree, j, _split_point(relaxed, penalty, node, j))
    elif progress.retries < _MOST_RETRIES:
        progress.retries += 1
    else:
        progress.abandoned = min(progress.abandoned, bound)
        _pop(tree)


@inner_kernel
def _offer(split: Split, penalty: Concave, tree: Tree, coef: np.ndarray) -> bool:
    """Make the relaxed solution the incumbent if it is better."""
    residual, progress = tree.scratch.residual, tree.progress[0]
    value = split.constant + dot(residual, residual) / 2.0
    for j in range(len(coef)):
        if coef[j] != 0.0:
            value += phi(abs(coef[j]), split.moved[j], penalty)
    if not value < progress.incumbent - 1e-9 * abs(progress.incumbent):
        return False
    progress.incumbent = value
    copy(coef, tree.best)
    return True


@inner_kernel
def _choose(split: Split, penalty: Concave, node: Node, tree: Tree) -> int:
    """Return the coefficient to branch on, or -1 if the relaxation is exact."""
    chosen, highest = -1, 0.0
    for j in range(len(node.coef)):
        low, high, size, d = node.low[j], node.high[j], abs(node.coef[j]), split.moved[j]
        if not low < size < high or low >= penalty.knee:
            continue
        line = chord(low, high, d, penalty)
        score = phi(size, d, penalty) - envelope(size, low, line, d, penalty)
        if score <= 1e-11 * penalty.ceiling:
            continue
        tree.demand[j] += (size - line[0]) * (line[1] - size) if d > 0.0 else 0.0
        if high > penalty.knee:  # Large coefficients first: both halves then cost dearly.
            score = phi(size, d, penalty) - phi(low, d, penalty) + 1e-3 * size * penalty.level
        if high == UNBOUNDED and d == 0.0:
            score += penalty.ceiling
        if score > highest:
            chosen, highest = j, score
    return chosen


@inner_kernel
def _split_point(split: Split, penalty: Concave, node: Node, j: int) -> float:
    """Choose where to cut an interval, so that both halves' envelopes rise."""
    low, high, size = node.low[j], node.high[j], abs(node.coef[j])
    tall = split.moved[j] > 0.0 and split.columns.shape[0] <= split.columns.shape[1]
    # With curvature to spare the envelope is steep already, and a cut at the knee adds little.
    if tall and low < 0.65 * penalty.knee < penalty.knee < high:
        return 0.72 * penalty.knee
    if high > 1.5 * penalty.knee:
        return penalty.knee
    high = min(high, penalty.knee)
    return max((min(size, high) + (low + high) / 2.0) / 2.0, penalty.bend)


@inner_kernel
def _branch(tree: Tree, j: int, point: float) -> None:
    """Split the top node. Large values go first: they are pruned soon, so the stack stays low."""
    progress = tree.progress[0]
    smaller, larger = tree.stack[progress.depth - 1], tree.stack[progress.depth]
    for part in range(3):
        copy(smaller[part], larger[part])
    smaller[1, j] = larger[0, j] = point
    progress.depth += 1
    progress.retries = 0


@inner_kernel
def _pop(tree: Tree) -> None:
    tree.progress[0].depth -= 1
    tree.progress[0].retries = 0
