import numpy as np
import pytest
from scipy import stats

from parsimo.data.kaplan_meier import censoring_curve, kaplan_meier, kaplan_meier_weights


def tied_sample(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 15, 60).astype(float), rng.random(60) < 0.6


def test_someone_censored_at_a_death_is_still_at_risk():
    time, event = np.array([1, 2, 2, 2, 3, 4]), np.array([1, 1, 0, 1, 1, 0])
    expected = np.array([1 / 6, 1 / 6, 0, 1 / 6, 1 / 4, 0])
    order = np.random.default_rng(0).permutation(6)
    np.testing.assert_allclose(kaplan_meier_weights(time[order], event[order]), expected[order])


@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
@pytest.mark.parametrize("seed", range(5))
def test_curve_and_limits_equal_scipys(seed):
    time, event = tied_sample(seed)
    theirs = stats.ecdf(stats.CensoredData.right_censored(time, ~event)).sf
    curve, grid = kaplan_meier(time, event), np.arange(3, 13, 0.5)
    np.testing.assert_allclose(curve.at(grid), theirs.evaluate(grid), atol=1e-12)
    limits = theirs.confidence_interval(method="log-log")
    expected = limits.low.evaluate(grid), limits.high.evaluate(grid)
    np.testing.assert_allclose(curve.interval(grid), expected, atol=1e-6)
    assert curve.at_risk_at(grid).tolist() == [(time >= t).sum() for t in grid]


@pytest.mark.parametrize("seed", range(5))
def test_weights_are_inverse_chances_of_being_uncensored(seed):
    time, event = tied_sample(seed)
    expected = event / (len(time) * censoring_curve(time, event).before(time))
    np.testing.assert_allclose(kaplan_meier_weights(time, event), expected, atol=1e-12)
