import numpy as np
import pandas as pd
import pytest

from parsimo.data.encoding import Coding, Encoder, tolerate_unseen_levels
from parsimo.errors import InputError

TRAIN = pd.DataFrame(
    {
        "age": [40.0, 50.0, np.nan, 90.0],
        "site": ["b", "a", "c", "a"],
        "sex": ["F", "M", None, "M"],
        "grade": pd.Categorical(["lo", "hi", "mid", "lo"], ["lo", "mid", "hi"], ordered=True),
        "same": [0.1, 0.1, 0.1, np.nan],
    }
)


def test_the_design_of_mixed_columns():
    encoder = Encoder.fit(TRAIN)
    expected = {
        "age": [40, 50, 60, 90],
        "site=b": [1, 0, 0, 0],
        "site=c": [0, 0, 1, 0],
        "sex=M": [0, 1, 2 / 3, 1],
        "grade>=mid": [0, 1, 1, 0],
        "grade>=hi": [0, 1, 0, 0],
        "same": [0.1] * 4,
    }
    assert encoder.design_names.tolist() == list(expected)
    np.testing.assert_array_equal(encoder.transform(TRAIN).T, list(expected.values()))
    assert encoder.kinds.tolist() == ["numeric", "nominal", "binary", "ordinal", "constant"]
    assert encoder.sources.tolist() == [0, 1, 1, 2, 3, 3, 4]
    assert "'same'" in encoder.notes()[0]
    assert "2 missing values in 2 columns" in encoder.notes()[1]


def test_all_indicators_agree_with_pandas():
    site = TRAIN[["site"]]
    design = Encoder.fit(site, coding=Coding(nominal="all")).transform(site)
    np.testing.assert_array_equal(design, pd.get_dummies(site))


def test_one_row_is_encoded_as_within_the_table():
    encoder = Encoder.fit(TRAIN)
    for row in range(len(TRAIN)):
        alone = pd.DataFrame([TRAIN.iloc[row].to_dict()])
        np.testing.assert_array_equal(encoder.transform(alone)[0], encoder.transform(TRAIN)[row])


def test_a_subset_gives_the_matching_design_columns():
    encoder = Encoder.fit(TRAIN)
    part = encoder.subset([3, 0]).transform(TRAIN.iloc[:, [3, 0]])
    np.testing.assert_array_equal(part, encoder.transform(TRAIN)[:, [4, 5, 0]])


def test_an_unseen_level_is_an_error_except_in_held_out_folds():
    encoder, new = Encoder.fit(TRAIN[["site"]]), pd.DataFrame({"site": ["z"]})
    with pytest.raises(InputError, match="'site' has the level 'z'"):
        encoder.transform(new)
    with tolerate_unseen_levels():
        assert encoder.transform(new).tolist() == [[0.25, 0.25]]


def test_declared_numeric_levels_match_whatever_their_type():
    encoder = Encoder.fit(pd.DataFrame({"stage": [1, 2, 10]}), ordinal=["stage"])
    for value in (2, 2.0, "2"):
        assert encoder.transform(pd.DataFrame({"stage": [value]})).tolist() == [[1, 0]]


def test_the_order_of_text_levels_is_never_guessed():
    with pytest.raises(InputError, match="order of the levels of 'site'"):
        Encoder.fit(TRAIN, ordinal=["site"])
    assert Encoder.fit(TRAIN, ordinal={"site": ["c", "a", "b"]}).levels[1] == ["c", "a", "b"]


def test_complete_numbers_are_not_copied():
    X = np.arange(12, dtype=np.float32).reshape(4, 3)
    assert np.shares_memory(Encoder.fit(X).transform(X), X)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["0.7", "1.2", "<0.5", "3.1"], "'<0.5'.*column of numbers"),
        (["Male", "male", "Female"], "letter case"),
        (["F", "F ", "M"], "spaces"),
        ([f"P{k}" for k in range(30)], "like an id"),
    ],
)
def test_columns_that_only_look_like_categories_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        Encoder.fit(pd.DataFrame({"x": values}))


@pytest.mark.parametrize("levels", [["0", "1-3", ">=4"], ["AA", "Aa", "aa"], ["1", "2", "3"]])
def test_real_categories_are_accepted(levels):
    column = pd.DataFrame({"x": levels * 4})
    assert len(np.unique(Encoder.fit(column).transform(column), axis=0)) == 3
