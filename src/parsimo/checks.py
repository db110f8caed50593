"""Checks of a user's settings, so that every estimator and function refuses in the same words."""

import difflib
import math
import reprlib
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from parsimo.errors import InputError


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a setting that is not among some words, and point to the nearest."""
    if not isinstance(value, str) or value not in choices:
        *others, last = map(repr, choices)
        nearest = difflib.get_close_matches(str(value).lower(), list(choices), n=1)
        advice = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise _refusal(name, f"{', '.join(others)} or {last}", value, advice)


def check_flag(name: str, value: Any) -> None:
    """Refuse a setting that is neither true nor false."""
    if not isinstance(value, bool | np.bool_):
        raise _refusal(name, "True or False", value)


def check_count(name: str, value: Any, least: int = 1, *, optional: bool = False) -> None:
    """Refuse a setting that is not a whole number from ``least`` up, or None if ``optional``."""
    if value is None and optional:
        return
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise _refusal(name, f"a whole number of at least {least}", value)


def check_number(
    name: str,
    value: Any,
    *,
    least: float = -math.inf,
    above: float = -math.inf,
    most: float = math.inf,
    below: float = math.inf,
    optional: bool = False,
) -> None:
    """Refuse a setting that is not a finite number within limits, or None if ``optional``."""
    if value is None and optional:
        return
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (least <= number <= most and above < number < below):
        limits = {"of at least": least, "above": above, "at most": most, "below": below}
        wanted = " and".join(f" {word} {x:g}" for word, x in limits.items() if math.isfinite(x))
        raise _refusal(name, f"a finite number{wanted}", value)


def check_same_rows(n_rows: int, n_outcomes: int) -> None:
    """Refuse a ``y`` that is longer or shorter than ``X``."""
    if n_rows != n_outcomes:
        raise InputError(
            f"X has {n_rows:,} rows, but y has {n_outcomes:,}. Give one row per person in both."
        )


def random_generator(random_state: Any) -> np.random.Generator:
    """Turn a seed, a generator of either of NumPy's kinds, or None into a generator."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        wanted = "a whole number of at least 0, or None"
        raise _refusal("random_state", wanted, random_state) from error


def _refusal(name: str, wanted: str, value: Any, advice: str = "") -> InputError:
    shown = reprlib.repr(value.item() if isinstance(value, np.generic) else value)
    return InputError(f"{name} must be {wanted}, not {shown}.{advice}")
