"""The value of a fitted rule among other people."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from parsimo.data.outcomes import check_trial
from parsimo.data.table import Table, as_table
from parsimo.errors import InputError
from parsimo.models.rule.design import Scaling
from parsimo.models.rule.learning import DEFAULT_FOLDS, split_rows
from parsimo.models.rule.scores import Split, cross_fit, forecast, scores_from
from parsimo.models.rule.terms import Terms
from parsimo.tuning.folds import make_folds

if TYPE_CHECKING:
    from parsimo.models.rule.estimator import TreatmentRule


def value_of(model: TreatmentRule, table: Table, y: Any, recommended: np.ndarray) -> float:
    """Return the mean doubly robust score of the arms recommended."""
    y = check_trial(y, len(table))
    _check_comparable(model, y)
    study = model._study(y, None, model.horizon_)
    _, design = Terms.learn(table, model.ordinal, model.categorical, model.interactions)
    folds = make_folds(DEFAULT_FOLDS, len(study), strata=study.strata())
    scores, _ = cross_fit(design, study, split_rows(design, folds), model._recipe().helpers)
    return float(scores.values[recommended[:, None] == study.labels].mean())


def held_out_outcomes(
    model: TreatmentRule, X_train: Any, y_train: Any, X_test: Any, y_test: Any
) -> np.ndarray:
    """Return test rows by sorted arms of doubly robust outcomes, net of costs.

    The working models are learnt from the training rows.
    """
    terms, seen = Terms.learn(
        as_table(X_train), model.ordinal, model.categorical, model.interactions
    )
    values = np.vstack([seen.values, terms.design(as_table(X_test)).values])
    design = replace(seen, values=values, rows=np.arange(len(values)))
    study = model._study(np.append(check_trial(y_train), check_trial(y_test)), None, model.horizon_)
    train, test = np.split(design.rows, [len(seen)])
    split = Split(train, test, Scaling.learn(seen))
    held_out, _ = forecast(design, study, split, model._recipe().helpers)
    scores = scores_from(held_out, study.take(test), study.shares)
    return study.direction * scores.values[:, np.argsort(study.labels)]


def _check_comparable(model: TreatmentRule, y: np.ndarray) -> None:
    present = np.unique(y["treatment"]).tolist()
    if not set(model.arms_.tolist()) <= set(present):
        raise InputError(
            f"The value of a rule for the arms {model.arms_.tolist()} cannot be estimated from "
            f"people in the arms {present}. In cross-validation, shuffle the folds, as with "
            "cv=KFold(5, shuffle=True), or use parsimo.evaluate."
        )
    if ("event" in (y.dtype.names or ())) != (model.horizon_ is not None):
        raise InputError(
            f"The rule was fitted to a {model.outcome_kind_} outcome, and y holds another kind."
        )
