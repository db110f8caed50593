"""How far apart the classes lie in held-out scores, and the probabilities that follow."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from parsimo.models.lda.huber import CLIP_SDS
from parsimo.models.lda.scores import HeldOut

# Scores have a standard deviation near 1 in training; no held-out one is believed below this.
_LEAST_VARIANCE = 0.05**2
_LEAST_SLOPE = 0.01
# How far the likelihood may pull the slope and each offset from the normal model, over the slope.
_SLOPE_DOUBT = 0.3
_OFFSET_DOUBT = 0.15


@dataclass(frozen=True)
class Calibration:
    """Log-probabilities, before the priors, are ``slope * scores + share * offsets``."""

    slope: float
    offsets: np.ndarray

    def log_probabilities(self, held_out: HeldOut) -> np.ndarray:
        """Apply to a single candidate, with the classes as common as they are in its rows."""
        counts = np.maximum(np.bincount(held_out.codes, minlength=len(self.offsets)), 0.5)
        scores, shares = held_out.scores[0].astype(float), held_out.shares[0, :, None]
        logits = self.slope * scores + shares * self.offsets + np.log(counts)
        return special.log_softmax(logits, axis=1)

    def log_loss(self, held_out: HeldOut) -> float:
        logs = self.log_probabilities(held_out)
        return float(-logs[np.arange(len(logs)), held_out.codes].mean())


def separations(held_out: HeldOut) -> np.ndarray:
    """Return each candidate's gap between the class means, in within-class standard deviations.

    With several classes it is the gap at which two classes would be confused as often as the
    average pair is, so the classes that are hardest to tell apart count most.
    """
    gaps, _, variances = _pairs(held_out)
    counts = np.bincount(held_out.codes, minlength=gaps.shape[1])
    weights = np.add.outer(counts, counts) * (1 - np.eye(len(counts)))
    # No credit for signal in cells that the held-out rows lack, as nothing has tested it.
    tested = held_out.shares.mean(axis=1, dtype=float)[:, None, None]
    errors = special.log_ndtr(-gaps * np.sqrt(tested / variances) / 2)
    mean_error = special.logsumexp(errors, axis=(1, 2), b=weights / weights.sum())
    return -2 * special.ndtri_exp(mean_error)


def separation_error(separation: float, counts: np.ndarray) -> float:
    """Return the standard error of a separation between classes of these sizes."""
    pairs = len(counts) - 1
    return float(np.sqrt(2 * np.mean(1 / counts) / pairs + separation**2 / (2 * counts.sum())))


def calibrate(held_out: HeldOut, counts: np.ndarray, shift: bool) -> Calibration:
    """Calibrate a single candidate. Without ``shift`` the boundary stays at the midpoint.

    A normal model of the scores is efficient in a small cohort, and the likelihood of the labels
    is right in a large one. So the first serves as the prior of the second.
    """
    start = _normal_calibration(held_out, counts)
    if not shift:
        return Calibration(start.slope, np.zeros(len(counts)))
    if not len(held_out.rows):
        return start
    scores, shares = held_out.scores[0], held_out.shares[0, :, None]
    labels = np.eye(len(counts))[held_out.codes]
    once = len(np.unique(held_out.rows)) / len(held_out.rows)  # Repeated folds reuse rows.

    def moved(steps: np.ndarray) -> Calibration:
        slope = start.slope * np.exp(_SLOPE_DOUBT * steps[0])
        return Calibration(slope, start.offsets + _OFFSET_DOUBT * start.slope * steps[1:])

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        now = moved(steps)
        logs = now.log_probabilities(held_out)
        excess = once * (np.exp(logs) - labels)
        by_slope = _SLOPE_DOUBT * now.slope * (excess * scores).sum()
        by_offsets = _OFFSET_DOUBT * start.slope * (excess * shares).sum(axis=0)
        return steps @ steps / 2 - once * (labels * logs).sum(), steps + np.r_[by_slope, by_offsets]

    best = optimize.minimize(
        loss, np.zeros(len(counts) + 1), jac=True, method="L-BFGS-B", tol=1e-12
    )
    return moved(best.x)


def _normal_calibration(held_out: HeldOut, counts: np.ndarray) -> Calibration:
    gaps, midpoints, variances = (part[0] for part in _pairs(held_out))
    distances = gaps / np.sqrt(variances)
    # Pairs that lie far apart are classified well at any slope, so close ones set it.
    weights = (1 - np.eye(len(counts))) / (1 + distances**2) ** 2
    # The best of many candidates looks apart by chance: discount what noise could have given.
    chance = 2 * np.add.outer(1 / counts, 1 / counts)
    slopes = gaps / variances * distances**2 / (distances**2 + chance)
    slope = max(float(np.average(slopes, weights=weights)), _LEAST_SLOPE)
    laplacian = np.diag(weights.sum(axis=1)) - weights
    offsets = np.linalg.lstsq(laplacian, -(weights * midpoints).sum(axis=1), rcond=1e-12)[0]
    return Calibration(slope, slope * offsets)


def _pairs(held_out: HeldOut) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Describe score ``k`` less score ``l`` among the rows of those two classes.

    Returns the gap between the class means, their midpoint and the variance about them, each of
    shape (n_candidates, n_classes, n_classes), for a row that lacks nothing. The mean and variance
    of a row with gaps are taken to shrink with its share.
    """
    n_candidates, _, n_classes = held_out.scores.shape
    means, squares = np.zeros((2, n_candidates, n_classes, n_classes))
    totals = np.zeros((n_candidates, n_classes, 1))
    for k in range(n_classes):
        members = held_out.codes == k
        scores = held_out.scores[:, members].transpose(0, 2, 1).astype(float, order="C")
        shares = held_out.shares[:, None, members].astype(float)
        totals[:, k] = np.maximum(shares.sum(axis=2), 1e-12)
        means[:, k], squares[:, k] = _clipped_moments(scores[:, [k]] - scores, shares, totals[:, k])
    variances = (squares + squares.mT) / np.maximum(totals + totals.mT - 2, 1)
    return means + means.mT, (means - means.mT) / 2, np.maximum(variances, _LEAST_VARIANCE)


def _clipped_moments(
    margins: np.ndarray, shares: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and sum of squares along the last axis, with outlying rows pulled in."""
    means = margins.sum(axis=2) / total
    residuals = margins - shares * means[..., None]
    for _ in range(3):
        reach = CLIP_SDS * np.sqrt(np.square(residuals).sum(axis=2) / total)[..., None]
        residuals = np.clip(margins - shares * means[..., None], -reach, reach)
        means += residuals.sum(axis=2) / total
    return means, np.square(residuals).sum(axis=2)
