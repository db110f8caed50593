"""The scalar SCAD and MCP formulas against numerical integration and a grid search."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

from parsimo.engine.concave import (
    concave_curvature,
    concave_minimiser,
    concave_slope,
    concave_value,
)

LEVEL, GAMMA = 0.8, 3.0
SIZES = np.linspace(0.0, 60.0, 120_001)
SLOPES = {
    0.0: np.maximum(LEVEL - SIZES / GAMMA, 0.0),
    1.0: np.where(SIZES <= LEVEL, LEVEL, np.maximum(GAMMA * LEVEL - SIZES, 0.0) / (GAMMA - 1)),
}


@pytest.mark.parametrize("linear_end", SLOPES, ids=["mcp", "scad"])
def test_value_slope_and_curvature_follow_the_definition(linear_end):
    slopes = SLOPES[linear_end]
    values = cumulative_trapezoid(slopes, SIZES, initial=0.0)
    curvatures = np.gradient(slopes, SIZES)
    for k in range(7, 8000, 250):
        arguments = (SIZES[k], LEVEL, GAMMA, linear_end)
        assert concave_value(*arguments) == pytest.approx(values[k])
        assert concave_slope(*arguments) == pytest.approx(slopes[k])
        assert concave_curvature(*arguments) == pytest.approx(curvatures[k])


@pytest.mark.parametrize("linear_end", SLOPES, ids=["mcp", "scad"])
@pytest.mark.parametrize("curvature", [0.1, 1 / 3, 0.5, 1.0, 4.0])
def test_minimiser_is_no_worse_than_a_grid_search(linear_end, curvature):
    penalty = cumulative_trapezoid(SLOPES[linear_end], SIZES, initial=0.0)
    for pull in np.linspace(-5.0, 5.0, 81):
        best = np.min(curvature * SIZES**2 / 2 - abs(pull) * SIZES + penalty)
        b = concave_minimiser(pull, curvature, LEVEL, GAMMA, linear_end)
        assert curvature * b**2 / 2 - pull * b + np.interp(abs(b), SIZES, penalty) <= best + 1e-7


@pytest.mark.parametrize("linear_end", SLOPES, ids=["mcp", "scad"])
@pytest.mark.parametrize("curvature", [0.1, 2.0])
def test_level_zero_is_least_squares(linear_end, curvature):
    assert concave_minimiser(-3.0, curvature, 0.0, GAMMA, linear_end) == -3.0 / curvature
