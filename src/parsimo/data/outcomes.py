"""Outcomes of several parts, each held in one structured array so that it can serve as ``y``."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from parsimo.checks import check_same_rows
from parsimo.data.names import count, examples
from parsimo.errors import InputError


def survival(
    time: ArrayLike, event: ArrayLike, *, event_value: Any = None, min_time: float | None = None
) -> NDArray[np.void]:
    """Build the outcome ``y`` of a survival model.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        Time to the event or to the end of follow-up, in any unit. Durations become days.
    event : array-like of shape (n_samples,)
        Whether the event was seen: 1 or true if so, 0 or false if the time is censored.
    event_value : label or list of labels, optional
        What stands for the event under any other coding. Every other value counts as censored.
    min_time : float, optional
        Raise shorter times to this one. Needed if an event occurs at time zero.

    Returns
    -------
    ndarray of shape (n_samples,)
        Structured, with the fields ``event`` and ``time``, as in scikit-survival.

    Examples
    --------
    >>> survival([5, 8], ["Dead", "Alive"], event_value="Dead")["event"]
    array([ True, False])
    """
    columns = _columns(time=time, event=event)
    happened = _event_flags(columns["event"], event_value)
    times = _times(columns["time"], min_time)
    _refuse_event_at_zero(columns["time"], times, happened)
    return _with_ids(record(event=happened, time=times), time, event)


def check_survival(y: Any, n_samples: int | None = None) -> NDArray[np.void]:
    """Return ``y`` as `survival` builds it, after the same checks.

    It may be a structured array of an event flag and a time under any names, as scikit-survival's
    are, or a table with the columns ``time`` and ``event``.
    """
    fields = getattr(getattr(y, "dtype", None), "names", None) or ()
    flags = [name for name in fields if y.dtype[name].kind == "b"]
    if set(fields or getattr(y, "columns", ())) == {"event", "time"}:
        checked = survival(y["time"], y["event"])
    elif len(fields) == 2 and len(flags) == 1:
        checked = survival(y[fields[1 - fields.index(flags[0])]], y[flags[0]])
    else:
        raise InputError(
            "y should be a 1d array of survival outcomes, each a time and an event flag. "
            "Build it with parsimo.survival(time, event)."
        )
    _check_length(checked, n_samples)
    return checked


def require_events(event: NDArray[np.bool_], least: int = 1) -> None:
    """Refuse to learn from fewer than `least` events."""
    n_events = int(event.sum())
    if n_events < least:
        found = f"only {count(n_events, 'event')}" if n_events else "no events"
        raise InputError(
            f"The data hold {found} in {count(len(event), 'sample')}; at least {least} are needed. "
            "If the event column is coded the other way round, name the value that means an event "
            "with event_value (--event-value); otherwise longer follow-up is needed."
        )


def trial(
    outcome: ArrayLike,
    treatment: ArrayLike,
    event: ArrayLike | None = None,
    propensity: Any = None,
    *,
    event_value: Any = None,
) -> NDArray[np.void]:
    """Build the outcome ``y`` of a study that compares treatments.

    Parameters
    ----------
    outcome : array-like of shape (n_samples,)
        A number or a yes/no flag for each person; with `event`, the follow-up time.
    treatment : array-like of shape (n_samples,)
        The arm that each person received, under any labels.
    event : array-like of shape (n_samples,), optional
        For a time-to-event outcome, whether the event was seen.
    propensity : mapping, DataFrame, float or array-like, optional
        Known chances of allocation, as ``{arm: chance}`` with one number or one for each person,
        or as a table with a column for each arm. One arm may be left out. A bare number or vector
        is the chance of arm 1 (or true), and needs arms coded 0/1, -1/1 or false/true.
    event_value : label or list of labels, optional
        What stands for the event in `event`; without `event`, what counts as 1 in `outcome`.

    Returns
    -------
    ndarray of shape (n_samples,)
        Structured, with the fields ``outcome`` and ``treatment``; ``event`` if given; and if
        given ``propensity``, which holds the chance of the arm that the person *received*.
    """
    columns = _columns(outcome=outcome, treatment=treatment, event=event)
    fields: dict[str, NDArray] = {}
    if event is not None:
        fields["outcome"] = _times(columns["outcome"], None)
    elif event_value is not None:
        fields["outcome"] = _event_flags(columns["outcome"], event_value).astype(np.float64)
    else:
        advice = " For a yes/no outcome, name the value that counts with event_value."
        fields["outcome"] = _numbers(columns["outcome"], advice)
    fields["treatment"] = _labels(columns["treatment"])
    if event is not None:
        fields["event"] = _event_flags(columns["event"], event_value)
    if propensity is not None:
        fields["propensity"] = _chance_received(propensity, fields["treatment"])
    return _with_ids(record(**fields), outcome, treatment, event)


def check_trial(y: Any, n_samples: int | None = None) -> NDArray[np.void]:
    """Return ``y`` as `trial` builds it, after the same checks."""
    fields = getattr(getattr(y, "dtype", None), "names", None) or ()
    if not {"outcome", "treatment"} <= set(fields):
        raise InputError(
            "y should be a 1d array of trial outcomes, each an outcome and an arm. "
            "Build it with parsimo.trial(outcome, treatment)."
        )
    checked = trial(y["outcome"], y["treatment"], y["event"] if "event" in fields else None)
    _check_length(checked, n_samples)
    if "propensity" not in fields:
        return checked
    received = _chances(y["propensity"], len(y))
    _refuse_impossible_arm(received)
    parts = {name: checked[name] for name in checked.dtype.names or ()}
    return record(**parts, propensity=received)


def record(**fields: NDArray) -> NDArray[np.void]:
    """Join arrays of one length into a structured array, without any check."""
    length = len(next(iter(fields.values())))
    joined = np.empty(length, dtype=[(name, values.dtype) for name, values in fields.items()])
    for name, values in fields.items():
        joined[name] = values
    return joined


def ids_of(y: Any) -> pd.Index | None:
    """Return the index of the columns that ``y`` was built from, unless its rows have changed."""
    known = y.dtype.metadata if isinstance(y, np.ndarray) else None
    return known["ids"] if known and known.get("digest") == _digest(y) else None


def _with_ids(y: NDArray[np.void], *columns: Any) -> NDArray[np.void]:
    """Keep the columns' index in the dtype, so that ``y`` stays a plain array."""
    ids = next((column.index for column in columns if isinstance(column, pd.Series)), None)
    if ids is None:
        return y
    return y.astype(np.dtype(y.dtype.descr, metadata={"ids": ids, "digest": _digest(y)}))


