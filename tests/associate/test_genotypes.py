import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

import parsimo as pm
from parsimo.data.genotypes import is_autosome
from parsimo.datasets.associate import write_plink
from parsimo.models.scca import features


@pytest.fixture
def bed(tmp_path, X):
    write_plink(X, tmp_path / "study.v1.bed")
    return tmp_path / "study.v1.bed"


def test_a_file_reads_back_under_any_of_its_names(bed, X):
    for path in (bed, bed.with_suffix(".fam"), bed.with_suffix("")):
        found = pm.read_plink(path)
        assert found.index.equals(X.index)
        assert found.variants.astype(str).equals(X.variants.astype(str))
    view = pickle.loads(pickle.dumps(found[::-2, 10:][[0, 5], [3, 1]]))
    np.testing.assert_array_equal(view.read(), X.read()[np.ix_([599, 589], [13, 11])])
    np.testing.assert_array_equal(found.loc[["P0003", "P0001"]].read(), X.read()[[2, 0]])


def test_ids_stay_text_and_unnamed_variants_are_kept_apart(tmp_path):
    properties = {
        "iid": ["007", "NA"],
        "sid": [".", "rs1", "rs1", "rs2"],
        "chromosome": ["1"] * 4,
        "bp_position": [5, 6, 6, 7],
        "allele_1": list("TAAA"),
        "allele_2": list("CGGG"),
    }
    to_bed(tmp_path / "a.bed", np.array([[0, 1, 2, -127], [2, 1, 0, 0]], np.int8), properties)
    frame = pm.read_plink(tmp_path / "a.bed").to_frame()
    assert frame.index.tolist() == ["007", "NA"]
    assert frame.columns.tolist() == ["1:5:C:T", "1:6:A:G", "1:6:A:G#2", "rs2"]
    np.testing.assert_array_equal(frame.iloc[0], [0, 1, 2, np.nan])


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".bed", lambda text: text[:-7], "cut short"),
        (".bed", lambda text: b"chr1\t10\t20\n", "not a variant-major"),
        (".bim", lambda text: text.partition(b"\n")[2], "219 variants"),
        (".bim", lambda text: text.replace(b"2000", b"far", 1), "cannot be read"),
        (".bim", lambda text: text + b"1 rs9\n", r"study\.v1\.bim"),
        (".fam", lambda text: text.replace(b"P0002", b"P0001"), "'P0001' twice"),
        (".fam", lambda text: b"", "cannot be read"),
        (".fam", None, "does not exist"),
    ],
)
def test_a_damaged_set_is_refused(bed, suffix, damage, message):
    file = bed.with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    with pytest.raises(pm.InputError, match=message):
        pm.read_plink(bed)


def test_swapped_alleles_and_reordered_variants_leave_the_scores_alone(X, model):
    calls, variants = X.read(), X.variants.astype({"allele": str, "other_allele": str})
    calls[0] = -127
    expected = model.transform(pm.Genotypes(calls.copy(), X.index, variants))
    calls[1:, ::2] = 2 - calls[1:, ::2]
    variants.iloc[::2, 2:] = variants.iloc[::2, :1:-1].to_numpy()
    swapped = pm.Genotypes(calls, X.index, variants)[:, ::-1]
    np.testing.assert_allclose(model.transform(swapped), expected)
    np.testing.assert_allclose(expected[0], 0, atol=1e-12)


def test_an_allele_that_nobody_in_the_batch_carries_is_no_mismatch():
    trained = pd.DataFrame({"allele": ["A", "A"], "other_allele": ["G", "G"]}, ["a", "b"])
    batch = pd.DataFrame({"allele": ["0", "0"], "other_allele": ["G", "A"]}, ["a", "b"])
    calls = pm.Genotypes(np.zeros((1, 2), np.int8), variants=batch).read_like(trained)
    assert calls.tolist() == [[0, 2]]


def test_another_strand_or_an_absent_variant_is_refused(X, model):
    flipped = X.variants.assign(allele="T", other_allele="C")
    with pytest.raises(pm.InputError, match="T/C here and A/G in the model"):
        model.transform(pm.Genotypes(X.read(), X.index, flipped))
    with pytest.raises(pm.InputError, match=model.selected_[0]):
        model.transform(X[:, X.columns != model.selected_[0]])


@pytest.mark.parametrize(
    ("names", "expected"),
    [("1 22 23 26 0", "11000"), ("chr1 chrX chrM", "100"), ("1 23 29", "111"), ("24 X", "10")],
)
def test_autosomes(names, expected):
    assert is_autosome(pd.Series(names.split())).tolist() == [flag == "1" for flag in expected]


@pytest.mark.parametrize("source", ["plink", "memory map"])
def test_streaming_gives_the_in_memory_answer_in_half_the_memory(tmp_path, monkeypatch, source):
    cohort = pm.datasets.make_association(2000, 16_000, 16)
    calls = cohort.X.read()
    estimator = pm.MultiTaskSCCA("diagnosis", n_permutations=0)
    if source == "plink":
        monkeypatch.setattr(features, "_SMALL_FILE", 0)
        write_plink(cohort.X, tmp_path / "a.bed")
        X, expected = (
            pm.read_plink(tmp_path / "a.bed"),
            estimator.fit(cohort.X, cohort.y).x_weights_,
        )
    else:
        np.save(tmp_path / "a.npy", calls)
        X, expected = np.load(tmp_path / "a.npy", "r"), estimator.fit(calls, cohort.y).x_weights_
    tracemalloc.start()
    estimator.fit(X, cohort.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < calls.nbytes / 2
    np.testing.assert_array_equal(estimator.x_weights_, expected)
