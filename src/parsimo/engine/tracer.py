"""One problem's way down its path: windows of alphas, the pool for each, and going back."""

import math
from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Numbers, Singles
from parsimo.engine.problem import TOO_MANY_COLUMNS, Path, default_ratios
from parsimo.engine.screening import rank_blocks
from parsimo.engine.solutions import Solutions
from parsimo.engine.solver import NO_BLOCKS, Solver
from parsimo.engine.state import OUTSIDE, SATURATED, SOLVED, TOO_DENSE, UNCONVERGED, Window

_LONGEST_STEP = 0.6  # Alphas further apart than this ratio get unreported ones between them.
_WINDOW_STEPS = 15
_WINDOW_SPAN = 0.5  # A window ends at about this share of its first alpha.
_KEPT_SCORE = 0.93  # A zero block stays in the core if it is this near to entering.
_MOST_ENTRANTS = 200
_REASONS = {
    UNCONVERGED: "the solver did not reach the tolerance at alpha = {:.3g}",
    SATURATED: "at alpha = {:.3g} the fit is perfect, so the coefficients grow without bound",
    TOO_DENSE: "at alpha = {:.3g} " + TOO_MANY_COLUMNS,
}
_UNPENALISED_REASONS = {
    UNCONVERGED: "the fit of the unpenalised columns did not reach the tolerance",
    SATURATED: "the unpenalised columns alone fit perfectly, so they grow without bound",
}

Result = TypeVar("Result")
Requests: TypeAlias = Generator[Singles | None, Any, Result]


class Tracer:
    """Drives a `Solver`, and leaves the products with all of X to its caller."""

    def __init__(self, solver: Solver, patient: bool, leader: "Tracer | None") -> None:
        self.solver, self.solutions = solver, Solutions(solver)
        self.patient = patient  # Nobody looks at the path until it is whole.
        self.leader = leader
        self.promise = np.zeros(0)  # How near each block is to entering.
        self.alpha_max = 0.0
        self.last_alpha = 0.0  # Where the path had to end.
        self.stop_reason: str | None = None

    def path(self) -> Path:
        """Return the alphas accepted so far."""
        return self.solutions.path(self.alpha_max, self.stop_reason)

    def run(self) -> Requests[None]:
        """Yield each window's residuals and receive their products, or None if none are needed."""
        solver = self.solver
        self.promise, entrants = np.zeros(solver.n_blocks), solver.unpenalised
        if len(entrants) < solver.n_blocks:
            yield from self._find_alpha_max()
            entrants = NO_BLOCKS
        if self.stop_reason:
            return
        solver.state["alpha_max"], solver.state["n_solved"] = self.alpha_max, 0
        alphas, wanted = self._grid()
        if solver.problem.start is not None and solver.n_blocks:
            solver.start_from(solver.problem.start)
        done = 0
        while done < len(alphas) and alphas[done] >= (self.leader or self).last_alpha:
            window, status, complete = self._solve_window(alphas[done:], entrants)
            accepted, entrants = yield from self._check(window, complete)
            if status == TOO_DENSE and not len(entrants):
                wanted[done + accepted - 1] = True  # Even one between those asked for.
            self.solutions.add(window, wanted[done : done + accepted].nonzero()[0])
            done += accepted
            if len(entrants):
                solver.go_back(window, accepted)
            elif status != SOLVED:
                self.last_alpha = alphas[done - (status == TOO_DENSE)]
                self.stop_reason = _REASONS[status].format(self.last_alpha)
                return

    def _find_alpha_max(self) -> Requests[None]:
        """Fit the unpenalised columns, and score every other block against that fit."""
        window, status = self.solver.solve(np.zeros(2), NO_BLOCKS, self.solver.unpenalised)
        if status != SOLVED:
            self.stop_reason = _UNPENALISED_REASONS[status]
            return
        window.alphas[0] = math.inf
        _, largest, scores = self.solver.verify(window, (yield window.directions))
        self.promise = scores[0]
        self.alpha_max = float(self.promise[largest].max(initial=0.0))

    def _solve_window(self, alphas: Floats, entrants: Ints) -> tuple[Window, int, bool]:
        """Solve the next few alphas. Also returns whether the core held every block throughout."""
        solver = self.solver
        # Nothing leaves after going back, so each return has a larger core than the last.
        solver.prune(0.0 if len(entrants) else _KEPT_SCORE * alphas[0])
        outside = solver.catalogue.since == OUTSIDE
        entrants = entrants[outside[entrants]]
        outside[entrants] = False
        n_outside, pool = np.count_nonzero(outside), self._choose_pool(outside)
        count = int(np.count_nonzero(alphas[:_WINDOW_STEPS] >= _WINDOW_SPAN * alphas[0]))
        few_rows = len(solver.columns.X) * solver.width <= 2000
        if len(pool) == n_outside and self.patient and few_rows:
            count = min(3 * _WINDOW_STEPS, len(alphas))
        run = np.append(alphas[:count], alphas[min(count, len(alphas) - 1)])
        return *solver.solve(run, pool, entrants), n_outside == 0

    def _check(self, window: Window, complete: bool) -> Requests[tuple[int, Ints]]:
        """Return how many steps hold on all columns, and the worst violators of the next."""
        solved = int(self.solver.state["step"])
        if complete or not solved:
            yield None
            return solved, NO_BLOCKS
        products = yield window.directions[: solved * self.solver.width]
        accepted, violators, scores = self.solver.verify(window, products)
        rank_blocks(scores, window.alphas, _WINDOW_SPAN, self.promise)
        if len(violators) > _MOST_ENTRANTS:
            violators = violators[np.argsort(-scores[-1, violators])[:_MOST_ENTRANTS]]
        return accepted, violators

    def _grid(self) -> tuple[Floats, Numbers]:
        """Return the alphas to solve, and which of them the caller asked for."""
        problem = self.solver.problem
        given = (
            default_ratios(self.solver.columns.X.shape)
            if problem.alphas is None
            else problem.alphas
        )
        asked = np.array(given, np.float64, ndmin=1)
        if problem.relative or problem.alphas is None:
            asked *= (self.leader or self).alpha_max
        if not len(asked):
            return asked, asked > 0
        ends = np.maximum(asked, np.where(asked > 0, 0.0, 1e-2 * self.alpha_max))
        starts = np.minimum(np.append(self.alpha_max, ends[:-1]), self.alpha_max)
        if problem.start is not None:
            starts[0] = 0.0
        # A concave path is followed closely, so that one alpha alone ends where a path would.
        longest = 0.85 if self.solver.state["gamma"] else _LONGEST_STEP
        places, between = [], []
        for k in np.flatnonzero(ends < longest * starts):
            count = math.ceil(math.log(ends[k] / starts[k]) / math.log(math.sqrt(longest)))
            between += list(starts[k] * (ends[k] / starts[k]) ** (np.arange(1, count) / count))
            places += [k] * (count - 1)
        wanted = np.ones(len(asked), dtype=bool)
        if not places:
            return asked, wanted
        return np.insert(asked, places, between), np.insert(wanted, places, False)

    def _choose_pool(self, outside: Numbers) -> Ints:
        """Return the most promising blocks outside the core."""
        state, p = self.solver.state, max(len(self.solver.layout.order), 1)
        # Blocks enter in proportion to the core; more so if X is wide or the penalty concave.
        size = 1.6 * (int(state["n_blocks"]) + 110 * math.sqrt(len(outside) / p))
        rank = int(size * max(1, p / 2e4) ** 0.4 * (4 if state["gamma"] else 1))
        if np.count_nonzero(outside) <= rank:
            return outside.nonzero()[0]
        promise = self.promise * outside
        return (promise > np.partition(promise, -rank)[-rank]).nonzero()[0]
