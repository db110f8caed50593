"""The test of whether any term changes the difference between any two arms."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from parsimo.models.rule import working
from parsimo.models.rule.design import Design, Scaling
from parsimo.models.rule.scores import Scores
from parsimo.models.rule.study import Study

N_DRAWS = 1999
_MOST_COLUMNS = 400  # Beyond this, the statistics' covariance would cost more than it gains.
_BLOCK_CELLS = 2_000_000


def heterogeneity_pvalue(
    design: Design, scaling: Scaling, study: Study, scores: Scores, rng: np.random.Generator
) -> float:
    """Test the scores and, for a time to an event, the martingale residuals too.

    Where follow-up is poor, the restricted mean leans on its working model, whose errors look like
    heterogeneity. The residuals need no extrapolation, so the larger p-value is the one to trust.
    """
    pvalue = max_test(design, scaling, study, scores.targets, scores.weights, rng)
    if study.event is None:
        return pvalue
    residuals = _martingale_scores(design, scaling, study, scores)
    return max(pvalue, max_test(design, scaling, study, residuals, scores.weights, rng))


def _martingale_scores(
    design: Design, scaling: Scaling, study: Study, scores: Scores
) -> np.ndarray:
    """Score the arms by the residuals of a Cox model in which the hazard ratios are constant."""
    assert study.event is not None
    rows = working.thinned(np.arange(len(study)), study)
    sample, seen, n_contrasts = design.take(rows), study.take(rows), study.n_arms - 1
    terms = working.working_terms(sample, scaling, seen)
    coding = working.arm_coding(study.n_arms)[study.arm]
    X = np.hstack([coding[rows], scaling.apply(sample, terms=terms)])
    coef = working.fit_cox(X, seen.outcome, study.event[rows], n_free=X.shape[1]).coef
    predictor = coding @ coef[:n_contrasts] + design.times(
        scaling.centre, terms, coef[n_contrasts:] * scaling.factor[terms]
    )
    residuals = working.martingale(study.outcome, study.event, predictor)
    chance = study.propensity
    if chance is None:
        chance = scores.forecast.chances[np.arange(len(study)), study.arm]
    return study.received * (residuals / chance)[:, None]


def max_test(
    design: Design,
    scaling: Scaling,
    study: Study,
    scores: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Refer the largest self-normalised covariance of a term and a contrast to Gaussian draws."""
    first, second = np.array(list(combinations(range(study.n_arms), 2))).T
    contrasts = scores[:, second] - scores[:, first]
    contrasts -= np.average(contrasts, axis=0, weights=weights)
    # What is left of a constant contrast is rounding, which self-normalising would blow up.
    varies = np.abs(contrasts).max(axis=0) > 1e-10 * np.abs(scores).max()
    contrasts = contrasts[:, varies] * weights[:, None]
    terms = np.flatnonzero(scaling.factor)
    n_columns = len(terms) * contrasts.shape[1]
    if not n_columns:
        return 1.0

    shift = scaling.products(design, weights[:, None])[terms, 0] / weights.sum()

    def contributions() -> Iterator[np.ndarray]:
        for rows in _row_blocks(study, n_columns):
            centred = scaling.apply(design.take(rows), terms=terms) - shift
            products = (centred[:, :, None] * contrasts[rows, None, :]).reshape(len(rows), -1)
            yield _sum_clusters(products, study, rows)

    if n_columns > _MOST_COLUMNS:
        return _sidak_pvalue(contributions(), n_columns)
    return _multiplier_pvalue(contributions(), n_columns, rng)


def _row_blocks(study: Study, n_columns: int) -> list[np.ndarray]:
    """Cut the rows into blocks of bounded size, with each cluster whole and in one run."""
    step = max(_BLOCK_CELLS // n_columns, 1)
    cuts = np.arange(step, len(study), step)
    if study.cluster is None:
        return np.split(np.arange(len(study)), cuts)
    order = np.argsort(study.cluster, kind="stable")
    ordered = study.cluster[order]
    return [rows for rows in np.split(order, ordered.searchsorted(ordered[cuts])) if len(rows)]


def _sum_clusters(values: np.ndarray, study: Study, rows: np.ndarray) -> np.ndarray:
    if study.cluster is None:
        return values
    return np.add.reduceat(values, np.unique(study.cluster[rows], return_index=True)[1])


def _multiplier_pvalue(
    blocks: Iterator[np.ndarray], n_columns: int, rng: np.random.Generator
) -> float:
    """Draw from the law that Gaussian multipliers would give, without one draw for each person."""
    sums, covariance = np.zeros(n_columns), np.zeros((n_columns, n_columns))
    for block in blocks:
        sums += block.sum(axis=0)
        covariance += block.T @ block
    norms = np.sqrt(np.diag(covariance))
    norms[norms == 0] = 1.0
    root = np.linalg.cholesky(covariance / np.outer(norms, norms) + 1e-9 * np.eye(n_columns))
    draws = np.abs(root @ rng.standard_normal((n_columns, N_DRAWS))).max(axis=0)
    return float((1 + np.count_nonzero(draws >= np.abs(sums / norms).max())) / (1 + N_DRAWS))


def _sidak_pvalue(blocks: Iterator[np.ndarray], n_columns: int) -> float:
    """Treat the statistics as independent, which can only raise the p-value of their maximum."""
    sums, squares = np.zeros((2, n_columns))
    for block in blocks:
        sums += block.sum(axis=0)
        squares += np.einsum("ij,ij->j", block, block)
    largest = np.abs(sums / np.sqrt(np.where(squares > 0, squares, 1.0))).max()
    return float(max(1 - (1 - 2 * ndtr(-largest)) ** n_columns, 1 / (1 + N_DRAWS)))
