"""What the models ask of the engine beyond `fit_path`."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

from parsimo.engine import losses
from parsimo.engine.path import solve_paths, trace_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Problem
from tests.engine import oracle
from tests.engine.checks import assert_same_fits
from tests.engine.inputs import sample, uneven_groups

RATIOS = np.geomspace(1, 0.05, 30)


def lasso(y, **settings):
    return Problem(losses.Squared(y), Penalty(), RATIOS, relative=True, **settings)


@pytest.mark.parametrize("grouped", [False, True], ids=["single", "grouped"])
@pytest.mark.parametrize(("p", "ridge"), [(12, 0.0), (60, 0.2)], ids=["tall", "wide"])
@pytest.mark.parametrize("n_responses", [1, 3])
def test_the_discriminant_matches_cvxpy(n_responses, p, ridge, grouped):
    X, _ = sample(p=p)
    linear, groups = np.random.default_rng(1).standard_normal((p, n_responses)), uneven_groups(p)
    l1, group = np.linspace(0.5, 1.5, p), 0.7 * grouped
    penalty = Penalty(l1, ridge=ridge, groups=groups, group=group)
    loss = losses.Discriminant(linear.squeeze(), 1 / 30)
    path = solve_paths(X, [Problem(loss, penalty, RATIOS, relative=True)])[0]

    B = cp.Variable((p, n_responses))
    smooth = cp.sum_squares(X @ B) / 60 + ridge * cp.sum_squares(B) / 2 - cp.trace(linear.T @ B)
    norms = sum(cp.norm(B[groups == label], "fro") for label in np.unique(groups))
    objective = smooth + path.alphas[-1] * (l1 @ cp.norm(B, axis=1) + group * norms)
    least = oracle.solve(objective)
    B.value = path.coef(-1).reshape(p, n_responses)
    assert len(path.alphas) == len(RATIOS)
    assert objective.value == pytest.approx(least, rel=1e-6)


def test_a_discriminant_with_no_minimum_ends_its_path():
    X, _ = sample(n=10, p=40)
    linear = np.random.default_rng(1).standard_normal(40)
    b = cp.Variable(
        40
    )  # Below this alpha the objective falls for ever along a null direction of X.
    bound = cp.Problem(cp.Maximize(linear @ b), [X @ b == 0, cp.norm1(b) <= 1]).solve()
    problem = Problem(losses.Discriminant(linear, 0.1), Penalty(), RATIOS, relative=True)
    path = solve_paths(X, [problem])[0]
    assert path.stop_reason is not None
    assert len(path.alphas) == np.count_nonzero(RATIOS * path.alpha_max > bound)


@pytest.mark.parametrize("p", [0, 40])
@pytest.mark.parametrize("loss", ["squared", "loglogistic"])
def test_covariates_bear_only_their_own_ridge(loss, p):
    table, y = sample(loss, p=p + 3)
    table[:, :3] = 10 * table[:, :3] + 50
    covariates, X, ridge = table[:, :3], table[:, 3:], np.array([0.0, 0.5, 20.0])
    survival = loss != "squared" and losses.AcceleratedFailure(np.log(y["time"]), y["event"], loss)
    settings = {"covariates": covariates, "covariate_ridge": ridge}
    path = solve_paths(X, [Problem(survival or losses.Squared(y), Penalty(), [0.1], **settings)])[0]

    terms = oracle.Penalty(np.r_[0, 0, 0, np.ones(p)], ridge=np.r_[ridge, np.zeros(p)])
    objective = oracle.Objective(table, y, loss, terms, scales=np.r_[1, 1, 1, X.std(axis=0)])
    coef = np.r_[path.covariate_coefs[0], path.coef(0)]
    ours = objective.value(oracle.Point(coef, path.intercepts[0], path.precisions[0]), 0.1)
    assert ours == pytest.approx(objective.value(objective.minimiser(0.1), 0.1), rel=1e-6)
    np.testing.assert_allclose(path.predict(X, covariates)[:, 0], table @ coef + path.intercepts[0])


def test_a_group_enters_although_a_rare_variant_of_it_is_absent_from_the_fold():
    X, y = sample(n=40, p=400)
    X[:, ::4] = np.arange(40)[:, None] == np.arange(100) % 10
    weights = np.r_[np.zeros(10), np.random.default_rng(2).lognormal(size=30)]
    penalty = Penalty(0.5, groups=np.arange(400) // 4, group=1.0)
    problem = replace(lasso(y, weights=weights), penalty=penalty)
    alone = replace(problem, loss=losses.Squared(y[10:]), weights=weights[10:])
    assert_same_fits(solve_paths(X, [problem])[0], solve_paths(X[10:], [alone])[0], X[10:])


def test_problems_solved_together_equal_those_solved_alone():
    X, y = sample(p=700)
    problems = [
        lasso(y),
        lasso(y, weights=np.arange(30) % 3, fit_intercept=False),
        replace(lasso(y), loss=losses.Logistic(y > 3), penalty=Penalty(l2=0.5)),
        replace(lasso(y), penalty=Penalty(0.5, groups=uneven_groups(700), group=1.0)),
    ]
    for problem, path in zip(problems, solve_paths(X, problems), strict=True):
        assert_same_fits(path, solve_paths(X, [problem])[0], X)


def test_tracing_yields_ever_longer_starts_of_the_whole_path():
    X, y = sample(p=700)
    whole = solve_paths(X, [lasso(y)])[0]
    parts = [paths[0] for paths in trace_paths(X, [lasso(y)])]
    lengths = [len(part.alphas) for part in parts]
    assert lengths == sorted(lengths)
    assert len(set(lengths)) > 2
    assert lengths[-1] == len(RATIOS)
    for part, length in zip(parts, lengths, strict=True):
        np.testing.assert_allclose(part.predict(X), whole.predict(X)[:, :length], atol=1e-5)


def test_a_warm_start_does_not_change_a_convex_solution():
    X, y = sample(p=200)
    cold = Problem(losses.Squared(y), Penalty(), [0.1])
    warm = replace(
        cold, start=np.random.default_rng(0).standard_normal(200) * (np.arange(200) < 50)
    )
    assert_same_fits(*solve_paths(X, [cold, warm]), X)
