"""Names of columns and rows: keeping them apart, and quoting them in messages."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

BLOCK_SEPARATOR = "__"
_MOST_NAMES_COMPARED = 20_000


def quote(value: Any) -> str:
    """Show a user's value in a message, cut if it is long."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else f"{text[:56]}...'"


def is_among(names: Any, others: Any) -> np.ndarray:
    """Flag the names that ``others`` holds. On its own text type pandas takes 50 times as long."""
    return pd.Index(names, dtype=object).isin(others)


def examples(values: Collection[Any], limit: int = 5, show: Callable[[Any], str] = quote) -> str:
    """List the first few of ``values`` and count the rest."""
    shown = ", ".join(map(show, islice(values, limit)))
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def count(number: int, noun: str, plural: str | None = None) -> str:
    """``"1 column"``, ``"1,200 columns"``."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def fold(name: Any) -> str:
    """The form in which names that differ only in letter case or spacing are equal."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def suggest(name: Any, known: Collection[Any]) -> str:
    """A sentence that points to the known name nearest to a misspelt one."""
    wanted = fold(name)
    by_form = {fold(candidate): candidate for candidate in known}
    nearest = [wanted] if wanted in by_form else []
    nearest = nearest or [form for form in by_form if form.endswith(BLOCK_SEPARATOR + wanted)]
    as_word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])")  # HDL in Biochem.HDL.
    if not nearest and wanted and len(longer := list(filter(as_word.search, by_form))) == 1:
        nearest = longer
    nearest = nearest or difflib.get_close_matches(
        wanted, list(islice(by_form, _MOST_NAMES_COMPARED)), n=1
    )
    if nearest:
        return f"Did you mean {quote(by_form[nearest[0]])}?"
    return f"The choices are {examples(known, 12)}." if len(known) else ""


def distinct_names(names: Iterable[str]) -> list[str]:
    """Keep repeated names apart as R and pandas do: ``TP53``, ``TP53.1``, ``TP53.2``."""
    result = list(names)
    taken = set(result)
    if len(taken) == len(result):
        return result
    last_suffix: dict[str, int] = {}
    for position, name in enumerate(result):
        if name not in last_suffix:
            last_suffix[name] = 0
            continue
        while result[position] in taken:
            last_suffix[name] += 1
            result[position] = f"{name}.{last_suffix[name]}"
        taken.add(result[position])
    return result


def column_names(columns: pd.Index) -> np.ndarray:
    """A frame's column labels as distinct strings. Two levels become ``block__feature``."""
    if isinstance(columns, pd.MultiIndex):
        names = [BLOCK_SEPARATOR.join(map(str, parts)) for parts in columns]
    elif columns.inferred_type != "string" or columns.hasnans:
        names = [str(label) for label in columns]
    elif columns.is_unique:
        return columns.to_numpy(dtype=object)
    else:
        names = columns.tolist()
    return np.array(distinct_names(names), dtype=object)
