"""Class centres and within-class residuals that withstand outliers and gaps.

The covariance is held as ``Z'Z`` for the residuals ``Z``, and so takes no more room than the data,
and stays positive semidefinite whatever is clipped, weighted or missing.
"""

import math
from dataclasses import dataclass

import numpy as np

from parsimo.engine.source import gather
from parsimo.engine.tall import gram_root
from parsimo.models.lda import huber
from parsimo.models.lda.noise import RowNoise, medians, row_noise

_CHUNK_CELLS = 2**17  # Stays in the processor's cache through all the passes.
_SMALL_TABLE_CELLS = 2**20
_MOST_COMPRESSED = 4000  # With more columns, a shorter root costs more than it saves the paths.
_PROBE_CELLS = 2**16
_PROBE_COLUMNS = 256
# New samples are clipped further out than training ones: 3.75 SDs beyond the outer centres.
_PREDICTION_REACH = 1.5


@dataclass(frozen=True)
class Cohort:
    """The training data: ``X`` with NaN for gaps, and each row's class and column's block."""

    X: np.ndarray
    codes: np.ndarray
    blocks: np.ndarray
    robust: bool

    @property
    def n_classes(self) -> int:
        return int(self.codes.max()) + 1

    def by_block(self, columns: np.ndarray) -> np.ndarray:
        """Sort columns by block, so that not even rounding depends on how the blocks were given."""
        return columns[np.argsort(self.blocks[columns], kind="stable")]


@dataclass(frozen=True)
class Moments:
    """What a discriminant needs to know of some rows, on the columns that vary in them.

    Attributes
    ----------
    columns : ndarray of shape (p,)
        Positions in the cohort's ``X``.
    origin, scale : ndarray of shape (p,)
        A value ``x`` is standardised as ``(x - origin) / scale``. All below is in those units.
    reach : ndarray of shape (p,)
        How far beyond the outer centres a new value counts.
    centres : ndarray of shape (p, n_classes)
    counts : ndarray of shape (n_classes,)
    residuals : ndarray of shape (at most n, p)
        ``residuals.T @ residuals`` is the within-class covariance.
    """

    columns: np.ndarray
    origin: np.ndarray
    scale: np.ndarray
    reach: np.ndarray
    centres: np.ndarray
    counts: np.ndarray
    residuals: np.ndarray

    @property
    def is_tall(self) -> bool:
        """Whether there are samples enough to learn the correlations in detail."""
        return self.counts.sum() > 2 * len(self.columns)

    def differences(self) -> np.ndarray:
        """Return the linear term, of shape (p, n_classes - 1): for two classes, their difference.

        The columns are orthonormal contrasts between the centres, so the norm of a row does not
        depend on the order of the classes.
        """
        shares = self.counts / self.counts.sum()
        before = np.cumsum(shares)[:-1]
        through = before + shares[1:]
        contrasts = -np.triu(np.outer(shares, 1 / before)) + np.eye(len(shares))[:, 1:]
        contrasts *= np.sqrt(shares[1:] * before / through)
        return self.centres @ contrasts / np.sqrt((1 - shares @ shares) / 2)

    def take(self, kept: np.ndarray) -> Moments:
        """Keep the columns at these positions."""
        return Moments(
            self.columns[kept],
            self.origin[kept],
            self.scale[kept],
            self.reach[kept],
            self.centres[kept],
            self.counts,
            self.residuals[:, kept],
        )


