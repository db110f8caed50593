import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import parsimo as pm
from parsimo.models.scca.graphs import chain_edges
from tests.associate.oracle import f1


def quick(**settings):
    return pm.MultiTaskSCCA(**{"diagnosis": "diagnosis", "n_permutations": 0} | settings)


def test_it_finds_each_diagnosis_s_features_and_no_decoy(cohort, model):
    assert model.classes_.tolist() == ["A", "B", "C"]
    assert f1(model.x_weights_[:, :2], cohort.x_weights[:, :2]) > 0.8
    assert f1(model.y_weights_[:, :2], cohort.y_weights[:, :2]) > 0.8
    assert not model.x_weights_[cohort.decoys.ravel(), :2].any()
    held_out = model.correlations(cohort.X[600:], cohort.y[600:])
    assert held_out[["A", "B"]].min() > 0.7
    assert abs(held_out["C"]) < 0.2


def test_weights_are_in_the_input_s_units_and_give_the_score(cohort, model):
    X, y = cohort.X[600:].read(), cohort.y[600:]
    by_hand = [
        np.corrcoef((X @ u)[y["diagnosis"] == c], (y.iloc[:, :-1] @ v)[y["diagnosis"] == c])[0, 1]
        for c, u, v in zip(model.classes_, model.x_weights_.T, model.y_weights_.T, strict=True)
    ]
    assert model.score(X, y) == pytest.approx(np.mean(by_hand))


def test_only_confirmed_pairs_make_a_feature_shared_or_specific(cohort, model):
    table = model.summary().table.set_index("feature")
    shared = cohort.X.columns[cohort.x_weights[:, :2].all(axis=1)]
    assert table.loc[table.index.intersection(shared), "scope"].eq("shared").mean() > 0.7
    only_c = table[(table[["coef_A", "coef_B"]] == 0).all(axis=1)]
    assert set(only_c["scope"]) == {"unconfirmed"}
    assert "no association found" in model.summary().facts["Diagnosis C"]


def test_units_offsets_row_order_and_labels_change_nothing(X, y):
    base = quick(feature_graph="chain").fit(X.read(), y)
    order = np.random.default_rng(0).permutation(600)
    moved = (y.iloc[:, :-1] * 1e3 + 1e7).assign(
        diagnosis=y["diagnosis"].map({"A": 3, "B": 2, "C": 1})
    )
    other = quick(feature_graph="chain").fit(X.read()[order] * 1e-3 + 500.0, moved.iloc[order])
    np.testing.assert_allclose(other.x_weights_[:, ::-1] * 1e-3, base.x_weights_, atol=1e-3)
    np.testing.assert_allclose(other.y_weights_[:, ::-1] * 1e3, base.y_weights_, atol=1e-3)


def test_the_largest_trait_weight_is_positive_whichever_way_the_traits_point(X, y, model):
    negated = quick().fit(X, (-y.iloc[:, :-1]).join(y["diagnosis"]))
    np.testing.assert_allclose(negated.y_weights_, model.y_weights_, atol=1e-4)
    np.testing.assert_allclose(negated.x_weights_, -model.x_weights_, atol=1e-4)
    assert (model.y_weights_.max(axis=0) > -model.y_weights_.min(axis=0)).all()


def test_rows_are_paired_by_id(X, y, model):
    np.testing.assert_array_equal(quick().fit(X, y[::-1]).x_weights_, model.x_weights_)
    with pytest.raises(pm.InputError, match="600 and 599"):
        quick().fit(X, y[1:])


def test_what_the_covariates_add_to_the_traits_is_taken_out(X, y):
    rng = np.random.default_rng(0)
    table = y.assign(age=rng.normal(70, 8, 600), site=rng.choice(["a", "b", "c"], 600))
    table.iloc[:40, 0] = np.nan
    confounded = table.copy()
    effects = np.column_stack([table["age"], table["site"] == "b"]) @ rng.normal(size=(2, 20))
    confounded.iloc[:, :20] += effects
    plain, other = (quick(covariates=["age", "site"]).fit(X, t) for t in (table, confounded))
    np.testing.assert_allclose(other.x_weights_, plain.x_weights_, atol=1e-4)
    for scores in other.transform(X, confounded):
        own = (y["diagnosis"] == "A").to_numpy()
        assert abs(np.corrcoef(scores[own, 0], table["age"][own])[0, 1]) < 1e-8


def test_ancestry_components_remove_a_false_association():
    cohort = pm.datasets.make_association(900, 1500, 16, correlation=0, stratification=1.0)
    X, y, new = cohort.X[:600], cohort.y[:600], (cohort.X[600:], cohort.y[600:])
    assert quick().fit(X, y).score(*new) > 0.4
    adjusted = quick(n_ancestry=2).fit(X, y)
    assert abs(adjusted.score(*new)) < 0.15
    first = adjusted.ancestry_.project(new[0].read(adjusted.ancestry_.markers))[:, 0]
    assert abs(np.corrcoef(first, cohort.population[600:])[0, 1]) > 0.9


