"""How often each feature is selected again in halves of the data."""

from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from parsimo.assess.job import Assessment, assessment_of
from parsimo.assess.wrappers import (
    checked_data,
    copy_for_rows,
    fit_with_groups,
    map_fits,
    rewrap,
    strata_of,
    take_rows,
    transform,
    unwrap,
)
from parsimo.checks import check_count
from parsimo.errors import InputError
from parsimo.models.base import SparseModel
from parsimo.tuning.folds import make_folds

# The frequency from which the report and the plot call a feature stable.
STABLE = 0.8

Selections = dict[str, np.ndarray]


def stability(
    estimator: Any,
    X: Any,
    y: Any,
    n_jobs: int | None = None,
    *,
    groups: ArrayLike | None = None,
    n_subsamples: int = 100,
    retune: bool = False,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Find how often each feature is selected when the model is refitted to half of the samples.

    The halves come in complementary pairs, and are stratified as the folds of `evaluate` are.

    Parameters
    ----------
    estimator : estimator
        One of parsimo's, or any with ``coef_`` or ``get_support``; alone or inside a ``Pipeline``
        or a search. A fitted one lends its tuning; any other is first fitted to all the rows.
    X : array or table of shape (n_samples, n_features)
        The measurements.
    y : array or table
        The outcome, as the estimator's ``fit`` takes it.
    n_jobs : int, optional
        Cores to use, -1 for all; by default the estimator's own. The result does not depend on it.
    groups : array of shape (n_samples,), optional
        Rows with one label enter or leave a half together.
    n_subsamples : int, default=100
        The number of halves, rounded up to an even one.
    retune : bool, default=False
        Tune afresh in every half, which is slower, instead of keeping the full fit's penalty
        and selecting no more features than it did.
    random_state : int or None, default=0
        The seed of the halves.

    Returns
    -------
    DataFrame
        A row for each feature, the most frequent first: ``feature``, ``frequency``, ``selected``
        (by the fit to all rows) and ``false_bound``. That bounds the expected number of irrelevant
        features among those at this frequency or above (Meinshausen and Bühlmann, 2010), if
        irrelevant features are all equally likely to be selected. It is NaN where the frequency
        is at most one half, or the bound would exceed the number of such features.
        ``attrs`` holds ``n_subsamples``, ``mean_selected``, ``retuned`` and ``notes``.
    """
    check_count("n_subsamples", n_subsamples, least=2)
    X, y, groups = checked_data(estimator, X, y, groups)
    fitted = _fitted(estimator, X, y, groups, n_jobs)
    steps, reference = unwrap(fitted)
    assessment = None
    if isinstance(reference, SparseModel):
        assessment = assessment_of(clone(reference), transform(steps, X), y)
    halves = make_folds(
        2,
        len(y),
        strata=strata_of(reference, y),
        groups=groups,
        repeats=(n_subsamples + 1) // 2,
        random_state=random_state,
    )
    template = clone(estimator) if retune else rewrap(fitted, _frozen)
    outputs = map_fits(
        _select_in_half,
        [train for train, _ in halves],
        *(template, assessment, reference, X, y, groups),
        n_jobs=n_jobs,
        label="Stability",
    )
    draws = [output for output in outputs if not isinstance(output, str)]
    refusals = [output for output in outputs if isinstance(output, str)]
    if not draws:
        raise InputError(f"No half of the samples could be fitted. {refusals[0]}")

    full = _selections(assessment, fitted, reference, X)
    features = _candidates(assessment, fitted, X)
    if assessment and not steps:  # The model's own ranking breaks ties.
        ranked = pd.Index(reference.summary().table["feature"]).unique().intersection(features)
        features = ranked.append(features.difference(ranked, sort=False)).astype(features.dtype)
    table = _tabulate(features, full["frequency"], draws)
    notes = [
        f"{len(refusals)} of the {len(outputs)} halves could not be fitted, and are left out of "
        f"the selection frequencies. {reason}"
        for reason in refusals[:1]
    ]
    table.attrs |= {"n_subsamples": len(draws), "retuned": retune, "notes": notes}
    return table


def _fitted(estimator: Any, X: Any, y: Any, groups: np.ndarray | None, n_jobs: int | None) -> Any:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        fresh = clone(estimator)
        if n_jobs is not None and isinstance(model := unwrap(fresh)[1], SparseModel):
            model.set_params(n_jobs=n_jobs)
        return fit_with_groups(fresh, X, y, groups)
    if (n_seen := getattr(estimator, "n_features_in_", X.shape[1])) != X.shape[1]:
        raise InputError(
            f"The estimator was fitted to {n_seen:,} columns, but X has {X.shape[1]:,}. "
            "Pass the data that it was fitted to, or an unfitted estimator."
        )
    return estimator


def _frozen(model: Any) -> Any:
    if not isinstance(model, SparseModel):
        return clone(model)
    frozen = model._frozen()
    # A penalty tuned on all the rows lets more noise in on half of them, and chance features
    # would then look stable. So no half may select more than the full fit did.
    if (
        len(model.selected_)
        and model.get_params()["alpha"] is None
        and frozen.get_params()["alpha"]
    ):
        frozen.set_params(max_features=len(model.selected_))
    return frozen


def _select_in_half(
    rows: np.ndarray,
    template: Any,
    assessment: Assessment | None,
    reference: Any,
    X: Any,
    y: Any,
    groups: np.ndarray | None,
) -> Selections | str:
    """Return what a fit to these rows selects, or why there is no such fit."""
    estimator = copy_for_rows(template, rows, len(y))
    try:
        fit_with_groups(estimator, take_rows(X, rows), take_rows(y, rows), take_rows(groups, rows))
    except InputError as error:
        return str(error)
    return _selections(assessment, estimator, reference, X)


def _selections(assessment: Assessment | None, fitted: Any, reference: Any, X: Any) -> Selections:
    """List a fit's features under the names that they have in ``X``, or get from a pipeline."""
    steps, model = unwrap(fitted)
    found = assessment.selections(model, reference) if assessment else _foreign_selection(model)
    if assessment and (not steps or hasattr(model, "feature_names_in_")):
        return found
    names = _names_after(steps, X)
    return {column: names[positions] for column, positions in found.items()}


def _foreign_selection(model: Any) -> Selections:
    if hasattr(model, "get_support"):
        return {"frequency": model.get_support(indices=True)}
    if hasattr(model, "coef_"):
        return {"frequency": np.flatnonzero(np.atleast_2d(model.coef_).any(axis=0))}
    raise InputError(
        f"{type(model).__name__} does not say which features it selects. "
        "Stability needs one of parsimo's estimators, or one with coef_ or get_support."
    )


def _names_after(steps: list[Any], X: Any) -> np.ndarray:
    """Name the columns that the steps put out. One that passes through keeps its label."""
    labels = np.asarray(X.columns) if hasattr(X, "columns") else np.arange(X.shape[1])
    if not steps:
        return labels
    names = labels.astype(str).astype(object)
    original = dict(zip(names, labels.tolist(), strict=True))
    for step in steps:
        if not hasattr(step, "get_feature_names_out"):
            raise InputError(
                f"Features cannot be followed through {type(step).__name__}, which has no "
                "get_feature_names_out. Give it one, or apply it before calling stability."
            )
        names = step.get_feature_names_out(getattr(step, "feature_names_in_", names))
    return np.array([original.get(name, name) for name in names], dtype=object)


def _candidates(assessment: Assessment | None, fitted: Any, X: Any) -> pd.Index:
    steps, model = unwrap(fitted)
    if assessment and not steps:
        return pd.Index(assessment.candidates(model))
    # A step that screens features is part of the selection, so what it drops was a candidate too.
    unscreened = takewhile(lambda step: not hasattr(step, "get_support"), steps)
    return pd.Index(_names_after(list(unscreened), X).tolist())


def _tabulate(candidates: pd.Index, selected: np.ndarray, draws: list[Selections]) -> pd.DataFrame:
    counts = {
        column: pd.Series(
            [name for draw in draws for name in set(draw.get(column, ()))]
        ).value_counts()
        for column in dict.fromkeys(column for draw in draws for column in draw)
    }
    features = candidates.append(counts["frequency"].index.difference(candidates, sort=False))
    shares = {
        k: n.reindex(features, fill_value=0).to_numpy() / len(draws) for k, n in counts.items()
    }
    frequency = shares.pop("frequency")
    table = pd.DataFrame(
        {"feature": features, "frequency": frequency, "selected": features.isin(selected)}
        | {"false_bound": _false_bound(frequency)}
        | shares
    ).sort_values(["frequency", "selected"], ascending=False, kind="stable", ignore_index=True)
    table.attrs["mean_selected"] = float(frequency.sum())
    return table


def _false_bound(frequency: np.ndarray) -> np.ndarray:
    """Return q² / ((2 f - 1) p), with q features in the mean selection out of p."""
    bound = np.full(len(frequency), np.nan)
    often = frequency > 0.5
    bound[often] = frequency.sum() ** 2 / ((2 * frequency[often] - 1) * len(frequency))
    n_as_often = len(frequency) - np.searchsorted(np.sort(frequency), frequency)
    return np.where(bound < n_as_often, bound, np.nan)
