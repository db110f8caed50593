"""The paper's entry-by-entry covariance, for heavy tails and for missing blocks."""

import numpy as np

_HUBER_STEPS = 8
_PROJECTION_STEPS = 40


def huber_means(values: np.ndarray, n_columns: int) -> np.ndarray:
    """Return Huber's location of each column, skipping gaps.

    The threshold is ``sd * sqrt(n / log(n_columns))``, which grows with the sample so that the
    estimate is one of the mean, also where the distribution is skewed.
    """
    seen = ~np.isnan(values)
    counts = np.maximum(seen.sum(axis=0), 1)
    filled = np.where(seen, values, 0)
    means = filled.sum(axis=0) / counts
    squares = np.square(filled - means, where=seen, out=np.zeros_like(filled)).sum(axis=0)
    limits = seen * np.sqrt(squares / np.log(max(n_columns, 3)))
    for _ in range(_HUBER_STEPS):
        means += np.minimum(np.maximum(filled - means, -limits), limits).sum(axis=0) / counts
    return means


def pairwise_covariance(residuals: np.ndarray, robust: bool) -> np.ndarray:
    """Estimate each entry from the samples that have both columns. It may be indefinite."""
    p = residuals.shape[1]
    if not robust:
        seen = (~np.isnan(residuals)).astype(float)
        filled = np.nan_to_num(residuals)
        return filled.T @ filled / np.maximum(seen.T @ seen, 1)
    covariance = np.empty((p, p))
    for j in range(p):
        entries = huber_means(residuals[:, j, None] * residuals[:, j:], p)
        covariance[j, j:] = covariance[j:, j] = entries
    return covariance


def nearest_root(matrix: np.ndarray) -> np.ndarray:
    """Return ``Z`` with ``Z'Z`` near ``matrix`` in its worst entry, by ADMM.

    This approximates the projection on the positive semidefinite matrices in the maximum norm.
    """
    best = root = positive_root(matrix)
    excess = root.T @ root - matrix
    least = np.abs(excess).max()
    if least <= 1e-12 * np.abs(matrix).max():
        return root
    radius = np.abs(excess).sum() / 4  # The step size: any converges, and this one quickly.
    # Single precision halves the time, and errs far less than stopping early does.
    matrix, excess = matrix.astype(np.float32), excess.astype(np.float32)
    dual = np.zeros_like(matrix)
    for _ in range(_PROJECTION_STEPS):
        wanted = excess + dual
        level = _clipping_level(np.abs(wanted), radius)
        allowed = np.clip(wanted, -level, level)
        dual = wanted - allowed
        root = positive_root(matrix + allowed - dual)
        excess = root.T @ root - matrix
        if (worst := np.abs(excess).max()) < least:
            best, least = root, worst
    return best.astype(float)


def positive_root(matrix: np.ndarray) -> np.ndarray:
    """Return ``Z`` such that ``Z'Z`` is the matrix without its negative eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    positive = values >= 10 * np.finfo(matrix.dtype).eps * values[-1]
    return np.sqrt(values[positive, None]) * vectors[:, positive].T


def _clipping_level(sizes: np.ndarray, radius: float) -> float:
    """Return the level above which the sizes hold ``radius`` in all, or zero if they hold less."""
    ordered = np.sort(sizes, axis=None)[::-1]
    levels = (np.cumsum(ordered, dtype=float) - radius) / np.arange(1, len(ordered) + 1)
    return max(float(levels.max()), 0.0)
