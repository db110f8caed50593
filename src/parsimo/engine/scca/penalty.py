"""The row, entry and pair penalty of one side, and the test of which zeros may stay.

    row * sum_j |W[:, j]|_2 + entry * sum_cj |W[c, j]| + pair * sum_c sum_(j,k) |W[c, (j, k)]|_2

The pairs (j, k) are the edges of a graph on the features.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from parsimo.engine.arrays import Floats, Ints
from parsimo.engine.scca.kernels import LocalPenalty, prox

_FEW = 100
_SETTLED = 1e6  # A gradient so large that the prox spends none of a group's budget on its partners.


class Graph(Protocol):
    """The pairs of features that the penalty joins."""

    degrees: Ints

    def edges_among(self, features: Ints) -> Ints:
        """Return the edges within some sorted features, as pairs of positions among them."""

    def degrees_among(self, features: Ints) -> Ints:
        """Count each of some sorted features' edges to the others."""


class CompleteGraph:
    """Every pair of features, without listing them."""

    def __init__(self, n_features: int) -> None:
        self.degrees = np.full(n_features, n_features - 1)

    def edges_among(self, features: Ints) -> Ints:
        return np.argwhere(features[:, None] < features)

    def degrees_among(self, features: Ints) -> Ints:
        return np.full(len(features), len(features) - 1)


class ListedGraph:
    """A graph given by pairs of positions. Each pair counts once, and loops not at all."""

    def __init__(self, n_features: int, edges: Ints) -> None:
        low, high = np.minimum(*edges.T), np.maximum(*edges.T)
        codes = np.sort((low * n_features + high)[low != high], kind="stable")
        low, self._neighbours = np.divmod(codes[np.diff(codes, prepend=-1) > 0], n_features)
        onward = np.bincount(low, minlength=n_features)
        self._starts = np.concatenate([[0], onward.cumsum()])
        self.degrees = onward + np.bincount(self._neighbours, minlength=n_features)

    def edges_among(self, features: Ints) -> Ints:
        starts = self._starts[features]
        counts = self._starts[features + 1] - starts
        first = np.repeat(np.arange(len(features)), counts)
        slots = np.arange(len(first)) + (starts - counts.cumsum() + counts)[first]
        neighbours = self._neighbours[slots]
        second = np.searchsorted(features, neighbours)
        return np.column_stack([first, second])[features.take(second, mode="clip") == neighbours]

    def degrees_among(self, features: Ints) -> Ints:
        return np.bincount(self.edges_among(features).ravel(), minlength=len(features))


@dataclass(frozen=True)
class Penalty:
    """The three strengths, and the graph of the pair term."""

    row: float
    entry: float
    pair: float
    graph: Graph

    @property
    def total(self) -> float:
        """The sum of the strengths, the pair's counted for the edges of an average feature."""
        return self.row + self.entry + self.pair * float(self.graph.degrees.mean())

    def scaled(self, factor: float) -> Penalty:
        """Return the penalty with each strength multiplied."""
        return Penalty(self.row * factor, self.entry * factor, self.pair * factor, self.graph)

    def restrict(self, features: Ints, n_tasks: int) -> LocalPenalty:
        """Return the penalty on some sorted features, when all others are zero."""
        edges = self.graph.edges_among(features if self.pair else features[:0])
        shape = n_tasks, len(features)
        return LocalPenalty(
            entry=self._thresholds(features),
            row=float(self.row),
            pair=float(self.pair),
            edges=np.ascontiguousarray(edges),
            row_duals=np.zeros(shape),
            pair_duals=np.zeros((len(edges), n_tasks, 2)),
            magnitudes=np.empty(shape),
            silenced=np.empty(shape, np.bool_),
            open_pairs=np.empty((len(edges) * n_tasks, 2), np.int64),
        )

    def violations(
        self, features: Ints, gradient: Floats, nonzero: NDArray[np.bool_], tol: float
    ) -> tuple[Ints, Floats]:
        """Return the features with a zero weight that should not be zero, and by how much.

        A bound on each gradient alone would miss runs of neighbours that enter together. The
        zeros may stay exactly if the prox of the gradient leaves them at zero.

        Parameters
        ----------
        features : sorted positions
            At least those with a non-zero weight, or a gradient above the entry strength.
        gradient, nonzero : arrays of shape (tasks, features)
        tol : the largest violation to pass over
        """
        pull = np.where(nonzero, _SETTLED, np.abs(gradient))
        while len(features) > _FEW:
            # Rows that their own norm silences go first, which also isolates their neighbours.
            excess = np.maximum(pull - self._thresholds(features), 0.0)
            live = np.einsum("cj,cj->j", excess, excess) > self.row**2
            features, pull = features[live], pull.compress(live, axis=1)
            if live.mean() > 0.95:
                break
        moved = np.empty_like(pull)
        prox(self.restrict(features, len(pull)), pull, 1.0, 200, 0.01 * tol, moved)
        worst = np.where(pull == _SETTLED, 0.0, moved).max(axis=0)
        return features[worst > tol], worst[worst > tol]

    def _thresholds(self, features: Ints) -> Floats:
        """Return the entry strengths, with each edge to a zero outside as an absolute value."""
        outside = self.graph.degrees[features] - self.graph.degrees_among(features)
        return self.entry + float(self.pair) * outside
