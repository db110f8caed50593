"""Block coordinate descent on the quadratic model, for groups, chains and several responses."""

from parsimo.engine.arrays import Floats
from parsimo.engine.dense import add_scaled, clear, copy, dot, factorise
from parsimo.engine.jit import inner_kernel, unsigned
from parsimo.engine.optimality import ridge_of, unit_of
from parsimo.engine.prox import block_prox, soft_threshold
from parsimo.engine.state import SMALL_BLOCK, Core, Dual

_STEPS_IN_BLOCK = 4


@inner_kernel
def design_depth(core: Core) -> int:
    """Return how many entries of each row of the design are in use."""
    return core.state.n_slots if len(core.hessian) else core.root.shape[1]


@inner_kernel
def _compact(core: Core, dual: Dual) -> None:
    """Replace tall columns by the rows of a triangular square root of their Hessian."""
    size, jitter = core.state.n_slots, 1e-13
    for _ in range(6):
        for i in range(size):
            copy(core.hessian[i], dual.system[i, :size])
            dual.system[i, i] += jitter * core.hessian[i, i] + 1e-300
        if factorise(dual.system[:size]):
            break
        jitter *= 100.0
    for i in range(size):
        for j in range(size):
            dual.compact[i, j] = dual.system[j, i] if j <= i and core.hessian[i, i] > 0.0 else 0.0
    core.state.system_size = 0


@inner_kernel
def measure_blocks(core: Core, dual: Dual, design: Floats) -> None:
    """Bound the curvature of each block that lacks a bound."""
    state, depth = core.state, design_depth(core)
    if len(core.hessian) and state.n_measured < state.n_blocks:
        _compact(core, dual)
    for b in range(state.n_measured, state.n_blocks):
        first, last = core.blocks[b].first, core.blocks[b].last
        trace = row_sum = 0.0
        for j in range(first, last):
            trace += dot(design[j, :depth], design[j])
        if last - first <= SMALL_BLOCK:
            grams = dual.block_grams[first:last]
            for j in range(last - first):
                for i in range(j + 1):
                    grams[i, j] = grams[j, i] = dot(design[first + j, :depth], design[first + i])
            for j in range(last - first):
                total = 0.0
                for i in range(last - first):
                    total += abs(grams[j, i])
                row_sum = max(row_sum, total)
        dual.bounds[b] = min(trace, row_sum) if row_sum > 0.0 else trace
    state.n_measured = state.n_blocks


@inner_kernel
def _shuffle(core: Core, dual: Dual) -> None:
    """A fixed order is very slow on columns that share a factor; a random one is not."""
    state = core.state
    for b in range(state.n_blocks):
        state.shuffle = (state.shuffle * 1664525 + 1013904223) & 0xFFFFFFFF
        other = (state.shuffle * (b + 1)) >> 32
        dual.visits[b] = dual.visits[other]
        dual.visits[other] = b


@inner_kernel
def sweep_blocks(core: Core, dual: Dual, design: Floats) -> float:
    """Lower the model over each block in turn. Returns the largest move, as a violation."""
    state, width, depth = core.state, core.state.n_responses, design_depth(core)
    _shuffle(core, dual)
    largest = 0.0
    for b in dual.visits[: state.n_blocks]:
        block = core.blocks[b]
        first, size = block.first, block.last - block.first
        bound = state.stiffness * dual.bounds[b]
        curvature = bound + ridge_of(state, core.slots[first])
        if curvature <= 0.0:
            continue
        if size * width == 1:
            u, old = dual.u[0, :depth], core.coef[first]
            force = bound * old + core.pull[first] - dot(u, design[first])
            core.coef[first] = soft_threshold(force, state.alpha * core.l1[first]) / curvature
            move = core.coef[first] - old
            if move != 0.0:
                add_scaled(state.stiffness * move, design[first], u)
                largest = max(largest, curvature * abs(move) / unit_of(state, core.slots[first]))
            continue
        coef = core.coef[first * width : block.last * width]
        pull, trial, moved = dual.image[: len(coef)], dual.trial[: len(coef)], dual.damped
        for j in range(size):
            for k in range(width):
                felt = dot(dual.u[k, :depth], design[first + j])
                pull[j * width + k] = core.pull[(first + j) * width + k] - felt
        clear(moved[: len(coef)])
        for steps_left in range(_STEPS_IN_BLOCK if 1 < size <= SMALL_BLOCK else 1, 0, -1):
            for i in range(len(coef)):
                trial[i] = bound * coef[i] + pull[i]
            l1 = core.l1[first : block.last]
            block_prox(trial, l1, block.group, block.fuse, state.alpha, curvature)
            still = True
            for j in range(size):
                for k in range(width):
                    i = unsigned(j * width + k)
                    move, coef[i] = trial[i] - coef[i], trial[i]
                    moved[i] += move
                    if move != 0.0 and steps_left > 1:
                        still = False
                        gram = dual.block_grams[first + j]
                        for t in range(size):
                            pull[unsigned(t * width + k)] -= state.stiffness * move * gram[t]
            if still:
                break
        for j in range(size):
            for k in range(width):
                move = moved[j * width + k]
                if move != 0.0:
                    add_scaled(state.stiffness * move, design[first + j], dual.u[k, :depth])
                    unit = unit_of(state, core.slots[first + j])
                    largest = max(largest, curvature * abs(move) / unit)
    state.work += 4.0 * state.n_slots * width * depth
    return largest
