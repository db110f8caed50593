"""The estimator's solutions against CVXPY and against R's survreg."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from parsimo import PartlyLinearAFT, survival
from parsimo.datasets.survival import make_survival
from tests.survival import oracle

pytestmark = pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")

SURVREG = Path(__file__).with_name("survreg")


@pytest.fixture(scope="module")
def small():
    cohort = make_survival(90, 30, random_state=2)
    return cohort.X.drop(columns=["albumin", "stage"]), cohort.y


@pytest.mark.parametrize("law", oracle.DISTRIBUTIONS)
def test_unpenalised_likelihood_equals_survreg(law):
    data = pd.read_csv(SURVREG / "cohort.csv")
    expected = pd.read_csv(SURVREG / "fits.csv", index_col=0).loc[law]
    X, y = data.drop(columns=["time", "event"]), survival(data["time"], data["event"])
    model = PartlyLinearAFT(["age", "stage"], loss=law, alpha=0, clinical_ridge=0, cv=None).fit(
        X, y
    )
    stage = model.effects_.contrasts().set_index("contrast").loc["III vs I"]
    error = np.log(stage["upper"] / stage["time_ratio"]) / 1.959964
    found = [*model.coef_[2:], np.log(stage["time_ratio"]), error, model.scale_]
    np.testing.assert_allclose(found, expected.iloc[:5], atol=1e-5)
    np.testing.assert_allclose(model.predict(X[:3]), expected.iloc[5:], rtol=1e-5)


@pytest.mark.parametrize("law", oracle.DISTRIBUTIONS)
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.08, 1.0), (0.3, 0.1)])
def test_penalised_likelihood_equals_the_oracle(small, law, alpha, l1_ratio):
    X, y = small
    model = PartlyLinearAFT(
        ["age", "bmi"], n_knots=2, loss=law, penalty="elastic_net", clinical_ridge=0.05, cv=None
    )
    model.set_params(alpha=alpha, l1_ratio=l1_ratio).fit(X, y)
    values = X.to_numpy()
    coef, scale = oracle.likelihood(values[:, 2:], values[:, :2], y, law, alpha, l1_ratio, 0.05)
    assert 3 < len(model.selected_) < 30
    np.testing.assert_allclose(model.coef_[2:], coef, atol=1e-5)
    assert model.scale_ == pytest.approx(scale, abs=1e-5)


def natural_spline(values, knots):
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    return spline(np.clip(values, knots[0], knots[-1]))


def test_stute_equals_the_profiled_lasso_then_adaptive_lasso(small):
    X, y = small
    genes = X.to_numpy()[:, 2:]
    knots = X[y["event"]].quantile(np.linspace(0, 1, 5))
    splines = np.hstack(
        [natural_spline(X[name], knots[name].to_numpy()) for name in ("age", "bmi")]
    )
    model = PartlyLinearAFT(["age", "bmi"], loss="stute", alpha=0.05, cv=None).fit(X, y)
    first = oracle.stute(genes, splines, y, 0.05)
    np.testing.assert_allclose(model.coef_[2:], first, atol=1e-6)

    weights, kept = oracle.redistributed_weights(y["time"], y["event"]), np.abs(first) > 1e-7
    factors = 1 / np.abs(first * oracle.standardized(genes, weights)[1])[kept]
    second = np.zeros(len(first))
    second[kept] = oracle.stute(genes[:, kept], splines, y, 0.01, factors)
    model.set_params(penalty="adaptive", initial_alpha=0.05, alpha=0.01).fit(X, y)
    assert 0 < len(model.selected_) < kept.sum()
    np.testing.assert_allclose(model.coef_[2:], second, atol=1e-6)
    assert model.weight_mass_ == pytest.approx(weights.sum())
    assert model.effective_size_ == pytest.approx(weights.sum() ** 2 / np.sum(weights**2))


def test_the_largest_penalty_leaves_the_unshrunk_clinical_fit(small):
    X, y = small
    clinical = ["age", "bmi"]
    with_genes = PartlyLinearAFT(clinical, unshrunk=clinical, alpha=10.0).fit(X, y)
    alone = PartlyLinearAFT(clinical, clinical_ridge=0).fit(X[clinical], y)
    assert with_genes.selected_.size == 0
    np.testing.assert_allclose(with_genes.predict(X), alone.predict(X), rtol=1e-6)


def test_kullback_leibler_ratio_is_the_share_of_the_effect_left_by_a_projection(small):
    X, y = small
    model = PartlyLinearAFT(["age", "bmi"], max_features=0).fit(X, y)
    effect = model.predict_risk(X)
    kept = natural_spline(X["bmi"], X["bmi"].quantile(np.linspace(0, 1, 5)).to_numpy())
    left = effect - kept @ np.linalg.lstsq(kept, effect)[0]
    ratio = model.terms_.set_index("term").loc["age", "kl_ratio"]
    assert ratio == pytest.approx(np.mean(left**2) / effect.var())
