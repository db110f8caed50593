"""The parts of the treatment rule, each against an independent calculation."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.dummy import DummyRegressor

import parsimo as pm
from parsimo.datasets.subgroups import make_trial
from parsimo.models.rule import design as design_module
from parsimo.models.rule import heterogeneity, working
from parsimo.models.rule.design import Design, Scaling
from parsimo.models.rule.restricted_mean import SurvivalModels
from parsimo.models.rule.study import Study
from tests.subgroups import oracle

COLUMNS = ["A", "a", "b", "Ca", "site"]


def numeric_design(values):
    n, p = values.shape
    flags, inputs = np.zeros(p, dtype=bool), np.arange(p).repeat(2).reshape(p, 2)
    return Design(values, np.arange(n), np.full(p, np.nan), flags, flags, inputs)


def with_known_chances(study):
    return pm.trial(study.y["outcome"], study.y["treatment"], propensity=study.propensity)


@pytest.mark.parametrize("shares", [(1, 2), (1, 1, 1)])
def test_default_rule_solves_its_objective(shares):
    study = make_trial(400, shares=shares, effect=3, random_state=1)
    X, y = study.X[COLUMNS], with_known_chances(study)
    no_model = DummyRegressor(strategy="constant", constant=0.0)
    model = pm.TreatmentRule(alpha=0.06, outcome_model=no_model, intervals=False).fit(X, y)

    scores = (y["treatment"][:, None] == model.arms_) * (y["outcome"] / y["propensity"])[:, None]
    expected = oracle.relaxed_scores(X, scores, 0.06)
    expected = expected[:, 1] - expected[:, 0] if len(shares) == 2 else expected
    assert "site" in model.selected_
    np.testing.assert_allclose(model.decision_function(X), expected, atol=2e-3)


def test_published_rule_solves_its_objective():
    study = make_trial(400, effect=4, random_state=2)
    X, y = study.X[COLUMNS], with_known_chances(study)
    y["outcome"] = np.maximum(y["outcome"], 0)
    model = pm.TreatmentRule(method="published", alpha=0.008, intervals=False).fit(X, y)

    signed = np.where(y["treatment"] == "treated", 1, -1) * y["outcome"] / y["propensity"]
    assert {"a", "site"} <= set(model.selected_)
    np.testing.assert_allclose(
        model.decision_function(X), oracle.published_scores(X, signed, 0.008), atol=2e-3
    )


def test_scaling_uses_the_training_rows_alone(monkeypatch):
    monkeypatch.setattr(design_module, "_STRIP_CELLS", 20)
    rng = np.random.default_rng(0)
    values = rng.normal(1e7, 1, (60, 4))
    values[rng.random(values.shape) < 0.3] = np.nan
    values[:12, 1], values[:40, 2], values[:40, 3] = np.nan, 0.1, np.nan
    design = numeric_design(values)
    scaling = Scaling.learn(design.take(np.arange(40)))

    frame = pd.DataFrame(values[:, :2])
    filled = frame.fillna(frame[:40].mean())
    expected = (filled - filled[:40].mean()) / (2 * filled[:40].std(ddof=0))
    np.testing.assert_allclose(scaling.apply(design), np.c_[expected, np.zeros((60, 2))], atol=1e-7)


def test_cox_statistics_match_numerical_derivatives_with_ties():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    time, event = np.ceil(3 * rng.exponential(np.exp(-X[:, 0]))), rng.random(80) < 0.7

    def objective(b):
        terms = [
            logsumexp(X[time >= t] @ b) - x @ b for x, t in zip(X[event], time[event], strict=True)
        ]
        return sum(terms) + 0.25 * b @ b

    best, steps = minimize(objective, np.zeros(2)).x, 1e-3 * np.eye(2)
    hessian = [
        [
            sum(s * r * objective(best + s * u + r * v) for s in (-1, 1) for r in (-1, 1))
            for u in steps
        ]
        for v in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-6)))
    np.testing.assert_allclose(working.fit_cox(X, time, event, 0).z, best / errors, atol=5e-3)


@pytest.mark.parametrize("digits", [0, 8], ids=["tied", "distinct"])
def test_without_censoring_the_augmented_outcome_is_the_restricted_time(digits):
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(300, 2))
    time = np.round(5 * rng.exponential(np.exp(terms[:, 0])), digits)
    study = Study.of(pm.trial(time, rng.integers(3, size=300), np.ones(300)))
    models = SurvivalModels.fit(terms[:200], study.take(np.arange(200)))
    outcome = models.augment(terms, study).outcome
    np.testing.assert_allclose(outcome, np.minimum(time, study.horizon), atol=1e-9)


@pytest.mark.parametrize("step", [1e-9, 0.25], ids=["distinct", "tied"])
def test_augmented_outcome_is_unbiased_under_informative_censoring(step):
    rng = np.random.default_rng(0)
    x, arm = rng.uniform(-1, 1, 10_000), rng.integers(2, size=10_000)
    life = rng.weibull(1 + 2 * arm) * np.exp(x)
    leaving = rng.exponential(2.5 * np.exp(x - arm / 2))
    life, leaving = np.ceil(life / step) * step, np.ceil(leaving / step) * step
    study = Study.of(pm.trial(np.minimum(life, leaving), arm, life <= leaving), horizon=1.5)
    errors = SurvivalModels.fit(x[:, None], study).augment(x[:, None], study).outcome
    errors -= np.minimum(life, 1.5)
    assert np.mean(np.minimum(life, 1.5) - np.minimum(study.outcome, 1.5)) > 0.1
    assert np.abs([errors[arm == 0].mean(), errors[arm == 1].mean()]).max() < 0.015


def test_pvalue_matches_multipliers_for_each_person_and_sidak_bounds_it(monkeypatch):
    rng = np.random.default_rng(3)
    values = rng.normal(size=(150, 6)) + 2 * rng.normal(size=(150, 1))
    scores = rng.standard_t(5, (150, 3)) + 0.1 * values[:, :1] * [1, 0, 0]
    design, study = numeric_design(values), Study.of(pm.trial(scores[:, 0], np.arange(150) % 3))

    def pvalue():
        return heterogeneity.max_test(
            design, Scaling.learn(design), study, scores, np.ones(150), rng
        )

    expected = oracle.multiplier_pvalue(values, scores[:, [1, 2, 2]] - scores[:, [0, 0, 1]])
    assert 0.01 < expected < 0.9
    assert pvalue() == pytest.approx(expected, abs=0.035)
    monkeypatch.setattr(heterogeneity, "_MOST_COLUMNS", 0)
    assert pvalue() > expected


@pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")
@pytest.mark.parametrize("model", ["continuous", "survival_c"])
def test_chunks_do_not_change_the_fit(monkeypatch, model):
    study = make_trial(300, model)
    groups = np.arange(300) % 100
    whole = pm.TreatmentRule(intervals=False).fit(study.X, study.y, groups)
    monkeypatch.setattr(design_module, "_CHUNK_CELLS", 1000)
    monkeypatch.setattr(heterogeneity, "_BLOCK_CELLS", 1000)
    pieces = pm.TreatmentRule(intervals=False).fit(study.X, study.y, groups)
    assert pieces.heterogeneity_pvalue_ == whole.heterogeneity_pvalue_
    np.testing.assert_allclose(
        pieces.decision_function(study.X, True), whole.decision_function(study.X, True), atol=1e-4
    )


def test_wide_and_compressed_regressions_agree(monkeypatch):
    study = make_trial(300, shares=(1, 1, 1), confounding=0.3)
    compressed = pm.TreatmentRule(intervals=False).fit(study.X, study.y)
    monkeypatch.setattr("parsimo.models.rule.relaxed._MOST_COMPRESSED", 0)
    wide = pm.TreatmentRule(intervals=False).fit(study.X, study.y)
    assert len(wide.selected_)
    np.testing.assert_allclose(
        wide.decision_function(study.X), compressed.decision_function(study.X), atol=1e-3
    )
