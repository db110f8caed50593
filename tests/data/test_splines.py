import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from parsimo.data.splines import natural_basis, quantile_knots, separate_curvature


@pytest.fixture(params=range(3))
def values(request):
    return np.random.default_rng(request.param).lognormal(size=80)


def test_basis_is_scipys_natural_spline_continued_by_its_tangents(values):
    knots = quantile_knots(values, 5)
    spline = CubicSpline(knots, natural_basis(knots, knots), bc_type="natural")
    np.testing.assert_allclose(natural_basis(values, knots), spline(values), atol=1e-12)
    for end, step in ((knots[0], -7.0), (knots[-1], 7.0)):
        beyond = natural_basis(np.array([end + step]), knots)[0]
        np.testing.assert_allclose(beyond, spline(end) + step * spline(end, 1), atol=1e-10)


def test_rotation_makes_both_spread_and_roughness_diagonal(values):
    knots = quantile_knots(values, 5)
    basis = natural_basis(values, knots)
    basis -= basis.mean(axis=0)
    rotation, roughness = separate_curvature(basis, knots)
    np.testing.assert_allclose(np.cov((basis @ rotation).T, bias=True), np.eye(4), atol=1e-9)

    spline = CubicSpline(knots, natural_basis(knots, knots) @ rotation, bc_type="natural")
    second = spline(np.linspace(knots[0], knots[-1], 50_001), 2)
    integral = second.T @ second
    np.testing.assert_allclose(integral / integral[1, 1], np.diag(roughness), rtol=1e-3, atol=1e-2)


def test_few_or_heaped_values_give_usable_knots():
    assert quantile_knots(np.array([1.0, 2, 3, 3, 4]), 5).tolist() == [1, 4]
    assert quantile_knots(np.r_[np.zeros(90), 1:9], 5).tolist() == [0, 2, 4, 6, 8]
