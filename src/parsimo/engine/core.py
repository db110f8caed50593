"""Moving blocks into and out of the core, and evaluating the loss on it."""

import math

from parsimo.engine.arrays import Floats, Ints
from parsimo.engine.columns import exact_moments
from parsimo.engine.dense import add_gram, add_rows, clear, copy, cross_rows, dot, dot_rows
from parsimo.engine.jit import inner_kernel, kernel, plain_bool, unsigned
from parsimo.engine.losses import COX, QUADRATIC, Rows, evaluate_rows
from parsimo.engine.prox import dual_norm
from parsimo.engine.source import Source, is_gap, read_columns
from parsimo.engine.state import OUTSIDE, Catalogue, Core, Layout

_CHUNK_ROWS = 2048  # The gradient rereads a chunk while the predictor has it in cache.
_MANY_NEW_SLOTS = 4


@inner_kernel
def evaluate(rows: Rows, core: Core, with_pull: bool) -> None:
    """Compute the loss and residual at the coefficients, and the pull if asked."""
    state, depth = core.state, len(rows.weight)
    n_responses, used = state.n_responses, state.n_slots * state.n_responses
    loss = -dot(core.linear[:used], core.coef)
    if with_pull:
        copy(core.linear, core.pull[:used])
    chunk = depth if rows.code == COX else _CHUNK_ROWS
    for first in range(0, depth, chunk):
        last = min(first + chunk, depth)
        for k in range(n_responses):
            predictor = rows.predictor[k, first:last]
            copy(rows.offset[first:], predictor)
            add_rows(core.columns, core.coef[k:used:n_responses], first, predictor)
        loss += evaluate_rows(rows, first, last)
        for k in range(n_responses * with_pull):
            slots, residual = core.counting[: state.n_slots], rows.residual[k, first:last]
            dot_rows(core.columns, slots, first, residual, core.pull[k::n_responses])
    state.loss = loss
    state.work += 4.0 * used * depth + 50.0 * depth


@inner_kernel
def load_block(
    source: Source, layout: Layout, catalogue: Catalogue, rows: Rows, core: Core, block: int
) -> int:
    """Standardise a block into the slots after the last in use, and return its size."""
    state, n = core.state, len(rows.origin)
    members = layout.order[layout.starts[block] : layout.starts[block + 1]]
    for t in range(len(members)):
        j, at = members[t], state.n_slots + t
        slot, values, whole = core.slots[at], core.columns[at], core.whole_column
        read_columns(source, j, whole)
        for i in range(n):
            values[i] = whole[0, unsigned(rows.origin[i])]
        if len(catalogue.fill):
            for i in range(n):
                values[i] = catalogue.fill[j] if is_gap(values[i]) else values[i]
        slot.centre, spread = exact_moments(values[:n], rows.weight, state.centre != 0)
        present = catalogue.gain[j] > 0.0 and spread > 0.0
        slot.scale = spread if state.standardise and present else 1.0
        centre, factor = slot.centre, present / slot.scale
        for i in range(len(values)):
            values[i] = (values[i] - centre) * factor * rows.stretch[i] if i < n else 0.0
        core.l1[at] = layout.l1[j] if layout.l1[j] < math.inf else 1.0
        slot.column, slot.factored, slot.size = j, 0, spread * factor
        slot.l2, slot.ridge = layout.l2[j], layout.ridge[j]
        slot.weight = min(1.0, core.l1[at] + layout.group[block] + layout.fuse[block])
        for k in range(state.n_responses):
            flat = at * state.n_responses + k
            core.coef[flat] = core.earlier[flat] = core.linear[flat] = 0.0
            if len(catalogue.linear) and layout.l1[j] < math.inf:
                core.linear[flat] = catalogue.linear[j, k]
    return len(members)


@kernel
def reload(source: Source, layout: Layout, catalogue: Catalogue, rows: Rows, core: Core) -> None:
    """Read the core's columns from X again. Their coefficients are lost."""
    state = core.state
    for block in core.blocks[: state.n_blocks]:
        if block.source >= 0:
            state.n_slots = block.first
            state.n_slots += load_block(source, layout, catalogue, rows, core, block.source)


@inner_kernel
def fill_pull(core: Core, size: int, residual: Floats) -> None:
    """Compute the pull on a block that was just loaded."""
    n_responses = core.state.n_responses
    for at in range(core.state.n_slots, core.state.n_slots + size):
        for k in range(n_responses):
            flat = at * n_responses + k
            core.pull[flat] = core.linear[flat] + dot(core.columns[at], residual[k])


