"""One problem's way down its path: windows of alphas, the pool for each, and going back."""

import math
from collections.abc import Generator

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Singles
from parsimo.engine.problem import TOO_MANY_COLUMNS, Path, default_ratios
from parsimo.engine.solutions import Solutions
from parsimo.engine.solver import NO_BLOCKS, Solver
from parsimo.engine.state import OUTSIDE, SATURATED, SOLVED, TOO_DENSE, UNCONVERGED

_LONGEST_STEP = 0.6  # Alphas further apart than this ratio get unreported ones between them.
_WINDOW_STEPS = 12
_WINDOW_SPAN = 0.55  # A window ends at about this share of its first alpha.
_KEPT_SCORE = 0.93  # A zero block stays in the core if it is this near to entering.
_MOST_ENTRANTS = 200
_REASONS = {
    UNCONVERGED: "the solver did not reach the tolerance at alpha = {:.3g}",
    SATURATED: "at alpha = {:.3g} the fit is perfect, so the coefficients grow without bound",
    TOO_DENSE: "at alpha = {:.3g} " + TOO_MANY_COLUMNS,
}


class Tracer:
    """Drives a `Solver`, and leaves the products with all of X to its caller."""

    def __init__(self, solver: Solver, patient: bool, leader: "Tracer | None") -> None:
        self.solver, self.solutions = solver, Solutions(solver)
        self.patient = patient  # Nobody looks at the path until it is whole.
        self.leader = leader
        self.alpha_max = 0.0
        self.last_alpha = 0.0  # Where the path had to end.
        self.stop_reason: str | None = None

    def path(self) -> Path:
        """Return the alphas accepted so far."""
        return self.solutions.path(self.alpha_max, self.stop_reason)

    def run(self) -> Generator[Singles | None, Singles | None, None]:
        """Yield each window's residuals and receive their products, or None if none are needed."""
        solver, state = self.solver, self.solver.state
        promise = np.zeros(solver.n_blocks)
        if len(solver.unpenalised) < solver.n_blocks:
            window, status = solver.solve(np.zeros(2), NO_BLOCKS)
            if status != SOLVED:
                self.stop_reason = _REASONS[status].format(math.inf)
                return
            window.alphas[0] = math.inf
            products = yield window.directions
            assert products is not None
            _, largest, scores = solver.verify(window, products)
            promise = scores[0]
            self.alpha_max = float(promise[largest].max(initial=0.0))
        state["alpha_max"], state["n_solved"] = self.alpha_max, 0
        alphas, wanted = self._grid()
        if solver.problem.start is not None and solver.n_blocks:
            solver.start_from(solver.problem.start)
        ahead, done, entrants = np.append(alphas, alphas[-1:]), 0, NO_BLOCKS
        while done < len(alphas) and alphas[done] >= (self.leader or self).last_alpha:
            # Nothing leaves after going back, so each return has a larger core than the last.
            solver.prune(0.0 if len(entrants) else _KEPT_SCORE * alphas[done])
            solver.prepare(entrants[solver.catalogue.since[entrants] == OUTSIDE])
            pool, whole = self._choose_pool(promise)
            end = self._window_end(alphas, done, whole)
            needs_check = state["n_blocks"] - solver.n_own < solver.n_blocks
            window, status = solver.solve(ahead[done : end + 1], pool)
            accepted, entrants = int(state["step"]), NO_BLOCKS
            products = None
            if needs_check and accepted:
                products = yield window.directions[: accepted * solver.width]
            if products is not None:
                accepted, entrants, scores = solver.verify(window, products)
                promise = _promise(scores, window.alphas)
                entrants = entrants[np.argsort(-scores[-1, entrants])[:_MOST_ENTRANTS]]
            if status == TOO_DENSE and not len(entrants):
                wanted[done + accepted - 1] = True  # Even one between those asked for.
            self.solutions.add(window, np.flatnonzero(wanted[done : done + accepted]))
            done += accepted
            if len(entrants):
                # A concave penalty resumes from a sound point, as its minimum depends on the way.
                back = max(accepted - 1, 0) if state["gamma"] else accepted
                solver.work.core.coef[:] = window.coefs[back]
                state["n_solved"] = 0
            elif status != SOLVED:
                self.last_alpha = alphas[done - (status == TOO_DENSE)]
                self.stop_reason = _REASONS[status].format(self.last_alpha)
                return
            if products is None and not self.patient:
                yield None

    def _grid(self) -> tuple[Floats, np.ndarray]:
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

    def _choose_pool(self, promise: Floats) -> tuple[Ints, bool]:
        """Return the most promising blocks outside the core, and whether that is all of them."""
        solver, state = self.solver, self.solver.state
        outside = solver.catalogue.since == OUTSIDE
        p = len(solver.layout.order)
        mean_size = p / max(solver.n_blocks, 1)
        size = 2.0 * (state["n_blocks"] + 150 / math.sqrt(mean_size or 1)) * max(1, p / 2e4) ** 0.4
        size = int(size * (4 if state["gamma"] else 1))
        left_out = np.count_nonzero(outside) - size
        if left_out <= 0:
            return np.flatnonzero(outside), True
        promise = np.where(outside, promise, -1.0)
        bar = np.partition(promise, -size)[-size]
        return np.flatnonzero(promise > bar), False

    def _window_end(self, alphas: Floats, first: int, whole: bool) -> int:
        small = len(self.solver.columns.X) * self.solver.width <= 2000
        if whole and self.patient and small:
            return min(first + 3 * _WINDOW_STEPS, len(alphas))
        run = alphas[first : first + _WINDOW_STEPS]
        return first + max(1, int(np.count_nonzero(run >= _WINDOW_SPAN * run[0])))


def _promise(scores: Floats, alphas: Floats) -> Floats:
    """Rank blocks by the larger of their last score and where it heads, both relative to alpha."""
    last = len(scores) - 1
    earlier = max(last - 4, 0)
    if not 0 < alphas[last] < alphas[earlier]:
        return scores[last]
    ahead = 0.5 * math.log(_WINDOW_SPAN) / math.log(alphas[last] / alphas[earlier])
    rise = scores[last] - scores[earlier] * (alphas[last] / alphas[earlier])
    return scores[last] + min(ahead, 3.0) * np.maximum(rise, 0.0)
