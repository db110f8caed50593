import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import parsimo as pm
from tests.evaluation.cohorts import blocks


class RowEcho(BaseEstimator):
    """Selects column i of an identity matrix exactly when it is given row i."""

    def fit(self, X, y):
        if X.sum(axis=0)[:2].all() and len(X) < X.shape[1] and y.any():
            raise pm.InputError("Rows 0 and 1 clash.")
        self.coef_ = X.sum(axis=0)
        return self


def test_halves_are_complementary_and_keep_groups_whole():
    table = pm.stability(RowEcho(), np.eye(20), np.zeros(20), n_subsamples=14)
    assert (table["frequency"] == 0.5).all()
    assert table["false_bound"].isna().all()
    with pytest.raises(pm.InputError, match="Rows 0 and 1 clash"):
        pm.stability(RowEcho(), np.ones((20, 30)), np.ones(20))
    groups = np.arange(20) // 2
    table = pm.stability(RowEcho(), np.eye(20), np.ones(20), groups=groups, n_subsamples=14)
    assert table.attrs["n_subsamples"] == 7
    assert "7 of the 14 halves could not be fitted" in table.attrs["notes"][0]


def test_true_features_lead_and_the_bound_is_the_published_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 200))
    y = 2 * X[:, 5] - 2 * X[:, 9] + rng.normal(size=100)
    table = pm.stability(Lasso(alpha=0.4), X, y, n_subsamples=20)

    assert len(table) == 200
    assert set(table["feature"][:2]) == {5, 9}
    assert table["frequency"].is_monotonic_decreasing
    assert set(table["feature"][table["selected"]]) == set(Lasso(0.4).fit(X, y).coef_.nonzero()[0])
    q = table["frequency"].sum()
    assert table["false_bound"][0] == pytest.approx(q**2 / ((2 * table["frequency"][0] - 1) * 200))


def test_a_fitted_model_gives_what_an_unfitted_one_does():
    X, y = blocks()
    model = pm.IntegrativeLDA(max_features=4, cv=3)
    table = pm.stability(model, X, y, n_subsamples=6)
    assert not hasattr(model, "selected_")
    pd.testing.assert_frame_equal(table, pm.stability(model.fit(X, y), X, y, n_subsamples=6))
    assert set(table["feature"][table["selected"]]) == set(model.selected_)
    assert table.set_index("feature")["frequency"][["rna__g0", "rna__g1"]].min() > 0.8
    with pytest.raises(pm.InputError, match="fitted to 16 columns"):
        pm.stability(model, X.iloc[:, :5], y)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("retune", [True, False])
def test_features_are_followed_through_a_searched_pipeline(named, retune):
    X, y = blocks(shift=4.0)
    X = X.iloc[:, ::-1]
    model = pm.IntegrativeLDA(shrinkage=1.0, max_features=2, cv=2)
    steps = make_pipeline(StandardScaler(), SelectKBest(), model)
    search = GridSearchCV(steps, {"selectkbest__k": [3, 5]}, cv=2)
    table = pm.stability(search, X if named else X.to_numpy(), y, n_subsamples=2, retune=retune)
    assert len(table) == 16
    assert table["feature"][0] in ({"rna__g0", "rna__g1"} if named else {14, 15})


def test_halves_select_no_more_than_the_full_fit():
    X, y = blocks(p=100, shift=1.5)
    table = pm.stability(pm.IntegrativeLDA(shrinkage=1.0, group_ratio=0.0), X, y, n_subsamples=4)
    assert 0 < table.attrs["mean_selected"] <= table["selected"].sum()


def test_an_estimator_that_selects_nothing_by_name_is_refused():
    with pytest.raises(pm.InputError, match="does not say which features"):
        pm.stability(GaussianNB(), *blocks(), n_subsamples=2)
