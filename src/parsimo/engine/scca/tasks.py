"""One task for each diagnosis: who counts, and their traits net of the covariates."""

from dataclasses import dataclass, replace

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.scca.columns import standardize

_ROUNDING = 1e-22  # The share of a sum of squares that rounding alone can leave unexplained.


@dataclass(frozen=True)
class Task:
    """A diagnosis's share of the problem.

    Values are multiplied by the roots of their rows' weights, so inner products are covariances.
    """

    rows: Ints  # Of X
    roots: Floats
    gain: float
    traits: Floats  # (traits, rows), standardised
    trait_scales: Floats
    trait_slopes: Floats  # (1 + covariates, traits): the raw traits' regression on the covariates
    x_basis: Floats  # (rows, k), orthonormal: what is projected out of X
    margins: Floats  # (traits, all people): v @ margins are the signed logits
    balance: Floats  # (all people,): one half inside the diagnosis, one half outside

    @property
    def effective_size(self) -> float:
        """The number of equally weighted people that would be as precise."""
        return float(1 / np.sum(self.roots**4))

    def adjust(self, values: Floats) -> Floats:
        """Project the covariates, and earlier components, out of vectors on the X side."""
        return values - (values @ self.x_basis) @ self.x_basis.T

    def features(self, block: Numbers) -> Floats:
        """Return a block of X as the task sees it, features by rows."""
        return self.adjust(standardize(block, self.rows, self.roots).values)

    def deflate(self, x_score: Floats, y_score: Floats) -> Task:
        """Return the task whose scores are uncorrelated with these."""
        direction = orthonormal_basis(y_score[:, None])
        return replace(
            self,
            traits=self.traits - (self.traits @ direction) @ direction.T,
            x_basis=orthonormal_basis(np.column_stack([self.x_basis, x_score])),
        )


def orthonormal_basis(columns: Floats) -> Floats:
    """Return an orthonormal basis of the span of some columns of comparable size."""
    vectors, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return np.ascontiguousarray(vectors[:, sizes > 1e-9 * sizes.max(initial=0.0)])


def make_tasks(
    rows: Ints, traits: Floats, labels: Ints, covariates: Floats, pooling: str
) -> list[Task]:
    """State the tasks for some rows of X.

    Parameters
    ----------
    rows : positions in X
    traits : array of shape (rows, traits), with NaN for gaps
    labels : diagnoses, numbered from 0 with none skipped
    covariates : array of shape (rows, covariates), complete and of comparable scales
    pooling : "within" for a diagnosis's own people, "ova" for everyone, half the weight on its own
    """
    design = np.column_stack([np.ones(len(rows)), covariates])
    sizes = np.bincount(labels)
    tasks = []
    for label, size in enumerate(sizes):
        own, others = labels == label, len(rows) - size
        balance = np.where(own, 0.5 / size, 0.5 / np.maximum(others, 1))
        if pooling == "within" or others == 0:
            weights, gain, slope = own / size, np.sqrt(size / sizes.mean()), 1.0
        else:
            weights, gain, slope = balance, 1.0, 1 / np.sqrt(2 * max(size, others))
        members = np.flatnonzero(weights)
        roots = np.sqrt(weights[members])
        basis = roots[:, None] * design[members]
        slopes, scales = _regress(roots[:, None] * traits[members], basis)
        margins = slopes.T @ design.T  # Worked on in place: it is as large as all the traits.
        np.subtract(traits.T, margins, out=margins)
        margins *= scales[:, None]
        margins[np.isnan(margins)] = 0.0
        standard = margins.take(members, axis=1) * roots
        margins -= (margins @ balance)[:, None]
        margins *= np.where(own, slope, -slope)
        tasks.append(
            Task(
                rows=rows[members],
                roots=roots,
                gain=float(gain),
                traits=standard,
                trait_scales=scales,
                trait_slopes=slopes,
                x_basis=orthonormal_basis(basis),
                margins=margins,
                balance=balance,
            )
        )
    return tasks


def _regress(traits: Floats, design: Floats) -> tuple[Floats, Floats]:
    """Return each trait's slopes on its observed rows, and one over the size of what is left."""
    gaps = np.isnan(traits)
    filled = np.where(gaps, 0.0, traits)
    slopes = np.linalg.pinv(design, 1e-9) @ filled
    for j in np.flatnonzero(gaps.any(axis=0)):
        seen = ~gaps[:, j]
        slopes[:, j] = np.linalg.lstsq(design[seen], traits[seen, j], rcond=1e-9)[0]
    left = np.sum((filled - design @ slopes) ** 2, axis=0, where=~gaps)
    varies = left > _ROUNDING * np.sum(filled**2, axis=0)
    return slopes, np.divide(1.0, np.sqrt(left), out=np.zeros_like(left), where=varies)
