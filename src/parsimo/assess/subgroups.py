"""Held-out evaluation of a treatment rule: the mean outcome if people followed it."""

from typing import Any

import numpy as np
import pandas as pd

from parsimo.assess.job import Assessment, Columns, Metric, Split
from parsimo.data.ids import as_text
from parsimo.data.outcomes import check_trial
from parsimo.models.rule.value import held_out_outcomes
from parsimo.models.rule.wording import arm_name

BEST_ARM = "the best single arm"
EXPLORATORY = "the exploratory rule"


def _value(columns: Columns) -> float:
    return float(columns["value"].mean())


class SubgroupAssessment(Assessment):
    """Compares the rule with giving everyone one arm, by doubly robust scores."""

    minimum = 7  # Each training fold then keeps the five people that an arm needs.

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        super().__init__(estimator, X, y)
        study = estimator._study(check_trial(y), None, estimator.horizon)
        self.arms, self.horizon = np.sort(study.labels), study.horizon
        self.direction, self.has_costs = study.direction, study.costs.any()

    def metrics(self) -> list[Metric]:
        label = "mean outcome"
        if self.horizon is not None:
            label = f"mean event-free time up to {self.horizon:.4g}"
        label += ", net of costs" if self.has_costs else ""
        return [Metric("value", label, _value, higher_is_better=self.direction > 0)]

    def observed(self, y: Any) -> Columns:
        y = check_trial(y)
        return {name: y[name] for name in y.dtype.names or ()}

    def for_folds(self) -> dict[str, Any]:
        return {"horizon": self.horizon, "intervals": False}

    def predict(self, model: Any, split: Split) -> Columns:
        outcomes = held_out_outcomes(
            model, split.X_train, split.y_train, split.X_test, split.y_test
        )
        recommended = model.predict(split.X_test)
        means = model.subgroup_outcomes_["estimate"].to_numpy()[: len(self.arms)]
        best = np.argmax(self.direction * means - model.arm_counts_["cost"].to_numpy())
        return {
            "prediction": recommended,
            "value": outcomes[recommended[:, None] == self.arms],
            "exploratory": model.predict(split.X_test, exploratory=True),
            "best_single_arm": np.full(len(outcomes), self.arms[best]),
            **dict(zip(self._value_columns(), outcomes.T, strict=True)),
        }

    def derived_baselines(
        self, model: pd.DataFrame, baselines: dict[str, pd.DataFrame]
    ) -> dict[str, pd.DataFrame]:
        outcomes = model[self._value_columns()].to_numpy()
        choices = {BEST_ARM: model["best_single_arm"].to_numpy()}
        for arm in self.arms.tolist():
            choices[f"{arm_name(arm)} for everyone"] = np.full(len(model), arm)
        choices[EXPLORATORY] = model["exploratory"].to_numpy()
        return {
            name: model.assign(prediction=arms, value=outcomes[arms[:, None] == self.arms])
            for name, arms in choices.items()
        }

    def reference(self, scores: dict[str, float]) -> str | None:
        """A rule earns its keep only against the best way of treating all alike."""
        alike = [name for name in scores if name != EXPLORATORY]
        return max(alike, key=lambda name: self.direction * scores[name])

    def details(self, predictions: pd.DataFrame) -> dict[str, Any]:
        shares = predictions["prediction"].value_counts(normalize=True)
        return {"recommended_shares": {as_text(a): shares.get(a, 0.0) for a in self.arms.tolist()}}

    def selections(self, model: Any, reference: Any) -> dict[str, np.ndarray]:
        exploratory = self.candidates(model)[model.exploratory_decision_.inputs]
        return {"frequency": model.selected_, "exploratory": exploratory}

    def _value_columns(self) -> list[str]:
        return [f"value_{as_text(arm)}" for arm in self.arms.tolist()]


ASSESSMENT = SubgroupAssessment
