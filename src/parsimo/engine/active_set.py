"""The quadratic model with a penalty on single columns: Newton steps on the support.

The Cholesky factor follows the support by appending and deleting columns. With signs fixed, one
step is exact for the lasso and the elastic net. This solver never sees the loss.
"""

import math

from parsimo.engine.arrays import Record
from parsimo.engine.cholesky import delete_column, solve_backward, solve_forward
from parsimo.engine.concave import concave_curvature, concave_minimiser
from parsimo.engine.dense import add_rows, add_scaled, clear, copy, dot, factorise
from parsimo.engine.jit import inner_kernel, plain_int, unsigned
from parsimo.engine.optimality import column_slope, column_value, column_violations, ridge_of
from parsimo.engine.prox import soft_threshold
from parsimo.engine.state import WORK_PER_CALL, Core, Factor

# Added to each pivot. On a singular support the step then runs along the null direction until a
# coefficient leaves.
_JITTER = 1e-11
_MOST_ROUNDS = 100
_CURRENT, _STALE = 1, 2


@inner_kernel
def _wanted_shift(state: Record, slot: Record, l1: float, coef: float) -> float:
    shift = ridge_of(state, slot)
    if state.gamma > 0.0:
        shift += concave_curvature(abs(coef), state.alpha * l1, state.gamma, state.linear_end)
    return shift / state.stiffness


@inner_kernel
def _on_support(core: Core, j: int) -> bool:
    free = core.state.alpha * core.l1[j] == 0.0 and core.slots[j].size > 0.0
    return core.coef[j] != 0.0 or free


@inner_kernel
def _delete(core: Core, factor: Factor, position: int) -> None:
    state = core.state
    core.slots[factor.members[position]].factored = 0
    delete_column(factor.upper[: state.n_factored], position, factor.solved, factor.sides[0])
    state.n_factored -= 1
    for i in range(position, state.n_factored):
        factor.members[i] = factor.members[i + 1]
    state.work += 4.0 * state.n_factored**2


@inner_kernel
def _drop_stale(core: Core, factor: Factor, leeway: float) -> None:
    """Remove what left the support or changed curvature, or cut off the tail if that is cheaper."""
    state, size = core.state, core.state.n_factored
    keep, cheapest = 0, size**3 / 16.0  # LAPACK rebuilds at several times the speed of an update.
    n_stale = stale_positions = 0.0
    for i in range(1, size + 1):
        j = factor.members[i - 1]
        slot = core.slots[j]
        wanted = _wanted_shift(state, slot, core.l1[j], core.coef[j])
        drifted = abs(wanted - slot.shift) > leeway * abs(wanted)
        if drifted or not _on_support(core, j):
            slot.factored = _STALE
            n_stale += 1.0
            stale_positions += i
        deleting = 3.0 * i * (n_stale * i - stale_positions) + drifted * 0.5 * size**2
        cost = (size**3 - i**3) / 6.0 + deleting
        if cost <= cheapest:
            keep, cheapest = i, cost
    for i in range(keep, size):
        core.slots[factor.members[i]].factored = 0
    state.n_factored = keep
    for i in range(keep - 1, -1, -1):
        if core.slots[factor.members[i]].factored == _STALE:
            _delete(core, factor, i)


@inner_kernel
def _rebuild(core: Core, factor: Factor, size: int) -> bool:
    for i in range(size):
        j = factor.members[i]
        row, hessian, later = factor.upper[i, i:size], core.hessian[j], factor.members[i:]
        for t in range(len(row)):
            row[t] = hessian[unsigned(later[t])]
        row[0] += core.slots[j].shift + _JITTER * hessian[j]
    core.state.work += size**3 / 12.0
    return factorise(factor.upper[:size])


@inner_kernel
def _append(core: Core, factor: Factor, count: int) -> None:
    """Extend the factor by the next ``count`` members, with one pass over it."""
    state, sides, size = core.state, factor.sides[:count], core.state.n_factored
    for t in range(count):
        hessian = core.hessian[factor.members[size + t]]
        for i in range(size + t + 1):
            sides[t, i] = hessian[unsigned(factor.members[i])]
    solve_forward(factor.upper[:size], sides)
    for t in range(count):
        for r in range(t):
            sides[t, size + r] -= dot(sides[t, : size + r], sides[r])
            sides[t, size + r] /= sides[r, size + r]
        slot, diagonal = core.slots[factor.members[size + t]], sides[t, size + t]
        pivot = diagonal - dot(sides[t, : size + t], sides[t])
        if state.gamma > 0.0 and pivot + slot.shift < 1e-8 * diagonal:
            # Not convex here. Extra curvature keeps the step downhill, and is retried next time.
            slot.shift = max(abs(pivot + slot.shift), 0.02 * diagonal) - pivot
        sides[t, size + t] = math.sqrt(max(pivot + slot.shift, 0.0) + _JITTER * diagonal + 1e-300)
    for i in range(size + count):
        for t in range(count):
            factor.upper[i, size + t] = sides[t, i]
    state.n_factored += count
    state.work += count * size**2


