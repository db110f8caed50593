"""The one shared view of X: exact columns on demand, and a float32 copy for screening."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Numbers, Singles
from parsimo.engine.dense import cross_rows, dot
from parsimo.engine.jit import inner_kernel, kernel, plain_int, unsigned
from parsimo.engine.pointers import pointer_to
from parsimo.errors import InputError

_READABLE = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.int8))
# A column whose spread is below this share of its level holds nothing but rounding.
_CONSTANT = 1e-14
# The float32 copy is kept if it is this small, or no larger than X. Otherwise X is streamed.
_SMALL_COPY_BYTES = 256 * 2**20
_CHUNK_BYTES = 2**20
_FEW_RESIDUALS = 24


class Source(NamedTuple):
    """Where X lies in memory, so that one compilation reads every type and memory order."""

    address: int
    item_bytes: int
    n_rows: int
    row_step: int
    column_step: int


class Columns:
    """X, centred if asked and scaled to unit mean square, as several weightings of it see it.

    Attributes
    ----------
    spreads : the root mean square of each column about its centre.
    gains : per weighting and column, ``spreads`` over the weighted spread; 0 for a constant. Equal
        weights come first, then ``weightings``.
    """

    def __init__(self, X: Numbers, weightings: Sequence[Floats], centre: bool) -> None:
        resident = not isinstance(X, np.memmap)
        self.X = _readable(X)
        n, p = self.X.shape
        size = self.X.itemsize
        row_bytes, column_bytes = self.X.strides
        self.source = Source(self.X.ctypes.data, size, n, row_bytes // size, column_bytes // size)
        self.width = -(-n // 8) * 8  # Whole vector registers.
        self.centres, self.spreads = np.zeros(p), np.empty(p)
        self.gains = np.empty((len(weightings) + 1, p), np.float32)
        self.resident = 4 * n * p <= max(_SMALL_COPY_BYTES, resident * self.X.nbytes)
        self.screen = np.empty((p if self.resident else 0, self.width), np.float32)
        self._tile = np.empty((max(1, min(p, 16)), n))
        weights = np.array([np.full(n, 1 / n), *weightings])
        broken = _survey(
            self.source,
            weights,
            centre,
            self._tile,
            self.centres,
            self.spreads,
            self.gains,
            self.screen,
        )
        if broken >= 0:
            raise InputError(
                f"Column {broken} of X holds a missing, infinite or overflowing value. "
                "Impute or remove it."
            )

    def screened(self, columns: Ints) -> Singles:
        """Return the float32 form of some columns, one to a row."""
        out = np.empty((len(columns), self.width), np.float32)
        _convert(self.source, columns, self.centres, self.spreads, self._tile, out)
        return out

    def products(self, residuals: Singles) -> Singles:
        """Multiply each residual by every float32 column."""
        if self.resident:
            return _multiply(residuals, self.screen)
        p = len(self.spreads)
        out = np.empty((len(residuals), p), np.float32)
        step = max(64, _CHUNK_BYTES // (4 * self.width))
        for first in range(0, p, step):
            chunk = self.screened(np.arange(first, min(first + step, p)))
            out[:, first : first + step] = _multiply(residuals, chunk)
        return out


def _readable(X: Numbers) -> Numbers:
    if X.dtype == np.bool_ or (X.dtype == np.uint8 and X.max(initial=0) < 128):
        return X.view(np.int8)
    dtype = X.dtype if X.dtype in _READABLE else np.float32 if X.itemsize <= 2 else np.float64
    return np.require(X, dtype, "A")


def _multiply(residuals: Singles, screen: Singles) -> Singles:
    if len(residuals) > _FEW_RESIDUALS:
        return residuals @ screen.T
    out = np.empty((len(residuals), len(screen)), np.float32)
    _multiply_few(residuals, screen, out)
    return out


@kernel
def _multiply_few(residuals: Singles, screen: Singles, out: Singles) -> None:
    cross_rows(residuals, screen, out)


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
def _shrink(column: Floats, centre: float, spread: float, out: Singles) -> None:
    scale = 1.0 / spread if spread > 0.0 else 0.0
    for i in range(len(column)):
        out[i] = (column[i] - centre) * scale
    for i in range(len(column), len(out)):
        out[i] = 0.0


@kernel
def _convert(
    source: Source, columns: Ints, centres: Floats, spreads: Floats, tile: Floats, out: Singles
) -> None:
    done = 0
    while done < len(columns):
        first, count = columns[done], 1
        while count < min(len(tile), len(columns) - done):
            if columns[done + count] != first + count:
                break
            count += 1
        read_columns(source, first, tile[:count])
        for t in range(count):
            _shrink(tile[t], centres[first + t], spreads[first + t], out[done + t])
        done += count


@inner_kernel
def _moments(column: Floats, weights: Floats, about: float, centre: bool) -> tuple[float, float]:
    """Return the weighted mean and spread, or 0 and the root mean square without ``centre``.

    One pass about a good guess is accurate; a second is made if the guess proves poor.
    """
    mean = variance = 0.0
    for _ in range(3):
        shift = square = 0.0
        for i in range(len(column)):
            deviation = column[i] - about
            shift += weights[i] * deviation
            square += weights[i] * deviation * deviation
        if not centre:
            return 0.0, math.sqrt(square)
        mean, variance = about + shift, square - shift * shift
        if variance >= 1e-3 * square:
            break
        about = mean
    return mean, 0.0 if variance <= (_CONSTANT * mean) ** 2 else math.sqrt(variance)


@inner_kernel
def exact_moments(column: Floats, weights: Floats, centre: bool) -> tuple[float, float]:
    """Return a column's centre and spread under weights that sum to 1."""
    return _moments(column, weights, dot(column, weights) if centre else 0.0, centre)


@kernel
def _survey(
    source: Source,
    weights: Floats,
    centre: bool,
    tile: Floats,
    centres: Floats,
    spreads: Floats,
    gains: Singles,
    screen: Singles,
) -> int:
    """Measure every column in one pass over X. Returns a column that is not finite, or -1."""
    for first in range(0, len(spreads), len(tile)):
        count = min(len(tile), len(spreads) - first)
        read_columns(source, first, tile[:count])
        for t in range(count):
            column, j = tile[t], first + t
            mean, spread = _moments(column, weights[0], column[0] if centre else 0.0, centre)
            if not spread + abs(mean) < math.inf:
                return j
            centres[j], spreads[j], gains[0, j] = mean, spread, spread > 0.0
            for w in range(1, len(weights)):
                own = _moments(column, weights[w], mean, centre)[1]
                gains[w, j] = spread / own if own > 0.0 else 0.0
            if len(screen):
                _shrink(column, mean, spread, screen[j])
    return -1
