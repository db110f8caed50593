"""Nested cross-validation of a model and of its simple alternatives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from parsimo.assess.intervals import FOLD_DEPENDENCE, Jackknife
from parsimo.assess.job import Assessment, Columns, Metric, Split, assessment_of, job_of
from parsimo.assess.result import Evaluation
from parsimo.assess.wrappers import (
    checked_data,
    copy_for_rows,
    fit_steps,
    fit_with_groups,
    jobs_for,
    map_fits,
    strata_of,
    take_rows,
    transform,
    unwrap,
)
from parsimo.data.encoding import tolerate_unseen_levels
from parsimo.errors import InputError
from parsimo.tuning.folds import Fold, Folds, group_codes, make_folds

_COMPARISON = ["score", "lower", "upper", "difference", "difference_lower", "difference_upper"]


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    *,
    repeats: int = 1,
    baselines: bool = True,
    n_jobs: int | None = None,
    random_state: int | None = 0,
) -> Evaluation:
    """Estimate how well an estimator does on new samples, beside the simple alternatives.

    Scaling, imputation, selection and tuning are all redone inside each training fold. The folds
    are stratified by class, event, arm or diagnosis, and the baselines use the same ones.

    Parameters
    ----------
    estimator : estimator
        One of parsimo's, alone or inside a ``Pipeline`` or a search such as ``GridSearchCV``. It
        is copied: only its settings count, and not whether it is fitted.
    X : array or table of shape (n_samples, n_features)
        The measurements.
    y : array or table
        The outcome, as the estimator's ``fit`` takes it.
    cv : int, splitter, list of (train, test) or array of fold labels, default=5
        The outer folds. A number is lowered, with a note, if the data are too scarce for it.
    groups : array of shape (n_samples,), optional
        Rows with one label (a subject, cage, batch or family) stay together in the outer and the
        inner folds, and count as one unit in the intervals.
    repeats : int, default=1
        How often to repeat the cross-validation with a new shuffle.
    baselines : bool, default=True
        Whether to fit the alternatives.
    n_jobs : int, optional
        Cores to use, -1 for all; by default the estimator's own. The result does not depend on it.
    random_state : int or None, default=0
        The seed of the outer folds.

    Returns
    -------
    Evaluation
        With ``score``, ``interval``, ``metrics``, ``baselines`` and ``predictions``.
    """
    X, y, groups = checked_data(estimator, X, y, groups)
    estimator = clone(estimator)
    steps, model = unwrap(estimator)
    job, n_jobs = job_of(model), jobs_for(model, n_jobs)
    # Preprocessing every row shows the job which columns the model will see; no fold reuses it.
    assessment = assessment_of(model, fit_steps(steps, X, y)[1], y)
    observed, strata = assessment.observed(y), strata_of(model, y)
    folds = make_folds(
        cv,
        len(y),
        strata=strata,
        groups=groups,
        repeats=repeats,
        random_state=random_state,
        minimum=assessment.minimum,
    )

    names = [None, *(assessment.baselines() if baselines else ())]
    tasks = [(name, fold) for name in names for fold in folds]
    shared = (estimator, assessment, X, y, groups)
    outputs = map_fits(
        _hold_out, tasks, *shared, n_jobs=n_jobs, label="Held-out evaluation", n_long=len(folds)
    )

    predictions, *others = (
        _pool([columns for columns, _ in outputs[start : start + len(folds)]], observed, folds)
        for start in range(0, len(tasks), len(folds))
    )
    alternatives = dict(zip(map(str, names[1:]), others, strict=True))
    if baselines:
        alternatives |= assessment.derived_baselines(predictions, dict(alternatives))

    units = group_codes(groups, len(y))[predictions.index]
    inflation = FOLD_DEPENDENCE if len(folds) > 1 else 1.0
    jackknife = Jackknife(units, inflation, np.random.default_rng(0))
    metrics = assessment.metrics()
    own, comparisons = _score(predictions, alternatives, metrics, jackknife, n_jobs)
    scores = {name: comparisons.loc[(metrics[0].name, name), "score"] for name in alternatives}
    return Evaluation(
        job=job,
        definitions={metric.name: metric for metric in metrics},
        metrics=own,
        comparisons=comparisons,
        reference=assessment.reference(scores) if scores else None,
        predictions=_with_ids(predictions, X),
        baseline_predictions={name: _with_ids(frame, X) for name, frame in alternatives.items()},
        folds=_fold_table(folds, predictions, metrics[0], [n for _, n in outputs[: len(folds)]]),
        details=assessment.details(predictions),
        notes=[*folds.notes, *assessment.notes],
        n_samples=predictions.index.nunique(),
        n_groups=None if groups is None else jackknife.n_units,
        stratified=strata is not None and isinstance(cv, int | np.integer),
        random_state=random_state,
    )


def _hold_out(
    task: tuple[str | None, Fold],
    estimator: Any,
    assessment: Assessment,
    X: Any,
    y: Any,
    groups: np.ndarray | None,
) -> tuple[Columns, int | None]:
    """Predict a fold's test rows by a baseline or the model, and count the model's features."""
    baseline, (train, test) = task
    estimator = copy_for_rows(estimator, train, len(y))
    steps, model = unwrap(estimator)
    model.set_params(**assessment.for_folds())
    X_train, y_train, groups_train = (take_rows(data, train) for data in (X, y, groups))
    try:
        if baseline is None:
            steps, model = unwrap(fit_with_groups(estimator, X_train, y_train, groups_train))
            X_train = transform(steps, X_train)
        else:
            steps, X_train = fit_steps(steps, X_train, y_train)
        X_test, y_test = transform(steps, take_rows(X, test)), take_rows(y, test)
        split = Split(clone(model), X_train, y_train, X_test, y_test, groups_train, train, test)
        with tolerate_unseen_levels():
            if baseline is not None:
                return assessment.baselines()[baseline](split), None
            n_selected = len(model.selected_) if hasattr(model, "selected_") else None
            return assessment.predict(model, split), n_selected
    except InputError as error:
        where = f"a fold of the evaluation, with {len(train):,} of the {len(y):,} rows"
        raise InputError(f"{error} (This arose in {where}.)") from error


def _pool(parts: list[Columns], observed: Columns, folds: Folds) -> pd.DataFrame:
    """Stack the folds' predictions beside the outcome, indexed by row position."""
    repeats = folds.repeat_numbers()
    frames = [
        pd.DataFrame(
            {name: np.asarray(values) for name, values in columns.items()}
            | {name: np.asarray(values)[test] for name, values in observed.items()}
            | {"fold": position - np.searchsorted(repeats, repeat), "repeat": repeat},
            index=test,
        )
        for position, (columns, (_, test), repeat) in enumerate(
            zip(parts, folds, repeats, strict=True)
        )
    ]
    pooled = pd.concat(frames)
    return pooled.iloc[np.lexsort((pooled.index, pooled["repeat"]))]


