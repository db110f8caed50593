"""Deciding what each column of text holds: numbers, true/false or labels."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from parsimo.data.cells import stray_text, variant_spellings
from parsimo.data.ids import as_text
from parsimo.data.names import examples, quote
from parsimo.io.sheet import Reading
from parsimo.io.spelling import GAPS_AMONG_NUMBERS, clean, gap_spellings, to_number

_FLAGS = {"true": True, "false": False}
_WITH_MARKS = re.compile(r"[-+]?\d+([,. ']\d+)+")
_WITH_UNIT = re.compile(r"[<>=~$€£≤≥ ]*[-+]?\d[\d,. ]*(%| ?[a-zµμ°/]+\d?)?", re.IGNORECASE)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3})[-/. ]\d\d(\d\d)?)([ T].*)?", re.I
)
_MANY_LEVELS = 10
DATES = "is a date. Turn the column into a number, such as days since diagnosis"


@dataclass(frozen=True)
class Problem:
    """A cell that keeps its column from being used.

    ``complaint`` completes "the value ...". ``is_misread`` says that the column is surely meant
    to hold numbers, so that even handing it over as text would mislead.
    """

    row: int
    value: Any
    complaint: str
    is_misread: bool = True


@dataclass
class Typed:
    """A column under its proper type, with what was changed and what is wrong."""

    values: Any
    problem: Problem | None = None
    notes: list[str] = field(default_factory=list)


def type_column(column: pd.Series, decimal: str, reading: Reading, is_category: bool) -> Typed:
    """Type a column that is not plainly numeric, or that was declared to be a category."""
    if column.dtype.kind in "mM":
        return Typed(column.array, Problem(0, str(column.iloc[0]), DATES, is_misread=False))
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        complaint = "is a list or a record. Give each of its parts a column of its own"
        return Typed(column.map(str).array, Problem(0, column.iloc[0], complaint, is_misread=False))
    texts = [clean(as_text(value)) for value in distinct.tolist()]
    gaps = gap_spellings(reading.missing)
    is_gap = np.array([*(text.casefold() in gaps for text in texts), True])
    labels = np.array([*texts, None], dtype=object)  # The last entry serves code -1, a gap.
    labels[is_gap] = None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _keep_categories(column, labels[codes])
    if not is_category and (typed := _as_numbers(distinct, labels, codes, decimal, reading)):
        return typed
    present = labels[~is_gap]
    if len(present) and not is_category and all(text.casefold() in _FLAGS for text in present):
        flags = pd.array([text and _FLAGS[text.casefold()] for text in labels], "boolean")[codes]
        return Typed(flags if flags.isna().any() else flags.to_numpy(dtype=bool))
    values, notes = _merge_spellings(labels, codes)
    if is_category:
        return Typed(pd.Categorical(values, _in_natural_order(values)), notes=notes)
    return Typed(values, _doubt(values), notes)


def _in_natural_order(values: np.ndarray) -> list[str]:
    levels = sorted(set(values) - {None})
    return levels if np.isnan([*map(to_number, levels)]).any() else sorted(levels, key=to_number)


def _keep_categories(column: pd.Series, labels: np.ndarray) -> Typed:
    codes, distinct = pd.factorize(labels)
    values, notes = _merge_spellings(np.array([*distinct, None], dtype=object), codes)
    present = set(values)
    order = dict.fromkeys(clean(as_text(level)) for level in column.cat.categories)
    levels = [level for level in order if level in present]
    return Typed(pd.Categorical(values, levels, column.cat.ordered), notes=notes)


def _as_numbers(
    distinct: pd.Index, labels: np.ndarray, codes: np.ndarray, decimal: str, reading: Reading
) -> Typed | None:
    """The column as numbers, or with the stray text that spoils it; None if it holds labels."""
    grouped = reading.decimal is not None
    marks = [decimal if isinstance(value, str) else "." for value in [*distinct.tolist(), ""]]
    numbers = np.array(
        [to_number(text or "", mark, grouped) for text, mark in zip(labels, marks, strict=True)]
    )
    is_word = np.isnan(numbers) & pd.notna(labels)
    if not is_word.any():
        return Typed(numbers[codes])
    if np.isnan(numbers).all():
        return None
    is_gap = np.array([str(text).casefold() in GAPS_AMONG_NUMBERS for text in labels]) & is_word
    if (is_gap == is_word).all():
        return Typed(numbers[codes], notes=[f"read {examples(labels[is_gap])} as missing"])
    rows = stray_text(pd.Series(labels[codes]).mask(is_gap[codes]), numbers[codes])
    if not len(rows):
        return None
    value = labels[codes[rows[0]]]
    return Typed(labels[codes], Problem(int(rows[0]), value, _complaint(value, len(rows) - 1)))


def _complaint(value: str, n_more: int) -> str:
    more = f" (nor are {n_more:,} more)" if n_more > 1 else " (nor is 1 more)" * n_more
    if _WITH_MARKS.fullmatch(value):
        return (
            f"is not a plain number{more}: its marks may set off decimals or thousands. Correct "
            "it, or name the decimal mark with --decimal . or --decimal , (decimal= in Python)"
        )
    return (
        f"is not a number{more}, though the column holds numbers. Correct it; or use --missing "
        f"{quote(value)} if it means missing, or --categorical if the column holds labels "
        "(missing= and categorical= in Python)"
    )


def _merge_spellings(labels: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Give labels that differ only in case or spacing their most frequent spelling."""
    values, notes = labels[codes], []
    for spellings in variant_spellings(dict.fromkeys(labels[pd.notna(labels)])):
        usual = max(sorted(spellings), key=lambda text: (values == text).sum())
        others = [text for text in spellings if text != usual]
        values[np.isin(values, others)] = usual
        notes.append(f"read {examples(others)} as {quote(usual)}")
    return values, notes


def _doubt(values: np.ndarray) -> Problem | None:
    """What speaks against using a column of text as a category."""
    rows = np.flatnonzero(pd.notna(values))
    row, levels = int(rows[0]), set(values[rows])
    if all(map(_DATE.fullmatch, levels)):
        return Problem(row, values[row], DATES, is_misread=False)
    is_many = len(levels) > _MANY_LEVELS
    if all(map(_WITH_MARKS.fullmatch, levels)):
        is_number = not np.isnan([to_number(text, ",", True) for text in levels]).any()
        is_number |= not np.isnan([to_number(text, ".", True) for text in levels]).any()
        if is_number:
            return Problem(row, values[row], _complaint(values[row], len(rows) - 1))
    if is_many and sum(bool(_WITH_UNIT.fullmatch(text)) for text in levels) > 0.9 * len(levels):
        complaint = (
            "is a number with a sign or a unit, like the rest of the column. Keep only the "
            "numbers, or use --categorical if they are labels"
        )
        return Problem(row, values[row], complaint, is_misread=False)
    if is_many and len(levels) > 0.9 * len(rows):
        complaint = (
            f"is one of {len(levels):,} labels that hardly repeat, like ids or free text. Pool them"
        )
        return Problem(row, values[row], complaint, is_misread=False)
    return None
