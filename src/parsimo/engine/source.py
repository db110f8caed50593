"""Reading cells of X, whatever its number type and memory order."""

import math
import mmap
from typing import Any, NamedTuple

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.jit import inner_kernel, kernel, plain_int, unsigned
from parsimo.engine.pointers import pointer_to

_READABLE = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.int8))
_TILE_ROWS = 64  # Of a row-major X, so many stay in the cache from one column to the next.


class Source(NamedTuple):
    """Where X lies in memory, so that one compilation reads every type and memory order."""

    address: int
    item_bytes: int
    n_rows: int
    row_step: int
    column_step: int


def readable(X: Numbers) -> Numbers:
    """Return X in a type that kernels read, and without a copy if it has one."""
    if X.dtype == np.bool_ or (X.dtype == np.uint8 and X.max(initial=0) < 128):
        return X.view(np.int8)
    dtype = X.dtype if X.dtype in _READABLE else np.float32 if X.itemsize <= 2 else np.float64
    return np.require(X, dtype, "A")


def is_mapped(X: Numbers) -> bool:
    """Tell whether an array is, or is a view of, a memory map. It may then exceed the memory."""
    owner: Any = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap)


def source_of(X: Numbers) -> Source:
    """Describe a `readable` matrix, which the caller must keep alive."""
    row_step, column_step = (stride // X.itemsize for stride in X.strides)
    return Source(X.ctypes.data, X.itemsize, len(X), row_step, column_step)


def gather(X: Numbers, rows: Ints, columns: Ints) -> Floats:
    """Return the cells at these positions, a column to a row. None may be negative or too large."""
    X, out = readable(X), np.empty((len(columns), len(rows)))
    _gather(source_of(X), np.array(rows, np.int64), np.array(columns, np.int64), out)
    return out


@inner_kernel
def _read_typed(data: Any, source: Source, first: int, out: Floats) -> None:
    start = first * source.column_step
    if source.row_step == 1:
        for j in range(len(out)):
            column, at = out[j], start + j * source.column_step
            for i in range(source.n_rows):
                column[i] = data[at + i]
    else:
        for i in range(source.n_rows):
            at = start + i * source.row_step
            for j in range(unsigned(len(out))):
                out[j, i] = data[at + plain_int(j) * source.column_step]


@inner_kernel
def read_columns(source: Source, first: int, out: Floats) -> None:
    """Copy adjacent columns of X, from ``first`` on, into the rows of ``out``."""
    if source.item_bytes == 8:
        _read_typed(pointer_to(source.address, np.float64), source, first, out)
    elif source.item_bytes == 4:
        _read_typed(pointer_to(source.address, np.float32), source, first, out)
    else:
        _read_typed(pointer_to(source.address, np.int8), source, first, out)


@inner_kernel
def is_gap(value: float) -> bool:
    return not abs(value) <= math.inf


@inner_kernel
def _gather_typed(data: Any, source: Source, rows: Ints, columns: Ints, out: Floats) -> None:
    step = len(rows) if source.row_step == 1 else _TILE_ROWS
    for top in range(0, len(rows), max(step, 1)):
        some = rows[top : top + step]
        for j in range(len(columns)):
            start, line = columns[j] * source.column_step, out[j, top:]
            for i in range(len(some)):
                line[i] = data[start + some[i] * source.row_step]


@kernel
def _gather(source: Source, rows: Ints, columns: Ints, out: Floats) -> None:
    if source.item_bytes == 8:
        _gather_typed(pointer_to(source.address, np.float64), source, rows, columns, out)
    elif source.item_bytes == 4:
        _gather_typed(pointer_to(source.address, np.float32), source, rows, columns, out)
    else:
        _gather_typed(pointer_to(source.address, np.int8), source, rows, columns, out)
