"""Cross-validated paths equal separate fits on the training rows."""

import warnings

import numpy as np
import pytest
from sklearn.model_selection import KFold

import parsimo as pm
from parsimo.errors import ParsimoWarning
from tests.engine.checks import assert_same_fits
from tests.engine.inputs import sample, uneven_groups
from tests.engine.oracle import objective_of, point_of

GRID = {"n_alphas": 10, "alpha_min_ratio": 0.2, "tol": 1e-8}


def held_out_losses(X, y, train, test, alphas, sample_weight, offset, **options):
    def on(rows):
        return {"sample_weight": sample_weight[rows], "offset": offset[rows]}

    path = pm.fit_path(X[train], y[train], alphas=alphas, tol=1e-8, **on(train), **options)
    objective = objective_of(X[test], y[test], options["loss"], **on(test))
    return [objective.mean_loss(point_of(path, k)) for k in range(len(alphas))]


@pytest.mark.parametrize("shape", [(45, 700), (600, 9)], ids=["wide", "tall"])
@pytest.mark.parametrize("penalty", ["lasso", "sparse_group"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "weibull"])
def test_scores_are_those_of_fits_to_the_training_rows_alone(loss, penalty, shape):
    X, y = sample(loss, *shape)
    rng, splits = np.random.default_rng(1), list(KFold(3).split(X))
    X[splits[0][1], 1] += 5  # A fold's centre and scale then differ from the whole sample's.
    X[:, 2] = np.arange(len(X)) == 0  # Constant in one training set.
    options = {
        "loss": loss,
        "penalty": penalty,
        "groups": uneven_groups(shape[1]) if penalty == "sparse_group" else None,
        "sample_weight": rng.uniform(0.5, 2, len(X)),
        "offset": rng.normal(0, 0.2, len(X)),
    }
    result = pm.cv_path(X, y, cv=splits, **GRID, **options)
    assert_same_fits(result.path, pm.fit_path(X, y, **GRID, **options), X)
    expected = [held_out_losses(X, y, *split, result.path.alphas, **options) for split in splits]
    np.testing.assert_allclose(-result.scores, expected, rtol=1e-5)


def test_a_wild_held_out_row_does_not_disturb_its_fold():
    X, y = sample(p=700)
    split = np.arange(1, 30), np.array([0])
    alphas = pm.fit_path(X[1:], y[1:], n_alphas=10).alphas
    X[0, 350:] = 1e9
    result = pm.cv_path(X, y, cv=[split, split], alphas=alphas, tol=1e-8)
    expected = held_out_losses(X, y, *split, alphas, np.ones(30), np.zeros(30), loss="squared")
    np.testing.assert_allclose(-result.scores[0], expected, rtol=1e-4)


@pytest.mark.parametrize("loss", ["squared", "logistic", "cox", "lognormal"])
def test_the_best_alpha_finds_a_signal_and_predicts_new_rows(loss):
    X, y = sample(loss, n=400, p=100)
    result = pm.cv_path(X[:100], y[:100], cv=5, loss=loss, n_alphas=20, alpha_min_ratio=0.05)
    best = list(result.path.alphas).index(result.best_alpha)
    assert result.scores.shape == (5, 20)
    assert best == result.scores.mean(axis=0).argmax()
    fresh = objective_of(X[100:], y[100:], loss)
    assert fresh.mean_loss(point_of(result.path, best)) < fresh.mean_loss(point_of(result.path, 0))


def test_folds_follow_the_seed_or_the_splitter():
    X, y = sample()

    def scores(**options):
        return pm.cv_path(X, y, n_alphas=5, **options).scores

    np.testing.assert_array_equal(scores(cv=3), scores(cv=3, random_state=0))
    assert not np.allclose(scores(cv=3), scores(cv=3, random_state=1))
    np.testing.assert_array_equal(scores(cv=KFold(3)), scores(cv=list(KFold(3).split(X))))


def test_an_alpha_that_a_fold_did_not_solve_is_never_chosen():
    X, y = sample("logistic", p=120)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ParsimoWarning)
        result = pm.cv_path(X, y, cv=3, loss="logistic", penalty="mcp", alpha_min_ratio=1e-6)
    assert len(result.path.alphas) < 100
    assert np.isfinite(result.scores[:, list(result.path.alphas).index(result.best_alpha)]).all()


def test_few_events_lower_the_folds_of_a_cox_path():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 10)), pm.survival(rng.exponential(size=80), np.arange(80) < 6)
    result = pm.cv_path(X, y, loss="cox", cv=10)
    assert len(result.scores) == 6
    assert np.isfinite(result.scores[:, result.path.alphas == result.best_alpha]).all()
    assert "lowered from 10 to 6" in " ".join(result.notes)