def test_missing_calls_are_the_task_s_mean_and_are_counted():
    cohort = pm.datasets.make_association(300, 100, 16, missing=0.05)
    floats = pd.DataFrame(np.asarray(cohort.X, float), cohort.y.index)
    filled = floats.fillna(floats.groupby(cohort.y["diagnosis"]).transform("mean"))
    gappy = quick().fit(cohort.X.read(), cohort.y)
    np.testing.assert_allclose(
        gappy.x_weights_, quick().fit(filled, cohort.y).x_weights_, atol=1e-5
    )
    np.testing.assert_allclose(gappy.transform(floats), gappy.transform(cohort.X.read()))
    assert f"Filled {floats.isna().sum().sum():,} missing values" in " ".join(gappy.notes_)


def test_people_without_a_diagnosis_or_traits_are_set_aside(X, y):
    gappy = y.copy()
    gappy.iloc[:5, -1], gappy.iloc[5:9, :-1] = None, np.nan
    model = pm.MultiTaskSCCA("diagnosis").fit(X, gappy)
    np.testing.assert_allclose(model.x_weights_, quick().fit(X[9:], y[9:]).x_weights_, atol=1e-8)
    assert "Set aside 9 people" in model.notes_[0]


def test_constant_columns_get_zero_and_a_note(X, y):
    table = (
        X.to_frame().astype(float).assign(flat=0.1, only_in_a=(y["diagnosis"] == "A") * y["trait1"])
    )
    model = quick().fit(table, y.assign(level=0.3))
    assert not model.x_weights_[-2].any()
    assert not model.x_weights_[-1, 1:].any()
    assert not model.y_weights_[-1].any()
    assert [note.split()[-1] for note in model.notes_] == ["'flat'.", "'level'."]


@pytest.mark.parametrize("n_components", [1, 2])
def test_max_features_caps_the_panel_and_keeps_the_signal(cohort, X, y, n_components):
    model = quick(max_features=6 * n_components, n_components=n_components).fit(X, y)
    assert 0 < len(model.selected_) <= 6 * n_components
    assert model.correlations(cohort.X[600:], cohort.y[600:]).iloc[:2].min() > 0.55


def test_a_penalty_that_removes_everything_says_so(X, y):
    with pytest.warns(pm.ParsimoWarning, match="Nothing was selected"):
        model = pm.MultiTaskSCCA("diagnosis", alpha=50.0, n_components=2, max_features=3).fit(X, y)
    assert not len(model.selected_)
    assert model.summary().table.empty
    assert model.score(X, y) == 0
    assert (model.test_["p_value"] == 1).all()
    assert np.isfinite(model.predict_proba(X, y)).all()


def test_the_most_components_allowed_give_no_nan():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(5), 30)
    X = np.hstack([shares, shares]) + 0.01 * rng.standard_normal((30, 10))
    model = pm.MultiTaskSCCA(n_components=5).fit(X, shares)
    assert np.isfinite(np.hstack(model.transform(X, shares))).all()
    assert not model.y_weights_[:, -1].any()  # Shares that sum to 1 have four dimensions.
    with pytest.raises(pm.InputError, match=r"at most 5 .* traits"):
        pm.MultiTaskSCCA(n_components=25).fit(X, shares)


def test_tuning_picks_the_sparsest_penalty_near_the_best(X, y, model):
    tuned = quick(cv=3).fit(X, y)
    grid = tuned.tuning_
    best = grid.loc[grid["correlation"].idxmax()]
    near = grid[grid["correlation"] >= best["correlation"] - best["standard_error"]]
    assert grid.index[grid["chosen"]].tolist() == [near.index[0]]
    factors = near.iloc[0][["alpha_factor", "trait_alpha_factor"]].to_numpy(float)
    np.testing.assert_allclose(tuned.alphas_, model.alphas_ * factors[:, None])


def test_the_chain_follows_positions_and_breaks_between_chromosomes():
    places = pd.DataFrame({"chromosome": list("11212"), "position": [30, 10, 5, 20, 9]})
    assert chain_edges(5, places).tolist() == [[1, 3], [3, 0], [2, 4]]


def test_a_block_that_is_not_genotypes_has_no_order(X, y):
    table = X.to_frame() * 3
    forward, backward = quick().fit(table, y), quick().fit(table.iloc[:, ::-1], y)
    assert forward.alphas_[0, 2] == 0
    np.testing.assert_allclose(backward.x_weights_[::-1], forward.x_weights_, atol=1e-4)


