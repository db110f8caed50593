"""Cross-fitted, doubly robust scores: for each person, an unbiased guess at each arm's outcome."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone, is_classifier

from parsimo.errors import InputError
from parsimo.models.rule import working
from parsimo.models.rule.design import Design, Scaling
from parsimo.models.rule.restricted_mean import SurvivalModels
from parsimo.models.rule.study import Study

WORRYING_SHARE = 0.1  # Of people who are clipped, or who could not be followed to the horizon.
_CLIP = 0.1  # Of an arm's share: chances are kept within 0.05 and 0.95 for two equal arms.
_SINGLED_OUT_LEVEL = 0.05


class Helpers(NamedTuple):
    """The user's models for the outcome and the allocation, if any."""

    outcome: Any = None
    propensity: Any = None


class Split(NamedTuple):
    """A fold, with the scaling of its training rows."""

    train: np.ndarray
    test: np.ndarray
    scaling: Scaling


class Forecast(NamedTuple):
    """What models trained on other rows say of some rows."""

    means: np.ndarray  # Rows by arms.
    outcome: np.ndarray  # As observed or, for a time to an event, augmented.
    chances: np.ndarray  # Rows by arms. Not used where the propensities are known.
    lost: np.ndarray


@dataclass(frozen=True)
class Scores:
    """Arrays of rows by arms in which larger is better and costs are deducted.

    Attributes
    ----------
    values : ndarray
        For estimating effects. Estimated propensities are clipped.
    targets, weights : ndarray
        For learning and testing. Nothing is clipped; instead each row is weighted by how well the
        arms overlap there, so that no rule rests on extrapolation.
    chance : ndarray of shape (n_samples,)
        The chance of the arm received, as ``values`` uses it.
    clipped : boolean ndarray
        The rows in which some arm's estimated chance was raised.
    """

    values: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    chance: np.ndarray
    clipped: np.ndarray
    forecast: Forecast


def cross_fit(
    design: Design, study: Study, splits: list[Split], helpers: Helpers
) -> tuple[Scores, np.ndarray]:
    """Return the scores, and folds by terms of what each fold's hazard model singles out."""
    parts = [forecast(design, study, split, helpers) for split in splits]
    order = np.argsort(np.concatenate([split.test for split in splits]))
    columns = zip(*(held_out for held_out, _ in parts), strict=True)
    pooled = Forecast(*(np.concatenate(column)[order] for column in columns))
    return scores_from(pooled, study, study.shares), np.array(
        [singled_out for _, singled_out in parts]
    )


def forecast(
    design: Design, study: Study, split: Split, helpers: Helpers
) -> tuple[Forecast, np.ndarray]:
    """Forecast a fold's test rows, and flag the terms that clearly change the hazard ratio."""
    train, scaling = working.thinned(split.train, study), split.scaling
    seen, unseen = study.take(train), study.take(split.test)
    chosen = working.working_terms(design.take(train), scaling, seen)
    some = None if len(chosen) == design.n_terms else chosen
    terms, new_terms = (scaling.apply(design.take(r), terms=some) for r in (train, split.test))

    singled_out = np.zeros(design.n_terms, dtype=bool)
    if study.event is None:
        outcome, lost = unseen.outcome, np.zeros(len(unseen), dtype=bool)
        means = _linear_means(terms, seen, new_terms) if helpers.outcome is None else None
    else:
        models = SurvivalModels.fit(terms, seen)
        means, outcome, lost = models.augment(new_terms, unseen)
        n_tests = max(int(np.count_nonzero(scaling.factor)), 1) * (study.n_arms - 1)
        threshold = -ndtri(_SINGLED_OUT_LEVEL / 2 / n_tests)
        singled_out[chosen] = (np.abs(models.interaction_z) > threshold).any(axis=1)

    if helpers.outcome is not None:
        response = study.outcome[split.train]
        if study.event is not None:
            all_terms = scaling.apply(design.take(split.train), terms=some)
            response = models.augment(all_terms, study.take(split.train)).outcome
        means = _users_means(helpers.outcome, design, study, split, response)

    if study.propensity is not None:
        chances = np.tile(seen.shares, (len(unseen), 1))
    elif helpers.propensity is None:
        chances = working.predict_allocation(terms, seen, new_terms)
    else:
        chances = _users_chances(helpers.propensity, design, study, split)
    assert means is not None
    return Forecast(means, outcome, chances, lost), singled_out


def scores_from(held_out: Forecast, study: Study, shares: np.ndarray) -> Scores:
    """Add each person's weighted residual to the modelled mean of the arm that they received."""
    rows = np.arange(len(study))
    residuals = held_out.outcome - held_out.means[rows, study.arm]

    def weighted_by(chance_received: np.ndarray) -> np.ndarray:
        scores = held_out.means.copy()
        scores[rows, study.arm] += residuals / chance_received
        return study.direction * scores - study.costs

    if study.propensity is not None:
        values = weighted_by(study.propensity)
        weights, clipped = np.ones(len(study)), np.zeros(len(study), dtype=bool)
        return Scores(values, values, weights, study.propensity, clipped, held_out)
    chances, floors = held_out.chances, _CLIP * shares
    overlap = (1 / shares).sum() / (1 / chances).sum(axis=1)
    chance = np.maximum(chances, floors)[rows, study.arm]
    targets = weighted_by(chances[rows, study.arm])
    clipped = (chances < floors).any(axis=1)
    return Scores(weighted_by(chance), targets, overlap, chance, clipped, held_out)


def _linear_means(terms: np.ndarray, study: Study, new_terms: np.ndarray) -> np.ndarray:
    X = working.with_interactions(terms, working.arm_coding(study.n_arms)[study.arm])
    intercept, coef = working.fit_linear(X, study)
    return intercept + working.predict_arms(new_terms, coef, study.n_arms)


def _users_means(
    model: Any, design: Design, study: Study, split: Split, response: np.ndarray
) -> np.ndarray:
    """Fit a copy of the model to each arm."""
    if is_classifier(model) and (study.event is not None or len(np.unique(study.outcome)) > 2):
        raise InputError(
            "outcome_model is a classifier, but the outcome takes more than two values. "
            "Give a regressor."
        )
    new_terms = split.scaling.apply(design.take(split.test))
    means = np.empty((len(new_terms), study.n_arms))
    for k, in_arm in enumerate(study.received[split.train].T):
        terms, y = split.scaling.apply(design.take(split.train[in_arm])), response[in_arm]
        if y.min() == y.max():
            means[:, k] = y[0]
        elif is_classifier(model):
            fitted = clone(model).fit(terms, y == y.max())
            means[:, k] = y.min() + np.ptp(y) * fitted.predict_proba(new_terms)[:, 1]
        else:
            means[:, k] = np.ravel(clone(model).fit(terms, y).predict(new_terms))
    return means


def _users_chances(model: Any, design: Design, study: Study, split: Split) -> np.ndarray:
    terms, new_terms = (split.scaling.apply(design.take(r)) for r in (split.train, split.test))
    chances = clone(model).fit(terms, study.arm[split.train]).predict_proba(new_terms)
    return np.maximum(chances, 1e-9)
