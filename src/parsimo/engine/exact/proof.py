"""The proof: rounds of branch-and-bound at rising cutoffs, and the decision to give up.

A finished round proves its cutoff, so a proof that is stopped still has a useful bound. Every
decision but the time limit itself rests on counted work, and is the same in every run.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from parsimo.engine.exact.certificate import Solution, Stopwatch, certify
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.heuristic import polish
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.searcher import OutOfTime, Searcher

MOST_CELLS = 2.5e7  # The proof holds the columns in double precision.
_WORK_PER_SECOND = 8e9  # Of a recent core. It converts the time limit into a budget of work.
_CONSOLATION = 0.03  # The share of the budget that even a hopeless proof gets, for its bound.
_GROWTH = 3.0  # Each round should take this many times the work of the last.
_SMALL_WORK, _LARGE_WORK = 2e7, 1e11


@dataclass(frozen=True)
class ProofSettings:
    """What to prove.

    Attributes
    ----------
    scope : {"auto", "global", "box"}
        ``"auto"`` settles for a box only where that is proved and the global minimum is not.
    box_factor : float
        The box's half-width, as a multiple of the largest coefficient or the knee.
    give_up : bool
        Whether to stop early when the gap plainly cannot close in time.
    """

    scope: str = "auto"
    box_factor: float = 1.5
    give_up: bool = True

    def box_around(self, coef: np.ndarray, penalty: Concave) -> float:
        """Return the half-width of the box for a point."""
        return self.box_factor * max(penalty.knee, float(np.abs(coef).max(initial=0.0)))


def prove(
    design: Design, penalty: Concave, start: np.ndarray, settings: ProofSettings, watch: Stopwatch
) -> Solution:
    """Improve on a point where that is possible, and bound the minimum from below."""
    _load_kernels()
    watch.restart()
    return _Proof(design, penalty, start, settings, watch).run()


@cache
def _load_kernels() -> None:
    """Solve a toy problem, so that the clock never runs during compilation."""
    design = Design(np.eye(2), np.ones(2), np.empty(0, int), fit_intercept=False)
    penalty = Concave.of(0.1, 3.0, 0.0)
    searcher = Searcher(design, penalty, polish(design, penalty, np.zeros(2)), Stopwatch(np.inf))
    searcher.begin(None)
    searcher.bound_root(_SMALL_WORK)


class _Proof:
    def __init__(
        self,
        design: Design,
        penalty: Concave,
        start: np.ndarray,
        settings: ProofSettings,
        watch: Stopwatch,
    ) -> None:
        self.design, self.penalty, self.start = design, penalty, start
        self.settings, self.watch = settings, watch
        self.budget = watch.limit * _WORK_PER_SECOND
        self.consolation = float(np.clip(_CONSOLATION * self.budget, 2 * _SMALL_WORK, _LARGE_WORK))
        self.schedules: dict[str, _Schedule] = {}
        self.searcher: Searcher | None = None
        self.bounds = {"global": 0.0, "box": 0.0}
        self.box: float | None = None
        self.box_closed = False

    def run(self) -> Solution:
        self.watch.record(self.design.objective(self.start, self.penalty), 0.0, False)
        try:
            reason = self._search()
        except OutOfTime:
            reason = "time_limit"
        except KeyboardInterrupt:
            reason = "interrupted"
        coef = self.searcher.best[0] if self.searcher else self.start
        value = self.design.objective(coef, self.penalty)
        certificate = certify(value, self.bounds["global"], reason)
        if certificate.status != "optimal" and (self.box_closed or self.settings.scope == "box"):
            box = self.box or self.settings.box_around(coef, self.penalty)
            certificate = certify(
                value,
                self.bounds["global"],
                reason,
                box=box,
                box_bound=self.bounds["box"],
                largest=float(abs(coef).max()),
            )
        self.watch.record(value, certificate.lower_bound, certificate.scope == "box")
        return Solution(coef, certificate, self.watch.trace(certificate.scope))

    def _search(self) -> str:
        if len(self.design.candidates) * self.design.n_rows > MOST_CELLS:
            return "out_of_reach"
        searcher = self.searcher = Searcher(self.design, self.penalty, self.start, self.watch)
        if not len(searcher.splitter.members) or searcher.best[1] == 0:
            self.bounds["global"] = searcher.best[1]
            return "optimal"
        scope, reason = self.settings.scope, "out_of_reach"
        if not searcher.singular and scope != "box":
            return self._close_gap(searcher, None, np.inf)
        wants_global = scope != "box" and searcher.can_project
        if wants_global:  # A short try first, which leaves a global bound whatever follows.
            reason = self._close_gap(searcher, None, self.consolation)
        if scope != "global" and reason != "optimal":
            reason = self._close_box(searcher)
        if wants_global and self.bounds["global"] < searcher.goal:
            return self._close_gap(searcher, None, self.budget / 2 if self.box_closed else np.inf)
        return reason

    def _close_box(self, searcher: Searcher) -> str:
        """Prove the best point within a box, which is widened whenever that point reaches it."""
        while True:
            self.bounds["box"], self.box_closed = 0.0, False
            self.schedules.pop("box", None)
            self.box = self.settings.box_around(searcher.best[0], self.penalty)
            reason = self._close_gap(searcher, self.box, np.inf)
            self.box_closed = reason == "optimal"
            if not self.box_closed or np.abs(searcher.best[0]).max() < self.box:
                return reason

    def _close_gap(self, searcher: Searcher, box: float | None, work_limit: float) -> str:
        """Raise the bound of one scope as far as is worthwhile. Return why that ended."""
        scope = "global" if box is None else "box"
        searcher.begin(box)
        if scope not in self.schedules:
            counting = box is None and not searcher.splitter.split.moved.any()
            if not counting:
                root = searcher.bound_root(min(self.consolation, _WORK_PER_SECOND / 2))
                self._raise(searcher, scope, root)
            self.schedules[scope] = _Schedule(self.bounds[scope], counting * self.penalty.ceiling)
        schedule = self.schedules[scope]
        while self.bounds[scope] < searcher.goal:
            if _GROWTH * schedule.last_work > searcher.splitter.refinement_work:
                searcher.refine()
            hopeless = self._is_hopeless(schedule, searcher.goal)
            allowance = min(work_limit, self.consolation if hopeless else np.inf) - schedule.spent
            if allowance <= schedule.last_work:
                return "out_of_reach"
            cutoff, before = schedule.next_cutoff(searcher.goal), searcher.work
            bound = searcher.prove(cutoff, min(allowance, schedule.patience))
            schedule.learn(cutoff, searcher.work - before, finished=bound is not None)
            if bound is not None:
                self._raise(searcher, scope, bound)
                if bound < min(cutoff, searcher.goal):
                    return "inexact"
        return "optimal"

    def _is_hopeless(self, schedule: _Schedule, goal: float) -> bool:
        """Say whether the forecast far exceeds the budget. An early one must do so by more."""
        margin = 30.0 if schedule.spent < self.budget / 10 else 4.0
        return self.settings.give_up and schedule.forecast(goal) > margin * self.budget

    def _raise(self, searcher: Searcher, scope: str, bound: float) -> None:
        self.bounds[scope] = max(self.bounds[scope], bound)
        self.watch.record(searcher.best[1], self.bounds[scope], scope == "box")


class _Schedule:
    """Chooses each cutoff from how fast the work has grown, and forecasts the work to the end.

    With a ``quantum``, the penalty's ceiling, work jumps at its multiples: each lets one more
    coefficient be any size. Cutoffs then stop just short of them.
    """

    def __init__(self, bound: float, quantum: float) -> None:
        self.bound, self.quantum = bound, quantum
        self.spent, self.last_work, self.patience = 0.0, 0.0, _SMALL_WORK
        self._step, self._rate = np.inf, 0.0  # The rate is that of log(work) against the cutoff.

    def next_cutoff(self, goal: float) -> float:
        if self._step == np.inf:  # Most small problems end here, in a single round.
            return goal
        if self.quantum:
            return min(
                (math.floor(self.bound / self.quantum + 1e-6) + 1 - 1e-9) * self.quantum, goal
            )
        return goal if self.bound + 1.4 * self._step >= goal else self.bound + self._step

    def learn(self, cutoff: float, work: float, finished: bool) -> None:
        rise = cutoff - self.bound
        self.spent += work
        if self.last_work:
            rate = max(math.log(work / self.last_work), 0.1) / rise
            self._rate = rate if finished else max(rate, self._rate)
        if finished:
            wanted = math.log(_GROWTH) / self._rate if self._rate else rise
            self._step = min(max(wanted, rise / 2), 2 * rise)
            self.bound, self.last_work = cutoff, work
            self.patience = max(_GROWTH**3 * work, _SMALL_WORK)
        else:
            self._step = rise / (2 if self.last_work else 5)
            self.patience *= _GROWTH if self.quantum else 1.5

    def forecast(self, goal: float) -> float:
        return self.last_work * math.exp(min(self._rate * (goal - self.bound), 100.0))
