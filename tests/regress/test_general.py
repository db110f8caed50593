"""The mixed-integer programs and `minimize_concave` against enumeration."""

import _thread

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import QuantileRegressor

from parsimo import ConcaveRegression, InputError, ParsimoWarning, minimize_concave
from parsimo.datasets import make_regression
from parsimo.engine.exact import milp
from tests.regress.oracle import Case, tiny_case


def small_case(seed, n=9, p=3):
    X, y, _ = make_regression(n, p, n_signals=2, correlation=0.8, sizes=(0.5, 3), random_state=seed)
    return Case(X, y, ("mcp", "scad")[seed % 2], 0.4, 2.5)


def minimise(case, **settings):
    n, p = case.X.shape
    Q, q = case.X.T @ case.X / n + case.ridge * np.eye(p), -case.X.T @ case.y / n
    shape = {"penalty": case.penalty, "gamma": case.gamma, "constant": case.y @ case.y / (2 * n)}
    return minimize_concave(Q, q, case.alpha, time_limit=np.inf, **shape, **settings)


def assert_proves(certificate, least):
    assert (certificate.status, certificate.scope) == ("optimal", "global")
    assert certificate.lower_bound <= least * (1 + 1e-6)
    assert certificate.objective == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_milp_agrees_with_enumeration_or_admits_its_box(seed):
    case = tiny_case(seed, most_columns=4)
    model = ConcaveRegression(solver="milp", time_limit=np.inf, **case.settings).fit(case.X, case.y)
    proof = model.certificate_
    assert proof.objective == pytest.approx(case.objective(model.coef_))
    assert proof.global_lower_bound <= case.minimum() * (1 + 1e-6)
    if case.ridge or np.linalg.cond(case.X.T @ case.X) < 1e4:
        assert_proves(proof, case.minimum())


@pytest.mark.parametrize("seed", range(10))
def test_constrained_milp_from_a_bad_start_agrees_with_enumeration(seed, monkeypatch):
    case, rng = small_case(seed), np.random.default_rng(seed)
    A = rng.standard_normal((2, 3))
    h = A @ rng.standard_normal(3) + rng.random(2)
    heavy = lambda _, penalty, size: [np.full(size, 50 * penalty.level)]  # noqa: E731
    monkeypatch.setattr("parsimo.engine.exact.options.Options.lla_weights", heavy)
    result = minimise(case, A_ub=A, b_ub=h)
    assert_proves(result.certificate, case.minimum(A, h))
    assert (A @ result.x <= h + 1e-6).all()
    assert result.certificate.objective == pytest.approx(case.objective(result.x))


@pytest.mark.parametrize("seed", range(4))
def test_an_equation_can_be_given_as_such_or_as_two_inequalities(seed):
    case, row = small_case(seed), np.ones((1, 3))
    A, h = np.vstack([row, -row]), np.array([1.0, -1.0])
    assert_proves(minimise(case, A_eq=row, b_eq=[1]).certificate, case.minimum(A, h))
    assert_proves(minimise(case, A_ub=A, b_ub=h).certificate, case.minimum(A, h))


@pytest.mark.parametrize("seed", range(10))
def test_without_constraints_the_function_agrees_with_enumeration(seed):
    case = small_case(seed, n=(2, 9)[seed % 3 > 0], p=4)
    result = minimise(case)
    assert_proves(result.certificate, case.minimum())
    assert result.certificate.objective == pytest.approx(case.objective(result.x))


@pytest.mark.parametrize("solver", ["auto", "milp"])
def test_a_negative_objective_and_unpenalised_variables(solver):
    result = minimize_concave(np.eye(3), [-3, -0.2, -0.2], 0.5, unpenalized=[2], solver=solver)
    assert result.x == pytest.approx([3, 0, 0.2], abs=1e-6)
    proof = result.certificate
    assert proof.status == "optimal"
    assert proof.objective == pytest.approx(-4.5 - 0.02 + 0.375)


@pytest.mark.parametrize(("seed", "quantile"), [(0, 0.5), (1, 0.5), (2, 0.2), (3, 0.9), (4, 0.7)])
def test_quantile_regression_agrees_with_enumeration(seed, quantile):
    case = small_case(seed)
    case = Case(case.X, case.y, case.penalty, 0.15, 6.0)
    model = ConcaveRegression(
        loss="quantile", quantile=quantile, time_limit=np.inf, **case.settings
    )
    assert_proves(model.fit(case.X, case.y).certificate_, case.least_pinball(quantile))


