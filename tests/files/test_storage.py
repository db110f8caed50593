import io
import json
import re
import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold

from parsimo.errors import InputError
from parsimo.storage import archive, atomic_path, memory, save_model, storable


@storable("test-knots")
@dataclass(frozen=True)
class Knots:
    at: tuple
    degree: int = 3


class Holder(BaseEstimator):
    def __init__(self, cv=5):
        self.cv = cv


def save(value, path, **parameters):
    model = Holder(**parameters)
    model.value_ = value
    save_model(model, path)
    return path


def load(path):
    return archive.load_model(path, {"Holder": Holder}.__getitem__)


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as source:
        members = {name: source.read(name) for name in source.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in members.items():
            target.writestr(name, content)


@pytest.fixture
def saved(tmp_path):
    return save({"coef": np.arange(6.0), "knots": Knots((1.0, 2.0))}, tmp_path / "m.parsimo")


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.empty((0, 3), dtype=np.int8),
        np.array(["é", "long name"]),
        np.array([["a", None], [3, 2.5]], dtype=object),
        np.array([(True, 1.5)], dtype=[("event", "?"), ("time", "f8")]),
        np.array([("drug", 1.5)], dtype=[("arm", "O"), ("outcome", "f8")]),
    ],
)
def test_arrays_come_back_with_their_type(array, tmp_path):
    back = load(save(array, tmp_path / "m")).value_
    np.testing.assert_array_equal(back, array, strict=True)


def test_frames_come_back_with_their_types(tmp_path):
    frame = pd.DataFrame(
        {
            "number": [1.5, np.nan],
            "text": ["007", None],
            "grade": pd.Categorical(["low", None], ["low", "high"], ordered=True),
            "bins": pd.cut([1, 5], [0, 2, 6]),
            "nullable": pd.array([1, None], dtype="Int64"),
            "string": pd.array(["a", None], dtype="string"),
            "day": pd.to_datetime(["2020-01-02", None]),
        },
        index=pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["id", "visit"]),
    )
    frames = [frame, frame.droplevel(1).iloc[:0], frame[["number"]], pd.DataFrame(index=range(2))]
    *back, series = load(save([*frames, frame["grade"]], tmp_path / "m")).value_
    for got, wanted in zip(back, frames, strict=True):
        pd.testing.assert_frame_equal(got, wanted)
    pd.testing.assert_series_equal(series, frame["grade"])


def test_sparse_matrices_and_numpy_scalars_come_back(tmp_path):
    matrix, scalar = load(save([sparse.csr_array(np.eye(3)), np.float32(2)], tmp_path / "m")).value_
    np.testing.assert_array_equal(matrix.toarray(), np.eye(3))
    assert repr(scalar) == "np.float32(2.0)"


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner).map(Knots)
        | st.dictionaries(st.sampled_from(["type", 1, (2, "a"), None]), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(PLAIN)
def test_plain_data_comes_back_equal(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "plain.parsimo"
    assert repr(load(save(value, path)).value_) == repr(value)


def test_a_splitter_does_not_stop_a_save_and_is_not_replaced_by_a_default(tmp_path):
    model = load(save(1, tmp_path / "m", cv=KFold(3)))
    assert model.value_ == 1
    assert "KFold(n_splits=3" in repr(model.cv)
    assert "not saved" in repr(model.cv)


def test_equal_models_give_equal_files(tmp_path):
    first, second = (save(np.arange(3), tmp_path / name).read_bytes() for name in "ab")
    assert first == second


def test_a_failed_write_leaves_the_earlier_file_and_no_litter(saved):
    before = saved.read_bytes()

    def write_half():
        with atomic_path(saved) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 7):
        saved.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"truncated or damaged|not a parsimo model"):
            load(saved)


def test_a_flipped_byte_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), repr(load(saved).value_)
    n_refused = 0
    for position in range(0, len(whole), 3):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        saved.write_bytes(damaged)
        try:
            assert repr(load(saved).value_) == expected
        except InputError:
            n_refused += 1
    assert n_refused > len(whole) / 6


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 200), st.sampled_from(["null", "-1", "10000000000", '"x"', "[]", "{}"]))
def test_a_manifest_with_a_wrong_value_gives_a_model_or_a_message(tmp_path_factory, place, value):
    state = [Knots((1.0,)), pd.DataFrame({"a": [1], "b": ["x"]}), sparse.csr_array(np.eye(2))]
    path = save(state, tmp_path_factory.getbasetemp() / "fuzzed.parsimo")

    def spoil(text):
        tokens = list(re.finditer(r'"[^"]*"|\d+', text.decode()))
        token = tokens[place % len(tokens)]
        return token.string[: token.start()] + value + token.string[token.end() :]

    rewrite(path, "model.json", spoil)
    try:
        outcome = type(load(path)).__name__
    except InputError as error:
        outcome = str(error)
    assert outcome == "Holder" or path.name in outcome


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", a=np.ones(2))
    (tmp_path / "table.csv").write_text("id,x\n")
    for name in ("other.npz", "table.csv"):
        with pytest.raises(InputError, match="not a parsimo model"):
            load(tmp_path / name)


def test_a_later_format_is_refused(saved):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        load(saved)


def test_an_earlier_format_goes_through_its_migration(saved, monkeypatch):
    def rename(manifest, arrays):
        manifest["state"]["renamed_"] = manifest["state"].pop("value_")

    monkeypatch.setattr(archive, "MIGRATIONS", {archive.FORMAT_VERSION: rename})
    monkeypatch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
    assert load(saved).renamed_["knots"] == Knots((1.0, 2.0))


def test_a_pickled_array_is_refused(saved):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    rewrite(saved, "arrays/0.npy", lambda _: pickled.getvalue())
    with pytest.raises(InputError, match="damaged"):
        load(saved)


def test_an_array_that_overstates_its_size_is_refused_before_allocation(saved):
    rewrite(
        saved,
        "arrays/0.npy",
        lambda npy: npy.replace(b"(6,), }" + b" " * 11, b"(600000000000,), }"),
    )
    with pytest.raises(InputError, match="not of the size"):
        load(saved)


def test_an_archive_larger_than_memory_is_refused(tmp_path, monkeypatch):
    path = save(np.zeros(500_000), tmp_path / "m")
    monkeypatch.setattr(memory, "available_memory", lambda: 1_000_000)
    with pytest.raises(InputError, match="GB of memory"):
        load(path)
