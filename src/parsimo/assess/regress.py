"""Regression: its metrics, and the mean, the covariates and the lasso as baselines."""

from typing import Any

import numpy as np

from parsimo.assess.job import Assessment, Baseline, Columns, Metric, Split
from parsimo.data.table import as_table
from parsimo.models.concave.outcome import read_outcome

MEAN, QUANTILE = "the mean", "the overall quantile"
COVARIATES, LASSO = "the covariates alone", "the lasso"

# MCP tends to the lasso as gamma grows. So the baseline shares encoding, folds and constraints.
_LASSO = {"penalty": "mcp", "gamma": 1e9, "ridge": 0.0, "alpha": None, "criterion": "cv"}
_UNCONSTRAINED = dict.fromkeys(["A_ub", "b_ub", "A_eq", "b_eq", "bounds"])


class Regression(Assessment):
    """Assesses `ConcaveRegression`."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        super().__init__(estimator, X, y)
        self.quantile: Any = estimator.quantile if estimator.loss == "quantile" else None
        self.has_covariates = estimator.covariates is not None and np.size(estimator.covariates) > 0
        self.solver = estimator._without_proof().solver

    def metrics(self) -> list[Metric]:
        errors = [
            Metric("mse", "mean squared error", _squared_error, False, (0, np.inf)),
            Metric("mae", "mean absolute error", _absolute_error, False, (0, np.inf)),
        ]
        if self.quantile is None:
            return [Metric("r2", "R²", _r2, bounds=(-np.inf, 1)), *errors]
        return [
            Metric("d2", "share of pinball loss explained", self._d2, bounds=(-np.inf, 1)),
            Metric("coverage", "share below the prediction", _coverage, None, (0, 1), percent=True),
        ]

    def observed(self, y: Any) -> Columns:
        return {"observed": read_outcome(y, len(y))}

    def predict(self, model: Any, split: Split) -> Columns:
        return {"prediction": model.predict(split.X_test)}

    def baselines(self) -> dict[str, Baseline]:
        constant = {MEAN if self.quantile is None else QUANTILE: self._constant}
        covariates = {COVARIATES: self._covariates} if self.has_covariates else {}
        return {**constant, **covariates, LASSO: self._lasso}

    def for_folds(self) -> dict[str, Any]:
        return {"solver": self.solver}

    def _constant(self, split: Split) -> Columns:
        y = np.asarray(split.y_train, dtype=float)
        level = y.mean() if self.quantile is None else np.quantile(y, self.quantile)
        return {"prediction": np.full(len(split.test), level)}

    def _covariates(self, split: Split) -> Columns:
        kept = np.unique(
            as_table(split.X_train).positions(split.estimator.covariates, "covariates")
        )
        alone = split.with_columns(kept)
        model = alone.fit(alpha=0.0, covariates=np.arange(len(kept)), **_UNCONSTRAINED)
        return self.predict(model, alone)

    def _lasso(self, split: Split) -> Columns:
        return self.predict(split.fit(solver="heuristic", **_LASSO), split)

    def _d2(self, columns: Columns) -> float:
        from sklearn.metrics import mean_pinball_loss  # Slow to import, and only quantiles need it.

        observed = columns["observed"]
        ours, constant = (
            mean_pinball_loss(
                observed, np.broadcast_to(prediction, len(observed)), alpha=self.quantile
            )
            for prediction in (columns["prediction"], np.quantile(observed, self.quantile))
        )
        return float(1 - ours / constant) if constant > 0 else np.nan


def _squared_error(columns: Columns) -> float:
    return float(np.mean((columns["observed"] - columns["prediction"]) ** 2))


def _absolute_error(columns: Columns) -> float:
    return float(np.mean(np.abs(columns["observed"] - columns["prediction"])))


def _r2(columns: Columns) -> float:
    observed = columns["observed"]
    return 1 - _squared_error(columns) / float(observed.var()) if np.ptp(observed) else np.nan


def _coverage(columns: Columns) -> float:
    return float(np.mean(columns["observed"] <= columns["prediction"]))


ASSESSMENT = Regression
