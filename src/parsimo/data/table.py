"""One view of whatever table a user passes: NumPy, pandas, polars or Arrow."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from parsimo.data.names import column_names, count, examples, quote, suggest
from parsimo.errors import InputError

_KEPT_DTYPES = (np.dtype("float64"), np.dtype("float32"), np.dtype("int8"))
_CELLS_PER_CHUNK = 1 << 20


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of people and columns of measurements. Make one with ``as_table``.

    Attributes
    ----------
    data : ndarray or DataFrame
        The cells: an array when all are numbers of one type, else a frame.
    names : ndarray of str, or None
        The distinct column names, if the input had any.
    index : pandas.Index or None
        The row labels, if the input had any.
    """

    data: Any
    names: np.ndarray | None = None
    index: pd.Index | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self.data.shape

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def labels(self) -> np.ndarray:
        """What the user calls each column: its name, or else its position."""
        return np.arange(self.shape[1]) if self.names is None else self.names

    @cached_property
    def is_numeric(self) -> np.ndarray:
        """For each column, whether its type is a number or true/false."""
        if isinstance(self.data, np.ndarray):
            return np.full(self.shape[1], self.data.dtype.kind in "biuf")
        return numeric_columns(self.data)

    def rows(self, rows: ArrayLike | slice) -> Table:
        """The rows at some positions, or under a mask."""
        rows = rows if isinstance(rows, slice) else np.asarray(rows)
        data = self.data[rows] if isinstance(self.data, np.ndarray) else self.data.iloc[rows]
        return Table(data, self.names, None if self.index is None else self.index[rows])

    def columns(self, positions: ArrayLike) -> Table:
        """The columns at some positions, or under a mask. A run of columns is not copied."""
        where = np.asarray(positions)
        where = np.flatnonzero(where) if where.dtype == bool else where.astype(np.intp)
        is_run = len(where) and where[0] >= 0 and (np.diff(where) == 1).all()
        part = slice(where[0], where[-1] + 1) if is_run else where
        names = None if self.names is None else self.names[where]
        if isinstance(self.data, np.ndarray):
            return Table(self.data[:, part], names, self.index)
        return Table(_as_matrix_if_uniform(self.data.iloc[:, part]), names, self.index)

    def column(self, position: int) -> pd.Series:
        """One column, with its type."""
        if isinstance(self.data, np.ndarray):
            return pd.Series(self.data[:, position], self.index, name=self.labels[position])
        return self.data.iloc[:, position].rename(self.labels[position])

    def positions(self, columns: Any, what: str = "columns") -> np.ndarray:
        """Find columns given by name, by position or by a mask. ``what`` names the setting."""
        if columns is None:
            return np.empty(0, dtype=np.intp)
        wanted = [columns] if np.isscalar(columns) else list(columns)
        if wanted and all(isinstance(item, bool | np.bool_) for item in wanted):
            if len(wanted) != self.shape[1]:
                raise InputError(f"{what} has {len(wanted)} flags for {self.shape[1]} columns.")
            return np.flatnonzero(np.array(wanted))
        return np.array([self._position(item, what) for item in wanted], dtype=np.intp)

    @cached_property
    def _lookup(self) -> pd.Index:
        return pd.Index([] if self.names is None else self.names, dtype=object)

    def _position(self, column: Any, what: str) -> int:
        width = self.shape[1]
        if isinstance(column, int | np.integer) and -width <= column < width:
            return int(column) % width
        if str(column) in self._lookup:
            return self._lookup.get_loc(str(column))
        if self.names is None:
            raise InputError(
                f"{what}: there is no column {quote(column)}, as the table has {width} columns "
                "without names. Give positions, or pass a DataFrame."
            )
        raise InputError(
            f"{what}: there is no column {quote(column)}. {suggest(column, self.names)}"
        )

    def locate(self, row: int, column: int) -> str:
        """Name a cell for a message."""
        label = row if self.index is None else self.index[row]
        return f"column {quote(self.labels[column])}, row {quote(label)}"

    def numbers(self, allow_nan: bool = True) -> np.ndarray:
        """The cells as a matrix, with NaN for gaps. Do not write to it: it may be the input.

        float64, float32 and int8 input, memory maps included, is not copied. Text and infinities
        are refused.
        """
        matrix = self._matrix
        if matrix.dtype.kind == "f":
            self._check_finite(matrix, allow_nan)
        return matrix

    @cached_property
    def _matrix(self) -> np.ndarray:
        if isinstance(self.data, np.ndarray) and self.data.dtype in _KEPT_DTYPES:
            return np.require(np.asarray(self.data), requirements="A")
        try:
            if isinstance(self.data, np.ndarray):
                cells = self.data
            elif self.is_numeric.all():
                return self.data.to_numpy(dtype=np.float64, na_value=np.nan)
            else:
                return self._mixed_matrix()
            if cells.dtype == object:
                cells = np.where(pd.isna(cells), np.nan, cells)
            return cells.astype(np.float64)
        except ValueError:
            self._refuse_text()
            raise

    def _mixed_matrix(self) -> np.ndarray:
        matrix = np.empty(self.shape, order="F")
        matrix[:, self.is_numeric] = self.columns(self.is_numeric)._matrix
        for position in np.flatnonzero(~self.is_numeric).tolist():
            column = self.column(position)
            refuse_dates(column)
            matrix[:, position] = column.to_numpy(dtype=object, na_value=np.nan)
        return matrix

    def _refuse_text(self) -> None:
        for position in np.flatnonzero(~self.is_numeric).tolist():
            column = self.column(position)
            refuse_dates(column)
            is_text = column.notna() & pd.to_numeric(column.astype(object), errors="coerce").isna()
            if is_text.any():
                row = int(np.argmax(is_text))
                raise InputError(
                    f"The text {quote(column.iloc[row])} ({self.locate(row, position)}) is not a "
                    "number, and this column must hold numbers. Correct the value, empty the "
                    "cell, or leave the column out."
                ) from None

    def _check_finite(self, matrix: np.ndarray, allow_nan: bool) -> None:
        with np.errstate(all="ignore"):
            if np.isfinite(matrix.sum()):
                return
        for part in column_chunks(matrix.shape):
            is_bad = np.isinf(matrix[:, part]) if allow_nan else ~np.isfinite(matrix[:, part])
            if is_bad.any():
                row, column = np.argwhere(is_bad)[0] + (0, part.start)
                place = self.locate(row, column)
                if np.isnan(matrix[row, column]):
                    raise InputError(
                        f"A value is missing (NaN) in {place}, and gaps are not allowed here. "
                        "Fill them in, or leave out the rows or columns that have them."
                    )
                raise InputError(
                    f"The value in {place} is infinite ({matrix[row, column]}), as the logarithm "
                    "of zero would be. Correct it, or make it missing (NaN)."
                )


