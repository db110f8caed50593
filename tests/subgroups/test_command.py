"""`parsimo subgroups`, with the evaluation, plots and report behind it."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import parsimo as pm
from parsimo.cli import main
from parsimo.datasets.subgroups import demo_files, make_trial


@pytest.fixture
def demo(tmp_path):
    return ["subgroups", *demo_files(tmp_path), "--out", str(tmp_path / "out")]


def test_command_matches_the_estimator_and_predicts(demo, tmp_path, capsys):
    assert main([*demo, "--no-stability", "--folds", "2"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "Different people need different arms" in said
    assert "'control', 'treated'" in said
    assert "higher is better" in said
    out, table = tmp_path / "out", pd.read_csv(tmp_path / "trial.csv", index_col="id")
    assert set(pd.read_csv(out / "selected.csv")["feature"]) == {"age", "stage", "site"}
    assert json.loads((out / "result.json").read_text())["evaluation"]["beats_baseline"]
    assert "stage is in {3, 4}" in (out / "report.html").read_text()

    shares = table["arm"].value_counts(normalize=True).to_dict()
    y = pm.trial(table["recovery"], table["arm"], propensity=shares)
    X = table.drop(columns=["arm", "recovery"])
    model = pm.TreatmentRule(ordinal=["stage", "fitness"]).fit(X, y)
    np.testing.assert_allclose(
        pd.read_csv(out / "effects.csv")["lower"], model.effects_["lower"], 1e-5
    )
    files = [str(out / "model.parsimo"), "--samples", str(tmp_path / "trial.csv")]
    assert main(["predict", *files, "--out", str(tmp_path / "advice.csv")]) == 0
    assert pd.read_csv(tmp_path / "advice.csv")["prediction"].tolist() == model.predict(X).tolist()


def test_options_reach_the_estimator(tmp_path):
    study = make_trial(450, "survival_c", shares=(1, 1, 1))
    table = study.X.assign(
        a=study.X["a"].map({0: "none", 1: "mild", 2: "bad", 3: "worst"}),
        time=study.y["outcome"],
        status=np.where(study.y["event"], "dead", "alive"),
        arm=pd.factorize(study.y["treatment"], sort=True)[0],
        chance=0.5,
    )
    table.to_csv(tmp_path / "trial.csv", index_label="id")
    options = (
        "--outcome time --event status --event-value dead --treatment arm --arms 0,2 --horizon 0.5 "
        "--covariates a,b,A,Ca --order a=none,mild,bad,worst --categorical b --interactions A:Ca "
        "--cost 2=0.01 --propensity 2=chance --lower-is-better --no-evaluate"
    )
    files = ["--samples", str(tmp_path / "trial.csv"), "--out", str(tmp_path / "out")]
    assert main(["subgroups", *files, *options.split()]) == 0
    model = pm.load(tmp_path / "out" / "model.parsimo")
    assert "a is in {bad, worst}" in model.rule_
    assert model.arms_.tolist() == [0, 2]
    assert model.arm_counts_["cost"].tolist() == [0, 0.01]
    assert (model.horizon_, model.higher_is_better, model.overlap_.known) == (0.5, False, True)
    assert model.interactions == [("A", "Ca")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--outcome recovery", "--covariates"),
        ("--outcome recovery --covariates age,recovery", "recovery"),
        ("--outcome sex --event-value male --covariates age", "--lower-is-better"),
        ("--outcome recovery --covariates age --cost treated", "treated=2.5"),
        ("--outcome recovery --covariates age --cost treated=dear", "number"),
        ("--outcome recovery --covariates age --arms treated", "['treated']"),
        ("--outcome recovery --covariates age --arms treated,drug", "'drug'"),
        ("--outcome recovery --covariates age --interactions age", "age:sex"),
        ("--outcome recovery --covariates age --randomised --propensity treated=0.5", "not both"),
    ],
)
def test_mistakes_exit_with_a_way_out(demo, tmp_path, capsys, options, message):
    assert main([*demo[:3], *demo[-2:], "--treatment", "arm", *options.split()]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "out" / "model.parsimo").exists()


@pytest.mark.parametrize("sign", [1, -1])
def test_evaluation_estimates_the_true_values(sign):
    study = make_trial(1200, shares=(1, 2, 1), confounding=0.2)
    y = pm.trial(sign * study.y["outcome"], study.y["treatment"])
    result = pm.evaluate(pm.TreatmentRule(sign > 0, cv=3), study.X, y, cv=3)
    advised = study.merit.columns.get_indexer(result.predictions["prediction"])
    truth = sign * study.merit.to_numpy()[np.arange(1200), advised].mean()
    assert result.score == pytest.approx(truth, abs=0.15)
    assert result.beats_baseline
    for arm, mean in study.merit.mean().items():
        estimate = result.baselines.loc[f"arm '{arm}' for everyone", "score"]
        assert estimate == pytest.approx(sign * mean, abs=0.2)


def test_a_negative_report_says_so_and_escapes_the_labels(tmp_path):
    study = make_trial(200, effect=0)
    y = pm.trial(study.y["outcome"], np.where(study.y["treatment"] == "treated", "<b>$x$", "_none"))
    model = pm.TreatmentRule().fit(study.X, y)
    result = pm.evaluate(model, study.X, y, cv=2)
    stability = pm.stability(model, study.X, y, n_subsamples=4)
    page = pm.report(model, result, tmp_path / "report.html", stability=stability).read_text()
    assert not result.beats_baseline
    assert "No subgroup was shown" in page
    assert f"is {model.effects_['estimate'].iloc[0]:+.4g} (95% interval" in page
    assert "&lt;b&gt;$x$" in page
    assert "<b>$x" not in page


def test_plots_draw_the_models_numbers():
    study = make_trial(400)
    model = pm.TreatmentRule(cv=3).fit(study.X, study.y)
    forest, overlap, outcomes = Figure().subplots(3)
    intervals = [line.get_xdata() for line in pm.plot.forest(model, ax=forest).lines[:-1:2]]
    np.testing.assert_array_equal(intervals, model.effects_[["lower", "upper"]])
    heights = np.array([bar.get_height() for bar in pm.plot.overlap(model, ax=overlap).patches])
    assert [-heights[20:].sum(), heights[:20].sum()] == model.arm_counts_["received"].tolist()
    means = [line.get_ydata() for line in pm.plot.subgroup_outcomes(model, ax=outcomes).lines]
    np.testing.assert_allclose(
        np.diff(means, axis=0)[0] * [1, -1, 1], model.effects_["estimate"][:3]
    )
