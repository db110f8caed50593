"""The ways in which the engine saves time and memory must not show in its answers."""

from dataclasses import replace

import numpy as np
import pytest

import parsimo as pm
from parsimo.engine import losses, solver
from parsimo.engine.method import Method, choose_method
from parsimo.engine.path import solve_paths, trace_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Problem
from parsimo.engine.solver import Solver
from parsimo.engine.source import gather
from tests.engine import inputs
from tests.engine.checks import assert_same_fits, assert_stationary
from tests.engine.inputs import sample, uneven_groups
from tests.engine.oracle import objective_of

RATIOS = np.geomspace(1, 0.05, 20)
PENALTIES = {
    "lasso": Penalty(),
    "net": Penalty(0.1, l2=0.9),
    "groups": Penalty(0.5, groups=uneven_groups(600), group=1.0),
}


def fold_problems(y, penalty, curved):
    loss = losses.Logistic(y > np.median(y)) if curved else losses.Squared(y)
    folds = np.arange(len(y)) % 3
    return [Problem(loss, PENALTIES[penalty], RATIOS, True, folds != k) for k in range(3)]


@pytest.mark.parametrize("curved", [False, True])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_cores_given_up_between_windows_reach_the_same_fits(penalty, curved, monkeypatch):
    X, y = sample(n=60, p=600)
    problems = fold_problems(y, penalty, curved)
    expected = solve_paths(X, problems, 1e-8)
    was_whole, wake = [], Solver.wake
    monkeypatch.setattr(
        Solver, "wake", lambda own: was_whole.append(own.work.is_whole) or wake(own)
    )
    monkeypatch.setattr("parsimo.engine.path._CORE_BYTES", 0)
    monkeypatch.setattr("parsimo.engine.solver.matrix_bytes", lambda _: np.inf)
    *_, paths = trace_paths(X, problems, 1e-8)
    assert was_whole.count(False) > 2 * len(problems)
    for path, other in zip(paths, expected, strict=True):
        assert_same_fits(path, other, X)


def test_tracing_begins_no_alpha_that_the_caller_could_have_declined(monkeypatch):
    X, y = sample(n=60, p=600)
    begun, solve = [], Solver.solve
    monkeypatch.setattr(Solver, "solve", lambda *a: begun.extend(a[1]) or solve(*a))
    paths = next(paths for paths in trace_paths(X, fold_problems(y, "lasso", False)) if begun[3:])
    assert len(begun) - 3 == sum(len(path.alphas) for path in paths) < 3 * len(RATIOS)


@pytest.mark.parametrize("share", [0.02, 0.6])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("design", [inputs.correlated, inputs.with_constants, inputs.heavy_tailed])
def test_gaps_filled_by_each_problem_equal_a_filled_copy(design, penalty, share):
    X, y = sample(n=45, p=600, design=design)
    X[np.random.default_rng(1).random(X.shape) < share] = np.nan
    X[:, 7] = np.nan
    problems = []
    for problem in fold_problems(y, penalty, curved=False):
        training = np.ma.masked_invalid(X[problem.weights])
        problems.append(replace(problem, fill=np.ma.median(training, axis=0).filled(0)))
    for problem, path in zip(problems, solve_paths(X, problems, 1e-9), strict=True):
        filled = np.where(np.isnan(X), problem.fill, X)
        (expected,) = solve_paths(filled, [replace(problem, fill=None)], 1e-9)
        assert_same_fits(path, expected, filled[problem.weights])


@pytest.mark.parametrize("loss", ["squared", "logistic", "cox"])
@pytest.mark.parametrize("n", [60, 700])
def test_a_path_that_outgrows_its_sweeps_is_still_optimal(n, loss, monkeypatch):
    methods = []
    monkeypatch.setattr(
        solver, "choose_method", lambda *a: methods.append(choose_method(*a)) or methods[-1]
    )
    monkeypatch.setattr("parsimo.engine.solver._FIRST_BYTES", 0)
    monkeypatch.setattr("parsimo.engine.method.SWEEPS_PER_SLOT", 1e6)
    X, y = sample(loss, n=n, p=200, design=inputs.near_duplicates)
    options = {"loss": loss, "l1_ratio": 0.3, "alpha_min_ratio": 1e-5}
    path = pm.fit_path(X, y, n_alphas=12, **options)
    assert Method.SWEEPS in methods[:-1]
    assert methods[-1] != Method.SWEEPS
    assert_stationary(path, objective_of(X, y, **options))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("design", [inputs.correlated, inputs.badly_scaled, inputs.with_constants])
@pytest.mark.parametrize("unit", [1e-3, 50.0])
def test_float32_columns_that_need_no_copy_give_the_float64_path(unit, design, standardize):
    X, y = sample(n=37, p=900, design=design)
    X = np.asfortranarray(unit * X, np.float32)
    options = {"fit_intercept": False, "standardize": standardize, "n_alphas": 15, "tol": 1e-9}
    assert_same_fits(pm.fit_path(X, y, **options), pm.fit_path(X.astype(float), y, **options), X)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, np.int32])
@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, lambda X: X[::-2, 1::3]])
def test_gathering_equals_indexing(view, dtype):
    rng = np.random.default_rng(0)
    X = view(rng.integers(-100, 100, (300, 40)).astype(dtype))
    rows, columns = rng.integers(len(X), size=140), rng.integers(X.shape[1], size=9)
    np.testing.assert_array_equal(gather(X, rows, columns), X[np.ix_(rows, columns)].T)
