"""One coefficient's share of a node: ``phi(t) = P(t) + d t**2 / 2`` for ``t`` in ``[low, high]``.

``t`` is the coefficient's magnitude and ``d`` the curvature moved from the loss to the penalty.
The convex envelope of ``phi`` is ``phi`` itself but for one chord, and is flat below ``low``.
"""

import math

from parsimo.engine.exact.penalty import Concave, penalised_step, penalty_value
from parsimo.engine.jit import inner_kernel

UNBOUNDED = 1e100  # Stands for infinity, and unlike it can be multiplied by zero.


@inner_kernel
def phi(size: float, d: float, penalty: Concave) -> float:
    """Return ``P(size) + d size**2 / 2``."""
    return penalty_value(size, penalty) + d * size * size / 2.0


@inner_kernel
def chord(low: float, high: float, d: float, penalty: Concave) -> tuple[float, float, float]:
    """Return where the envelope's chord starts and ends, and its slope."""
    if low >= penalty.knee:
        return low, low, d * low
    if high <= penalty.bend or high - low <= 1e-12 * high or d >= penalty.concavity:
        return high, high, penalty.level + d * high
    start = low
    for _ in range(30):
        end = high
        if high > penalty.knee and d > 0.0:
            reach = math.sqrt(2.0 * max(penalty.ceiling - penalty_value(start, penalty), 0.0) / d)
            end = min(max(start + reach, penalty.knee), high)
        slope = (phi(end, d, penalty) - phi(start, d, penalty)) / (end - start)
        if low >= penalty.bend or d == 0.0:
            break
        tangent = min(max((slope - penalty.level) / d, low), penalty.bend)
        if abs(tangent - start) <= 1e-10 * penalty.knee:
            break
        start = tangent
    return start, end, slope


@inner_kernel
def envelope_step(
    pull: float,
    curvature: float,
    low: float,
    high: float,
    line: tuple[float, float, float],
    d: float,
    penalty: Concave,
) -> float:
    """Minimise ``curvature * b**2 / 2 - pull * b + envelope(|b|)``, given the chord."""
    start, end, slope = line
    force = abs(pull)
    if force <= curvature * low:
        return pull / curvature if force > 0.0 else 0.0
    if d >= penalty.concavity:
        size = min(max(penalised_step(force, curvature + d, penalty), low), high)
    elif force <= curvature * start + slope:
        size = min(max((force - penalty.level) / (curvature + d), low), start)
    elif force <= curvature * end + slope:
        size = (force - slope) / curvature
    else:
        size = min(max(force / (curvature + d), end), high)
    return math.copysign(size, pull)


@inner_kernel
def envelope(
    size: float, low: float, line: tuple[float, float, float], d: float, penalty: Concave
) -> float:
    """Return the envelope's value, given the chord."""
    start, end, slope = line
    size = max(size, low)
    if start < size < end:
        return phi(start, d, penalty) + slope * (size - start)
    return phi(size, d, penalty)


@inner_kernel
def conjugate(force: float, low: float, high: float, d: float, penalty: Concave) -> float:
    """Return the largest ``force * t - phi(t)`` on the interval. Every bound rests on this."""
    small, large = low, high
    if d >= penalty.concavity:
        small = min(max(penalised_step(force, d, penalty), low), high)
    elif force > penalty.level and low < penalty.bend:
        small = min(penalty.bend, high)
        if d > 0.0:
            small = max(min((force - penalty.level) / d, small), low)
    if d > 0.0:
        large = min(max(force / d, penalty.knee, low), high)
    return max(force * small - phi(small, d, penalty), force * large - phi(large, d, penalty))


@inner_kernel
def shrink_end(
    end: float, other: float, force: float, room: float, d: float, penalty: Concave
) -> float:
    """Move one end of an interval toward the other until ``phi(t) - force * t <= room``."""
    downward = end > other
    low, high = min(end, other), max(end, other)
    for turn in range(3):
        piece = 2 - turn if downward else turn
        # On this piece, phi(t) - force * t - room = square * t**2 / 2 + linear * t + constant.
        if piece == 0:
            left, right = low, min(high, penalty.bend)
            square, linear, constant = d, penalty.level - force, -room
        elif piece == 1:
            left, right = max(low, penalty.bend), min(high, penalty.knee)
            square, linear = d - penalty.concavity, penalty.knee * penalty.concavity - force
            constant = -room - penalty.concavity * penalty.bend**2 / 2.0
        else:
            left, right = max(low, penalty.knee), high
            square, linear, constant = d, -force, penalty.ceiling - room
        if left >= right:
            continue
        entry = right if downward else left
        if (square * entry / 2.0 + linear) * entry + constant <= 0.0:
            return entry
        discriminant = linear * linear - 2.0 * square * constant
        if discriminant >= 0.0:
            slope = math.sqrt(discriminant) if downward else -math.sqrt(discriminant)
            stable = slope * linear > 0.0
            root = -2.0 * constant / (linear + slope) if stable else (slope - linear) / square
            if left <= root <= right:
                return root
    return end
