import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import parsimo as pm
from tests.evaluation.cohorts import blocks


def quick_lda(**settings):
    return pm.IntegrativeLDA(shrinkage=1.0, group_ratio=0.0, **{"cv": 3, **settings})


def test_predictions_and_metrics_agree_with_scikit_learn():
    X, y = blocks(n=71, classes=("a", "b", "c"), shift=1.0)
    cv = StratifiedKFold(4, shuffle=True, random_state=1)
    result = pm.evaluate(GaussianNB(), X, y, cv=cv)

    chances = cross_val_predict(GaussianNB(), X, y, cv=cv, method="predict_proba")
    labels = cross_val_predict(GaussianNB(), X, y, cv=cv)
    assert result.predictions.index.equals(X.index)
    np.testing.assert_allclose(result.predictions.filter(like="probability_"), chances)
    found = result.metrics["estimate"]
    assert result.score == pytest.approx(metrics.accuracy_score(y, labels))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, labels))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, chances))
    np.testing.assert_array_equal(result.details["confusion"], metrics.confusion_matrix(y, labels))
    precision = metrics.precision_score(y, labels, average=None)
    np.testing.assert_allclose(result.details["classes"]["precision"], precision)

    def area(k, label):
        truths = [((y.iloc[test] == label).to_numpy(), test) for _, test in cv.split(X, y)]
        areas = [metrics.roc_auc_score(truth, chances[test, k]) for truth, test in truths]
        return np.average(areas, weights=[truth.sum() * (~truth).sum() for truth, _ in truths])

    assert found["auc"] == pytest.approx(np.mean([area(*pair) for pair in enumerate("abc")]))


def test_leave_one_out_pools_the_auc():
    X, y = blocks(n=16, shift=1.0)
    result = pm.evaluate(GaussianNB(), X, y, cv=LeaveOneOut())
    pooled = metrics.roc_auc_score(y, result.predictions["probability_control"])
    assert result.metrics.loc["auc", "estimate"] == pytest.approx(pooled)


def test_baselines_are_the_largest_class_each_block_and_their_vote():
    X, y = blocks(n=61)
    X = X.join(blocks(n=61, shift=0.0, seed=1)[0].iloc[:, :4].add_prefix("micro"))
    result = pm.evaluate(quick_lda(), X, y, cv=3)

    alone = [f"block '{name}' alone" for name in ("microrna", "protein", "rna")]
    vote = "the blocks' majority vote"
    assert list(result.baselines.index) == ["the largest class", *alone, vote]
    assert result.beats_baseline
    separate = pm.evaluate(quick_lda(), X.filter(regex="^protein"), y, cv=3)
    assert list(separate.baselines.index) == ["the largest class"]
    theirs = result.baseline_predictions["block 'protein' alone"][separate.predictions.columns]
    pd.testing.assert_frame_equal(theirs, separate.predictions)
    ballots = pd.concat([result.baseline_predictions[b]["prediction"] for b in alone], axis=1)
    assert list(ballots.mode(axis=1)[0]) == list(result.baseline_predictions[vote]["prediction"])
    np.testing.assert_allclose(
        result.baselines["difference"], result.score - result.baselines["score"]
    )


@pytest.mark.filterwarnings("ignore::parsimo.errors.ParsimoWarning")
def test_a_block_that_a_sample_lacks_casts_no_vote():
    X, y = blocks()
    X.iloc[:20, X.columns.str.startswith("protein")] = np.nan
    votes = pm.evaluate(quick_lda(), X, y, cv=3).baseline_predictions
    columns = ["prediction", "probability_case"]
    expected = votes["block 'rna' alone"][columns][:20]
    pd.testing.assert_frame_equal(votes["the blocks' majority vote"][columns][:20], expected)


def test_screening_on_noise_stays_at_chance():
    rng = np.random.default_rng(0)
    screened = make_pipeline(SelectKBest(k=10), GaussianNB())
    results = [
        pm.evaluate(screened, rng.normal(size=(60, 1000)), np.arange(60) % 2) for _ in range(10)
    ]
    assert np.mean([result.score for result in results]) == pytest.approx(0.5, abs=0.08)
    assert sum(result.beats_baseline for result in results) <= 1


@pytest.mark.parametrize("wrapper", ["none", "pipeline", "search", "both"])
def test_groups_stay_together_in_every_fit_of_every_wrapper(wrapper):
    fits = []

    class Spy(pm.IntegrativeLDA):
        def fit(self, X, y, groups=None):
            fits.append(groups)
            return super().fit(X, y, groups)

    X, y = blocks(n=48)
    groups = np.arange(48) // 4
    model = Spy(**quick_lda().get_params())
    piped = make_pipeline(StandardScaler(), model)
    estimator = {
        "none": model,
        "pipeline": piped,
        "search": GridSearchCV(model, {"max_features": [2, 4]}, cv=2),
        "both": GridSearchCV(piped, {"spy__max_features": [2, 4]}, cv=2),
    }[wrapper]
    result = pm.evaluate(estimator, X, y, cv=3, groups=groups, baselines=False)

    assert (result.predictions.groupby(groups)["fold"].nunique() == 1).all()
    assert len(fits) == (15 if wrapper in ("search", "both") else 3)
    assert all(set(np.unique(seen, return_counts=True)[1]) == {4} for seen in fits)
    assert result.n_groups == 12
    assert result.score > 0.7


