"""Evaluation, plots, the report and the command."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import parsimo as pm
from parsimo.cli import main
from parsimo.datasets.survival import make_survival
from tests.survival import oracle

pytestmark = pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")


@pytest.fixture(scope="module")
def result(cohort, model):
    return pm.evaluate(model, cohort.X, cohort.y, cv=3)


def test_evaluation_ranks_the_model_above_both_baselines(cohort, result):
    held_out = result.predictions
    risk, folds = held_out["risk"].to_numpy(), held_out["fold"].to_numpy()
    assert result.score == pytest.approx(oracle.concordance(cohort.y, risk, 1, folds))
    clinical, curve = result.baselines["score"]
    assert result.score > clinical > curve == 0.5
    assert result.beats_baseline
    assert result.standing("the Kaplan-Meier curve", "integrated_brier") == 1
    _, lower, upper = result.metrics.loc["observed_expected"]
    assert lower < 1 < upper


def test_scores_share_a_stated_horizon_when_one_fold_holds_all_the_long_times(cohort, model):
    longest = cohort.y["time"] > np.quantile(cohort.y["time"], 0.8)
    folds = np.where(longest, 0, np.arange(200) % 3)
    result = pm.evaluate(model, cohort.X, cohort.y, cv=folds, baselines=False)
    assert np.isfinite(result.metrics).all(axis=None)
    assert f"{result.details['horizon']:g}" in result.notes[0]


def test_six_events_can_be_evaluated(cohort, model):
    y = pm.survival(cohort.y["time"], cohort.y["event"] & (np.cumsum(cohort.y["event"]) <= 6))
    result = pm.evaluate(model, cohort.X, y, cv=10, baselines=False)
    assert result.predictions.groupby("fold")["event"].sum().tolist() == [1] * 6
    assert np.isfinite(result.score)


def test_risk_groups_count_everyone_and_fall_in_order(result):
    ax = pm.plot.risk_groups(result, ax=Figure().subplots())
    counts = [int(t.get_text()) for t in ax.texts if t.xy[0] == 0 and t.get_text().isdigit()]
    assert sum(counts) == 200
    low, middle, high = (np.interp(1.0, *line.get_data()) for line in ax.lines)
    assert low > middle > high


def test_effects_are_drawn_as_tabulated(cohort):
    model = pm.PartlyLinearAFT(cohort.clinical, interactions=["age:stage"], max_features=0)
    model.fit(cohort.X, cohort.y)
    for term in ("age", "stage", "age:stage"):
        lines = pm.plot.effect(model, term, ax=Figure().subplots()).lines[:-1]
        drawn = np.column_stack([line.get_ydata() for line in lines]).ravel()
        np.testing.assert_allclose(drawn, model.clinical_effect(term)["time_ratio"])


def test_the_report_calls_unproven_genes_exploratory(tmp_path):
    cohort = make_survival(100, 300, signal=0)
    model = pm.PartlyLinearAFT(penalty="lasso", alpha=0.1).fit(cohort.X.iloc[:, 4:], cohort.y)
    pm.report(model, None, path=tmp_path / "report.html")
    assert "exploratory, not findings" in (tmp_path / "report.html").read_text()


@pytest.fixture
def command(cohort, tmp_path):
    samples = cohort.X[cohort.clinical].assign(years=cohort.y["time"], status=cohort.y["event"] + 1)
    samples.to_csv(tmp_path / "clinical.csv")
    cohort.X[cohort.coef.index][::-1].to_csv(tmp_path / "genes.csv")
    files = ["--samples", f"{tmp_path}/clinical.csv", "--block", f"genes={tmp_path}/genes.csv"]
    columns = ["--time", "years", "--event", "status", "--clinical", ",".join(cohort.clinical)]
    return files, ["survival", *files, *columns, "--out", f"{tmp_path}/out"]


def test_the_command_fits_and_predicts_as_the_library_does(cohort, model, command, tmp_path):
    files, fit = command
    assert main([*fit, "--event-value", "2", "--folds", "3"]) == 0
    out = tmp_path / "out"
    selected = pd.read_csv(out / "selected.csv")["feature"].str.removeprefix("genes__")
    assert set(selected) == set(model.selected_)
    assert json.loads((out / "result.json").read_text())["evaluation"]["beats_baseline"]
    assert "Effect of age" in (out / "report.html").read_text()

    assert main(["predict", f"{out}/model.parsimo", *files, "--out", f"{tmp_path}/new.csv"]) == 0
    predicted = pd.read_csv(tmp_path / "new.csv", index_col="id")["prediction"]
    np.testing.assert_allclose(predicted[cohort.X.index], model.predict(cohort.X), rtol=1e-5)


def test_the_command_refuses_an_unnamed_event(command, capsys):
    assert main(command[1]) == 2
    assert "--event-value" in capsys.readouterr().err
