"""The one shared view of X: exact columns on demand, and a float32 copy for screening."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Numbers, Singles
from parsimo.engine.dense import cross_rows, dot
from parsimo.engine.jit import inner_kernel, kernel
from parsimo.engine.source import Source, is_gap, is_mapped, read_columns, readable, source_of
from parsimo.errors import InputError

# A column whose spread is below this share of its level holds nothing but rounding.
_CONSTANT = 1e-14
# The float32 copy is kept if it is this small, or no larger than X. Otherwise X is streamed.
_SMALL_COPY_BYTES = 256 * 2**20
_LARGEST_GAIN = 1e30  # Finite in float32, and enough to have every score checked exactly.
_CHUNK_BYTES = 2**20
_FEW_RESIDUALS = 24


class Gaps(NamedTuple):
    """Each unequal weighting's value for each column's gaps, with what `_survey` makes of them."""

    fills: Floats
    slacks: Singles
    places: Ints  # The rows that the column in hand lacks.


class Columns:
    """X, centred if asked and scaled to unit mean square, as several weightings of it see it.

    Attributes
    ----------
    units : what each column is divided by in its float32 form: its root mean square about its
        centre, or 1 if X is in that form already.
    margin : the most by which rounding puts out a product with a residual of unit length.
    gains : per weighting and column, ``units`` over the weighted spread; 0 for a constant. Equal
        weights come first, then ``weightings``.
    slacks : likewise, the most by which gaps put out such a product: the float32 form has the
        centre in them, and a weighting its own value. Empty without gaps.
    """

    def __init__(
        self, X: Numbers, weightings: Sequence[Floats], centre: bool, fills: Sequence[Floats] = ()
    ) -> None:
        """X may have gaps only if ``fills`` gives each weighting a value for each column."""
        self.X = readable(np.asarray(X))
        n, p = self.X.shape
        self.source = source_of(self.X)
        self.centres, self.spreads = np.zeros(p), np.empty(p)
        self.gains = np.empty((len(weightings) + 1, p), np.float32)
        self.slacks = np.zeros((len(weightings) + 1, p if fills else 0), np.float32)
        self.resident = 4 * n * p <= max(_SMALL_COPY_BYTES, 0 if is_mapped(X) else self.X.nbytes)
        as_it_is = not (centre or fills) and self.resident and _is_screen(self.X)
        self.width = n if as_it_is else -(-n // 8) * 8  # Whole vector registers.
        self.screen = np.empty((p if self.resident and not as_it_is else 0, self.width), np.float32)
        weights = np.array([np.full(n, 1 / n), *weightings])
        broken = _survey(
            self.source,
            weights,
            weights.argmax(axis=1),
            centre,
            self._tile(),
            self.centres,
            self.spreads,
            self.gains,
            self.screen,
            Gaps(np.array(fills, np.float64, ndmin=2), self.slacks, np.empty(n, np.int64)),
        )
        if broken >= 0:
            raise InputError(
                f"Column {broken} of X holds a missing, infinite or overflowing value. "
                "Impute or remove it."
            )
        # The worst case; for long sums, a bound that holds but for odds of 1e-50.
        self.margin = min(n + 6.0, 16.0 * math.sqrt(n)) * 2.0**-24 * math.sqrt(n)
        self.units = self.spreads
        if as_it_is:
            self._screen_on_x()

    def _screen_on_x(self) -> None:
        """Spare the copy, unless the columns are too unlike in size to share a margin."""
        sizes = self.spreads[self.spreads > 0]
        if not (len(sizes) and 1e-10 < sizes.max() < min(1e10, 100 * np.median(sizes))):
            self.screen = self.screened(np.arange(len(self.spreads)))
            return
        self.gains /= np.where(self.spreads > 0, self.spreads, 1.0).astype(np.float32)
        self.screen, self.units = self.X.T, np.ones(len(self.spreads))
        self.margin *= sizes.max()

    def _tile(self) -> Floats:
        """Make room for a few columns, which are read together."""
        n, p = self.X.shape
        return np.empty((max(1, min(p, 16)), n))

    def screened(self, columns: Ints) -> Singles:
        """Return the float32 form of some columns, one to a row."""
        out = np.empty((len(columns), self.width), np.float32)
        _convert(self.source, columns, self.centres, self.spreads, self._tile(), out)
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


def _is_screen(X: Numbers) -> bool:
    """Say whether X has the type and order that kernels expect of the float32 form."""
    return X.dtype == np.float32 and X.flags.f_contiguous and X.flags.writeable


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
def _shrink(column: Floats, centre: float, spread: float, out: Singles) -> None:
    scale = 1.0 / spread if spread > 0.0 else 0.0
    for i in range(len(column)):
        out[i] = 0.0 if is_gap(column[i]) else (column[i] - centre) * scale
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


@inner_kernel
def _close_gaps(column: Floats, centre: bool, places: Ints) -> int:
    """List a column's gaps, put in them what will be its centre, and return their number."""
    count, total = 0, 0.0
    for i in range(len(column)):
        if is_gap(column[i]):
            places[count] = i
            count += 1
        else:
            total += column[i]
    for i in places[:count]:
        column[i] = centre * total / max(len(column) - count, 1)
    return count


@kernel
def _survey(
    source: Source,
    weights: Floats,
    members: Ints,
    centre: bool,
    tile: Floats,
    centres: Floats,
    spreads: Floats,
    gains: Singles,
    screen: Singles,
    gaps: Gaps,
) -> int:
    """Measure every column in one pass over X. Returns a column that is not finite, or -1."""
    for first in range(0, len(spreads), len(tile)):
        count = min(len(tile), len(spreads) - first)
        read_columns(source, first, tile[:count])
        for t in range(count):
            column, j = tile[t], first + t
            n_gaps = _close_gaps(column, centre, gaps.places) if gaps.fills.size else 0
            mean, spread = _moments(column, weights[0], column[0] if centre else 0.0, centre)
            if not spread + abs(mean) < math.inf:
                return j
            centres[j], spreads[j], gains[0, j] = mean, spread, spread > 0.0
            if len(screen):
                _shrink(column, mean, spread, screen[j])
            for w in range(1, len(weights)):
                if n_gaps and spread > 0.0:
                    fill = gaps.fills[w - 1, j]
                    for i in gaps.places[:n_gaps]:
                        column[i] = fill
                    gaps.slacks[w, j] = math.sqrt(n_gaps) * abs(fill - mean) / spread
                # About one of its own values, a column constant on these rows has no spread.
                own = _moments(column, weights[w], centre * column[members[w]], centre)[1]
                gains[w, j] = min(spread / own, _LARGEST_GAIN) if own > 0.0 else 0.0
    return -1
