"""Moving curvature from the loss into the penalties, where it lifts their convex envelopes.

Any diagonal ``D >= 0`` that leaves ``G - D`` positive semidefinite gives a valid split. The more
is moved, the tighter every bound.
"""

import numpy as np
from scipy import linalg

from parsimo.engine.exact.design import Design
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.split import Split
from parsimo.engine.exact.unbounded import RANK_TOLERANCE

_MARGIN = 0.999  # Keeps G - D definite, and its Cholesky factor accurate.
_NEARLY_SINGULAR = 1e-9  # An eigenvalue of the correlation matrix.
_MOST_FACTORISED = 2000
_NEWTON_STEPS = 8
_CHUNK_CELLS = 2**18


class Splitter:
    """Writes one design's objective as a `Split`, and improves the split on request.

    Attributes
    ----------
    members : ndarray of int
        The design's column for each of the split's.
    copies : ndarray of int
        How many identical columns of the design each of them stands for.
    split : Split
        The current split.
    refinement_work : float
        What `refine` costs in multiplications; infinite where it has nothing to offer.
    """

    def __init__(self, design: Design, penalty: Concave) -> None:
        self._cap, self.refinement_work = penalty.concavity, np.inf
        self._shares: np.ndarray = np.empty(0)  # The moved curvature, on a unit diagonal.
        self.members, self.copies, columns = _distinct_columns(design)
        size, rows = columns.shape
        tall = 0 < size <= min(rows, _MOST_FACTORISED) and design.ridge < self._cap
        if not (tall and self._factorise(columns, design)):
            moved = np.full(size, design.ridge)
            self.split = _split(columns, np.full(size, rows), design.response, moved, 0.0)

    def refine(self, demand: np.ndarray) -> None:
        """Give more of the curvature to the columns whose envelopes cost the bounds most."""
        wanted = (demand * self.split.moved)[-len(self._shares) :]
        if wanted.any():
            weights = wanted / wanted.mean() + 0.5
            self._shares = _maximise_shares(self._correlation, weights, self._shares, self._caps)
            self._resplit()

    def _factorise(self, columns: np.ndarray, design: Design) -> bool:
        """Reduce the problem to a triangle, below a few rows for any linearly dependent columns.

        Those have no curvature to give, but the others still do, net of them. Say whether any do.
        """
        size = len(columns)
        self._head = np.empty((0, size + 1))
        self._tail = _table_triangle(columns, design.response, design.ridge)
        regular = _is_definite(_correlation(self._tail[:, :size]) - _NEARLY_SINGULAR * np.eye(size))
        if not regular and (design.ridge > 0 or not self._set_aside_dependent()):
            return False

        tail = self._tail[:-1, :-1]
        self._scales = np.linalg.norm(tail, axis=0)
        self._correlation = _correlation(tail)
        self._caps = self._cap / self._scales**2
        guess = 1 / np.linalg.inv(self._correlation).diagonal()
        self._shares = _at_boundary(self._correlation, guess)
        if (self._shares < self._caps).any():
            self.refinement_work = 2.0 * _NEWTON_STEPS * len(tail) ** 3 + 1e7
        self._resplit()
        return True

    def _set_aside_dependent(self) -> bool:
        """Move the span of the dependent columns to the head. Say if a regular tail is left."""
        norms = np.linalg.norm(self._tail[:, :-1], axis=0)
        unit = self._tail[:, :-1] / norms
        values, vectors = np.linalg.eigh(unit.T @ unit)
        dependent = (vectors[:, values < 2 * _NEARLY_SINGULAR] ** 2).sum(axis=1) > _NEARLY_SINGULAR
        if dependent.all():
            return False
        span, singular, _ = np.linalg.svd(unit[:, dependent], full_matrices=False)
        span = span[:, singular > RANK_TOLERANCE]
        order = np.argsort(~dependent, kind="stable")
        table = self._tail[:, [*order, -1]]
        self._head = span.T @ table
        rest = (table - span @ self._head)[:, dependent.sum() :]
        self._tail = _table_triangle(rest[:, :-1].T, rest[:, -1], ridge=0.0)
        if linalg.svdvals(self._tail[:-1, :-1] / norms[~dependent])[-1] ** 2 < _NEARLY_SINGULAR:
            return False
        self.members, self.copies = self.members[order], self.copies[order]
        return True

    def _resplit(self) -> None:
        shares, rank = np.minimum(self._shares, self._caps), len(self._head)
        first, outcome = len(self.members) - len(shares), self._tail[:, -1]
        factor = linalg.cholesky(self._correlation - np.diag(shares)) * self._scales
        target = linalg.solve_triangular(factor, outcome @ self._tail[:, :-1], trans="T")
        moved = np.where(shares < self._caps, shares * self._scales**2, self._cap)
        columns = np.zeros((len(self.members), rank + len(shares)))
        columns[:, :rank], columns[first:, rank:] = self._head[:, :-1].T, factor.T
        self.split = _split(
            columns,
            rank + np.maximum(np.arange(len(columns)) + 1 - first, 0),
            np.append(self._head[:, -1], target),
            np.append(np.zeros(first), moved),
            (outcome @ outcome - target @ target) / 2,
        )


