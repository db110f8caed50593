"""The treatment rule as scikit-learn and users meet it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import parsimo as pm
from parsimo.datasets.subgroups import make_trial

STUDY = make_trial(400, effect=2)
X, Y = STUDY.X, STUDY.y
OUTCOME, ARM = Y["outcome"], Y["treatment"]


@pytest.fixture(scope="module")
def model():
    return pm.TreatmentRule(outcome_model=Ridge(), costs={"treated": 0.1}).fit(X, Y)


class OnPlainTargets(pm.TreatmentRule):
    """Makes a trial of the plain ``y`` that scikit-learn's checks pass."""

    def fit(self, X, y, groups=None):
        return super().fit(X, self._as_trial(y), groups)

    def score(self, X, y):
        return super().score(X, self._as_trial(y))

    @staticmethod
    def _as_trial(y):
        return y if y is None else pm.trial(y := np.asarray(y), np.arange(len(y)) % 2)


@pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")
@pytest.mark.filterwarnings("ignore:Casting complex")
@parametrize_with_checks([OnPlainTargets(intervals=False, alpha=0.05, cv=2, significance=1.0)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_cross_validate_and_search():
    numbers = pd.get_dummies(X).to_numpy(float)
    pipeline = make_pipeline(SimpleImputer(), pm.TreatmentRule(intervals=False, cv=3))
    values = cross_validate(pipeline, numbers, Y, cv=2)["test_score"]
    assert values.mean() > STUDY.merit.mean().max() + 0.3
    search = GridSearchCV(pipeline, {"treatmentrule__alpha": [100.0, 0.03]}, cv=2).fit(numbers, Y)
    assert search.best_params_ == {"treatmentrule__alpha": 0.03}
    assert pm.evaluate(pipeline, numbers, Y, cv=2).beats_baseline


@pytest.mark.parametrize("cv", [KFold(3), np.arange(400) % 2, np.arange(400) % 3])
def test_given_folds(cv):
    assert pm.TreatmentRule(cv=cv).fit(X, Y).subgroups_confirmed_


def test_saved_and_pickled_rules_predict_alike(model, tmp_path):
    model.save(tmp_path / "rule.parsimo")
    for copy in (pm.load(tmp_path / "rule.parsimo"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))
        assert str(copy.summary()) == str(model.summary())


def test_prediction_needs_only_the_selected_columns_in_any_order(model):
    one = X.loc[[7], model.selected_[::-1]].assign(extra=1.0)
    assert model.decision_function(one) == pytest.approx(model.decision_function(X)[7])
    table = pl.DataFrame({name: X[name].tolist() for name in model.selected_})
    np.testing.assert_array_equal(model.predict(table), model.predict(X))
    with pytest.raises(pm.InputError, match="'Ca'"):
        model.predict(X.drop(columns="Ca"))
    with pytest.raises(pm.InputError, match=r"'site'.*'moon'"):
        model.predict(one.assign(site="moon"))


def test_score_needs_every_arm(model):
    with pytest.raises(pm.InputError, match="shuffle"):
        model.score(X[ARM == "treated"], Y[ARM == "treated"])


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (OUTCOME, {}, "parsimo.trial"),
        (Y[:-1], {}, "400 rows"),
        (pm.trial(OUTCOME, ["a"] * 400), {}, r"arms found are \['a'\]"),
        (pm.trial(OUTCOME, ["a", "b"] * 199 + ["c"] * 2), {}, "only 2 people in arm 'c'"),
        (pm.trial(OUTCOME, np.arange(400)), {}, "dose"),
        (pm.trial(np.ones(400), ARM), {}, "is 1 for everyone"),
        (pm.trial(abs(OUTCOME), ARM, np.zeros(400)), {}, "0 events"),
        (pm.trial(abs(OUTCOME), ARM, np.ones(400)), {"horizon": 99}, "longest follow-up"),
        (pm.trial(OUTCOME, np.arange(400) % 3), {"method": "published"}, "two arms"),
        (Y, {"horizon": 1}, "time to an event"),
        (Y, {"costs": {"drug": 1}}, "'drug'.*'control', 'treated'"),
        (Y, {"costs": {"treated": np.nan}}, "finite"),
        (Y, {"interactions": ["A", "B"]}, "pairs"),
        (Y, {"interactions": [("A", "Cb")]}, "no column 'Cb'"),
        (Y, {"higher_is_better": "no"}, "True or False"),
        (Y, {"method": "rowsi"}, "'published'"),
        (Y, {"alpha": -1}, "alpha must be a finite number above 0"),
        (Y, {"max_features": 1.5}, "whole number"),
        (Y, {"propensity_model": Ridge()}, "predict_proba"),
        (Y, {"outcome_model": LogisticRegression()}, "regressor"),
        (Y, {"cv": ShuffleSplit(3)}, "exactly once"),
    ],
)
def test_mistakes_are_named(y, settings, message):
    with pytest.raises(pm.InputError, match=message):
        pm.TreatmentRule(**settings).fit(X, y)


@pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")
@pytest.mark.parametrize("seed", range(12))
def test_small_awkward_studies_give_a_finite_answer(seed):
    rng = np.random.default_rng(seed)
    n_arms, method = (2, "published") if seed >= 9 else (rng.integers(2, 5), "doubly_robust")
    n = n_arms * rng.integers(6, 12)
    table = pd.DataFrame(rng.integers(3, size=(n, rng.choice([1, 4, 80]))))
    table = table.mask(rng.random(table.shape) < 0.2).assign(rare=np.arange(n) == 0)
    table["kind"] = rng.choice(list("abcdefg"), n)
    outcome = [rng.standard_cauchy(n), np.arange(n) < 2, 1 + np.arange(n) // 4][seed % 3]
    y = pm.trial(outcome, np.arange(n) % n_arms, np.arange(n) % 5 > 0 if seed % 3 == 2 else None)
    rule = pm.TreatmentRule(method=method, n_bootstrap=20, cv=3).fit(table, y)
    assert np.isfinite(rule.decision_function(table, exploratory=True)).all()
    assert 0 < rule.heterogeneity_pvalue_ <= 1
    assert rule.rule_.splitlines()[0] in str(rule.summary())


@pytest.mark.parametrize("method", ["doubly_robust", "published"])
@pytest.mark.parametrize("column", [np.ones(400), np.arange(400) % 3])
def test_a_lone_useless_covariate_gives_one_arm_to_all(method, column):
    y = pm.trial(ARM == "treated", ARM)
    rule = pm.TreatmentRule(method=method, n_bootstrap=20, cv=2).fit(column[:, None], y)
    assert rule.rule_ == "Give arm 'treated' to everyone."


def test_the_published_method_keeps_max_features():
    for alpha in (None, 1e-4):
        rule = pm.TreatmentRule(method="published", alpha=alpha, max_features=2, intervals=False)
        assert len(rule.fit(X, pm.trial(OUTCOME > 1, ARM)).selected_) in (1, 2)


def test_four_arms_in_file_order_are_shared_out_over_the_folds():
    y = pm.trial(OUTCOME, np.repeat(list("abcd"), [180, 180, 20, 20]))
    result = pm.evaluate(pm.TreatmentRule(intervals=False), X, y, cv=2, baselines=False)
    counts = result.predictions.groupby(["fold", "treatment"]).size()
    assert counts.tolist() == [90, 90, 10, 10] * 2
    assert np.isfinite(result.score)
