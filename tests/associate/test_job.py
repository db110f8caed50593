import json

import numpy as np
import pandas as pd
import pytest

import parsimo as pm
from parsimo.cli import main
from parsimo.datasets.associate import demo_files, write_plink


@pytest.fixture(scope="module")
def result(X, y):
    return pm.evaluate(pm.MultiTaskSCCA("diagnosis"), X, y, cv=np.arange(600) % 3)


def test_the_evaluation_is_the_mean_of_held_out_correlations(X, y, result):
    folds, sizes = [], []
    for k in range(3):
        test = np.arange(600) % 3 == k
        model = pm.MultiTaskSCCA("diagnosis", n_permutations=0).fit(X[~test], y[~test])
        folds.append(model.correlations(X[test], y[test]))
        sizes.append(y["diagnosis"][test].value_counts().sort_index())
    expected = np.average(folds, axis=0, weights=sizes)
    by_diagnosis = result.metrics.loc[["correlation_A", "correlation_B", "correlation_C"]]
    np.testing.assert_allclose(by_diagnosis["estimate"], expected, atol=5e-3)
    assert result.score == pytest.approx(expected.mean(), abs=5e-3)
    assert (by_diagnosis["lower"] > 0).tolist() == [True, True, False]
    assert result.beats_baseline


def test_components_are_matched_before_they_are_counted():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 20))
    Y = rng.standard_normal((400, 4))
    Y[:, :2] += X[:, :2]  # Two signals of one strength take turns at being first.
    table = pm.stability(pm.MultiTaskSCCA(n_components=2), X, Y, n_subsamples=12).set_index(
        "feature"
    )
    shares = table.loc[[0, 1], ["frequency_all_1", "frequency_all_2"]].to_numpy()
    assert max(shares.trace(), shares[::-1].trace()) == 2


def test_the_report_says_which_group_has_no_association(tmp_path, model, result):
    page = pm.report(model, result, tmp_path / "report.html").read_text()
    assert "Diagnosis C: no association found" in page
    assert page.index("Diagnosis A: held-out correlation") < page.index("Selected in each of A, B")
    for title in ("Weights along the genome", "Trait weights", "Held-out scores: Diagnosis B"):
        assert title in page


def test_a_report_on_noise_warns_off_the_weights_and_keeps_names_as_text(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((90, 8))).add_prefix("<b>$\\x")
    model = pm.MultiTaskSCCA(alpha=0.1).fit(
        X, X.iloc[::-1, :3].reset_index(drop=True).add_suffix("$") ** 2
    )
    page = pm.report(model, path=tmp_path / "report.html").read_text()
    assert "No association was found." in page
    assert "do not interpret those below" in page
    assert "<b>$" not in page


def test_the_command_fits_and_predicts_from_a_file_with_other_alleles(tmp_path):
    arguments = demo_files(tmp_path)
    out = tmp_path / "out"
    assert main(["associate", *arguments, "--folds", "2", "--no-stability", "--out", str(out)]) == 0
    assert pd.read_csv(out / "test.csv")["found"].tolist() == [True, True, False]
    assert pd.read_csv(out / "selected.csv").columns[0] == "feature"
    assert json.loads((out / "result.json").read_text())["evaluation"]["score"] > 0.4

    X, y = pm.read_plink(tmp_path / "genotypes.bed"), pm.read_table(tmp_path / "phenotypes.csv")
    calls = np.where(X.read() < 0, X.read(), 2 - X.read())
    swapped = X.variants.rename(columns={"allele": "other_allele", "other_allele": "allele"})
    write_plink(pm.Genotypes(calls, X.index, swapped)[::-1, ::-1], tmp_path / "new.bed")
    y.drop(columns="diagnosis").to_csv(tmp_path / "new.csv")
    files = ["--samples", str(tmp_path / "new.csv"), "--block", f"snps={tmp_path / 'new.bed'}"]
    assert main(["predict", str(out), *files, "--out", str(tmp_path / "p.csv")]) == 0
    predicted = pd.read_csv(tmp_path / "p.csv", index_col="id")
    model = pm.load(out / "model.parsimo")
    np.testing.assert_allclose(predicted["x_score_AD"], model.transform(X, y)[0][:, 0])
    assert predicted["prediction"].tolist() == model.predict(X, y).tolist()


@pytest.fixture
def tables(tmp_path, X, y):
    X.to_frame().iloc[:, :60].to_csv(tmp_path / "x.csv")
    y.iloc[::-1, :-1].to_csv(tmp_path / "traits.csv")
    y[["diagnosis", "trait1"]].rename(columns={"trait1": "bmi"}).to_csv(tmp_path / "people.csv")
    return ["--samples", str(tmp_path / "people.csv"), "--block", f"snps={tmp_path / 'x.csv'}"]


def test_traits_may_come_from_a_file_of_their_own(tmp_path, tables, X, y, capsys):
    block, out = f"mri={tmp_path / 'traits.csv'}", str(tmp_path / "out")
    assert main(["associate", *tables, "--trait-block", block, "--no-evaluate", "--out", out]) == 0
    expected = pm.MultiTaskSCCA().fit(X[:, :60].read(), y.iloc[:, :-1])
    model = pm.load(tmp_path / "out" / "model.parsimo")
    np.testing.assert_allclose(model.y_weights_, expected.y_weights_, atol=1e-6)
    predict = ["predict", out, *tables, "--out", str(tmp_path / "p.csv")]
    assert main(predict) == 2
    assert "also needs these traits" in capsys.readouterr().err
    assert main([*predict, "--block", block]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "'diagnosis' cannot be traits"),
        (["--traits", "bmj"], "'bmi'"),
        (["--traits", "bmi", "--covariates", "BMI"], "one role"),
        (["--diagnosis", "diagnosis", "--covariates", "bmi"], "no traits"),
        (["--traits", "bmi", "--components", "2"], "at most 1"),
        (["--traits", "bmi", "--autosomes"], "PLINK"),
    ],
)
def test_mistakes_exit_with_status_2(tmp_path, tables, capsys, options, message):
    assert main(["associate", *tables, *options, "--out", str(tmp_path / "out")]) == 2
    assert message in " ".join(capsys.readouterr().err.split())


def test_the_simulator_s_weights_are_the_canonical_pair():
    cohort = pm.datasets.make_association(12_000, 50, 12, shares=(1, 1), correlation=(0.8, 0.5))
    for c, (name, expected) in enumerate({"A": 0.8, "B": 0.5}.items()):
        rows = (cohort.y["diagnosis"] == name).to_numpy()
        X, Y = cohort.X[rows].read(), cohort.y[rows].iloc[:, :-1].to_numpy()
        true = np.corrcoef(X @ cohort.x_weights[:, c], Y @ cohort.y_weights[:, c])[0, 1]
        bases = [np.linalg.qr(Z - Z.mean(axis=0))[0] for Z in (X, Y)]
        assert true == pytest.approx(expected, abs=0.03)
        assert np.linalg.norm(bases[0].T @ bases[1], 2) == pytest.approx(true, abs=0.02)
