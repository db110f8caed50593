"""The same answer from every form of the same input, and clear errors for bad ones."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import parsimo as pm
from parsimo.errors import InputError
from tests.engine import inputs
from tests.engine.checks import assert_same_fits
from tests.engine.inputs import sample

SHAPES = pytest.mark.parametrize("shape", [(40, 700), (400, 8)], ids=["wide", "tall"])


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "column-major": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float32 column-major": lambda X: X.astype(np.float32, order="F"),
    "int8": lambda X: X.astype(np.int8),
    "int8 column-major": lambda X: X.astype(np.int8, order="F"),
    "uint8": lambda X: X.astype(np.uint8),
    "int64": lambda X: X.astype(np.int64),
    "float16": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "lists": lambda X: X.tolist(),
    "frame": pd.DataFrame,
}


@SHAPES
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_gives_the_same_path(form, shape):
    X, y = sample("squared", *shape, design=inputs.genotypes)
    given = FORMS[form](X)
    assert_same_fits(pm.fit_path(given, y, n_alphas=15), pm.fit_path(X, y, n_alphas=15), X)
    np.testing.assert_array_equal(given, X)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
def test_memory_maps(dtype, order, tmp_path):
    X, y = sample("logistic", 40, 900, inputs.genotypes)
    np.save(tmp_path / "X.npy", X.astype(dtype, order=order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    ours, expected = (
        pm.cv_path(data, y, cv=3, loss="logistic", n_alphas=15) for data in [mapped, X]
    )
    assert_same_fits(ours.path, expected.path, X)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
def test_a_wide_fit_needs_less_memory_than_a_float64_copy(dtype, order):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(200, 20_000), dtype=np.int8).astype(dtype, order=order)
    y = inputs.outcome(rng, X, "squared")
    pm.fit_path(X[:, :50], y)
    tracemalloc.start()
    pm.fit_path(X, y, n_alphas=20, alpha_min_ratio=0.2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size


@SHAPES
@pytest.mark.parametrize("loss", ["squared", "logistic", "cox", "loglogistic"])
def test_whole_weights_equal_repeated_rows(loss, shape):
    X, y = sample(loss, *shape)
    counts, options = np.arange(len(X)) % 3, {"n_alphas": 8, "alpha_min_ratio": 0.3, "tol": 1e-8}
    weighted = pm.fit_path(X, y, loss, sample_weight=counts, **options)
    repeated = pm.fit_path(X.repeat(counts, axis=0), y.repeat(counts), loss, **options)
    assert_same_fits(weighted, repeated, X)


@SHAPES
def test_units_and_order_of_columns_do_not_matter(shape):
    X, y = sample("squared", *shape)
    rng = np.random.default_rng(1)
    other = ((X + 1e3) * 10.0 ** rng.uniform(-8, 8, shape[1]))[:, rng.permutation(shape[1])]
    assert_same_fits(pm.fit_path(X, y, n_alphas=15), pm.fit_path(other, y, n_alphas=15), X, other)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_path_scales_with_the_outcome(unit):
    X, y = sample(p=700)
    plain, scaled = pm.fit_path(X, y, n_alphas=15), pm.fit_path(X, unit * y, n_alphas=15)
    np.testing.assert_allclose(scaled.predict(X) / unit, plain.predict(X), atol=1e-5)


@SHAPES
def test_constant_and_left_out_columns_change_nothing(shape):
    X, y = sample("squared", *shape)
    options = {"n_alphas": 15, "alpha_min_ratio": 0.01}
    wider = np.c_[np.full(len(X), 0.1), y, X]
    path = pm.fit_path(wider, y, penalty_factor=np.r_[1, np.inf, np.ones(shape[1])], **options)
    assert path.coefs[:, :2].nnz == 0
    assert_same_fits(path, pm.fit_path(X, y, **options), wider, X)


def test_a_constant_outcome_selects_nothing():
    X, _ = sample()
    path = pm.fit_path(X, np.full(len(X), 0.1))
    assert path.coefs.nnz == 0
    np.testing.assert_allclose(path.predict(X)[:, -1], 0.1)


def test_any_two_labels_are_classes():
    X, y = sample("logistic")
    expected = pm.fit_path(X, y, "logistic", n_alphas=5)
    for labels in [y > 0, 2 * y - 1, y + 1, pd.Series(np.where(y, "tumour", "normal"))]:
        assert_same_fits(pm.fit_path(X, labels, "logistic", n_alphas=5), expected, X)


def test_max_features_ends_the_path_before_the_first_larger_model():
    X, y = sample(p=700)
    sizes = np.diff(pm.fit_path(X, y).coefs.indptr)
    assert len(pm.fit_path(X, y, max_features=7).alphas) == np.argmax(sizes > 7)


@SHAPES
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_gap_in_x_is_refused_by_its_column(dtype, value, shape):
    X, y = sample("squared", *shape)
    X[3, 5] = value
    with pytest.raises(InputError, match="olumn 5"):
        pm.fit_path(X.astype(dtype), y)


NO_EVENTS = np.array([(False, 1.0)] * 30, [("event", bool), ("time", float)])
BAD_ARGUMENTS = [
    ({"X": np.ones(30)}, "shape"),
    ({"X": np.ones((30, 0))}, "1 column"),
    ({"X": np.full((30, 2), "high")}, "numbers"),
    ({"X": np.full((30, 2), 1j)}, "real"),
    ({"X": sparse.eye_array(30)}, "dense"),
    ({"y": np.ones(29)}, "one value per row"),
    ({"y": np.r_[np.ones(29), np.nan]}, "position 29"),
    ({"loss": "poisson"}, "'squared', 'logistic'"),
    ({"loss": "logistic"}, "two classes"),
    ({"loss": "logistic", "y": np.ones(30)}, "one class"),
    ({"loss": "cox"}, "survival"),
    ({"loss": "cox", "y": NO_EVENTS}, "no events"),
    ({"penalty": "ridge"}, "'lasso', 'sparse_group'"),
    ({"penalty": "sparse_group"}, "needs groups"),
    ({"penalty": "sparse_group", "groups": [0, 1]}, "one value per column"),
    ({"penalty": "fused", "group_ratio": 2}, "group_ratio"),
    ({"groups": np.zeros(40)}, "sparse_group"),
    ({"penalty": "mcp", "gamma": 1}, "gamma"),
    ({"penalty": "scad", "gamma": 2}, "gamma"),
    ({"alphas": [1, -1]}, "negative"),
    ({"alphas": [np.nan]}, "alphas"),
    ({"alphas": []}, "at least one"),
    ({"n_alphas": 0}, "n_alphas"),
    ({"alpha_min_ratio": 2}, "alpha_min_ratio"),
    ({"l1_ratio": 1.5}, "l1_ratio"),
    ({"tol": 0}, "tol"),
    ({"penalty_factor": -np.ones(40)}, "negative"),
    ({"sample_weight": np.zeros(30)}, "sample_weight"),
    ({"offset": np.ones(3)}, "offset"),
    ({"max_features": -1}, "max_features"),
]


@pytest.mark.parametrize(("change", "message"), BAD_ARGUMENTS, ids=[m for _, m in BAD_ARGUMENTS])
def test_bad_arguments_are_named(change, message):
    X, y = sample()
    for function in [pm.fit_path, pm.cv_path]:
        with pytest.raises(InputError, match=message):
            function(**{"X": X, "y": y} | change)
