"""The quadratic model solved in the space of its rows, for supports that are wide or grouped.

With design ``A``, the coefficients are a proximal step of ``u``, the change in the fitted rows::

    b(u) = prox(pull - A u + damping * centre),    mismatch(u) = A'(b(u) - anchor) - u = 0

Newton's method on that equation needs only a rows-by-rows system, ``I + A'JA``, however many
columns are active. A ridge makes it well posed. Failing that, damping towards a centre does, and
the centre then follows the solution: the proximal point method, as in Li, Sun and Toh's SSNAL.
The factor may be stale, since it only preconditions conjugate gradients.
"""

import math

from parsimo.engine.arrays import Floats
from parsimo.engine.block_sweeps import design_depth, measure_blocks, sweep_blocks
from parsimo.engine.cholesky import solve_backward, solve_forward
from parsimo.engine.dense import (
    add_gram,
    add_rows,
    add_scaled,
    clear,
    copy,
    dot,
    dot_rows,
    factorise,
)
from parsimo.engine.jit import inner_kernel, plain_bool, plain_int
from parsimo.engine.optimality import block_violation, penalty_values, ridge_of, unit_of
from parsimo.engine.prox import block_prox, jacobian_rows, soft_threshold
from parsimo.engine.state import SWEEPS_PER_SLOT, WORK_PER_CALL, Core, Dual

_MOST_STAGES = 30
_MOST_STEPS = 60
_ROUNDING = 2e-15  # Over the damping, this is the violation that rounding alone causes.
_MOMENTUM = 0.5  # More would amplify the noise of sweeping in a random order.
_FREE_DAMPING = 1e-6  # An unpenalised column has no kink to overshoot.


@inner_kernel
def _project(core: Core, design: Floats, rows: Floats, out: Floats) -> None:
    """``out = A rows``."""
    state, depth = core.state, design_depth(core)
    clear(out[: state.n_slots * state.n_responses])
    for k in range(state.n_responses):
        slots = core.counting[: state.n_slots]
        dot_rows(design, slots, plain_int(0), rows[k, :depth], out[k :: state.n_responses])
    state.work += 2.0 * state.n_slots * state.n_responses * depth


@inner_kernel
def _find_mismatch(core: Core, dual: Dual, design: Floats) -> float:
    """Fill in the mismatch and return its length."""
    state, depth, total = core.state, design_depth(core), 0.0
    moved = core.spare[: state.n_slots * state.n_responses]
    for i in range(len(moved)):
        moved[i] = state.stiffness * (core.coef[i] - core.anchor[i])
    for k in range(state.n_responses):
        mismatch = dual.mismatch[k, :depth]
        clear(mismatch)
        add_rows(design, moved[k :: state.n_responses], plain_int(0), mismatch)
        add_scaled(-1.0, dual.u[k], mismatch)
        total += dot(mismatch, mismatch)
    return math.sqrt(total)


@inner_kernel
def _factor_cost(core: Core) -> float:
    """The cost of a new system, in passes over the design."""
    depth, size = design_depth(core), core.state.n_slots
    return 2.0 + depth * (0.08 + 0.04 * depth / size) / core.state.n_responses


@inner_kernel
def _factor_system(core: Core, dual: Dual, design: Floats) -> None:
    state, width, depth = core.state, core.state.n_responses, design_depth(core)
    floor = 1.0 / state.stiffness
    for _ in range(8):
        for i in range(depth):
            clear(dual.system[i, i:depth])
            dual.system[i, i] = floor
        staged = plain_int(0)
        for b in range(state.n_blocks):
            block = core.blocks[b]
            first, last = block.first, block.last
            if staged + last - first + width > len(dual.staging):
                add_gram(dual.staging[:staged], depth, plain_bool(False), dual.system)
                staged = plain_int(0)
            staged += jacobian_rows(
                core.coef[first * width : last * width],
                core.l1[first:last],
                block.group,
                block.fuse,
                state.alpha,
                dual.curvatures[b],
                design[first:last],
                dual.staging[staged:],
            )
        add_gram(dual.staging[:staged], depth, plain_bool(False), dual.system)
        if factorise(dual.system[:depth]):
            break
        floor *= 1e3
    state.system_size, state.slow_work = depth, 0.0
    state.work += 0.25 * depth**2 * state.n_slots


@inner_kernel
def _try_step(core: Core, dual: Dual, length: float) -> float:
    """Put ``b(u + length * direction)`` in ``trial``; return its move along the image."""
    state, width, total = core.state, core.state.n_responses, 0.0
    used = state.n_slots * width
    for i in range(used):
        dual.trial[i] = dual.argument[i] - length * dual.image[i]
    for b in range(state.n_blocks):
        block = core.blocks[b]
        if state.separable:
            shrunk = soft_threshold(dual.trial[b], state.alpha * core.l1[b])
            dual.trial[b] = shrunk / dual.curvatures[b]
            continue
        trial = dual.trial[block.first * width : block.last * width]
        l1 = core.l1[block.first : block.last]
        block_prox(trial, l1, block.group, block.fuse, state.alpha, dual.curvatures[b])
    for i in range(used):
        total += dual.image[i] * (dual.trial[i] - core.coef[i])
    return total


