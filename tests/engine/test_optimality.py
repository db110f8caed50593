"""Every loss and penalty reaches the minimum of the objective that it documents."""

import numpy as np
import pytest

import parsimo as pm
from tests.engine import fuzz, inputs
from tests.engine.checks import assert_stationary, fit_and_check
from tests.engine.inputs import HARD_DESIGNS, sample, uneven_groups
from tests.engine.oracle import LOSSES, objective_of, point_of

pytestmark = pytest.mark.filterwarnings("error::parsimo.errors.ParsimoWarning")

CONVEX = ["lasso", "elastic_net", "group", "sparse_group", "fused"]


def penalty_options(name, p):
    return {
        "lasso": {},
        "elastic_net": {"l1_ratio": 0.3},
        "group": {"penalty": "sparse_group", "groups": uneven_groups(p), "group_ratio": 1.0},
        "sparse_group": {"penalty": "sparse_group", "groups": uneven_groups(p)},
        "fused": {"penalty": "fused", "groups": uneven_groups(p)},
        "mcp": {"penalty": "mcp"},
        "scad": {"penalty": "scad"},
    }[name]


@pytest.mark.parametrize("penalty", CONVEX)
@pytest.mark.parametrize("loss", LOSSES)
def test_convex_paths_match_cvxpy(loss, penalty):
    fit_and_check(*sample(loss), loss=loss, alpha_min_ratio=0.1, **penalty_options(penalty, 40))


@pytest.mark.parametrize("penalty", ["mcp", "scad"])
@pytest.mark.parametrize("loss", LOSSES)
def test_concave_paths_are_stationary(loss, penalty):
    path = fit_and_check(*sample(loss, n=120), loss=loss, penalty=penalty, alpha_min_ratio=0.2)
    assert path.coef(-1).any()


@pytest.mark.parametrize("penalty", ["mcp", "scad"])
def test_a_strong_signal_is_not_shrunk_by_a_concave_penalty(penalty):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 200))
    y = X[:, :3] @ [4.0, -3.0, 5.0] + rng.normal(0, 0.3, 80)
    least_squares = np.linalg.lstsq(np.c_[X[:, :3], np.ones(80)], y)[0]
    coef = pm.fit_path(X, y, penalty=penalty, alphas=[0.3]).coef(0)
    np.testing.assert_allclose(coef, np.r_[least_squares[:3], np.zeros(197)], atol=1e-5)


