"""Stating linear, quadratic and mixed-integer programs, and running them on HiGHS."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import highspy
import numpy as np
from scipy import sparse

from parsimo.engine.exact.certificate import GAP_TOLERANCE, Stopwatch
from parsimo.engine.exact.program import Polyhedron

Status = highspy.HighsModelStatus


class Model:
    """A program built from named blocks of variables."""

    def __init__(self) -> None:
        self.offset = 0.0
        self.blocks: dict[str, slice] = {}
        self._columns = np.empty((4, 0))  # Low, high, cost and integrality.
        self._rows: list[tuple[dict[str, Any], np.ndarray]] = []

    def add(
        self, name: str, size: int, low: Any = 0.0, high: Any = np.inf, cost: Any = 0.0
    ) -> None:
        """Add continuous variables."""
        start = self._columns.shape[1]
        self.blocks[name] = slice(start, start + size)
        added = [np.broadcast_to(value, size) for value in (low, high, cost, 0.0)]
        self._columns = np.hstack([self._columns, added])

    def add_binary(self, name: str, size: int, high: Any = 1.0, cost: Any = 0.0) -> None:
        """Add variables that are 0 or 1."""
        self.add(name, size, 0.0, high, cost)
        self._columns[3, self.blocks[name]] = 1.0

    def add_region(self, region: Polyhedron, cost: Any = 0.0) -> None:
        """Add the block ``x``, confined to a polyhedron."""
        self.add("x", len(region.low), region.low, region.high, cost)
        self.require({"x": region.matrix}, region.row_low, region.row_high)

    def add_signs(self, which: np.ndarray, high: Any = np.inf) -> None:
        """Add the blocks ``plus`` and ``minus``, whose difference is ``x[which]``."""
        self.add("plus", len(which), high=high)
        self.add("minus", len(which), high=high)
        picked = selector(which, self.blocks["x"].stop)
        self.require({"x": picked, "plus": -1.0, "minus": 1.0}, 0.0, 0.0)

    def require(self, terms: dict[str, Any], low: Any = -np.inf, high: Any = np.inf) -> None:
        """Bound a sum of blocks, each times a matrix, a diagonal or a number."""
        name, factor = next(iter(terms.items()))
        count = factor.shape[0] if np.ndim(factor) == 2 else len(self.positions(name))
        self._rows.append((terms, np.array([np.broadcast_to(side, count) for side in (low, high)])))

    def load(self) -> highspy.Highs:
        """Return a silent solver that holds the program."""
        matrix = sparse.vstack([self._matrix(terms) for terms, _ in self._rows], format="csc")
        program = highspy.HighsLp()
        program.num_row_, program.num_col_ = matrix.shape
        program.col_lower_, program.col_upper_, program.col_cost_, integral = self._columns
        program.row_lower_, program.row_upper_ = np.hstack([limits for _, limits in self._rows])
        program.offset_ = self.offset
        stored = program.a_matrix_
        stored.start_, stored.index_, stored.value_ = matrix.indptr, matrix.indices, matrix.data
        if integral.any():
            program.integrality_ = [highspy.HighsVarType(int(kind)) for kind in integral]
        solver = highspy.Highs()
        solver.silent()
        solver.passModel(program)
        return solver

    def positions(self, name: str) -> np.ndarray:
        """Return where a block's variables are."""
        return np.arange(self.blocks[name].start, self.blocks[name].stop, dtype=np.int32)

    def _matrix(self, terms: dict[str, Any]) -> sparse.csr_array:
        total = None
        for name, factor in terms.items():
            positions = self.positions(name)
            if np.ndim(factor) < 2:
                factor = sparse.diags_array(np.broadcast_to(factor, len(positions)).astype(float))
            term = sparse.csr_array(factor) @ selector(positions, self._columns.shape[1])
            total = term if total is None else total + term
        return total


def selector(which: np.ndarray, size: int) -> sparse.csr_array:
    """Return the matrix that picks some entries of a vector."""
    count = len(which)
    return sparse.csr_array((np.ones(count), which, np.arange(count + 1)), shape=(count, size))


class LinearProbe:
    """Minimises one linear function after another over a polyhedron."""

    def __init__(self, region: Polyhedron) -> None:
        model = Model()
        model.add_region(region)
        self._solver, self._positions = model.load(), model.positions("x")

    def lowest(self, cost: np.ndarray) -> np.ndarray | None:
        """Return a minimiser, or None if none is found."""
        self._solver.changeColsCost(len(cost), self._positions, cost)
        self._solver.run()
        if self._solver.getModelStatus() != Status.kOptimal:
            return None
        return np.array(self._solver.getSolution().col_value)


class Outcome(NamedTuple):
    """What a mixed-integer solve found, on the solver's own word."""

    x: np.ndarray | None
    bound: float
    reason: str


def solve_mixed(
    model: Model, start: dict[str, np.ndarray], watch: Stopwatch, report: Callable[[float], None]
) -> Outcome:
    """Solve from given values of the binary blocks, and ``report`` the bound as it rises."""
    solver = model.load()
    solver.setOptionValue("time_limit", max(watch.left(), 1e-3))
    solver.setOptionValue("mip_rel_gap", GAP_TOLERANCE / 2)
    solver.setOptionValue("mip_abs_gap", 0.0)
    positions = np.concatenate([model.positions(name) for name in start])
    solver.setSolution(len(positions), positions, np.concatenate([*start.values()], dtype=float))
    interrupted, highest = False, -np.inf

    def check_in(event: Any) -> None:
        nonlocal highest
        if event.data_out.mip_dual_bound > highest:
            highest = event.data_out.mip_dual_bound
            report(highest)
        event.data_in.user_interrupt = interrupted

    solver.cbMipInterrupt.subscribe(check_in)
    with ThreadPoolExecutor(1) as thread:  # Only the main thread, left free, hears Ctrl-C.
        try:
            run = thread.submit(solver.run)
            while not wait([run], timeout=0.1).done:
                pass
            run.result()
        except KeyboardInterrupt:
            interrupted = True
    reasons = {Status.kOptimal: "optimal", Status.kTimeLimit: "time_limit"}
    reason = "interrupted" if interrupted else reasons.get(solver.getModelStatus(), "inexact")
    solution = solver.getSolution()
    x = np.array(solution.col_value)[model.blocks["x"]] if solution.value_valid else None
    return Outcome(x, -np.inf if reason == "inexact" else solver.getInfo().mip_dual_bound, reason)
