"""What ours and the peers are asked to solve, and the form of their answers."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

MCP_GAMMA = 3.0


@dataclass(frozen=True)
class Task:
    """Paths on one grid, with an intercept, on columns that are already standardised."""

    X: np.ndarray
    y: np.ndarray
    loss: str
    penalty: str
    l1_ratio: float
    group_ratio: float
    group_sizes: np.ndarray
    alphas: np.ndarray = field(default_factory=lambda: np.empty(0))
    folds: np.ndarray | None = None  # Cross-validation: the fold in which each row is held out.
    halves: np.ndarray | None = None  # Repeated refits: the rows of each.

    @property
    def group_starts(self) -> np.ndarray:
        return np.cumsum(self.group_sizes) - self.group_sizes

    def row_sets(self) -> list[np.ndarray | None]:
        """Return the rows of every path to fit. None stands for all of them."""
        if self.halves is not None:
            return list(self.halves)
        if self.folds is None:
            return [None]
        return [None, *(np.flatnonzero(self.folds != fold) for fold in np.unique(self.folds))]

    def judged_row_sets(self) -> list[np.ndarray | None]:
        """Return the leading row sets, whose accuracy is judged: all but the folds."""
        return self.row_sets() if self.folds is None else [None]

    def miniature(self) -> "Task":
        """Return one quick path of the same kind, to warm a solver up."""
        sizes = self.group_sizes[:20]
        X, y = np.asfortranarray(self.X[:60, : sizes.sum()]), self.y[:60]
        single = replace(self, folds=None, halves=None)
        return replace(single, X=X, y=y, group_sizes=sizes, alphas=self.alphas[:40:10])

    def take(self, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return these rows of `X` and `y`, in the memory order of `X`."""
        if rows is None:
            return self.X, self.y
        X = self.X.T.take(rows, axis=1).T if self.X.flags.f_contiguous else self.X[rows]
        return X, self.y[rows]


class Solution(NamedTuple):
    """One path, as triplets, which pass between any two versions of SciPy."""

    intercepts: np.ndarray
    steps: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, intercepts: np.ndarray, coefs: np.ndarray | sparse.sparray) -> "Solution":
        """Pack coefficients laid out as alphas by features."""
        triplets = sparse.coo_array(coefs)
        return cls(np.asarray(intercepts), triplets.row, triplets.col, triplets.data)

    def coefs(self, n_features: int) -> sparse.csr_array:
        shape = (len(self.intercepts), n_features)
        return sparse.csr_array((self.values, (self.steps, self.columns)), shape=shape)


class Run(NamedTuple):
    """The CPU time of a whole task, and the solutions for `Task.judged_row_sets`."""

    seconds: float
    solutions: list[Solution]