def test_without_a_penalty_it_is_plain_quantile_regression():
    X, y, _ = make_regression(41, 3, n_signals=2)
    X, y = X * [1, 10, 100] + 5, 1000 * y
    ours = ConcaveRegression(alpha=0.0, loss="quantile", quantile=0.8).fit(X, y)
    theirs = QuantileRegressor(quantile=0.8, alpha=0).fit(X, y)
    assert ours.predict(X) == pytest.approx(theirs.predict(X), rel=1e-6)


def test_the_tuned_absolute_loss_resists_outliers_in_any_unit():
    X, y, coef = make_regression(50, 5, n_signals=2, noise=0.3)
    y[:4] += 60
    model = ConcaveRegression(loss="absolute", cv=3, time_limit=np.inf)
    found = model.fit(X, y).coef_
    assert found == pytest.approx(coef, abs=0.3)
    assert model.certificate_.status == "optimal"
    assert model.fit(X, 1e4 * y).coef_ == pytest.approx(1e4 * found, rel=1e-5)


def test_named_constraints_hold_in_the_inputs_units():
    X, y, _ = make_regression(40, 4, n_signals=4)
    table = pd.DataFrame(X * [1, 10, 100, 0.1] + 3, columns=list("abcd"))
    model = ConcaveRegression(
        A_eq=pd.DataFrame({"b": [1.0], "a": [2.0]}), b_eq=[1.0], bounds={"d": (-2, 2)}, cv=3
    ).fit(table, y)
    a, b, _, d = model.coef_
    assert 2 * a + b == pytest.approx(1.0)
    assert abs(d) <= 2 + 1e-9
    assert np.mean(y - model.predict(table)) == pytest.approx(0, abs=1e-9)


def test_idle_constraints_change_nothing():
    X, y, _ = make_regression(30, 4, n_signals=2)
    X = X * [1, 10, 100, 0.1] + 3
    settings = {"alpha": 0.4, "covariates": [1], "ridge": 0.05, "time_limit": np.inf}
    free = ConcaveRegression(**settings).fit(X, y)
    bounded = ConcaveRegression(bounds=(-500, 500), **settings).fit(X, y)
    assert bounded.coef_ == pytest.approx(free.coef_, abs=1e-4)
    assert_proves(bounded.certificate_, free.certificate_.objective)


def test_a_bound_that_the_data_refute_is_discarded(monkeypatch):
    honest = milp.solve_mixed
    monkeypatch.setattr(milp, "solve_mixed", lambda *a: honest(*a)._replace(bound=1e3))
    case = small_case(0)
    proof = minimise(case, solver="milp").certificate
    assert proof.status == "inexact"
    assert proof.lower_bound <= case.minimum()


def test_a_stopped_milp_keeps_its_start_and_a_valid_bound():
    X, y, _ = make_regression(40, 25)
    proved = ConcaveRegression(alpha=0.3).fit(X, y).certificate_
    stopped = ConcaveRegression(alpha=0.3, solver="milp", time_limit=0).fit(X, y).certificate_
    assert stopped.status == "time_limit"
    assert 0 < stopped.lower_bound < proved.objective == pytest.approx(stopped.objective)


def test_ctrl_c_stops_the_milp_and_keeps_its_bound(monkeypatch):
    X, y, _ = make_regression(60, 45, correlation=0.9)
    real, calls = milp._Search._record, []

    def record_then_interrupt(search, bound):
        real(search, bound)
        calls.append(bound)
        if len(calls) == 2:  # The first report from within the solver.
            _thread.interrupt_main()

    monkeypatch.setattr(milp._Search, "_record", record_then_interrupt)
    with pytest.warns(ParsimoWarning, match="interrupted"):
        model = ConcaveRegression(alpha=0.3, solver="milp", time_limit=60).fit(X, y)
    assert 0 < model.certificate_.lower_bound < model.certificate_.objective


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Q": [[1, 0], [0, -1]]}, "not positive semidefinite"),
        ({"Q": [[1, 0], [0, 0]]}, "no minimum"),
        ({"Q": np.eye(3)}, "Q has shape"),
        ({"q": [1, np.nan]}, "NaN"),
        ({"alpha": -1}, "alpha must be"),
        ({"A_ub": [[1, 1]]}, "go together"),
        ({"A_ub": [[1, 1, 1]], "b_ub": [0]}, "A_ub has shape"),
        ({"A_eq": [[1, 1]], "b_eq": [-1], "bounds": (0, None)}, "No point satisfies"),
        ({"bounds": (1, 0)}, "No value lies"),
        ({"bounds": 3}, "bounds must be"),
        ({"unpenalized": [5]}, "unpenalized must"),
    ],
)
def test_a_faulty_problem_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        minimize_concave(**{"Q": np.eye(2), "q": [1, 1], "alpha": 0.5} | change)
