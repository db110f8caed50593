"""Survival: its metrics, and the clinical model and the Kaplan-Meier curve as baselines."""

from typing import Any

import numpy as np
import pandas as pd

from parsimo.assess.job import Assessment, Baseline, Columns, Metric, Split
from parsimo.assess.survival_metrics import (
    brier_scores,
    calibration_table,
    integrated_brier_score,
    observed_over_expected,
)
from parsimo.data.kaplan_meier import kaplan_meier
from parsimo.data.outcomes import check_survival, record, require_events
from parsimo.data.table import as_table
from parsimo.models.aft.cautions import FEWEST_EVENTS
from parsimo.models.aft.concordance import harrell_concordance, uno_concordance
from parsimo.models.aft.prediction import survival_column
from parsimo.tuning.isolation import muted

CLINICAL_MODEL = "the clinical model"
KAPLAN_MEIER = "the Kaplan-Meier curve"

_N_TIMES = 15


def scoring_times(y: np.ndarray) -> np.ndarray:
    """Span the 10th to the 90th percentile of the event times, while a tenth are still followed."""
    first, last = np.quantile(y["time"][y["event"]], [0.1, 0.9])
    last = min(last, np.quantile(y["time"], 0.9))
    times = np.linspace(min(first, last), last, _N_TIMES)
    return np.unique([float(f"{time:.3g}") for time in times])


def outcome_of(columns: Columns | pd.DataFrame) -> np.ndarray:
    """Rebuild the outcome from held-out predictions."""
    return record(event=np.asarray(columns["event"]), time=np.asarray(columns["time"]))


class Survival(Assessment):
    """Assesses a survival model on pooled folds, up to one horizon that all of them share."""

    minimum = FEWEST_EVENTS + 1

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        super().__init__(estimator, X, y)
        y, table = check_survival(y), as_table(X)
        require_events(y["event"], self.minimum)
        self.times = scoring_times(y)
        self.horizon = float(self.times[-1])
        self.columns = [survival_column(time) for time in self.times]
        n_clinical = len(set(table.positions(estimator.clinical, "clinical")))
        self.has_both = 0 < n_clinical < table.shape[1] and estimator.max_features != 0
        self.notes.append(
            f"The Brier score is averaged over times {self.times[0]:g} to {self.horizon:g}. "
            f"Uno's concordance and the calibration count events up to time {self.horizon:g}."
        )

    def metrics(self) -> list[Metric]:
        return [
            Metric("concordance", "concordance", _harrell, bounds=(0, 1)),
            Metric("uno_concordance", "Uno's concordance", self._uno, bounds=(0, 1)),
            Metric("integrated_brier", "integrated Brier score", self._brier, False, (0, 1)),
            Metric("observed_expected", "observed over expected", self._ratio, None, (0, np.inf)),
        ]

    def observed(self, y: Any) -> Columns:
        y = check_survival(y)
        return {"time": y["time"], "event": y["event"]}

    def predict(self, model: Any, split: Split) -> Columns:
        with muted():
            table = model.predict_table(split.X_test, self.times)  # A fold may end a little early.
        return {name: table[name].to_numpy() for name in ["prediction", "risk", *self.columns]}

    def baselines(self) -> dict[str, Baseline]:
        clinical = {CLINICAL_MODEL: self._clinical_model} if self.has_both else {}
        return {**clinical, KAPLAN_MEIER: self._kaplan_meier}

    def details(self, predictions: pd.DataFrame) -> dict[str, Any]:
        first = predictions[predictions["repeat"] == 0]
        y, chances = outcome_of(first), first[self.columns].to_numpy()
        return {
            "horizon": self.horizon,
            "calibration": calibration_table(y, chances[:, -1], self.horizon),
            "brier": pd.DataFrame(
                {"time": self.times, "brier": brier_scores(y, chances, self.times)}
            ),
        }

    def candidates(self, model: Any) -> np.ndarray:
        return np.delete(super().candidates(model), model.clinical_)

    def _clinical_model(self, split: Split) -> Columns:
        return self.predict(split.fit(max_features=0), split)

    def _kaplan_meier(self, split: Split) -> Columns:
        y = check_survival(split.y_train)
        curve = kaplan_meier(y["time"], y["event"])
        median = np.r_[curve.times[curve.survival <= 0.5], np.nan][0]
        values = zip(
            ["prediction", "risk", *self.columns], [median, 0.0, *curve.at(self.times)], strict=True
        )
        return {name: np.full(len(split.test), value) for name, value in values}

    def _uno(self, columns: Columns) -> float:
        return uno_concordance(outcome_of(columns), columns["risk"], self.horizon, columns["fold"])

    def _brier(self, columns: Columns) -> float:
        chances = np.column_stack([columns[name] for name in self.columns])
        return integrated_brier_score(outcome_of(columns), chances, self.times)

    def _ratio(self, columns: Columns) -> float:
        return observed_over_expected(outcome_of(columns), columns[self.columns[-1]], self.horizon)


def _harrell(columns: Columns) -> float:
    return harrell_concordance(outcome_of(columns), columns["risk"], columns["fold"])


ASSESSMENT = Survival
