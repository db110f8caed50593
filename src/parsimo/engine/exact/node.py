"""Bounding one node: the points whose magnitudes lie in given intervals.

For any ``r``, ``constant + target'r - r'r / 2 - sum conjugate_j(|A_j'r|)`` bounds it from below.
Descent on the convex envelope only serves to find a good ``r``, so neither an
unfinished solve nor an inexact chord can make a bound wrong.
"""

import numpy as np

from parsimo.engine.dense import add_scaled, copy, dot
from parsimo.engine.exact.descent import follow_valley, sweep
from parsimo.engine.exact.envelope import (
    UNBOUNDED,
    chord,
    conjugate,
    envelope,
    phi,
    shrink_end,
)
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.split import Node, Scratch, Split
from parsimo.engine.jit import inner_kernel

_PLAIN_PASSES = 8  # After so many, descent is crawling.
_VALLEY_STEPS = 20
_MOST_PASSES = 60


@inner_kernel
def bound_node(
    split: Split, penalty: Concave, node: Node, scratch: Scratch, cutoff: float, work_limit: float
) -> tuple[float, bool, float]:
    """Bound the node's points that are below the cutoff, and shrink its intervals around them.

    Return the bound, whether more descent would be wasted, and the work done.
    """
    size, rows = split.columns.shape
    copy(split.target, scratch.residual)
    count = 0
    for j in range(size):
        if node.coef[j] != 0.0 or node.low[j] > 0.0:
            add_scaled(-node.coef[j], split.columns[j], scratch.residual)
            scratch.active[count] = j
            count += 1
            _store_chord(split, penalty, node, scratch, j)

    bound, work = -np.inf, 0.0
    sweeps, haste = (5, 3.0) if size <= rows else (7, 1.0)  # Wide data have the dearer passes.
    for turn in range(_MOST_PASSES):
        if turn >= _PLAIN_PASSES:
            follow_valley(split, penalty, node, scratch, count, _VALLEY_STEPS)
            work += 2.0 * _VALLEY_STEPS * count * (rows + 60)
        sweep(split, penalty, node, scratch, count, sweeps)
        dual, primal, new_count = _assess(split, penalty, node, scratch)
        work += (size + 2.0 * sweeps * count) * (rows + 60)
        bound, count = max(bound, dual), new_count
        if bound >= cutoff:
            return bound, True, work
        # Once the relaxed value is clearly below the cutoff, no bound will reach it.
        if primal - dual < max(haste * (cutoff - primal), 1e-9 * penalty.ceiling):
            rise = _tighten(split, penalty, node, scratch, cutoff - dual)
            if rise <= 0.1 * (cutoff - dual):
                return bound, True, work
        if work > work_limit:
            break
    return bound, False, work


@inner_kernel
def _chord_of(scratch: Scratch, j: int) -> tuple[float, float, float]:
    return scratch.chords[j, 0], scratch.chords[j, 1], scratch.chords[j, 2]


@inner_kernel
def _store_chord(split: Split, penalty: Concave, node: Node, scratch: Scratch, j: int) -> None:
    line = chord(node.low[j], node.high[j], split.moved[j], penalty)
    scratch.chords[j, 0], scratch.chords[j, 1], scratch.chords[j, 2] = line


@inner_kernel
def _assess(
    split: Split, penalty: Concave, node: Node, scratch: Scratch
) -> tuple[float, float, int]:
    """Return the bound and the relaxed value, and list the columns that are or should be in use."""
    size = len(node.coef)
    half_square = dot(scratch.residual, scratch.residual) / 2.0
    dual = split.constant + dot(split.target, scratch.residual) - half_square
    primal, count = split.constant + half_square, 0
    for j in range(size):
        scratch.force[j] = abs(dot(split.columns[j, : split.lengths[j]], scratch.residual))
    for j in range(size):
        low, d = node.low[j], split.moved[j]
        gain = conjugate(scratch.force[j], low, node.high[j], d, penalty)
        scratch.gain[j] = gain
        if node.coef[j] == 0.0 and low == 0.0:
            if gain <= 0.0:
                continue
            _store_chord(split, penalty, node, scratch, j)
        scratch.active[count] = j
        count += 1
        dual -= gain
        primal += envelope(abs(node.coef[j]), low, _chord_of(scratch, j), d, penalty)
    return dual, primal, count


@inner_kernel
def _tighten(split: Split, penalty: Concave, node: Node, scratch: Scratch, slack: float) -> float:
    """Cut off the magnitudes that alone would use up the slack between bound and cutoff.

    Return how much that raises the relaxed value.
    """
    rise = 0.0
    for j in range(len(node.coef)):
        low, high, d, force = node.low[j], node.high[j], split.moved[j], scratch.force[j]
        room = slack - scratch.gain[j]
        if phi(high, d, penalty) - force * high > room:
            node.high[j] = shrink_end(high, low, force, room, d, penalty)
        if phi(low, d, penalty) - force * low > room:
            node.low[j] = shrink_end(low, node.high[j], force, room, d, penalty)
        size = abs(node.coef[j])
        idle = size == 0.0 and node.low[j] == 0.0 and scratch.gain[j] <= 0.0
        if idle or (node.low[j] == low and node.high[j] == high):
            continue
        before = envelope(size, low, _chord_of(scratch, j), d, penalty)
        _store_chord(split, penalty, node, scratch, j)
        rise += envelope(size, node.low[j], _chord_of(scratch, j), d, penalty) - before
        if size > node.high[j]:
            rise = UNBOUNDED
    return rise
