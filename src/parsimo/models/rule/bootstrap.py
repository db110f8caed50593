"""The published intervals: percentiles of an m-out-of-n bootstrap."""

import numpy as np
import pandas as pd

from parsimo.models.rule.design import Design, Scaling
from parsimo.models.rule.effects import Comparison, comparisons, effects_table
from parsimo.models.rule.linear import LinearRule
from parsimo.models.rule.published import OutcomeWeighted, signed_weights
from parsimo.models.rule.study import Study
from parsimo.tuning.parallel import parallel_map

_DRAWS_PER_TASK = 25


def bootstrap_effects(
    design: Design,
    study: Study,
    chance: np.ndarray,
    rule: LinearRule,
    exponent: float,
    n_draws: int,
    seed: int,
    n_jobs: int | None,
) -> pd.DataFrame:
    """Refit the rule at its penalty to ``n ** exponent`` people, and compare their arms."""
    seeds = np.random.SeedSequence(seed).spawn(n_draws)
    tasks = [seeds[k : k + _DRAWS_PER_TASK] for k in range(0, n_draws, _DRAWS_PER_TASK)]
    parts = parallel_map(
        _resample, tasks, design, study, chance, rule.alpha, exponent,
        n_jobs=n_jobs, label="Bootstrap",
    )  # fmt: skip
    recommended, rows = rule.recommend(design), []
    for each, draws in zip(comparisons(study), np.vstack(parts).T, strict=True):
        estimate, found = _difference(each, study, chance, recommended), draws[~np.isnan(draws)]
        exists = len(found) > 0 and not np.isnan(estimate)
        limits = np.quantile(found, [0.025, 0.975]) if exists else np.full(2, np.nan)
        rows.append((each, int(each.among(recommended).sum()), np.append(estimate, limits)))
    return effects_table(study, rows)


def _resample(
    seeds: list[np.random.SeedSequence],
    design: Design,
    study: Study,
    chance: np.ndarray,
    alpha: float,
    exponent: float,
) -> np.ndarray:
    units = np.arange(len(study)) if study.cluster is None else study.cluster
    n_units, signed, draws = units.max() + 1, signed_weights(study, chance), []
    for seed in seeds:
        picks = np.random.default_rng(seed).integers(n_units, size=round(n_units**exponent))
        rows = np.arange(len(study)).repeat(np.bincount(picks, minlength=n_units)[units])
        sample, seen = design.take(rows), study.take(rows)
        rule = OutcomeWeighted(sample, Scaling.learn(sample), signed[rows]).rule_at(alpha)
        recommended = rule.recommend(sample)
        draws.append([_difference(c, seen, chance[rows], recommended) for c in comparisons(study)])
    return np.array(draws)


def _difference(
    comparison: Comparison, study: Study, chance: np.ndarray, recommended: np.ndarray
) -> float:
    """Return a difference of inversely weighted means, or NaN if either has nobody."""
    outcome = study.outcome - study.direction * study.costs[study.arm]
    weights = comparison.among(recommended) / chance
    first = weights * (study.arm == (recommended if comparison.arm is None else comparison.arm))
    second = weights * (study.arm == comparison.versus)
    if not first.any() or not second.any():
        return np.nan
    return float(first @ outcome / first.sum() - second @ outcome / second.sum())
