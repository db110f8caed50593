"""Fitting a rule to many simulated trials, and judging each fit against the truth."""

import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from parsimo import ParsimoWarning, TreatmentRule
from parsimo.datasets.subgroups import SimulatedTrial, make_trial

SURVIVAL = [f"survival_{letter}" for letter in "abcde"]


def fits(
    runs: int, n_samples: int, design: dict[str, Any], **settings: Any
) -> Iterator[TreatmentRule]:
    """Fit independent trials of one design. Each design has seeds of its own."""
    first_seed = zlib.crc32(repr((n_samples, design)).encode())
    for seed in range(first_seed, first_seed + runs):
        study = make_trial(n_samples, random_state=seed, **design)
        with warnings.catch_warnings(action="ignore", category=ParsimoWarning):
            model = TreatmentRule(**settings).fit(study.X, study.y)
        yield model


def population(design: dict[str, Any], n_samples: int = 10_000) -> SimulatedTrial:
    return make_trial(n_samples, random_state=0, **design)


def accuracy(model: TreatmentRule, new: SimulatedTrial) -> tuple[float, float, float]:
    """Return the share given a worse arm, and the sensitivity and specificity for covariates."""
    modifies, chosen = new.X.columns.isin(new.modifiers), new.X.columns.isin(model.selected_)
    return new.error(model.predict(new.X)), chosen[modifies].mean(), 1 - chosen[~modifies].mean()


def coverage(model: TreatmentRule, new: SimulatedTrial) -> np.ndarray:
    """Say for each row of the effects whether it covers the truth for the final exploratory rule.

    NaN stands for a row without an interval, or for a subgroup that the final rule lacks.
    """
    outcomes = np.minimum(new.potential, model.horizon_) if model.horizon_ else new.merit
    recommended = model.predict(new.X, exploratory=True)
    under_rule = outcomes.to_numpy()[recommended[:, None] == outcomes.columns.to_numpy(str)]
    covered = np.full(len(model.effects_), np.nan)
    for k, row in enumerate(model.effects_.itertuples()):
        first = under_rule if row.kind == "gain" else outcomes[row.arm].to_numpy()
        differences = first - outcomes[row.versus].to_numpy()
        if row.kind == "subgroup":
            differences = differences[recommended == row.arm]
        if len(differences) and np.isfinite(row.lower):
            covered[k] = row.lower <= differences.mean() <= row.upper
    return covered