def _digest(y: NDArray) -> bytes:
    return hashlib.sha256(y.tobytes()).digest()


def _check_length(y: NDArray, n_samples: int | None) -> None:
    if n_samples is not None:
        check_same_rows(n_samples, len(y))


def _columns(**given: Any) -> dict[str, pd.Series]:
    """Return the arguments as complete columns of one length, each named for error messages."""
    given = {role: values for role, values in given.items() if values is not None}
    columns = {role: _column(values, role) for role, values in given.items()}
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{role} has {len(column)}" for role, column in columns.items())
        raise InputError(f"The lengths differ: {lengths}. Give one value of each per person.")
    indexes = [values.index for values in given.values() if isinstance(values, pd.Series)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            f"The indexes of {' and '.join(given)} differ, so their rows may be different people. "
            "Take them from one table, or reindex one by the other."
        )
    return columns


def _column(values: Any, role: str) -> pd.Series:
    if not isinstance(values, pd.Series):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if values.shape[1:] == (1,):
            values = values[:, 0]
        if values.ndim != 1:
            raise InputError(f"The {role} needs one value per person, not shape {values.shape}.")
        values = pd.Series(values).infer_objects()
    column = values.rename(role if values.name in (None, role) else f"{role} {values.name!r}")
    missing = column.isna().to_numpy()
    if missing.any():
        raise InputError(
            f"The {column.name} is missing for {_people(column, missing)}. An outcome is never "
            "imputed: leave these people out."
        )
    return column


def _people(column: pd.Series, flagged: NDArray[np.bool_]) -> str:
    rows = column.index[flagged]
    return f"{count(len(rows), 'person', 'people')} (row{'s' * (len(rows) > 1)} {examples(rows)})"


def _numbers(column: pd.Series, advice: str = "") -> NDArray[np.float64]:
    if column.dtype.kind == "M":
        raise InputError(f"The {column.name} holds dates. Subtract the start of follow-up.")
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    bad = ~np.isfinite(numbers)
    if bad.any():
        raise InputError(
            f"The {column.name} must be a finite number, but is {column[bad].tolist()[0]!r} or "
            f"the like for {_people(column, bad)}. Correct these values.{advice}"
        )
    return numbers


def _times(column: pd.Series, min_time: float | None) -> NDArray[np.float64]:
    times = _numbers(column)
    if (times < 0).any():
        raise InputError(
            f"The {column.name} is negative for {_people(column, times < 0)}. Times count from the "
            "start of follow-up: correct them, or leave these people out."
        )
    if min_time is None:
        return times
    if not 0 < min_time < np.inf:
        raise InputError(f"min_time must be a positive number, not {min_time!r}.")
    return np.maximum(times, min_time)