def test_copies_of_a_row_add_no_certainty_when_they_are_grouped():
    X, y = blocks(n=40, shift=1.0)
    folds, rows = np.arange(40) // 8, np.repeat(np.arange(40), 5)
    once = pm.evaluate(GaussianNB(), X, y, cv=folds)
    copied = pm.evaluate(GaussianNB(), X.iloc[rows], y.iloc[rows], cv=folds[rows], groups=rows)
    np.testing.assert_allclose(copied.metrics.loc["log_loss"], once.metrics.loc["log_loss"])
    np.testing.assert_allclose(copied.interval, once.interval)


def test_the_interval_is_the_textbook_one_with_its_variance_doubled():
    from scipy import stats

    X, y = blocks(n=50, shift=1.0)
    result = pm.evaluate(GaussianNB(), X, y)
    chances = result.predictions.filter(like="probability_").to_numpy()
    losses = -np.log(chances[np.arange(50), (y == "control").astype(int)])
    expected = stats.t.interval(0.95, 49, losses.mean(), np.sqrt(2) * stats.sem(losses))
    np.testing.assert_allclose(result.metrics.loc["log_loss"].iloc[1:], expected)


def test_a_perfect_score_keeps_an_interval():
    result = pm.evaluate(GaussianNB(), *blocks(n=30, shift=30.0))
    assert result.score == result.interval[1] == 1
    assert 0.7 < result.interval[0] < 0.05 ** (1 / 30)


def test_repeats_average_and_add_no_samples():
    X, y = blocks(shift=1.0)
    once, thrice = (pm.evaluate(GaussianNB(), X, y, repeats=repeats) for repeats in (1, 3))
    pd.testing.assert_frame_equal(thrice.predictions[:60], once.predictions)
    right = thrice.predictions["prediction"] == thrice.predictions["observed"]
    assert thrice.score == pytest.approx(right.mean())
    assert np.ptp(thrice.interval) > 0.7 * np.ptp(once.interval)
    assert thrice.details["confusion"].to_numpy().sum() == pytest.approx(60)
    assert json.loads(json.dumps(thrice.to_dict(), allow_nan=False))["n_samples"] == 60


def test_every_kind_of_table_gives_one_answer_and_labels_are_paired_by_id():
    X, y = blocks(shift=1.0)
    expected = pm.evaluate(GaussianNB(), X, y).metrics
    for data in [
        (X, y[::-1]),
        (X, y.astype("category")),
        (X.to_numpy().tolist(), list(y)),
        (pl.from_pandas(X), pl.Series(list(y))),
    ]:
        pd.testing.assert_frame_equal(pm.evaluate(GaussianNB(), *data).metrics, expected)


def test_explicit_inner_folds_are_carried_into_each_training_set():
    X, y = blocks()
    estimator = quick_lda(cv=np.arange(60) // 20)
    assert pm.evaluate(estimator, X, y, baselines=False).score > 0.8
    assert len(clone(estimator).cv) == 60


def test_rare_classes_lower_the_folds_or_are_refused_before_fitting():
    X, y = blocks()
    y.iloc[:3] = "other"
    result = pm.evaluate(quick_lda(), X, y, baselines=False)
    assert result.n_folds == 3
    assert "class 'other'" in result.notes[0]
    y.iloc[0] = "case"
    with pytest.raises(pm.InputError, match="only 2 samples in class 'other'"):
        pm.evaluate(quick_lda(), X, y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (pm.IntegrativeLDA, X, y), "must be an estimator"),
        (lambda X, y: (LinearRegression(), X, y), "cannot be assessed"),
        (lambda X, y: (quick_lda(), {"rna": X}, y), "join_blocks"),
        (lambda X, y: (quick_lda(), X, y[:50]), "60 rows"),
        (lambda X, y: (quick_lda(), X, None), "60 rows"),
        (lambda X, y: (quick_lda(), X, y.add_prefix("other ")), "indexed differently"),
        (lambda X, y: (quick_lda(), X, y.mask(y.index == "s003")), "no label for 1"),
        (lambda X, y: (quick_lda(), X, X.iloc[:, 0]), "continuous"),
        (lambda X, y: (quick_lda(), X, ["a"] * 60), "one class"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(pm.InputError, match=message):
        pm.evaluate(*change(*blocks()))
