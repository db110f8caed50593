"""One alpha on the core: proximal Newton, with exact gradients and a Hessian that may be stale."""

import math

from parsimo.engine.active_set import solve_on_support
from parsimo.engine.core import evaluate, extend_curvature, renew_curvature
from parsimo.engine.dense import add_scaled, copy, dot
from parsimo.engine.dual_newton import solve_in_blocks
from parsimo.engine.jit import inner_kernel, plain_bool
from parsimo.engine.losses import QUADRATIC, Rows
from parsimo.engine.optimality import certify, penalty_values
from parsimo.engine.state import (
    NEEDS_SYSTEM,
    PAUSED,
    SOLVED,
    UNCONVERGED,
    WORK_PER_CALL,
    Core,
    Dual,
    Factor,
)

_MOST_ROUNDS = 300
_SHIFT_LEEWAY = 0.2  # A curved loss's model is rough anyway, so its factor may be too.


@inner_kernel
def objective(core: Core) -> float:
    sparsity, ridge = penalty_values(core)
    return core.state.loss + sparsity + ridge


@inner_kernel
def learns_hessian(rows: Rows, core: Core) -> bool:
    """Say whether a new factor after each step costs little beside a pass over the rows."""
    size = core.state.n_slots
    return len(core.hessian) > 0 and 0.2 * size * size < len(rows.weight)


@inner_kernel
def _update_hessian(core: Core, bend: float) -> None:
    """The BFGS update: make the Hessian agree with the last step's change of gradient."""
    state, size = core.state, core.state.n_slots
    step, change, image = core.anchor[:size], core.anchor_pull[:size], core.spare[:size]
    add_scaled(-1.0, core.coef, step)
    add_scaled(-1.0, core.pull, change)
    for j in range(size):
        image[j] = dot(step, core.hessian[j])
        core.slots[j].factored = 0
    modelled = dot(step, image)
    for j in range(size if modelled > 0.0 else 0):
        add_scaled(change[j] / (bend * state.stiffness), change, core.hessian[j, :size])
        add_scaled(-image[j] / modelled, image, core.hessian[j, :size])
    state.n_factored = state.n_measured = 0


@inner_kernel
def _judge_step(rows: Rows, core: Core, before: float) -> None:
    """Keep a step on a curved loss and learn from it, or take it back and stiffen the model."""
    state, size = core.state, core.state.n_slots
    if not objective(core) <= before + 1e-13 * (abs(before) + state.null_loss):
        copy(core.anchor, core.coef[:size])
        evaluate(rows, core, plain_bool(True))
        if state.fresh_hessian:
            state.stiffness *= 4.0
        else:
            renew_curvature(rows, core)
        return
    state.fresh_hessian = 0
    bend = 0.0
    for j in range(size):
        bend += (core.coef[j] - core.anchor[j]) * (core.anchor_pull[j] - core.pull[j])
    if not (bend > 0.0 and state.bend > 0.0):
        return
    if learns_hessian(rows, core) and 0.3 < bend / state.bend < 3.0:
        _update_hessian(core, bend)
    else:
        state.stiffness *= math.sqrt(bend / state.bend)


@inner_kernel
def descend(rows: Rows, core: Core, factor: Factor | None, dual: Dual | None) -> int:
    """Solve the alpha in hand by whichever solver is given, and return a status."""
    state, curved, earlier_kkt = core.state, rows.code != QUADRATIC, math.inf
    used = state.n_slots * state.n_responses
    while not certify(core):
        if state.rounds >= _MOST_ROUNDS or not abs(state.loss) < math.inf:
            return UNCONVERGED
        if curved and not state.fresh_hessian and state.kkt > 0.15 * earlier_kkt:
            state.wasted += 1.0
            if state.wasted > 0.02 * min(state.n_slots, len(core.hessian)):
                renew_curvature(rows, core)  # Slow steps have by now cost as much as this.
        if state.work > WORK_PER_CALL and earlier_kkt < math.inf:
            return PAUSED
        if dual is not None:  # noqa: SIM102  Numba prunes only a bare test for None.
            if state.prefers_newton and not len(dual.system):
                return NEEDS_SYSTEM
        extend_curvature(rows, core)
        state.rounds += 1
        earlier_kkt, before = state.kkt, objective(core) if curved else 0.0
        tol = max(0.4 * min(state.tol, state.kkt), 0.03 * min(state.kkt, 1.0) * curved)
        copy(core.coef, core.anchor[:used])
        copy(core.pull, core.anchor_pull[:used])
        if factor is not None:
            solve_on_support(core, factor, tol, _SHIFT_LEEWAY * curved)
        if dual is not None:
            solve_in_blocks(core, dual, tol)
        # For a quadratic loss the active-set solver keeps the pull exact, short of rounding.
        evaluate(rows, core, curved or factor is None or state.rounds > 4)
        if curved:
            _judge_step(rows, core, before)
    return SOLVED
