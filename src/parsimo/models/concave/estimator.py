"""The estimator."""

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from parsimo.data.encoding import Encoder, tolerate_unseen_levels
from parsimo.data.table import Table
from parsimo.engine.exact.certificate import Certificate
from parsimo.errors import ParsimoWarning
from parsimo.models.base import SparseModel, in_order_of
from parsimo.models.concave.outcome import read_outcome
from parsimo.storage import storable

if TYPE_CHECKING:
    from parsimo.models.concave.task import Task

storable("certificate")(Certificate)

_CRITERIA = {"cv": "cross-validation", "aic": "AIC", "bic": "BIC", "ebic": "extended BIC"}


class ConcaveRegression(RegressorMixin, SparseModel):
    """Sparse linear regression at the global minimum of SCAD or MCP, with a certificate.

    It minimises ``|y - b0 - X b|**2 / (2 n) + sum_j P(|b_j|) + ridge * |b|**2 / 2``, and either
    proves that no other coefficients do better or says how far the proof got.

    Parameters
    ----------
    penalty : {"mcp", "scad"}
        The penalty ``P``.
    alpha : float, optional
        The penalty's slope at zero. By default it is chosen by `criterion`.
    gamma : float, optional
        ``P`` is flat beyond ``gamma * alpha``. The default is 3 for MCP and 3.7 for SCAD.
    ridge : float
        The weight of the ridge term. Even 0.1 makes a global proof far easier on wide data.
    solver : {"auto", "milp", "heuristic", "lla"}
        ``"auto"`` runs the local search and then branch-and-bound; with constraints or another
        loss, the mixed-integer program on up to 50 columns. ``"milp"`` is the published MIPGO.
        ``"heuristic"`` is the local search alone, and ``"lla"`` local linear approximation.
    time_limit : float
        Seconds allowed for the proof, which runs once, on the final fit.
    fit_intercept : bool
        Whether to fit ``b0``.
    standardize : bool
        Whether the penalty and the ridge apply to the coefficients of columns scaled to a mean
        square of 1. `coef_` is in the input's units either way.
    covariates : list of str or int, optional
        Columns that are always in the model, free of penalty and ridge.
    max_features : int, optional
        The most inputs to use, covariates included. Alpha is raised until the solution complies.
    criterion : {"cv", "ebic", "bic", "aic"}
        What chooses alpha. Use the last two only with many more rows than columns.
    cv : int, splitter or list of (train, test)
        The folds for ``criterion="cv"``.
    loss : {"squared", "absolute", "quantile"}
        The other two replace the first term by the mean absolute or pinball loss, times the
        standard deviation of ``y`` if `standardize` is set.
    quantile : float
        The quantile for ``loss="quantile"``.
    A_ub, b_ub, A_eq, b_eq : arrays, optional
        The constraints ``A_ub @ coef_ <= b_ub`` and ``A_eq @ coef_ == b_eq``. A DataFrame's
        columns are matched by name, and absent ones count as zero.
    bounds : pair, sequence of pairs or dict, optional
        ``(low, high)`` for all coefficients, for each, or for those named. None is no bound.
    scope : {"auto", "global", "box"}
        What the certificate covers. Where the columns are linearly dependent and there is no
        ridge, ``"auto"`` may settle for a proof within a box, and says so.
    box_factor : float
        The box's half-width, over the larger of ``gamma * alpha`` and the largest coefficient.
    search_rounds : int
        The most rounds of the local search. It takes fewer on few columns.
    lla_start : {"all", "zero", "lasso", "random"}
        Where ``solver="lla"`` starts. The best result is kept.
    n_random_starts : int
        How many random starts it makes.
    n_jobs : int, optional
        Cores for the tuning folds.
    random_state : int, Generator or None
        The seed of the folds and of the local search.

    Attributes
    ----------
    coef_ : ndarray
        A coefficient for each input, in its units. A category has one for each level but the first.
    weights_ : ndarray
        The same per standard deviation of the column.
    intercept_ : float
        The intercept.
    certificate_ : Certificate
        The ``objective``, a ``lower_bound``, their ``gap``, the ``status`` and the ``scope``.
    trace_ : DataFrame
        The best ``objective`` and the ``lower_bound`` against the ``seconds`` of the proof.
    alpha_, gamma_ : float
        The penalty that was used.
    tuning_ : DataFrame or None
        Each ``alpha`` tried, its ``n_features``, its criterion (smaller is better) and ``chosen``.
    path_ : DataFrame or None
        The heuristic's coefficients per standard deviation, for each alpha tried.
    selected_ : ndarray
        The inputs with a coefficient other than zero.

    Examples
    --------
    >>> from parsimo.datasets import make_regression
    >>> X, y, coef = make_regression(n_samples=100, n_features=20)
    >>> model = ConcaveRegression(alpha=0.5).fit(X, y)
    >>> model.certificate_.status, model.certificate_.scope
    ('optimal', 'global')
    """

    _job = "regress"

    def __init__(
        self,
        penalty: str = "mcp",
        alpha: float | None = None,
        gamma: float | None = None,
        ridge: float = 0.0,
        solver: str = "auto",
        time_limit: float = 10.0,
        fit_intercept: bool = True,
        standardize: bool = True,
        *,
        covariates: Any = None,
        max_features: int | None = None,
        criterion: str = "cv",
        cv: Any = 5,
        loss: str = "squared",
        quantile: float = 0.5,
        A_ub: Any = None,
        b_ub: Any = None,
        A_eq: Any = None,
        b_eq: Any = None,
        bounds: Any = None,
        scope: str = "auto",
        box_factor: float = 1.5,
        search_rounds: int = 2000,
        lla_start: str = "all",
        n_random_starts: int = 3,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.gamma = gamma
        self.ridge = ridge
        self.solver = solver
        self.time_limit = time_limit
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.covariates = covariates
        self.max_features = max_features
        self.criterion = criterion
        self.cv = cv
        self.loss = loss
        self.quantile = quantile
        self.A_ub = A_ub
        self.b_ub = b_ub
        self.A_eq = A_eq
        self.b_eq = b_eq
        self.bounds = bounds
        self.scope = scope
        self.box_factor = box_factor
        self.search_rounds = search_rounds
        self.lla_start = lla_start
        self.n_random_starts = n_random_starts
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose alpha if need be, find the best coefficients, and try to prove them so.

        Ctrl-C during the proof ends it, and keeps the best point and its bound.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Numbers or categories. A gap gets the training mean.
        y : array of shape (n_samples,)
            The outcome.
        groups : array of shape (n_samples,), optional
            Rows with one label stay together in the folds.
        """
        # The solvers load here, so that predicting from a saved model does not wait for them.
        from parsimo.models.concave.settings import specify
        from parsimo.models.concave.tuning import make_task, solve_within_cap

        table = self._read_training(X)
        outcome = read_outcome(in_order_of(X, y), len(table))
        specification = specify(self, table)
        self.encoder_ = Encoder.fit(table)
        # Without an intercept, a constant column is a feature like any other.
        notes = self.encoder_.notes()
        self.notes_ += [n for n in notes if self.fit_intercept or not n.startswith("Set aside")]
        task = make_task(specification, self.encoder_, self.encoder_.transform(table), outcome)

        self.tuning_ = self.path_ = None
        wanted, starts = self.alpha, list[np.ndarray]()
        if wanted is None:
            wanted, starts = self._tune(task, table, in_order_of(X, groups, "groups"))
        self.alpha_, solution = solve_within_cap(task, float(wanted), starts, self.max_features)
        if self.alpha_ > wanted:
            self.notes_.append(
                f"Alpha was raised from {wanted:.4g} to {self.alpha_:.4g} to keep within "
                f"max_features={self.max_features}."
            )
        self.coef_, self.intercept_ = line = task.line(solution.x)
        self.gamma_, self.n_samples_ = specification.shape.gamma, len(table)
        self.weights_ = self.coef_ * task.design.spreads
        self.certificate_ = solution.certificate
        self.trace_ = pd.DataFrame(solution.trace, columns=["seconds", "objective", "lower_bound"])
        self._select(task.inputs(line))
        if self.certificate_.status == "interrupted":
            warnings.warn(self.certificate_.sentence(), ParsimoWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the outcome. A table with names needs only the selected columns."""
        check_is_fitted(self)
        sources = self.encoder_.sources
        inputs = np.unique(sources[self.coef_ != 0])
        table = self._read_new(X, inputs, only_needed=True)
        design = self.encoder_.subset(inputs).transform(table)
        return design @ self.coef_[np.isin(sources, inputs)] + self.intercept_

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the coefficient of determination, R². An unseen level counts as a gap."""
        with tolerate_unseen_levels():
            return super().score(X, in_order_of(X, y), sample_weight)

    def _tune(self, task: Task, table: Table, groups: Any) -> tuple[float, list[np.ndarray]]:
        from parsimo.models.concave.tuning import Tuner

        folds = list(self._make_folds(len(table), groups=groups)) if self.criterion == "cv" else []
        settings = (self.criterion, folds, self.max_features, self.n_jobs)
        alpha, point, self.tuning_, self.path_ = Tuner(
            task, table, self.encoder_, *settings
        ).choose()
        if self.criterion in ("aic", "bic") and 2 * task.design.n_columns > len(table):
            caution = (
                f"{_CRITERIA[self.criterion]} keeps too many features unless the rows far "
                "outnumber the columns. Use criterion='ebic' or 'cv'."
            )
            self._caution([caution], stacklevel=3)
        return alpha, [point]

    def _facts(self) -> dict[str, str]:
        proof = self.certificate_
        chosen = "" if self.tuning_ is None else f" (by {_CRITERIA[self.criterion]})"
        bound = f"{proof.scope} lower bound {proof.lower_bound:.6g}"
        if proof.scope == "box":
            bound += f", global lower bound {proof.global_lower_bound:.6g}"
        ridge = f", ridge {self.ridge:g}" if self.ridge else ""
        return {
            "Samples": f"{self.n_samples_:,}",
            "Candidates": f"{self.n_features_in_:,}",
            "Loss": f"quantile {self.quantile:g}" if self.loss == "quantile" else self.loss,
            "Penalty": f"{self.penalty.upper()}, alpha {self.alpha_:.4g}{chosen}, "
            f"gamma {self.gamma_:g}{ridge}",
            "Intercept": f"{self.intercept_:.6g}",
            "Objective": f"{proof.objective:.6g} ({bound})",
            "Certificate": proof.sentence(),
        }

    def _selected_table(self) -> pd.DataFrame:
        used, encoder = np.flatnonzero(self.coef_), self.encoder_
        table = pd.DataFrame({"feature": encoder.labels[encoder.sources[used]]})
        if encoder.levels:
            table["term"] = encoder.design_names[used]
        table["coefficient"] = self.coef_[used]
        table["weight"] = self.weights_[used]
        return table.sort_values("weight", key=abs, ascending=False, ignore_index=True)

    def _without_proof(self) -> Self:
        """Return an unfitted copy that stops at the heuristic, as folds and resamples do."""
        return clone(self).set_params(solver="lla" if self.solver == "lla" else "heuristic")

    def _frozen(self) -> Self:
        # In half of the rows noise pulls harder by the root of two, and so must the penalty.
        rounds = min(self.search_rounds, 100)
        return self._without_proof().set_params(alpha=2**0.5 * self.alpha_, search_rounds=rounds)
