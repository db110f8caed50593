"""From files to predictions through the commands."""

import numpy as np
import pandas as pd
import pytest

import parsimo as pm
from parsimo.cli import main
from tests.classify.oracle import classes, without

QUICK = ["--no-evaluate", "--no-stability"]


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    """Write two blocks, the second in reverse order and without the first ten people."""
    monkeypatch.chdir(tmp_path)
    X, y = classes(shift=2)
    X.index = pd.Index([f"p{i}" for i in range(len(X))], name="id")
    labels = pd.Series(np.array(["well", "ill"])[y], X.index, name="status")
    labels.to_csv("labels.csv")
    for block, rows in (("a", slice(None)), ("b", slice(None, 9, -1))):
        X.filter(like=f"{block}__").rename(columns=lambda c: c[3:])[rows].to_csv(f"{block}.csv")
    X.iloc[:10, 12:] = np.nan
    return X, labels


def classify(*more):
    files = ["--samples", "labels.csv", "--block", "b=b.csv", "--block", "a=a.csv"]
    return main(["classify", *files, "--outcome", "status", "--out", "out", *more])


def test_the_command_agrees_with_python_and_predicts_without_a_block(cohort):
    X, labels = cohort
    assert classify(*QUICK, "--priors", "ill=0.2,well=0.8") == 0
    assert main(["predict", "out/model.parsimo", "--block", "a=a.csv", "--out", "new.csv"]) == 0

    model = pm.IntegrativeLDA(priors={"ill": 0.2, "well": 0.8}).fit(X, labels)
    assert set(pd.read_csv("out/selected.csv")["feature"]) == set(model.selected_)
    new = pd.read_csv("new.csv", index_col="id").loc[X.index]
    assert list(new["prediction"]) == list(model.predict(without(X, "b")))
    expected = model.predict_proba(without(X, "b"))[:, 0]
    np.testing.assert_allclose(new["probability_ill"], expected, atol=1e-5)


def test_a_file_of_groups_is_used(cohort, tmp_path):
    (tmp_path / "genes.csv").write_text("feature,gene\na__g0,TP53\nb__g7,TP53\nc__g1,MYC\n")
    assert (
        classify(*QUICK, "--feature-groups", "genes.csv", "--group-ratio", "1", "--robust", "no")
        == 0
    )
    assert not pm.load("out/model.parsimo").robust_
    assert {"a__g0", "b__g7"} <= set(pm.load("out/model.parsimo").selected_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--priors", "0.2"], "--priors must be"),
        (["--priors", "il=0.2,well=0.8"], "Did you mean 'ill'"),
        (["--feature-groups", "labels.csv"], "names none of the features"),
    ],
)
def test_mistakes_exit_with_their_cause(cohort, capsys, options, message):
    assert classify(*QUICK, *options) == 2
    assert message in capsys.readouterr().err
