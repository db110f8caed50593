"""Fits hold little beyond their input, and no copy of a memory map."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import parsimo as pm
from parsimo.data.table import as_table
from parsimo.engine.path import solve_paths

pytestmark = pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")


def study(job, X):
    rng = np.random.default_rng(1)
    level = X[:, :3].sum(axis=1, dtype=float) + rng.normal(size=len(X))
    if job == "survival":
        return pm.PartlyLinearAFT(), pm.survival(np.exp(level / 2), np.arange(len(X)) % 4 > 0)
    if job == "classify":
        return pm.IntegrativeLDA(shrinkage=0.75), level > np.median(level)
    if job == "subgroups":
        trial = pm.trial(level, np.arange(len(X)) % 2)
        return pm.TreatmentRule(higher_is_better=True, intervals=False), trial
    return pm.ConcaveRegression(solver="heuristic", alpha=0.4), level


def traced_fit(model, X, y):
    clone(model).fit(np.array(X[:, :2000]), y)  # Compiling and importing are no part of it.
    tracemalloc.start()
    try:
        model.fit(X, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("job", ["classify", "survival", "subgroups", "regress"])
def test_a_fit_adds_less_than_twice_its_input(job):
    X = np.random.default_rng(0).normal(size=(400, 20_000))
    model, y = study(job, X)
    assert traced_fit(model, X, y) < 2 * X.nbytes


@pytest.mark.parametrize("job", ["survival", "regress"])
def test_a_memory_map_is_streamed_to_the_same_fit(job, tmp_path, monkeypatch):
    monkeypatch.setattr("parsimo.engine.columns._SMALL_COPY_BYTES", 0)
    monkeypatch.setattr("parsimo.engine.path._CORE_BYTES", 2**22)
    X = np.random.default_rng(0).standard_normal((20_000, 800), np.float32).T
    np.save(tmp_path / "X.npy", X)
    model, y = study(job, X)
    assert traced_fit(model, np.load(tmp_path / "X.npy", mmap_mode="r"), y) < X.nbytes
    np.testing.assert_allclose(model.coef_, clone(model).fit(X, y).coef_, atol=1e-4)


def test_random_starts_on_a_wide_table_stay_far_sparser_than_its_rows(monkeypatch):
    sizes = []

    def counted(*arguments, **options):
        paths = solve_paths(*arguments, **options)
        sizes.extend(path.coefs.nnz for path in paths)
        return paths

    monkeypatch.setattr("parsimo.engine.exact.lla.solve_paths", counted)
    X = np.random.default_rng(0).standard_normal((1200, 20_000), np.float32)
    model = pm.ConcaveRegression(alpha=0.2, solver="lla", lla_start="random")
    model.fit(X, study("regress", X)[1])
    assert np.flatnonzero(model.coef_).tolist() == [0, 1, 2]
    assert max(sizes) < len(X) / 4


def test_the_numbers_beside_a_few_other_columns_are_not_copied():
    numbers = np.random.default_rng(0).normal(size=(5, 100))
    frame = pd.DataFrame(numbers, columns=[f"g{j}" for j in range(100)], copy=False)
    frame.insert(0, "site", list("ababa"))
    frame["visits"] = 1
    genes = as_table(frame).columns(np.arange(2, 101))
    assert np.shares_memory(genes.numbers(), numbers)
    np.testing.assert_array_equal(genes.numbers(), numbers[:, 1:])
    assert list(frame.columns[[0, 1, -1]]) == ["site", "g0", "visits"]
