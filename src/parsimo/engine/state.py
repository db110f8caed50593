"""The solver's state: named tuples of arrays that Python allocates and kernels change.

The *core* is the columns near the support. Each has a *slot*, which holds its exact standardised
values. Coefficients and gradients lie flat, ``n_responses`` to a slot.
"""

import re
from typing import NamedTuple

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Numbers, Record, Records, Singles
from parsimo.engine.pointers import by_address

SOLVED, PAUSED, NEEDS_ROOM, NEEDS_SYSTEM, UNCONVERGED, SATURATED, TOO_DENSE = range(7)
OUTSIDE = np.iinfo(np.int32).max
SMALL_BLOCK = 16  # Blocks up to this size keep their own Gram matrix.
SWEEPS_PER_SLOT = 0.08  # What keeping a Hessian and its factor costs at each alpha.
WORK_PER_CALL = 1e9  # Operations after which kernels return to Python, which can see Ctrl-C.


def _record(integers: str, floats: str) -> np.dtype[np.void]:
    """Make a record type from two lists of field names, which may carry comments."""
    kinds = (("i8", integers), ("f8", floats))
    fields = [(name, kind) for kind, text in kinds for name in re.sub("#.*", "", text).split()]
    return np.dtype(fields, align=True)


STATE = _record(
    integers="""
        n_responses separable standardise centre non_negative max_support  # The problem.
        n_slots n_blocks room  # The core's size, and the slots that it may fill.
        opened step begun rounds  # The window's alpha in hand, and the model solves spent on it.
        screened  # Whether the pool was last scored at these coefficients, and all but clear.
        n_solved  # Alphas solved in a row, which allow extrapolation.
        n_curved n_factored fresh_hessian  # How much of the Hessian and its factor is up to date.
        n_measured system_size system_blocks  # The same for block curvatures and the dual system.
        prefers_newton shuffle
    """,
    floats="""
        tol gamma linear_end spread null_loss alpha_max  # The problem.
        alpha earlier_alpha loss kkt gap
        margin  # The most by which rounding puts a float32 product out.
        bar  # The score above which a block of the pool is admitted.
        free_level  # The share of its natural gradient that an unpenalised column is held to.
        stiffness bend  # The scale of a stale Hessian; the model's curvature along the last step.
        wasted slow_work  # Effort lost to a stale Hessian, and to a stale dual system.
        rounding  # The error in the gradient of a column of unit size.
        damping work
    """,
)
# column: its place in X, or -1 for the intercept and the problem's own columns.
# size: its weighted root mean square. weight: its total penalty weight, at most 1.
# shift: the penalty's curvature that the factor holds for it.
SLOT = _record("column factored", "centre scale size weight l2 ridge shift")
BLOCK = _record("first last source", "group fuse")


@by_address
class Layout(NamedTuple):
    """The blocks that enter and leave the core whole: groups, chains or single columns."""

    order: Ints  # The columns, block after block.
    starts: Ints  # Where each block starts in `order`, then the end.
    l1: Floats  # Per column.
    l2: Floats
    ridge: Floats
    group: Floats  # Per block.
    fuse: Floats


@by_address
class Core(NamedTuple):
    state: Record
    slots: Records
    blocks: Records
    counting: Ints  # 0, 1, 2...
    columns: Floats  # Slots by rows.
    root: Floats  # The Hessian is root root'. For a quadratic loss this is `columns` itself.
    root_scale: Floats  # The loss's curvature when `root` was made: square root, and shares.
    root_share: Floats
    hessian: Floats  # Empty if the solver in use does without it.
    l1: Floats
    coef: Floats
    pull: Floats  # Minus the gradient of the loss.
    linear: Floats  # The loss's linear term.
    earlier: Floats  # The solution one alpha back.
    anchor: Floats  # Where the quadratic model was taken, and the pull there.
    anchor_pull: Floats
    spare: Floats
    whole_column: Floats  # One column of X, on all its rows.


@by_address
class Catalogue(NamedTuple):
    """What one fit knows of every block, in the core or not."""

    gain: Singles  # Per column: turns a float32 product into this fit's gradient. 0: left out.
    linear: Floats  # Columns by responses, or empty.
    reach: Singles  # Per block: the most that its dual norm moves per unit of product.
    fill: Floats  # Per column: the value in its gaps. Empty if X has none.
    slack: Singles  # Per block, or empty: the most by which gaps put a product out.
    since: Numbers  # Per block: the step of the window from which it has been in the core.


@by_address
class Pool(NamedTuple):
    """The blocks outside the core that are checked at every alpha. Admitted ones drop out."""

    sizes: Ints  # How many blocks and lines remain, and below how many blocks the window ends.
    blocks: Ints
    lines: Ints  # The row of `screen` for each of their columns.
    screen: Singles
    products: Singles
    scores: Floats  # Per block: its dual norm, as last seen or as expected at a new alpha.
    earlier: Floats  # The same one alpha back.


@by_address
class Window(NamedTuple):
    """A run of alphas that are solved on the pool, then checked against all columns at once."""

    entrants: Ints  # Blocks to admit first.
    alphas: Floats
    coefs: Floats
    residuals: Floats
    directions: Singles  # The residuals on all rows of X, of unit length.
    lengths: Floats
    kkt: Floats
    gaps: Floats


@by_address
class Factor(NamedTuple):
    """The Cholesky factor of the model's Hessian on the support."""

    upper: Floats
    members: Ints
    sides: Floats
    solved: Floats
    newton: Floats
    step: Floats


@by_address
class Dual(NamedTuple):
    """Work space of the block solver, whose unknown ``u`` is the change in the fitted rows."""

    compact: Floats  # A square root of a kept Hessian: shorter rows than `Core.root`.
    block_grams: Floats
    bounds: Floats  # Per block: at least its largest curvature.
    visits: Ints
    curvatures: Floats  # Per block: ridge and damping.
    system: Floats  # Empty while there are only sweeps.
    staging: Floats
    u: Floats
    mismatch: Floats
    smoothed: Floats
    direction: Floats
    argument: Floats
    damped: Floats  # Damping times the centre.
    image: Floats
    trial: Floats
