import numpy as np
import pytest
from scipy import optimize

from parsimo import survival
from parsimo.assess.survival_metrics import (
    brier_scores,
    calibration_table,
    integrated_brier_score,
    observed_over_expected,
)
from parsimo.data.kaplan_meier import kaplan_meier_weights
from parsimo.models.aft.concordance import harrell_concordance, uno_concordance
from parsimo.models.aft.curves import ResidualCurve
from parsimo.models.aft.laws import LAWS, fit_scale
from tests.survival import oracle


@pytest.mark.parametrize("seed", range(10))
def test_concordance_and_weights_equal_enumeration_under_ties(seed):
    rng = np.random.default_rng(seed)
    y = survival(rng.integers(1, 12, 70), rng.random(70) < 0.6)
    risk, folds = rng.integers(0, 9, 70) / 2, rng.integers(0, 1 + seed % 4, 70)
    weights = oracle.redistributed_weights(y["time"], y["event"])
    np.testing.assert_allclose(kaplan_meier_weights(y["time"], y["event"]), weights, 0, 1e-12)
    expected = oracle.concordance(y, risk, 1, folds)
    assert harrell_concordance(y, risk, folds) == pytest.approx(expected, abs=1e-12)
    expected = oracle.concordance(y, risk, weights**2 * (y["time"] <= 8), folds)
    assert uno_concordance(y, risk, 8, folds) == pytest.approx(expected, abs=1e-12)


def test_concordance_without_pairs_in_a_fold_or_at_all():
    assert harrell_concordance(survival([1, 2, 3], [1, 1, 0]), [3, 2, 1], folds=[0, 1, 2]) == 1
    assert np.isnan(harrell_concordance(survival([1, 2], [0, 1]), [1, 2]))


def test_censored_scores_recover_the_uncensored_ones():
    rng = np.random.default_rng(0)
    rate = rng.lognormal(size=40_000)
    life, end = rng.exponential(1 / rate), rng.exponential(1.5, len(rate))
    y, times = survival(np.minimum(life, end), life <= end), np.array([0.2, 0.6, 1.0])
    chances = np.exp(-np.outer(rate, times))
    expected = np.mean(((life[:, None] > times) - chances) ** 2, axis=0)
    np.testing.assert_allclose(brier_scores(y, chances, times), expected, atol=0.003)
    assert integrated_brier_score(y, chances, times) == pytest.approx(
        expected @ [1, 2, 1] / 4, 0.01
    )
    assert observed_over_expected(y, chances[:, 2], 1.0) == pytest.approx(1, abs=0.02)
    table = calibration_table(y, chances[:, 2], 1.0)
    np.testing.assert_allclose(table["observed"], table["predicted"], atol=0.03)


@pytest.mark.parametrize("name", LAWS)
def test_scale_and_tail_follow_scipys_distributions(name):
    rng, law = np.random.default_rng(0), oracle.DISTRIBUTIONS[name]
    errors = law.rvs(scale=0.7, size=300, random_state=rng)
    residuals, event = np.minimum(errors, -0.5), errors <= -0.5
    best = optimize.minimize_scalar(
        lambda s: -np.where(event, law.logpdf(residuals, 0, s), law.logsf(residuals, 0, s)).sum(),
        bounds=(0.1, 3),
    )
    scales, losses = fit_scale(LAWS[name], residuals[None], event)
    assert scales[0] == pytest.approx(best.x, abs=1e-4)
    assert losses.sum() == pytest.approx(best.fun)

    curve = ResidualCurve.estimate(residuals, event, LAWS[name], 0.7)
    later = np.array([-0.2, 0.5, 1.0])
    expected = np.mean(~event) * law.sf(later, scale=0.7) / law.sf(-0.5, scale=0.7)
    np.testing.assert_allclose(
        curve.survival_at(np.zeros(1), np.exp(later))[0], expected, atol=2e-3
    )
    assert curve.median > curve.observed_until
