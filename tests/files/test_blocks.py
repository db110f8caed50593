import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

from parsimo.data.blocks import join_blocks, resolve_blocks, resolve_groups
from parsimo.errors import InputError, ParsimoWarning

MRNA = pd.DataFrame({"TP53": [1.0, 2.0, 3.0], "ESR1": [4.0, 5.0, 6.0]}, index=["a", "b", "c"])
PROTEIN = pd.DataFrame({"TP53": [30.0, 40.0, 10.0]}, index=["c", "d", "a"])
JOINED = pd.DataFrame(
    [[1, 4, 10], [2, 5, np.nan], [3, 6, 30], [np.nan, np.nan, 40]],
    index=list("abcd"),
    columns=["mrna__TP53", "mrna__ESR1", "protein__TP53"],
)


def assert_joined(got):
    assert (got.index.tolist(), got.columns.tolist()) == (list("abcd"), JOINED.columns.tolist())
    np.testing.assert_array_equal(got, JOINED)


def test_blocks_are_joined_by_id_and_everyone_is_kept():
    assert_joined(join_blocks({"mrna": MRNA, "protein": PROTEIN}))


def test_a_change_to_the_joined_table_leaves_the_blocks_alone():
    joined = join_blocks({"mrna": MRNA})
    joined.iloc[0, 0] = -1
    assert MRNA.iloc[0, 0] == 1


def test_polars_blocks_carry_their_ids_in_the_first_column():
    assert_joined(join_blocks({"mrna": MRNA, "protein": pl.from_pandas(PROTEIN.reset_index())}))


def test_ids_are_reduced_to_a_common_form():
    joined = join_blocks(
        {
            "x": MRNA.set_axis(["t.1.01", "t.2.01", "t.3.01"]),
            "y": PROTEIN.set_axis(["T-3", "T-2", "T-1"]),
        },
        id_form=3,
    )
    assert joined["y__TP53"].to_dict() == {"T-1": 10, "T-2": 40, "T-3": 30}


def test_numeric_ids_match_their_text():
    joined = join_blocks({"x": MRNA.set_axis([1, 2, 3]), "y": PROTEIN.set_axis(["3", "2", "1"])})
    assert joined["y__TP53"].tolist() == [10, 40, 30]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (PROTEIN.set_axis(["a", "a", "b"]), "repeated id: 'a'"),
        (PROTEIN.set_axis(["x", "y", "z"]), "no id in common.*'a'.*'x'"),
        (PROTEIN.to_numpy(), "never paired by position"),
        (pl.from_pandas(MRNA), "never paired by position"),
    ],
)
def test_blocks_that_cannot_be_matched_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        join_blocks({"mrna": MRNA, "other": other})


def test_row_numbers_join_only_parts_of_equal_length():
    numbered = MRNA.reset_index(drop=True)
    with pytest.warns(ParsimoWarning, match="row numbers"):
        assert join_blocks({"x": numbered, "y": numbered}).shape == (3, 4)
    with pytest.raises(InputError, match="differ in length"):
        join_blocks({"x": numbered, "y": numbered[:2]})


def test_blocks_and_groups_come_from_names():
    names = np.array(["z__TP53", "z__ESR1", "a__TP53"], dtype=object)
    codes, blocks = resolve_blocks(names, 3)
    assert (codes.tolist(), blocks) == ([1, 1, 0], ["a", "z"])
    assert resolve_groups(names, 3).tolist() == [0, 1, 0]


def test_groups_can_be_given_in_three_ways():
    names = np.array(list("wxyz"), dtype=object)
    for groups in ([None, "g", None, "g"], {"g": ["x", "z"]}, pd.Series({"z": "g", "x": "g"})):
        assert resolve_groups(names, 4, groups).tolist() == [0, 1, 2, 1]
    with pytest.raises(InputError, match="each of the 4 columns"):
        resolve_blocks(names, 4, ["a", "b"])


def test_a_clinical_table_of_mixed_types_costs_no_further_copy_of_the_matrix():
    ids = pd.Index([f"p{k}" for k in range(2000)])
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2000)), ids)
    clinical = pd.DataFrame({"sex": "F", "age": np.arange(2000.0), "visits": 3}, ids)
    clinical = clinical.astype({"sex": "category"})[:0:-1]
    tracemalloc.start()
    joined = join_blocks({"clinical": clinical, "rna": genes})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * genes.to_numpy().nbytes
    parts = [clinical.add_prefix("clinical__"), genes.add_prefix("rna__")]
    pd.testing.assert_frame_equal(joined, pd.concat(parts, axis=1), check_column_type=False)
