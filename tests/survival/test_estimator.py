"""What the tuned estimator selects and predicts, and what leaves that unchanged."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import parsimo as pm
from parsimo import ParsimoWarning, PartlyLinearAFT
from parsimo.datasets.survival import make_survival
from parsimo.models.aft.cohort import Cohort
from parsimo.models.aft.concordance import harrell_concordance

pytestmark = pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")

TIMES = [0.3, 1.0, 3.0]


def test_finds_the_true_genes_and_nears_the_true_model(model, fresh):
    assert np.count_nonzero(fresh.coef[model.selected_]) >= 5
    assert model.genes_supported_
    assert model.score(fresh.X, fresh.y) > harrell_concordance(fresh.y, -fresh.location) - 0.04


def test_recovers_a_curve_and_tells_an_inert_term_from_it(model):
    curve = model.clinical_effect("age")
    truth = -np.sin(np.pi * (curve["age"] - 55) / 25)
    assert np.corrcoef(np.log(curve["time_ratio"]), truth)[0, 1] > 0.9
    terms = model.terms_.set_index("term")
    assert terms["kl_ratio"].idxmin() == "albumin"
    assert terms.loc["albumin", "z"] < 2 < terms.loc["age", "z"]


@pytest.mark.parametrize(
    ("settings", "with_limits"),
    [({"clinical_ridge": 5.0, "unshrunk": ["stage"]}, {"stage"}), ({"loss": "stute"}, set())],
)
def test_every_term_has_a_time_ratio_but_not_always_limits(cohort, settings, with_limits):
    model = PartlyLinearAFT(cohort.clinical, max_features=0, **settings).fit(cohort.X, cohort.y)
    curves = {term: model.clinical_effect(term) for term in cohort.clinical}
    assert all(curve["time_ratio"].gt(0).all() for curve in curves.values())
    assert {term for term, curve in curves.items() if curve["lower"].notna().any()} == with_limits


def test_an_interaction_is_fitted_on_request():
    cohort = make_survival(500, 26, interaction=1.5)
    model = PartlyLinearAFT(cohort.clinical, interactions=["age:bmi", ("albumin", "stage")])
    terms = model.fit(cohort.X, cohort.y).terms_.set_index("term")
    assert terms.loc["albumin:stage", "z"] < 2 < terms.loc["age:bmi", "z"]


def test_predictions_agree_with_each_other_and_with_the_truth(model, fresh):
    X, grid = fresh.X[:20], np.linspace(0, 4, 4001)
    curves, median = model.predict_survival(X, grid), model.predict(X)
    assert (curves[:, 0] == 1).all()
    assert (np.diff(curves) <= 0).all()
    np.testing.assert_allclose(model.predict_risk(X), -np.log(median))
    assert (np.diag(model.predict_survival(X, median * 0.999)) > 0.5).all()
    assert (np.diag(model.predict_survival(X, median * 1.001)) <= 0.5).all()
    areas = np.trapezoid(curves, grid)
    np.testing.assert_allclose(model.predict_restricted_mean(X, 4), areas, atol=1e-3)
    assert np.mean(np.log(model.predict(fresh.X)) - fresh.location) == pytest.approx(0, abs=0.2)


def test_shifting_the_inputs_changes_no_curve(cohort, model):
    shifted = cohort.X.copy()
    shifted["age"] += 1000
    shifted[cohort.coef.index] += 10
    curves = clone(model).fit(shifted, cohort.y).predict_survival(shifted, TIMES)
    np.testing.assert_allclose(curves, model.predict_survival(cohort.X, TIMES), atol=1e-8)


@pytest.mark.parametrize("loss", ["loglogistic", "stute"])
def test_units_and_row_order_change_nothing(cohort, loss):
    rng, folds = np.random.default_rng(0), np.arange(200) % 5
    before = PartlyLinearAFT(cohort.clinical, loss=loss, cv=folds).fit(cohort.X, cohort.y)
    order, X = rng.permutation(200), cohort.X.copy()
    numeric = X.columns.drop("stage")
    X[numeric] *= 10 ** rng.uniform(-3, 3, len(numeric))
    days = pm.survival(cohort.y["time"] * 365, cohort.y["event"])
    after = clone(before).set_params(cv=folds[order]).fit(X.iloc[order], days[order])
    assert after.selected_.tolist() == before.selected_.tolist()
    np.testing.assert_allclose(after.predict(X), 365 * before.predict(cohort.X), rtol=1e-5)


@pytest.mark.parametrize("penalty", ["auto", "elastic_net", "lasso", "adaptive"])
@pytest.mark.parametrize("cap", [1, 4])
def test_max_features_is_kept_and_spent_on_true_genes(cohort, penalty, cap):
    model = PartlyLinearAFT(cohort.clinical, penalty=penalty, max_features=cap)
    model.fit(cohort.X, cohort.y)
    assert len(model.selected_) == cap
    assert cohort.coef[model.selected_].all()


def test_noise_genes_are_exploratory_at_most():
    listed = 0
    for seed in range(6):
        cohort = make_survival(100, 300, signal=0, random_state=seed)
        summary = PartlyLinearAFT(cohort.clinical).fit(cohort.X, cohort.y).summary()
        assert (summary.table["status"] == "exploratory").all()
        assert ("not shown to add anything" in str(summary)) == (len(summary.table) > 0)
        listed += len(summary.table)
    assert listed


@pytest.mark.parametrize("loss", ["loglogistic", "stute"])
def test_a_fold_learns_nothing_from_its_held_out_rows(cohort, loss, monkeypatch):
    """Spoil the rows that the first fold holds out, and watch that fold's final fit."""
    seen, solve = [], Cohort.solve
    monkeypatch.setattr(Cohort, "solve", lambda *a: seen.append(solve(*a)) or seen[-1])
    rng, folds = np.random.default_rng(0), np.arange(200) % 5
    X = cohort.X.mask(rng.random(cohort.X.shape) < 0.05)
    model = PartlyLinearAFT(cohort.clinical, loss=loss, penalty="adaptive", cv=folds)
    model.set_params(alpha=0.01, initial_alpha=0.05, clinical_ridge=0.01).fit(X, cohort.y)
    before, y = seen[-1][0], cohort.y.copy()
    X.loc[folds == 0, X.columns.drop("stage")] *= 3
    y["time"][folds == 0] *= 5
    model.fit(X, y)
    np.testing.assert_allclose(seen[-1][0].coef, before.coef, atol=1e-6)
    np.testing.assert_allclose(seen[-1][0].clinical_coef, before.clinical_coef, atol=1e-6)


