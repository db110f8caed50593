"""What a caller asks the path solver for, and what it gets back."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from parsimo.engine.arrays import Floats, Numbers
from parsimo.engine.losses import Loss
from parsimo.engine.penalties import Penalty

TOO_MANY_COLUMNS = "more columns are in use than allowed"


@dataclass(frozen=True, eq=False)
class Problem:
    """One path: a loss and a penalty on a weighting of the rows of X.

    Parameters
    ----------
    alphas : decreasing array, optional
        By default, `default_ratios` times the largest useful alpha.
    relative : bool
        Whether ``alphas`` are multiples of this problem's largest useful alpha.
    weights : array of shape (n_samples,), optional
        A fold is a weight vector with zeros. Columns are centred and scaled under these weights.
    covariates : array of shape (n_samples, n_covariates), optional
        Columns of this problem alone. They are not scaled, and bear only ``covariate_ridge``.
    fill : array of shape (n_features,), optional
        Each column's value where X has NaN, such as its mean over this problem's rows.
        All the problems of one call have it, or none.
    start : array of shape (n_features,), optional
        Coefficients to start from, in the units of X.
    max_support : int, optional
        The path ends at the first alpha with more penalised columns than this in use.
    follows : Problem, optional
        An earlier problem of the same call, whose largest alpha this one's are relative to, and
        where this one ends if that does.
    """

    loss: Loss
    penalty: Penalty
    alphas: ArrayLike | None = None
    relative: bool = False
    weights: Numbers | None = None
    offset: Numbers | None = None
    fit_intercept: bool = True
    standardize: bool = True
    covariates: Floats | None = None
    covariate_ridge: ArrayLike = 0.0
    fill: Floats | None = None
    start: Floats | None = None
    max_support: int | None = None
    follows: Problem | None = None

    @property
    def has_intercept(self) -> bool:
        return self.fit_intercept and self.loss.has_intercept

    @property
    def centres(self) -> bool:
        """Whether the fit is blind to a constant added to a column."""
        return self.has_intercept or self.loss.ignores_shifts


def default_ratios(shape: tuple[int, ...], count: int = 100, end: float | None = None) -> Floats:
    """Return log-spaced multiples of the largest alpha: down to 0.01 if X is wide, else 0.001."""
    if end is None:
        end = 0.01 if shape[0] < shape[1] else 0.001
    return end ** (np.arange(count) / max(count - 1, 1))


@dataclass(frozen=True, eq=False)
class Path:
    """Solutions along a decreasing sequence of alphas. Every alpha listed was solved.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
    coefs : sparse array of shape (n_alphas, n_features)
        In the units of X. With K responses there are ``n_features * K`` columns, K to a feature.
    intercepts : ndarray of shape (n_alphas,)
    kkt : ndarray of shape (n_alphas,)
        The largest violation of the optimality conditions over all columns, divided by alpha.
    gaps : ndarray of shape (n_alphas,)
        The relative duality gap: a bound on how far the objective lies above its minimum. Where
        there is no dual bound (SCAD, MCP, failure-time losses, alpha 0) it repeats ``kkt``.
    alpha_max : float
        The least alpha at which no penalised column is in use.
    stop_reason : str or None
        Why the path ends before the last alpha asked for, if it does.
    covariate_coefs : ndarray of shape (n_alphas, n_covariates)
    precisions : ndarray of shape (n_alphas,)
        One over the scale of a failure-time loss, whose location is the prediction over this.
    """

    alphas: Floats
    coefs: sparse.csr_array
    intercepts: Floats
    kkt: Floats
    gaps: Floats
    alpha_max: float
    stop_reason: str | None
    covariate_coefs: Floats
    precisions: Floats
    n_responses: int = 1

    @property
    def reached_max_support(self) -> bool:
        """Whether the path ended only because the next model was larger than allowed."""
        return self.stop_reason is not None and self.stop_reason.endswith(TOO_MANY_COLUMNS)

    def within_max_support(self) -> Path:
        """Drop the last alpha if it is the one that passed ``max_support``."""
        if not self.reached_max_support:
            return self
        names = ("alphas", "coefs", "intercepts", "kkt", "gaps", "covariate_coefs", "precisions")
        return replace(self, **{name: getattr(self, name)[:-1] for name in names})

    def coef(self, index: int) -> Floats:
        """Return one alpha's coefficients, of shape (n_features,) or (n_features, K)."""
        row = range(len(self.alphas))[index]
        used = slice(self.coefs.indptr[row], self.coefs.indptr[row + 1])
        dense = np.zeros(self.coefs.shape[1])
        dense[self.coefs.indices[used]] = self.coefs.data[used]
        return dense if self.n_responses == 1 else dense.reshape(-1, self.n_responses)

    def predict(
        self, X: ArrayLike, covariates: Floats | None = None, rows: Numbers | None = None
    ) -> Floats:
        """Return the linear predictor, of shape (n_samples, n_alphas) or (n_samples, n_alphas, K).

        Only the columns in use are read, and only ``rows`` of X if those are given.
        """
        X, width, count = np.asarray(X), self.n_responses, len(self.alphas)
        if X.ndim != 2 or X.shape[1] * width != self.coefs.shape[1]:
            raise ValueError(f"X must have {self.coefs.shape[1] // width} columns: {X.shape}.")
        features, responses = np.divmod(self.coefs.indices, width)
        in_use = np.zeros(X.shape[1], dtype=bool)
        in_use[features] = True
        used, places = np.flatnonzero(in_use), np.cumsum(in_use) - 1
        steps = np.repeat(np.arange(count), np.diff(self.coefs.indptr))
        dense = np.zeros((len(used), count * width))
        dense[places[features], steps * width + responses] = self.coefs.data
        part = X[:, used] if rows is None else X[np.ix_(rows, used)]
        predictor = (part @ dense).reshape(len(part), count, width)
        predictor += self.intercepts[:, None]
        if covariates is not None:
            predictor += (covariates @ self.covariate_coefs.T)[..., None]
        return predictor[..., 0] if width == 1 else predictor
