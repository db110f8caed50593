"""The certificate on the core: the objective, the KKT violation and the duality gap."""

import math

from parsimo.engine.arrays import Floats, Record
from parsimo.engine.concave import concave_slope, concave_value
from parsimo.engine.dense import copy, dot
from parsimo.engine.jit import inner_kernel
from parsimo.engine.prox import block_prox, block_value, dual_norm
from parsimo.engine.state import Core

_ROUNDING = 1e-14


@inner_kernel
def ridge_of(state: Record, slot: Record) -> float:
    return slot.ridge + state.alpha * slot.l2


@inner_kernel
def column_value(state: Record, l1: float, size: float) -> float:
    """The sparsity penalty on a single coefficient of magnitude ``size``."""
    if state.gamma > 0.0:
        return concave_value(size, state.alpha * l1, state.gamma, state.linear_end)
    return state.alpha * l1 * size


@inner_kernel
def column_slope(state: Record, l1: float, size: float) -> float:
    if state.gamma > 0.0:
        return concave_slope(size, state.alpha * l1, state.gamma, state.linear_end)
    return state.alpha * l1


@inner_kernel
def unit_of(state: Record, slot: Record) -> float:
    """What a column's gradient is measured against: alpha, or less if its penalty is lighter.

    An unpenalised column has no alpha of its own, and may be on any scale.
    """
    if slot.weight * state.alpha > 0.0:
        return slot.weight * state.alpha
    natural = max(state.free_level * slot.size * state.spread, 1e-300)
    return min(natural, state.alpha) if state.alpha > 0.0 else natural


@inner_kernel
def estimate_rounding(core: Core) -> None:
    """Bound the gradient's rounding error, which grows with the terms that cancel in the fit."""
    state, terms = core.state, 0.0
    for j in range(state.n_slots):
        terms += abs(core.coef[j * state.n_responses]) * core.slots[j].size
    state.rounding = _ROUNDING * (state.spread + 0.01 * terms)


@inner_kernel
def _relative(state: Record, slot: Record, excess: float) -> float:
    beyond_rounding = excess - state.rounding * slot.size
    if beyond_rounding <= 0.0:
        return 0.0
    return beyond_rounding / unit_of(state, slot) if beyond_rounding < math.inf else math.inf


@inner_kernel
def column_violations(core: Core) -> tuple[float, float]:
    """Return the worst violation on the support and off it, for single columns."""
    state = core.state
    on = off = 0.0
    for j in range(state.n_slots):
        slot, coef = core.slots[j], core.coef[j]
        slope = column_slope(state, core.l1[j], abs(coef))
        if coef == 0.0 and slope > 0.0:
            off = max(off, _relative(state, slot, abs(core.pull[j]) - slope))
        else:
            excess = core.pull[j] - ridge_of(state, slot) * coef - math.copysign(slope, coef)
            on = max(on, _relative(state, slot, abs(excess)))
    return on, off


@inner_kernel
def block_violation(core: Core, pull: Floats) -> float:
    """Return the largest proximal-gradient step, over the step size and the column's unit."""
    state, width, worst = core.state, core.state.n_responses, 0.0
    for b in range(state.n_blocks):
        block = core.blocks[b]
        first, last, curvature = block.first, block.last, 0.0
        for j in range(first, last):
            curvature = max(curvature, core.slots[j].size ** 2)
        coef, moved = core.coef[first * width : last * width], core.spare[: (last - first) * width]
        for i in range(len(coef)):
            moved[i] = curvature * coef[i] + pull[first * width + i]
        curvature = max(curvature + ridge_of(state, core.slots[first]), 1e-300)
        block_prox(moved, core.l1[first:last], block.group, block.fuse, state.alpha, curvature)
        for j in range(last - first):
            for i in range(j * width, (j + 1) * width):
                excess = curvature * (abs(moved[i] - coef[i]) - 0.1 * _ROUNDING * abs(coef[i]))
                worst = max(worst, _relative(state, core.slots[first + j], excess))
    return worst


@inner_kernel
def penalty_values(core: Core) -> tuple[float, float]:
    """Return the sparsity penalty and the ridge penalty."""
    state, width = core.state, core.state.n_responses
    sparsity = ridge = 0.0
    for b in range(state.n_blocks):
        block = core.blocks[b]
        if state.separable:
            sparsity += column_value(state, core.l1[b], abs(core.coef[b]))
            ridge += ridge_of(state, core.slots[b]) * core.coef[b] ** 2
        else:
            coef = core.coef[block.first * width : block.last * width]
            l1 = core.l1[block.first : block.last]
            sparsity += state.alpha * block_value(coef, l1, block.group, block.fuse)
            ridge += ridge_of(state, core.slots[block.first]) * dot(coef, coef)
    return sparsity, 0.5 * ridge


@inner_kernel
def duality_gap(core: Core) -> float:
    """Bound the relative excess of the objective over its minimum, or return NaN.

    A loss that cannot be negative gives a dual point when its gradient is shrunk until every block
    is feasible. Any other needs a ridge on every penalised block, whose conjugate is then finite.
    The unpenalised columns count as solved, which errs by the square of their violation.
    """
    state, width = core.state, core.state.n_responses
    if state.gamma > 0.0 or state.alpha == 0.0:
        return math.nan
    worst, aligned = state.alpha, 0.0
    for b in range(state.n_blocks):
        block = core.blocks[b]
        first, last = block.first, block.last
        ridge, l1 = ridge_of(state, core.slots[first]), core.l1[first:last]
        if core.slots[first].weight == 0.0:
            continue
        if state.separable and state.non_negative:
            net_pull = core.pull[b] - ridge * core.coef[b]
            worst = max(worst, abs(net_pull) / core.l1[b])
            aligned += net_pull * core.coef[b]
            continue
        coef, pull = core.coef[first * width : last * width], core.spare[: (last - first) * width]
        copy(core.pull[first * width :], pull)
        if state.non_negative:
            for i in range(len(coef)):
                pull[i] -= ridge * coef[i]
            worst = max(worst, dual_norm(pull, l1, block.group, block.fuse))
            aligned += dot(pull, coef)
        elif ridge > 0.0:
            aligned += dot(pull, coef) - 0.5 * ridge * dot(coef, coef)
            block_prox(pull, l1, block.group, block.fuse, state.alpha, ridge)
            aligned -= 0.5 * ridge * dot(pull, pull)
        else:
            return math.nan
    sparsity, ridge = penalty_values(core)
    smooth, shrink = state.loss + ridge, state.alpha / worst
    gap = (1.0 - shrink) * smooth + sparsity - shrink * aligned
    return gap / abs(smooth + sparsity) if gap > 0.0 else 0.0


@inner_kernel
def certify(core: Core) -> bool:
    """Record the violation and the gap, and say whether both are within the tolerance."""
    state = core.state
    if state.separable:
        on, off = column_violations(core)
        state.kkt = max(on, off)
    else:
        state.kkt = block_violation(core, core.pull)
    if not (state.kkt <= state.tol and abs(state.loss) < math.inf):
        return False
    state.gap = duality_gap(core)
    return not state.gap > state.tol or state.kkt <= 1e-3 * state.tol  # Rounding bounds the gap.