def test_folds_shared_among_threads_give_the_very_same_model(cohort, model, monkeypatch):
    monkeypatch.setattr("parsimo.models.aft.cohort._SHARED_CELLS", 0)
    shared = clone(model).set_params(n_jobs=2).fit(cohort.X, cohort.y)
    np.testing.assert_array_equal(shared.coef_, model.coef_)
    assert shared.tuning_.equals(model.tuning_)


def test_leaving_a_hopeless_elastic_net_early_changes_no_choice(monkeypatch):
    cohort = make_survival(500, 1500, signal=1.5)
    quick = PartlyLinearAFT(cohort.clinical).fit(cohort.X, cohort.y)
    monkeypatch.setattr("parsimo.models.aft.search._FEW_GENES", np.inf)
    thorough = PartlyLinearAFT(cohort.clinical).fit(cohort.X, cohort.y)
    np.testing.assert_array_equal(quick.coef_, thorough.coef_)
    sooner, later = (
        m.candidates_.set_index("penalty").loc["elastic_net"] for m in (quick, thorough)
    )
    assert sooner["alpha"] > later["alpha"]


def test_repeated_rows_in_groups_do_not_make_noise_convincing():
    cohort = make_survival(50, 200, signal=0)
    rows = np.repeat(np.arange(50), 3)
    X, y = cohort.X.iloc[rows, 4:], cohort.y[rows]
    assert PartlyLinearAFT(penalty="lasso").fit(X, y).genes_supported_
    assert not PartlyLinearAFT(penalty="lasso").fit(X, y, groups=rows).genes_supported_


def test_stute_warns_when_the_study_ends_early():
    cohort = make_survival(200, 26, censoring="administrative", censored=0.7)
    with pytest.warns(ParsimoWarning, match="weights sum to only 0.[3-6]"):
        PartlyLinearAFT(cohort.clinical, loss="stute").fit(cohort.X, cohort.y)


def test_frozen_settings_reproduce_the_fit(cohort, model):
    np.testing.assert_allclose(
        model._frozen().fit(cohort.X, cohort.y).coef_, model.coef_, atol=0.01
    )


def test_a_saved_model_predicts_and_reads_the_same(cohort, model, tmp_path):
    model.save(tmp_path / "model.parsimo")
    loaded = pm.load(tmp_path / "model.parsimo")
    expected = model.predict_table(cohort.X, TIMES)
    pd.testing.assert_frame_equal(loaded.predict_table(cohort.X, TIMES), expected)
    assert str(loaded.summary()) == str(model.summary())


def test_arrays_and_polars_give_the_same_model(cohort, model):
    coded = cohort.X.assign(stage=cohort.X["stage"].str.len()).to_numpy()
    by_position = PartlyLinearAFT(range(4), categorical=[3]).fit(coded, cohort.y)
    assert cohort.X.columns[by_position.selected_].tolist() == model.selected_.tolist()
    np.testing.assert_allclose(by_position.predict(coded), model.predict(cohort.X), rtol=1e-6)
    np.testing.assert_allclose(model.predict(pl.from_pandas(cohort.X)), model.predict(cohort.X))


def test_works_inside_scikit_learns_tools(cohort):
    genes = cohort.X[cohort.coef.index]
    pipeline = make_pipeline(StandardScaler(), PartlyLinearAFT(penalty="lasso"))
    assert cross_validate(pipeline, genes, cohort.y, cv=3)["test_score"].min() > 0.6
    search = GridSearchCV(PartlyLinearAFT(cohort.clinical, cv=None), {"alpha": [0.05, 5.0]}, cv=3)
    assert search.fit(cohort.X, cohort.y).best_params_ == {"alpha": 0.05}


class WithNumericOutcome(PartlyLinearAFT):
    """Reads the plain ``y`` of scikit-learn's checks as uncensored times."""

    def fit(self, X, y, groups=None):
        return super().fit(X, as_times(y), groups)

    def score(self, X, y):
        return super().score(X, as_times(y))


def as_times(y):
    if y is None:
        return y
    y = np.ravel(y).real.astype(float)
    return pm.survival(np.exp(np.tanh(y)) + np.linspace(0, 1, len(y)), np.ones(len(y)))


@pytest.mark.parametrize(
    ("estimator", "check"),
    list(estimator_checks_generator(WithNumericOutcome(alpha=0.05, cv=None))),
    ids=lambda value: getattr(getattr(value, "func", None), "__name__", ""),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
