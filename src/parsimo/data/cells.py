"""Telling a column of labels from a column of numbers with a few bad cells."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from parsimo.data.names import fold

_MOST_NUMERIC_CODES = 10
_RARE_SHARE = 0.1


def parse_numbers(column: pd.Series) -> np.ndarray:
    """The number in each cell of a column of any type, or NaN where there is none."""
    parsed = pd.to_numeric(column.astype(object), errors="coerce")
    return parsed.to_numpy(dtype=np.float64, na_value=np.nan)


def has_many_values(numbers: np.ndarray) -> bool:
    """Whether there are too many distinct numbers for them to be the codes of a category."""
    return len(np.unique(numbers[~np.isnan(numbers)])) > _MOST_NUMERIC_CODES


def stray_text(column: pd.Series, numbers: np.ndarray) -> np.ndarray:
    """The rows with text, if the column is otherwise a measurement; else no rows.

    ``0.7, 1.2, <0.5`` is a measurement with stray text. ``0, 1, 2, >=3`` and ``1, 2a, 2b`` are
    labels, as long as the numbers are few and whole and the text is not a rare exception.
    """
    is_number = ~np.isnan(numbers)
    text_rows = np.flatnonzero(column.notna().to_numpy() & ~is_number)
    share_of_text = len(text_rows) / max(len(text_rows) + is_number.sum(), 1)
    values = np.unique(numbers[is_number])
    rarely_repeats = 2 * len(values) > is_number.sum()
    is_measurement = (
        has_many_values(values)
        or share_of_text < _RARE_SHARE
        or (len(values) > 2 and (values != np.round(values)).any())
        or (share_of_text <= 0.5 and rarely_repeats)
    )
    return text_rows if is_measurement else text_rows[:0]


def variant_spellings(labels: Iterable[Any]) -> list[list[Any]]:
    """The sets of distinct labels that differ only in spaces or letter case."""
    by_form: dict[str, list[Any]] = {}
    for label in labels:
        by_form.setdefault(fold(label).removesuffix("."), []).append(label)
    alike = [spellings for spellings in by_form.values() if len(spellings) > 1]
    return [spellings for spellings in alike if not _are_genotypes(spellings)]


def _are_genotypes(spellings: list[Any]) -> bool:
    """In ``AA``, ``Aa`` and ``aa`` the case is meant."""
    return all(len(str(text)) == 2 and len(set(str(text).lower())) == 1 for text in spellings)
