"""From mixed columns with gaps to a finite design matrix, by rules learnt on training rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parsimo.data.cells import has_many_values, parse_numbers, stray_text, variant_spellings
from parsimo.data.ids import as_text
from parsimo.data.names import count, examples, fold, quote
from parsimo.data.table import Table, as_table, column_chunks, refuse_dates
from parsimo.errors import InputError
from parsimo.storage import storable

#: A category with more levels than this is an id or free text, and its indicators would be huge.
MAX_LEVELS = 1000
_GLANCE = 16

_unseen_is_gap = ContextVar("unseen_is_gap", default=False)


@contextmanager
def tolerate_unseen_levels() -> Iterator[None]:
    """Treat a level that the training rows lacked as a gap, as held-out folds must."""
    token = _unseen_is_gap.set(True)
    try:
        yield
    finally:
        _unseen_is_gap.reset(token)


@storable("coding")
@dataclass(frozen=True)
class Coding:
    """How a category of three or more levels becomes columns.

    ``"all"`` is an indicator for each level, ``"reference"`` for each but the first, and
    ``"steps"`` is ``1{x >= level}`` for each but the first. Two levels always give one column.
    """

    nominal: Literal["all", "reference"] = "reference"
    ordinal: Literal["steps", "all", "reference"] = "steps"


@storable("encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """What was learnt about each input column. Make one with ``Encoder.fit``.

    A numeric column keeps its units, and a gap in it gets the training mean. A gap in a category
    gets the training mean of each of its design columns.

    Attributes
    ----------
    labels : ndarray
        The columns' names, or positions.
    kinds : ndarray of str
        ``"constant"``, ``"numeric"``, ``"binary"`` (two values, numbers or not), ``"ordinal"`` or
        ``"nominal"``.
    means : ndarray
        The training mean of each numeric column.
    n_missing : ndarray
        The number of training gaps in each column.
    levels, shares : dict
        For the position of each category, its levels in order and their training shares.
    """

    labels: np.ndarray
    kinds: np.ndarray
    means: np.ndarray
    n_missing: np.ndarray
    levels: dict[int, list[Any]]
    shares: dict[int, np.ndarray]
    coding: Coding = field(default_factory=Coding)

    @classmethod
    def fit(
        cls, table: Any, ordinal: Any = None, nominal: Any = None, coding: Coding | None = None
    ) -> Encoder:
        """Learn types, levels and means.

        Text and pandas categoricals are nominal, and ordered categoricals ordinal. ``nominal``
        and ``ordinal`` list further columns; ``ordinal`` may map each to its levels in order.
        """
        table = as_table(table, min_columns=0)
        width = table.shape[1]
        categories = _find_categories(table, ordinal, nominal)
        kinds = np.full(width, "numeric", dtype="U8")
        means, n_missing = np.zeros(width), np.zeros(width, dtype=np.int64)
        numeric = np.delete(np.arange(width), list(categories))
        matrix = table.columns(numeric).numbers()
        for part in column_chunks(matrix.shape):
            at = numeric[part]
            kinds[at], means[at], n_missing[at] = _describe_numbers(matrix[:, part])
        levels, shares = {}, {}
        for j, values in categories.items():
            levels[j] = values.categories.tolist()
            counts = np.bincount(values.codes[values.codes >= 0], minlength=len(levels[j]))
            shares[j], n_missing[j] = counts / counts.sum(), len(table) - counts.sum()
            many = "ordinal" if values.ordered else "nominal"
            kinds[j] = {1: "constant", 2: "binary"}.get(len(counts), many)
        return cls(table.labels, kinds, means, n_missing, levels, shares, coding or Coding())

    def contrasts(self, position: int) -> np.ndarray:
        """The design columns' values (columns) at each level (rows) of one category."""
        n_levels = len(self.levels[position])
        scheme = self._scheme(position)
        matrix = np.tri(n_levels) if scheme == "steps" else np.eye(n_levels)
        return matrix if scheme == "all" else matrix[:, 1:]

    def _scheme(self, position: int) -> str:
        schemes = {"constant": "all", "binary": "reference"} | vars(self.coding)
        return schemes[self.kinds[position]]

    @property
    def sources(self) -> np.ndarray:
        """The position of the input behind each design column, in ascending order."""
        widths = np.ones(len(self.kinds), dtype=np.intp)
        for j, levels in self.levels.items():
            widths[j] = len(levels) - (self._scheme(j) != "all")
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def design_names(self) -> np.ndarray:
        """A name for each design column: ``age``, ``site=Leeds``, ``grade>=2``."""
        sources = self.sources
        names = np.array([str(label) for label in self.labels], dtype=object)[sources]
        for j, levels in self.levels.items():
            start, stop = np.searchsorted(sources, [j, j + 1])
            sign = ">=" if self._scheme(j) == "steps" else "="
            names[start:stop] += [sign + as_text(level) for level in levels[start - stop :]]
        return names

    def transform(self, table: Any) -> np.ndarray:
        """The design for a table of the training columns. Complete numbers are not copied."""
        table = as_table(table, min_columns=0)
        numeric = np.delete(np.arange(len(self.kinds)), list(self.levels))
        if table.shape[1] != len(self.kinds):
            raise InputError(f"Expected {len(self.kinds)} columns, not {table.shape[1]}.")
        numbers = fill_gaps(table.columns(numeric).numbers(), self.means[numeric])
        if not self.levels:
            return numbers
        sources = self.sources
        design = np.empty((len(table), len(sources)), order="F")
        design[:, np.searchsorted(sources, numeric)] = numbers
        for j in self.levels:
            contrasts = self.contrasts(j)
            with_gap = np.vstack([contrasts, self.shares[j] @ contrasts])  # Code -1 is a gap.
            start = np.searchsorted(sources, j)
            design[:, start : start + contrasts.shape[1]] = with_gap[self.codes(table, j)]
        return design

    def codes(self, table: Table, position: int) -> np.ndarray:
        """Each row's level of one category, counted from 0, with -1 for a gap."""
        levels = self.levels[position]
        found, values = pd.factorize(table.column(position))
        known = _match_levels(values, levels)
        if -1 in known and not _unseen_is_gap.get():
            row = int(np.argmax(found == known.index(-1)))
            raise InputError(
                f"Column {quote(self.labels[position])} has the level "
                f"{quote(values[known.index(-1)])} (row "
                f"{quote(row if table.index is None else table.index[row])}), which the training "
                f"data lacked: they had {examples(levels, 10)}. Correct it, empty the cell to "
                "predict without it, or refit with this level."
            )
        return np.array([*known, -1], dtype=np.intp)[found]

    def subset(self, positions: ArrayLike) -> Encoder:
        """The encoder of some of the input columns, in the order given."""
        at = np.asarray(positions, dtype=np.intp)
        moved = {new: old for new, old in enumerate(at.tolist()) if old in self.levels}
        return Encoder(
            self.labels[at],
            self.kinds[at],
            self.means[at],
            self.n_missing[at],
            {new: self.levels[old] for new, old in moved.items()},
            {new: self.shares[old] for new, old in moved.items()},
            self.coding,
        )

    def notes(self) -> list[str]:
        """Plain sentences on the constant columns and the gaps of the training rows."""
        notes = constant_notes(self.labels[self.kinds == "constant"])
        gappy = (self.n_missing > 0) & (self.kinds != "constant")
        if gappy.any():
            notes.append(
                f"Filled {count(int(self.n_missing[gappy].sum()), 'missing value')} in "
                f"{count(int(gappy.sum()), 'column')} ({examples(self.labels[gappy])}) with "
                "the training mean (for a category, the shares of its levels). No row was dropped."
            )
        return notes