@inner_kernel
def _search_line(core: Core, dual: Dual, descent: float, square: float) -> float:
    """Find where the dual's slope, which rises from ``-descent``, is near zero."""
    length, low, high, low_slope, high_slope = 1.0, 0.0, math.inf, -descent, 0.0
    for tries_left in range(30, 0, -1):
        slope = length * square - descent - core.state.stiffness * _try_step(core, dual, length)
        if abs(slope) <= 0.1 * descent or tries_left == 1:
            break
        if slope < 0.0:
            low, low_slope = length, slope
        else:
            high, high_slope = length, slope
        if high == math.inf:
            length *= descent / max(slope + descent, 0.1 * descent)
        else:
            length = low + (high - low) * min(max(low_slope / (low_slope - high_slope), 0.1), 0.9)
    return length


@inner_kernel
def _newton_step(core: Core, dual: Dual, design: Floats, earlier_size: float) -> float:
    """Take one preconditioned conjugate-gradient step; ``earlier_size`` is 0 at a restart."""
    state, depth = core.state, design_depth(core)
    used, upper = state.n_slots * state.n_responses, dual.system[:depth]
    overlap = size = descent = square = 0.0
    for k in range(state.n_responses):
        mismatch, smoothed = dual.mismatch[k, :depth], dual.smoothed[k, :depth]
        overlap += dot(mismatch, smoothed) if earlier_size > 0.0 else 0.0
        copy(mismatch, dual.staging[0, :depth])
        solve_forward(upper, dual.staging[:1])
        solve_backward(upper, dual.staging[0], smoothed)
        size += dot(mismatch, smoothed)
        descent += dot(mismatch, dual.direction[k]) if earlier_size > 0.0 else 0.0
    momentum = max(size - overlap, 0.0) / earlier_size if earlier_size > 0.0 else 0.0
    if momentum * descent < -0.5 * size:
        momentum = 0.0
    descent = (size + momentum * descent) / state.stiffness
    for k in range(state.n_responses):
        direction = dual.direction[k, :depth]
        for i in range(depth):
            direction[i] = dual.smoothed[k, i] / state.stiffness + momentum * direction[i]
        square += dot(direction, direction)
    _project(core, design, dual.direction, dual.image)
    length = _search_line(core, dual, descent, square)
    for k in range(state.n_responses):
        add_scaled(length, dual.direction[k], dual.u[k, :depth])
    add_scaled(-length, dual.image, dual.argument[:used])
    copy(dual.trial, core.coef[:used])
    return size


@inner_kernel
def _choose_damping(core: Core, violation: float) -> None:
    """Damp enough that the violation throws few coefficients across zero, and less as it falls."""
    state, square = core.state, 0.0
    for j in range(state.n_slots):
        if core.slots[j].weight > 0.0:
            coef = core.coef[j * state.n_responses : (j + 1) * state.n_responses]
            square += dot(coef, coef) * core.slots[j].size ** 2
    kink = penalty_values(core)[0] / square if square > 0.0 else 1.0
    wanted = max(0.7 * math.sqrt(min(violation, 1.0)) * kink, 1e-8)
    wanted = max(wanted, min(10.0 * _ROUNDING / state.tol, 1e-2))
    if not wanted / 3.0 <= state.damping <= 10.0 * wanted:
        state.damping = wanted


@inner_kernel
def _recentre(core: Core, dual: Dual) -> None:
    """Move the centre to the coefficients. ``argument`` must hold ``pull - A u``."""
    state, width = core.state, core.state.n_responses
    for b in range(state.n_blocks):
        first, last = core.blocks[b].first, core.blocks[b].last
        softest = math.inf
        for j in range(first, last):
            if core.slots[j].size > 0.0:
                softest = min(softest, core.slots[j].size ** 2)
        damping = state.damping if core.slots[first].weight > 0.0 else _FREE_DAMPING
        ridge = ridge_of(state, core.slots[first])
        curvature = max(ridge, damping * (softest if softest < math.inf else 1.0))
        if b < state.system_blocks and not 0.5 < curvature / dual.curvatures[b] < 2.0:
            state.system_size = 0
        dual.curvatures[b] = curvature
        for i in range(first * width, last * width):
            dual.damped[i] = (curvature - ridge) * core.coef[i]
            dual.argument[i] += dual.damped[i]
    state.system_blocks = state.n_blocks
    clear(dual.image[: state.n_slots * width])
    _try_step(core, dual, 0.0)
    copy(dual.trial, core.coef[: state.n_slots * width])


