"""Both forms of the estimator minimise what they say they do."""

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from parsimo import InputError, IntegrativeLDA
from parsimo.models.lda import dense
from parsimo.models.lda.published import MAX_DENSE_COLUMNS
from tests.classify.oracle import classes, minimise, plain_moments


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("group_ratio", "shrinkage"), [(0, 0.1), (0.5, 0.5), (1, 1)])
def test_shrunk_objective_matches_cvxpy(n_classes, group_ratio, shrinkage):
    X, y = classes(n=22, p=15, n_classes=n_classes)
    X = X.to_numpy() * np.geomspace(0.01, 100, 30)
    groups = np.r_[np.arange(10), np.arange(10), np.full(5, 10), 11 + np.arange(5)]
    settings = {"alpha": 0.3, "group_ratio": group_ratio, "shrinkage": shrinkage}
    model = IntegrativeLDA(groups=groups, robust=False, **settings).fit(X, y)

    means, root = plain_moments(X, y)
    sds = np.sqrt((root**2).sum(axis=0) + means.var(axis=0) / len(y))
    shares = np.bincount(y) / len(y)
    linear = ((means - shares @ means) / sds).T * np.sqrt(2 * shares / (1 - shares @ shares))
    cutoffs = stats.chi.isf(1 / 16, np.bincount(groups) * (n_classes - 1))
    least, objective = minimise(
        root / sds, linear, groups, weights=cutoffs / cutoffs[-1], **settings
    )
    # The model's contrasts span one dimension fewer: rotate them to suit the oracle's.
    ours = (model.directions_ * sds).T
    left, _, right = np.linalg.svd(ours.T @ linear, full_matrices=False)
    assert objective(ours @ left @ right) == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("group_ratio", [0, 0.5, 1])
def test_published_objective_matches_cvxpy_with_more_columns_than_rows(group_ratio):
    X, y = classes(n=25, p=15)
    model = IntegrativeLDA(method="published", alpha=1.0, group_ratio=group_ratio).fit(X, y)
    means, root = plain_moments(X.to_numpy(), y)
    linear = np.diff(means, axis=0).T
    least, objective = minimise(root, linear, np.tile(np.arange(15), 2), 1.0, group_ratio)
    assert least < -0.1
    assert objective(model.directions_.T) == pytest.approx(least, abs=1e-6)
    by_midpoint = (X - means.mean(axis=0)) @ model.directions_[0] > 0
    np.testing.assert_array_equal(model.predict(X), by_midpoint)


def test_published_without_a_penalty_is_classical_lda():
    X, y = classes(n=80, p=4)
    model = IntegrativeLDA(method="published", alpha=0, group_ratio=0).fit(X, y)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    np.testing.assert_allclose(model.directions_, peer.coef_, atol=1e-5)


def test_published_names_the_alpha_below_which_it_has_no_minimum():
    X, y = classes(n=20, p=20)
    means, root = plain_moments(X.to_numpy(), y)
    both = np.r_[means[1] - means[0], means[0] - means[1]]
    floor = -optimize.linprog(-both, np.ones((1, 80)), [1], np.c_[root, -root], np.zeros(20)).fun
    with pytest.raises(InputError, match="no minimum") as error:
        IntegrativeLDA(method="published", alpha=0.98 * floor, group_ratio=0).fit(X, y)
    stated = float(str(error.value).split("below about ")[1].split(". ")[0])
    assert stated == pytest.approx(floor, rel=0.01)
    model = IntegrativeLDA(method="published", alpha=1.02 * floor, group_ratio=0).fit(X, y)
    assert np.isfinite(model.coef_).all()


def test_published_complete_case_form_is_a_fit_to_the_complete_rows():
    X, y = classes()
    X.iloc[:10, :12] = np.nan
    complete = IntegrativeLDA(method="published", missing="complete").fit(X, y)
    alone = IntegrativeLDA(method="published").fit(X[10:], y[10:])
    np.testing.assert_allclose(complete.coef_, alone.coef_)
    assert "Set aside 10 samples with gaps." in complete.notes_
    assert IntegrativeLDA(method="published").fit(X, y).class_counts_.sum() == 60


def test_pairwise_covariance_uses_the_rows_that_have_both_columns():
    residuals = np.random.default_rng(0).standard_normal((30, 3))
    residuals[:8, 0] = residuals[5:12, 1] = np.nan
    found = dense.pairwise_covariance(residuals, robust=False)
    assert found[0, 1] == pytest.approx(np.mean(residuals[12:, 0] * residuals[12:, 1]))
    assert found[0, 0] == pytest.approx(np.mean(residuals[8:, 0] ** 2))


def test_huber_mean_solves_its_estimating_equation():
    values = np.random.default_rng(1).standard_cauchy((60, 5))
    limits = values.std(axis=0) * np.sqrt(60 / np.log(300))
    pulls = np.clip(values - dense.huber_means(values, 300), -limits, limits).mean(axis=0)
    np.testing.assert_allclose(pulls, 0, atol=1e-6)
    assert np.abs(dense.huber_means(values, 300) - values.mean(axis=0)).max() > 0.05


def test_projection_nears_the_least_maximum_distance():
    import cvxpy as cp

    residuals = np.random.default_rng(2).standard_normal((10, 12))
    residuals[:3, :4] = residuals[3:6, 4:8] = residuals[6:9, 8:] = np.nan
    matrix = dense.pairwise_covariance(residuals, robust=False)
    nearest = cp.Variable(matrix.shape, PSD=True)
    least = cp.Problem(cp.Minimize(cp.max(cp.abs(nearest - matrix)))).solve(solver=cp.CLARABEL)
    root = dense.nearest_root(matrix)
    assert np.abs(root.T @ root - matrix).max() == pytest.approx(least, rel=0.05)


def test_published_robust_form_fits_and_states_its_size_limit():
    X, y = classes(n=40, p=8, shift=2)
    model = IntegrativeLDA(method="published", robust=True).fit(X, y)
    assert model.score(*classes(seed=1, n=200, p=8, shift=2)) > 0.9
    with pytest.raises(InputError, match="at most 1,000 columns"):
        model.fit(*classes(n=10, p=MAX_DENSE_COLUMNS))


def test_many_rows_and_little_penalty_give_classical_lda():
    X, y = classes(n=12_000, p=4, n_classes=3)
    X = X.to_numpy() @ np.triu(np.ones((8, 8)))
    model = IntegrativeLDA(alpha=0, shrinkage=1e-6, robust=False).fit(X, y)
    peer = LinearDiscriminantAnalysis().fit(X, y)
    assert np.abs(model.predict_proba(X) - peer.predict_proba(X)).mean() < 0.01
