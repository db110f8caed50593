"""A new person's diagnosis, from their traits and their scores in every task.

Diagnoses can differ in how the two scores correlate and not at all in their means, so the scores
enter a quadratic discriminant. Beside them stand the predictions of a ridge model on all traits.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from parsimo.engine.arrays import Floats, Ints
from parsimo.models.scca.pairs import Scores
from parsimo.storage import storable

_RIDGES = np.logspace(-3, 3, 13)  # In units of the mean eigenvalue


class TraitRidge(NamedTuple):
    """A ridge regression of the class indicators, but the last, on the traits."""

    means: Floats
    coefs: Floats  # (traits, classes - 1), in the traits' units
    left_out: Floats  # Each training person's prediction from a fit without them

    @classmethod
    def fit(cls, traits: Floats, labels: Ints) -> Self:
        """Choose the ridge by leaving one out, which one eigendecomposition gives for all."""
        n, seen = len(traits), ~np.isnan(traits)
        means = np.sum(traits, axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1)
        centred = np.where(seen, traits - means, 0.0)
        spreads = np.linalg.norm(centred, axis=0)
        scales = np.divide(
            1, spreads, out=np.zeros_like(means), where=spreads > 1e-12 * n * abs(means)
        )
        standard = np.multiply(centred, scales, out=centred)
        wide = standard.shape[1] > n
        sizes, axes = np.linalg.eigh(standard @ standard.T if wide else standard.T @ standard)
        axes, sizes = axes[:, sizes > 1e-9], sizes[sizes > 1e-9]
        basis = axes if wide else standard @ (axes / np.sqrt(sizes))

        targets = np.eye(labels.max() + 1)[labels, :-1]
        targets -= targets.mean(axis=0)
        projected = basis.T @ targets
        ridges = _RIDGES * max(sizes.sum() / max(len(sizes), 1), 1.0)
        kept = sizes / (sizes + ridges[:, None])
        leverages = 1 / n + kept @ (basis**2).T
        errors = (targets - basis @ (kept[:, :, None] * projected)) / (1 - leverages[:, :, None])
        best = np.sum(errors**2, axis=(1, 2)).argmin()
        coefs = standard.T @ (basis @ (projected / (sizes + ridges[best])[:, None]))
        # Without its intercept: a mean that leaves someone out would give away their class.
        left_out = targets - errors[best] + targets / (n - 1)
        return cls(means, coefs * scales[:, None], left_out)


@storable("diagnoser")
@dataclass(frozen=True, eq=False)
class Diagnoser:
    """A Gaussian discriminant on the ridge model's predictions and, if it uses them, the scores."""

    trait_means: Floats
    trait_coefs: Floats
    uses_scores: bool
    centres: Floats  # (classes, inputs)
    whiteners: Floats  # (classes, inputs, inputs)
    shares: Floats  # (classes,)

    @classmethod
    def fit(cls, ridge: TraitRidge, labels: Ints, scores: Scores | None) -> Self:
        """Fit a linear discriminant without scores, and a quadratic one with them."""
        inputs = _join(ridge.left_out, scores)
        sizes = np.bincount(labels)
        groups = [inputs[labels == c] for c in range(len(sizes))]
        centres = np.array([group.mean(axis=0) for group in groups])
        scatters = np.array([(g - m).T @ (g - m) for g, m in zip(groups, centres, strict=True)])
        pooled = scatters.sum(axis=0) / (len(labels) - len(sizes))
        covariances = np.broadcast_to(pooled, scatters.shape)
        if scores is not None:
            borrowed = 2 * inputs.shape[1]  # People's worth of the pooled covariance
            covariances = (scatters + borrowed * pooled) / (sizes - 1 + borrowed)[:, None, None]
        variances = inputs.var(axis=0)
        roots = np.linalg.cholesky(
            covariances + np.diag(np.where(variances > 1e-20, 1e-3 * variances, 1.0))
        )
        return cls(
            ridge.means,
            ridge.coefs,
            scores is not None,
            centres,
            np.linalg.inv(roots),
            sizes / sizes.sum(),
        )

    def probabilities(self, traits: Floats, scores: Scores | None) -> Floats:
        """Return each person's chance of each diagnosis; with no trait at all, its share."""
        predictions = np.nan_to_num(traits - self.trait_means) @ self.trait_coefs
        inputs = _join(predictions, scores if self.uses_scores else None)
        whitened = (inputs - self.centres[:, None, :]) @ self.whiteners.mT
        log_peaks = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        log_densities = log_peaks - np.sum(whitened**2, axis=2).T / 2
        log_densities[np.isnan(traits).all(axis=1)] = 0.0
        return softmax(np.log(self.shares) + log_densities, axis=1)


def scores_help(traits: Floats, labels: Ints, scores: Scores, train: Ints, test: Ints) -> bool:
    """Tell whether scores fitted to ``train`` lower the Brier score on ``test``."""
    ridge = TraitRidge.fit(traits[train], labels[train])
    truth = np.eye(labels.max() + 1)[labels[test]]

    def brier(training_scores: Scores | None) -> float:
        diagnoser = Diagnoser.fit(ridge, labels[train], training_scores)
        return float(
            np.sum((diagnoser.probabilities(traits[test], scores.take(test)) - truth) ** 2)
        )

    return brier(scores.take(train)) < brier(None)


def _join(predictions: Floats, scores: Scores | None) -> Floats:
    return np.hstack([predictions, *(side.reshape(len(side), -1) for side in scores or ())])
