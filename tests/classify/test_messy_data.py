"""Outliers, gaps, missing blocks and discrete columns, under the default settings."""

import tracemalloc

import numpy as np
import pytest

from parsimo import InputError, IntegrativeLDA, ParsimoWarning
from parsimo.models.lda.moments import Cohort, estimate_moments
from parsimo.models.lda.noise import row_noise
from tests.classify.oracle import classes, plain_moments, without

TEST = classes(seed=99, n=2000, p=30)


def test_wild_training_cells_cost_little():
    X, y = classes(p=30)
    rng = np.random.default_rng(0)
    wild = X + (rng.random(X.shape) < 0.04) * rng.choice([-1e4, 1e4], X.shape)
    clean = IntegrativeLDA().fit(X, y).score(*TEST)
    assert IntegrativeLDA().fit(wild, y).score(*TEST) > clean - 0.04
    assert IntegrativeLDA(robust=False).fit(wild, y).score(*TEST) < clean - 0.1


@pytest.mark.parametrize("n", [60, 200])
def test_wild_cells_in_new_samples_cost_little(n):
    model = IntegrativeLDA().fit(*classes(n=n, p=30))
    X, y = TEST
    wild = X.mask(np.random.default_rng(0).random(X.shape) < 0.03, 1e9)
    assert model.score(wild, y) > model.score(X, y) - 0.06
    assert np.abs(model.decision_function(wild)).max() < 50


def test_noisy_rows_count_for_less_but_not_those_far_along_a_shared_factor():
    rng = np.random.default_rng(0)
    residuals = rng.standard_normal((200, 60)) + np.r_[0, 0, 0, 3, -3, rng.standard_normal(55)]
    residuals[:, :3] *= 5
    weights = row_noise(residuals, np.array([0, 30, 60])).weights
    assert weights[:3].max() < 0.1
    assert weights[3:].min() > 0.5


@pytest.mark.parametrize("levels", [1, 2])
def test_genotypes_and_indicators_are_not_clipped(levels):
    rows, columns, y = np.arange(200), np.arange(40), np.arange(200) % 2
    X = np.random.default_rng(0).binomial(levels, np.linspace(0.03, 0.5, 40), (200, 40))
    cohort = Cohort(X.astype(np.int8), y, 0 * columns, robust=True)
    moments = estimate_moments(cohort, rows, columns)
    centres = moments.origin[:, None] + moments.scale[:, None] * moments.centres
    np.testing.assert_allclose(centres.T, plain_moments(X, y)[0], atol=1e-12)


def test_sparse_counts_and_near_integer_dosages_keep_their_signal():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    counts = rng.poisson(20, (400, 150)) * (rng.random((400, 150)) < 0.1)
    counts[:, 0] = rng.poisson(20, 400) * (rng.random(400) < 0.03 + 0.35 * y)
    dosages = rng.binomial(2, 0.1, (400, 150)) + rng.uniform(0, 0.01, (400, 150))
    dosages[:, 0] = rng.binomial(2, 0.03 + 0.2 * y) + rng.uniform(0, 0.01, 400)
    table = IntegrativeLDA().fit(np.c_[counts, dosages], y).summary().table
    assert set(table["feature"][:2]) == {0, 150}


def test_a_column_that_separates_perfectly_is_kept():
    X, y = classes(shift=0)
    model = IntegrativeLDA().fit(X.assign(a__mutated=y), y)
    assert list(model.selected_) == ["a__mutated"]
    assert model.predict_proba(X.assign(a__mutated=1))[:, 1].min() > 0.95


def test_a_gene_seen_in_one_sample_does_not_stop_tuning():
    X, y = classes(p=30)
    model = IntegrativeLDA().fit(X.assign(a__rare=np.eye(60)[3]), y)
    assert model.notes_ == []
    assert model.score(TEST[0].assign(a__rare=0), TEST[1]) > 0.85


def test_gaps_and_lost_blocks_in_training():
    X, y = classes(n=120, p=30)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    X.iloc[:30, :30] = X.iloc[28:50, 30:] = np.nan
    model = IntegrativeLDA().fit(X, y)
    assert model.score(*TEST) > 0.9
    assert model.block_patterns_.to_numpy().tolist() == [["a + b", 70], ["b", 28], ["a", 20]]
    assert model.notes_[0] == "Set aside 2 samples with no measurement."


def test_barely_observed_noise_is_not_preferred():
    X, y = classes(p=100)
    noise = ~X.columns.str.fullmatch(r".__g[012]")
    X.loc[4:, noise] = np.nan
    assert IntegrativeLDA().fit(X, y).score(*classes(seed=1, n=1000, p=100)) > 0.85


def test_a_block_that_the_main_rule_ignores_stands_in_for_a_lost_one():
    X, y = classes(n=100, p=30)
    model = IntegrativeLDA().fit(X.assign(a__g9=X["a__g9"] + 12 * y), y)
    assert list(model.selected_) == ["a__g9"]
    alone = IntegrativeLDA().fit(X.filter(like="b__"), y).score(*TEST)
    assert model.score(without(TEST[0], "a"), TEST[1]) > alone - 0.02
    with pytest.warns(ParsimoWarning, match="no column of 'a'"):
        absent = model.predict_proba(TEST[0].filter(like="b__"))
    np.testing.assert_allclose(absent, model.predict_proba(without(TEST[0], "a")))


@pytest.mark.parametrize("reserves", [True, False])
def test_losing_the_column_that_cancelled_the_noise_keeps_probabilities_honest(reserves):
    X, y = classes(n=4000, p=3, shift=0)
    X["a__g0"] = 2 * X["b__g1"] + X["a__g0"] + 3 * y
    model = IntegrativeLDA(reserves=reserves).fit(X[:1000], y[:1000])
    best = 3 / 5 * (X["a__g0"] - 1.5)  # The log-odds given that column alone.
    assert np.abs(model.decision_function(without(X, "b")) - best).mean() < 0.25


def test_a_sample_with_nothing_gets_the_priors():
    X, y = classes(n=45)
    model = IntegrativeLDA().fit(X, y)
    with pytest.warns(ParsimoWarning, match="1 sample had no value"):
        np.testing.assert_allclose(model.predict_proba(X[:1] * np.nan)[0], model.priors_)


def test_a_block_that_one_class_lacks_is_set_aside():
    X, y = classes()
    X.iloc[y == 1, 12:] = np.nan
    with pytest.warns(ParsimoWarning, match="Block 'b' was set aside"):
        model = IntegrativeLDA().fit(X, y)
    assert not model.coef_[0, 12:].any()
    assert "12 columns never measured in class 1" in model.notes_[0]


def test_categories_are_encoded_and_reported_as_inputs():
    X, y = classes(shift=0)
    X["site"] = np.where(y == 1, "lung", np.resize(["skin", "skin", "gut", "gut"], 60))
    X.loc[0, "site"] = None
    model = IntegrativeLDA().fit(X, y)
    assert list(model.selected_) == ["site"]
    assert model.summary().table["term"][0] == "site=lung"
    np.testing.assert_array_equal(model.predict(X[1:2]), [1])
    with pytest.raises(InputError, match=r"'site'.*'bone'"):
        model.predict(X.assign(site="bone"))


def test_wide_data_needs_no_square_matrix():
    X = np.random.default_rng(0).standard_normal((60, 20_000), dtype=np.float32)
    y = np.arange(60) % 2
    X[:, :3] += 3 * y[:, None]
    tracemalloc.start()
    model = IntegrativeLDA(cv=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(model.summary().table["feature"][:3]) == {0, 1, 2}
    assert peak < 100e6
