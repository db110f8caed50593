import bz2
import gzip
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsimo import InputError, ParsimoWarning, read_table
from parsimo.io.writing import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::parsimo.ParsimoWarning")

CLEAN = """id,age,dose,site,dead
007,50,0.5,Liège,TRUE
010,61,-1.25,Leeds,FALSE
7,47,,Leeds,FALSE
A1,70,2e-3,Liège,TRUE
"""
EXPECTED = pd.DataFrame(
    {
        "age": [50, 61, 47, 70],
        "dose": [0.5, -1.25, np.nan, 0.002],
        "site": ["Liège", "Leeds", "Leeds", "Liège"],
        "dead": [True, False, False, True],
    },
    index=pd.Index(["007", "010", "7", "A1"], name="id"),
)
FILLED = CLEAN.replace(",,", ",NA,")
LINES = CLEAN.splitlines(keepends=True)
QUICK = settings(max_examples=30, derandomize=True, deadline=None, database=None)


def assert_same(got, expected):
    assert got.index.tolist() == expected.index.tolist()
    assert got.columns.tolist() == expected.columns.tolist()
    cells = [f.astype(object).where(f.notna(), None).to_numpy().tolist() for f in (got, expected)]
    assert cells[0] == cells[1]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": FILLED.replace(",", "   "),
    "decimal-commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces-and-decimal-commas": FILLED.replace(",", " ").replace(".", ","),
    "quoted-decimal-commas": CLEAN.replace("0.5", '"0,5"').replace("-1.25", '"-1,25"'),
    "utf-8-mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed-accent": CLEAN.replace("è", "e\u0300", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed-line-ends": CLEAN.replace("\n", "\r\n", 2),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Trial 12, interim export\n\n" + CLEAN,
    "padded-title": "Trial 12,,,,\n,,,,\n" + CLEAN,
    "group-names": ",Baseline,,Follow-up,\n" + CLEAN,
    "comments": "# made by, a tool\n#a,b,c,d,e\n" + CLEAN + "# end\n",
    "commented-header": "# made by a tool\n#" + CLEAN,
    "separator-line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": LINES[0] + ",years,mg,,\n" + "".join(LINES[1:]),
    "empty-rows": CLEAN.replace("\n", "\n,,,,\n \n"),
    "repeated-header": "".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "totals-and-footnote": CLEAN + "Total,228,-0.748,,\nSource: the trial office\n",
    "r-header": FILLED.removeprefix("id,").replace(",", " "),
    "r-row-numbers": "".join(f'"{k or ""}",{line}' for k, line in enumerate(LINES)),
    "trailing-separator": CLEAN.replace("\n", ",\n"),
    "trailing-separator-in-rows": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "all-quoted": "".join('"' + line.strip().replace(",", '","') + '"\n' for line in LINES),
    "stray-spaces": CLEAN.replace(",", " , "),
    "label-case": CLEAN.replace("47,,Leeds", "47,,leeds "),
    "id-last": "".join("{2},{0}\n".format(*line.strip().partition(",")) for line in LINES),
    "typographic-minus": CLEAN.replace("-1.25", "\u22121.25"),
    **{f"gap-{gap}": CLEAN.replace(",,", f",{gap},") for gap in ["NaN", "#N/A", ".", "NULL", "-"]},
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_of_a_text_table_reads_the_same(read, content):
    table = read(content)
    assert_same(table, EXPECTED)
    assert [dtype.kind for dtype in table.dtypes] == list("ifOb")


FAULTS = {
    "censored": (CLEAN.replace("0.5", "<0.5"), r"line 2, id '007', column 'dose': '<0.5'"),
    "infinite": (CLEAN.replace("-1.25", "-Inf"), r"line 3, id '010', column 'dose': -inf"),
    "overflow": (CLEAN.replace("-1.25", "1e999"), "infinite"),
    "short-row": (CLEAN.replace(",FALSE", "", 1), "line 3 .* 4 fields, but the header has 5"),
    "long-row": (CLEAN.replace("0.5", "0,5"), "line 2 .* 6 fields"),
    "all-rows-long": ("id,x\na,1,5\nb,2,5\n", "line 2 .* 3 fields"),
    "open-quote": (CLEAN.replace(",FALSE", ',"FALSE', 1), "line 3: a quotation mark"),
    "repeated-id": (CLEAN.replace("010", "007"), "repeated id: '007'"),
    "no-id": (CLEAN.replace("010", ""), "line 3 has no id"),
    "no-header": ("".join(LINES[1:]), "where the header should be"),
    "no-header-of-labels": ("a,case\nb,control\nc,case\n", "where the header should be"),
    "header-only": (LINES[0], "no rows"),
    "empty": ("", "empty"),
    "thousands-or-decimals": ("id;x\na;1,234\nb;2,500\n", "line 2.*'1,234'.*--decimal"),
    "both-marks": ("id;x\na;1,5\nb;2,25\nc;1.234\n", "line 4.*'1.234'.*--decimal"),
    "cut-gzip": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "binary": (bytes(range(256)) * 4, "not text"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(content)
    assert "table.csv" in str(error.value)


@pytest.mark.parametrize("label", ["≥2", "Ü", "µg/m²"])
def test_utf_8_full_of_symbols_is_not_taken_for_windows_1252(read, label):
    text = "id,x\n" + "".join(f"{k},{label}\n" for k in range(40))
    assert set(read(text)["x"]) == {label}


def test_the_way_out_of_each_doubt_works(read):
    marks = "id;x\na;1,234\nb;2,500\n"
    assert read(marks, decimal=",")["x"].tolist() == [1.234, 2.5]
    assert read(marks, decimal=".")["x"].tolist() == [1234, 2500]
    coded = read(CLEAN.replace("0.5", "ND").replace("61", "-999"), missing=["nd", -999])
    assert coded.isna().sum().tolist() == [1, 2, 0, 0]
    censored = CLEAN.replace("0.5", "<0.5")
    assert "<0.5" in read(censored, categorical=["dose"])["dose"].cat.categories
    assert "dose" not in read(censored, exclude=["dose"])
    assert read(CLEAN, id_column="AGE").index.tolist() == ["50", "61", "47", "70"]


def test_a_clean_file_gives_no_warning_and_a_change_gives_one(read):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        read(CLEAN)
    with pytest.warns(ParsimoWarning, match="read 'leeds' as 'Leeds'"):
        read(FORMS["label-case"])


def test_labels_that_mean_missing_among_numbers_stay_labels(read):
    table = read("id,er,drug,genotype\na,+,None,AA\nb,-,aspirin,Aa\nc,-,None,aa\n")
    assert table.to_numpy().T.tolist() == [
        ["+", "-", "-"],
        ["None", "aspirin", "None"],
        ["AA", "Aa", "aa"],
    ]


@pytest.mark.parametrize("first", ["age", "protein"])
def test_a_first_column_of_data_is_not_taken_for_ids(read, first):
    table = read(f"{first},y\n1.5,1\n2.5,0\n3.5,7\n")
    assert (table.index.tolist(), table.columns.tolist()) == (["1", "2", "3"], [first, "y"])


@pytest.mark.parametrize(
    "text",
    [
        "group,x\ncase,1.5\ncase,2.5\ncase,3.5\n",
        "name,group\na,case\nb,control\nc,control\n",
        ",group,x,x\na,ID,1,2\nb,autism,3,4\nc,autism,5,6\n",
        "Export,2020\nsample,group\na,case\nb,control\nc,case\n",
    ],
)
def test_a_label_that_could_name_the_ids_does_not_make_its_row_the_header(read, text):
    assert len(read(text)["group"]) == 3


def test_a_labels_file_from_r_has_a_header_of_one_field(read):
    assert read('"class"\n"a","x"\n"b","y"\n')["class"].to_dict() == {"a": "x", "b": "y"}


def test_numbers_may_name_features(read):
    assert read("name,101.5,102.5\na,1.5,2.5\n".replace("name", "id")).shape == (1, 2)
    assert read("run,1.5,2.5,3.5,4.5\na,1,2,3,4\nb,5,6,7,8\n").shape == (2, 4)


TURNED = "{},p1,p2,p3\nTP53,1,2,3\nESR1,4,5.5,\nTP53,7,8,9\n"
UPRIGHT = pd.DataFrame(
    {"TP53": [1, 2, 3], "ESR1": [4, 5.5, np.nan], "TP53.1": [7, 8, 9]}, index=["p1", "p2", "p3"]
)


@pytest.mark.parametrize(
    ("corner", "options"),
    [
        ("Gene Symbol", {}),
        ("id", {"ids": ["p3", "p1"]}),
        ("", {"ids": ["P3", "P1"]}),
        ("x", {"features_in_rows": True}),
    ],
)
def test_features_in_rows_are_recognised_and_repeated_genes_kept_apart(read, corner, options):
    assert_same(read(TURNED.format(corner), **options), UPRIGHT)


def test_annotation_columns_do_not_become_people(read):
    text = "gene,description,p1,p2,start\nTP53,a protein,1,2,100\nESR1,a receptor,4,5.5,200\n"
    assert_same(read(text), UPRIGHT.iloc[:2, :2])


def test_a_bad_cell_of_a_turned_table_is_named_where_it_lies(read):
    with pytest.raises(InputError, match=r"line 3, id 'p2', feature 'ESR1': '<0.5'"):
        read(TURNED.format("gene").replace("5.5", "<0.5"))


def test_an_orientation_that_cannot_be_told_is_not_guessed(read):
    with pytest.raises(InputError, match="not clear where the people are"):
        read(",1,2\n1,5,6\n2,7,8\n", ids=[1, 2])


def test_numbered_people_are_told_from_more_numbered_features(read):
    assert read(",1,2,3,4,5\n1,5,6,7,8,9\n2,7,8,9,8,7\n", ids=[1, 2]).shape == (2, 5)
    assert read(",X1,X2\n1,5,6\n2,7,8\n", ids=[1, 2]).columns.tolist() == ["X1", "X2"]


GEO = """!Series_title\t"A study, of things"
!Sample_title\t"one"\t"two"
!Sample_geo_accession\t"GSM1"\t"GSM2"
!Sample_characteristics_ch1\t"status: case"\t"age: 61"
!Sample_characteristics_ch1\t"age: 50"\t"status: control"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
"1007_s_at"\t1.5\tnull
"1053_at"\t3\t4.5
!series_matrix_table_end
"""


def test_a_geo_series_matrix_gives_its_table_and_its_samples(read, tmp_path):
    expected = pd.DataFrame({"1007_s_at": [1.5, np.nan], "1053_at": [3, 4.5]}, ["GSM1", "GSM2"])
    assert_same(read(gzip.compress(GEO.encode()), "GSE1.txt.gz"), expected)
    samples = read_table(f"{tmp_path}/GSE1.txt.gz::samples")
    assert samples[["status", "age"]].to_numpy().tolist() == [["case", 50], ["control", 61]]
    with pytest.raises(InputError, match="cut short"):
        read(GEO[: GEO.index('"1053')])


def test_a_misspelt_file_gets_a_suggestion(read, tmp_path):
    read(CLEAN)
    with pytest.raises(InputError, match=r"does not exist. Did you mean 'table.csv'"):
        read_table(tmp_path / "tabel.csv")


@QUICK
@given(
    st.integers(0, 2**32 - 1),
    st.tuples(st.integers(2, 6), st.integers(1, 6)),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([0, 1, 2]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_back_exactly(
    tmp_path_factory, seed, shape, marks, encoding, quoting, turned
):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=shape) * 10.0 ** rng.integers(-12, 12, shape)
    values[1:][rng.random(shape)[1:] < 0.2] = np.nan
    ids, names = [f"0{k}" for k in range(shape[0])], [f"gène {k}, µg" for k in range(shape[1])]
    table = pd.DataFrame(values, ids, names)
    path = tmp_path_factory.getbasetemp() / "written.txt"
    (table.T if turned else table).to_csv(
        path, sep=marks[0], decimal=marks[1], encoding=encoding, quoting=quoting, na_rep="NA",
        index_label="id",
    )  # fmt: skip
    assert_same(read_table(path, ids=ids), table)


AWKWARD = st.text("=+-@'\",;<b>$x1é", min_size=1, max_size=5)


@QUICK
@given(st.lists(AWKWARD, min_size=3, max_size=6, unique=True))
def test_our_own_csv_is_inert_and_reads_back_to_the_same_ids_and_names(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "ours.csv"
    table = pd.DataFrame(-1.5, pd.Index(texts, name="id"), texts)
    write_csv(table.reset_index(), path)
    assert_same(read_table(path), table)
    raw = pd.read_csv(path, header=None, dtype=str, keep_default_na=False).to_numpy()
    assert set(raw[1:, 1:].ravel()) == {"-1.5"}
    for cell in [*raw[0], *raw[:, 0]]:
        assert len(cell) == 1 or cell[0] not in "=+-@" or np.isfinite(float(cell))


PIECES = [
    "",
    "\n",
    ",",
    ";",
    "\t",
    " ",
    '"',
    "#",
    "id",
    "gene",
    "1",
    "2.5",
    "NA",
    "x",
    "\0",
    "Total",
]


@settings(QUICK, max_examples=int(os.environ.get("PARSIMO_FUZZ_EXAMPLES", "100")))
@given(
    st.sampled_from(["", CLEAN, TURNED.format("gene"), GEO]),
    st.lists(
        st.tuples(st.integers(0, 150), st.integers(0, 9), st.sampled_from(PIECES)), max_size=12
    ),
)
def test_a_mangled_table_gives_a_table_or_a_message_of_our_own(tmp_path_factory, text, edits):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    path = tmp_path_factory.getbasetemp() / "mangled.csv"
    path.write_bytes(text.encode())
    try:
        table = read_table(path)
    except InputError as error:
        message = str(error)
    else:
        message = path.name
        assert table.index.is_unique
        assert table.columns.is_unique
        assert len(table)
    assert path.name in message
    assert "cannot be read as" not in message  # That would be a fault of ours, caught late.
