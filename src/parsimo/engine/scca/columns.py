"""Streaming the columns of a wide matrix, a few at a time, standardised for one task."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.jit import kernel
from parsimo.engine.scca import MISSING

_CHUNK_CELLS = 2**19


class Columns(Protocol):
    """A matrix that is read by columns. A gap is NaN, or -127 among int8 values."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and columns."""

    def read(self, columns: slice | Ints) -> Numbers:
        """Return some columns, as int8, float32 or float64."""


class ArrayColumns:
    """The columns of an array or memory map."""

    def __init__(self, values: Numbers) -> None:
        self.values, self.shape = values, values.shape

    def read(self, columns: slice | Ints) -> Numbers:
        return self.values[:, columns]


class Standardized(NamedTuple):
    """Columns with mean 0 and variance 1, times the roots of the rows' weights."""

    values: Numbers  # (columns, rows); 0 at a gap, and all along a constant column
    means: Floats
    scales: Floats  # One over the standard deviation; 0 for a constant column
    gaps: int


def read_block(X: Columns, columns: slice | Ints) -> Numbers:
    """Return some columns as the contiguous, read-only rows that `standardize` takes."""
    block = np.ascontiguousarray(X.read(columns).T).view(np.ndarray)
    block.flags.writeable = False  # Else read-only inputs would compile a second kernel.
    return block


def chunk_width(n_rows: int) -> int:
    """Return how many columns to hold at once."""
    return min(max(_CHUNK_CELLS // n_rows, 32), 2048)


def chunks(X: Columns) -> Iterator[tuple[int, Numbers]]:
    """Yield all columns in blocks, each with the position of its first."""
    width = chunk_width(X.shape[0])
    for start in range(0, X.shape[1], width):
        yield start, read_block(X, slice(start, start + width))


def standardize(
    block: Numbers, rows: Ints, roots: Floats, dtype: DTypeLike = np.float64
) -> Standardized:
    """Standardise a block on some rows, whose weights are ``roots**2`` and sum to 1."""
    values, moments = np.empty((len(block), len(rows)), dtype), np.empty((2, len(block)))
    missing = float(MISSING) if block.dtype == np.int8 else math.nan
    gaps = _standardize(
        block, rows.view(np.uint64), roots, missing, np.empty(len(rows)), values, moments
    )
    return Standardized(values, moments[0], moments[1], gaps)


@kernel
def _standardize(
    block: Numbers,
    rows: NDArray[np.uint64],
    roots: Floats,
    missing: float,
    column: Floats,
    out: Numbers,
    moments: Floats,
) -> int:
    gaps = 0
    for j in range(len(block)):
        source, target = block[j], out[j]
        for i in range(len(rows)):
            column[i] = source[rows[i]]
        total, seen = 0.0, 0.0
        for i in range(len(rows)):
            value, weight = column[i], roots[i] * roots[i]
            absent = (value != value) | (value == missing)
            total += 0.0 if absent else weight * value
            seen += 0.0 if absent else weight
            gaps += absent
        mean = total / seen if seen > 0.0 else 0.0
        variance = 0.0
        for i in range(len(rows)):
            value, root = column[i], roots[i]
            centred = 0.0 if (value != value) | (value == missing) else root * (value - mean)
            column[i] = centred
            variance += centred * centred
        scale = 1.0 / math.sqrt(variance) if variance > 1e-26 * mean * mean else 0.0
        for i in range(len(rows)):
            target[i] = column[i] * scale
        moments[0, j], moments[1, j] = mean, scale
    return gaps