def test_a_trait_graph_may_be_pairs_names_or_a_matrix(X, y):
    pairs = [(k, k + 1) for k in range(19)]
    named = [(f"trait{a + 1}", f"trait{b + 1}") for a, b in pairs]
    matrix = pd.DataFrame(np.eye(20, k=1), y.columns[:20], y.columns[:20]).iloc[::-1]
    expected = quick(trait_graph="chain").fit(X, y).y_weights_
    for graph in (pairs, named, np.eye(20, k=-1), matrix):
        np.testing.assert_array_equal(quick(trait_graph=graph).fit(X, y).y_weights_, expected)


def test_diagnoses_that_differ_only_in_correlation_are_told_apart():
    cohort = pm.datasets.make_association(1000, 100, 16, correlation=0.97, shift=0.0)
    model = pm.MultiTaskSCCA("diagnosis").fit(cohort.X[:600], cohort.y[:600])
    predicted = model.predict(cohort.X[600:], cohort.y[600:].drop(columns="diagnosis"))
    assert np.mean(predicted == cohort.y["diagnosis"][600:]) > 0.55


def test_chances_on_pure_noise_stay_near_the_shares():
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(size=(300, 50)),
        np.column_stack([rng.normal(size=(300, 400)), np.arange(300) % 2]),
    )
    chances = pm.MultiTaskSCCA(-1).fit(X[:150], y[:150]).predict_proba(X[150:], y[150:])
    assert np.abs(chances - 0.5).mean() < 0.15


def test_someone_with_no_trait_gets_the_training_shares(X, y, model):
    chances = model.predict_proba(X[:1], y.iloc[:1, :-1] * np.nan)
    np.testing.assert_allclose(chances[0], y["diagnosis"].value_counts(normalize=True).sort_index())


def test_a_saved_model_gives_the_same_answers(tmp_path, X, y):
    table = y.assign(site=["a", "b"] * 300)
    model = pm.MultiTaskSCCA("diagnosis", ["site"], n_ancestry=1, n_components=2).fit(X, table)
    model.save(tmp_path / "m.parsimo")
    loaded = pm.load(tmp_path / "m.parsimo")
    one = loaded.predict_proba(X[[7], ::-1], table.iloc[[7], ::-1].drop(columns="diagnosis"))
    np.testing.assert_allclose(one, model.predict_proba(X, table)[[7]])
    assert repr(loaded.summary()) == repr(model.summary())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"diagnosis": "diagnoses"}, "Did you mean 'diagnosis'"),
        ({"diagnosis": None}, "is not a number"),
        ({"covariates": ["trait1"], "traits": ["trait1"]}, "one role"),
        ({"alpha": -1}, "alpha must be"),
        ({"pooling": "all"}, "'within' or 'ova'"),
        ({"group_ratio": 0.9}, "may not exceed 1"),
        ({"max_features": 0}, "max_features must be"),
        ({"n_permutations": 20}, "at least 59"),
        ({"n_ancestry": 500}, "at most 220"),
        ({"trait_graph": [("trait1", "triat2")]}, "Did you mean 'trait2'"),
        ({"chromosomes": [1, 2]}, "each of the 220"),
    ],
)
def test_mistakes_are_named(X, y, settings, message):
    with pytest.raises(pm.InputError, match=message):
        quick(**settings).fit(X, y)


def test_a_diagnosis_too_rare_for_a_correlation_is_named(X, y):
    with pytest.raises(pm.InputError, match="only 2 samples with diagnosis 'rare'"):
        quick().fit(X, y.assign(diagnosis=["rare"] * 2 + ["common"] * 598))


def test_another_code_for_a_missing_call_is_refused(X, y):
    calls = X.read()
    calls[3, 4] = -1
    with pytest.raises(pm.InputError, match="-127"):
        quick().fit(calls, y)


def test_it_works_in_pipelines_searches_and_cross_validation(X, y):
    scores = cross_validate(quick(), X, y, cv=2, error_score="raise")["test_score"]
    assert scores.min() > 0.35
    pipeline = make_pipeline(StandardScaler(), quick())
    search = GridSearchCV(pipeline, {"multitaskscca__alpha": [0.4, 1.2]}, cv=2, error_score="raise")
    search.fit(X, y)
    assert search.best_params_ == {"multitaskscca__alpha": 0.4}
    assert search.transform(X).shape == (600, 3)
    with pytest.raises(pm.InputError, match=r"predict\(X, y=traits\).*best_estimator_"):
        search.predict(X)
    scaler, model = search.best_estimator_
    np.testing.assert_array_equal(
        search.best_estimator_.predict(X, y=y), model.predict(scaler.transform(X), y)
    )


def test_a_fold_with_none_of_the_fitted_diagnoses_is_not_scored_nan(X, y):
    is_last = (y["diagnosis"] == y["diagnosis"].iloc[-1]).to_numpy()
    model = quick().fit(X[~is_last], y[~is_last])
    with pytest.raises(pm.InputError, match="shuffle the folds"):
        model.score(X[is_last], y[is_last])


@pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_s_checks():
    results = check_estimator(pm.MultiTaskSCCA(n_permutations=19), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) > 40
