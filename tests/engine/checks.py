"""Assertions on a fitted path, by the oracle."""

import numpy as np

import parsimo as pm
from tests.engine.oracle import objective_of, point_of


def assert_stationary(path, objective, bound=1e-5, steps=None):
    for k in range(len(path.alphas)) if steps is None else steps:
        assert objective.violation(point_of(path, k), path.alphas[k]) < bound, f"alpha {k}"


def assert_matches_cvxpy(path, objective, index=-1):
    alpha = path.alphas[index]
    ours = objective.value(point_of(path, index), alpha)
    theirs = objective.value(objective.minimiser(alpha), alpha)
    assert ours <= theirs + 1e-6 * abs(theirs)
    assert theirs <= ours + 1e-4 * max(abs(ours), 1), "CVXPY failed, so the test shows nothing"


def fit_and_check(X, y, n_alphas=6, **options):
    """Fit a whole path; check every alpha's stationarity and the last one against CVXPY."""
    options.setdefault("alpha_min_ratio", 0.05)
    path, objective = pm.fit_path(X, y, n_alphas=n_alphas, **options), objective_of(X, y, **options)
    assert path.stop_reason is None
    assert len(path.alphas) == n_alphas
    assert_stationary(path, objective)
    if objective.penalty.concave is None:
        assert_matches_cvxpy(path, objective)
    return path


def assert_same_fits(path, other, X, X_other=None, tolerance=1e-5):
    """Compare predictions, which are unique even where the coefficients are not."""
    np.testing.assert_allclose(path.alphas, other.alphas, rtol=1e-9)
    expected = other.predict(X if X_other is None else X_other)
    np.testing.assert_allclose(path.predict(X), expected, atol=tolerance)
