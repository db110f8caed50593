"""Finding the blocks outside the core that must enter it, in float32 with a float64 recheck."""

import math

from parsimo.engine.arrays import Floats, Ints, Singles
from parsimo.engine.core import admit, fill_pull, load_block
from parsimo.engine.dense import dot, dot_rows
from parsimo.engine.jit import inner_kernel, kernel, plain_int, unsigned
from parsimo.engine.losses import Rows
from parsimo.engine.prox import dual_norm
from parsimo.engine.source import Source
from parsimo.engine.state import Catalogue, Core, Layout, Pool, Window

_FAR_BELOW = 0.5
_FURTHEST_LOOK = 0.75  # On a coarse grid, most blocks that head for the next alpha never enter.
_NEAR = 0.985  # Admitting a block in vain costs less than another round for one that was missed.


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
def _raise_bar(core: Core, worst: float) -> None:
    """Let in every violator or, if some violate by far, the worst, which may serve for all."""
    state = core.state
    state.screened = worst <= (1.05 + state.tol) * state.alpha
    state.bar = _NEAR * state.alpha
    if not state.screened:
        state.bar = max(math.sqrt(worst * state.alpha), 0.5 * worst)


@inner_kernel
def look_ahead(core: Core, pool: Pool, alpha: float) -> None:
    """Carry the pool's scores on towards the next ``alpha``, and set the bar for admission there.

    A score that merely falls with alpha, as those of columns that share a factor do, stays out.
    """
    state, ahead = core.state, 0.0
    target = max(alpha, _FURTHEST_LOOK * state.alpha)
    if state.n_solved >= 2 and state.alpha < state.earlier_alpha:
        ahead = min((state.alpha - target) / (state.earlier_alpha - state.alpha), 2.0)
    for t in range(pool.sizes[0]):
        now = pool.scores[t]
        pool.scores[t], pool.earlier[t] = now + ahead * (now - pool.earlier[t]), now
    state.bar = _NEAR * target if state.n_solved and alpha > 0.0 else math.inf
    state.screened = 0


@inner_kernel
def score_pool(
    layout: Layout, catalogue: Catalogue, core: Core, pool: Pool, window: Window
) -> bool:
    """Score the pool at the recorded residual, and return whether no block violates."""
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
    _raise_bar(core, worst)
    return worst <= (1.0 - 1e-5) * state.alpha


@inner_kernel
def admit_from_pool(
    source: Source, layout: Layout, catalogue: Catalogue, rows: Rows, core: Core, pool: Pool
) -> bool:
    """Admit the blocks that score above the bar, and return whether there was room for all."""
    state, blocks, lines = core.state, pool.blocks, pool.lines
    n_blocks = n_lines = line = plain_int(0)
    fits = True
    for t in range(pool.sizes[0]):
        size = 1 if state.separable else layout.starts[blocks[t] + 1] - layout.starts[blocks[t]]
        enters = pool.scores[t] > state.bar
        if enters and state.n_slots + size > state.room:
            fits = enters = False
        if enters:
            admit(source, layout, catalogue, rows, core, blocks[t])
        else:
            at = unsigned(n_blocks)
            blocks[at], pool.scores[at], pool.earlier[at] = (
                blocks[t],
                pool.scores[t],
                pool.earlier[t],
            )
            n_blocks += 1
            for i in range(size):
                lines[unsigned(n_lines + i)] = lines[unsigned(line + i)]
            n_lines += size
        line += size
    pool.sizes[0], pool.sizes[1] = n_blocks, n_lines
    return fits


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
    width, margin, slack, count = core.state.n_responses, core.state.margin, catalogue.slack, 0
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
        for block in range(len(slack)):
            score[block] += slack[block] * length * reach[block]
        if alpha == math.inf:
            alpha = 0.0
            for block in range(len(score)):
                if catalogue.since[block] > step:
                    error = 2.0 * (margin + (slack[block] if len(slack) else 0.0))
                    alpha = max(alpha, score[block] - error * length * reach[block])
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