@pytest.mark.parametrize("penalty", ["lasso", "sparse_group", "fused"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "cox", "weibull"])
def test_weights_offsets_and_unpenalised_columns(loss, penalty):
    X, y = sample(loss, n=36)
    rng, options = np.random.default_rng(1), penalty_options(penalty, 40)
    factor = np.ones(40) if penalty == "fused" else rng.uniform(0.5, 2, 40)
    factor[[7, 20]] = 0
    if penalty != "lasso":
        options["group_weights"] = rng.uniform(0.5, 2, options["groups"].max() + 1)
    weights = rng.exponential(size=36) * (np.arange(36) % 9 != 8)
    options |= {"sample_weight": weights, "offset": rng.normal(0, 0.3, 36)}
    path = fit_and_check(X, y, loss=loss, penalty_factor=factor, alpha_min_ratio=0.2, **options)
    assert list(np.flatnonzero(path.coef(0))) == [7, 20]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(30, 40), (400, 8)], ids=["wide", "tall"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_intercept_and_scaling_can_be_switched_off(loss, shape, fit_intercept, standardize):
    X, y = sample(loss, *shape)
    X = X * np.linspace(0.2, 5, shape[1]) + 1
    path = fit_and_check(X, y, loss=loss, fit_intercept=fit_intercept, standardize=standardize)
    assert path.intercepts.any() == fit_intercept


@pytest.mark.parametrize("design", HARD_DESIGNS)
@pytest.mark.parametrize(
    ("loss", "penalty"),
    [
        ("squared", "lasso"),
        ("squared", "fused"),
        ("squared", "mcp"),
        ("logistic", "elastic_net"),
        ("logistic", "sparse_group"),
    ],
)
def test_hard_designs(design, loss, penalty):
    X, y = sample(loss, design=design)
    fit_and_check(X, y, loss=loss, alpha_min_ratio=0.01, **penalty_options(penalty, 40))


@pytest.mark.parametrize("design", HARD_DESIGNS)
def test_hard_designs_with_many_rows(design):
    fit_and_check(*sample(n=300, p=12, design=design), alpha_min_ratio=1e-3)


@pytest.mark.parametrize("penalty", [*CONVEX, "mcp"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_screening_misses_no_column_of_a_wide_design(loss, penalty):
    X, y = sample(loss, n=60, p=3000, design=inputs.genotypes)
    options = {"loss": loss, **penalty_options(penalty, 3000)}
    path = pm.fit_path(
        X, y, n_alphas=25, alpha_min_ratio=0.4 if penalty == "mcp" else 0.03, **options
    )
    assert_stationary(path, objective_of(X, y, **options), steps=[4, 11, 18, 24])


def test_a_column_that_matters_only_beside_another_is_found():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 4000))
    y = X[:, 0].copy()
    X[:, 0] += 0.8 * X[:, 1]  # Column 1 says nothing of y, but cleans column 0.
    path = pm.fit_path(X, y, n_alphas=5)
    assert_stationary(path, objective_of(X, y))
    assert path.coef(-1)[1] == pytest.approx(-0.8, abs=0.1)


def test_a_support_as_large_as_the_sample():
    X, y = sample(n=25, p=80)
    path = fit_and_check(X, y, alpha_min_ratio=1e-4)
    assert np.count_nonzero(path.coef(-1)) == 24


def test_an_elastic_net_support_far_larger_than_the_sample():
    X, y = sample(n=20, p=900)
    path = fit_and_check(X, y, l1_ratio=0.01, alpha_min_ratio=0.003)
    assert np.count_nonzero(path.coef(-1)) > 400


@pytest.mark.parametrize("penalty", ["lasso", "group"])
def test_separable_classes(penalty):
    X, _ = sample(p=10)
    y = (X[:, 0] > 0).astype(float)
    fit_and_check(X, y, loss="logistic", alpha_min_ratio=1e-3, **penalty_options(penalty, 10))


@pytest.mark.parametrize("penalty", CONVEX)
@pytest.mark.parametrize("loss", ["squared", "logistic", "cox"])
def test_the_reported_gap_bounds_the_true_excess(loss, penalty):
    X, y = sample(loss)
    options = {"loss": loss, "n_alphas": 8, **penalty_options(penalty, 40)}
    objective = objective_of(X, y, **options)
    rough, tight = (pm.fit_path(X, y, tol=tol, **options) for tol in [0.05, 1e-6])
    assert np.all((rough.gaps >= 0) & (rough.gaps <= 0.05) & (rough.kkt <= 0.05))
    for k, alpha in enumerate(rough.alphas):
        value = objective.value(point_of(rough, k), alpha)
        assert 1 - objective.value(point_of(tight, k), alpha) / value <= rough.gaps[k] + 1e-9


@pytest.mark.parametrize("penalty", [*CONVEX, "mcp", "scad"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "cox", "lognormal"])
def test_the_path_starts_exactly_where_the_first_column_enters(loss, penalty):
    X, y = sample(loss)
    options = {"loss": loss, **penalty_options(penalty, 40)}
    start = pm.fit_path(X, y, n_alphas=1, **options)
    assert not start.coef(0).any()
    assert pm.fit_path(X, y, alphas=0.999 * start.alphas, **options).coef(0).any()


@pytest.mark.parametrize("penalty", ["lasso", "mcp"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "cox", "weibull"])
def test_a_path_to_tiny_alphas_holds_only_solved_ones_and_says_why_it_ends(loss, penalty, recwarn):
    X, y = sample(loss, p=120)
    options = {"loss": loss, "penalty": penalty}
    path = pm.fit_path(X, y, n_alphas=40, alpha_min_ratio=1e-6, **options)
    assert_stationary(path, objective_of(X, y, **options), bound=1e-4)
    assert path.kkt.max() <= 1e-6
    assert (len(path.alphas) == 40) == (path.stop_reason is None)
    assert [path.stop_reason in str(w.message) for w in recwarn] == [True] * bool(path.stop_reason)
    assert "tolerance" not in (path.stop_reason or "")


@pytest.mark.parametrize("penalty", CONVEX)
def test_a_tolerance_near_rounding_is_met(penalty):
    X, y = sample()
    options = penalty_options(penalty, 40)
    path = pm.fit_path(X, y, n_alphas=8, tol=1e-10, **options)
    assert_stationary(path, objective_of(X, y, **options), bound=1e-8)


def test_alpha_zero_is_least_squares():
    X, y = sample(p=8)
    path = pm.fit_path(X, y, alphas=[0.1, 0.0])
    expected = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]
    np.testing.assert_allclose(np.r_[path.coef(1), path.intercepts[1]], expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems(seed):
    assert fuzz.fault(seed) is None