def estimate_moments(cohort: Cohort, rows: np.ndarray, columns: np.ndarray) -> Moments:
    """Estimate the moments of some rows and columns.

    Columns that are constant in these rows, or were never measured in some class, are left out.
    """
    columns = cohort.by_block(columns)
    codes = cohort.codes[rows]
    rows = rows[np.argsort(codes, kind="stable")]
    bounds = np.r_[0, np.cumsum(np.bincount(codes, minlength=cohort.n_classes))]
    probes = _probe_columns(cohort.blocks, columns, len(rows)) if cohort.robust else columns[:0]
    noise = row_noise(_about_medians(cohort.X, rows, probes, bounds)[0], bounds)
    small = len(rows) * len(columns) <= _SMALL_TABLE_CELLS
    residuals = np.empty((len(columns), len(rows)), np.float64 if small else np.float32)
    width = max(_CHUNK_CELLS // len(rows), 4)
    parts, filled = [], 0
    for start in range(0, max(len(columns), 1), width):
        chunk = columns[start : start + width]
        parts.append(_chunk_moments(cohort, rows, chunk, bounds, noise, residuals[filled:]))
        filled += len(parts[-1][0])
    kept, origin, scale, reach, centres = map(np.concatenate, zip(*parts, strict=True))
    root = residuals[:filled].T
    if 0 < filled <= _MOST_COMPRESSED and len(rows) >= max(1.5 * filled, 500):
        gram = root.T @ root
        root = gram_root(gram, gram.diagonal() > 0)
    return Moments(kept, origin, scale, reach, centres, np.diff(bounds), root)


def thinned(values: np.ndarray, most: int) -> np.ndarray:
    """Keep at most this many of the values, evenly spaced."""
    return values[:: max(math.ceil(len(values) / max(most, 1)), 1)]


def _probe_columns(blocks: np.ndarray, columns: np.ndarray, n_rows: int) -> np.ndarray:
    """Pick the columns by which rows are judged, evenly within each block."""
    affordable = max(_SMALL_TABLE_CELLS // n_rows, len(columns) // 8)  # In memory.
    wanted = max(_PROBE_CELLS // n_rows, min(_PROBE_COLUMNS, affordable))
    members = [columns[blocks[columns] == block] for block in np.unique(blocks[columns])]
    quota = wanted // max(len(members), 1)
    return np.concatenate([columns[:0], *(thinned(own, quota) for own in members)])


def _about_medians(
    X: np.ndarray, rows: np.ndarray, columns: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return residuals from the class medians, a feature to a row, and those medians."""
    residuals = gather(X, rows, columns)
    centres = np.empty((len(columns), len(bounds) - 1))
    for k in range(len(bounds) - 1):
        members = residuals[:, bounds[k] : bounds[k + 1]]
        centres[:, k] = medians(members)
        members -= centres[:, k, None]
    return residuals, centres


def _chunk_moments(
    cohort: Cohort,
    rows: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    noise: RowNoise,
    out: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Write the usable columns' residuals to the top of ``out``, and return their other moments."""
    residuals, centres = _about_medians(cohort.X, rows, columns, bounds)
    spreads, weights = noise
    distances = out[: len(columns)]
    huber.scaled_distances(residuals, spreads, distances)
    if cohort.robust:
        distances.sort(axis=1)
        limits = np.empty(len(columns))
        huber.sorted_limits(distances, limits)
    else:  # Too wide to touch a training cell. New cells are held to half of it.
        limits = 2 * np.fmax.reduce(distances, axis=1).astype(float)
    variances, totals = np.empty(len(columns)), np.empty_like(centres)
    huber.settle(residuals, limits, spreads, weights, bounds, centres, variances, totals)

    # One sample's worth of the variance between classes keeps a perfect separator finite.
    n_seen = len(rows) * totals.sum(axis=1) / weights.sum()
    sds = np.sqrt(variances + centres.var(axis=1) / n_seen)
    origin = centres.mean(axis=1)
    usable = sds > 1e-14 * np.abs(origin)
    if not usable.all():
        columns, residuals, centres, limits, totals, sds, origin = (
            part[usable] for part in (columns, residuals, centres, limits, totals, sds, origin)
        )
    scale = sds * _gap_inflation(totals, np.add.reduceat(weights, bounds[:-1]), len(rows))
    factors = 1 / (scale * np.sqrt(totals.sum(axis=1)))
    huber.rescale(residuals, factors, np.sqrt(weights), out)
    reach = limits / scale * (_PREDICTION_REACH if cohort.robust else 0.5)
    standardised = (centres - origin[:, None]) / scale[:, None]
    return columns, origin, scale, reach, standardised


def _gap_inflation(seen: np.ndarray, complete: np.ndarray, n: int) -> np.ndarray:
    """Widen the scale, and so raise the penalty, of columns whose gaps make them less sure.

    ``seen`` is the weight of each column's observed rows in each class, out of ``complete``.
    """
    rows = n * np.r_[1.0, seen.sum(axis=1) / complete.sum()]
    underestimate = rows / np.maximum(rows - len(complete), 0.5)  # Of the variance.
    of_centres = (1 / seen).sum(axis=1) / (1 / complete).sum()
    return np.sqrt(of_centres * underestimate[1:] / underestimate[0])
