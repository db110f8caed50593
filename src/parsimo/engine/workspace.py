"""Allocating the core and its solver's work space, and growing them as the support grows."""

from typing import NamedTuple

import numpy as np

from parsimo.engine.arrays import Numbers, Record
from parsimo.engine.losses import QUADRATIC, Rows
from parsimo.engine.method import Method
from parsimo.engine.state import BLOCK, SLOT, SMALL_BLOCK, Core, Dual, Factor

LARGEST_SQUARE = 16_000  # The side of the largest matrix that a solver may factorise: 2 GB.
_APPENDED_AT_ONCE = 8
_STAGED_ROWS = 256


class Workspace(NamedTuple):
    """A core, with the work space of one solver, or of none while it is without its matrices."""

    core: Core
    factor: Factor | None
    dual: Dual | None

    @property
    def is_whole(self) -> bool:
        return bool(self.factor or self.dual)


def enlarged(array: Numbers, *shape: int) -> Numbers:
    """Return a copy of ``array`` padded with zeros to ``shape``."""
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def allocate(
    state: Record, rows: Rows, n_rows: int, room: int, margin: int, method: Method
) -> Workspace:
    """Make ``room`` slots, and ``margin`` more in which a block can be tried."""
    capacity = (room + margin) | 1  # Rows a power of two apart would collide in the cache.
    depth, width = len(rows.weight), int(state["n_responses"])
    square = capacity if method in (Method.ON_SUPPORT, Method.IN_SLOTS) else 0
    state["room"] = room
    columns = np.empty((capacity, depth))
    coef, pull, linear, earlier, anchor, anchor_pull = np.zeros((6, capacity * width))
    core = Core(
        state,
        np.zeros(capacity, SLOT),
        np.zeros(capacity, BLOCK),
        np.arange(capacity),
        columns,
        columns if rows.code == QUADRATIC else np.empty_like(columns),
        np.zeros(depth),
        np.zeros(depth),
        np.empty((square, square)),
        np.zeros(capacity),
        coef,
        pull,
        linear,
        earlier,
        anchor,
        anchor_pull,
        np.zeros(capacity * (width + 1)),
        np.empty((1, n_rows)),
    )
    if method == Method.ON_SUPPORT:
        sides = np.zeros((_APPENDED_AT_ONCE, capacity))
        members = np.zeros(capacity, np.int64)
        factor = Factor(np.empty((square, square)), members, sides, *np.zeros((3, capacity)))
        return Workspace(core, factor, None)
    side = square or depth
    solved = 0 if method == Method.SWEEPS else side
    dual = Dual(
        np.zeros((square, square)),
        np.empty((capacity, SMALL_BLOCK)),
        np.empty(capacity),
        np.zeros(capacity, np.int64),
        np.ones(capacity),
        np.empty((solved, solved | 1)),
        np.empty((_STAGED_ROWS + margin + width, solved)),
        *np.zeros((4, width, side)),
        *np.zeros((4, capacity * width)),
    )
    return Workspace(core, None, dual)


def matrix_bytes(work: Workspace) -> int:
    """Return the size of the arrays that have two long sides."""
    core, factor, dual = work
    matrices = [core.columns, core.hessian, *([core.root] if core.root is not core.columns else ())]
    matrices += [factor.upper] if factor else [dual.compact, dual.system] if dual else []
    return sum(matrix.nbytes for matrix in matrices)


def without_matrices(work: Workspace, n_own: int) -> Workspace:
    """Keep only what cannot be read again from X."""
    core, nothing = work.core, np.zeros((0, 0))
    core.state["n_curved"] = 0
    own = core.columns[:n_own].copy()
    return Workspace(core._replace(columns=own, root=own, hessian=nothing), None, None)


def move_into(new: Workspace, old: Workspace) -> None:
    """Carry the slots in use over to another work space."""
    state = old.core.state
    size, flat = state["n_slots"], state["n_slots"] * state["n_responses"]
    for name in ("slots", "blocks", "columns", "l1"):
        kept = getattr(old.core, name)[:size]
        getattr(new.core, name)[: len(kept)] = kept
    for name in ("coef", "pull", "linear", "earlier"):
        getattr(new.core, name)[:flat] = getattr(old.core, name)[:flat]
    new.core.root_scale[:], new.core.root_share[:] = old.core.root_scale, old.core.root_share
    if len(new.core.hessian) and not len(old.core.hessian):
        state["n_curved"] = 0
    curved = state["n_curved"]
    if new.core.root is not new.core.columns:
        new.core.root[:curved] = old.core.root[:curved]
    if len(new.core.hessian):
        new.core.hessian[:curved, :curved] = old.core.hessian[:curved, :curved]
    if new.factor and old.factor:
        count = state["n_factored"]
        new.factor.upper[:count, :count] = old.factor.upper[:count, :count]
        new.factor.members[:count] = old.factor.members[:count]
    else:
        new.core.slots["factored"] = 0
        state["n_factored"] = state["n_measured"] = state["system_size"] = 0
