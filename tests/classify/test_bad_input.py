"""Mistakes are refused with their cause."""

import numpy as np
import pytest

from parsimo import InputError, IntegrativeLDA
from tests.classify.oracle import classes

X, Y = classes(n=30)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"group_ratio": 2}, "group_ratio must be"),
        ({"shrinkage": 0}, "method='published'"),
        ({"max_features": 0.5}, "max_features must be"),
        ({"method": "paper"}, "'shrunk' or 'published'"),
        ({"robust": "huber"}, "robust must be"),
        ({"method": "published", "shrinkage": 0.5}, "no shrinkage"),
        ({"priors": [0.2, 0.2]}, "sum to 1"),
        ({"priors": [1.0]}, "each of the classes"),
        ({"priors": {0: 0.5, 2: 0.5}}, "no class 2"),
        ({"priors": {0: 1.0}}, "no probability to 1"),
        ({"blocks": ["a", "b"]}, "each of the 24 columns"),
        ({"groups": {"TP53": ["c__g0"]}}, "no column 'c__g0'"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        IntegrativeLDA(**settings).fit(X, Y)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (Y[1:], "30 rows, but y has 29"),
        (0 * Y, "one class"),
        (Y + 0.5, "continuous"),
        (np.r_[np.nan, Y[1:]], "no label"),
        (np.array(["a", *Y[1:]], dtype=object), "mixes text and numbers"),
        (np.r_[["other"], Y[1:].astype(str)], "only 1 sample in class 'other'"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(InputError, match=message):
        IntegrativeLDA().fit(X, labels)


def test_tables_that_hold_nothing_to_learn_from():
    with pytest.raises(InputError, match="24 constant columns"):
        IntegrativeLDA().fit(0 * X, Y)
    with pytest.raises(InputError, match="No sample of class 1 is left"):
        IntegrativeLDA(missing="complete").fit(X.assign(a__g0=np.where(Y, np.nan, 1)), Y)


def test_published_form_takes_two_classes():
    with pytest.raises(InputError, match="two classes, not 3"):
        IntegrativeLDA(method="published").fit(X, np.arange(30) % 3)


def test_a_rare_class_lowers_the_folds():
    model = IntegrativeLDA().fit(X, np.r_[2, 2, Y[2:]])
    assert "lowered from 5 to 2" in model.notes_[0]
    assert np.isfinite(model.predict_proba(X)).all()