def _with_ids(predictions: pd.DataFrame, X: Any) -> pd.DataFrame:
    ids = getattr(X, "index", None)
    return predictions.set_axis(ids[predictions.index]) if ids is not None else predictions


def _score(
    predictions: pd.DataFrame,
    alternatives: dict[str, pd.DataFrame],
    metrics: Sequence[Metric],
    jackknife: Jackknife,
    n_jobs: int | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Tabulate the model's metrics, and its paired comparison with each alternative."""
    ours, *theirs = jackknife.estimates([predictions, *alternatives.values()], metrics, n_jobs)
    own = pd.DataFrame(
        [(e.value, *jackknife.interval(e, m)) for e, m in zip(ours, metrics, strict=True)],
        index=pd.Index([metric.name for metric in metrics], name="metric"),
        columns=["estimate", "lower", "upper"],
    )
    rows = [
        (e[k].value, *jackknife.interval(e[k], m), *jackknife.difference(ours[k], e[k], m))
        for k, m in enumerate(metrics)
        for e in theirs
    ]
    index = pd.MultiIndex.from_product([own.index, alternatives], names=["metric", "baseline"])
    return own, pd.DataFrame(rows, index=index, columns=_COMPARISON, dtype=float)


def _fold_table(
    folds: Folds, predictions: pd.DataFrame, metric: Metric, n_selected: list[int | None]
) -> pd.DataFrame:
    rows = []
    by_fold = predictions.groupby(["repeat", "fold"])
    for (key, frame), (train, test), count in zip(by_fold, folds, n_selected, strict=True):
        with np.errstate(all="ignore"):
            score = metric.function({name: values.to_numpy() for name, values in frame.items()})
        rows.append((*key, len(train), len(test), count, score))
    columns = ["repeat", "fold", "n_train", "n_test", "n_selected", "score"]
    return pd.DataFrame(rows, columns=columns)
