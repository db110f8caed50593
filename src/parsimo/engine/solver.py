"""One problem's solver: its arrays, and the calls into the kernels."""

import math

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Singles
from parsimo.engine.columns import Columns
from parsimo.engine.core import prune, reload
from parsimo.engine.losses import QUADRATIC, Discriminant
from parsimo.engine.method import Method, choose_method
from parsimo.engine.problem import Problem
from parsimo.engine.screening import verify
from parsimo.engine.state import (
    NEEDS_ROOM,
    NEEDS_SYSTEM,
    OUTSIDE,
    PAUSED,
    SLOT,
    STATE,
    Catalogue,
    Core,
    Layout,
    Pool,
    Window,
)
from parsimo.engine.window import advance
from parsimo.engine.workspace import (
    LARGEST_SQUARE,
    Workspace,
    allocate,
    enlarged,
    matrix_bytes,
    move_into,
    without_matrices,
)

_LEAST_POOL = 0.6  # A window ends when only this share of its pool is left.
_FIRST_BYTES = 16 * 2**20
NO_BLOCKS = np.zeros(0, np.int64)
_NO_SCORES = np.zeros((2, 0))


class Solver:
    """The state of one problem between windows.

    The first slots hold the problem's own columns: the intercept, a failure-time precision and the
    covariates, each if it has them. ``weighting`` is its place among those of ``columns``, and
    ``allowance`` the bytes that it may hold while other solvers run.
    """

    def __init__(
        self,
        problem: Problem,
        layout: Layout,
        columns: Columns,
        weights: Floats,
        weighting: int,
        tol: float,
        allowance: float,
    ) -> None:
        n, p = columns.X.shape
        self.problem, self.layout, self.columns = problem, layout, columns
        self.allowance = allowance
        offset = np.zeros(n) if problem.offset is None else problem.offset
        self.setup = problem.loss.set_up(weights, offset, problem.has_intercept)
        self.rows = self.setup.rows
        self.width = len(self.rows.residual)
        self.n_blocks = len(layout.group)
        self.largest_block = 1 if self.n_blocks == p else int(np.diff(layout.starts).max())
        self.state = self._initial_state(tol)
        self.catalogue, self.unpenalised = self._catalogue(weighting)
        self.has_ridge = bool(np.any(problem.penalty.l2) or np.any(problem.penalty.ridge))
        self.n_builtin = problem.has_intercept + (self.setup.precision_column is not None)
        n_covariates = 0 if problem.covariates is None else problem.covariates.shape[1]
        self.n_own = self.n_builtin + n_covariates

    def open(self) -> None:
        """Make the core, which until now took no memory."""
        room = min(len(self.layout.order), len(self.unpenalised) + self._first_room())
        self.work = self._allocate(self.n_own + room)
        self._place_own_columns(*self._own_columns())

    def _catalogue(self, weighting: int) -> tuple[Catalogue, Ints]:
        layout, loss = self.layout, self.problem.loss
        gain, slack = self.columns.gains[weighting], self.columns.slacks[weighting]
        fill = np.array(() if self.problem.fill is None else self.problem.fill, np.float64)
        linear = np.zeros((0, self.width))
        if isinstance(loss, Discriminant):
            linear = np.array(loss.linear, np.float64, order="C").reshape(-1, self.width)
        if not self.state["standardise"]:
            gain = self.columns.units.astype(np.float32) * np.sign(gain)
        if layout.l1.max(initial=0.0) == np.inf:
            gain = gain * (layout.l1 < np.inf)
        exposure, lightest = gain, layout.l1
        if self.largest_block > 1:
            firsts = layout.starts[:-1]
            exposure = np.sqrt(np.add.reduceat(gain[layout.order].astype(np.float64) ** 2, firsts))
            lightest = np.minimum.reduceat(layout.l1[layout.order], firsts) + layout.group
            slack = np.maximum.reduceat(slack[layout.order], firsts) if len(slack) else slack
        unpenalised = np.flatnonzero(lightest == 0)
        reach = (exposure / np.where(lightest > 0, lightest, np.inf)).astype(np.float32)
        since = np.full(self.n_blocks, OUTSIDE, np.int32)
        return Catalogue(gain, linear, reach, fill, slack, since), unpenalised

    def _initial_state(self, tol: float) -> np.void:
        problem, state = self.problem, np.zeros(1, STATE)[0]
        state["n_responses"], state["tol"], state["spread"] = self.width, tol, self.setup.spread
        state["separable"] = self.largest_block == 1 and self.width == 1
        state["standardise"] = problem.standardize and not isinstance(problem.loss, Discriminant)
        state["centre"], state["non_negative"] = problem.centres, problem.loss.non_negative
        state["gamma"], state["linear_end"] = problem.penalty.concavity()
        state["margin"] = self.columns.margin
        state["max_support"] = OUTSIDE if problem.max_support is None else problem.max_support
        return state

    def _own_columns(self) -> tuple[Floats, Floats, Floats]:
        """Return the problem's own columns, with their starting values and ridge weights."""
        problem, rows, n = self.problem, self.rows, len(self.rows.origin)
        first, own = self.n_builtin, np.zeros((self.n_own, len(rows.weight)))
        starts, ridge, self.own_centres = np.zeros((3, len(own)))
        if problem.has_intercept:
            own[0], starts[0] = rows.stretch, self.setup.intercept
        if self.setup.precision_column is not None:
            own[first - 1], starts[first - 1] = self.setup.precision_column, self.setup.precision
        if problem.covariates is not None:
            values = problem.covariates[rows.origin]
            if problem.centres:
                self.own_centres[first:] = values[0] + rows.weight[:n] @ (values - values[0])
            own[first:, :n] = (values - self.own_centres[first:]).T * rows.stretch[:n]
            ridge[first:] = problem.covariate_ridge
        return own, starts, ridge

    def _place_own_columns(self, own: Floats, starts: Floats, ridge: Floats) -> None:
        core, count = self.work.core, self.n_own
        slots, blocks = core.slots[:count], core.blocks[:count]
        core.columns[:count], core.coef[:count] = own, starts
        squares = own * own
        sizes = squares.sum(axis=1) if self.rows.code == QUADRATIC else squares @ self.rows.weight
        slots["column"], slots["centre"], slots["scale"] = -1, self.own_centres, 1.0
        # A column of size 0 is never moved, and the precision's is 0 when all times are equal.
        slots["size"], slots["ridge"] = np.sqrt(sizes + (starts != 0) * 1e-6), ridge
        blocks["first"], blocks["last"] = core.counting[:count], core.counting[1 : count + 1]
        blocks["source"] = -1
        self.state["n_slots"] = self.state["n_blocks"] = count

    def _first_room(self) -> int:
        """Guess high where that is cheap, since growing means copying."""
        depth = len(self.rows.weight)
        cheap = int(min(self.allowance, _FIRST_BYTES) / (32 * depth)) + 40
        if self.state["separable"]:
            return min(int(1.5 * depth) + 40, cheap)
        return self.largest_block + min(5 * depth, 3 * cheap if depth <= 1000 else 200)

    def _allocate(self, room: int) -> Workspace:
        depth, n_slots = len(self.rows.weight), self.state["n_slots"]
        slots = self.work.core.slots[self.n_own : n_slots] if n_slots else np.zeros(0, SLOT)
        method = choose_method(self.state, self.rows, slots, room, self.has_ridge)
        if {Method.SWEEPS: 0, Method.IN_ROWS: depth}.get(method, room) > LARGEST_SQUARE:
            raise MemoryError(
                f"The fit needs more than {LARGEST_SQUARE:,} columns at once, which is the limit."
            )
        n_rows = len(self.columns.X)
        return allocate(self.state, self.rows, n_rows, room, self.largest_block, method)

    def _grow(self, needed: int) -> None:
        most = self.n_own + len(self.layout.order)
        self._move(min(most, max(needed, int(1.5 * self.state["room"]))))

    def _move(self, room: int) -> None:
        work = self._allocate(room)
        move_into(work, self.work)
        self.work = work

    def rest(self) -> None:
        """Give up the core's matrices if they outweigh the allowance. `wake` precedes solving."""
        if self.allowance < math.inf and matrix_bytes(self.work) > self.allowance:
            self.work = without_matrices(self.work, self.n_own)

    def wake(self) -> None:
        """Rebuild what `rest` gave up."""
        resting = self.work
        if resting.is_whole:
            return
        self.work = self._allocate(int(self.state["room"]))
        core = self.work.core
        core.blocks[:] = resting.core.blocks
        reload(self.columns.source, self.layout, self.catalogue, self.rows, core)
        move_into(self.work, resting)

    def _empty_core(self) -> Core:
        """Return a core in which to try one block at a time."""
        state, n_rows = np.array([self.state])[0], len(self.columns.X)
        state["n_slots"] = 0
        return allocate(state, self.rows, n_rows, 0, self.largest_block, Method.SWEEPS).core

    def members(self, blocks: Ints) -> Ints:
        """Return the columns of some blocks, block after block."""
        if self.largest_block == 1:
            return blocks
        starts = self.layout.starts
        sizes = starts[blocks + 1] - starts[blocks]
        shifts = np.repeat(starts[blocks] - np.cumsum(sizes) + sizes, sizes)
        return self.layout.order[np.arange(len(shifts)) + shifts]

    def prune(self, threshold: float) -> None:
        """Drop the core's blocks that are at zero with a dual norm below ``threshold``."""
        kept = np.empty(self.state["n_slots"], np.int64)
        prune(self.catalogue, self.work.core, threshold, kept)
        if self.work.factor and self.state["n_slots"] < len(kept):
            members = self.work.factor.members[: self.state["n_factored"]]
            members[:] = kept[: self.state["n_slots"]].searchsorted(members)

    def start_from(self, coef: Floats) -> None:
        """Move to given coefficients, in the units of X."""
        coef = np.reshape(coef, (-1, self.width))
        in_use = (
            np.add.reduceat(np.abs(coef).sum(axis=1)[self.layout.order], self.layout.starts[:-1])
            > 0
        )
        entrants = np.flatnonzero(in_use & (self.catalogue.since == OUTSIDE))
        self.solve(np.zeros(0), entrants)
        slots = self.work.core.slots[self.n_own : self.state["n_slots"]]
        scaled = coef[slots["column"]] * (slots["scale"] * (slots["size"] > 0))[:, None]
        self.work.core.coef[self.n_own * self.width :][: scaled.size] = scaled.ravel()
        if self.rows.code != QUADRATIC:
            self.state["n_curved"] = 0

    def go_back(self, window: Window, step: int) -> None:
        """Return to a step of the window that failed on some column outside the pool."""
        # A concave penalty resumes from a sound point, as its minimum depends on the way there.
        self.work.core.coef[:] = window.coefs[max(step - 1, 0) if self.state["gamma"] else step]
        self.state["n_solved"] = 0

    def solve(
        self, alphas: Floats, entrants: Ints, blocks: Ints = NO_BLOCKS, scores: Floats = _NO_SCORES
    ) -> tuple[Window, int]:
        """Admit ``entrants``, then solve ``alphas`` on a pool of ``blocks``.

        ``scores`` are the pool's at the last two alphas solved.
        """
        needed = int(self.state["n_slots"]) + len(self.members(entrants))
        if needed > self.state["room"]:
            self._grow(needed)
        self.state["opened"] = self.state["step"] = self.state["begun"] = 0
        count, width, columns = len(alphas), self.width, self.columns
        lines, screen = self.members(blocks).copy(), columns.screen
        if not columns.resident:
            lines, screen = np.arange(len(lines)), columns.screened(lines)
        products = np.empty((width, len(lines)), np.float32)
        n_beyond = self.n_blocks + self.n_own - self.state["n_blocks"] - len(entrants) - len(blocks)
        sizes = [len(blocks), len(lines), int(_LEAST_POOL * len(blocks)) if n_beyond else 0]
        pool = Pool(np.array(sizes), blocks, lines, screen, products, scores[1], scores[0])
        window = Window(
            entrants,
            alphas,
            np.zeros((count, len(self.work.core.coef))),
            np.empty((count, width, len(self.rows.weight))),
            np.zeros((count * width, columns.width), np.float32),
            *np.zeros((3, count)),
        )
        while True:
            core, factor, dual = self.work
            status = advance(
                columns.source,
                self.layout,
                self.catalogue,
                self.rows,
                core,
                pool,
                window,
                factor,
                dual,
            )
            if status == NEEDS_ROOM:
                self._grow(int(self.state["room"]) + self.largest_block)
                coefs = enlarged(window.coefs, count, len(self.work.core.coef))
                window = window._replace(coefs=coefs)
            elif status == NEEDS_SYSTEM:
                self._move(int(self.state["room"]))
            elif status != PAUSED:
                return window, status

    def verify(self, window: Window, products: Singles) -> tuple[int, Ints, Floats]:
        """Return how many steps hold on all columns, the violators of the next, and all scores."""
        scores = np.empty((len(products) // self.width, self.n_blocks))
        violators = np.empty(self.n_blocks, np.int64)
        accepted, count = verify(
            self.columns.source,
            self.layout,
            self.catalogue,
            self.rows,
            self.work.core if self.work.is_whole else self._empty_core(),
            window,
            products,
            scores,
            violators,
        )
        return accepted, violators[:count], scores[: accepted + 1]