def _refuse_event_at_zero(column: pd.Series, times: NDArray, happened: NDArray) -> None:
    instant = happened & (times == 0)
    if instant.any():
        floor = times[times > 0].min() / 2 if times.any() else 0.5
        raise InputError(
            f"The event is at time zero for {_people(column, instant)}, and zero has no logarithm. "
            f"Set a floor such as half the shortest positive time, with min_time={floor:.3g} "
            f"(--min-time {floor:.3g}), or leave these people out."
        )


def _spelling(label: Any) -> str:
    """Return one spelling for labels that mean the same, such as 2, 2.0 and " 2"."""
    text = str(label).strip().casefold()
    try:
        return f"{float(text):.15g}"
    except ValueError:
        return {"true": "1", "false": "0"}.get(text, text)


def _event_flags(column: pd.Series, event_value: Any) -> NDArray[np.bool_]:
    codes, uniques = pd.factorize(column)
    labels = uniques.tolist()
    spellings = [_spelling(label) for label in labels]
    if event_value is None:
        if not set(spellings) <= {"0", "1"}:
            raise InputError(
                f"The {column.name} holds {examples(sorted(labels, key=str))}, not 0/1 or "
                "true/false. Name the value that means an event with event_value (--event-value); "
                "every other value then counts as censored."
            )
        event_value = 1
    else:
        _refuse_absent_labels(column, event_value, labels)
    return np.isin(spellings, [_spelling(label) for label in _as_list(event_value)])[codes]


def _as_list(value: Any) -> list:
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _refuse_absent_labels(column: pd.Series, event_value: Any, labels: list) -> None:
    present = {_spelling(label) for label in labels}
    absent = [label for label in _as_list(event_value) if _spelling(label) not in present]
    if absent:
        raise InputError(
            f"The {column.name} never takes the value {examples(absent)}. Choose event_value "
            f"(--event-value) from {examples(sorted(labels, key=str))}."
        )


def _labels(column: pd.Series) -> NDArray:
    """Return numbers as numbers and anything else as text, so that the array holds no objects."""
    labels = column.astype(object).infer_objects().to_numpy()
    return labels if labels.dtype.kind in "biuf" else labels.astype(str)


def _chance_received(propensity: Any, treatment: NDArray) -> NDArray[np.float64]:
    arms = np.unique(treatment).tolist()
    if not isinstance(propensity, Mapping) and not hasattr(propensity, "columns"):
        propensity = {_treated_arm(propensity, arms): propensity}
    names = list(getattr(propensity, "columns", propensity))
    stated = {_spelling(name): _chances(propensity[name], len(treatment)) for name in names}
    unstated = [arm for arm in arms if _spelling(arm) not in stated]
    if len(unstated) > 1 or not set(stated) <= {_spelling(arm) for arm in arms}:
        raise InputError(
            f"The propensity names the arms {examples(names)}, but the treatment holds "
            f"{examples(arms)}. Give a chance for every arm, or for all but one."
        )
    rest = 1 - np.sum(list(stated.values()), axis=0)
    if (rest < -0.011).any() or (not unstated and (rest > 0.011).any()):  # 0.33 thrice may pass.
        raise InputError("The propensities of the arms must sum to 1 for each person.")
    received = np.empty(len(treatment))
    for arm in arms:
        received[treatment == arm] = stated.get(_spelling(arm), rest)[treatment == arm]
    _refuse_impossible_arm(received)
    return received


def _treated_arm(propensity: Any, arms: list) -> Any:
    """Return the arm whose chance a bare propensity states, if that is beyond doubt."""
    coded = {_spelling(arm) for arm in arms} in ({"0", "1"}, {"-1", "1"})
    if coded or (len(arms) == 2 and np.all(np.asarray(propensity) == 0.5)):
        return arms[-1]
    raise InputError(
        f"With the arms {examples(arms)}, it is unclear whose chance the propensity is. "
        f"Name the arm, as in propensity={{{arms[-1]!r}: chance}}."
    )


def _chances(values: Any, length: int) -> NDArray[np.float64]:
    column = _column([values] * length if np.ndim(values) == 0 else values, "propensity")
    chances = _numbers(column)
    if len(chances) != length:
        raise InputError(f"The propensity has {len(chances)} values for {length} people.")
    outside = (chances < 0) | (chances > 1)
    if outside.any():
        raise InputError(
            f"The {column.name} is outside 0 to 1 for {_people(column, outside)}. "
            "Give probabilities, not weights or percentages."
        )
    return chances


def _refuse_impossible_arm(received: NDArray[np.float64]) -> None:
    if (received <= 0).any():
        raise InputError(
            f"The propensity gives {_people(pd.Series(received), received <= 0)} no chance of the "
            "arm that they received. Check which arm it refers to."
        )
