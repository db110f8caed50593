import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import parsimo as pm
from parsimo.models.base import in_order_of
from tests.trust.cohorts import blocks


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


def test_a_failed_refit_leaves_no_stale_model(tmp_path):
    X, y = blocks()
    model = pm.IntegrativeLDA(alpha=0.5, shrinkage=1.0, group_ratio=0.0).fit(X, y)
    with pytest.raises(pm.InputError):
        model.fit(X, ["one"] * len(X))
    for use in (model.summary, lambda: model.save(tmp_path / "model.parsimo")):
        with pytest.raises(NotFittedError):
            use()
