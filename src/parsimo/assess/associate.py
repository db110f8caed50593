"""Association: held-out correlations within each diagnosis, beside those of a single pair."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from parsimo.assess.job import Assessment, Columns, Metric, Split, mean_over_folds
from parsimo.models.scca.fitting import FOLD_TOL
from parsimo.models.scca.pairs import correlate, own_scores
from parsimo.models.scca.phenotypes import Layout, as_phenotype_table
from parsimo.models.scca.settings import check_settings
from parsimo.models.scca.tables import pair_names

SINGLE_PAIR = "the best single pair"


def score_columns(component: int) -> tuple[str, str]:
    """Name the held-out scores of X and of the traits, for a component counted from 1."""
    suffix = f"_{component}" if component > 1 else ""
    return f"x_score{suffix}", f"y_score{suffix}"


def correlation_metric(pair: str) -> str:
    """Name the metric of one of the model's ``get_feature_names_out()``."""
    return f"correlation_{pair}"


class Association(Assessment):
    """Assesses `MultiTaskSCCA`. Each person's scores are those of their own diagnosis."""

    minimum = 5

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        super().__init__(estimator, X, y)
        check_settings(estimator.get_params())
        roles = estimator.diagnosis, estimator.covariates, estimator.traits
        self.layout = Layout.learn(as_phenotype_table(y), *roles)
        self.classes = self.layout.classes
        self.n_components, self.tol = estimator.n_components, estimator.tol

    def metrics(self) -> list[Metric]:
        correlation = partial(Metric, bounds=(-1, 1))
        metrics = [correlation("correlation", "correlation", self._mean_correlation)]
        names = pair_names(self.classes, self.n_components)
        for position, name in enumerate(names if len(names) > 1 else ()):
            k, c = divmod(position, len(self.classes))
            where = f" in {self.classes[c]}" if len(self.classes) > 1 else ""
            label = f"correlation{where}{f', component {k + 1}' * (self.n_components > 1)}"
            metrics.append(correlation(correlation_metric(name), label, partial(_within, c, k + 1)))
        if len(self.classes) > 1:
            label = "accuracy of the diagnosis"
            metrics.append(Metric("accuracy", label, _accuracy, True, (0, 1), True, _n_labelled))
        return metrics

    def observed(self, y: Any) -> Columns:
        labels = self.layout.read(as_phenotype_table(y)).labels
        return {"observed": np.array([*self.classes, None], dtype=object)[labels], "task": labels}

    def predict(self, model: Any, split: Split) -> Columns:
        features, people = model._read_people(split.X_test, split.y_test, labelled=True)
        training = model._read_people(split.X_train, split.y_train, labelled=True)
        scores = model.pairs_.scores(features, people)
        single = model.pairs_.strongest_pair(*training).scores(features, people)
        own = partial(own_scores, labels=people.labels, nuisance=model._ancestry_of(people))
        x, y = own(scores)
        columns = {"prediction": x[:, 0]}
        if model.diagnoser_ is not None:
            chances = model.diagnoser_.probabilities(people.traits, scores)
            columns["prediction"] = model.classes_[chances.argmax(axis=1)]
        for k in range(self.n_components):
            columns |= dict(zip(score_columns(k + 1), (x[:, k], y[:, k]), strict=True))
        x, y = own(single)
        return columns | {"single_x": x[:, 0], "single_y": y[:, 0]}

    def derived_baselines(
        self, model: pd.DataFrame, baselines: dict[str, pd.DataFrame]
    ) -> dict[str, pd.DataFrame]:
        """Correlate the one selected feature and the one trait that did best in training."""
        later = [name for k in range(1, self.n_components) for name in score_columns(k + 1)]
        single = model.assign(x_score=model["single_x"], y_score=model["single_y"])
        return {SINGLE_PAIR: single.assign(prediction=None, **dict.fromkeys(later, np.nan))}

    def for_folds(self) -> dict[str, Any]:
        return {"tol": max(self.tol, FOLD_TOL)}

    def selections(self, model: Any, reference: Any) -> dict[str, np.ndarray]:
        """Count by diagnosis and component too, after matching the components to the full fit's."""
        found = {"frequency": model.selected_}
        names = pair_names(self.classes, self.n_components)
        if len(names) > 1:
            order = model.pairs_.matching(reference.pairs_)
            for position, name in enumerate(names):
                k, c = divmod(position, len(self.classes))
                used = model.pairs_.x.weights[c, order[c, k]] != 0
                found[f"frequency_{name}"] = model.selected_[used]
        return found

    def _mean_correlation(self, columns: Columns) -> float:
        within = np.array([_within(c, 1, columns) for c in range(len(self.classes))])
        return np.nan if np.isnan(within).all() else float(np.nanmean(within))


def _within(task: int, component: int, columns: Columns) -> float:
    """Return one pair's correlation among those with its diagnosis, as a mean over the folds."""
    rows = columns["task"] == task
    x, y = (columns[name][rows] for name in score_columns(component))
    if np.isnan(x).all():
        return np.nan
    return mean_over_folds(_correlation)({"fold": columns["fold"][rows], "x": x, "y": y})


def _correlation(columns: Columns) -> float:
    return float(correlate(columns["x"], columns["y"]))


def _accuracy(columns: Columns) -> float:
    if columns["prediction"][0] is None:
        return np.nan
    return float(np.mean((columns["prediction"] == columns["observed"])[columns["task"] >= 0]))


def _n_labelled(columns: Columns) -> float:
    return int(np.sum(columns["task"] >= 0))


ASSESSMENT = Association
