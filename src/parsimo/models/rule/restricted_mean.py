"""The restricted mean survival time, as an outcome that is augmented for censoring.

With ``h`` a person's chance of the event at each time of a grid, ``G`` their chance of remaining
uncensored and ``R`` their expected further life up to the horizon, the outcome is::

    U = R(0) + sum over grid times t <= observed time of h(t) R(t) / G(t) - event R(T) / G(T)

Its mean is the restricted mean if the model for either the events or the censoring is right.
Without censoring it is exactly the lesser of the time and the horizon, whatever the grid.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from parsimo.models.rule.remaining_life import FLOOR, walk_grid
from parsimo.models.rule.study import Study
from parsimo.models.rule.working import (
    Baseline,
    arm_coding,
    breslow,
    fit_cox,
    predict_arms,
    with_interactions,
)

_GRID_SIZE = 64  # A grid of every event time would make the work quadratic in people.


class Augmented(NamedTuple):
    means: np.ndarray  # Rows by arms: the modelled restricted mean.
    outcome: np.ndarray
    lost: np.ndarray  # Whether follow-up to the horizon was all but impossible.


@dataclass(frozen=True)
class SurvivalModels:
    """Cox models for the events and for the censoring, with all interactions with the arm."""

    event_coef: np.ndarray
    interaction_z: np.ndarray  # Terms by contrasts.
    grid: Baseline
    censoring_coef: np.ndarray
    censoring_baselines: list[Baseline]  # One for each arm, whose follow-up may differ in shape.

    @classmethod
    def fit(cls, terms: np.ndarray, study: Study) -> Self:
        assert study.event is not None
        assert study.horizon is not None
        time, n_contrasts = study.outcome, study.n_arms - 1
        X = with_interactions(terms, arm_coding(study.n_arms)[study.arm])
        events = fit_cox(X, time, study.event, n_contrasts)
        z = events.z[n_contrasts + terms.shape[1] :].reshape(n_contrasts, terms.shape[1]).T
        grid = _coarsen(breslow(time, study.event, X @ events.coef), study.horizon)

        censored = ~study.event & (time < study.horizon)
        # Whoever has the event at some time can no longer be censored at that time.
        exposure = np.where(study.event, np.nextafter(time, -np.inf), time)
        censoring_coef = fit_cox(X, exposure, censored, n_contrasts).coef
        predictor = X @ censoring_coef
        baselines = [breslow(exposure[r], censored[r], predictor[r]) for r in study.received.T]
        return cls(events.coef, z, grid, censoring_coef, baselines)

    def augment(self, terms: np.ndarray, study: Study) -> Augmented:
        assert study.event is not None
        assert study.horizon is not None
        risks, censoring_risks = (
            np.exp(np.clip(predict_arms(terms, coef, study.n_arms), -50, 50))
            for coef in (self.event_coef, self.censoring_coef)
        )
        rows = np.arange(len(study))
        censoring_risk = censoring_risks[rows, study.arm]
        knots = np.append(self.grid.times, study.horizon)
        at_knots = np.array([baseline.before(knots) for baseline in self.censoring_baselines])
        at_exit = np.array([each.before(study.outcome) for each in self.censoring_baselines])
        means, outcome = np.empty((len(study), study.n_arms)), np.empty(len(study))
        walk_grid(
            knots, self.grid.jumps, risks, at_knots, at_exit[study.arm, rows], censoring_risk,
            np.array(study.arm), np.array(study.outcome), np.array(study.event), means, outcome,
        )  # fmt: skip
        return Augmented(
            means, outcome, at_knots[study.arm, -1] * censoring_risk > -math.log(FLOOR)
        )


def _coarsen(baseline: Baseline, horizon: float) -> Baseline:
    """Pool the jumps before the horizon into runs of equally many events, each at its middle."""
    count = int(baseline.times.searchsorted(horizon))
    if not count:
        return Baseline(np.empty(0), np.empty(0))
    edges = np.linspace(0, count, min(count, _GRID_SIZE) + 1).astype(int)
    middles = (edges[:-1] + edges[1:] - 1) // 2
    return Baseline(baseline.times[middles], np.add.reduceat(baseline.jumps[:count], edges[:-1]))
