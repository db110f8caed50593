"""The effects within the subgroups that a rule makes, and its gain over treating all alike."""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from parsimo.models.rule.study import Study

FEWEST = 20  # The smallest subgroup that gets an estimate.
# The folds' rules share training rows, which a plain standard error overlooks.
_SHARED_TRAINING = np.sqrt(2)


class Comparison(NamedTuple):
    """``arm`` against ``versus``: in everyone, in those recommended ``arm``, or as the rule's gain.

    For a gain, ``arm`` is None: each person gets the arm recommended.
    """

    kind: str
    arm: int | None
    versus: int

    def among(self, recommended: np.ndarray) -> np.ndarray:
        everyone = np.ones(len(recommended), dtype=bool)
        return recommended == self.arm if self.kind == "subgroup" else everyone


def comparisons(study: Study, with_rule: bool = True) -> Iterator[Comparison]:
    arms = np.argsort(study.labels).tolist()
    yield from (Comparison("overall", arm, versus) for versus, arm in combinations(arms, 2))
    if with_rule:
        yield from (Comparison("subgroup", arm, versus) for arm, versus in permutations(arms, 2))
        yield from (Comparison("gain", None, versus) for versus in arms)


def effects_table(study: Study, rows: list[tuple[Comparison, int, np.ndarray]]) -> pd.DataFrame:
    """Tabulate each comparison with its size, estimate and limits in the outcome's units."""
    labels = study.labels.tolist()
    table = pd.DataFrame(
        {
            "kind": [each.kind for each, _, _ in rows],
            "arm": pd.Series(
                [None if each.arm is None else labels[each.arm] for each, _, _ in rows],
                dtype=object,
            ),
            "versus": [labels[each.versus] for each, _, _ in rows],
            "n": [size for _, size, _ in rows],
        }
    )
    table[["estimate", "lower", "upper"]] = np.array([figures for _, _, figures in rows])
    return table


def cross_fitted_effects(
    study: Study, values: np.ndarray, recommended: np.ndarray | None
) -> pd.DataFrame:
    """Compare the arms by held-out scores. Without recommendations, only in everyone."""
    outcomes = study.direction * values
    given = study.arm if recommended is None else recommended
    under_rule = outcomes[np.arange(len(study)), given]
    rows = []
    for each in comparisons(study, with_rule=recommended is not None):
        first = under_rule if each.arm is None else outcomes[:, each.arm]
        among = each.among(given)
        widening = 1.0 if each.kind == "overall" else _SHARED_TRAINING
        figures = _mean_with_limits(first - outcomes[:, each.versus], among, study, widening)
        rows.append((each, int(among.sum()), figures))
    return effects_table(study, rows)


def outcomes_by_subgroup(
    study: Study, values: np.ndarray, recommended: np.ndarray | None
) -> pd.DataFrame:
    """Estimate each arm's mean outcome, before costs, in everyone and by held-out advice."""
    outcomes, labels = study.direction * (values + study.costs), study.labels.tolist()
    arms = np.argsort(study.labels).tolist()
    subgroups = [(None, np.ones(len(study), dtype=bool), 1.0)]
    if recommended is not None:
        subgroups += [(labels[k], recommended == k, _SHARED_TRAINING) for k in arms]
    rows = [
        (
            labels[k],
            int((study.arm[among] == k).sum()),
            *_mean_with_limits(outcomes[:, k], among, study, widening),
        )
        for _, among, widening in subgroups
        for k in arms
    ]
    table = pd.DataFrame(rows, columns=["arm", "n", "estimate", "lower", "upper"])
    names = [name for name, _, _ in subgroups for _ in arms]
    table.insert(0, "recommended", pd.Series(names, dtype=object))
    return table


def _mean_with_limits(
    values: np.ndarray, among: np.ndarray, study: Study, widening: float
) -> np.ndarray:
    n_units = np.count_nonzero(study.by_cluster(among.astype(float)))
    if n_units < 2 or (among.sum() < FEWEST and not among.all()):
        return np.full(3, np.nan)
    mean = values[among].mean()
    influence = study.by_cluster((values - mean) * among)
    error = np.sqrt(influence @ influence * n_units / (n_units - 1)) / among.sum()
    return mean + stdtrit(n_units - 1, 0.975) * widening * error * np.array([0.0, -1.0, 1.0])


def every_arm_is_beaten(effects: pd.DataFrame, direction: float) -> bool:
    """Say whether each arm is clearly worse than another in some subgroup."""
    within = effects[effects["kind"] == "subgroup"]
    clear = within["lower"] > 0 if direction > 0 else within["upper"] < 0
    return bool(len(within) and clear.groupby(within["versus"]).any().all())
