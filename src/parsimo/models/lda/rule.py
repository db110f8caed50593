"""A fitted discriminant, and how it classifies samples with and without gaps."""

import warnings
from dataclasses import dataclass

import numpy as np

from parsimo.data.names import count
from parsimo.errors import ParsimoWarning
from parsimo.models.lda.calibration import Calibration
from parsimo.models.lda.moments import Moments
from parsimo.models.lda.scores import class_scores, class_weights, standardise
from parsimo.storage import storable

# Enough for the correlations that matter, and too few to rebuild any training sample from.
_N_FACTORS = 20


@storable("lda-rule")
@dataclass(frozen=True)
class Rule:
    """A calibrated discriminant on a few columns. It holds no training sample.

    Attributes
    ----------
    columns : ndarray of shape (s,)
        Positions among the model's columns.
    origin, scale, reach, centres
        As in `Moments`.
    weights : ndarray of shape (s, n_classes)
        Log-odds per standardised unit.
    offsets : ndarray of shape (n_classes,)
    loadings, own_variances : ndarrays of shapes (s, n_factors) and (s,)
        The shrunk within-class covariance, as ``loadings @ loadings.T + diag(own_variances)``.
    separation : float
        The held-out gap between the classes, in standard deviations.
    """

    columns: np.ndarray
    origin: np.ndarray
    scale: np.ndarray
    reach: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    loadings: np.ndarray
    own_variances: np.ndarray
    separation: float

    @classmethod
    def of(
        cls,
        moments: Moments,
        directions: np.ndarray,
        shrinkage: float,
        calibration: Calibration,
        separation: float,
    ) -> Rule:
        """Build the rule of some directions, which are given for the columns of ``moments``."""
        used = np.flatnonzero(directions.any(axis=1))
        moments = moments.take(used)
        weights = calibration.slope * class_weights(moments, directions[None, used])[0]
        return cls(
            moments.columns,
            moments.origin,
            moments.scale,
            moments.reach,
            moments.centres,
            weights,
            calibration.offsets,
            *_factors(moments, shrinkage),
            separation,
        )

    def linear_form(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, (s, n_classes), and intercepts for raw, complete samples."""
        coefs = self.weights / self.scale[:, None]
        midpoints = (self.centres * self.weights).sum(axis=0) / 2
        return coefs, self.offsets * bool(len(coefs)) - midpoints - self.origin @ coefs

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Standardise raw values of the rule's columns."""
        return standardise(values, self.origin, self.scale, self.centres, self.reach)

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Return the share of the signal that lies in each row's observed cells."""
        return class_scores(values, self.centres, self.weights)[1]

    def evidence(self, values: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of each class, up to a constant, for rows of raw values.

        ``parts``, of shape (n_parts, s), marks sets of columns. The result gives what each set
        contributes, with shape (n, n_parts, n_classes).
        """
        values = self.standardised(values)
        evidence = np.zeros((len(values), len(parts), len(self.offsets)))
        strength = np.abs((self.centres * self.weights).sum(axis=1))
        offsets = np.outer(strength / max(strength.sum(), np.finfo(float).tiny), self.offsets)
        for rows, observed in by_pattern(~np.isnan(values)):
            weights = self._weights_without(~observed)
            constants = observed[:, None] * offsets - self.centres * weights / 2
            filled = np.where(observed, values[rows], 0)
            for position, part in enumerate(parts):
                evidence[rows, position] = filled[:, part] @ weights[part] + constants[part].sum(0)
        return evidence

    def _weights_without(self, lost: np.ndarray) -> np.ndarray:
        """Return the discriminant of the other columns, which is not a part of the full one.

        Each lost column hands its weight to those that predict it within a class. A column that
        only served to cancel a lost one's noise thus loses its own weight too.
        """
        weights = np.where(lost[:, None], 0, self.weights)
        if lost.any():
            loadings = self.loadings[~lost]
            scaled = loadings / self.own_variances[~lost, None]
            precision = np.eye(loadings.shape[1]) + loadings.T @ scaled
            handed = self.loadings[lost].T @ self.weights[lost]
            weights[~lost] += scaled @ np.linalg.solve(precision, handed)
        return weights


def by_pattern(flags: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """List each distinct row of a boolean table, after the positions where it occurs."""
    if flags.all():
        return [(np.arange(len(flags)), np.ones(flags.shape[1], dtype=bool))]
    found: dict[bytes, list[int]] = {}
    for position, packed in enumerate(np.packbits(flags, axis=1)):
        found.setdefault(packed.tobytes(), []).append(position)
    return [(np.array(rows), flags[rows[0]]) for rows in found.values()]


def _factors(moments: Moments, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    residuals = moments.residuals
    n, s = residuals.shape
    if shrinkage == 1 or s == 0:
        return np.zeros((s, 0)), np.ones(s)
    rank = min(_N_FACTORS, s, moments.counts.sum() // 2)
    if s <= n:
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        loadings = axes[:, -rank:] * np.sqrt(np.maximum(variances[-rank:], 0))
    else:
        loadings = residuals.T @ np.linalg.eigh(residuals @ residuals.T)[1][:, -rank:]
    unexplained = np.einsum("ij,ij->j", residuals, residuals) - np.square(loadings).sum(axis=1)
    own_variances = shrinkage + (1 - shrinkage) * np.maximum(unexplained.astype(float), 0)
    return np.sqrt(1 - shrinkage) * loadings.astype(float), own_variances


def evidence_by_block(
    rules: list[Rule], values: np.ndarray, columns: np.ndarray, blocks: np.ndarray, n_blocks: int
) -> np.ndarray:
    """Return what each block says for each class, with shape (n, n_blocks, n_classes).

    ``values`` holds the ascending ``columns`` that the rules use, and ``blocks`` their blocks.
    """
    places = [np.searchsorted(columns, rule.columns) for rule in rules]
    chosen = _assign_rules(rules, places, values, blocks)
    evidence = np.empty((len(values), n_blocks, len(rules[0].offsets)))
    for number in np.unique(chosen):
        rows, place = chosen == number, places[number]
        parts = blocks[place] == np.arange(n_blocks)[:, None]
        evidence[rows] = rules[number].evidence(values[np.ix_(rows, place)], parts)
    return evidence


def _assign_rules(
    rules: list[Rule], places: list[np.ndarray], values: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """Give each row the first rule, unless it lacks one of that rule's blocks.

    Then it gets the rule that is expected to separate the classes best on the cells that it has.
    """
    gaps = np.isnan(values)
    lacking = np.zeros(len(values), dtype=bool)
    for block in np.unique(blocks[places[0]]):
        lacking |= gaps[:, places[0][blocks[places[0]] == block]].all(axis=1)
    promise = np.array(
        [
            max(rule.separation, 0.01) ** 2 * rule.shares(values[np.ix_(lacking, place)])
            for rule, place in zip(rules, places, strict=True)
        ]
    )
    if n_blank := (promise.max(axis=0) == 0).sum():
        warnings.warn(
            f"{count(n_blank, 'sample')} had no value in any column that the model uses, and got "
            "the prior probabilities.",
            ParsimoWarning,
            stacklevel=6,
        )
    chosen = np.zeros(len(values), dtype=int)
    chosen[lacking] = promise.argmax(axis=0)
    return chosen