def column_chunks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Runs of columns small enough that temporary copies of one take little memory."""
    width = max(_CELLS_PER_CHUNK // max(shape[0], 1), 1)
    return (slice(start, start + width) for start in range(0, shape[1], width))


def numeric_columns(frame: pd.DataFrame) -> np.ndarray:
    """For each column, whether its type is a number or true/false."""
    return columns_of_kind(frame, "biuf")


def columns_of_kind(frame: pd.DataFrame, kinds: str) -> np.ndarray:
    """For each column, whether its type is of one of NumPy's ``kinds``."""
    codes, dtypes = pd.factorize(frame.dtypes.to_numpy())
    return np.array([dtype.kind in kinds for dtype in dtypes], dtype=bool)[codes]


def refuse_dates(column: pd.Series) -> None:
    """Raise an ``InputError`` for dates and durations, whose unit as a number is arbitrary."""
    kinds = ("date", "datetime", "datetime64", "timedelta", "timedelta64", "time", "period")
    if pd.api.types.infer_dtype(column) in kinds:
        raise InputError(
            f"Column {quote(column.name)} holds dates or times. Turn it into a number, such as "
            "days since diagnosis, or leave it out."
        )


def as_frame(X: Any) -> pd.DataFrame | None:
    """``X`` as a pandas frame if it is a data frame of any library, else None."""
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, np.ndarray):
        return pd.DataFrame(X) if X.dtype.names and X.ndim == 1 else None
    import narwhals

    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        return None
    return frame.to_pandas()


