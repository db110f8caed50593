"""Finding the blocks outside the core that must enter it, in float32 with a float64 recheck."""

import math

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Singles
from parsimo.engine.columns import Source
from parsimo.engine.core import admit, extend_curvature, fill_pull, load_block
from parsimo.engine.dense import dot, dot_rows
from parsimo.engine.jit import inner_kernel, kernel
from parsimo.engine.losses import Rows
from parsimo.engine.prox import dual_norm
from parsimo.engine.state import Catalogue, Core, Layout, Pool, Window

CLEAR, ADMITTED, MORE_TO_ADMIT, NO_ROOM = range(4)


@inner_kernel
def record_direction(rows: Rows, core: Core, window: Window) -> None:
    """Store the residual for screening: on all rows of X, centred, of unit length, in float32."""
    state, n = core.state, len(rows.origin)
    square = 0.0
    for k in range(state.n_responses):
        residual, kept = rows.residual[k], window.residuals[state.step, k]
        total = dot(residual[:n], rows.stretch) if state.centre else 0.0
        for i in range(n):
            kept[i] = residual[i] * rows.stretch[i] - total * rows.weight[i]
        square += dot(kept[:n], kept)
    window.lengths[state.step] = length = math.sqrt(square)
    scale = 1.0 / length if length > 0.0 else 0.0
    for k in range(state.n_responses):
        kept = window.residuals[state.step, k]
        direction = window.directions[state.step * state.n_responses + k]
        for i in range(n):
            direction[np.uint64(rows.origin[i])] = kept[i] * scale
        for i in range(len(kept)):
            kept[i] = rows.residual[k, i]


@inner_kernel
def _score_block(
    layout: Layout,
    catalogue: Catalogue,
    block: int,
    products: Singles,
    first_line: int,
    length: float,
    spare: Floats,
) -> float:
    """The dual norm from products that lie from ``first_line`` on, or by column if that is -1."""
    start, width = layout.starts[block], len(products)
    if layout.l1[layout.order[start]] + layout.group[block] == 0.0:
        return 0.0
    size = layout.starts[block + 1] - start
    l1, gradient = spare[:size], spare[size : size + size * width]
    for t in range(size):
        j = layout.order[start + t]
        line = j if first_line < 0 else first_line + t
        present = layout.l1[j] < math.inf
        l1[t] = layout.l1[j] if present else 1.0
        for k in range(width):
            linear = catalogue.linear[j, k] if len(catalogue.linear) and present else 0.0
            gradient[t * width + k] = linear + length * catalogue.gain[j] * products[k, line]
    return dual_norm(gradient, l1, layout.group[block], layout.fuse[block])


@inner_kernel
def _is_plain(catalogue: Catalogue, core: Core) -> bool:
    return core.state.separable != 0 and len(catalogue.linear) == 0


@inner_kernel
def check_pool(
    source: Source,
    layout: Layout,
    catalogue: Catalogue,
    rows: Rows,
    core: Core,
    pool: Pool,
    window: Window,
) -> int:
    """Admit the pool's blocks that violate at the next alpha, or the worst if many violate now."""
    state, width = core.state, core.state.n_responses
    blocks, lines = pool.blocks[: pool.sizes[0]], pool.lines[: pool.sizes[1]]
    length, scores = window.lengths[state.step], pool.scores
    for k in range(width):
        products, direction = pool.products[k], window.directions[state.step * width + k]
        for t in range(len(lines)):
            products[t] = 0.0
        dot_rows(pool.screen, lines, np.int64(0), direction, products)
    state.work += width * len(lines) * pool.screen.shape[1]
    state.c7 += 1
    worst, line, plain = 0.0, np.int64(0), _is_plain(catalogue, core)
    for t in range(len(blocks)):
        block = np.uint64(blocks[t])
        if plain:
            scores[t] = abs(pool.products[0, t]) * catalogue.reach[block] * length
        else:
            scores[t] = _score_block(
                layout, catalogue, blocks[t], pool.products, line, length, core.spare
            )
            line += layout.starts[blocks[t] + 1] - layout.starts[blocks[t]]
        worst = max(worst, scores[t])
    flooded = worst > (1.05 + state.tol) * state.alpha
    threshold = window.alphas[state.step + 1] * (1.0 - 1e-5)
    if flooded:
        threshold = max(math.sqrt(worst * state.alpha), 0.5 * worst)
    if worst <= threshold:
        return CLEAR
    outcome = MORE_TO_ADMIT if flooded else ADMITTED
    n_blocks = n_lines = line = np.int64(0)
    for t in range(len(blocks)):
        size = 1 if plain else layout.starts[blocks[t] + 1] - layout.starts[blocks[t]]
        enters = scores[t] > threshold
        if enters and state.n_slots + size > state.room:
            outcome, enters = NO_ROOM, False
        if enters:
            admit(source, layout, catalogue, rows, core, blocks[t])
        else:
            blocks[np.uint64(n_blocks)] = blocks[t]
            n_blocks += 1
            for i in range(size):
                lines[np.uint64(n_lines + i)] = lines[np.uint64(line + i)]
            n_lines += size
        line += size
    pool.sizes[0], pool.sizes[1] = n_blocks, n_lines
    extend_curvature(rows, core)
    return outcome


@kernel
def verify(
    source: Source,
    layout: Layout,
    catalogue: Catalogue,
    rows: Rows,
    core: Core,
    window: Window,
    products: Singles,
    scores: Floats,
    violators: Ints,
) -> tuple[int, int]:
    """Return how many steps of the window hold on all columns, and the violators of the next.

    ``scores`` receives each block's dual norm at each step: an upper bound, made exact wherever it
    reaches alpha outside the core. At an infinite alpha the largest is made exact.
    """
    n, width, count = source.n_rows, core.state.n_responses, 0
    # The worst float32 error of a product; for long sums, a bound that holds but for odds of 1e-50.
    margin = min(n + 6.0, 16.0 * math.sqrt(n)) * 2.0**-24 * math.sqrt(n)
    by_column = np.int64(-1)
    for step in range(len(scores)):
        own, score = products[step * width : (step + 1) * width], scores[step]
        length, alpha, reach = window.lengths[step], window.alphas[step], catalogue.reach
        if _is_plain(catalogue, core):
            for block in range(len(score)):
                score[block] = (abs(own[0, block]) + margin) * reach[block] * length
        else:
            for block in range(len(score)):
                score[block] = margin * length * reach[block] + _score_block(
                    layout, catalogue, block, own, by_column, length, core.spare
                )
        if alpha == math.inf:
            alpha = 0.0
            for block in range(len(score)):
                if catalogue.since[block] > step:
                    alpha = max(alpha, score[block] - 2.0 * margin * length * reach[block])
            alpha *= 1.0 - 1e-6
        for block in range(len(score)):
            if score[block] > alpha and catalogue.since[block] > step:
                first = core.state.n_slots
                last = first + load_block(source, layout, catalogue, rows, core, block)
                fill_pull(core, last - first, window.residuals[step])
                pull, l1 = core.pull[first * width : last * width], core.l1[first:last]
                score[block] = dual_norm(pull, l1, layout.group[block], layout.fuse[block])
                if score[block] > alpha:
                    violators[count] = block
                    count += 1
        if count:
            return step, count
    return len(scores), count
