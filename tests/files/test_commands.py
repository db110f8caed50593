import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from bed_reader import to_bed

import parsimo as pm
from parsimo.cli import main
from tests.files import study

TABLES = study.simulate()
CLASSIFY = ["classify", "--outcome=diagnosis", "--no-evaluate"]
SURVIVAL = ["check", "--time=time", "--event=event"]


@pytest.fixture
def quick(monkeypatch):
    """Skip the report's figures, which take most of a small job's time."""
    monkeypatch.setattr("parsimo.reporting.page.render", lambda *_, **__: "<html></html>")


@pytest.fixture
def run(tmp_path, capsys, monkeypatch, quick):
    """Run a command on the study with some tables replaced, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*tokens, status=0, **changes):
        tables = {name: table for name, table in (TABLES | changes).items() if table is not None}
        got = main([*tokens, *study.write(tables, tmp_path)])
        printed = capsys.readouterr()
        assert got == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """The folder of a whole run of ``classify``."""
    folder = tmp_path_factory.mktemp("fitted")
    files = study.write(TABLES, folder)
    assert (
        main(["classify", "--outcome=diagnosis", "--folds=2", *files, "--out", folder / "out"]) == 0
    )
    return folder / "out"


def changed(table, row, column, value):
    frame = TABLES[table].astype({column: object})
    frame.iloc[row, frame.columns.get_loc(column)] = value
    return {table: frame}


def test_a_job_writes_its_files_and_a_record_of_itself(fitted):
    result = json.loads((fitted / "result.json").read_text())
    assert sorted(path.name for path in fitted.iterdir()) == sorted(result["files"])
    assert {"model.parsimo", "selected.csv", "report.html"} < set(result["files"])
    assert result["evaluation"]["score"] > 0.8
    assert len(result["inputs"]) == 3
    assert {"rna__TP53", "protein__AKT"} <= set(pd.read_csv(fitted / "selected.csv")["feature"])
    assert pm.read_table(fitted / "held_out.csv").index.tolist() == TABLES["rna"].index.tolist()


def test_rows_are_joined_by_id_whatever_their_order_or_orientation(run, fitted, tmp_path):
    rna, protein = TABLES["rna"].iloc[::-1], TABLES["protein"].sample(frac=1, random_state=0).T
    assert run(*CLASSIFY, "--out=out", rna=rna, protein=protein).count("90 of the 90") == 2
    got, expected = (pd.read_csv(folder / "selected.csv") for folder in (tmp_path / "out", fitted))
    pd.testing.assert_frame_equal(got, expected, rtol=1e-6)


def test_people_who_lack_a_block_are_used_and_those_with_no_outcome_are_counted(run, tmp_path):
    changes = changed("samples", 0, "diagnosis", None) | {"protein": TABLES["protein"][:60]}
    assert "Set aside 1 person with no 'diagnosis'" in run(*CLASSIFY, "--out=out", **changes)
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["n_samples"] == 89
    assert "rna (30)" in result["summary"]["Blocks measured"]
    printed = run("check", "--outcome=diagnosis", **changes)
    assert "59 with rna + protein" in printed
    assert "30 with rna\n" in printed


def with_ids(spell):
    return {"rna": TABLES["rna"].rename(spell)}


MISTAKES = {
    "repeated-id": (with_ids({"001": "000"}), "rna.csv has 1 repeated id: '000'"),
    "no-match": (with_ids("x{}".format), "no id in common. Only the first has '000'"),
    "partial": (with_ids(lambda k: k if k < "020" else f"z{k}"), "only 20 ids in common"),
    "lost-zeros": (with_ids({"007": "7"}), "--id-form loose"),
    "no-ids": ({"rna": TABLES["rna"].set_index("MYC")}, "never paired by position"),
    "censored": (changed("rna", 3, "MYC", "<0.5"), "line 5, id '003', column 'MYC': '<0.5'"),
    "infinite": (changed("rna", 3, "MYC", np.inf), "column 'MYC': inf"),
    "one-class": (
        {"samples": TABLES["samples"].assign(diagnosis="case")},
        "samples.csv: column 'diagnosis' has only one class",
    ),
    "misspelt": (
        {"samples": TABLES["samples"].rename(columns={"diagnosis": "diagnoses"})},
        "no column 'diagnosis'. Did you mean 'diagnoses'?",
    ),
    "outcome-in-a-block": (
        {"rna": TABLES["rna"].assign(label=TABLES["samples"]["diagnosis"])},
        "'rna__label' is a copy of the outcome",
    ),
}


@pytest.mark.parametrize(("changes", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(run, changes, message, tmp_path):
    assert message in run(*CLASSIFY, "--out=out", status=2, **changes)
    assert not (tmp_path / "out").exists()


def test_the_ways_out_that_messages_offer_work(run):
    assert "90 of the 90" in run("check", "--id-form=loose", **MISTAKES["lost-zeros"][0])
    assert "20 of the 90" in run("check", "--allow-partial", **MISTAKES["partial"][0])
    assert "1 cell" in run("check", "--missing", "<0.5", **MISTAKES["censored"][0])
    assert "Nothing was found" in run("check", "--exclude=myc", **MISTAKES["censored"][0])


def test_long_barcodes_in_columns_are_matched_with_the_form_that_is_suggested(run):
    barcodes = {
        "samples": TABLES["samples"].rename("TCGA-A1-A{}".format),
        "rna": TABLES["rna"].rename("TCGA.A1.A{}.01A.11R".format).T,
        "protein": None,
    }
    assert "--id-form 12" in run("check", status=2, **barcodes)
    assert "in rows (block rna); 90 of the 90" in run("check", "--id-form=12", **barcodes)


def test_the_outcome_cannot_be_named_as_a_predictor(run):
    assert "cannot also be a predictor" in run(*SURVIVAL, "--clinical=age,TIME", status=2)


def test_a_bad_cell_matters_only_in_a_column_that_is_used(run):
    bad = changed("samples", 2, "age", "about 50")
    assert "60 events and 30 censored" in run(*SURVIVAL, "--clinical=site", **bad)
    assert "'about 50'" in run(*SURVIVAL, "--clinical=age", status=2, **bad)


@pytest.mark.parametrize("codes", [("1", "2"), ("Alive", "Dead")])
def test_a_status_that_is_not_0_or_1_is_refused_until_the_event_is_named(run, codes):
    samples = TABLES["samples"].assign(event=np.array(codes)[TABLES["samples"]["event"]])
    job = ["survival", *SURVIVAL[1:], "--out=out"]
    assert "--event-value" in run(*job, status=2, samples=samples)
    assert "60 events and 30" in run(*SURVIVAL, "--event-value", codes[1], samples=samples)


def test_a_zero_in_a_sas_transport_file_is_censored(tmp_path, capsys):
    sheet = TABLES["samples"][["time", "event"]].reset_index().rename(columns=str.upper)
    pyreadstat.write_xport(sheet, str(tmp_path / "adtte.xpt"), file_format_version=5)
    assert main([*SURVIVAL, "--samples", tmp_path / "adtte.xpt"]) == 0
    assert "60 events and 30 censored" in capsys.readouterr().out


def test_check_reports_types_gaps_constant_columns_rare_levels_and_arms(run):
    changes = changed("samples", 0, "site", "Oslo") | changed("rna", 0, "MYC", None)
    printed = run("check", "--treatment=arm", protein=TABLES["protein"].assign(ERK=1), **changes)
    for part in (
        "90 people, 8 columns",
        "rare (under 5 people): 'Oslo'",
        "missing: 1 cell (0.2%), in 'MYC'",
        "constant: 'ERK'",
        "'drug' 45",
    ):
        assert part in printed


def test_an_earlier_result_is_replaced_only_when_asked(run, tmp_path):
    (tmp_path / "out").mkdir()
    earlier = {
        "result.json": '{"files": ["stability.csv"]}',
        "stability.csv": "old",
        "my.csv": "mine",
    }
    for name, text in earlier.items():
        (tmp_path / "out" / name).write_text(text)
    assert "--overwrite" in run(*CLASSIFY, "--out=out", status=2)
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == earlier
    run(*CLASSIFY, "--out=out", "--overwrite")
    assert not (tmp_path / "out/stability.csv").exists()
    assert (tmp_path / "out/my.csv").read_text() == "mine"


def test_an_input_is_never_replaced(run, fitted):
    assert "is an input" in run("predict", fitted, "--out=rna.csv", "--overwrite", status=2)
    assert "is an input" in run(
        *CLASSIFY, "--out=.", "--overwrite", selected=TABLES["rna"], status=2
    )


def test_a_folder_that_cannot_be_written_is_found_before_the_files_are_read(run):
    unreadable = MISTAKES["repeated-id"][0]
    assert "Cannot write" in run(*CLASSIFY, "--out=rna.csv/out", status=2, **unreadable)


def test_a_failure_while_writing_leaves_no_file(run, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pm.IntegrativeLDA, "save", full_disk)
    assert "No space left" in run(*CLASSIFY, "--out=out", status=2)
    assert list((tmp_path / "out").iterdir()) == []


def test_names_like_formulas_stay_text_and_read_back(run, tmp_path):
    samples = TABLES["samples"].assign(**{"=1+1": TABLES["samples"]["level"]}).rename("@{}".format)
    alone = {"samples": samples[["diagnosis", "=1+1"]], "rna": None, "protein": None}
    run(*CLASSIFY, "--out=out", **alone)
    run("predict", "out", "--out=new.csv", **alone)
    assert pd.read_csv(tmp_path / "out/selected.csv")["feature"].tolist() == ["'=1+1"]
    assert pd.read_csv(tmp_path / "new.csv")["id"][0] == "'@000"
    assert pm.read_table(tmp_path / "new.csv").index.tolist() == samples.index.tolist()


@pytest.mark.parametrize("job", study.JOBS)
def test_one_person_with_columns_reversed_is_predicted_as_within_the_table(run, job, tmp_path):
    run(job, *study.JOBS[job].split(), "--no-evaluate", "--out=out")
    run("predict", "out/model.parsimo", "--out=all.csv")
    one = {name: table.iloc[[4], ::-1].assign(extra="x") for name, table in TABLES.items()}
    run("predict", "out/model.parsimo", "--out=one.csv", **one)
    whole, alone = (
        pd.read_csv(tmp_path / name, dtype={"id": str}) for name in ("all.csv", "one.csv")
    )
    assert whole.columns[:2].tolist() == ["id", "prediction"]
    pd.testing.assert_frame_equal(alone, whole.iloc[[4]].reset_index(drop=True), check_dtype=False)
    lacking = TABLES["rna"].drop(columns="TP53")
    assert "TP53" in run("predict", "out/model.parsimo", "--out=no.csv", rna=lacking, status=2)


def test_predict_names_an_unknown_block_and_a_file_that_is_no_model(run, fitted):
    misnamed = {"rna": None, "rnb": TABLES["rna"]}
    assert "Did you mean 'rna'" in run("predict", fitted, "--out=p.csv", status=2, **misnamed)
    assert "not a parsimo model" in run("predict", "rna.csv", "--out=p.csv", status=2)


def test_predict_says_how_to_give_measurements_that_came_as_the_sample_sheet(run, fitted):
    files = {"samples": TABLES["rna"], "rna": None, "protein": None}
    message = run("predict", fitted, "--out=p.csv", status=2, **files)
    assert "samples.csv has none of the columns" in message
    assert "--block protein=FILE --block rna=FILE" in message


def test_gaps_are_counted_before_the_fit(run):
    rna = TABLES["rna"].copy()
    rna.iloc[:3, 1] = rna.iloc[0, 0] = np.nan
    printed = run(*CLASSIFY, "--no-stability", "--out=out", rna=rna, protein=None)
    before = printed.partition("The model was not tested")[0]
    assert f"4 values in 2 columns, most in 'rna__{rna.columns[1]}'" in before
    assert "--exclude" in before


def test_a_name_that_is_a_word_of_one_column_gets_that_column_as_a_hint(run):
    samples = TABLES["samples"].rename(columns={"diagnosis": "Pathology.report.final.DX"})
    message = run("classify", "--outcome=dx", "--out=out", status=2, samples=samples)
    assert "Did you mean 'Pathology.report.final.DX'?" in message


def test_a_model_fitted_in_python_predicts_by_command(run, tmp_path):
    model = pm.IntegrativeLDA().fit(TABLES["rna"], TABLES["samples"]["diagnosis"])
    model.save(tmp_path / "m.parsimo")
    turned = TABLES["rna"].rename(columns=str.lower).T
    run("predict", "m.parsimo", "--out=p.csv", samples=None, protein=None, rna=turned)
    predicted = pd.read_csv(tmp_path / "p.csv")["prediction"]
    assert predicted.tolist() == model.predict(TABLES["rna"]).tolist()


def test_genotypes_that_count_the_other_allele_give_the_same_predictions(run, tmp_path):
    calls = np.digitize(TABLES["rna"], [-0.5, 0.5]).astype(float)
    for name, counts, alleles in (("a", calls, "AG"), ("b", 2 - calls, "GA")):
        about = {
            "iid": TABLES["rna"].index,
            "allele_1": [alleles[0]] * 5,
            "allele_2": [alleles[1]] * 5,
        }
        to_bed(tmp_path / f"{name}.bed", counts, about)
    run(*CLASSIFY, "--block=snps=a.bed", "--out=out", rna=None)
    for name in "ab":
        run("predict", "out", f"--block=snps={name}.bed", f"--out={name}.csv", rna=None)
    assert "snps__sid1" in pm.load(tmp_path / "out/model.parsimo").selected_
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    return subprocess.run(
        command, capture_output=True, text=True, check=True, env=environment
    ).stdout


def test_help_loads_no_numerical_library():
    code = "import sys; from parsimo.cli import main; [main([c, '--help']) for c in sys.argv[1:]]"
    check = "; assert not {'numpy', 'pandas'} & set(sys.modules)"
    assert python(code + check, *study.JOBS, "predict", "check", "demo").count("Usage") == 8


def test_a_second_process_compiles_nothing(run, tmp_path):
    job = ["regress", "--outcome=level", "--no-evaluate"]
    run(*job, "--out=first")
    files = study.file_options(tmp_path, list(TABLES))
    code = "from parsimo.cli import main; raise SystemExit(main())"
    printed = python(code, *job, *files, "--out", tmp_path / "second")
    assert "data loaded" in printed
    assert "data saved" not in printed


@pytest.mark.parametrize("tokens", [["clasify"], ["classify"], ["check", "--sample=x"], ["check"]])
def test_a_wrong_command_line_exits_2(tokens, capsys):
    assert main(tokens) == 2
    assert capsys.readouterr().err.startswith("Error: ")


def test_the_demo_takes_a_new_folder_and_runs_the_command_that_it_prints(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    commands = []
    monkeypatch.setattr("parsimo.cli.demo.run", commands.append)
    assert main(["demo", "classify"]) == main(["demo", "classify"]) == 0
    assert [tokens[-1] for tokens in commands] == ["parsimo-demo", "parsimo-demo-2"]
    assert "$ parsimo classify --samples" in capsys.readouterr().out
    assert main(["demo", "classify", "--out=parsimo-demo"]) == 2
