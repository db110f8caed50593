"""Checks of the estimator's settings."""

import math
from numbers import Real
from typing import Any

import numpy as np

from parsimo.checks import check_choice, check_count, check_number
from parsimo.errors import InputError
from parsimo.models.scca.permutation import LEVEL
from parsimo.models.scca.phenotypes import Phenotypes, n_free

DIAGNOSIS_WEIGHTS = {"within": 0.25, "ova": 1.0}


def check_settings(settings: dict[str, Any]) -> None:
    """Refuse a value that makes no sense, whatever the data."""
    check_choice("pooling", settings["pooling"], DIAGNOSIS_WEIGHTS)
    for name, least in {"n_components": 1, "n_ancestry": 0, "n_permutations": 0}.items():
        check_count(name, settings[name], least)
    check_count("max_features", settings["max_features"], optional=True)
    for name in ("group_ratio", "pair_ratio"):
        check_number(name, settings[name], least=0)
    check_number("diagnosis_weight", settings["diagnosis_weight"], least=0, optional=True)
    check_number("tol", settings["tol"], least=1e-10, below=1e-2)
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
