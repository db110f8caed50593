"""One problem's way down its path: windows of alphas, the pool for each, and going back."""

import math
from collections.abc import Generator
from typing import Any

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

type Requests[Result] = Generator[Singles | None, Any, Result]


class Tracer:
    """Drives a `Solver`, and leaves the products with all of X to its caller."""

    def __init__(self, solver: Solver, leader: Tracer | None) -> None:
        self.solver, self.solutions = solver, Solutions(solver)
        self.leader = leader
        self.promise = np.zeros(0)  # How near each block is to entering.
        self.recent = np.zeros((2, 0), np.float32)  # Each block's scores at the last two alphas.
        self.done = 0  # How many alphas are accepted.
        self.horizon = math.inf  # How many are wanted for now.
        self.alpha_max = 0.0
        self.last_alpha = 0.0  # Where the path had to end.
        self.stop_reason: str | None = None
        self._pruned_at = -1
        self._steps: Requests[None] | None = self._run()

    def path(self) -> Path:
        """Return the alphas accepted so far."""
        return self.solutions.path(self.alpha_max, self.stop_reason)

    @property
    def finished(self) -> bool:
        return self._steps is None

    def resume(self, products: Singles | None = None) -> Singles | None:
        """Go on to a window's end, or until residuals need products with X, and return those."""
        assert self._steps
        try:
            return self._steps.send(products)
        except StopIteration:
            self.finish()
            return None

    def finish(self) -> None:
        """Free the working memory now. The steps and this object would keep each other alive."""
        if self._steps:
            self._steps = None
            del self.solver.work, self.promise, self.recent

    def _run(self) -> Requests[None]:
        solver = self.solver
        solver.open()
        self.promise, entrants = np.zeros(solver.n_blocks), solver.unpenalised
        self.recent = np.zeros((2, solver.n_blocks), np.float32)
        if len(entrants) < solver.n_blocks:
            yield from self._find_alpha_max()
            entrants = NO_BLOCKS
        if self.stop_reason:
            return
        solver.state["alpha_max"], solver.state["n_solved"] = self.alpha_max, 0
        alphas, wanted = self._grid()
        if solver.problem.start is not None and solver.n_blocks:
            solver.start_from(solver.problem.start)
        while (done := self.done) < len(alphas) and alphas[done] >= (
            self.leader or self
        ).last_alpha:
            yield None
            window, status, complete = self._solve_window(alphas[done:], entrants)
            solver.rest()
            accepted, entrants = yield from self._check(window, complete)
            if status == TOO_DENSE and not len(entrants):
                wanted[done + accepted - 1] = True  # Even one between those asked for.
            self.solutions.add(window, wanted[done : done + accepted].nonzero()[0])
            self.done += accepted
            if len(entrants):
                solver.go_back(window, accepted)
            elif status != SOLVED:
                self.last_alpha = alphas[self.done - (status == TOO_DENSE)]
                self.stop_reason = _REASONS[status].format(self.last_alpha)
                return

    def _find_alpha_max(self) -> Requests[None]:
        """Fit the unpenalised columns, and score every other block against that fit."""
        window, status = self.solver.solve(np.zeros(1), self.solver.unpenalised)
        if status != SOLVED:
            self.stop_reason = _UNPENALISED_REASONS[status]
            return
        window.alphas[0] = math.inf
        _, largest, scores = self.solver.verify(window, (yield window.directions))
        self.promise = self.recent[:] = scores[0]
        self.alpha_max = float(self.promise[largest].max(initial=0.0))

    def _solve_window(self, alphas: Floats, entrants: Ints) -> tuple[Window, int, bool]:
        """Solve the next few alphas. Also returns whether the core held every block throughout."""
        solver = self.solver
        solver.wake()
        # Nothing leaves on a return to the same alpha, so each has a larger core than the last.
        solver.prune(0.0 if self._pruned_at == self.done else _KEPT_SCORE * alphas[0])
        self._pruned_at = self.done
        outside = solver.catalogue.since == OUTSIDE
        entrants = entrants[outside[entrants]]
        outside[entrants] = False
        n_outside, pool = np.count_nonzero(outside), self._choose_pool(outside)
        count = int(np.count_nonzero(alphas[:_WINDOW_STEPS] >= _WINDOW_SPAN * alphas[0]))
        few_rows = len(solver.columns.X) * solver.width <= 2000
        if len(pool) == n_outside and self.horizon == math.inf and few_rows:
            count = min(3 * _WINDOW_STEPS, len(alphas))
        count = int(min(count, self.horizon - self.done))
        scores = self.recent.take(pool, axis=1).astype(np.float64)
        return *solver.solve(alphas[:count].copy(), entrants, pool, scores), n_outside == 0

    def _check(self, window: Window, complete: bool) -> Requests[tuple[int, Ints]]:
        """Return how many steps hold on all columns, and the worst violators of the next."""
        solved = int(self.solver.state["step"])
        if complete or not solved:
            return solved, NO_BLOCKS
        products = yield window.directions[: solved * self.solver.width]
        accepted, violators, scores = self.solver.verify(window, products)
        rank_blocks(scores, window.alphas, _WINDOW_SPAN, self.promise)
        self.recent[0] = scores[-2] if len(scores) > 1 else self.recent[1]
        self.recent[1] = scores[-1]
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
        size = 3 * (int(state["n_blocks"]) + 110 * math.sqrt(len(outside) / p))
        rank = int(size * max(1, p / 2e4) ** 0.4 * (4 if state["gamma"] else 1))
        if np.count_nonzero(outside) <= rank:
            return outside.nonzero()[0]
        promise = self.promise * outside
        return (promise > np.partition(promise, -rank)[-rank]).nonzero()[0]