@inner_kernel
def admit(
    source: Source, layout: Layout, catalogue: Catalogue, rows: Rows, core: Core, block: int
) -> None:
    """Add a block at zero. Its curvature waits for `extend_curvature`."""
    state = core.state
    size = load_block(source, layout, catalogue, rows, core, block)
    fill_pull(core, size, rows.residual)
    entry = core.blocks[state.n_blocks]
    entry.first, entry.last, entry.source = state.n_slots, state.n_slots + size, block
    entry.group, entry.fuse = layout.group[block], layout.fuse[block]
    catalogue.since[block] = state.step
    state.n_slots += size
    state.n_blocks += 1


@inner_kernel
def extend_curvature(rows: Rows, core: Core) -> None:
    """Bring the root and the Hessian up to date for the slots that lack them."""
    state, hessian = core.state, core.hessian
    first, size, depth = state.n_curved, state.n_slots, len(rows.weight)
    if first == size:
        return
    for j in range(first, size if rows.code != QUADRATIC else first):
        column, root, mean = core.columns[j], core.root[j], 0.0
        if rows.code == COX:
            for i in range(depth):
                root[i] = core.root_scale[i] * (column[i] - mean)
                mean += core.root_share[i] * (column[i] - mean)
        else:
            for i in range(depth):
                root[i] = core.root_scale[i] * column[i]
    state.n_curved = size
    if len(hessian) == 0:
        return
    if first * _MANY_NEW_SLOTS < size:
        for i in range(size):
            clear(hessian[i, i:size])
        add_gram(core.root[:size], depth, plain_bool(True), hessian)
        for i in range(size):
            for j in range(i):
                hessian[i, j] = hessian[j, i]
    else:
        cross_rows(core.root[first:size], core.root[:size], hessian[first:])
        for j in range(first):
            for i in range(first, size):
                hessian[j, i] = hessian[i, j]
    state.work += 0.3 * (size - first) * size * depth


@inner_kernel
def renew_curvature(rows: Rows, core: Core) -> None:
    """Have `extend_curvature` take the Hessian afresh, at the point last evaluated."""
    state = core.state
    for i in range(len(rows.weight)):
        core.root_scale[i], core.root_share[i] = math.sqrt(rows.curvature[i]), rows.share[i]
    for j in range(state.n_slots):
        core.slots[j].factored = 0
    state.n_curved = state.n_factored = state.n_measured = 0
    state.stiffness, state.wasted, state.fresh_hessian = 1.0, 0.0, 1


@kernel
def prune(catalogue: Catalogue, core: Core, threshold: float, kept_slots: Ints) -> None:
    """Drop the blocks at zero whose dual norm is below ``threshold``.

    ``kept_slots`` receives the old place of each slot that stays.
    """
    state, width = core.state, core.state.n_responses
    n_slots = n_blocks = n_curved = 0
    for b in range(state.n_blocks):
        block = core.blocks[b]
        first, last = block.first, block.last
        stays = core.slots[first].weight == 0.0 or core.slots[first].factored != 0
        for flat in range(first * width, last * width):
            stays |= core.coef[flat] != 0.0
        if not stays:
            pull, l1 = core.pull[first * width : last * width], core.l1[first:last]
            stays = dual_norm(pull, l1, block.group, block.fuse) >= threshold
        if block.source >= 0:
            catalogue.since[block.source] = 0 if stays else OUTSIDE
        if not stays:
            continue
        block.first, block.last = n_slots, n_slots + last - first
        core.blocks[n_blocks] = block
        n_blocks += 1
        for old in range(first, last):
            kept_slots[n_slots] = old
            n_slots += 1
            n_curved += old < state.n_curved
    state.n_curved = n_curved
    if n_slots < state.n_slots:
        _close_up(core, kept_slots[:n_slots])
        state.n_measured = 0
    state.n_slots, state.n_blocks = n_slots, n_blocks


@inner_kernel
def _close_up(core: Core, kept_slots: Ints) -> None:
    width, moves_root = core.state.n_responses, core.root.ctypes.data != core.columns.ctypes.data
    settled, n_curved = 0, core.state.n_curved
    for new in range(len(kept_slots)):
        old = kept_slots[new]
        if old == new:
            settled += 1
            continue
        core.slots[new], core.l1[new] = core.slots[old], core.l1[old]
        for vector in (core.coef, core.pull, core.linear, core.earlier):
            copy(vector[old * width :], vector[new * width : (new + 1) * width])
        copy(core.columns[old], core.columns[new])
        if moves_root and new < n_curved:
            copy(core.root[old], core.root[new])
    for new in range(n_curved if len(core.hessian) else 0):
        target, origin = core.hessian[new], core.hessian[kept_slots[new]]
        for j in range(settled if new < settled else 0, n_curved):
            target[j] = origin[unsigned(kept_slots[j])]
