"""Least squares on many more rows than columns, as a small problem with the same Gram matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.columns import Columns
from parsimo.engine.losses import Squared
from parsimo.engine.problem import Path, Problem, default_ratios

_MOST_COLUMNS = 1000  # Beyond this the whole Gram matrix costs more than a sparse path needs.
_CHUNK_CELLS = 2**20
_MOST_PATTERNS = 32


@dataclass(frozen=True)
class Compressed:
    """A problem on ``p + 1`` rows, with the means that its intercept needs."""

    X: Floats
    problem: Problem
    means: Floats  # Of the columns, then of the outcome.

    def restore(self, path: Path) -> Path:
        return replace(path, intercepts=self.means[-1] - path.coefs @ self.means[:-1])

    def mean_loss(self, path: Path) -> Floats:
        """Return the loss of another fit's path on these rows."""
        assert isinstance(self.problem.loss, Squared)
        residuals = self.problem.loss.y - path.coefs @ self.X.T
        bias = self.restore(path).intercepts - path.intercepts
        return 0.5 * (np.mean(residuals**2, axis=1) + bias**2)


def is_tall(X: Numbers, problems: Sequence[Problem]) -> bool:
    """Say whether the problems are least squares on one outcome, and worth compressing."""
    n, p = X.shape
    if not (problems and 0 < p <= _MOST_COLUMNS and n >= max(5 * p, 500)):
        return False
    first = problems[0]
    return all(
        isinstance(problem.loss, Squared)
        and isinstance(first.loss, Squared)
        and problem.loss.y is first.loss.y
        and problem.offset is first.offset
        and problem.fit_intercept == first.fit_intercept
        and problem.covariates is None
        and problem.fill is None
        for problem in problems
    )


def compress(X: Numbers, problems: Sequence[Problem]) -> Iterator[Compressed]:
    """Yield each problem's small equivalent."""
    first, (n, p) = problems[0], X.shape
    assert isinstance(first.loss, Squared)
    y = first.loss.y if first.offset is None else first.loss.y - first.offset
    shift = np.zeros(p + 1)
    if first.fit_intercept:  # A median is a value that a constant column takes exactly.
        sample = slice(None, None, max(1, n // 32))
        ordered = np.sort(np.column_stack([X[sample], y[sample]]), axis=0)
        shift = ordered[len(ordered) // 2].astype(np.float64)
    weights = [problem.weights for problem in problems]
    for problem, gram in zip(problems, _grams(X, y, shift, weights), strict=True):
        if not np.isfinite(gram).all():
            Columns(X, [], centre=False)  # Raises, with the column at fault.
        gram = gram / gram[-1, -1]
        means = gram[-1, :-1] * problem.fit_intercept
        covariance = gram[:-1, :-1] - np.outer(means, means)
        varies = covariance.diagonal() > 1e-13 * gram.diagonal()[:-1]
        root = gram_root(covariance, varies) * np.sqrt(p + 1)
        small = replace(
            problem,
            loss=Squared(root[:, -1]),
            alphas=default_ratios(X.shape) if problem.alphas is None else problem.alphas,
            relative=problem.relative or problem.alphas is None,
            weights=None,
            offset=None,
            fit_intercept=False,
        )
        yield Compressed(root[:, :-1], small, means + shift)


def gram_root(covariance: Numbers, varies: Numbers) -> Numbers:
    """Return ``R`` with ``R'R = covariance``, whose rank may be short. The argument is spent."""
    spreads = np.sqrt(covariance.diagonal() * varies)
    inverse = varies / np.where(varies, spreads, 1)
    covariance *= inverse
    covariance *= inverse[:, None]
    factorise = lapack.get_lapack_funcs("pstrf", (covariance,))
    factor, pivots, rank, _ = factorise(covariance.T, overwrite_a=True)
    root = np.zeros(covariance.shape, covariance.dtype, order="F")
    for place, column in enumerate(pivots - 1):
        depth = min(place + 1, rank)
        root[:depth, column] = factor[:depth, place] * spreads[column]
    return root


def _grams(
    X: Numbers, y: Numbers, shift: Floats, weights: list[Numbers | None]
) -> Iterator[Floats]:
    """Yield the Gram matrix of ``[X, y, 1]`` under each weighting.

    Folds are unions of a few sets of rows, so one pass over X serves them all.
    """
    if all(own is None for own in weights):
        yield from [_gram_by_pattern(X, y, shift, None, None)[0]] * len(weights)
        return
    table = np.array([np.ones(len(X)) if own is None else own for own in weights], np.float64)
    base, present = table.max(axis=0), table > 0
    if len(table) < 63 and np.array_equal(table, present * base):
        codes, patterns = np.unique((1 << np.arange(len(table))) @ present, return_inverse=True)
        if len(codes) <= _MOST_PATTERNS:
            parts = _gram_by_pattern(X, y, shift, None if np.all(base == 1) else base, patterns)
            yield from (parts[(codes >> k) & 1 == 1].sum(axis=0) for k in range(len(table)))
            return
    yield from (_gram_by_pattern(X, y, shift, own, None)[0] for own in table)


def _gram_by_pattern(
    X: Numbers, y: Numbers, shift: Floats, weights: Floats | None, patterns: Ints | None
) -> Floats:
    n, p = X.shape
    count = 1 if patterns is None else int(patterns.max()) + 1
    grams = np.zeros((count, p + 2, p + 2))
    step = min(n, max(_CHUNK_CELLS // p, 512 * count))
    buffer = np.empty((step, p + 2), order="C" if X.flags.c_contiguous else "F")
    for first in range(0, n, step):
        rows, chunk = slice(first, first + step), buffer[: min(step, n - first)]
        with np.errstate(invalid="ignore", over="ignore"):
            np.subtract(X[rows], shift[:p], out=chunk[:, :p])
            chunk[:, p], chunk[:, p + 1] = y[rows] - shift[p], 1.0
            if weights is not None:
                chunk *= np.sqrt(weights[rows])[:, None]
            for k in range(count):
                part = chunk if patterns is None else _take_rows(chunk, patterns[rows] == k)
                grams[k] += part.T @ part
    return grams


def _take_rows(chunk: Floats, chosen: Numbers) -> Floats:
    rows = np.flatnonzero(chosen)
    return chunk.take(rows, axis=0) if chunk.flags.c_contiguous else chunk.T.take(rows, axis=1).T
