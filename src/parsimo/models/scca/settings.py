"""Checks of the estimator's settings."""

import math
from numbers import Real
from typing import Any

import numpy as np

from parsimo.errors import InputError
from parsimo.models.scca.permutation import LEVEL
from parsimo.models.scca.phenotypes import Phenotypes, n_free

DIAGNOSIS_WEIGHTS = {"within": 0.25, "ova": 1.0}


def check_settings(settings: dict[str, Any]) -> None:
    """Refuse a value that makes no sense, whatever the data."""
    if not isinstance(settings["pooling"], str) or settings["pooling"] not in DIAGNOSIS_WEIGHTS:
        raise InputError(f"pooling must be 'within' or 'ova', not {settings['pooling']!r}.")
    counts = {"n_components": 1, "n_ancestry": 0, "n_permutations": 0, "max_features": 1}
    for name, least in counts.items():
        value = settings[name]
        if not (isinstance(value, int | np.integer) and value >= least) and (name, value) != (
            "max_features",
            None,
        ):
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    for name in ("group_ratio", "pair_ratio", "diagnosis_weight", "tol"):
        value = settings[name]
        if not _is_strength(value) and (name, value) != ("diagnosis_weight", None):
            raise InputError(f"{name} must be a number, 0 or more, not {value!r}.")
    if not 1e-10 <= settings["tol"] < 1e-2:
        raise InputError(f"tol must be at least 1e-10 and below 0.01, not {settings['tol']!r}.")
    if settings["group_ratio"] + settings["pair_ratio"] > 1 + 1e-12:
        raise InputError("group_ratio and pair_ratio are shares: together they may not exceed 1.")


def check_components(n_components: int, n_features: int, people: Phenotypes) -> None:
    """Refuse more components than there can be uncorrelated scores."""
    diagnoses = range(people.labels.max() + 1)
    limits = {
        "columns of X": n_features,
        "traits": people.traits.shape[1],
        "degrees of freedom in the smallest diagnosis": min(
            n_free(people.covariates[people.labels == c]) for c in diagnoses
        ),
    }
    scarcest = min(limits, key=limits.__getitem__)
    if n_components > limits[scarcest]:
        raise InputError(
            f"n_components is {n_components}, but at most {limits[scarcest]} are possible: that "
            f"is the number of {scarcest}."
        )


def check_permutations(n_permutations: int, n_tasks: int) -> None:
    """Refuse a test that could never find anything."""
    least = round(n_tasks / LEVEL) - 1
    if 0 < n_permutations < least:
        raise InputError(
            f"n_permutations is {n_permutations}, but at least {least} are needed for an "
            f"adjusted p-value to reach {LEVEL}. Raise it, or set it to 0 to skip the test."
        )


def strength(value: Any, name: str) -> float | tuple[float, float, float] | None:
    """Return a penalty's setting as None, one number or the row, entry and pair strengths."""
    if value is None:
        return None
    if _is_strength(value):
        return float(value)
    if np.shape(value) == (3,) and all(map(_is_strength, value)):
        return float(value[0]), float(value[1]), float(value[2])
    raise InputError(
        f"{name} must be None, a number of 0 or more, or three such numbers for the row, entry "
        f"and pair terms, not {value!r}."
    )


def _is_strength(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf
