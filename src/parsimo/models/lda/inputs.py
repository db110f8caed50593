"""Checking the labels and settings of a classifier, and turning its table into numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from parsimo.checks import check_choice, check_count, check_number
from parsimo.data.encoding import Coding, Encoder
from parsimo.data.names import count, examples, quote, suggest
from parsimo.data.table import Table
from parsimo.errors import InputError


def checked_labels(y: Any) -> np.ndarray:
    """Return ``y`` as a vector of labels of at least two classes."""
    if y is None:
        raise InputError("IntegrativeLDA requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.dtype.names or labels.shape[1:] not in ((), (1,)) or labels.ndim == 0:
        raise InputError(f"y must hold one class label for each sample, not shape {labels.shape}.")
    if n_missing := pd.isna(labels).sum():
        raise InputError(
            f"y has no label (NaN) for {count(n_missing, 'sample')}. Leave those rows out."
        )
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        if any(isinstance(label, str) for label in labels):
            raise InputError("y mixes text and numbers. Write all the class labels one way.")
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError(
            "Unknown label type: y holds continuous values, not classes. Cut it into classes, or "
            "predict it with ConcaveRegression."
        )
    if (labels == labels[0]).all():
        raise InputError(f"y holds one class, {quote(labels[0])}; classifying needs at least two.")
    return labels


def check_settings(model: Any, n_classes: int) -> None:
    """Refuse settings that are out of range, or that do not go together."""
    check_choice("method", model.method, ("shrunk", "published"))
    check_choice("missing", model.missing, ("all", "complete"))
    if model.robust not in (None, True, False):
        raise InputError(f"robust must be True, False or None, not {quote(model.robust)}.")
    check_number("alpha", model.alpha, least=0, optional=True)
    for name in ("group_ratio", "shrinkage"):
        check_number(name, getattr(model, name), least=0, most=1, optional=True)
    check_count("max_features", model.max_features, optional=True)
    if model.method == "shrunk":
        if model.shrinkage == 0:
            raise InputError(
                "shrinkage must be above 0. For the unshrunk estimator, use method='published'."
            )
    elif n_classes > 2:
        raise InputError(
            f"The published estimator takes two classes, not {n_classes}. Use method='shrunk'."
        )
    elif model.shrinkage:
        raise InputError("The published estimator has no shrinkage. Leave it at None.")
    elif model.alpha is not None and model.max_features is not None:
        raise InputError("With method='published', set alpha or max_features, but not both.")


def checked_priors(priors: Any, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return each class's prior probability; by default its share of the training samples."""
    if priors is None:
        return counts / counts.sum()
    if isinstance(priors, str) and priors == "equal":
        return np.full(len(classes), 1 / len(classes))
    if isinstance(priors, Mapping | pd.Series):
        priors = _in_class_order(dict(priors.items()), classes)
    try:
        values = np.asarray(priors, dtype=float)
    except TypeError, ValueError:
        values = np.empty(0)
    if values.shape != classes.shape:
        raise InputError(
            f"priors must be 'equal', or give a probability to each of the classes "
            f"{examples(classes, 10)}, not {quote(priors)}."
        )
    if not ((values > 0).all() and abs(values.sum() - 1) < 0.02):
        raise InputError(f"priors must be above 0 and sum to 1, not {values.tolist()}.")
    return values / values.sum()


def _in_class_order(priors: dict[Any, Any], classes: np.ndarray) -> list[Any]:
    known = classes.tolist()
    for label in priors:
        if label not in known:
            raise InputError(f"priors: there is no class {quote(label)}. {suggest(label, known)}")
    if absent := [label for label in known if label not in priors]:
        raise InputError(f"priors gives no probability to {examples(absent)}.")
    return [priors[label] for label in known]


def category_encoder(table: Table) -> Encoder | None:
    """Learn the levels of the table's categories, if it has any."""
    if table.is_numeric.all():
        return None
    encoder = Encoder.fit(table, coding=Coding(nominal="all"))
    return encoder if encoder.levels else None


def as_numbers(table: Table, encoder: Encoder | None) -> np.ndarray:
    """Return the table as a matrix, with indicators for categories and NaN for every gap."""
    if encoder is None:
        return table.numbers()
    return np.where(
        np.asarray(pd.isna(table.data))[:, encoder.sources], np.nan, encoder.transform(table)
    )
