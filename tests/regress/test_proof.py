"""Branch-and-bound against enumeration: from a bad start, stopped early, and in a box."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize

from parsimo import ConcaveRegression, ParsimoWarning
from parsimo.datasets import make_regression
from parsimo.engine.exact import searcher
from parsimo.engine.exact.certificate import Stopwatch
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.options import penalty_shape
from parsimo.engine.exact.proof import ProofSettings, prove
from tests.regress.oracle import Case, tiny_case


def prove_from_zero(case, watch=None, **settings):
    """The heuristic is nearly always right already, and would hide wrong pruning."""
    design = Design(case.X, case.y, np.empty(0, int), case.ridge, False, False)
    penalty = penalty_shape(case.penalty, case.gamma).at(case.alpha)
    start = np.zeros(design.n_columns)
    return prove(design, penalty, start, ProofSettings(**settings), watch or Stopwatch(np.inf))


def hard_case(seed, n=30, p=60, penalty="mcp", ridge=0.0):
    X, y, _ = make_regression(n, p, n_signals=8, correlation=0.9, sizes=(1, 3), random_state=seed)
    return Case(X, y, penalty, *{"mcp": (0.5, 2.0), "scad": (0.4, 3.7)}[penalty], ridge)


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_proof_from_a_bad_start_agrees_with_enumeration(first):
    for seed in range(first, first + 100):
        case = tiny_case(seed, most_columns=5 - seed % 2)
        solution, least = prove_from_zero(case), case.minimum()
        proof = solution.certificate
        assert (proof.status, proof.scope) == ("optimal", "global"), seed
        assert proof.objective == pytest.approx(case.objective(solution.x), rel=1e-7), seed
        assert proof.lower_bound <= least * (1 + 1e-9) <= proof.objective * (1 + 1e-7), seed
        assert proof.objective - proof.lower_bound <= 1e-4 * proof.objective, seed


def test_a_stopped_proof_keeps_a_valid_bound(monkeypatch):
    monkeypatch.setattr(searcher, "_WORK_PER_SLICE", 3e4)
    monkeypatch.setattr("parsimo.engine.exact.proof._SMALL_WORK", 3e4)
    bounds_short_of_proof = 0
    for seed in range(12):
        case = hard_case(seed, n=(5, 9)[seed % 2], p=8, ridge=(0, 0, 0.01)[seed % 3])
        case = Case(case.X[:, :6], case.y, "mcp", 0.5, 2.0, case.ridge)
        least = case.minimum()
        for ticks in (0, 6, 12, 25, 50):
            watch = Stopwatch(ticks, itertools.count().__next__)
            solution = prove_from_zero(case, watch, scope="global")
            proof = solution.certificate
            assert max(proof.lower_bound, *solution.trace[:, 2]) <= least * (1 + 1e-9)
            assert proof.status in ("optimal", "time_limit")
            bounds_short_of_proof += proof.lower_bound > 0 and proof.gap > 1e-4
    assert bounds_short_of_proof >= 10


@pytest.mark.parametrize("penalty", ["mcp", "scad"])
def test_a_longer_proof_from_zero_finds_what_the_heuristic_does(penalty):
    case = hard_case(1, n=45, p=35, penalty=penalty)
    proof = prove_from_zero(case).certificate
    found = ConcaveRegression(solver="heuristic", **case.settings).fit(case.X, case.y).coef_
    assert proof.status == "optimal"
    assert proof.lower_bound <= case.objective(found) <= proof.objective * 1.02


def near_twins():
    """The best fit takes the difference of two nearly equal columns, with huge coefficients."""
    rng = np.random.default_rng(0)
    base, difference = rng.standard_normal((2, 12))
    return Case(np.column_stack([base, base + 1e-3 * difference]), 2 * difference, "mcp", 0.5, 2.0)


def test_a_box_proof_is_never_called_global():
    case = near_twins()
    boxed = prove_from_zero(case, scope="box").certificate
    assert (boxed.status, boxed.scope, boxed.box) == ("optimal", "box", 1.5)
    assert boxed.global_lower_bound <= case.minimum() < boxed.lower_bound
    assert "only within a box" in boxed.sentence()
    assert prove_from_zero(case).certificate.objective == pytest.approx(case.minimum())


@pytest.mark.parametrize("seed", range(8))
def test_a_box_bound_holds_for_every_point_in_the_box(seed):
    case = tiny_case(seed, most_columns=3)
    case.X[:, -1] = case.X[:, 0]  # Two copies reach twice as far as one.
    proof = prove_from_zero(case, scope="box", box_factor=1.01).certificate
    box = proof.box or 10.0
    starts = np.random.default_rng(seed).uniform(-box, box, (500, case.X.shape[1]))
    start = starts[case.objective(starts).argmin()]
    inside = minimize(case.objective, start, bounds=[(-box, box)] * len(start)).fun
    assert proof.lower_bound <= inside * (1 + 1e-9)


def test_a_hopeless_proof_is_given_up_the_same_way_each_time():
    case = hard_case(0, p=300)
    frozen = (Stopwatch(0.5, lambda: 0.0) for _ in range(2))  # Only giving up can end these.
    first, second = (prove_from_zero(case, watch) for watch in frozen)
    assert (first.certificate.status, first.certificate.scope) == ("out_of_reach", "global")
    assert first.certificate == second.certificate
    assert np.array_equal(first.x, second.x)
    assert "not proved" in first.certificate.sentence()


def test_ctrl_c_keeps_the_best_point_and_its_bound(monkeypatch):
    case = hard_case(1, n=45, p=35)
    whole = ConcaveRegression(**case.settings).fit(case.X, case.y).certificate_

    real = searcher.Searcher.prove

    def interrupt_last_round(self, cutoff, work_limit):
        if cutoff >= self.goal and self.work > 3e7:
            raise KeyboardInterrupt
        return real(self, cutoff, work_limit)

    monkeypatch.setattr(searcher.Searcher, "prove", interrupt_last_round)
    with pytest.warns(ParsimoWarning, match="interrupted"):
        model = ConcaveRegression(**case.settings).fit(case.X, case.y)
    assert model.certificate_.status == "interrupted"
    assert model.certificate_.objective == pytest.approx(case.objective(model.coef_))
    assert 0 < model.certificate_.lower_bound <= whole.objective


def test_one_dependent_set_of_columns_does_not_stop_a_global_proof():
    X, y, _ = make_regression(300, 60, sizes=(0.5, 1.0))
    X[:, 0] = 1 - X[:, 1] - X[:, 2]
    X[:, 3] = 2 * X[:, 4] + 1
    proof = ConcaveRegression(alpha=0.2).fit(X, y).certificate_
    assert (proof.status, proof.scope) == ("optimal", "global")


@pytest.mark.parametrize("penalty", ["mcp", "scad"])
def test_the_default_is_never_worse_than_lla_and_sometimes_better(penalty):
    ratios = []
    for seed in range(4):
        case = hard_case(seed, penalty=penalty)
        ours, theirs = (
            case.objective(
                ConcaveRegression(solver=solver, time_limit=0, **case.settings)
                .fit(case.X, case.y)
                .coef_
            )
            for solver in ("auto", "lla")
        )
        ratios.append(ours / theirs)
    assert max(ratios) <= 1 + 1e-9
    assert min(ratios) < 0.999


@pytest.mark.parametrize("start", ["zero", "lasso", "random"])
def test_lla_ends_at_a_stationary_point_and_claims_no_more(start):
    case = hard_case(2)
    model = ConcaveRegression(solver="lla", lla_start=start, **case.settings).fit(case.X, case.y)
    coef = model.coef_
    pull = case.X.T @ (case.y - case.X @ coef) / len(case.y)
    slope = np.maximum(case.alpha - np.abs(coef) / case.gamma, 0)
    assert np.abs(pull[coef == 0]).max() <= case.alpha + 1e-5
    assert pull[coef != 0] == pytest.approx((np.sign(coef) * slope)[coef != 0], abs=1e-5)
    assert model.certificate_.status == "local"
