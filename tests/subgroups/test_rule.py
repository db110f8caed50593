"""What a treatment rule finds, and what must not change it."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import parsimo as pm
from parsimo.datasets.subgroups import make_trial

pytestmark = pytest.mark.filterwarnings("ignore:For .* followed to the horizon")


def fit(X, y, groups=None, **settings):
    return pm.TreatmentRule(**({"intervals": False} | settings)).fit(X, y, groups)


@pytest.fixture(scope="module")
def study():
    return make_trial(800, random_state=1)


@pytest.fixture(scope="module")
def model(study):
    return pm.TreatmentRule().fit(study.X, study.y)


@pytest.mark.parametrize(
    "design",
    [
        {"model": "continuous"},
        {"model": "binary"},
        {"model": "survival_a"},
        {"model": "survival_e"},
        {"shares": (1, 3)},
        {"shares": (1, 1, 1)},
        {"confounding": 0.7},
        {"n_noise": 400},
    ],
    ids=str,
)
def test_finds_the_modifiers_and_the_better_arm(design):
    train, new = make_trial(1500, **design), make_trial(2000, **design, random_state=1)
    rule = fit(train.X, train.y)
    assert rule.subgroup_found_
    assert set(train.modifiers) <= set(rule.selected_)
    assert len(rule.selected_) <= len(train.modifiers) + 3
    assert new.error(rule.predict(new.X)) < 0.1


@pytest.mark.parametrize(
    "design", [{"shift": 1.0}, {"shares": (1, 1, 1, 1)}, {"model": "survival_e"}], ids=str
)
def test_null_trials_rarely_show_a_subgroup(design):
    trials = (make_trial(200, effect=0, random_state=seed, **design) for seed in range(12))
    pvalues = [fit(each.X, each.y, alpha=1.0).heterogeneity_pvalue_ for each in trials]
    assert np.sum(np.less_equal(pvalues, 0.05)) <= 3  # Four or more has a chance of 0.2%.
    assert np.mean(pvalues) > 0.3


def test_without_evidence_everyone_gets_the_better_arm():
    study = make_trial(400, effect=0, shift=0.7)
    rule = fit(study.X, study.y, alpha=0.002)
    assert not rule.subgroup_found_
    assert len(rule.selected_) == 0
    assert rule.rule_ == "Give arm 'treated' to everyone."
    assert set(rule.predict(study.X)) == {"treated"}
    assert set(rule.predict(study.X, exploratory=True)) == {"control", "treated"}
    assert re.search("No subgroup was shown(.|\n)*Exploratory rule", str(rule.summary()))


def test_effects_cover_the_truth(model):
    new = make_trial(20_000, random_state=9)
    benefit = (new.merit["treated"] - new.merit["control"]).to_numpy()
    treated = model.predict(new.X) == "treated"
    truth = [
        benefit.mean(),
        -benefit[~treated].mean(),
        benefit[treated].mean(),
        np.mean(benefit * treated),
        np.mean(-benefit * ~treated),
    ]
    assert model.effects_["kind"].tolist() == ["overall", "subgroup", "subgroup", "gain", "gain"]
    assert ((model.effects_["lower"] < truth) & (truth < model.effects_["upper"])).all()
    assert model.subgroups_confirmed_
    assert model.score(new.X, new.y) == pytest.approx(
        new.merit["control"].mean() + truth[3], abs=0.05
    )


def test_shifting_and_rescaling_the_outcome_changes_nothing(study, model):
    other = pm.TreatmentRule().fit(
        study.X, pm.trial(7 * study.y["outcome"] + 1e4, study.y["treatment"])
    )
    assert other.heterogeneity_pvalue_ == model.heterogeneity_pvalue_
    np.testing.assert_allclose(
        other.decision_function(study.X), 7 * model.decision_function(study.X), atol=1e-6
    )
    np.testing.assert_allclose(other.effects_["lower"], 7 * model.effects_["lower"])


def test_lower_is_better_mirrors_the_outcome(study, model):
    other = pm.TreatmentRule(False).fit(
        study.X, pm.trial(-study.y["outcome"], study.y["treatment"])
    )
    assert other.rule_ == model.rule_
    assert other.subgroups_confirmed_
    assert "lower is better" in str(other.summary())
    np.testing.assert_allclose(other.effects_["lower"], -model.effects_["upper"])


def test_the_unit_and_the_direction_of_time():
    study = make_trial(400, "survival_c")
    y = study.y
    years = fit(study.X, y)
    days = fit(
        study.X, pm.trial(365 * y["outcome"], y["treatment"], y["event"]), higher_is_better=False
    )
    assert days.horizon_ == pytest.approx(365 * np.quantile(y["outcome"], 0.75))
    np.testing.assert_allclose(
        days.decision_function(study.X), -365 * years.decision_function(study.X), atol=1e-5
    )


@pytest.mark.parametrize(
    ("design", "labels"),
    [({}, [True, False]), ({"model": "survival_b"}, [9, -1]), ({"shares": (1, 2, 1)}, list("zab"))],
)
def test_relabelling_the_arms_gives_the_same_real_treatment(design, labels):
    study = make_trial(400, **design)
    names, y = dict(zip(study.merit, labels, strict=True)), study.y
    event = y["event"] if "event" in y.dtype.names else None
    relabelled = pm.trial(y["outcome"], [names[arm] for arm in y["treatment"]], event)
    first, second = fit(study.X, y), fit(study.X, relabelled)
    assert first.subgroup_found_
    assert [names[arm] for arm in first.predict(study.X)] == second.predict(study.X).tolist()
    assert first.score(study.X, y) == second.score(study.X, relabelled)


def test_units_and_the_order_of_levels_change_nothing(study, model):
    X = study.X.assign(
        Ca=1e6 - 50 * study.X["Ca"],
        A=10 * study.X["A"] + 1,
        a=study.X["a"].cat.reorder_categories([3, 2, 1, 0]),
        site=study.X["site"].astype(str),
    )
    np.testing.assert_allclose(
        fit(X, study.y).decision_function(X), model.decision_function(study.X), atol=1e-3
    )


def test_a_cost_is_a_deduction_from_the_outcome(study, model):
    costly = fit(study.X, study.y, costs={"treated": 0.8})
    assert np.mean(costly.predict(study.X) == "treated") < np.mean(
        model.predict(study.X) == "treated"
    )
    assert costly.effects_["estimate"][0] == pytest.approx(model.effects_["estimate"][0] - 0.8)
    prohibitive = fit(study.X, study.y, costs={"control": 50})
    assert prohibitive.rule_ == "Give arm 'treated' to everyone."
    assert "The effect varies" in str(prohibitive.summary())


def test_the_words_give_the_rules_score(study, model):
    constant, *lines = model.rule_.split("score = ")[1].split("\n    ")
    score = np.full(len(study.X), float(constant))
    for line in lines:
        sign, size, joint, name, *rest = line.split()
        value = study.X[name]
        if joint == "if":
            value = value.astype(str).isin(re.findall(r"\w+", " ".join(rest)))
        score += float(sign + size) * value.to_numpy(float)
    assert "a is in {2, 3}" in model.rule_
    assert model.rule_.startswith("Give arm 'treated' if the score is above 0")
    np.testing.assert_allclose(score, model.decision_function(study.X), atol=2e-3)


def test_a_rule_on_one_covariate_is_a_sentence():
    rng = np.random.default_rng(0)
    age, arm = rng.uniform(20, 80, 900), rng.integers(3, size=900)
    outcome = np.choose(arm, [40 - age, 0 * age, age - 60]) + rng.normal(size=900)
    rule = fit(pd.DataFrame({"age": age}), pm.trial(outcome, arm)).rule_
    pattern = (
        r"Give arm '0' if age is at most (.*); arm '1' if age is above \1 and at most (.*); "
        r"arm '2' if age is above \2\."
    )
    np.testing.assert_allclose(
        np.array(re.fullmatch(pattern, rule).groups(), float), [40, 60], atol=1
    )

    y = pm.trial((age > 50) == (arm > 0), arm > 0)
    assert fit(pd.DataFrame({"sex": 1 + (age > 50)}), y).rule_ == (
        "Give arm 'False' if sex is 1; arm 'True' if sex is 2."
    )
    bands = pd.DataFrame({"band": (age // 10).astype(int)})
    assert "'True' if band is in {5, 6, 7}" in fit(bands, y, ordinal=["band"]).rule_


def test_products_find_what_no_sum_can():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["u", "v", "w"])
    X["sex"] = rng.choice(["f", "m"], 500)
    arm, benefit = rng.integers(2, size=500), X["u"] * X["v"]
    y = pm.trial(arm * benefit + rng.normal(0, 0.3, 500), arm)
    for interactions in ([("v", "u")], "all"):
        rule = fit(X, y, interactions=interactions)
        assert "u * v" in rule.rule_
        assert np.mean(rule.predict(X[rule.selected_]) == (benefit > 0)) > 0.85
    assert len(fit(X, y, interactions="all", max_features=1).selected_) <= 1


@pytest.mark.parametrize("cap", [1, 2])
@pytest.mark.parametrize("name", ["continuous", "survival_e"])
def test_max_features_is_used_and_kept(name, cap):
    study = make_trial(800, name)
    rule = fit(study.X, study.y, max_features=cap)
    assert len(rule.selected_) == cap
    assert set(rule.selected_) <= set(study.modifiers)


def test_gaps_and_constant_columns(study):
    X = study.X.mask(np.random.default_rng(0).random(study.X.shape) < 0.1)
    rule = fit(X, study.y)
    padded = fit(X.assign(zero=0.1, empty=np.nan), study.y)
    assert set(study.modifiers) <= set(rule.selected_)
    assert re.search("constant columns: 'zero', 'empty'.*Filled", " ".join(padded.notes_))
    np.testing.assert_allclose(padded.decision_function(X), rule.decision_function(X), atol=1e-4)
    unknown = rule.decision_function(X[:1].mask(np.ones((1, X.shape[1]), bool)))
    assert unknown == pytest.approx(rule.decision_function(X).mean())
    assert fit(np.ones((800, 2)), study.y).heterogeneity_pvalue_ == 1


def test_repeated_rows_count_once_when_grouped():
    study = make_trial(200, effect=0)
    rows = np.arange(200).repeat(4)
    once, grouped = fit(study.X, study.y), fit(study.X.iloc[rows], study.y[rows], rows)
    widths = [(m.effects_["upper"] - m.effects_["lower"])[0] for m in (once, grouped)]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)
    assert not grouped.subgroup_found_


@pytest.mark.parametrize(
    ("name", "outcome_model"),
    [
        ("continuous", HistGradientBoostingRegressor(max_iter=10, learning_rate=0.3, max_depth=2)),
        ("binary", LogisticRegression()),
        ("survival_c", LinearRegression()),
    ],
)
def test_any_scikit_learn_model_can_serve(name, outcome_model):
    study = make_trial(1000, name, confounding=0.3)
    rule = fit(study.X, study.y, outcome_model=outcome_model, propensity_model=LogisticRegression())
    assert study.error(rule.predict(study.X)) < 0.2
    assert not hasattr(outcome_model, "n_features_in_")


def test_confounding_is_adjusted_for():
    study = make_trial(2000, effect=0, confounding=0.8)
    treated, outcome = study.y["treatment"] == "treated", study.y["outcome"]
    assert outcome[treated].mean() - outcome[~treated].mean() > 1
    assert abs(fit(study.X, study.y).effects_["estimate"][0]) < 0.15


def test_noise_columns_do_not_spoil_the_propensities():
    study = make_trial(300, n_noise=500, shares=(3, 2))
    overlap = fit(study.X, study.y).overlap_
    assert overlap.clipped_share == 0
    assert overlap.effective_size > 270


def test_no_overlap_is_reported_and_no_subgroup_announced(study):
    y = pm.trial(study.y["outcome"] + study.X["Ca"] ** 2, study.X["Ca"] > 0)
    with pytest.warns(pm.ParsimoWarning, match="overlap poorly.*effective sample size"):
        rule = fit(study.X, y)
    assert rule.overlap_.effective_size < 250
    assert "only by extrapolation" in rule.summary().facts["Finding"]
    assert not rule.subgroup_found_


@pytest.mark.filterwarnings("ignore:The arms overlap poorly")
def test_propensities_of_the_wrong_arm_are_noticed():
    study = make_trial(400, shares=(3, 1))
    y = pm.trial(study.y["outcome"], study.y["treatment"], propensity={"treated": 0.75})
    with pytest.warns(pm.ParsimoWarning, match="do not fit the allocation"):
        fit(study.X, y)


def test_published_bootstrap_narrows_with_its_exponent():
    study = make_trial(500, "binary")
    effects = [
        pm.TreatmentRule(method="published", bootstrap_exponent=exponent, n_bootstrap=40)
        .fit(study.X, study.y)
        .effects_
        for exponent in (0.6, 1.0)
    ]
    small, full = ((each["upper"] - each["lower"])[0] for each in effects)
    assert small / full == pytest.approx(500**0.2, rel=0.45)
    assert (effects[1]["lower"][1:3] > 0).all()
