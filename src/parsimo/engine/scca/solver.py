"""Growing the working sets until no zero weight violates optimality.

Several searches advance in lockstep, so that one pass over X serves every start and penalty.
"""

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.scca.columns import chunks, standardize
from parsimo.engine.scca.penalty import Penalty
from parsimo.engine.scca.starts import SparseWeights, stack_tasks
from parsimo.engine.scca.working_set import Problem, Solution, WorkingSet

LARGEST_SUPPORT = 2000
_FEWEST_ADMITTED = 50
_ROUGH_TOL, _ROUGH_PASSES = 1e-2, 3
_PASSES = 60
_ALTERNATIONS = 500


def solve(problems: list[Problem], starts: list[SparseWeights], tol: float) -> list[Solution]:
    """Solve problems that differ in their penalties alone.

    Every start is followed roughly. Each task then takes the start that served it best, and that
    one is followed until the weights move less than ``tol`` and no zero weight violates by more.
    """
    rough = [[_Search(problem, _begin(problem, u)) for u in starts] for problem in problems]
    _run([search for searches in rough for search in searches], _ROUGH_TOL, _ROUGH_PASSES)
    searches = [_best_of(searches) for searches in rough]
    _run(searches, tol, _PASSES)
    return [search.solution for search in searches]


def prune(problem: Problem, solution: Solution, allowance: int, free: Ints, tol: float) -> Solution:
    """Drop the weakest features, refitting the rest, until few enough lie outside ``free``."""
    while True:
        u = solution.u.support()
        counted = np.flatnonzero(~np.isin(u.features, free))
        if len(counted) <= allowance:
            return solution
        # Relative to each task's largest, so that no task loses everything before it must.
        relative = np.abs(u.values) / np.maximum(np.abs(u.values).max(axis=1)[:, None], 1e-300)
        weakest = counted[np.argsort(np.linalg.norm(relative, axis=0)[counted], kind="stable")]
        kept = np.delete(u.features, weakest[: (len(counted) - allowance + 2) // 3])
        search = _Search(problem, _restart(problem, SparseWeights(kept, u.on(kept)), solution))
        _run([search], tol, _PASSES, closed=True)
        solution = search.solution


def is_full(solution: Solution) -> bool:
    """Tell whether a side has so many features in use that its working set may grow no more."""
    return any(len(w.support().features) >= LARGEST_SUPPORT for w in (solution.u, solution.v))


class _Search:
    """One solution on its way to optimality."""

    def __init__(self, problem: Problem, solution: Solution) -> None:
        self.problem, self.solution = problem, solution
        self._working_set: WorkingSet | None = None
        self.n_admitted = 0

    @property
    def working_set(self) -> WorkingSet:
        if self._working_set is None:
            self._working_set = WorkingSet(self.problem, self.solution)
        return self._working_set

    def admit(self, on_x: SparseWeights | None, on_traits: Floats, tol: float, shed: bool) -> None:
        """Add the worst violators. Zeros leave only while ``shed``, so that this cannot cycle."""
        problem, solution = self.problem, self.solution
        on_y = SparseWeights(np.arange(on_traits.shape[1]), on_traits)
        new_y = _violators(problem.y_penalty, solution.v, on_y, tol)
        new_x = new_y[:0] if on_x is None else _violators(problem.x_penalty, solution.u, on_x, tol)
        self.n_admitted = len(new_x) + len(new_y)
        if self.n_admitted:
            solution.u = _extend(solution.u, new_x, shed and on_x is not None)
            solution.v = _extend(solution.v, new_y, shed)
            self._working_set = None


def _run(searches: list[_Search], tol: float, passes: int, closed: bool = False) -> None:
    """Alternate on the working sets and enlarge them. ``closed`` admits no further feature."""
    for done in range(passes):
        rested = []
        for search in searches:
            rough = search.n_admitted > 5 or tol >= _ROUGH_TOL
            precision, rounds = (max(tol, 1e-3), 4) if rough else (tol, _ALTERNATIONS)
            rested.append((search.working_set.alternate(precision, rounds), precision == tol))
        if done == passes - 1 and tol >= _ROUGH_TOL:
            return
        residuals, on_traits = zip(*(s.working_set.pulls() for s in searches), strict=True)
        on_x = [None] * len(searches) if closed else _pass_over_x(searches, residuals)
        unfinished = []
        for k, search in enumerate(searches):
            search.admit(on_x[k], on_traits[k], tol, shed=done < 3)
            at_rest, precise = rested[k]
            search.solution.converged = at_rest and precise and not search.n_admitted
            if not (search.solution.converged or is_full(search.solution)):
                unfinished.append(search)
        if not (searches := unfinished):
            return


def _pass_over_x(
    searches: list[_Search], residuals: tuple[list[Floats], ...]
) -> list[SparseWeights]:
    """Return each search's gradients on the features where one exceeds its entry penalty."""
    X, tasks = searches[0].problem[:2]
    stacked = [np.array(of_task, np.float32) for of_task in zip(*residuals, strict=True)]
    limits = np.array([search.problem.x_penalty.entry for search in searches])[:, None]
    found: list[list[SparseWeights]] = [[] for _ in searches]
    for start, block in chunks(X):
        gradients: Numbers = np.array(
            [
                residual @ standardize(block, task.rows, task.roots, np.float32).values.T
                for task, residual in zip(tasks, stacked, strict=True)
            ]
        )
        for k, large in enumerate(np.abs(gradients).max(axis=0) > limits):
            found[k].append(SparseWeights(start + np.flatnonzero(large), gradients[:, k, large]))
    return [SparseWeights(*map(np.hstack, zip(*parts, strict=True))) for parts in found]


def _violators(
    penalty: Penalty, weights: SparseWeights, gradient: SparseWeights, tol: float
) -> Ints:
    """Return the worst violators outside the working set, at most as many as are in use."""
    used = weights.support()
    features = np.union1d(gradient.features, used.features)
    nonzero = used.on(features) != 0
    found, sizes = penalty.violations(features, gradient.on(features), nonzero, max(tol, 1e-6))
    new = ~weights.holds(found)
    worst_first = found[new][np.argsort(-sizes[new], kind="stable")]
    return worst_first[: max(_FEWEST_ADMITTED, min(len(used.features), LARGEST_SUPPORT // 4))]


def _extend(weights: SparseWeights, new: Ints, shed: bool) -> SparseWeights:
    features = np.union1d((weights.support() if shed else weights).features, new)
    return SparseWeights(features, weights.on(features))


def _begin(problem: Problem, u: SparseWeights) -> Solution:
    """Pair starting weights on X with zeros on the traits that correlate most with them."""
    n_tasks = len(problem.tasks)
    nothing = SparseWeights(np.empty(0, np.int64), np.zeros((n_tasks, 0)))
    solution = Solution(
        SparseWeights(u.features, u.values.copy()), nothing, np.full((2, n_tasks), 0.5)
    )
    search = _Search(problem, solution)
    search.admit(None, search.working_set.pulls()[1], _ROUGH_TOL, shed=False)
    return solution


def _restart(problem: Problem, u: SparseWeights, previous: Solution) -> Solution:
    """Continue from a solution with other weights on X, scaled to variance 1."""
    v = SparseWeights(previous.v.features, previous.v.values.copy())
    solution = Solution(u, v, previous.multipliers.copy())
    for weights, (score, _) in zip(u.values, WorkingSet(problem, solution).scores(), strict=True):
        weights /= max(float(np.linalg.norm(score)), 1e-6)
    return solution


def _best_of(searches: list[_Search]) -> _Search:
    """Return the search with the lowest objective, or a mixture of their tasks if that is lower."""
    best = min(searches, key=lambda search: search.working_set.objective())
    alone = np.array([search.working_set.task_objectives() for search in searches])
    gains = alone[searches.index(best)] - alone.min(axis=0)
    if gains.max() < _ROUGH_TOL:
        return best
    donors = [searches[k].solution for k in alone.argmin(axis=0)]

    def gather(sides: list[SparseWeights]) -> SparseWeights:
        return stack_tasks([SparseWeights(w.features, w.values[[c]]) for c, w in enumerate(sides)])

    mixed = Solution(
        gather([donor.u for donor in donors]).support(),
        gather([donor.v for donor in donors]).support(),
        np.column_stack([donor.multipliers[:, c] for c, donor in enumerate(donors)]),
    )
    return min(best, _Search(best.problem, mixed), key=lambda s: s.working_set.objective())
