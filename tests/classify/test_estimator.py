"""The estimator's contract, invariances, panel size and probabilities."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import parsimo as pm
from parsimo import InputError, IntegrativeLDA
from parsimo.datasets import make_classes
from parsimo.models.lda.shrunk import group_weights
from tests.classify.oracle import classes


@pytest.fixture(scope="module")
def three():
    X, y = classes(n_classes=3, n=45)
    return X, y, IntegrativeLDA().fit(X, y)


@parametrize_with_checks([IntegrativeLDA(shrinkage=0.5, robust=True, cv=2)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_works_in_pipelines_and_searches():
    X, y = classes(shift=2)
    pipeline = make_pipeline(StandardScaler(), IntegrativeLDA(shrinkage=1, cv=2))
    search = GridSearchCV(pipeline, {"integrativelda__max_features": [1, 6]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.9


def test_finds_the_papers_signals_and_nears_the_bayes_error():
    cohort = make_classes(n_samples=100, random_state=1)
    model = IntegrativeLDA().fit(cohort.X, cohort.y)
    assert np.isin(cohort.X.columns[cohort.coef != 0], model.selected_).sum() >= 14
    assert cohort.error_rate(model.coef_, model.intercept_) < cohort.bayes_error + 0.015


def test_decisions_are_linear_in_the_inputs_units(three):
    X, _, model = three
    np.testing.assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_)
    assert list(model.selected_) == list(X.columns[model.coef_.any(axis=0)])
    assert sorted(model.summary().table["feature"]) == sorted(model.selected_)


def test_nothing_depends_on_units_block_order_or_class_names(three):
    X, y, model = three
    units = np.geomspace(1e-6, 1e6, X.shape[1]) * (-1) ** np.arange(X.shape[1])
    changed = ((X + 1000) * units).iloc[:, np.r_[12:24, :12]]
    other = IntegrativeLDA().fit(changed, np.array(["z", "a", "m"])[y])
    assert set(other.selected_) == set(model.selected_)
    found = other.predict_proba(changed)[:, [2, 0, 1]]
    np.testing.assert_allclose(found, model.predict_proba(X), atol=2e-3)


def test_the_order_of_blocks_changes_no_digit(three):
    X, y, model = three
    other = IntegrativeLDA().fit(X.iloc[:, np.r_[12:24, :12]], y)
    for new in (X, X.mask(np.eye(*X.shape, dtype=bool))):
        np.testing.assert_allclose(other.predict_proba(new), model.predict_proba(new), atol=1e-10)


def test_one_patient_with_other_columns_gets_the_same_answer(three):
    X, _, model = three
    patient = X.iloc[[7], ::-1].assign(extra="text")
    np.testing.assert_allclose(model.predict_proba(patient), model.predict_proba(X)[[7]])
    np.testing.assert_allclose(model.predict_proba(X[model.selected_]), model.predict_proba(X))
    with pytest.raises(InputError, match=model.selected_[0]):
        model.predict(X.drop(columns=model.selected_[0]))


def test_a_constant_column_changes_nothing_but_the_notes(three):
    X, y, model = three
    other = IntegrativeLDA().fit(X.assign(a__flat=0.1), y)
    np.testing.assert_allclose(other.coef_, np.c_[model.coef_, np.zeros(3)], atol=1e-9)
    assert other.notes_ == ["Set aside 1 constant column: 'a__flat'."]


def test_the_tuned_settings_reproduce_the_fit(three):
    X, y, model = three
    chosen = model.tuning_[model.tuning_["chosen"]].iloc[0]
    assert chosen["alpha"] == pytest.approx(model.alpha_)
    fixed = IntegrativeLDA(**chosen[["alpha", "group_ratio", "shrinkage"]]).fit(X, y)
    np.testing.assert_allclose(fixed.directions_, model.directions_, atol=1e-5)
    assert list(model._frozen().fit(X, y).selected_) == list(model.selected_)


def test_saved_model_predicts_alike(three, tmp_path):
    X, _, model = three
    model.save(tmp_path / "model.parsimo")
    gappy = X.mask(np.random.default_rng(0).random(X.shape) < 0.5)
    loaded = pm.load(tmp_path / "model.parsimo")
    np.testing.assert_array_equal(loaded.predict_proba(gappy), model.predict_proba(gappy))
    assert repr(loaded.summary()) == repr(model.summary())


def test_contributions_add_up_to_the_log_odds(three):
    X, _, model = three
    top = np.sort(model.decision_function(X), axis=1)
    np.testing.assert_allclose(model.block_contributions(X).sum(axis=1), top[:, -1] - top[:, -2])
    assert model.block_shares_["share"].sum() == pytest.approx(1)


def test_scores_separate_the_classes_in_order(three):
    X, y, model = three
    between = pd.DataFrame(model.transform(X)).groupby(y).mean().var()
    assert between[0] > between[1] > 0


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_panel_holds_the_signals_and_needs_nothing_else(size):
    X, y = classes(n=200, p=40, shift=0.9)
    model = IntegrativeLDA(max_features=size).fit(X, y)
    assert size - 1 <= len(model.selected_) <= size
    assert all(name[3:] in ("g0", "g1", "g2") for name in model.selected_)
    assert set(np.concatenate([X.columns[r.columns] for r in model.rules_])) == set(model.selected_)


def test_an_easy_problem_gets_a_small_model():
    X, y = classes(p=50)
    X["a__g9"] += 10 * y
    assert list(IntegrativeLDA().fit(X, y).selected_) == ["a__g9"]


def test_a_column_that_only_cancels_noise_is_found():
    X, y = classes(n=300, blocks="a", shift=0)
    X["a__g0"] = 3 * X["a__g1"] + X["a__g0"] + 2 * y
    assert {"a__g0", "a__g1"} <= set(IntegrativeLDA().fit(X, y).selected_)


def test_probabilities_are_calibrated_with_unequal_classes():
    X, y = classes(n=12_000, p=40, shift=0.6)
    kept = (y == 0) | (np.arange(len(y)) % 8 == 1)
    X, y = X[kept], y[kept]
    chances = IntegrativeLDA().fit(X[:300], y[:300]).predict_proba(X[300:])[:, 1]
    bins = np.digitize(chances, [0.05, 0.2, 0.5])
    table = pd.DataFrame({"said": chances, "seen": y[300:]}).groupby(bins).mean()
    np.testing.assert_allclose(table["said"], table["seen"], atol=0.08)


def test_priors_shift_the_log_odds_and_nothing_else():
    X, y = classes()
    labels = np.array(["control", "case"])[y]
    plain = IntegrativeLDA(shrinkage=1).fit(X, labels)
    rare = clone(plain).set_params(priors={"control": 0.9, "case": 0.1}).fit(X, labels)
    np.testing.assert_allclose(rare.decision_function(X) - plain.decision_function(X), np.log(9))


def test_noise_gives_chance_accuracy_and_timid_probabilities():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((260, 1000)), np.arange(260) % 2
    model = IntegrativeLDA(shrinkage=1)
    assert abs(cross_val_score(model, X[:200], y[:200], cv=3).mean() - 0.5) < 0.12
    model.fit(X[:60], y[:60])
    assert np.abs(model.predict_proba(X[60:]) - 0.5).mean() < 0.1
    assert any("may all be noise" in note for note in model.notes_)


def test_large_and_small_groups_enter_about_as_readily_on_noise():
    sizes = np.r_[np.ones(100, int), np.full(10, 20)]
    norms = np.sqrt(np.random.default_rng(0).chisquare(sizes, (2000, 110)))
    first = (norms / group_weights(sizes, rank=1)).argmax(axis=1)
    assert 0.04 < np.mean(first >= 100) < 0.25


def test_rows_of_one_group_share_a_fold():
    X, y = classes(n=20, p=100, shift=0)
    rows = np.repeat(np.arange(20), 4)
    model = IntegrativeLDA(shrinkage=1)
    leaky = clone(model).fit(X.to_numpy()[rows], y[rows]).rules_[0].separation
    assert model.fit(X.to_numpy()[rows], y[rows], groups=rows).rules_[0].separation < leaky / 2


def test_too_large_an_alpha_predicts_the_priors():
    X, y = classes(n=45)
    model = IntegrativeLDA(alpha=100).fit(X, y)
    assert len(model.selected_) == 0
    np.testing.assert_allclose(model.predict_proba(X), np.tile([23 / 45, 22 / 45], (45, 1)))
    assert "Nothing was selected" in repr(model.summary())
