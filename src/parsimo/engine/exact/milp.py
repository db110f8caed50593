"""Solving the general problem on HiGHS, and checking the answer against the data."""

import numpy as np

from parsimo.engine.exact.certificate import Certificate, Solution, Stopwatch, certify
from parsimo.engine.exact.chord_model import chord_model
from parsimo.engine.exact.convex import WeightedLasso
from parsimo.engine.exact.extent import Extent, least_loss
from parsimo.engine.exact.highs import solve_mixed
from parsimo.engine.exact.kkt_model import stationarity_model
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.program import Program
from parsimo.engine.exact.proof import ProofSettings

# In units of the penalty's level. A larger big-M leaks through the integrality tolerance.
_LARGEST_REACH = 1e5
_MOST_REFINEMENTS = 30


def prove_by_milp(
    program: Program, penalty: Concave, start: np.ndarray, settings: ProofSettings, watch: Stopwatch
) -> Solution:
    """Improve on a feasible stationary point where that is possible, and bound the minimum."""
    watch.restart()
    search = _Search(program, penalty, start, settings, watch)
    try:
        reason = search.run()
    except KeyboardInterrupt:
        reason = "interrupted"
    except ArithmeticError:
        reason = "inexact"
    except _Unbounded:
        reason = "out_of_reach"
    certificate = search.certificate(reason)
    watch.record(certificate.objective, certificate.lower_bound, certificate.scope == "box")
    return Solution(search.best * penalty.level, certificate, watch.trace(certificate.scope))


class _Search:
    """Works in units of the penalty's level, and reports in the caller's."""

    def __init__(
        self,
        program: Program,
        penalty: Concave,
        start: np.ndarray,
        settings: ProofSettings,
        watch: Stopwatch,
    ) -> None:
        self.unit, self.settings, self.watch = penalty.level, settings, watch
        self.program, self.penalty = program.in_units_of(self.unit), penalty.at(1.0)
        self.best, self.region = start / self.unit, self.program.region
        self.global_floor = self.floor = self.bound = least_loss(self.program, self.region)
        self.box: float | None = None
        self.boxed = np.empty(0, int)

    @property
    def value(self) -> float:
        return self.program.objective(self.best, self.penalty)

    def certificate(self, reason: str) -> Certificate:
        square = self.unit**2
        if self.box is not None and np.isfinite(self.global_floor):
            floor = self.global_floor * square
            outright = certify(self.value * square, floor, reason, floor=floor)
            if outright.status == "optimal":
                return outright
        return certify(
            self.value * square,
            (self.bound if self.box is None else self.global_floor) * square,
            reason,
            floor=self.floor * square,
            box=self.box and self.box * self.unit,
            box_bound=self.bound * square,
            largest=np.abs(self.best[self.boxed]).max(initial=0.0) * self.unit,
        )

    def run(self) -> str:
        self._record(self.bound)
        extent, reach = self._enclose()
        if reach.max(initial=0.0) > _LARGEST_REACH:
            return "inexact"
        shift = min(self.floor, 0.0)  # The solver's relative gap must be the certificate's.
        arguments, points = (self.program, self.penalty, self.region), list[np.ndarray]()
        for _ in range(_MOST_REFINEMENTS):
            if self.program.Q.nnz:
                model, start = stationarity_model(*arguments, extent, reach, self.best)
            else:
                model, start = chord_model(*arguments, reach, points, self.best)
            model.offset -= shift
            found = solve_mixed(model, start, self.watch, lambda b: self._record(b + shift))
            if found.x is not None:
                points += [self.best, found.x]
                self._consider(found.x)
            if found.bound + shift > self.value + 1e-5 * (self.value - shift):
                self.watch.forget()  # The data refute the solver, so none of its bounds counts.
                self.bound = self.floor
                return "inexact"
            self.bound = max(self.bound, found.bound + shift)
            closed = self.certificate(found.reason).status == "optimal"
            if closed or found.reason != "optimal" or self.program.Q.nnz:
                return found.reason
        return "inexact"

    def _enclose(self) -> tuple[Extent, np.ndarray]:
        """Bound the variables that need it, by a box if the data do not."""
        program, penalised = self.program, self.program.penalised
        needed = np.arange(len(program.q)) if program.Q.nnz else penalised
        extent = Extent.below(self.value, program, self.region)
        reach = np.zeros(len(program.q))
        reach[needed] = extent.reach(needed)
        loose = (reach > _LARGEST_REACH) | np.isinf(extent.floor)
        if self.settings.scope == "global" and loose.any():
            raise _Unbounded
        loose[penalised] |= self.settings.scope == "box"
        if loose.any():
            self.boxed = np.flatnonzero(loose)
            self.box = self.settings.box_around(
                self.best[np.union1d(self.boxed, penalised)], self.penalty
            )
            limit = np.where(loose, self.box, np.inf)
            low, high = np.fmax(self.region.low, -limit), np.fmin(self.region.high, limit)
            self.region = self.region._replace(low=low, high=high)
            extent = Extent.below(self.value, program, self.region)
            self.floor = self.bound = extent.floor
            reach[penalised] = extent.reach(penalised)
        return extent, reach[penalised]

    def _consider(self, x: np.ndarray) -> None:
        """Keep a solver's point, cleared of its tolerances, if the data show that it is better."""
        weights = self.penalty.slopes(x[self.program.penalised])
        polished = WeightedLasso(self.program, 1.0).descend(self.penalty, weights)
        tidied = np.where(np.abs(x) < 1e-6, 0.0, x).clip(self.region.low, self.region.high)
        for point in (polished, tidied):
            margin = 1e-6 * (self.value - self.floor) if point is tidied else 0.0
            if point is None or not self.program.region.contains(point):
                continue
            if self.program.objective(point, self.penalty) < self.value - margin:
                self.best = point

    def _record(self, bound: float) -> None:
        self.watch.record(self.value * self.unit**2, bound * self.unit**2, self.box is not None)


class _Unbounded(Exception):
    """No valid big-M exists, and the user will not have a box."""
