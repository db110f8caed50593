"""Reading a user's table: the one way in for ``read_table`` and for every command."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parsimo.data.ids import IdForm, id_text, is_id_name, reduce_ids, refuse_repeated_ids
from parsimo.data.names import examples, fold, quote, suggest
from parsimo.data.table import column_chunks, columns_of_kind, numeric_columns
from parsimo.errors import InputError, ParsimoWarning
from parsimo.io.columns import Problem, type_column
from parsimo.io.formats import open_sheet
from parsimo.io.grid import replace_columns
from parsimo.io.orientation import Oriented, orient
from parsimo.io.sheet import Reading, Sheet
from parsimo.io.spelling import clean, to_number

#: Sets off a sheet, an assay or an R object from the name of its file.
PART_SEPARATOR = "::"

_MOST_COLUMN_NOTES = 10
# A wider table is a matrix of measurements, and one type lets estimators use it without a copy.
_MOST_TYPED_COLUMNS = 1000
_ROWS_GLANCED = 20  # They rule out most columns of measurements as whole numbers.
_INFINITE = "is infinite, as the logarithm of zero would be. Correct it, or empty the cell"


def read_table(
    path: str | os.PathLike[str],
    *,
    id_column: str | None = None,
    id_form: IdForm = None,
    ids: Any = None,
    features_in_rows: bool | None = None,
    decimal: str | None = None,
    missing: Iterable[Any] = (),
    categorical: Iterable[str] = (),
    exclude: Iterable[str] = (),
) -> pd.DataFrame:
    """Read a table of any usual format, with one row a person, indexed by id.

    Text (any usual separator and encoding, compressed or not), GEO series matrices, Excel,
    Parquet, SAS, SPSS, Stata, R, h5ad and h5mu files are read. Whatever is skipped, renamed or
    respelt is reported in a ``ParsimoWarning`` and kept in the result's ``attrs["notes"]``.

    Parameters
    ----------
    path : str or path
        The file. ``"book.xlsx::Visit 2"`` names a sheet, an assay or an R object in it, and
        ``::samples`` the description of the samples in a GEO, h5ad or h5mu file.
    id_column : str, optional
        The column of ids. By default one with a name such as ``id`` or ``sample``, or else the
        first if its values are distinct. Without one, rows are numbered from 1. Ids are text.
    id_form : int, str or callable, optional
        Reduce ids to a common form. A number keeps that many leading characters, ``"loose"``
        drops leading zeros, and any other text is a regular expression whose first group is kept.
        All three ignore letter case and the kind of punctuation.
    ids : array-like, optional
        The ids that you expect, such as a sample sheet's index. They show whether people are in
        rows or in columns, and select nothing.
    features_in_rows : bool, optional
        By default found from ``ids``, or from a first heading such as ``gene`` or ``ID_REF``.
    decimal : {".", ","}, optional
        The decimal mark, needed only where ``1,234`` could be either. If it is given, the other
        mark may set off thousands.
    missing : list, optional
        Further spellings of a missing value, such as ``["ND", -999]``.
    categorical : list of str, optional
        Columns that hold labels, although they look like numbers.
    exclude : list of str, optional
        Columns to leave out, whatever they hold.

    Returns
    -------
    DataFrame

    Raises
    ------
    InputError
        For ragged rows, repeated ids, text or infinity among numbers, or a table too large for
        memory. The message names the line, the column and the value.
    """
    reading = Reading(
        id_column,
        id_form,
        features_in_rows,
        decimal,
        _texts(missing),
        _texts(categorical),
        None if ids is None else id_text(pd.Index(ids)),
    )
    source = read_source(path, reading)
    for name in reading.categorical:
        source.find(name)
    excluded = [source.find(name) for name in _texts(exclude)]
    source.require_sound(
        name for name, fault in source.problems.items() if fault.is_misread and name not in excluded
    )
    frame = source.frame.drop(columns=excluded) if excluded else source.frame
    frame.index = source.keys
    if source.notes:
        frame.attrs["notes"] = source.notes
        warnings.warn(f"{source.name}: {' '.join(source.notes)}", ParsimoWarning, stacklevel=2)
    return frame


def _texts(values: Any) -> tuple[str, ...]:
    return (str(values),) if np.isscalar(values) else tuple(map(str, values))


@dataclass(eq=False)
class Source:
    """A table, with what is needed to point at any of its cells in its file.

    Attributes
    ----------
    frame : DataFrame
        Indexed by the ids as they are written.
    keys : pandas.Index
        The ids in their common form.
    problems : dict
        For a column that cannot be used, its first bad cell. It matters only if a job needs it.
    """

    name: str
    frame: pd.DataFrame
    keys: pd.Index
    lines: np.ndarray
    row_word: str = "line"
    transposed: bool = False
    has_ids: bool = True
    problems: dict[str, Problem] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _by_form(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.frame.columns:
            names.setdefault(fold(name), []).append(name)
        return names

    def lookup(self, name: str) -> str | None:
        """The column of this name, in any letter case if only one has it."""
        if name in self.frame.columns:
            return name
        alike = self._by_form.get(fold(clean(name)), [])
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> str:
        """As ``lookup``, but an unknown name is an error with a suggestion."""
        if (found := self.lookup(name)) is not None:
            return found
        if self.has_ids and fold(name) == fold(self.frame.index.name):
            raise InputError(
                f"Column {quote(name)} of {self.name} holds the ids. If it is data, name another "
                "column as the ids with --id."
            )
        hints = [suggest(name, self.frame.columns), *self.notes[:2]]
        raise InputError(f"{self.name} has no column {quote(name)}. {' '.join(hints)}".strip())

    def locate(self, row: int, column: str) -> str:
        """Name the file, the line, the person and the column of a cell."""
        line = self.lines[self.frame.columns.get_loc(column) if self.transposed else row]
        kind = "feature" if self.transposed else "column"
        return (
            f"{self.name}, {self.row_word} {line}, id {quote(self.frame.index[row])}, "
            f"{kind} {quote(column)}"
        )

    def require_sound(self, columns: Iterable[str]) -> None:
        """Raise an ``InputError`` for the first of these columns that has a bad cell."""
        bad = [name for name in columns if name in self.problems]
        if bad:
            problem = self.problems[bad[0]]
            others = f" Also at fault: {examples(bad[1:])}." if bad[1:] else ""
            raise InputError(
                f"{self.locate(problem.row, bad[0])}: {quote(problem.value)} {problem.complaint}. "
                f"To do without the column, use --exclude (exclude= in Python).{others}"
            )


def split_part(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split ``FILE::PART``."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a file, not a {type(path).__name__}.")
    file, separator, part = os.fspath(path).rpartition(PART_SEPARATOR)
    if separator and not os.path.exists(path):
        return Path(file).expanduser(), part
    return Path(path).expanduser(), None


def read_source(
    path: str | os.PathLike[str], reading: Reading, usual_part: str | None = None
) -> Source:
    """Read, orient and type a table. Bad cells are recorded, to be raised if they are used."""
    sheet = open_sheet(*split_part(path), reading, usual_part)
    table = orient(sheet, reading)
    sheet.cells = table.cells  # Lets go of the cells as they lay, if turning them made a copy.
    ids = table.cells.index
    keys = reduce_ids(ids, reading.id_form) if table.has_ids else ids
    refuse_repeated_ids(keys, ids, sheet.name)
    frame, problems = _type_columns(table, sheet, reading)
    frame = _finish_numbers(frame, problems, sheet.decimal, reading)
    return Source(
        sheet.name,
        frame,
        keys,
        table.lines,
        sheet.row_word,
        table.transposed,
        table.has_ids,
        problems,
        sheet.notes,
    )


def _type_columns(
    table: Oriented, sheet: Sheet, reading: Reading
) -> tuple[pd.DataFrame, dict[str, Problem]]:
    cells = table.cells
    declared = {fold(name) for name in reading.categorical}
    is_category = np.zeros(cells.shape[1], dtype=bool)
    if declared:
        is_category[:] = [fold(name) in declared for name in cells.columns]
    columns, problems, notes = {}, {}, []
    for j in np.flatnonzero(~numeric_columns(cells) | is_category):
        name = cells.columns[j]
        typed = type_column(cells.iloc[:, j], sheet.decimal, reading, is_category[j])
        columns[name] = typed.values
        notes += [f"In column {quote(name)}, {note}." for note in typed.notes]
        if typed.problem:  # A second column of ids may well mix numbers and text.
            is_misread = typed.problem.is_misread and not is_id_name(name)
            problems[name] = replace(typed.problem, is_misread=is_misread)
    sheet.notes += notes[:_MOST_COLUMN_NOTES]
    if len(notes) > _MOST_COLUMN_NOTES:
        sheet.notes.append(f"Made {len(notes) - _MOST_COLUMN_NOTES:,} more changes of that kind.")
    return replace_columns(cells, pd.DataFrame(columns, index=cells.index)), problems


def _finish_numbers(
    frame: pd.DataFrame, problems: dict[str, Problem], decimal: str, reading: Reading
) -> pd.DataFrame:
    """Empty the cells that hold a code for missing, find infinities, and keep integers whole."""
    codes = [code for text in reading.missing if not np.isnan(code := to_number(text, decimal))]
    keeps_integers = frame.shape[1] <= _MOST_TYPED_COLUMNS
    changed = []
    for part in column_chunks(frame.shape):
        chunk = frame.iloc[:, part]
        chunk = chunk if (is_numeric := numeric_columns(chunk)).all() else chunk.loc[:, is_numeric]
        matrix = chunk.to_numpy(np.float64, na_value=np.nan)
        is_coded: Any = np.zeros(chunk.shape[1], bool)
        if codes:
            is_gap = np.isin(matrix, codes)
            matrix, is_coded = np.where(is_gap, np.nan, matrix), is_gap.any(axis=0)
        for j in np.flatnonzero(np.isinf(matrix).any(axis=0)):
            row = int(np.argmax(np.isinf(matrix[:, j])))
            problems[chunk.columns[j]] = Problem(row, matrix[row, j], _INFINITE)
        is_whole = columns_of_kind(chunk, "f") & keeps_integers
        for cells in (matrix[:_ROWS_GLANCED], matrix):
            if is_whole.any():
                is_whole &= ((cells == np.rint(cells)) & (np.abs(cells) < 2**53)).all(axis=0)
        for chosen, kind in ((is_coded, np.float64), (is_whole, np.int64)):
            if chosen.any():
                values = matrix[:, chosen].astype(kind, copy=False)
                changed.append(pd.DataFrame(values, frame.index, chunk.columns[chosen], copy=False))
    if not changed:
        return frame
    new = pd.concat(changed, axis=1)
    return replace_columns(frame, new[frame.columns[frame.columns.isin(new.columns)]])
