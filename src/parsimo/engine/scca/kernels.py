"""Compiled steps on one side's working set: the penalty, its prox and the constrained descent."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parsimo.engine.arrays import Floats, Ints
from parsimo.engine.dense import add_scaled, copy, dot
from parsimo.engine.jit import inner_kernel, kernel

SMALLEST_MULTIPLIER = 1e-4
_SWEEPS = 30
_ITERATIONS = 2000
_ATTEMPTS = 20
_ROUNDING = 1e-13


class LocalPenalty(NamedTuple):
    """The penalty on a few features, all others being zero, with the state of its prox."""

    entry: Floats  # (features,)
    row: float
    pair: float
    edges: Ints  # (edges, 2)
    row_duals: Floats  # (tasks, features); each feature's lie in the unit ball
    pair_duals: Floats  # (edges, tasks, 2); each pair lies in the unit disc
    magnitudes: Floats  # (tasks, features); this and the rest is scratch space
    silenced: NDArray[np.bool_]  # (tasks, features)
    open_pairs: Ints  # (edges * tasks, 2): an edge and a task


@kernel
def penalty_value(penalty: LocalPenalty, weights: Floats) -> float:
    """Return the sum of the entry, row and pair terms."""
    n_tasks, n_features = weights.shape
    total = 0.0
    for j in range(n_features):
        squares = 0.0
        for c in range(n_tasks):
            total += penalty.entry[j] * abs(weights[c, j])
            squares += weights[c, j] * weights[c, j]
        total += penalty.row * math.sqrt(squares)
    for e in range(len(penalty.edges)):
        for c in range(n_tasks):
            left, right = weights[c, penalty.edges[e, 0]], weights[c, penalty.edges[e, 1]]
            total += penalty.pair * math.sqrt(left * left + right * right)
    return total


@inner_kernel
def _open_pairs(penalty: LocalPenalty, radius: float, magnitudes: Floats) -> int:
    """List the pairs with two non-zero ends, and count them.

    A pair with one zero end is an absolute value on the other, and only raises its threshold.
    """
    n_open = 0
    for c in range(magnitudes.shape[0]):
        for j in range(magnitudes.shape[1]):
            penalty.silenced[c, j] = magnitudes[c, j] <= 0.0
        for e in range(len(penalty.edges)):
            j, k = penalty.edges[e, 0], penalty.edges[e, 1]
            if penalty.silenced[c, j]:
                if not penalty.silenced[c, k]:
                    magnitudes[c, k] -= radius
            elif penalty.silenced[c, k]:
                magnitudes[c, j] -= radius
            else:
                penalty.open_pairs[n_open, 0], penalty.open_pairs[n_open, 1] = e, c
                n_open += 1
    return n_open


@inner_kernel
def _sweep_pairs(penalty: LocalPenalty, n_open: int, radius: float, residual: Floats) -> float:
    duals, change = penalty.pair_duals, 0.0
    for slot in range(n_open):
        e, c = penalty.open_pairs[slot, 0], penalty.open_pairs[slot, 1]
        j, k = penalty.edges[e, 0], penalty.edges[e, 1]
        left = residual[c, j] + radius * duals[e, c, 0]
        right = residual[c, k] + radius * duals[e, c, 1]
        squares = left * left + right * right
        if squares <= radius * radius:
            penalty.silenced[c, j] = penalty.silenced[c, k] = True
            inverse = 1.0 / radius
        else:
            inverse = 1.0 / math.sqrt(squares)
        first, second = left * inverse, right * inverse
        change = max(change, abs(first - duals[e, c, 0]) + abs(second - duals[e, c, 1]))
        duals[e, c, 0], duals[e, c, 1] = first, second
        residual[c, j], residual[c, k] = left - radius * first, right - radius * second
    return radius * change


@inner_kernel
def _sweep_rows(penalty: LocalPenalty, radius: float, residual: Floats) -> float:
    n_tasks, n_features = residual.shape
    duals, change = penalty.row_duals, 0.0
    for j in range(n_features):
        squares = 0.0
        for c in range(n_tasks):
            residual[c, j] += radius * duals[c, j]
            squares += residual[c, j] * residual[c, j]
        inside = squares <= radius * radius
        inverse = 1.0 / (radius if inside else math.sqrt(squares))
        for c in range(n_tasks):
            dual = residual[c, j] * inverse
            change = max(change, abs(dual - duals[c, j]))
            duals[c, j] = dual
            residual[c, j] -= radius * dual
            penalty.silenced[c, j] |= inside
    return radius * change


@kernel
def prox(
    penalty: LocalPenalty, point: Floats, step: float, sweeps: int, tol: float, out: Floats
) -> None:
    """Minimise ``|out - point|**2 / (2 * step) + penalty(out)``, with exact zeros.

    The magnitudes are soft-thresholded first. Rows and pairs overlap, so their proxes do not
    compose: block ascent on the dual visits them in turn, from the duals of the last call.
    """
    n_tasks, n_features = point.shape
    row, pair = step * penalty.row, step * penalty.pair
    magnitudes = penalty.magnitudes
    for c in range(n_tasks):
        for j in range(n_features):
            magnitudes[c, j] = abs(point[c, j]) - step * penalty.entry[j]
    n_open = _open_pairs(penalty, pair, magnitudes)
    for c in range(n_tasks):
        for j in range(n_features):
            out[c, j] = max(magnitudes[c, j], 0.0) - row * penalty.row_duals[c, j]
    for slot in range(n_open):
        e, c = penalty.open_pairs[slot, 0], penalty.open_pairs[slot, 1]
        out[c, penalty.edges[e, 0]] -= pair * penalty.pair_duals[e, c, 0]
        out[c, penalty.edges[e, 1]] -= pair * penalty.pair_duals[e, c, 1]
    for _ in range(sweeps):
        for c in range(n_tasks):
            for j in range(n_features):
                penalty.silenced[c, j] = magnitudes[c, j] <= 0.0
        change = _sweep_pairs(penalty, n_open, pair, out)
        if row > 0.0:
            change = max(change, _sweep_rows(penalty, row, out))
        if change <= tol:
            break
    for c in range(n_tasks):
        for j in range(n_features):
            vanishes = penalty.silenced[c, j] or out[c, j] <= 10.0 * tol
            out[c, j] = 0.0 if vanishes else math.copysign(out[c, j], point[c, j])


@inner_kernel
def _quadratic_form(matrix: Floats, vector: Floats) -> float:
    total = 0.0
    for k in range(len(matrix)):
        if vector[k] != 0.0:
            total += vector[k] * dot(matrix[k], vector)
    return max(total, 0.0)


@inner_kernel
def _copy(source: Floats, target: Floats) -> None:
    for c in range(len(source)):
        copy(source[c], target[c])


class Block(NamedTuple):
    """One side's problem while the other is fixed.

    Minimise ``sum_c (w_c' M_c w_c - 2 b_c' w_c) + penalty(w)`` subject to ``w_c' G_c w_c <= 1``.
    """

    gram: Floats  # G, (tasks, features, features)
    curvature: Floats  # M, of the same shape, or (tasks, 0, 0) for none
    norms: Floats  # (2, tasks): the spectral norms of G and M
    linear: Floats  # b, (tasks, features)
    multipliers: Floats  # (tasks,), of the constraints
    scratch: Floats  # (4, tasks, features)


@inner_kernel
def _block_value(block: Block, penalty: LocalPenalty, weights: Floats) -> float:
    total = penalty_value(penalty, weights)
    for c in range(weights.shape[0]):
        total += _quadratic_form(block.curvature[c], weights[c])
        total -= 2.0 * dot(block.linear[c], weights[c])
    return total


@inner_kernel
def _minimise_lagrangian(block: Block, penalty: LocalPenalty, weights: Floats, tol: float) -> None:
    """Run FISTA with restarts, in place, at the present multipliers."""
    n_tasks, n_features = weights.shape
    ahead, point, fresh = block.scratch[0], block.scratch[1], block.scratch[2]
    bound = 1e-3
    for c in range(n_tasks):
        bound = max(bound, block.multipliers[c] * block.norms[0, c] + block.norms[1, c])
    _copy(weights, ahead)
    momentum, moved = 1.0, min(1e-2, 100.0 * tol)
    for iteration in range(_ITERATIONS):
        for c in range(n_tasks):
            for j in range(n_features):
                point[c, j] = ahead[c, j] + block.linear[c, j] / bound
            for j in range(n_features):
                if ahead[c, j] != 0.0:
                    pull = -ahead[c, j] / bound
                    add_scaled(block.multipliers[c] * pull, block.gram[c, j], point[c])
                    if block.curvature.size:
                        add_scaled(pull, block.curvature[c, j], point[c])
        prox(penalty, point, 0.5 / bound, int(np.int64(_SWEEPS)), 0.01 * max(moved, tol), fresh)
        moved, uphill = 0.0, 0.0
        for c in range(n_tasks):
            for j in range(n_features):
                moved = max(moved, abs(fresh[c, j] - ahead[c, j]))
                uphill += (ahead[c, j] - fresh[c, j]) * (fresh[c, j] - weights[c, j])
        previous = 1.0 if uphill > 0.0 else momentum
        momentum = 0.5 + math.sqrt(0.25 + previous * previous)
        push = (previous - 1.0) / momentum
        for c in range(n_tasks):
            for j in range(n_features):
                ahead[c, j] = fresh[c, j] + push * (fresh[c, j] - weights[c, j])
                weights[c, j] = fresh[c, j]
        if moved < tol and iteration > 0:
            break


@inner_kernel
def _meet_constraints(block: Block, weights: Floats) -> float:
    """Rescale each task to variance 1, and return the largest change in a multiplier."""
    change = 0.0
    for c in range(weights.shape[0]):
        variance = _quadratic_form(block.gram[c], weights[c])
        if variance > 0.0:
            spread, old = math.sqrt(variance), block.multipliers[c]
            extra = _quadratic_form(block.curvature[c], weights[c]) / variance
            block.multipliers[c] = max((old + extra) * spread - extra, SMALLEST_MULTIPLIER)
            change = max(change, abs(block.multipliers[c] - old))
            if spread > 1.0 or block.multipliers[c] > SMALLEST_MULTIPLIER:  # Else it is slack.
                for j in range(weights.shape[1]):
                    weights[c, j] /= spread
    return change


@kernel
def descend(block: Block, penalty: LocalPenalty, weights: Floats, tol: float) -> float:
    """Move feasible weights, in place, to feasible weights that are no worse.

    Return the largest change in a weight or a multiplier.
    """
    trial = block.scratch[3]
    _copy(weights, trial)
    before = _block_value(block, penalty, weights)
    for _ in range(_ATTEMPTS):
        _minimise_lagrangian(block, penalty, trial, tol)
        change = _meet_constraints(block, trial)
        if _block_value(block, penalty, trial) <= before + _ROUNDING:
            for c in range(weights.shape[0]):
                for j in range(weights.shape[1]):
                    change = max(change, abs(trial[c, j] - weights[c, j]))
            _copy(trial, weights)
            return change
        tol = max(tol / 3.0, 1e-11)
    return 0.0
