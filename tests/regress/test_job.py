"""Evaluation, plots, the report and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LassoCV
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import parsimo as pm
from parsimo.cli import main
from parsimo.datasets import make_regression
from parsimo.datasets.regress import demo_files


@pytest.fixture(scope="module")
def study():
    X, y, _ = make_regression(90, 20)
    model = pm.ConcaveRegression(covariates=[0]).fit(X, y)
    return X, y, model, pm.evaluate(model, X, y, cv=3)


def test_evaluation_compares_with_the_mean_the_covariates_and_the_lasso(study):
    X, y, _, result = study
    assert result.score == pytest.approx(r2_score(y, result.predictions["prediction"]))
    assert list(result.baselines.index) == ["the mean", "the covariates alone", "the lasso"]
    assert result.beats_baseline
    theirs = np.empty_like(y)
    for fold in range(3):
        test = (result.predictions["fold"] == fold).to_numpy()
        lasso = make_pipeline(StandardScaler(), LassoCV(alphas=30)).fit(X[~test], y[~test])
        theirs[test] = lasso.predict(X[test])
    assert result.baselines.loc["the lasso", "score"] == pytest.approx(
        r2_score(y, theirs), abs=0.01
    )


def test_held_out_scores_on_noise_do_not_average_above_zero():
    model = pm.ConcaveRegression(cv=2, max_features=3)
    draws = (make_regression(40, 100, n_signals=0, random_state=seed) for seed in range(5))
    assert np.mean([pm.evaluate(model, X, y, cv=2).score for X, y, _ in draws]) < 0


def test_a_quantile_is_scored_by_its_own_loss():
    X, y, _ = make_regression(40, 3, n_signals=2)
    model = pm.ConcaveRegression(alpha=0.1, loss="quantile", quantile=0.8, cv=2)
    result = pm.evaluate(model, X, y, cv=2)
    expected = d2_pinball_score(y, result.predictions["prediction"], alpha=0.8)
    assert result.score == pytest.approx(expected, abs=0.01)


def test_stability_separates_signals_from_noise():
    X, y, coef = make_regression(100, 150)
    model = pm.ConcaveRegression(alpha=0.3, solver="heuristic")
    frequency = pm.stability(model, X, y, n_subsamples=10).set_index("feature")["frequency"]
    assert set(frequency.index[frequency >= 0.8]) == set(np.flatnonzero(coef))


def test_the_plot_ends_at_the_certificate(study):
    model = study[2]
    best, bound = (line.get_ydata() for line in pm.plot.bounds(model, ax=Figure().subplots()).lines)
    assert (best[-1], bound[-1]) == (model.certificate_.objective, model.certificate_.lower_bound)
    assert (np.diff(bound) >= 0).all()


def test_the_command_runs_from_the_demo_files_to_a_prediction(tmp_path, capsys):
    arguments, out = demo_files(tmp_path), tmp_path / "out"
    extra = ["--covariates", "age", "--folds", "2", "--no-stability", "--out", str(out)]
    assert main(["regress", *arguments, *extra]) == 0
    assert "proved to be the global minimum" in " ".join(capsys.readouterr().out.split())
    assert "proved to be the global minimum" in (out / "report.html").read_text(encoding="utf-8")
    assert {"age", "bmi", "log_triglycerides"} <= set(pd.read_csv(out / "selected.csv")["feature"])
    assert pd.read_csv(out / "certificate.csv")["status"].item() == "optimal"
    assert "the lasso" in json.dumps(json.loads((out / "result.json").read_text(encoding="utf-8")))

    target = tmp_path / "predictions.csv"
    assert main(["predict", str(out / "model.parsimo"), *arguments[:2], "--out", str(target)]) == 0
    observed = pd.read_csv(arguments[1])["progression"]
    assert r2_score(observed, pd.read_csv(target)["prediction"]) > 0.45
