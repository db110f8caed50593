"""Class centres and within-class residuals that withstand outliers and gaps.

The covariance is never formed. It is ``Z'Z`` for the residuals ``Z``, and so stays positive
semidefinite whatever is clipped, weighted or missing.
"""

from dataclasses import dataclass

import numpy as np

from parsimo.models.lda import huber

_CHUNK_CELLS = 2**16  # Stays in the processor's cache through all the passes.
_SINGLE_PRECISION_CELLS = 2**20
_PROBE_CELLS = 2**17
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
    residuals : ndarray of shape (n, p)
        ``residuals.T @ residuals`` is the within-class covariance.
    """

    columns: np.ndarray
    origin: np.ndarray
    scale: np.ndarray
    reach: np.ndarray
    centres: np.ndarray
    counts: np.ndarray
    residuals: np.ndarray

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

    def take(self, kept: np.ndarray) -> "Moments":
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


def estimate_moments(
    cohort: Cohort, rows: np.ndarray, columns: np.ndarray, spreads: np.ndarray
) -> Moments:
    """Estimate the moments of ``rows``, each with its spread from `sample_spreads`.

    Columns that are constant in these rows, or were never measured in some class, are left out.
    """
    order, bounds = _by_class(cohort, rows)
    rows, spreads = rows[order], spreads[order]
    small = len(rows) * len(columns) <= _SINGLE_PRECISION_CELLS
    residuals = np.empty((len(columns), len(rows)), np.float64 if small else np.float32)
    width = max(_CHUNK_CELLS // len(rows), 8)
    parts, filled = [], 0
    for start in range(0, max(len(columns), 1), width):
        chunk = columns[start : start + width]
        parts.append(_chunk_moments(cohort, rows, chunk, bounds, spreads, residuals[filled:]))
        filled += len(parts[-1][0])
    kept, origin, scale, reach, centres = map(np.concatenate, zip(*parts, strict=True))
    return Moments(kept, origin, scale, reach, centres, np.diff(bounds), residuals[:filled].T)


def sample_spreads(cohort: Cohort, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Estimate how noisy each row is over all its features, relative to the typical row."""
    spreads = np.ones(len(rows))
    if not cohort.robust:
        return spreads
    order, bounds = _by_class(cohort, rows)
    probes = _probe_columns(cohort.blocks, columns, max(_PROBE_CELLS // len(rows), _PROBE_COLUMNS))
    distances = np.abs(_about_medians(cohort.X, rows[order], probes, bounds)[0])
    # Ties with the median say nothing of a row's noise, so discrete features have no vote.
    continuous = (distances > 0).sum(axis=1) > 0.75 * (distances >= 0).sum(axis=1)
    if not continuous.any():
        return spreads
    distances = distances[continuous]
    relative = np.ascontiguousarray((distances / _medians(distances)[:, None]).T)
    typical, votes = _medians(relative), (relative >= 0).sum(axis=1)
    judged = typical > 0
    if judged.any():
        trust = votes[judged] / (votes[judged] + 20)  # A median of few features is mostly chance.
        spreads[order[judged]] = (typical[judged] / np.median(typical[judged])) ** trust
    return np.maximum(spreads, 0.5)  # No row may count for more than four.


def _by_class(cohort: Cohort, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes = cohort.codes[rows]
    counts = np.bincount(codes, minlength=cohort.n_classes)
    return np.argsort(codes, kind="stable"), np.r_[0, np.cumsum(counts)]


def _probe_columns(blocks: np.ndarray, columns: np.ndarray, wanted: int) -> np.ndarray:
    """Thin the columns evenly within each block, whatever the order of the blocks."""
    members = [columns[blocks[columns] == block] for block in np.unique(blocks[columns])]
    quota = max(wanted // max(len(members), 1), 1)
    return np.concatenate([columns[:0], *(own[:: -(-len(own) // quota)] for own in members)])


def _medians(values: np.ndarray) -> np.ndarray:
    # NumPy's vectorised sort is several times faster than its median, and puts gaps last.
    medians = np.empty(len(values))
    huber.sorted_medians(np.sort(values, axis=1), medians)
    return medians


def _about_medians(
    X: np.ndarray, rows: np.ndarray, columns: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return residuals from the class medians, a feature to a row, and those medians."""
    residuals = np.ascontiguousarray(X.T[np.ix_(columns, rows)], dtype=np.float64)
    medians = np.empty((len(columns), len(bounds) - 1))
    for k in range(len(bounds) - 1):
        members = residuals[:, bounds[k] : bounds[k + 1]]
        medians[:, k] = _medians(members)
        members -= medians[:, k, None]
    return residuals, medians


def _chunk_moments(
    cohort: Cohort,
    rows: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    spreads: np.ndarray,
    out: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Write the usable columns' residuals to the top of ``out``, and return their other moments."""
    residuals, centres = _about_medians(cohort.X, rows, columns, bounds)
    limits = np.full(len(columns), np.inf)
    if cohort.robust:
        distances = np.abs(residuals)
        distances /= spreads
        distances.sort(axis=1)
        huber.sorted_limits(distances, limits)
    weights = spreads**-2.0
    variances, totals = np.empty(len(columns)), np.empty_like(centres)
    huber.settle(residuals, limits, spreads, weights, bounds, centres, variances, totals)

    # One sample's worth of the variance between classes keeps a perfect separator finite.
    sds = np.sqrt(variances + centres.var(axis=1) / len(rows))
    origin = centres.mean(axis=1)
    usable = sds > 1e-14 * np.abs(origin)
    if not usable.all():
        columns, residuals, centres, limits, totals, sds, origin = (
            part[usable] for part in (columns, residuals, centres, limits, totals, sds, origin)
        )
    # Gaps make a column's centres less sure. A wider scale raises its penalty to match.
    complete = np.add.reduceat(weights, bounds[:-1])
    scale = sds * np.sqrt((1 / totals).sum(axis=1) / (1 / complete).sum())
    residuals *= np.sqrt(weights)
    factors = 1 / (scale * np.sqrt(totals.sum(axis=1)))
    np.multiply(residuals, factors[:, None], out=out[: len(columns)], casting="same_kind")
    standardised = (centres - origin[:, None]) / scale[:, None]
    return columns, origin, scale, _PREDICTION_REACH * limits / scale, standardised
