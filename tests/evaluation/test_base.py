import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import parsimo as pm
from parsimo.models.base import in_order_of
from tests.evaluation.cohorts import blocks


def paired(ids, other_ids):
    return list(in_order_of(pd.DataFrame(index=ids), pd.Series(list("xyz"), other_ids)))


@pytest.mark.parametrize(
    ("ids", "other_ids", "expected"),
    [
        (list("abc"), list("cab"), "yzx"),
        ([7, 8, 9], ["9", "7", "8"], "yzx"),
        (list("aab"), list("aab"), "xyz"),
        ([0, 1, 2], list("cab"), "xyz"),
        ([0, 2, 5], list("cab"), "xyz"),
        ([0, 2, 5], [11, 13, 16], "xyz"),
    ],
)
def test_rows_are_paired_by_id_where_both_sides_have_ids(ids, other_ids, expected):
    assert paired(ids, other_ids) == list(expected)


@pytest.mark.parametrize(
    ("ids", "other_ids"),
    [([0, 1, 2], [2, 0, 1]), (list("abc"), list("abd")), (list("aab"), list("aba"))],
)
def test_a_doubtful_pairing_is_refused(ids, other_ids):
    with pytest.raises(pm.InputError, match="indexed differently"):
        paired(ids, other_ids)


@pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")
@pytest.mark.parametrize(
    ("build", "model"),
    [(pm.survival, pm.PartlyLinearAFT(cv=2)), (pm.trial, pm.TreatmentRule(intervals=False))],
)
def test_an_outcome_of_several_columns_is_paired_by_id(build, model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 3)), [f"p{k}" for k in range(80)], list("abc"))
    sheet = pd.DataFrame({"time": np.exp(X["a"] + rng.normal(size=80)), "flag": X["b"] > -0.3})
    sheet["flag"] = rng.permutation(sheet["flag"])
    y, turned = (build(rows["time"], rows["flag"]) for rows in (sheet, sheet[::-1]))
    assert type(turned) is np.ndarray
    assert in_order_of(X, pickle.loads(pickle.dumps(turned))).tolist() == y.tolist()
    assert in_order_of(X, turned[::-1]).tolist() == y.tolist()
    assert model.fit(X, turned).score(X, turned) == model.fit(X, y).score(X, y)
    scores = [pm.evaluate(model, X, outcome, cv=2).score for outcome in (y, turned)]
    assert scores[0] == scores[1]


def test_a_failed_refit_leaves_no_stale_model(tmp_path):
    X, y = blocks()
    model = pm.IntegrativeLDA(alpha=0.5, shrinkage=1.0, group_ratio=0.0).fit(X, y)
    with pytest.raises(pm.InputError):
        model.fit(X, ["one"] * len(X))
    for use in (model.summary, lambda: model.save(tmp_path / "model.parsimo")):
        with pytest.raises(NotFittedError):
            use()