def constant_notes(labels: np.ndarray) -> list[str]:
    """The note, if any is due, that the columns with these labels were constant."""
    if not len(labels):
        return []
    return [f"Set aside {count(len(labels), 'constant column')}: {examples(labels)}."]


def _level_key(level: Any) -> str:
    return fold(as_text(level))


def _match_levels(values: Any, levels: Any) -> list[int]:
    """Each value's position among the levels, or -1. ``2.0`` is ``"2"``, ``male`` is ``Male``."""
    exact = {as_text(level): code for code, level in enumerate(levels)}
    alike = {_level_key(level): code for code, level in enumerate(levels)}
    alike = alike if len(alike) == len(exact) else {}
    return [exact.get(as_text(value), alike.get(_level_key(value), -1)) for value in values]


def _describe_numbers(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kind, the mean and the number of gaps of each column."""
    low, high = np.fmin.reduce(cells, axis=0), np.fmax.reduce(cells, axis=0)
    totals, n_missing = cells.sum(axis=0, dtype=float), np.zeros(cells.shape[1], np.int64)
    if np.isnan(totals).any():
        is_gap = np.isnan(cells)
        totals, n_missing = np.where(is_gap, 0, cells).sum(axis=0, dtype=float), is_gap.sum(axis=0)
    varies = low < high
    # The mean of a constant column is rounded, and would make it vary once it filled a gap.
    means = np.where(varies, totals / np.maximum(len(cells) - n_missing, 1), np.nan_to_num(low))
    is_binary = varies.copy()
    for rows in (cells[:_GLANCE], cells):  # A few rows rule out most columns.
        some = rows[:, is_binary]
        is_binary[is_binary] = ~((some > low[is_binary]) & (some < high[is_binary])).any(axis=0)
    return np.where(varies, np.where(is_binary, "binary", "numeric"), "constant"), means, n_missing


def column_means(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The means that an `Encoder` would learn from some rows, without a copy of them all."""
    parts = column_chunks(matrix.shape)
    return np.concatenate([_describe_numbers(matrix[rows, part])[1] for part in parts])


def fill_gaps(matrix: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The matrix with each column's mean in its gaps. One without gaps is not copied."""
    if matrix.dtype.kind != "f" or not matrix.size or not np.isnan(matrix.min()):
        return matrix
    return np.where(np.isnan(matrix), means.astype(matrix.dtype), matrix)


def _find_categories(table: Table, ordinal: Any, nominal: Any) -> dict[int, pd.Categorical]:
    """The categorical columns by position, each with only the levels that occur."""
    ordered = table.positions(ordinal, "ordinal").tolist()
    given = ordinal.values() if isinstance(ordinal, Mapping) else [None] * len(ordered)
    orders = dict(zip(ordered, given, strict=True))
    unordered = set(table.positions(nominal, "nominal").tolist())
    if both := sorted(unordered & set(orders)):
        raise InputError(f"{examples(table.labels[both])} cannot be both ordinal and nominal.")
    categories = {}
    for j in sorted({*np.flatnonzero(~table.is_numeric).tolist(), *orders, *unordered}):
        column = table.column(j)
        refuse_dates(column)
        if column.isna().all():
            continue
        if j in orders:
            values = _ordered(column, orders[j])
        elif j in unordered:
            values = pd.Categorical(column).as_unordered()
        elif _holds_labels(table, j):
            values = pd.Categorical(column)
        else:
            continue
        categories[j] = values.remove_unused_categories()
        _check_levels(column, categories[j].categories)
    return categories


def _holds_labels(table: Table, position: int) -> bool:
    column = table.column(position)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if not any(isinstance(value, str) for value in column.tolist()):
        return False
    numbers = parse_numbers(column)
    if len(rows := stray_text(column, numbers)):
        raise InputError(
            f"The text {quote(column.iloc[rows[0]])} ({table.locate(rows[0], position)}) is in a "
            "column of numbers. Replace it with a number or a gap, or make the column a "
            "category with astype('category')."
        )
    return not has_many_values(numbers)


def _ordered(column: pd.Series, order: Any) -> pd.Categorical:
    if order is not None:
        found, values = pd.factorize(column)
        known = _match_levels(values, order)
        if unlisted := [value for value, code in zip(values, known, strict=True) if code < 0]:
            raise InputError(
                f"Column {quote(column.name)} has {examples(unlisted)}, which the order given for "
                f"it ({examples(order, 10)}) lacks. List every level."
            )
        return pd.Categorical.from_codes(np.array([*known, -1])[found], list(order), ordered=True)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return column.array
    numbers = parse_numbers(column)
    if (np.isnan(numbers) & column.notna()).any():
        raise InputError(
            f"The order of the levels of {quote(column.name)} "
            f"({examples(column.dropna().unique(), 10)}) is not known. List them from lowest to "
            "highest, or pass an ordered pandas Categorical."
        )
    return pd.Categorical(numbers, ordered=True)


def _check_levels(column: pd.Series, levels: pd.Index) -> None:
    is_all_distinct = len(levels) == column.count() > 20
    if len(levels) > MAX_LEVELS or is_all_distinct:
        raise InputError(
            f"Column {quote(column.name)} has {len(levels):,} levels in {len(column):,} rows "
            f"({examples(levels, 3)}), like an id or free text. Leave it out, make it the index, "
            "or pool its levels."
        )
    for spellings in variant_spellings(levels):
        raise InputError(
            f"Column {quote(column.name)} has the levels {examples(spellings)}, which differ only "
            "in spaces or letter case. Spell them alike, or give them distinct names."
        )