@inner_kernel
def _follow_support(core: Core, factor: Factor, leeway: float) -> None:
    state = core.state
    _drop_stale(core, factor, leeway)
    size = state.n_factored
    for j in range(state.n_slots):
        slot = core.slots[j]
        if not slot.factored and _on_support(core, j):
            slot.factored, slot.shift = (
                _CURRENT,
                _wanted_shift(state, slot, core.l1[j], core.coef[j]),
            )
            factor.members[size] = j
            size += 1
    if state.n_factored == 0 and size > len(factor.sides) and _rebuild(core, factor, size):
        state.n_factored = size
    while state.n_factored < size:
        _append(core, factor, min(len(factor.sides), size - state.n_factored))


@inner_kernel
def _find_step(core: Core, factor: Factor) -> None:
    """Follow Newton's direction, dropping each coefficient that reaches zero on the way."""
    state, members, newton, step = core.state, factor.members, factor.newton, factor.step
    for i in range(state.n_factored):
        j = members[i]
        coef = core.coef[j]
        slope = math.copysign(column_slope(state, core.l1[j], abs(coef)), coef)
        net_pull = core.pull[j] - slope - ridge_of(state, core.slots[j]) * coef
        factor.sides[0, i] = net_pull / state.stiffness
    solve_forward(factor.upper[: state.n_factored], factor.sides[:1])
    copy(factor.sides[0], factor.solved[: state.n_factored])
    clear(step[: state.n_slots])
    while True:
        solve_backward(factor.upper[: state.n_factored], factor.solved, newton)
        fraction, blocking = 1.0, plain_int(-1)
        for i in range(state.n_factored):
            j = members[i]
            distance = abs(core.coef[j] + step[j])
            crosses = -math.copysign(fraction, core.coef[j]) * newton[i] > distance
            if crosses and state.alpha * core.l1[j] > 0.0:
                fraction, blocking = distance / abs(newton[i]), i
        for i in range(state.n_factored):
            step[members[i]] += fraction * newton[i]
            factor.solved[i] *= 1.0 - fraction
        if blocking < 0:
            return
        step[members[blocking]] = -core.coef[members[blocking]]
        _delete(core, factor, blocking)


@inner_kernel
def _safe_fraction(core: Core, factor: Factor, bend: float) -> float:
    """Halve the step until the model falls: the factor may be stale, or a knee crossed."""
    state, size, fraction = core.state, core.state.n_slots, 1.0
    gain = dot(factor.step[:size], core.pull)
    while fraction > 1e-3:
        change, level = fraction * (0.5 * fraction * bend - gain), 0.0
        for j in range(size):
            old, move = core.coef[j], fraction * factor.step[j]
            before = column_value(state, core.l1[j], abs(old))
            change += column_value(state, core.l1[j], abs(old + move)) - before
            change += ridge_of(state, core.slots[j]) * move * (old + 0.5 * move)
            level += before
        if change <= 1e-14 * level:
            return fraction
        fraction *= 0.5
    return 0.0


@inner_kernel
def _newton(core: Core, factor: Factor, leeway: float, checked: bool) -> None:
    state, size = core.state, core.state.n_slots
    _follow_support(core, factor, leeway)
    _find_step(core, factor)
    image = core.spare[:size]
    clear(image)
    add_rows(core.hessian, factor.step[: size : state.n_responses], plain_int(0), image)
    fraction = 1.0
    if checked:
        fraction = _safe_fraction(core, factor, state.stiffness * dot(image, factor.step))
    if fraction > 0.0:
        add_scaled(fraction, factor.step, core.coef[:size])
        add_scaled(-fraction * state.stiffness, image, core.pull[:size])
    state.work += 4.0 * size**2


@inner_kernel
def _sweep(core: Core, with_support: bool) -> None:
    """Minimise over each violating zero in turn, and over the support too if asked."""
    state, size = core.state, core.state.n_slots
    for j in range(size):
        old, level = core.coef[j], state.alpha * core.l1[j]
        if not (abs(core.pull[j]) > level if old == 0.0 else with_support):
            continue
        curvature = state.stiffness * core.hessian[j, j]
        pull = core.pull[j] + curvature * old
        curvature += ridge_of(state, core.slots[j])
        if curvature <= 0.0:
            continue
        if curvature * (state.gamma - state.linear_end) > 1.0:
            new = concave_minimiser(pull, curvature, level, state.gamma, state.linear_end)
        else:  # Exact for the lasso. For a concave penalty, its tangent keeps the step local.
            new = soft_threshold(pull, column_slope(state, core.l1[j], abs(old))) / curvature
        core.coef[j] = new
        add_scaled(state.stiffness * (old - new), core.hessian[j], core.pull[:size])


@inner_kernel
def solve_on_support(core: Core, factor: Factor, tol: float, leeway: float) -> None:
    """Lower the model until its violation is within ``tol``, keeping ``core.pull`` as the model's.

    The factor may hold a penalty curvature that is out by the fraction ``leeway``.
    """
    state = core.state
    inexact = state.gamma > 0.0 or leeway > 0.0
    for done in range(_MOST_ROUNDS):
        on, off = column_violations(core)
        if max(on, off) <= tol or (done > 0 and state.work > WORK_PER_CALL):
            break
        # At a new alpha the support moves first, or columns would enter only to leave again.
        if done > 0 or on <= max(tol, 0.1 * off):
            _sweep(core, done > 20 or (state.gamma > 0.0 and done > 2))
        _newton(core, factor, leeway, inexact or done > 20)
    state.bend = 0.0
    for j in range(state.n_slots):
        state.bend += (core.coef[j] - core.anchor[j]) * (core.anchor_pull[j] - core.pull[j])
