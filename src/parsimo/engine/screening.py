"""Finding the blocks outside the core that must enter it, in float32 with a float64 recheck."""

import math

from parsimo.engine.arrays import Floats, Ints, Singles
from parsimo.engine.columns import Source
from parsimo.engine.core import admit, extend_curvature, fill_pull, load_block
from parsimo.engine.dense import dot, dot_rows
from parsimo.engine.jit import inner_kernel, kernel, plain_int, unsigned
from parsimo.engine.losses import Rows
from parsimo.engine.prox import dual_norm
from parsimo.engine.state import Catalogue, Core, Layout, Pool, Window

CLEAR, ADMITTED, MORE_TO_ADMIT, NO_ROOM = range(4)
_FAR_BELOW = 0.5
_FURTHEST_LOOK = 0.88  # On a coarse grid, most blocks that pass the next alpha never enter.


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
            direction[unsigned(rows.origin[i])] = kept[i] * scale
        for i in range(len(kept)):
            kept[i] = rows.residual[k, i]


@inner_kernel
def _score_blocks(
    layout: Layout,
    catalogue: Catalogue,
    blocks: Ints,
    products: Singles,
    length: float,
    alpha: float,
    spare: Floats,
    scores: Floats,
) -> None:
    """Compute each block's dual norm, or just an upper bound if that is far below ``alpha``.

    ``products`` holds the columns of ``blocks`` in turn, or with no blocks given every column.
    """
    width, line, has_linear = len(products), 0, len(catalogue.linear) > 0
    for t in range(len(scores)):
        block = unsigned(blocks[t] if len(blocks) else t)
        start, group, fuse = layout.starts[block], layout.group[block], layout.fuse[block]
        size = layout.starts[block + unsigned(1)] - start
        square, lightest = 0.0, math.inf
        for i in range(size):
            j = unsigned(layout.order[unsigned(start + i)])
            at, present = unsigned(line + i) if len(blocks) else j, layout.l1[j] < math.inf
            spare[i] = layout.l1[j] if present else 1.0
            lightest = min(lightest, spare[i])
            for k in range(width):
                gradient = length * catalogue.gain[j] * products[k, at]
                if has_linear and present:
                    gradient += catalogue.linear[j, k]
                spare[unsigned(size + i * width + k)] = gradient
                square += gradient * gradient
        line += size
        scores[t] = math.sqrt(square) / (lightest + group) if lightest + group > 0.0 else 0.0
        if size > 1 and scores[t] > _FAR_BELOW * alpha:
            scores[t] = dual_norm(spare[size : size + size * width], spare[:size], group, fuse)


@inner_kernel
def _is_plain(catalogue: Catalogue, core: Core) -> bool:
    """Say whether a score is just a product times the reach."""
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
    length, scores = window.lengths[state.step], pool.scores[: len(blocks)]
    for k in range(width):
        products, direction = pool.products[k], window.directions[state.step * width + k]
        for t in range(len(lines)):
            products[t] = 0.0
        dot_rows(pool.screen, lines, plain_int(0), direction, products)
    state.work += width * len(lines) * pool.screen.shape[1]
    plain, worst = _is_plain(catalogue, core), 0.0
    if not plain:
        _score_blocks(
            layout, catalogue, blocks, pool.products, length, state.alpha, core.spare, scores
        )
    for t in range(len(blocks)):
        if plain:
            scores[t] = abs(pool.products[0, t]) * catalogue.reach[unsigned(blocks[t])] * length
        worst = max(worst, scores[t])
    flooded = worst > (1.05 + state.tol) * state.alpha
    threshold = max(window.alphas[state.step + 1], _FURTHEST_LOOK * state.alpha) * (1.0 - 1e-5)
    if flooded:
        threshold = max(math.sqrt(worst * state.alpha), 0.5 * worst)
    if worst <= threshold:
        return CLEAR
    outcome = MORE_TO_ADMIT if flooded else ADMITTED
    n_blocks = n_lines = line = plain_int(0)
    for t in range(len(blocks)):
        size = 1 if plain else layout.starts[blocks[t] + 1] - layout.starts[blocks[t]]
        enters = scores[t] > threshold
        if enters and state.n_slots + size > state.room:
            outcome, enters = NO_ROOM, False
        if enters:
            admit(source, layout, catalogue, rows, core, blocks[t])
        else:
            blocks[unsigned(n_blocks)] = blocks[t]
            n_blocks += 1
            for i in range(size):
                lines[unsigned(n_lines + i)] = lines[unsigned(line + i)]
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
    for step in range(len(scores)):
        own, score = products[step * width : (step + 1) * width], scores[step]
        length, alpha, reach = window.lengths[step], window.alphas[step], catalogue.reach
        if _is_plain(catalogue, core):
            for block in range(len(score)):
                score[block] = (abs(own[0, block]) + margin) * reach[block] * length
        else:
            scale = alpha if alpha < math.inf else 0.0
            _score_blocks(layout, catalogue, violators[:0], own, length, scale, core.spare, score)
            for block in range(len(score)):
                score[block] += margin * length * reach[block]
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


@kernel
def rank_blocks(scores: Floats, alphas: Floats, span: float, promise: Floats) -> None:
    """Rank blocks by their last score or, if it rises against alpha, by where it is heading.

    ``span`` is the ratio of the last alpha to the first in the window to come.
    """
    last = len(scores) - 1
    earlier = max(last - 4, 0)
    ratio, ahead = alphas[last] / alphas[earlier], 0.0
    if 0.0 < ratio < 1.0:
        ahead = min(0.5 * math.log(span) / math.log(ratio), 3.0)
    else:
        ratio = 1.0
    now, before = scores[last], scores[earlier]
    for block in range(len(promise)):
        promise[block] = now[block] + ahead * max(now[block] - ratio * before[block], 0.0)
