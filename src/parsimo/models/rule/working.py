"""The built-in working models for the outcome, the allocation and the censoring.

They only have to make the scores quiet and unbiased, so they are ridge models of bounded size.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from parsimo.engine import losses
from parsimo.engine.path import solve_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Path, Problem
from parsimo.models.rule.design import Design, Scaling, contrast_basis
from parsimo.models.rule.study import Study

_MOST_ROWS = 20_000
_MOST_COLUMNS = 200
_FEWEST_TERMS = 5
_ROWS_PER_COLUMN = 3
_COX_RIDGE = (
    0.5  # On the summed log partial likelihood: a prior variance of 2 on log hazard ratios.
)
_RIDGE_GRID = np.geomspace(1e3, 1e-6, 28)  # Multiples of the mean eigenvalue.
_SHARPENING_ROUNDS = 3
_TOLERANCE = 1e-4


class CoxFit(NamedTuple):
    coef: np.ndarray
    z: np.ndarray  # Wald statistics, from before the sharpening.


def thinned(train: np.ndarray, study: Study) -> np.ndarray:
    """Keep evenly spaced rows of each arm, beyond which a working model gains next to nothing."""
    if len(train) <= _MOST_ROWS:
        return train
    by_arm = train[np.argsort(study.arm[train], kind="stable")]
    firsts = np.unique(study.arm[by_arm], return_index=True)[1]
    spaced = np.linspace(0, len(train) - 1, _MOST_ROWS).astype(int)
    return np.sort(by_arm[np.union1d(firsts, spaced)])


def working_terms(design: Design, scaling: Scaling, study: Study) -> np.ndarray:
    """Choose all the terms that vary or, if the study cannot support them, those that stand out."""
    varying = np.flatnonzero(scaling.factor)
    information = len(study) if study.event is None else study.event.sum()
    room = min(information // _ROWS_PER_COLUMN, _MOST_COLUMNS) // study.n_arms
    room = max(room, _FEWEST_TERMS)
    if len(varying) <= room:
        return varying
    targets = _screening_targets(study)
    spreads = (scaling.spread * scaling.factor)[varying]
    z = np.abs(scaling.products(design, targets)[varying]).max(axis=1) / spreads
    # About one term of pure noise passes. The largest of many would be taken for signal.
    passing = np.count_nonzero(z > -ndtri(0.5 / (len(varying) * targets.shape[1])))
    return np.sort(varying[np.argsort(-z)[: min(passing, room)]])


def _screening_targets(study: Study) -> np.ndarray:
    """Standardise the outcome, the censoring, their interactions and the allocation."""
    if study.event is None:
        responses = [study.outcome - study.outcome.mean()]
    else:
        level = np.zeros(len(study))
        responses = [martingale(study.outcome, ends, level) for ends in (study.event, ~study.event)]
    coding = arm_coding(study.n_arms)[study.arm]
    coding -= coding.mean(axis=0)
    columns = responses + [response[:, None] * coding for response in responses]
    targets = np.column_stack(columns + [coding] * (study.propensity is None))
    norms = np.sqrt([study.design_effect(target) * (target @ target) for target in targets.T])
    return targets / np.where(norms > 0, norms, 1.0)


def arm_coding(n_arms: int) -> np.ndarray:
    """Return each arm's contrasts, which are -1 and 1 for two arms."""
    return contrast_basis(n_arms) * np.sqrt(n_arms)


def with_interactions(terms: np.ndarray, coding: np.ndarray) -> np.ndarray:
    """Return the arms' contrasts, the terms, and the terms times each contrast."""
    return np.hstack([coding, terms, *(terms * contrast[:, None] for contrast in coding.T)])


def predict_arms(terms: np.ndarray, coef: np.ndarray, n_arms: int) -> np.ndarray:
    """Return rows by arms of the linear predictor of a model on `with_interactions`."""
    coding = arm_coding(n_arms)
    slopes = coef[n_arms - 1 :].reshape(n_arms, terms.shape[1])
    return coding @ coef[: n_arms - 1] + terms @ (slopes[0] + coding @ slopes[1:]).T


def fit_linear(X: np.ndarray, study: Study) -> tuple[float, np.ndarray]:
    """Return the intercept and coefficients of a sharpened ridge regression."""
    y, n_free = study.outcome, study.n_arms - 1
    centre, level = X.mean(axis=0), y.mean()
    centred, deviations = X - centre, y - level
    gram, linear = centred.T @ centred, centred.T @ deviations
    ridge, variance = _ridge_by_evidence(gram, linear, deviations, study)
    if variance == 0:
        return level, np.zeros(X.shape[1])
    precisions = np.full(X.shape[1], ridge / variance)
    precisions[:n_free] = 1e-6 / variance
    coef = _sharpen(gram / variance, linear / variance, precisions, n_free)
    return level - centre @ coef, coef


