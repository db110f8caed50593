"""The scalar formulas of the minimax concave penalty (MCP) and of SCAD.

Both are linear with slope ``level`` up to ``linear_end * level``, concave up to the knee
``gamma * level``, and flat beyond it. ``linear_end`` is 0 for MCP and 1 for SCAD, and ``gamma``
must exceed it. ``level`` is finite, and 0 means no penalty.
"""

import math

from parsimo.engine.jit import kernel

LINEAR_END = {"mcp": 0.0, "scad": 1.0}
DEFAULT_GAMMA = {"mcp": 3.0, "scad": 3.7}


@kernel
def concave_value(size: float, level: float, gamma: float, linear_end: float) -> float:
    """Return the penalty ``P(size)`` for ``size >= 0``."""
    capped = min(size, gamma * level)
    bend = max(capped - linear_end * level, 0.0)
    return level * capped - bend * bend / (2.0 * (gamma - linear_end))


@kernel
def concave_slope(size: float, level: float, gamma: float, linear_end: float) -> float:
    """Return ``P'(size)``, which is ``level`` at zero."""
    if size <= linear_end * level:
        return level
    return max(gamma * level - size, 0.0) / (gamma - linear_end)


@kernel
def concave_curvature(size: float, level: float, gamma: float, linear_end: float) -> float:
    """Return ``P''(size)``, taken from the right where two pieces meet."""
    if linear_end * level <= size < gamma * level:
        return -1.0 / (gamma - linear_end)
    return 0.0


@kernel
def concave_minimiser(
    pull: float, curvature: float, level: float, gamma: float, linear_end: float
) -> float:
    """Return the global minimiser of ``curvature * b**2 / 2 - pull * b + P(|b|)``.

    A tie goes to the smaller coefficient. Without curvature (an empty column) the answer is 0.
    """
    if curvature <= 0.0:
        return 0.0
    force, knee, span = abs(pull), gamma * level, gamma - linear_end
    if curvature * span > 1.0:
        if force <= level:
            return 0.0
        if force <= level + curvature * linear_end * level:
            size = (force - level) / curvature
        elif force < curvature * knee:
            size = min((force * span - knee) / (curvature * span - 1.0), knee)
        else:
            size = force / curvature
        return math.copysign(size, pull)

    # The middle piece is concave, so the minimum lies on the linear piece or on the flat one.
    small = min(max(force - level, 0.0) / curvature, linear_end * level)
    large = max(force / curvature, knee)
    at_small = (curvature * small / 2.0 - force + level) * small
    at_large = (curvature * large / 2.0 - force) * large + (gamma + linear_end) * level**2 / 2.0
    size = large if at_large < at_small else small
    return math.copysign(size, pull) if size > 0.0 else 0.0
