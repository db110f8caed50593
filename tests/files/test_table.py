import numpy as np
import pandas as pd
import polars as pl
import pytest

from parsimo.data.names import distinct_names
from parsimo.data.table import align, as_table
from parsimo.errors import InputError

FRAME = pd.DataFrame({"age": [50, 61], "dose": [0.5, np.nan], "ok": [True, False]}, ["p1", "p2"])
NAMES = np.array(["age", "dose", "ok"], dtype=object)
CELLS = [[50, 0.5, 1], [61, np.nan, 0]]


@pytest.mark.parametrize(
    "X",
    [FRAME, FRAME.convert_dtypes(), pl.from_pandas(FRAME), FRAME.astype(object), CELLS],
    ids=["pandas", "nullable", "polars", "object", "list"],
)
def test_every_kind_of_table_gives_the_same_numbers(X):
    np.testing.assert_array_equal(as_table(X).numbers(), CELLS)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int8"])
def test_compact_types_and_memory_maps_are_not_copied(dtype, tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", dtype, (4, 3), fortran_order=True)
    for X in (mapped, pd.DataFrame(mapped, columns=NAMES, copy=False)):
        assert np.shares_memory(align(X, NAMES, 3).columns([1, 2]).numbers(), mapped)


@pytest.mark.parametrize(("value", "shown"), [("<0.5", "'<0.5'"), (np.inf, "inf")])
def test_a_bad_cell_is_named(value, shown):
    with pytest.raises(InputError, match="column 'dose', row 'p2'") as error:
        as_table(FRAME.assign(dose=[0.5, value])).numbers()
    assert shown in str(error.value)


def test_dates_do_not_become_numbers():
    with pytest.raises(InputError, match="'seen' holds dates"):
        as_table(FRAME.assign(seen=pd.to_datetime(["2020-01-01"] * 2))).numbers()


def test_new_data_is_aligned_by_name():
    shuffled = FRAME.assign(extra="text").iloc[:, ::-1]
    np.testing.assert_array_equal(align(shuffled, NAMES, 3).numbers(), CELLS)


def test_numbered_columns_are_names_too():
    probes = pd.DataFrame([[1.0, 2.0]], columns=[7157, 672])
    aligned = align(probes[[672, 7157]], as_table(probes).names, 2)
    assert aligned.numbers().tolist() == [[1.0, 2.0]]


def test_only_needed_columns_must_be_present():
    padded = align(FRAME[["ok"]], NAMES, 3, needed=[2]).numbers()
    np.testing.assert_array_equal(padded, [[np.nan, np.nan, 1], [np.nan, np.nan, 0]])
    assert align(FRAME, NAMES, 3, [2, 0], only_needed=True).names.tolist() == ["ok", "age"]
    with pytest.raises(InputError, match=r"needs: 'age'. Did you mean 'Age'"):
        align(FRAME.rename(columns={"age": "Age"}), NAMES, 3, needed=[0])


def test_columns_are_found_by_name_position_or_mask():
    table = as_table(FRAME)
    for columns in (["age", "ok"], [0, -1], [True, False, True]):
        assert table.positions(columns).tolist() == [0, 2]
    with pytest.raises(InputError, match=r"clinical: .*'dse'. Did you mean 'dose'"):
        table.positions("dse", "clinical")


def test_repeated_names_are_kept_apart_without_taking_another_name():
    assert distinct_names(["A", "A", "A.1", "A"]) == ["A", "A.2", "A.1", "A.3"]
