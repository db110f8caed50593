"""`ConcaveRegression` as users meet it: units, tuning, awkward tables and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import parsimo as pm
from parsimo.datasets import make_regression
from parsimo.engine.exact import solve
from tests.regress.oracle import Case


@pytest.fixture(scope="module")
def cohort():
    X, y, coef = make_regression(80, 12, n_signals=3)
    return pd.DataFrame(X).add_prefix("g"), y, coef


def test_scikit_learns_estimator_checks_pass():
    results = check_estimator(pm.ConcaveRegression(cv=2), on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_it_works_in_a_pipeline_a_search_and_cross_validate(cohort):
    X, y, _ = cohort
    pipeline = make_pipeline(StandardScaler(), pm.ConcaveRegression())
    search = GridSearchCV(pipeline, {"concaveregression__alpha": [50.0, 0.4]}, cv=2)
    assert cross_validate(search, X, y, cv=2)["test_score"].min() > 0.8


@pytest.mark.parametrize("penalty", ["mcp", "scad"])
def test_the_objective_is_on_centred_and_scaled_columns_net_of_covariates(penalty):
    X, y, _ = make_regression(15, 6, n_signals=3, correlation=0.9)
    X, y = X * np.arange(1, 7) ** 2 + 100, y + 50
    model = pm.ConcaveRegression(penalty, 0.3, 3.0, 0.05, covariates=[0, 1]).fit(X, y)
    scaled, kept = X[:, 2:] / X[:, 2:].std(axis=0), X[:, :2]
    net_X, net_y = (v - LinearRegression().fit(kept, v).predict(kept) for v in (scaled, y))
    case = Case(net_X, net_y, penalty, 0.3, 3.0, 0.05)
    weights = model.weights_[2:]
    penalties = (case.penalties(weights) + 0.05 * weights**2 / 2).sum()
    assert model.certificate_.objective == pytest.approx(case.minimum())
    assert np.mean((y - model.predict(X)) ** 2) / 2 + penalties == pytest.approx(case.minimum())


def test_the_limits_are_least_squares_the_covariates_alone_and_the_lasso(cohort):
    X, y, _ = cohort
    for settings, peer, columns in [
        ({"alpha": 0.0}, LinearRegression(), X.columns),
        ({"alpha": 100.0, "covariates": ["g2"]}, LinearRegression(), ["g2"]),
        ({"alpha": 0.1, "gamma": 1e9, "standardize": False}, Lasso(0.1, tol=1e-12), X.columns),
    ]:
        model = pm.ConcaveRegression(**settings).fit(X, y)
        assert model.predict(X) == pytest.approx(
            peer.fit(X[columns], y).predict(X[columns]), abs=1e-6
        )
        assert model.certificate_.status == "optimal"


@pytest.mark.parametrize("criterion", ["cv", "ebic", "bic", "aic"])
def test_tuning_finds_the_signals(cohort, criterion):
    X, y, coef = cohort
    model = pm.ConcaveRegression(criterion=criterion).fit(X, y)
    assert set(X.columns[coef != 0]) <= set(model.selected_)
    assert model.coef_ == pytest.approx(coef, abs=0.45)
    assert model.tuning_.loc[model.tuning_["chosen"], "alpha"].item() == model.alpha_


def test_tuning_reaches_signals_far_weaker_than_the_strongest():
    X, noise, _ = make_regression(100, 300, n_signals=0, noise=0.2)
    model = pm.ConcaveRegression(solver="heuristic").fit(X, 200 * X[:, 7] + X[:, 90] + noise)
    assert {7, 90} <= set(model.selected_)
    assert len(model.selected_) <= 10


@pytest.mark.parametrize("ridge", [0.0, 0.1])
def test_tuning_goes_on_through_stages_that_a_growing_model_cuts_short(ridge, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 80))
    y = X[:, :50] @ rng.uniform(1, 2, 50) + rng.normal(size=400)
    model = pm.ConcaveRegression(solver="heuristic", ridge=ridge)
    whole = model.fit(X, y).tuning_
    monkeypatch.setattr("parsimo.models.concave.tuning._SWAMPING", 2)
    cut = model.fit(X, y).tuning_
    assert set(range(50)) <= set(np.flatnonzero(model.coef_))
    shared = min(len(whole), len(cut))
    np.testing.assert_array_equal(cut["alpha"][:shared], whole["alpha"][:shared])
    assert cut["held_out_error"].min() == pytest.approx(whole["held_out_error"].min(), rel=0.02)


def test_the_tuning_error_is_that_of_fits_to_the_training_rows_alone(cohort):
    X, y, _ = cohort
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.15)
    folds = [(np.arange(50), np.arange(50, 80))]
    tuning = pm.ConcaveRegression(cv=folds).fit(X, y).tuning_
    for alpha, error in tuning[["alpha", "held_out_error"]].to_numpy()[[3, 8, 12]]:
        alone = pm.ConcaveRegression(alpha=alpha).fit(X[:50], y[:50])
        assert error == pytest.approx(np.mean((y[50:] - alone.predict(X[50:])) ** 2), rel=2e-3)


def test_the_proof_runs_once(cohort, monkeypatch):
    calls, real = [], solve.prove
    monkeypatch.setattr(solve, "prove", lambda *arguments: calls.append(1) or real(*arguments))
    model = pm.ConcaveRegression().fit(*cohort[:2])
    pm.evaluate(model, *cohort[:2], cv=2)
    pm.stability(model, *cohort[:2], n_subsamples=2)
    assert len(calls) == 1


def test_groups_stay_together_in_the_folds():
    X, y, _ = make_regression(15, 30, n_signals=0)
    copies = np.repeat(np.arange(15), 4)
    model = pm.ConcaveRegression(solver="heuristic")
    leaky = model.fit(X[copies], y[copies]).tuning_["held_out_error"].min()
    honest = model.fit(X[copies], y[copies], groups=copies).tuning_["held_out_error"].min()
    assert leaky < 0.2 * y.var() < 0.5 * y.var() < honest


@pytest.mark.parametrize("alpha", [None, 0.01])
@pytest.mark.parametrize("cap", [1, 2])
def test_max_features_caps_the_inputs(cohort, alpha, cap):
    X, y, coef = cohort
    model = pm.ConcaveRegression(alpha=alpha, max_features=cap).fit(X, y)
    assert len(model.selected_) == cap
    assert set(model.selected_) <= set(X.columns[coef != 0])
    again = pm.ConcaveRegression(alpha=model.alpha_).fit(X, y)
    assert again.certificate_.objective == pytest.approx(model.certificate_.objective)
    assert alpha is None or "Alpha was raised" in model.notes_[-1]


def test_one_penalty_alone_or_within_a_path_and_in_any_column_order():
    X, y, _ = make_regression(40, 25, correlation=0.9, random_state=3)
    tuned = pm.ConcaveRegression().fit(X, y)
    order = np.random.default_rng(0).permutation(25)
    alone = pm.ConcaveRegression(alpha=tuned.alpha_).fit(X[:, order], y)
    assert tuned.certificate_.status == alone.certificate_.status == "optimal"
    assert alone.certificate_.objective == pytest.approx(tuned.certificate_.objective, rel=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_fit_does_not_depend_on_units(cohort, unit):
    X, y, _ = cohort
    usual, scaled = pm.ConcaveRegression().fit(X, y), pm.ConcaveRegression().fit(X / unit, y * unit)
    assert scaled.coef_ / unit**2 == pytest.approx(usual.coef_, rel=1e-6)
    assert scaled.certificate_.status == "optimal"


def test_constant_and_nearly_constant_columns_change_nothing(cohort):
    X, y, _ = cohort
    usual = pm.ConcaveRegression(alpha=0.4).fit(X, y)
    padded = pm.ConcaveRegression(alpha=0.4).fit(X.assign(flat=0.1), y)
    assert padded.coef_[-1] == 0
    assert padded.coef_[:-1] == pytest.approx(usual.coef_)
    assert ["'flat'" in note for note in padded.notes_] == [True]
    rare = X.assign(rare=np.arange(len(X)) == 3)
    assert pm.ConcaveRegression().fit(rare, y).score(rare, y) > 0.9


@pytest.mark.parametrize("settings", [{}, {"criterion": "ebic"}, {"covariates": ["g1", "g4"]}])
def test_an_outcome_without_noise_is_recovered_exactly(cohort, settings):
    X = cohort[0]
    model = pm.ConcaveRegression(**settings).fit(X, 3 * X["g1"] - X["g4"] + 2)
    assert model.selected_.tolist() == ["g1", "g4"]
    assert model.certificate_.status == "optimal"


def test_lla_minimises_the_same_objective_where_that_is_convex(cohort):
    X, y, _ = cohort
    X = X * np.arange(1, 13) + 7
    settings = {"alpha": 0.1, "ridge": 0.4, "covariates": ["g3"]}
    local, proved = (pm.ConcaveRegression(solver=s, **settings).fit(X, y) for s in ("lla", "auto"))
    assert local.coef_ == pytest.approx(proved.coef_, abs=1e-6)


def test_a_constant_outcome_selects_nothing(cohort):
    model = pm.ConcaveRegression().fit(cohort[0], np.full(80, 0.1))
    assert len(model.selected_) == 0
    assert model.predict(cohort[0]) == pytest.approx(0.1)
    assert model.certificate_.gap == 0


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_compact_types_give_the_same_fit(dtype):
    X, y, _ = make_regression(40, 150)
    X = (3 * X).round()
    model = pm.ConcaveRegression(alpha=0.8, solver="heuristic")
    assert model.fit(X.astype(dtype), y).coef_ == pytest.approx(model.fit(X, y).coef_)


def test_the_search_reaches_every_column_of_a_very_wide_table():
    X, y, coef = make_regression(70, 3000, n_signals=3)
    model = pm.ConcaveRegression(alpha=0.7, solver="heuristic").fit(X, y)
    assert model.selected_.tolist() == np.flatnonzero(coef).tolist()


def test_categories_gaps_and_new_tables_survive_saving(cohort, tmp_path):
    X, y, _ = cohort
    X = X.assign(site=np.resize(["north", "south", "west"], 80))
    y = y + 6 * (X["site"] == "west")
    X.loc[::9, "g1"] = np.nan
    model = pm.ConcaveRegression(max_features=4).fit(X, y)
    model.save(tmp_path / "model.parsimo")
    loaded = pm.load(tmp_path / "model.parsimo")
    assert loaded.certificate_ == model.certificate_
    terms = loaded.summary().table.set_index("term")["coefficient"]
    assert terms["site=west"] == pytest.approx(6, abs=1)
    one = X.iloc[[2]][model.selected_[::-1]].assign(extra=1)
    assert loaded.predict(one) == pytest.approx(model.predict(X)[2])
    with pytest.raises(pm.InputError, match="'site' has the level 'east'"):
        loaded.predict(one.assign(site="east"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": "lasso"}, "penalty must be 'mcp' or 'scad', not 'lasso'"),
        ({"penalty": "scad", "gamma": 2}, "gamma for SCAD must be a finite number above 2"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"ridge": -1}, "ridge must be"),
        ({"solver": "gurobi"}, "solver must be"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"max_features": 0}, "max_features must be"),
        ({"max_features": 1, "covariates": ["g1", "g2"]}, "no room"),
        ({"covariates": ["G1"]}, "Did you mean 'g1'"),
        ({"quantile": 0.9}, "needs loss='quantile'"),
        ({"loss": "absolute", "ridge": 0.1}, "needs the squared loss"),
        ({"bounds": (1, 2), "max_features": 2, "alpha": 1.0}, "No fit meets the constraints"),
    ],
)
def test_a_faulty_setting_is_refused(cohort, settings, message):
    with pytest.raises(pm.InputError, match=message):
        pm.ConcaveRegression(**settings).fit(*cohort[:2])


@pytest.mark.parametrize("value", [np.nan, np.inf, "<0.5"])
def test_an_unusable_outcome_is_refused_with_its_row(cohort, value):
    y = cohort[1].astype(object)
    y[5] = value
    with pytest.raises(pm.InputError, match="in row 5"):
        pm.ConcaveRegression().fit(cohort[0], y)
