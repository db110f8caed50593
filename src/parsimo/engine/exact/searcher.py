"""Running the compiled tree in slices, and looking after its stack and its best point."""

import numpy as np

from parsimo.engine.exact.certificate import GAP_TOLERANCE, Stopwatch
from parsimo.engine.exact.curvature import Splitter
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.envelope import UNBOUNDED
from parsimo.engine.exact.heuristic import polish
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.split import Scratch, Split
from parsimo.engine.exact.tree import PROGRESS, Tree, explore
from parsimo.engine.exact.unbounded import Projection

_WORK_PER_SLICE = 1e8  # A few hundredths of a second.
_MOST_PROJECTED_CELLS = 4e6


class OutOfTime(Exception):
    """The clock has passed the time limit."""


class Searcher:
    """Proves, one cutoff at a time, that no point lies below it.

    Attributes
    ----------
    best : tuple
        The best point so far and its objective, in one piece so that Ctrl-C cannot part them.
    singular : bool
        Whether some coefficients have no bound but a box.
    """

    def __init__(self, design: Design, penalty: Concave, start: np.ndarray, watch: Stopwatch):
        self.design, self.penalty, self.watch = design, penalty, watch
        self.splitter = Splitter(design, penalty)
        split = self.splitter.split
        self.singular = bool((split.moved == 0).any())
        self.can_project = split.columns.size <= _MOST_PROJECTED_CELLS
        self.best = (start, design.objective(start, penalty))
        self._tree = _allocate(split, self.singular and self.can_project)
        self._progress = self._tree.progress[0]
        self._progress["incumbent"] = self.best[1]
        self._root, self._in_box = np.zeros((3, len(split.moved))), False

    @property
    def work(self) -> float:
        """Return the multiplications spent so far, a clock that is the same on every machine."""
        return float(self._progress["work"])

    @property
    def goal(self) -> float:
        """Return the bound that would prove the best point optimal."""
        return float(self._progress["incumbent"]) * (1 - 0.99 * GAP_TOLERANCE)

    def begin(self, box: float | None) -> None:
        """Start on the points within a box, or on all."""
        self._in_box = box is not None
        self._root[0], self._root[1] = 0.0, UNBOUNDED if box is None else box * self.splitter.copies
        self._root[2] = self.best[0][self.splitter.members]

    def bound_root(self, work_limit: float) -> float:
        """Return the bound of the first node, and keep its solution as every round's start."""
        self._plant()
        self._progress["cutoff"], self._progress["root"] = self.goal, -np.inf
        self._explore(self.work + work_limit, one_node=True)
        bound = min(self._progress["root"], self._progress["cutoff"])
        self._root[2] = self._tree.stack[0, 2]
        self._adopt()
        return float(bound)

    def prove(self, cutoff: float, work_limit: float) -> float | None:
        """Return the bound proved by searching below a cutoff, or None if the work runs out."""
        self._plant()
        stop = self.work + work_limit
        while self._progress["depth"] > 0:
            if self.watch.left() <= 0:
                raise OutOfTime
            if self.work >= stop:
                return None
            if self._progress["depth"] == len(self._tree.stack):
                stack = self._tree.stack
                self._tree = self._tree._replace(stack=np.concatenate([stack, stack]))
            self._progress["cutoff"] = min(cutoff, self.goal)
            self._explore(min(stop, self.work + _WORK_PER_SLICE))
            self._adopt()
        return float(min(self._progress["cutoff"], self._progress["abandoned"]))

    def refine(self) -> None:
        """Split the curvature anew, as the nodes so far have asked for."""
        self.splitter.refine(self._tree.demand)
        self._progress["work"] += self.splitter.refinement_work

    def _plant(self) -> None:
        self._tree.stack[0] = self._root
        self._progress["depth"], self._progress["retries"] = 1, 0
        self._progress["abandoned"] = np.inf

    def _explore(self, work_limit: float, one_node: bool = False) -> None:
        singular = self.singular and not self._in_box
        split, projection = self.splitter.split, self._tree.projection
        projected = projection.split._replace(moved=split.moved, constant=split.constant)
        tree = self._tree._replace(projection=projection._replace(split=projected))
        explore(split, self.penalty, tree, singular, work_limit, one_node)

    def _adopt(self) -> None:
        """Polish a point that the tree has found, and keep it if the data show it better."""
        if not np.isnan(self._tree.best[0]):
            found = np.zeros(self.design.n_columns)
            found[self.splitter.members], self._tree.best[:] = self._tree.best, np.nan
            found = polish(self.design, self.penalty, found)
            value = self.design.objective(found, self.penalty)
            if value < self.best[1]:
                self.best = (found, value)
                self._progress["incumbent"] = min(self._progress["incumbent"], value)
                self.watch.record(value, 0.0, False)


def _allocate(split: Split, projecting: bool) -> Tree:
    size, rows = split.columns.shape
    scratch = Scratch.like(split)
    copies, rank = (size, min(size, rows)) if projecting else (0, 0)
    projected = split._replace(
        columns=np.empty((copies, rows)), norms=np.empty(size), target=np.empty(rows)
    )
    projection = Projection(projected, np.empty((rank, size + 1)), np.empty(rank, np.int64))
    stack, progress = np.zeros((16, 3, size)), np.zeros(1, PROGRESS)
    return Tree(stack, progress, np.full(size, np.nan), np.zeros(size), scratch, projection)
