"""The compiled loop over a window of alphas."""

import math

from parsimo.engine.arrays import Ints
from parsimo.engine.core import admit, evaluate, renew_curvature
from parsimo.engine.dense import copy
from parsimo.engine.descent import descend, learns_hessian
from parsimo.engine.jit import inner_kernel, kernel, plain_bool
from parsimo.engine.losses import QUADRATIC, Rows, unexplained
from parsimo.engine.optimality import certify, estimate_rounding
from parsimo.engine.prox import magnitude
from parsimo.engine.screening import admit_from_pool, look_ahead, record_direction, score_pool
from parsimo.engine.source import Source
from parsimo.engine.state import (
    NEEDS_ROOM,
    PAUSED,
    SATURATED,
    SOLVED,
    TOO_DENSE,
    WORK_PER_CALL,
    Catalogue,
    Core,
    Dual,
    Factor,
    Layout,
    Pool,
    Window,
)

_FINEST_LEVEL = 1e-3  # Unpenalised fits are solved as if at this share of the largest alpha.
# Shares left unexplained at which a path ends: if nothing bounds the coefficients, and in any case.
_PERFECT_FIT, _LOST_IN_ROUNDING = 1e-4, 1e-8


@inner_kernel
def _open(
    source: Source, layout: Layout, catalogue: Catalogue, rows: Rows, core: Core, entrants: Ints
) -> None:
    """Admit some blocks and evaluate afresh, which also clears the rounding in the pull."""
    state = core.state
    for block in entrants:
        admit(source, layout, catalogue, rows, core, block)
    evaluate(rows, core, plain_bool(True))
    if state.null_loss == 0.0:
        state.null_loss = abs(state.loss) + 1e-3
    if state.n_curved == 0:
        renew_curvature(rows, core)
    state.opened = 1


@inner_kernel
def _begin_alpha(rows: Rows, core: Core, alpha: float, extrapolates: bool) -> None:
    """Move on to ``alpha``, starting if asked from where the last two solutions point."""
    state, used = core.state, core.state.n_slots * core.state.n_responses
    ahead = 0.0
    if extrapolates and state.n_solved >= 2 and 0.0 < alpha < state.alpha < state.earlier_alpha:
        ahead = (alpha - state.alpha) / (state.alpha - state.earlier_alpha)
        if rows.code != QUADRATIC:
            ahead = math.log(alpha / state.alpha) / math.log(state.alpha / state.earlier_alpha)
    ahead = min(ahead, 1.0)
    for i in range(used):
        now = core.coef[i]
        guess = now + ahead * (now - core.earlier[i])
        core.coef[i], core.earlier[i] = guess if guess * now > 0.0 else 0.0, now
    if ahead > 0.0:
        loss = state.loss
        evaluate(rows, core, plain_bool(True))
        if rows.code != QUADRATIC and not state.loss <= loss + state.null_loss:
            copy(core.earlier, core.coef[:used])
            evaluate(rows, core, plain_bool(True))
    state.earlier_alpha, state.alpha, state.rounds, state.begun = state.alpha, alpha, 0, 1
    estimate_rounding(core)
    state.free_level = _FINEST_LEVEL
    if 0.0 < alpha < state.alpha_max:
        state.free_level = alpha / state.alpha_max


@inner_kernel
def _verdict(rows: Rows, core: Core) -> int:
    """Say whether the path may go on to include this solution."""
    state, support = core.state, 0
    bounded = state.gamma == 0.0 and state.alpha > 0.0
    for j in range(state.n_slots):
        slot = core.slots[j]
        support += slot.weight > 0.0 and magnitude(core.coef, j, state.n_responses) > 0.0
        bounded |= slot.ridge + state.alpha * slot.l2 > 0.0
    perfect = _LOST_IN_ROUNDING if bounded else _PERFECT_FIT
    if rows.code != QUADRATIC and unexplained(rows, state.loss, state.null_loss) < perfect:
        return SATURATED
    return TOO_DENSE if support > state.max_support else SOLVED


@kernel
def advance(
    source: Source,
    layout: Layout,
    catalogue: Catalogue,
    rows: Rows,
    core: Core,
    pool: Pool,
    window: Window,
    factor: Factor | None,
    dual: Dual | None,
) -> int:
    """Solve the rest of the window on the pool. Call it again after a pause or a need is met."""
    state = core.state
    state.work = 0.0
    if not state.opened:
        _open(source, layout, catalogue, rows, core, window.entrants)
    while state.step < len(window.lengths):
        if not state.begun:
            # Newton's step on the support is its own extrapolation, given a good Hessian.
            foresees = factor is not None and (rows.code == QUADRATIC or learns_hessian(rows, core))
            extrapolates = state.gamma == 0.0 and not foresees
            look_ahead(core, pool, window.alphas[state.step])
            _begin_alpha(rows, core, window.alphas[state.step], extrapolates)
        while True:
            if not admit_from_pool(source, layout, catalogue, rows, core, pool):
                return NEEDS_ROOM
            if state.screened and certify(core):
                break
            state.screened = 0
            status = descend(rows, core, factor, dual)
            if status != SOLVED:
                return SATURATED if _verdict(rows, core) == SATURATED else status
            record_direction(rows, core, window)
            if score_pool(layout, catalogue, core, pool, window):
                break
            state.rounds = 0
        status = _verdict(rows, core)
        if status == SATURATED:
            return status
        copy(core.coef, window.coefs[state.step, : state.n_slots * state.n_responses])
        window.kkt[state.step], window.gaps[state.step] = state.kkt, state.gap
        state.step, state.n_solved, state.begun = state.step + 1, state.n_solved + 1, 0
        if status == TOO_DENSE:
            return status
        if pool.sizes[0] < pool.sizes[2]:  # Blocks beyond the pool are by now wanted too.
            break
        if state.work > WORK_PER_CALL:
            return PAUSED
    return SOLVED
