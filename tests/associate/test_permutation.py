import numpy as np
import pytest
from scipy import stats

import parsimo as pm
from parsimo.models.scca.pairs import Scores
from parsimo.models.scca.permutation import adjust, permutation_test
from parsimo.models.scca.phenotypes import Phenotypes


def pvalue(x, y, rng, covariates=None, units=None, n_permutations=199):
    n = len(x)
    people = Phenotypes(
        None, np.zeros(n, int), np.empty((n, 0)) if covariates is None else covariates
    )
    scores = Scores(x[:, None, None], y[:, None, None])
    units = np.arange(n) if units is None else units
    return permutation_test(scores, people, units, n_permutations, rng)[1].item()


def test_only_associated_diagnoses_are_found(model):
    assert model.test_["found"].tolist() == [True, True, False]
    assert model.test_["n_held_out"].sum() == 200


def test_the_p_value_is_near_that_of_all_permutations():
    rng = np.random.default_rng(1)
    x, y = rng.standard_normal((2, 6))
    exact = stats.permutation_test(
        (y + x,), lambda b: x @ b, permutation_type="pairings", alternative="greater"
    )
    assert pvalue(x, y + x, rng, n_permutations=20_000) == pytest.approx(exact.pvalue, abs=0.01)


@pytest.mark.parametrize("confounder", ["covariate", "family"])
def test_a_shared_cause_does_not_inflate_the_size(confounder):
    rng, units = np.random.default_rng(0), np.repeat(np.arange(25), 4)
    pvalues = []
    for _ in range(300):
        x, y = rng.standard_normal((2, 100))
        if confounder == "covariate":
            age = rng.standard_normal(100)
            pvalues.append(pvalue(x + age, y + age, rng, covariates=age[:, None]))
        else:
            a, b = 2 * rng.standard_normal((2, 25))[:, units]
            pvalues.append(pvalue(x + a, y + b, rng, units=units))
    assert 0.01 < np.mean(np.array(pvalues) <= 0.05) < 0.1


def test_p_values_are_uniform_after_shuffling_the_traits(X, y):
    rng, calls, pvalues = np.random.default_rng(0), X[:150, :100].read(), []
    for _ in range(20):
        model = pm.MultiTaskSCCA("diagnosis", alpha=0.4).fit(calls, y.iloc[rng.permutation(150)])
        pvalues += model.test_["p_value"].tolist()
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_repeated_people_do_not_pass_for_an_association():
    rng, twice = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    X, Y = rng.standard_normal((40, 200))[twice], rng.standard_normal((40, 5))[twice]
    assert pm.MultiTaskSCCA().fit(X, Y).test_["found"].item()
    assert not pm.MultiTaskSCCA().fit(X, Y, groups=twice).test_["found"].item()


def test_holm_s_adjustment():
    first = np.array([[0.04, 0.01, 0.03, 0.6]])
    np.testing.assert_allclose(adjust(first), [[0.09, 0.04, 0.09, 0.6]])


def test_later_components_wait_for_earlier_ones_and_errors_stay_bounded():
    np.testing.assert_allclose(
        adjust(np.array([[0.01, 0.3], [0.2, 0.001]])), [[0.02, 0.4], [0.4, 0.4]]
    )
    draws = np.random.default_rng(0).random((2000, 3, 2))
    draws[:, 0, 0] = 0  # One real association; the other five pairs are null.
    false = [(adjust(pvalues).ravel()[1:] <= 0.05).any() for pvalues in draws]
    assert np.mean(false) < 0.065


def test_a_group_too_small_to_test_is_said_to_be(X, y):
    rare = y.assign(diagnosis=["rare"] * 5 + ["common"] * 595)
    model = pm.MultiTaskSCCA("diagnosis").fit(X, rare)
    assert model.test_["found"].tolist() == [True, False]
    assert "too few people" in model.summary().facts["Diagnosis rare"]
