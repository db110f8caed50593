"""A least-squares problem as the global solver sees it, without a copy of ``X``."""

from collections.abc import Iterator

import numpy as np

from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.unbounded import RANK_TOLERANCE

_CELLS_PER_CHUNK = 1 << 18


class Design:
    """``|response - sum_j b_j column_j|**2 / 2 + ridge |b|**2 / 2``, in working units.

    The columns are centred, scaled, divided by the root of the number of rows and projected off the
    unpenalised columns, which are thereby solved for exactly. A vector ``b`` has an entry for each
    column of ``X``, and is zero outside `candidates`.

    Parameters
    ----------
    X, y : ndarray
        Finite data.
    unpenalised : ndarray of int
        The columns that carry neither the penalty nor the ridge.
    rows : ndarray of int, optional
        The rows to use, if not all.
    moments : tuple, optional
        The `centres` and `spreads` of an earlier design on the same rows.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        unpenalised: np.ndarray,
        ridge: float = 0.0,
        fit_intercept: bool = True,
        standardize: bool = True,
        rows: np.ndarray | None = None,
        moments: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.X, self.y, self.unpenalised, self.ridge = X, y, unpenalised, float(ridge)
        self.fit_intercept, self.standardize = fit_intercept, standardize
        self.rows = slice(None) if rows is None else rows
        outcome = y[self.rows]
        self.n_rows, self.n_columns = len(outcome), X.shape[1]
        self.centres, self.spreads = moments or self._moments()
        varying = self.spreads > 0
        self.scales = np.where(varying & standardize, self.spreads, 1.0)
        self.y_centre = float(outcome.mean()) if fit_intercept else 0.0
        self._outcome = (outcome - self.y_centre) / np.sqrt(self.n_rows)
        if fit_intercept and np.ptp(outcome) == 0:
            self._outcome[:] = 0.0

        self._covariates = unpenalised[varying[unpenalised]]
        unit = self._scaled(self._covariates, self.spreads)
        left, singular, right = np.linalg.svd(unit, full_matrices=False)
        kept = singular > RANK_TOLERANCE
        self._basis, self._from_basis = right[kept], left[:, kept] / singular[kept]
        self.response = self._residualise(self._outcome)
        if np.linalg.norm(self.response) <= RANK_TOLERANCE * np.linalg.norm(self._outcome):
            self.response = np.zeros(self.n_rows)  # Only rounding is left to fit.
        varying[unpenalised] = False
        self.candidates = np.flatnonzero(varying)

    def columns(self, which: np.ndarray) -> np.ndarray:
        """Return the working columns as the rows of a new array.

        A column that the unpenalised ones explain in full comes back as exact zeros.
        """
        block = np.empty((len(which), self.n_rows))
        for part in self._chunks(len(which)):
            block[part] = self._residualise(self._scaled(which[part], self.scales))
        if len(self._basis):
            floor = RANK_TOLERANCE * self.spreads[which] / self.scales[which]
            block[np.einsum("ji,ji->j", block, block) <= floor**2] = 0.0
        return block

    def residual(self, coef: np.ndarray) -> np.ndarray:
        """Return the working residual."""
        support = np.flatnonzero(coef)
        return self.response - coef[support] @ self.columns(support)

    def pull(self, residual: np.ndarray) -> np.ndarray:
        """Return each candidate's inner product with a working residual, and 0 for the rest."""
        padded = self.spread_over_rows(residual)
        if self.X.dtype == np.float64:
            products = padded @ self.X
        else:
            products = np.concatenate([padded @ self.X[:, c] for c in self._chunks(self.n_columns)])
        products = (products - self.centres * residual.sum()) / self.scales / np.sqrt(self.n_rows)
        pull = np.zeros(self.n_columns)
        pull[self.candidates] = products[self.candidates]
        return pull

    def spread_over_rows(self, values: np.ndarray) -> np.ndarray:
        """Return a vector over all rows of ``X``, with zeros for those not in use."""
        return np.bincount(np.arange(len(self.y))[self.rows], values, len(self.y))

    def objective(self, coef: np.ndarray, penalty: Concave) -> float:
        """Return the penalised objective, computed from the data."""
        residual, used = self.residual(coef), coef[coef != 0]
        smooth = (residual @ residual + self.ridge * used @ used) / 2
        return float(smooth + penalty.values(used).sum())

    def in_input_units(self, coef: np.ndarray) -> tuple[np.ndarray, float]:
        """Return every column's coefficient, the unpenalised ones included, and the intercept."""
        restored = coef / self.scales
        if len(self._basis):
            support = np.flatnonzero(coef)
            rest = self._outcome - coef[support] @ self._scaled(support, self.scales)
            solved = self._from_basis @ (self._basis @ rest)
            restored[self._covariates] = solved / self.spreads[self._covariates]
        return restored, self.y_centre - float(self.centres @ restored)

    def in_working_units(self, coef: np.ndarray) -> np.ndarray:
        """Return the working vector for coefficients in the input's units."""
        working = np.zeros(self.n_columns)
        working[self.candidates] = (coef * self.scales)[self.candidates]
        return working

    def _scaled(self, which: np.ndarray, scales: np.ndarray) -> np.ndarray:
        centred = self.X[:, which][self.rows].T - self.centres[which, None]
        return centred / (scales[which, None] * np.sqrt(self.n_rows))

    def _residualise(self, vectors: np.ndarray) -> np.ndarray:
        return vectors - (vectors @ self._basis.T) @ self._basis if len(self._basis) else vectors

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's centre, and its root mean square about it (0 if it is constant)."""
        centres, spreads = np.zeros(self.n_columns), np.zeros(self.n_columns)
        for part in self._chunks(self.n_columns):
            block = self.X[self.rows, part].astype(float)
            if self.fit_intercept:
                first = block[0].copy()  # Taken off first, it leaves a constant column exactly 0.
                block -= first
                shift = block.mean(axis=0)
                block -= shift
                centres[part] = first + shift
            spreads[part] = np.sqrt(np.einsum("ij,ij->j", block, block) / self.n_rows)
        return centres, spreads

    def _chunks(self, count: int) -> Iterator[slice]:
        width = max(_CELLS_PER_CHUNK // len(self.y), 8)
        return (slice(start, start + width) for start in range(0, count, width))
