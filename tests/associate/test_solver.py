import cvxpy as cp
import numpy as np
import pytest

import parsimo as pm
from parsimo.engine.scca.kernels import penalty_value, prox
from parsimo.engine.scca.penalty import CompleteGraph, ListedGraph, Penalty
from tests.associate import oracle


def random_edges(rng, size):
    edges = oracle.complete(size)
    return edges[rng.random(len(edges)) < 0.3]


@pytest.mark.parametrize("seed", range(4))
def test_prox_on_a_working_set_matches_a_conic_solver(seed):
    rng = np.random.default_rng(seed)
    edges, strengths = random_edges(rng, 14), rng.uniform(0.1, 0.4, 3)
    inside = np.sort(rng.choice(14, 10, replace=False))
    point = np.zeros((14, 3))
    point[inside] = 1.5 * rng.standard_normal((10, 3))
    local = Penalty(*strengths, ListedGraph(14, edges)).restrict(inside, 3)
    ours = np.empty((3, 10))
    prox(local, point[inside].T.copy(), 0.7, 5000, 1e-11, ours)

    W = cp.Variable((14, 3))
    loss = cp.sum_squares(W - point) / 1.4 + oracle.conic_penalty(W, strengths, edges)
    cp.Problem(cp.Minimize(loss)).solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    np.testing.assert_allclose(ours.T, W.value[inside], atol=1e-4)
    assert np.array_equal(ours.T == 0, np.abs(W.value[inside]) < 1e-6)
    assert penalty_value(local, ours) == pytest.approx(
        oracle.penalty(W.value, strengths, edges), 1e-4
    )


@pytest.mark.parametrize(("pull", "enters"), [(1.3, False), (1.7, True)])
def test_a_run_of_neighbours_enters_above_root_two_though_each_is_below_its_degree(pull, enters):
    penalty = Penalty(0.0, 0.0, 1.0, ListedGraph(400, oracle.chain(400)))
    run = np.arange(50, 350)
    found, _ = penalty.violations(run, np.full((1, 300), pull), np.zeros((1, 300), bool), 1e-6)
    assert (len(found) > 250) if enters else not len(found)


def test_graphs_list_each_inner_edge_once():
    rng = np.random.default_rng(0)
    edges, inside = random_edges(rng, 30), np.flatnonzero(rng.random(30) < 0.5)
    repeated = np.vstack([edges, edges[:, ::-1], [[3, 3]]])
    for graph, truth in (
        (ListedGraph(30, repeated), edges),
        (CompleteGraph(30), oracle.complete(30)),
    ):
        expected = truth[np.isin(truth, inside).all(axis=1)]
        assert np.array_equal(inside[graph.edges_among(inside)], expected)
        assert np.array_equal(graph.degrees, np.bincount(truth.ravel(), minlength=30))


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"pooling": "ova"},
        {"diagnosis_weight": 3.0, "group_ratio": 0.7, "pair_ratio": 0.3},
        {"diagnosis_weight": 0.0, "alpha": (0, 0.01, 0.1), "trait_alpha": (0.1, 0, 0)},
    ],
    ids=["default", "published", "no entry term", "strengths given"],
)
def test_each_side_is_optimal_and_the_objective_never_rises(settings):
    cohort = pm.datasets.make_association(180, 70, 16, shares=(3, 2, 2), random_state=1)
    X = cohort.X.read()
    model = pm.MultiTaskSCCA("diagnosis", n_permutations=0, **settings).fit(X, cohort.y)
    problem = oracle.problem_of(model, X, cohort.y)
    U, V = problem.standardize(model.x_weights_, model.y_weights_)
    assert model.converged_
    assert 0 < np.count_nonzero(U) < U.size
    assert all(-1e-4 < excess < 1e-6 for excess in problem.excess(U, V))
    assert model.objectives_[0][-1] == pytest.approx(problem.objective(U, V), abs=1e-9)
    assert np.diff(model.objectives_[0]).max() < 1e-12


@pytest.mark.filterwarnings("ignore:Nothing was selected")
@pytest.mark.parametrize("seed", range(12))
def test_descent_holds_on_awkward_problems(seed):
    rng = np.random.default_rng(seed)
    n, p, q = rng.integers(15, 60), rng.integers(1, 80), rng.integers(1, 25)
    factor = rng.standard_normal((n, 1))
    X = rng.standard_normal((n, p)) + factor * rng.uniform(0, 3)
    X[:, -1] = X[:, 0]
    y = np.column_stack([rng.standard_t(3, (n, q)) + factor, np.arange(n) % 3])
    model = pm.MultiTaskSCCA(
        -1, alpha=rng.uniform(0.05, 1.5), pooling=["within", "ova"][seed % 2], n_permutations=0
    ).fit(X, y)
    assert model.converged_
    assert np.diff(model.objectives_[0]).max(initial=0) < 1e-12
    assert np.isfinite(np.hstack(model.transform(X, y))).all()


def test_without_penalties_the_components_are_the_classical_ones():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 6))
    Y = X[:, :4] * [2, 1, 0.5, 0] @ rng.standard_normal((4, 4)) + rng.standard_normal((200, 4))
    model = pm.MultiTaskSCCA(alpha=0, trait_alpha=0, n_components=3, n_permutations=0).fit(X, Y)
    bases = [np.linalg.qr(Z - Z.mean(axis=0))[0] for Z in (X, Y)]
    classical = np.linalg.svd(bases[0].T @ bases[1], compute_uv=False)[:3]
    np.testing.assert_allclose(model.correlations(X, Y), classical, atol=1e-6)
    for scores in model.transform(X, Y):
        np.testing.assert_allclose(scores.T @ scores / 200, np.eye(3), atol=1e-8)


def test_the_second_start_finds_a_signal_beneath_a_common_factor():
    cohort = pm.datasets.make_association(1200, 1000, 60, common_factor=1.0)
    model = pm.MultiTaskSCCA("diagnosis", n_permutations=0).fit(cohort.X[:600], cohort.y[:600])
    assert model.score(cohort.X[600:], cohort.y[600:]) > 0.35
