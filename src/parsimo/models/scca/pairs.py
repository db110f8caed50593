"""The fitted pairs of scores, and how to compute them for anyone."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parsimo.data.genotypes import as_floats
from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.scca.tasks import orthonormal_basis
from parsimo.models.scca.phenotypes import Phenotypes
from parsimo.storage import storable


@storable("canonical-side")
@dataclass(frozen=True, eq=False)
class Side:
    """The weights on X, or on the traits."""

    weights: Floats  # (tasks, components, columns), on columns standardised within the task
    scales: Floats  # (tasks, columns): one over the standard deviations
    slopes: Floats  # (tasks, 1 + covariates, columns): the columns' regressions on the covariates
    deflation: Floats  # (tasks, components, components): takes earlier scores out of later ones

    @property
    def raw_weights(self) -> Floats:
        """The weights in the input's units."""
        return self.weights * self.scales[:, None, :]

    def residuals(
        self, task: int, values: Floats, covariates: Floats, means: Floats | None = None
    ) -> Floats:
        """Return people's values less what their covariates lead a task to expect.

        A gap takes the task's mean if ``means`` are given, and else the expected value.
        """
        filled = values if means is None else np.where(np.isnan(values), means[task], values)
        residuals = filled - self.slopes[task, 0] - covariates @ self.slopes[task, 1:]
        residuals[np.isnan(residuals)] = 0.0
        return residuals

    def scores(self, values: Floats, covariates: Floats, means: Floats | None = None) -> Floats:
        """Return scores of shape (people, components, tasks)."""
        by_task = [
            self.residuals(c, values, covariates, means) @ weights.T @ self.deflation[c]
            for c, weights in enumerate(self.raw_weights)
        ]
        return np.stack(by_task, axis=2)


class Scores(NamedTuple):
    """Everyone's scores in every task, each of shape (people, components, tasks)."""

    x: Floats
    y: Floats

    def take(self, rows: Ints) -> Scores:
        """Return some of the people."""
        return Scores(self.x[rows], self.y[rows])


@storable("canonical-pairs")
@dataclass(frozen=True, eq=False)
class Pairs:
    """For each task and component, a sparse score of X and a sparse score of the traits."""

    features: Ints  # The columns of X in use
    x_means: Floats  # (tasks, features)
    x: Side
    y: Side

    @property
    def active(self) -> NDArray[np.bool_]:
        """Whether both sides have any weight, as (components, tasks)."""
        return np.asarray(self.x.weights.any(axis=2) & self.y.weights.any(axis=2)).T

    def scores(self, features: Numbers, people: Phenotypes) -> Scores:
        """Return the scores of people whose values of the features in use are given."""
        return Scores(
            self.x.scores(as_floats(features), people.covariates, self.x_means),
            self.y.scores(people.traits, people.covariates),
        )

    def strongest_pair(self, features: Numbers, people: Phenotypes) -> Pairs:
        """Return the one feature in use and the one trait that correlate most, by diagnosis."""
        on_x, on_y = np.zeros_like(self.x.weights), np.zeros_like(self.y.weights)
        for c in range(len(on_x) if len(self.features) else 0):
            rows = np.flatnonzero(people.labels == c)
            covariates = people.covariates[rows]
            x = self.x.residuals(c, as_floats(features[rows]), covariates, self.x_means)
            y = self.y.residuals(c, people.traits[rows], covariates)
            strengths = (x * self.x.scales[c]).T @ (y * self.y.scales[c])
            j, k = np.unravel_index(np.abs(strengths).argmax(), strengths.shape)
            on_x[c, 0, j], on_y[c, 0, k] = np.sign(strengths[j, k]), 1.0
        return replace(self, x=replace(self.x, weights=on_x), y=replace(self.y, weights=on_y))

    def matching(self, reference: Pairs) -> Ints:
        """Return, by task, which of these components resembles each of the reference's."""
        n_tasks, n_components = self.x.weights.shape[:2]
        if n_components == 1:
            return np.zeros((n_tasks, 1), np.int64)
        from scipy.optimize import linear_sum_assignment

        _, theirs, ours = np.intersect1d(reference.features, self.features, return_indices=True)
        on_x = _unit(reference.x.weights)[:, :, theirs] @ _unit(self.x.weights)[:, :, ours].mT
        on_y = _unit(reference.y.weights) @ _unit(self.y.weights).mT
        return np.array([linear_sum_assignment(-like)[1] for like in np.abs(on_x + on_y)])


def _unit(weights: Floats) -> Floats:
    return weights / np.maximum(np.linalg.norm(weights, axis=2, keepdims=True), 1e-300)


def residualize(scores: Floats, covariates: Floats) -> Floats:
    """Return scores, people by components, less their regression on a constant and covariates."""
    basis = orthonormal_basis(np.column_stack([np.ones(len(scores)), covariates]))
    residuals = scores - basis @ (basis.T @ scores)
    vanishes = np.sum(residuals**2, axis=0) <= 1e-20 * np.sum(scores**2, axis=0)
    return np.where(vanishes, 0.0, residuals)


def cosines(x: Floats, y: Floats) -> Floats:
    """Return the correlations of centred columns, with 0 where either is constant."""
    sizes = np.linalg.norm(x, axis=0) * np.linalg.norm(y, axis=0)
    return np.sum(x * y, axis=0) / np.where(sizes > 0, sizes, np.inf)


def own_scores(scores: Scores, labels: Ints, nuisance: Floats) -> tuple[Floats, Floats]:
    """Return each person's scores in their own diagnosis's task, as (people, components).

    What ``nuisance`` explains within a diagnosis is taken out, as far as its size allows.
    """
    x, y = np.full((2, *scores.x.shape[:2]), np.nan)
    for c in range(scores.x.shape[2]):
        rows = np.flatnonzero(labels == c)
        given = nuisance[rows, : max(len(rows) - 4, 0)]
        for own, side in zip((x, y), scores, strict=True):
            own[rows] = residualize(side[rows, :, c], given) if given.size else side[rows, :, c]
    return x, y


def correlate(x: Floats, y: Floats) -> Floats:
    """Return the correlations of columns: 0 for a constant one, and NaN for under three rows."""
    if len(x) < 3:
        return np.full(x.shape[1:], np.nan)
    varies = (np.ptp(x, axis=0) > 0) & (np.ptp(y, axis=0) > 0)
    return np.where(varies, cosines(x - x.mean(axis=0), y - y.mean(axis=0)), 0.0)


def own_correlations(scores: Scores, labels: Ints, nuisance: Floats) -> Floats:
    """Return the correlations within each diagnosis, as (components, tasks)."""
    x, y = own_scores(scores, labels, nuisance)
    tasks = range(scores.x.shape[2])
    return np.column_stack([correlate(x[labels == c], y[labels == c]) for c in tasks])