def as_table(X: Any, min_columns: int = 1) -> Table:
    """Wrap a user's table, without copying it where its cells are numbers of one type."""
    if isinstance(X, Table):
        return X
    if sparse.issparse(X):
        raise InputError("Sparse matrices are not supported. Pass X.toarray().")
    if isinstance(X, dict) or hasattr(X, "obs_names"):
        raise InputError("X must be one table. Make it with parsimo.join_blocks(X).")
    frame = as_frame(X)
    if frame is None:
        table = Table(_as_array(X))
        dtypes = {table.data.dtype}
    else:
        is_unnamed = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
        names = None if is_unnamed else column_names(frame.columns)
        table = Table(_as_matrix_if_uniform(frame), names, frame.index)
        dtypes = set(frame.dtypes.unique())
    if any(dtype.kind == "c" for dtype in dtypes):
        raise InputError("Complex data not supported: X must hold real numbers.")
    for size, least, unit in zip(table.shape, (1, min_columns), ("sample", "feature"), strict=True):
        if size < least:
            raise InputError(
                f"X has {size} {unit}(s) (shape={table.shape}) while a minimum of {least} is "
                "required."
            )
    return table


def _as_array(X: Any) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError("The rows of X differ in length. Use NaN for a gap.") from error
    if array.dtype.kind in "US":  # A list that mixes numbers and text keeps its numbers.
        array = np.asarray(X, dtype=object)
    if array.dtype.kind in "mM":
        raise InputError("X holds dates or times. Turn them into numbers, such as days.")
    if array.ndim != 2:
        raise InputError(
            f"X must be a 2D table with a row for each person, but its shape is {array.shape}. "
            "Reshape your data with X.reshape(1, -1) for one person, or X.reshape(-1, 1) for "
            "one measurement."
        )
    return array


def _as_matrix_if_uniform(frame: pd.DataFrame) -> Any:
    dtypes = frame.dtypes.unique()
    is_uniform = len(dtypes) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in "iuf"
    return frame.to_numpy() if is_uniform else frame


def align(
    X: Any,
    names: np.ndarray | None,
    n_features: int,
    needed: ArrayLike | None = None,
    owner: str = "the model",
    only_needed: bool = False,
) -> Table:
    """Arrange new data as the training table was: by name if both have names, else by position.

    Parameters
    ----------
    X : table
        The new data. With names, its columns may be in any order and include others.
    names : ndarray of str, or None
        The training table's column names.
    n_features : int
        The training table's number of columns.
    needed : array of int, optional
        Positions of the training columns that must be present; by default all. Any other that is
        absent is filled with NaN.
    owner : str
        The estimator's name, for messages.
    only_needed : bool
        Return only the ``needed`` columns, in that order.
    """
    table = as_table(X, min_columns=0)
    required = np.arange(n_features) if needed is None else np.asarray(needed, dtype=np.intp)
    if names is None or table.names is None:
        if table.shape[1] != n_features:
            raise InputError(
                f"X has {table.shape[1]} features, but {owner} is expecting {n_features} "
                "features as input."
            )
        table = Table(table.data, names, table.index)
        return table.columns(required) if only_needed else table
    wanted = names[required] if only_needed else names
    if np.array_equal(table.names, wanted):
        return table
    found = table._lookup.get_indexer(pd.Index(wanted, dtype=object))
    absent = names[required[(found if only_needed else found[required]) < 0]]
    if len(absent):
        raise InputError(
            f"The new data lack {count(len(absent), 'column')} that {owner} needs: "
            f"{examples(absent)}. {suggest(absent[0], table.names)}"
        )
    if (found >= 0).all():
        return table.columns(found)
    present = pd.DataFrame(table.columns(found[found >= 0]).data, index=table.index)
    padded = present.set_axis(np.flatnonzero(found >= 0), axis=1).reindex(columns=range(len(found)))
    return Table(_as_matrix_if_uniform(padded), wanted, table.index)