def _ridge_by_evidence(
    gram: np.ndarray, linear: np.ndarray, deviations: np.ndarray, study: Study
) -> tuple[float, float]:
    """Return the ridge of the largest marginal likelihood, and the noise variance under it."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    ridges = _RIDGE_GRID * eigenvalues.mean()
    shifted = eigenvalues + ridges[:, None]
    unexplained = deviations @ deviations - ((linear @ vectors) ** 2 / shifted).sum(axis=1)
    volume = np.log(shifted / ridges[:, None]).sum(axis=1)
    freedom = (len(study) - 1) / study.design_effect(deviations)
    best = np.argmin(np.log(np.maximum(unexplained, 1e-300)) + volume / freedom)
    return ridges[best], unexplained[best] / freedom


def _sharpen(
    information: np.ndarray, linear: np.ndarray, precisions: np.ndarray, n_free: int
) -> np.ndarray:
    """Minimise a quadratic under a ridge that tightens on the coefficients that stay small."""
    coef = np.linalg.solve(information + np.diag(precisions), linear)
    for _ in range(_SHARPENING_ROUNDS):
        tightened = np.maximum(precisions, 1 / (coef**2 + 1e-8 / precisions))
        tightened[:n_free] = precisions[:n_free]
        coef = np.linalg.solve(information + np.diag(tightened), linear)
    return coef


def predict_allocation(terms: np.ndarray, study: Study, new_terms: np.ndarray) -> np.ndarray:
    """Return rows by arms of the chances from ridge logistic models, one arm against the rest."""
    shares = study.shares
    chances = np.tile(shares, (len(new_terms), 1))
    if not terms.shape[1]:
        return chances
    gram, received = terms.T @ terms, study.received
    for k in range(study.n_arms == 2, study.n_arms):
        ridge, _ = _ridge_by_evidence(
            gram, (received[:, k] - shares[k]) @ terms, received[:, k] - shares[k], study
        )
        # A ridge beyond the data's own information leaves the shares all but unchanged.
        if ridge < np.trace(gram) / len(gram) * 10:
            # The linear model's prior, carried over to the log odds.
            on_odds = ridge * shares[k] * (1 - shares[k])
            path, _ = _solve_ridge(terms, losses.Logistic(1.0 * received[:, k]), on_odds)
            chances[:, k] = expit(path.intercepts[0] + new_terms @ path.coef(0))
    if study.n_arms == 2:
        chances[:, 0] = 1 - chances[:, 1]
    chances = np.maximum(chances, 1e-9)
    return chances / chances.sum(axis=1, keepdims=True)


def _solve_ridge(X: np.ndarray, loss: losses.Loss, ridge: float) -> tuple[Path, float]:
    """Return the fit under a ridge on the summed loss, raised if it is too weak to solve."""
    for strength in ridge * 4.0 ** np.arange(10):
        penalty = Penalty(l1=0.0, ridge=strength / len(X))
        problem = Problem(loss, penalty, np.zeros(1), standardize=False)
        if len((path := solve_paths(X, [problem], tol=_TOLERANCE)[0]).alphas):
            return path, strength
    raise ArithmeticError(f"A working model could not be fitted: {path.stop_reason}.")


def fit_cox(X: np.ndarray, time: np.ndarray, event: np.ndarray, n_free: int) -> CoxFit:
    """Fit a ridge Cox model, and sharpen it on its quadratic approximation."""
    if not event.any():
        return CoxFit(np.zeros(X.shape[1]), np.zeros(X.shape[1]))
    path, ridge = _solve_ridge(X, losses.Cox(time, event), _COX_RIDGE)
    coef = path.coef(0)
    information = _cox_information(X, time, event, X @ coef)
    precisions = np.full(len(coef), ridge)
    posterior = information + np.diag(precisions)
    z = coef / np.sqrt(np.diag(np.linalg.inv(posterior)))
    return CoxFit(_sharpen(information, posterior @ coef, precisions, n_free), z)


def _cox_information(
    X: np.ndarray, time: np.ndarray, event: np.ndarray, predictor: np.ndarray
) -> np.ndarray:
    risk = np.exp(predictor)
    latest_first = np.argsort(-time)
    last_at_risk = np.searchsorted(-time[latest_first], -time[event], side="right") - 1
    sums = np.cumsum((X * risk[:, None])[latest_first], axis=0)[last_at_risk]
    means = sums / np.cumsum(risk[latest_first])[last_at_risk, None]
    expected = event - martingale(time, event, predictor)
    return (X.T * expected) @ X - means.T @ means


class Baseline(NamedTuple):
    """Breslow's estimate of a baseline hazard: its jump at the time of each event, in order."""

    times: np.ndarray
    jumps: np.ndarray

    def through(self, times: np.ndarray) -> np.ndarray:
        return np.append(0.0, self.jumps.cumsum())[self.times.searchsorted(times, side="right")]

    def before(self, times: np.ndarray) -> np.ndarray:
        return np.append(0.0, self.jumps.cumsum())[self.times.searchsorted(times, side="left")]


def breslow(time: np.ndarray, event: np.ndarray, predictor: np.ndarray) -> Baseline:
    order = np.argsort(time)
    ordered = time[order]
    at_risk = np.exp(predictor[order])[::-1].cumsum()[::-1]
    times = ordered[event[order]]
    return Baseline(times, 1 / at_risk[ordered.searchsorted(times)])


def martingale(time: np.ndarray, event: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """Return each person's observed less expected events."""
    return event - np.exp(predictor) * breslow(time, event, predictor).through(time)
