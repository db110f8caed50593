import gzip
import subprocess
import sys
import zipfile
from pathlib import Path

import anndata
import mudata
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy import sparse

from parsimo import InputError, join_blocks, read_table
from tests.files.test_read_table import assert_same

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE = pd.DataFrame(
    {"event": [0, 1, 0], "level": [2.125e-10, np.nan, -3.5], "site": ["Leeds", "York", None]},
    index=pd.Index(["007", "010", "A1"], name="id"),
)
FLAT = TABLE.reset_index()
WRITERS = {
    "xlsx": lambda path: TABLE.to_excel(path),
    "parquet": lambda path: TABLE.to_parquet(path),
    "xpt": lambda path: pyreadstat.write_xport(FLAT, str(path)),
    "sav": lambda path: pyreadstat.write_sav(FLAT, str(path)),
    "dta": lambda path: pyreadstat.write_dta(FLAT, str(path)),
    "rds": lambda path: rdata.write_rds(
        path, FLAT.astype({"event": "int32", "id": object, "site": object})
    ),
    "xls": lambda path: TABLE.to_csv(path, sep="\t"),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_reads_the_same_and_zero_stays_zero(suffix, tmp_path):
    WRITERS[suffix](tmp_path / f"table.{suffix}")
    assert_same(
        read_table((tmp_path / f"table.{suffix}").rename(tmp_path / f"T.{suffix.upper()}")), TABLE
    )


@pytest.mark.parametrize("suffix", [suffix for suffix in WRITERS if suffix != "xls"])
def test_a_truncated_file_is_refused(suffix, tmp_path):
    path = tmp_path / f"table.{suffix}"
    WRITERS[suffix](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    with pytest.raises(InputError, match=f"table.{suffix}"):
        read_table(path)


def test_a_cover_sheet_is_passed_over_and_a_sheet_can_be_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["Exported today"]}).to_excel(
            book, sheet_name="Cover", index=False
        )
        TABLE.to_excel(book, sheet_name="Visit 1", startrow=2, startcol=1)
        TABLE[:2].to_excel(book, sheet_name="Visit 2")
    assert_same(read_table(tmp_path / "book.xlsx"), TABLE)
    assert_same(read_table(f"{tmp_path}/book.xlsx::visit 2"), TABLE[:2])
    with pytest.raises(InputError, match="no part 'Visit 3'"):
        read_table(f"{tmp_path}/book.xlsx::Visit 3")


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"])
def test_a_failed_formula_is_refused_as_in_a_csv_file(error, tmp_path):
    table = pd.DataFrame({"ratio": [1.5, "#N/A", 2.5, error, 4.5, 0.5]}, list("abcdef"))
    table.rename_axis("id").to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1)
    with pytest.raises(InputError) as refusal:
        read_table(tmp_path / "t.xlsx")
    assert f"row 7, id 'd', column 'ratio': '{error}' is not a number" in str(refusal.value)
    ratio = read_table(tmp_path / "t.xlsx", missing=[error])["ratio"]
    np.testing.assert_array_equal(ratio, [1.5, np.nan, 2.5, np.nan, 4.5, 0.5])


def test_genotypes_are_pointed_to_their_own_reader(tmp_path):
    (tmp_path / "study.bed").write_bytes(bytes([0x6C, 0x1B, 0x01, 0xFF, 0x00]))
    with pytest.raises(InputError, match="read_plink"):
        read_table(tmp_path / "study.bed")


def test_dates_from_r_stay_dates():
    table = read_table(Path(__file__).parent / "r" / "dates.rds")
    assert list(map(str, table["seen"])) == ["2020-03-01 00:00:00", "NaT", "1960-01-02 00:00:00"]
    assert list(map(str, table["whole"])) == ["1970-01-02 00:00:00", "NaT", "1970-01-04 00:00:00"]
    assert table.loc["a", "drawn"] == pd.Timestamp("2020-03-01 08:30")
    assert table.loc["a", "days"] == 60


def test_value_labels_replace_their_codes(tmp_path):
    labels = {"event": {0: "Alive", 1: "Dead"}}
    pyreadstat.write_sav(FLAT, str(tmp_path / "t.sav"), variable_value_labels=labels)
    assert read_table(tmp_path / "t.sav")["event"].tolist() == ["Alive", "Dead", "Alive"]


def test_anndata_and_mudata_in_files_and_in_memory(tmp_path):
    counts = pd.DataFrame([[0.0, 2], [3, 0], [0, 5]], TABLE.index, ["TP53", "ESR1"])
    rna = anndata.AnnData(sparse.csr_matrix(counts), TABLE[["event"]], counts.T[[]])
    both = mudata.MuData({"rna": rna, "protein": anndata.AnnData(counts.iloc[[2, 0], :1] + 1)})
    rna.write_h5ad(tmp_path / "rna.h5ad")
    both.write(tmp_path / "both.h5mu")
    joined = counts.add_prefix("rna__").assign(protein__TP53=[1, np.nan, 1])
    assert_same(read_table(tmp_path / "rna.h5ad"), counts)
    assert_same(read_table(f"{tmp_path}/rna.h5ad::samples"), TABLE[["event"]])
    assert_same(read_table(f"{tmp_path}/both.h5mu::rna"), counts)
    assert_same(read_table(tmp_path / "both.h5mu"), joined)
    assert_same(join_blocks(both), joined)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("t.sav", "pyreadstat", "stats"), ("t.rds", "rdata", "stats"), ("t.h5ad", "anndata", "omics")],
)
def test_a_missing_extra_is_named(name, module, extra, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=rf"pip install 'parsimo\[{extra}\]'"):
        read_table(tmp_path / name)


UNDER_A_CAP = """
import resource, sys, psutil
from parsimo import InputError, load, read_table
cap = psutil.Process().memory_info().vms + 300_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        (load if path.endswith("parsimo") else read_table)(path)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory.")
def test_what_would_not_fit_under_a_memory_cap_is_refused(tmp_path):
    (tmp_path / "large.csv.gz").write_bytes(gzip.compress(b"1,2,3\n" * 200_000) * 5000)
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(2_000_000_000)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ20000"] = "id", "far away"
    book.save(tmp_path / "large.xlsx")
    with zipfile.ZipFile(tmp_path / "large.parsimo", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", b"[" + b"[]," * 7_000_000 + b"[]]")
    command = [sys.executable, "-c", UNDER_A_CAP, *map(str, tmp_path.iterdir())]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.count("GB of memory") == 4
