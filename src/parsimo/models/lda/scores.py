"""From discriminant directions to a score for each class."""

from dataclasses import dataclass

import numpy as np

from parsimo.models.lda.moments import Moments


@dataclass(frozen=True)
class HeldOut:
    """Scores of rows that the fits did not see, under several candidate models.

    Attributes
    ----------
    rows, codes : ndarray of shape (n,)
        Each row's position and class.
    scores : ndarray of shape (n_candidates, n, n_classes)
    shares : ndarray of shape (n_candidates, n)
        How much of a candidate's signal lies in the cells that the row has.
    """

    rows: np.ndarray
    codes: np.ndarray
    scores: np.ndarray
    shares: np.ndarray

    @classmethod
    def pooled(cls, folds: list[HeldOut]) -> HeldOut:
        """Join the rows of several folds."""
        return cls(
            np.concatenate([fold.rows for fold in folds]),
            np.concatenate([fold.codes for fold in folds]),
            np.concatenate([fold.scores for fold in folds], axis=1),
            np.concatenate([fold.shares for fold in folds], axis=1),
        )

    def of_candidate(self, index: int) -> HeldOut:
        """Keep one candidate, and the rows of which it sees anything."""
        seen = self.shares[index] > 0
        scores, shares = self.scores[index, seen], self.shares[index, seen]
        return HeldOut(self.rows[seen], self.codes[seen], scores[None], shares[None])


def class_weights(moments: Moments, directions: np.ndarray) -> np.ndarray:
    """Turn a stack of directions, (m, p, n_classes - 1), into weights, (m, p, n_classes).

    The weights are those of ordinary LDA on the projections. They are scaled so that the scores of
    two classes differ with a standard deviation near 1, which makes folds comparable.
    """
    n_candidates, p, rank = directions.shape
    residuals = moments.residuals
    flat = directions.transpose(0, 2, 1).reshape(n_candidates * rank, p)
    projected = (flat.astype(residuals.dtype) @ residuals.T).reshape(n_candidates, rank, -1)
    within = projected @ projected.mT
    variances = np.einsum("ij,ij->j", residuals, residuals)
    diagonal = directions.mT @ (directions * variances[:, None])
    # Directions with many features to a sample look less noisy in training than they are.
    doubt = np.minimum(directions.any(axis=2).sum(axis=1) / moments.counts.sum(), 0.5)
    covariance = within + doubt[:, None, None] * (diagonal - within)
    centres = directions.mT @ moments.centres
    covariance += 1e-4 * centres @ centres.mT  # Keeps a perfect separator in play.
    rounding = max(1e-10, 10 * np.finfo(residuals.dtype).eps)
    solved = np.linalg.pinv(covariance, rcond=rounding, hermitian=True) @ centres
    distances = np.sqrt(2 * (centres * solved).sum(axis=(1, 2)) / rank)
    return directions @ (solved / np.where(distances > 0, distances, 1)[:, None, None])


def standardise(
    values: np.ndarray,
    origin: np.ndarray,
    scale: np.ndarray,
    centres: np.ndarray,
    reach: np.ndarray,
) -> np.ndarray:
    """Standardise new values, and pull in those far beyond every class. Gaps stay NaN."""
    lowest, highest = centres.min(axis=1) - reach, centres.max(axis=1) + reach
    return np.clip((values - origin) / scale, lowest, highest)


def class_scores(
    values: np.ndarray, centres: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Score standardised rows on the cells that they have. ``weights`` may be a stack.

    Returns the scores, and each row's share of the signal.
    """
    observed = ~np.isnan(values)
    signal = centres * weights
    strength = np.abs(signal.sum(axis=-1))
    strength /= np.maximum(strength.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
    if observed.all():
        shares = strength.sum(axis=-1, keepdims=True) * np.ones(len(values))
        return _times(values, weights) - signal.sum(axis=-2, keepdims=True) / 2, shares
    present = observed.astype(float)
    scores = _times(np.where(observed, values, 0), weights) - _times(present, signal) / 2
    return scores, strength @ present.T


def _times(values: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """Return ``values @ stack`` by one product, instead of a thin one for each matrix."""
    return np.moveaxis(np.tensordot(values, stack, (1, -2)), 0, -2)
