"""Minimising a node's convex relaxation over its active columns."""

import numpy as np

from parsimo.engine.concave import concave_curvature, concave_slope
from parsimo.engine.dense import add_scaled, dot
from parsimo.engine.exact.envelope import envelope_step
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.split import Node, Scratch, Split
from parsimo.engine.jit import inner_kernel

_OVER_RELAXATION = 1.55


@inner_kernel
def sweep(
    split: Split, penalty: Concave, node: Node, scratch: Scratch, count: int, sweeps: int
) -> None:
    """Run a few sweeps of coordinate descent."""
    for turn in range(sweeps):
        # Long steps speed up correlated columns; the last sweeps are exact, for a calm residual.
        softening = 1.0 if turn >= sweeps - 2 else 1.0 / _OVER_RELAXATION
        for j in scratch.active[:count]:
            curvature, column = split.norms[j] * softening, split.columns[j, : split.lengths[j]]
            pull = dot(column, scratch.residual) + curvature * node.coef[j]
            line = scratch.chords[j, 0], scratch.chords[j, 1], scratch.chords[j, 2]
            new = envelope_step(
                pull, curvature, node.low[j], node.high[j], line, split.moved[j], penalty
            )
            if new != node.coef[j]:
                add_scaled(node.coef[j] - new, column, scratch.residual[: len(column)])
                node.coef[j] = new


@inner_kernel
def follow_valley(
    split: Split, penalty: Concave, node: Node, scratch: Scratch, count: int, steps: int
) -> None:
    """Run conjugate gradients, keeping each coefficient on its quadratic piece of the envelope.

    Coordinate descent alone crawls where columns are nearly collinear.
    """
    left, right, slope = scratch.pieces[0], scratch.pieces[1], scratch.pieces[2]
    bending, downhill, direction = scratch.pieces[3], scratch.pieces[4], scratch.pieces[5]
    active, image, previous = scratch.active, scratch.image, np.inf
    for k in range(count):
        left[k], right[k], slope[k], bending[k] = _piece(split, penalty, node, scratch, active[k])
        direction[k] = 0.0
    for _ in range(steps):
        steepness = 0.0
        for k in range(count):
            j, downhill[k] = active[k], 0.0
            if left[k] < node.coef[j] < right[k] and split.norms[j] > 0.0:
                pull = dot(split.columns[j], scratch.residual) - slope[k]
                downhill[k] = pull / (split.norms[j] + bending[k])
                steepness += pull * downhill[k]
        if not steepness > 1e-30 * penalty.ceiling:
            return

        image[:] = 0.0
        curvature, reach, blocker = 0.0, np.inf, -1
        for k in range(count):
            j, move = active[k], downhill[k] + steepness / previous * direction[k]
            direction[k] = move
            if move != 0.0:
                add_scaled(move, split.columns[j], image)
                curvature += bending[k] * move * move
                room = ((right[k] if move > 0.0 else left[k]) - node.coef[j]) / move
                if room < reach:
                    reach, blocker = room, k
        step = min(steepness / (curvature + dot(image, image)), reach)
        for k in range(count):
            node.coef[active[k]] += step * direction[k]
            slope[k] += step * direction[k] * bending[k]
        add_scaled(-step, image, scratch.residual)
        previous = steepness
        if step == reach:  # Pin the coefficient that has reached an edge, and start afresh.
            node.coef[active[blocker]] = right[blocker] if direction[blocker] > 0 else left[blocker]
            previous = np.inf


@inner_kernel
def _piece(
    split: Split, penalty: Concave, node: Node, scratch: Scratch, j: int
) -> tuple[float, float, float, float]:
    """Return the ends of the piece that a coefficient is on, and the slope and curvature there."""
    size, low, d = abs(node.coef[j]), node.low[j], split.moved[j]
    start, end, slope, bending = (
        scratch.chords[j, 0],
        scratch.chords[j, 1],
        scratch.chords[j, 2],
        0.0,
    )
    if size <= low:
        return -low, low, 0.0, 0.0
    if not start < size < end:
        start, end = (low, start) if size <= start else (end, node.high[j])
        for edge in (penalty.bend, penalty.knee):
            start, end = (max(start, edge), end) if size >= edge else (start, min(end, edge))
        slope = concave_slope(size, penalty.level, penalty.gamma, penalty.linear_end) + d * size
        bending = max(
            concave_curvature(size, penalty.level, penalty.gamma, penalty.linear_end) + d, 0.0
        )
    return (start, end, slope, bending) if node.coef[j] > 0.0 else (-end, -start, -slope, bending)
