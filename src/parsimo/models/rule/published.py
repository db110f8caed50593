"""ROWSi as published: outcome-weighted logistic loss under lasso, fused and group penalties."""

import numpy as np
from scipy import sparse

from parsimo.engine import losses
from parsimo.engine.path import solve_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Problem
from parsimo.models.rule.design import Design, Scaling
from parsimo.models.rule.linear import LinearRule
from parsimo.models.rule.relaxed import GRID, pool
from parsimo.models.rule.scores import Split
from parsimo.models.rule.study import Study

_TOLERANCE = 1e-4


def rewards(study: Study) -> np.ndarray:
    """Return the outcome as the published loss needs it: at least 0, more is better."""
    if study.direction < 0:
        return study.outcome.max() - study.outcome
    return study.outcome - min(study.outcome.min(), 0.0)


def signed_weights(study: Study, chance: np.ndarray) -> np.ndarray:
    """Return each person's weight, positive where it speaks for the second arm."""
    return (2 * study.arm - 1) * rewards(study) / chance - (study.costs[1] - study.costs[0])


class OutcomeWeighted:
    """The published problem of some rows, on indicators of each level but the first."""

    def __init__(self, design: Design, scaling: Scaling, signed: np.ndarray) -> None:
        self.scaling, self.signed = scaling, signed
        families = design.families(design.nominal | design.ordinal)
        first = np.append(True, np.diff(families) > 0)
        kept = np.flatnonzero(~(design.nominal & first))
        # A level's indicator is its step less the next one.
        next_steps = sparse.diags_array(
            1.0 * (design.ordinal & ~first)[1:], offsets=-1, shape=(len(first),) * 2
        )
        self.to_terms = (sparse.eye_array(len(first)) - next_steps).tocsc()[:, kept]
        self.X = scaling.apply(design) @ self.to_terms
        self.penalty = Penalty(
            groups=families[kept],
            group=design.nominal[first] * np.sqrt(np.bincount(families[kept])),
            fuse=design.ordinal[first].astype(float),
        )

    def path(
        self, alphas: np.ndarray, relative: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the alphas solved, their intercepts, and alphas by terms of coefficients."""
        for_second = self.signed[self.signed != 0] > 0
        if for_second.all() or not for_second.any():
            intercepts = np.full(len(alphas), np.sign(self.signed.sum()))
            return alphas, intercepts, np.zeros((len(alphas), self.to_terms.shape[0]))
        loss, weights = losses.Logistic(1.0 * (self.signed > 0)), np.abs(self.signed)
        problem = Problem(loss, self.penalty, alphas, relative, weights=weights, standardize=False)
        path = solve_paths(self.X, [problem], tol=_TOLERANCE)[0]
        coefs = (path.coefs @ self.to_terms.T).toarray()
        coefs[np.abs(coefs) < 1e-10] = 0.0
        return path.alphas, path.intercepts, coefs * self.scaling.factor

    def rule(self, alpha: float, intercept: float, coef: np.ndarray) -> LinearRule:
        halves = np.array([-0.5, 0.5])
        return LinearRule.of(intercept * halves, coef[:, None] * halves, self.scaling.centre, alpha)

    def rule_at(self, alpha: float) -> LinearRule:
        """Return the rule at ``alpha``, or at the last one solved on the way there."""
        alphas, intercepts, coefs = self.path(alpha * np.array([1e4, 4.0, 1.0]))
        return self.rule(float(alphas[-1]), intercepts[-1], coefs[-1])


def learn_published(
    design: Design,
    scaling: Scaling,
    signed: np.ndarray,
    splits: list[Split],
    alpha: float | None,
    max_features: int | None,
) -> LinearRule:
    """Fit the rule at ``alpha``, or else at the penalty with the least cross-validated loss."""
    whole = OutcomeWeighted(design, scaling, signed)
    cap = max_features or np.inf
    if alpha is not None:
        rule = whole.rule_at(alpha)
        if len(np.unique(design.inputs[rule.terms])) <= cap:
            return rule
    alphas, intercepts, coefs = whole.path(GRID, relative=True)
    if alpha is None:
        held_out = [_held_out_losses(design, signed, split, alphas) for split in splits]
        totals = pool(held_out, splits).sum(axis=0)
    else:
        totals = np.abs(alphas - alpha)
    sizes = np.array([len(np.unique(design.inputs[coef != 0])) for coef in coefs[: len(totals)]])
    best = np.where(sizes <= cap, totals, np.inf).argmin()
    return whole.rule(float(alphas[best]), intercepts[best], coefs[best])


def _held_out_losses(
    design: Design, signed: np.ndarray, split: Split, alphas: np.ndarray
) -> np.ndarray:
    problem = OutcomeWeighted(design.take(split.train), split.scaling, signed[split.train])
    _, intercepts, coefs = problem.path(alphas)
    used = np.flatnonzero(coefs.any(axis=0))
    scores = intercepts + design.take(split.test).times(
        split.scaling.centre, used, coefs[:, used].T
    )
    held_out = signed[split.test, None]
    return np.abs(held_out) * np.logaddexp(0, -np.sign(held_out) * scores)
