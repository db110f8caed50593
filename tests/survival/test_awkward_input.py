"""Gaps, rare levels, few events and mistakes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import parsimo as pm
from parsimo import InputError, ParsimoWarning, PartlyLinearAFT

pytestmark = pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")


def with_events(y, n_events):
    return pm.survival(y["time"], y["event"] & (np.cumsum(y["event"]) <= n_events))


def test_gaps_are_filled_and_counted(cohort, model, fresh):
    gaps = np.random.default_rng(0).random(cohort.X.shape) < 0.05
    X = cohort.X.mask(gaps)
    filled = clone(model).fit(X, cohort.y)
    assert f"{gaps[:, :4].sum()} missing values in 4 columns" in filled.notes_[0]
    assert f"{gaps[:, 4:].sum()} missing values in 40 columns" in filled.notes_[1]
    assert filled.score(fresh.X, fresh.y) > model.score(fresh.X, fresh.y) - 0.02
    used = [*cohort.clinical, *filled.selected_]
    assert filled.predict_table(X)["n_imputed"].equals(X[used].isna().sum(axis=1))
    with pytest.warns(ParsimoWarning, match="Filled"):
        assert np.isfinite(filled.predict(X)).all()


def test_constant_and_empty_columns_change_nothing(cohort, model):
    X = cohort.X.assign(site="A", dose=0.1, flat=0.1, blank=np.nan)
    padded = PartlyLinearAFT([*cohort.clinical, "site", "dose"]).fit(X, cohort.y)
    np.testing.assert_allclose(padded.predict(X), model.predict(X), rtol=1e-6)
    assert all(f"'{name}'" in " ".join(padded.notes_) for name in ("site", "dose", "flat", "blank"))


def test_one_mistyped_value_does_not_derail_the_tuning(cohort, model, fresh):
    X = cohort.X.copy()
    X.loc["P0002", "gene1"] = 1e6
    selected = clone(model).fit(X, cohort.y).selected_
    assert np.count_nonzero(fresh.coef[selected]) >= 4


def test_censoring_at_time_zero_is_set_aside(cohort):
    y, folds = cohort.y.copy(), np.arange(200) % 5
    y[0] = (False, 0.0)
    model = PartlyLinearAFT(cohort.clinical, cv=folds).fit(cohort.X, y)
    without = PartlyLinearAFT(cohort.clinical, cv=folds[1:]).fit(cohort.X[1:], y[1:])
    np.testing.assert_allclose(model.predict(cohort.X), without.predict(cohort.X), rtol=1e-5)
    assert "1 person censored at time zero" in model.notes_[0]


@pytest.mark.parametrize("loss", ["loglogistic", "lognormal", "weibull"])
def test_six_events_lower_the_folds_and_flag_the_median(cohort, loss):
    model = PartlyLinearAFT(cohort.clinical, loss=loss, cv=10).fit(
        cohort.X, with_events(cohort.y, 6)
    )
    assert "lowered from 10 to 6" in model.notes_[0]
    assert "6 events, 194 censored" in str(model.summary())
    table = model.predict_table(cohort.X)
    assert np.isfinite(table["prediction"]).all()
    assert table["beyond_follow_up"].all()


def test_a_level_seen_once_and_without_events(cohort):
    X = cohort.X.copy()
    X.loc[X.index[np.argmin(cohort.y["event"])], "stage"] = "IV"
    with pytest.warns(ParsimoWarning, match="'stage' at 'IV'"):
        model = PartlyLinearAFT(cohort.clinical, unshrunk=["stage"]).fit(X, cohort.y)
    assert np.isfinite(model.predict(X)).all()


def test_an_unseen_level_is_refused_but_does_not_stop_scoring(cohort, model):
    X = cohort.X.copy()
    X.loc["P0001", "stage"] = "IV"
    with pytest.raises(InputError, match="'stage' has the level 'IV'"):
        model.predict(X)
    assert model.score(X, cohort.y) == pytest.approx(model.score(cohort.X, cohort.y), abs=0.01)


def test_one_person_with_other_columns_gets_the_same_answer(cohort, model):
    one = cohort.X.iloc[[7]][[*cohort.clinical, *model.selected_]].iloc[:, ::-1].assign(extra="x")
    assert model.predict(one)[0] == pytest.approx(model.predict(cohort.X)[7])
    with pytest.raises(InputError, match="'age'"):
        model.predict(one.drop(columns="age"))


def test_extrapolation_is_straight_and_flagged(cohort, model):
    X = pd.concat([cohort.X[:1]] * 5).assign(age=[50, 90, 100, 110, 50])
    X.iloc[4, X.columns.get_loc("gene1")] = 1000
    with pytest.warns(ParsimoWarning, match="extrapolated for 4 people"):
        risk = model.predict_risk(X)
    assert risk[3] - risk[2] == pytest.approx(risk[2] - risk[1])
    assert model.predict_table(X)["outside_range"].tolist() == ["", *["age"] * 3, "gene score"]
    with pytest.warns(ParsimoWarning, match="past the longest follow-up"):
        model.predict_survival(cohort.X, 1e6)
    with pytest.raises(InputError, match="not negative"):
        model.predict_survival(cohort.X, [-1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clinical": ["Age"]}, "Did you mean 'age'"),
        ({"clinical": ["age"]}, "list it in clinical"),
        ({"loss": "weibul"}, "Did you mean 'weibull'"),
        ({"penalty": "ridge"}, "penalty must be 'auto', .*, not 'ridge'"),
        ({"alpha": -1}, "alpha must be"),
        ({"l1_ratio": 0}, "l1_ratio must be"),
        ({"max_features": 2.5}, "whole number"),
        ({"clinical_ridge": (1, 2, 3)}, "a pair"),
        ({"linear": ["gene1"]}, "in clinical too"),
        ({"interactions": ["age", "bmi"]}, "joins two"),
        ({"cv": None}, "nothing can be tuned"),
        ({"loss": "stute", "n_knots": 12, "interactions": ["age:bmi"]}, "unpenalised clinical"),
    ],
)
def test_bad_settings_name_the_way_out(cohort, settings, message):
    with pytest.raises(InputError, match=message):
        PartlyLinearAFT(cohort.clinical).set_params(**settings).fit(cohort.X, cohort.y)


def test_outcomes_that_cannot_be_fitted(cohort):
    model = PartlyLinearAFT(cohort.clinical)
    for y, message in [
        (with_events(cohort.y, 0), "no events"),
        (with_events(cohort.y, 2), "only 2 events"),
        (pm.survival(np.ones(200), cohort.y["event"]), "Every event is at time 1"),
        (cohort.y["time"], "parsimo.survival"),
    ]:
        with pytest.raises(InputError, match=message):
            model.fit(cohort.X, y)
