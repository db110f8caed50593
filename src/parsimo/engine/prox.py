"""The convex penalties on one block of columns: value, proximal step, dual norm and Jacobian.

A block's penalty is ``sum_j l1_j |b_j| + group |b|_2 + fuse sum_j |b_j - b_(j-1)|``, with at most
one of ``group`` and ``fuse``. Its coefficients lie flat, ``K`` responses to a column, and ``|b_j|``
is the norm of those. A fused block has one response and one lasso weight.
"""

import math

from parsimo.engine.arrays import Floats
from parsimo.engine.dense import add_scaled, clear, dot
from parsimo.engine.jit import inner_kernel, kernel


@kernel
def soft_threshold(value: float, threshold: float) -> float:
    """Minimise ``(b - value)**2 / 2 + threshold * |b|`` over ``b``."""
    return math.copysign(max(abs(value) - threshold, 0.0), value)


@inner_kernel
def magnitude(values: Floats, column: int, n_responses: int) -> float:
    """Return ``|b_j|``."""
    if n_responses == 1:
        return abs(values[column])
    total = 0.0
    for i in range(column * n_responses, (column + 1) * n_responses):
        total += values[i] * values[i]
    return math.sqrt(total)


@inner_kernel
def block_value(values: Floats, l1: Floats, group: float, fuse: float) -> float:
    total = group * math.sqrt(dot(values, values)) if group > 0.0 else 0.0
    n_responses = len(values) // len(l1)
    for j in range(len(l1)):
        total += l1[j] * magnitude(values, j, n_responses)
        if fuse > 0.0 and j > 0:
            total += fuse * abs(values[j] - values[j - 1])
    return total


@inner_kernel
def _flatten(values: Floats, strength: float) -> None:
    """The proximal step of total variation: pull a taut string through the cumulative sums."""
    start, carried = 0, 0.0
    while start < len(values):
        total, floor, ceiling = carried, -math.inf, math.inf
        floor_at = ceiling_at = stop = start
        level = 0.0
        for i in range(start, len(values)):
            total += values[i]
            slack = strength if i < len(values) - 1 else 0.0
            low, high = (total - slack) / (i + 1 - start), (total + slack) / (i + 1 - start)
            if low > ceiling:
                level, stop, carried = ceiling, ceiling_at, -strength
                break
            if high < floor:
                level, stop, carried = floor, floor_at, strength
                break
            if low >= floor:
                floor, floor_at = low, i
            if high <= ceiling:
                ceiling, ceiling_at = high, i
            level, stop = low, i
        for i in range(start, stop + 1):
            values[i] = level
        start = stop + 1


@inner_kernel
def block_prox(
    values: Floats, l1: Floats, group: float, fuse: float, alpha: float, curvature: float
) -> None:
    """Replace ``v`` by the minimiser of ``curvature |b|**2 / 2 - v'b + alpha P(b)``.

    The three steps compose exactly in this order and in no other.
    """
    if fuse > 0.0:
        _flatten(values, alpha * fuse)
    if len(values) == len(l1):
        for j in range(len(l1)):
            values[j] = soft_threshold(values[j], alpha * l1[j])
    else:
        n_responses = len(values) // len(l1)
        for j in range(len(l1)):
            size = magnitude(values, j, n_responses)
            kept = 1.0 - alpha * l1[j] / size if size > alpha * l1[j] else 0.0
            for i in range(j * n_responses, (j + 1) * n_responses):
                values[i] *= kept
    kept = 1.0
    if group > 0.0:
        size = math.sqrt(dot(values, values))
        kept = 1.0 - alpha * group / size if size > alpha * group else 0.0
    kept /= curvature
    for i in range(len(values)):
        values[i] *= kept


@inner_kernel
def _chain_dual_norm(values: Floats, l1: float, fuse: float) -> float:
    """The worst run of adjacent columns, against the penalty of moving it as one."""
    worst = 0.0
    for first in range(len(values)):
        total = 0.0
        for last in range(first, len(values)):
            total += values[last]
            breaks = (first > 0) + (last < len(values) - 1)
            worst = max(worst, abs(total) / (l1 * (last + 1 - first) + fuse * breaks))
    return worst


@inner_kernel
def dual_norm(values: Floats, l1: Floats, group: float, fuse: float) -> float:
    """Return the least alpha at which a block with this gradient may stay at zero."""
    if fuse > 0.0:
        return _chain_dual_norm(values, l1[0], fuse)
    n_responses = len(values) // len(l1)
    if group == 0.0:
        return magnitude(values, len(l1) - 1, n_responses) / l1[0]
    # Newton's method on |soft(g, alpha l1)| - alpha group, which is convex and falls.
    alpha = 0.0
    for _ in range(100):
        square = cross = 0.0
        for j in range(len(l1)):
            excess = max(magnitude(values, j, n_responses) - alpha * l1[j], 0.0)
            square += excess * excess
            cross += excess * l1[j]
        if not square > 0.0:
            break
        size = math.sqrt(square)
        step = size * (size - alpha * group) / (cross + size * group)
        alpha += step
        if cross == 0.0 or step <= 1e-7 * alpha:  # What is left is the square of this step.
            break
    return alpha


@inner_kernel
def jacobian_rows(
    values: Floats,
    l1: Floats,
    group: float,
    fuse: float,
    alpha: float,
    curvature: float,
    design: Floats,
    out: Floats,
) -> int:
    """Write rows ``C`` with ``C'C = design' J design``, and return their number.

    ``J`` is the Jacobian of `block_prox` where it gave ``values``, averaged over the responses.
    There are at most ``len(l1) + K`` rows.
    """
    n_responses, count = len(values) // len(l1), 0
    size = math.sqrt(dot(values, values))
    if size == 0.0:
        return count
    if fuse > 0.0:  # A run of equal coefficients moves as one.
        first = 0
        for last in range(1, len(l1) + 1):
            if last == len(l1) or values[last] != values[first]:
                if values[first] != 0.0:
                    clear(out[count])
                    for j in range(first, last):
                        add_scaled((curvature * (last - first)) ** -0.5, design[j], out[count])
                    count += 1
                first = last
        return count
    across = size * curvature / (size * curvature + alpha * group)  # Along the group it is 1.
    for j in range(len(l1)):
        shrunk = magnitude(values, j, n_responses) * curvature / across
        if shrunk > 0.0:
            turning = shrunk / (shrunk + alpha * l1[j])
            slope = across * (1.0 + turning * (n_responses - 1)) / n_responses
            clear(out[count])
            add_scaled(math.sqrt(slope / curvature), design[j], out[count])
            count += 1
    if across < 1.0:
        scale = math.sqrt((1.0 - across) / (curvature * n_responses)) / size
        for k in range(n_responses):
            clear(out[count])
            for j in range(len(l1)):
                add_scaled(scale * values[j * n_responses + k], design[j], out[count])
            count += 1
    return count