@inner_kernel
def _damping_violation(core: Core, dual: Dual) -> tuple[float, float]:
    """Return the violation that damping causes, and that of a mismatch of unit length."""
    state, width = core.state, core.state.n_responses
    worst = exposure = 0.0
    for b in range(state.n_blocks):
        first = core.blocks[b].first
        damping = dual.curvatures[b] - ridge_of(state, core.slots[first])
        per_unit = 1.0 / unit_of(state, core.slots[first])
        if core.slots[first].weight > 0.0 or state.n_blocks == 1:
            exposure = max(exposure, core.slots[first].size * per_unit)
        for i in range(first * width, core.blocks[b].last * width):
            worst = max(worst, abs(damping * core.coef[i] - dual.damped[i]) * per_unit)
    return worst, 0.3 * exposure


@inner_kernel
def _solve_stage(core: Core, dual: Dual, design: Floats, tol: float) -> None:
    """Solve about one centre, no more finely than the damping deserves."""
    state, size = core.state, 0.0
    length = _find_mismatch(core, dual, design)
    for _ in range(_MOST_STEPS):
        if not length > 0.0:
            break
        if state.system_size != design_depth(core) or state.slow_work > 0.5 * _factor_cost(core):
            _factor_system(core, dual, design)
            size = 0.0
        size = _newton_step(core, dual, design, size)
        before, length = length, _find_mismatch(core, dual, design)
        state.slow_work += 3.0 * min(length / before * 2.0, 1.0)
        damped, exposure = _damping_violation(core, dual)
        if length * exposure <= max(0.5 * tol, 0.5 * damped, _ROUNDING / state.damping):
            break


@inner_kernel
def _carry_on(now: Floats, before: Floats, momentum: float) -> None:
    """Repeat a share of the last move, and record where that move ended."""
    for i in range(len(now)):
        move, before[i] = now[i] - before[i], now[i]
        now[i] += momentum * move if momentum > 0.0 else 0.0


@inner_kernel
def _try_sweeps(core: Core, dual: Dual, design: Floats, tol: float) -> bool:
    """Sweep for as long as that promises to finish sooner than Newton's method."""
    state, width, earlier, run = core.state, core.state.n_responses, math.inf, 0.0
    newton = 0.5 * _factor_cost(core)
    if not len(dual.system):
        newton = min(newton, SWEEPS_PER_SLOT * state.n_slots)
    # Several responses share one averaged system, which needs more steps and more factors.
    allowed = 2.0 if state.prefers_newton else 10.0 + newton * (4.0 if width > 1 else 1.0)
    while True:
        largest = sweep_blocks(core, dual, design)
        allowed -= 1.0
        if largest <= tol:
            return True
        if allowed <= 0.0 or largest * min(largest / earlier, 0.7) ** allowed > tol:
            state.prefers_newton = 1
            return False
        momentum = min(run / (run + 3.0), _MOMENTUM)
        _carry_on(core.coef[: state.n_slots * width], dual.argument, momentum)
        for k in range(width):
            _carry_on(dual.u[k, : design_depth(core)], dual.smoothed[k], momentum)
        earlier, run = largest, run + 1.0


@inner_kernel
def solve_in_blocks(core: Core, dual: Dual, tol: float) -> None:
    """Lower the model taken at ``core.anchor`` until its violation is about ``tol``."""
    state, depth = core.state, design_depth(core)
    design = dual.compact if len(core.hessian) else core.root
    used = state.n_slots * state.n_responses
    measure_blocks(core, dual, design)
    for k in range(state.n_responses):
        clear(dual.u[k])
        clear(dual.mismatch[k])
        clear(dual.direction[k])
    for stage in range(
        0 if _try_sweeps(core, dual, design, tol) or not len(dual.system) else _MOST_STAGES
    ):
        if stage == 0:
            _project(core, design, dual.u, dual.image)
            for i in range(used):
                dual.argument[i] = core.pull[i] - dual.image[i]
            clear(dual.image[:used])
        else:
            add_scaled(-1.0, dual.damped, dual.argument[:used])
            _project(core, design, dual.mismatch, dual.image)
        for i in range(used):
            dual.trial[i] = dual.argument[i] - dual.image[i]
        violation = block_violation(core, dual.trial)
        if violation <= tol or (stage > 0 and state.work > WORK_PER_CALL):
            break
        _choose_damping(core, violation)
        _recentre(core, dual)
        _solve_stage(core, dual, design, tol)
    state.bend = 0.0
    for k in range(state.n_responses):
        add_scaled(1.0, dual.mismatch[k], dual.u[k, :depth])
        state.bend += dot(dual.u[k, :depth], dual.u[k]) / state.stiffness