def _table_triangle(columns: np.ndarray, response: np.ndarray, ridge: float) -> np.ndarray:
    """Return R of the QR of the columns and the response, a few rows at a time to spare a copy."""
    size = len(columns) + 1
    triangle = np.zeros((size, size), order="F")
    np.fill_diagonal(triangle[:-1, :-1], np.sqrt(ridge))
    step = max(_CHUNK_CELLS // size, 256)
    for rows in (slice(start, start + step) for start in range(0, len(response), step)):
        chunk = np.vstack([columns[:, rows], response[rows]]).T
        triangle = linalg.lapack.dtpqrt(0, min(size, 32), triangle, chunk, True, True)[0]
    return triangle


def _correlation(columns: np.ndarray) -> np.ndarray:
    unit = columns / np.linalg.norm(columns, axis=0)
    return unit.T @ unit


def _split(
    columns: np.ndarray, lengths: np.ndarray, target: np.ndarray, moved: np.ndarray, constant: float
) -> Split:
    norms = np.einsum("ji,ji->j", columns, columns)
    return Split(columns, lengths.astype(np.int64), norms, target, moved, float(constant))


def _distinct_columns(design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the candidates that matter, how many copies of each there are, and their columns.

    A concave penalty gains nothing by sharing a coefficient between copies of a column, so without
    a ridge one copy is enough.
    """
    members = design.candidates
    columns = design.columns(members)
    copies = columns.any(axis=1).astype(int)
    if design.ridge == 0:
        lengths = np.sqrt(np.einsum("ji,ji->j", columns, columns))
        marks = columns @ np.random.default_rng(0).standard_normal(design.n_rows)
        order = np.argsort(np.abs(marks), kind="stable")
        close = np.diff(np.abs(marks[order])) <= 10 * RANK_TOLERANCE * lengths[order[1:]]
        for k in np.flatnonzero(close):
            kept, copy = sorted(order[k : k + 2])
            difference = columns[kept] - np.sign(marks[kept] * marks[copy]) * columns[copy]
            if np.linalg.norm(difference) <= RANK_TOLERANCE * lengths[kept]:
                copies[kept], copies[copy], order[k + 1] = copies[kept] + copies[copy], 0, kept
    needed = slice(None) if copies.all() else copies > 0
    return members[needed], copies[needed], columns[needed]


def _at_boundary(matrix: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Scale the shares until ``matrix - diag(shares)`` is only just positive definite."""
    root = np.sqrt(shares)
    smallest = linalg.eigvalsh(matrix / np.outer(root, root), subset_by_index=(0, 0))[0]
    return _MARGIN * smallest * shares


def _maximise_shares(
    matrix: np.ndarray, weights: np.ndarray, shares: np.ndarray, caps: np.ndarray
) -> np.ndarray:
    """Maximise ``sum weights * log(shares)``, with a barrier to keep the remainder definite."""
    shares = np.minimum(shares, caps) * 0.8
    for barrier in np.geomspace(0.5, 0.05, _NEWTON_STEPS):
        inverse = np.linalg.inv(matrix - np.diag(shares)) * shares
        slack = shares / (1.2 * caps - shares)  # Curvature beyond the cap would be wasted.
        gradient = weights - barrier * (inverse.diagonal() + slack)
        hessian = np.diag(weights + barrier * slack**2) + barrier * inverse * inverse.T
        step = shares * np.linalg.solve(hessian, gradient)
        while not _is_inside(matrix, shares + 1.2 * step, 1.2 * caps):
            step /= 2
        shares = shares + step
    return _at_boundary(matrix, shares)


def _is_inside(matrix: np.ndarray, shares: np.ndarray, caps: np.ndarray) -> bool:
    within = bool(((shares > 0) & (shares < caps)).all())
    return within and _is_definite(matrix - np.diag(shares))


def _is_definite(matrix: np.ndarray) -> bool:
    return linalg.lapack.dpotrf(matrix)[1] == 0
