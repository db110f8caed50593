"""A fitted model's weights as tables, and its facts as text."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsimo.data.ids import as_text
from parsimo.data.names import count
from parsimo.engine.arrays import Floats, Numbers
from parsimo.models.scca.pairs import Side

if TYPE_CHECKING:
    from parsimo.models.scca.estimator import MultiTaskSCCA


def pair_names(classes: np.ndarray, n_components: int) -> list[str]:
    """Name the columns of the weights and scores: all diagnoses of one component, then the next."""
    if n_components == 1:
        return [as_text(name) for name in classes]
    return [f"{as_text(name)}_{k + 1}" for k in range(n_components) for name in classes]


def by_column(weights: Floats) -> Floats:
    """Rearrange weights of shape (tasks, components, features) as features by pairs."""
    return weights.transpose(2, 1, 0).reshape(weights.shape[2], len(weights) * weights.shape[1])


def feature_table(model: MultiTaskSCCA) -> pd.DataFrame:
    """Return the selected columns of X, with their places and weights."""
    about = model.variants_.loc[model.selected_].rename_axis("feature").reset_index()
    return _weight_table(model, model.pairs_.x, about)


def trait_table(model: MultiTaskSCCA) -> pd.DataFrame:
    """Return the selected traits, with their weights."""
    return _weight_table(model, model.pairs_.y, pd.DataFrame({"trait": model.trait_names_}))


def confirmed(model: MultiTaskSCCA) -> np.ndarray:
    """Tell which pairs passed the held-out test. Without a test, all count."""
    if model.test_ is None:
        return np.ones(len(model.get_feature_names_out()), bool)
    return model.test_["found"].to_numpy()


def _weight_table(model: MultiTaskSCCA, side: Side, about: pd.DataFrame) -> pd.DataFrame:
    """Add scope and weights to a description of a side's columns, and keep those in use.

    Noise gets weights too, so only confirmed pairs make a column shared or specific.
    """
    classes, found = model.classes_, confirmed(model)
    standard = by_column(side.weights)
    names = np.array([as_text(name) for name in classes], dtype=object)
    used = ((standard != 0) & found).reshape(len(standard), side.weights.shape[1], len(names))
    users: Numbers = np.asarray(used.any(axis=1))
    is_confirmed = users.sum(axis=1) > 0
    table = about.reset_index(drop=True)
    if len(names) > 1:
        counts = users.sum(axis=1)
        table["scope"] = np.select([counts > 1, counts == 1], ["shared", "specific"], "unconfirmed")
        table["diagnoses"] = [", ".join(names[row]) for row in users]
    leading = np.abs(np.where(is_confirmed[:, None], standard * found, standard)).argmax(axis=1)
    table["weight"] = standard[np.arange(len(standard)), leading]
    columns = [f"coef_{name}" for name in pair_names(classes, side.weights.shape[1])]
    table[columns] = by_column(side.raw_weights)
    order = np.lexsort((-table["weight"].abs(), ~is_confirmed))
    return table.iloc[order[standard[order].any(axis=1)]].reset_index(drop=True)


def facts(model: MultiTaskSCCA) -> dict[str, str]:
    """Return the summary's heading lines, the test of each pair first."""
    lines = {}
    if model.test_ is not None:
        for _, row in model.test_.iterrows():
            lines[pair_title(model, row)] = describe_test(row)
    sizes = (
        f"{as_text(c)} {n:,}" for c, n in zip(model.classes_, model.class_counts_, strict=True)
    )
    by_diagnosis = f" ({', '.join(sizes)})" if len(model.classes_) > 1 else ""
    lines["Samples"] = f"{model.class_counts_.sum():,}{by_diagnosis}"
    lines["Inputs"] = (
        f"{count(model.n_features_in_, 'feature')}, {count(len(model.trait_names_), 'trait')}"
    )
    adjusted = list(map(str, model.layout_.labels_of(model.layout_.covariates)))
    if model.ancestry_ is not None:
        adjusted.append(count(model.ancestry_.loadings.shape[1], "ancestry component"))
    lines["Adjusted for"] = ", ".join(adjusted) or "nothing"
    for side, (row, entry, pair) in zip(("features", "traits"), model.alphas_, strict=True):
        lines[f"Penalty on {side}"] = f"row {row:.3g}, entry {entry:.3g}, pair {pair:.3g}"
    if model.diagnoser_ is not None:
        uses_scores = model.diagnoser_.uses_scores
        lines["Predicts from"] = "the traits and the scores" if uses_scores else "the traits alone"
    return lines


def pair_title(model: MultiTaskSCCA, row: pd.Series) -> str:
    """Name the pair of one row of the test, as in ``"Diagnosis AD, component 2"``."""
    title = f"Diagnosis {as_text(row['diagnosis'])}" if len(model.layout_.diagnosis) else "Everyone"
    return (
        f"{title}, component {row['component']}" if model.pairs_.x.weights.shape[1] > 1 else title
    )


def describe_test(row: pd.Series) -> str:
    """Say what one row of the held-out test shows."""
    if np.isnan(row["correlation"]):
        return "too few people to test; the weights are unconfirmed"
    figures = (
        f"held-out correlation {row['correlation']:z.2f}, adjusted p = {row['p_adjusted']:.2g}"
    )
    return f"associated ({figures})" if row["found"] else f"no association found ({figures})"
