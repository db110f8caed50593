"""The effects within the subgroups that a rule makes, and its gain over treating all alike."""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from parsimo.models.rule.scores import WORRYING_SHARE, Scores
from parsimo.models.rule.study import Study

FEWEST = 20  # The smallest subgroup that gets an estimate.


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

    def differences(self, outcomes: np.ndarray, recommended: np.ndarray) -> np.ndarray:
        arms = recommended if self.arm is None else self.arm
        return outcomes[np.arange(len(outcomes)), arms] - outcomes[:, self.versus]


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
    study: Study, scores: Scores, held_out: np.ndarray | None, final: np.ndarray
) -> pd.DataFrame:
    """Compare the arms by the scores, under held-out recommendations or else only in everyone.

    The folds' rules need not be the ``final`` one, which is the one that users will follow. Each
    interval is stretched by as much as the working model says that they differ.
    """
    outcomes = study.direction * scores.values
    modelled = scores.forecast.means - study.direction * study.costs
    rows = []
    for each in comparisons(study, with_rule=held_out is not None):
        given = final if held_out is None else held_out
        widening = _widening(scores, searched=each.kind != "overall")
        among, finally_among = each.among(given), each.among(final)
        figures = _mean_with_limits(each.differences(outcomes, given), among, study, widening)
        if each.kind != "overall" and among.any() and finally_among.any():
            drift = each.differences(modelled, final)[finally_among].mean()
            drift -= each.differences(modelled, given)[among].mean()
            own = _mean_with_limits(
                each.differences(outcomes, final), finally_among, study, widening
            )
            margin = np.fmax(figures[2] - figures[0], own[2] - own[0])
            figures = figures[0] + np.array([0.0, min(drift, 0) - margin, max(drift, 0) + margin])
        rows.append((each, int(among.sum()), figures))
    return effects_table(study, rows)


def _widening(scores: Scores, searched: bool) -> float:
    """Double the variance where it overlooks what was learnt: a rule, or unobservable outcomes."""
    return np.sqrt(2) if searched or scores.forecast.lost.mean() > WORRYING_SHARE else 1.0


def outcomes_by_subgroup(
    study: Study, scores: Scores, recommended: np.ndarray | None
) -> pd.DataFrame:
    """Estimate each arm's mean outcome, before costs, in everyone and by held-out advice."""
    outcomes, labels = study.direction * (scores.values + study.costs), study.labels.tolist()
    arms = np.argsort(study.labels).tolist()
    subgroups = [(None, np.ones(len(study), dtype=bool), _widening(scores, searched=False))]
    if recommended is not None:
        subgroups += [(labels[k], recommended == k, _widening(scores, searched=True)) for k in arms]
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
