"""Opening a file of any format, each by its own library."""

import re
import warnings
import zipfile
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parsimo.data.blocks import anndata_frame, join_blocks
from parsimo.data.ids import as_text
from parsimo.data.names import examples, fold, quote, suggest
from parsimo.errors import InputError
from parsimo.io.grid import parse_records
from parsimo.io.sheet import TOO_LARGE, Reading, Sheet
from parsimo.io.spelling import to_number
from parsimo.io.text import (
    UNIT,
    Record,
    decode,
    find_separator,
    read_bytes,
    split_lines,
    split_records,
)
from parsimo.storage.memory import require_memory

#: The part of a GEO series matrix, an h5ad or an h5mu file that describes the samples.
SAMPLES = "samples"

_PLINK_SIGNATURE = b"l\x1b\x01"
_BY_SIGNATURE = {b"PK\x03\x04": "Excel", b"\xd0\xcf\x11\xe0": "Excel", b"PAR1": "Parquet"}
_BY_SUFFIX = {
    ".xlsx": "Excel",
    ".parquet": "Parquet",
    ".sas7bdat": "SAS",
    ".xpt": "SAS transport",
    ".sav": "SPSS",
    ".zsav": "SPSS",
    ".dta": "Stata",
    ".rds": "RDS",
    ".rda": "RData",
    ".rdata": "RData",
    ".h5ad": "AnnData",
    ".h5mu": "MuData",
}
_READSTAT = {"SAS": "sas7bdat", "SAS transport": "xport", "SPSS": "sav", "Stata": "dta"}
_EXCEL_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}
_MOST_COVER_ROWS = 10
_MEMORY_PER_CELL = 24
_MEMORY_PER_EXCEL_CELL = 200


def open_sheet(path: Path, part: str | None, reading: Reading, usual_part: str | None) -> Sheet:
    """Read ``part`` of a file; by default ``usual_part`` if it has one, or else its main table."""
    _require_file(path)
    kind = "text"
    try:
        kind = _format(path)
        if kind == "PLINK":
            raise InputError(
                f"{path} holds PLINK genotypes. Give it as --block NAME=FILE, or open it with "
                "parsimo.read_plink."
            )
        if kind == "text":
            return _read_text(path, part, usual_part, reading)
        if kind == "Excel":
            return _read_excel(path, part, usual_part, reading)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # On the libraries' own plans, and on repeated names.
            if kind in ("AnnData", "MuData"):
                return _read_omics(path, kind, part, usual_part)
            if kind in ("RDS", "RData"):
                return _read_r(path, kind, part, usual_part)
            _choose(path, [], part, None)
            return _read_parquet(path) if kind == "Parquet" else _read_statistical(path, kind)
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory. {TOO_LARGE}") from error
    except PermissionError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    except Exception as error:  # Each library has its own errors for a damaged file.
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise InputError(
            f"{path} cannot be read as {kind} ({cause}). It may be cut short or of another "
            "format: copy it again, or save it as CSV."
        ) from error


def _require_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the file of a table.")
    if not path.exists():
        others = [other.name for other in path.parent.glob("*") if other.is_file()]
        raise InputError(f"The file {path} does not exist. {suggest(path.name, others)}".strip())


def _format(path: Path) -> str:
    """The format by the first bytes or the suffix; many a ``.xls`` is text. A pipe is text."""
    if not path.is_file():
        return "text"
    with path.open("rb") as file:
        start = file.read(4)
    if start.startswith(_PLINK_SIGNATURE):
        return "PLINK"
    return _BY_SIGNATURE.get(start) or _BY_SUFFIX.get(path.suffix.lower(), "text")


def _library(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs the package {module}. Install it with: "
            f"pip install 'parsimo[{extra}]'"
        ) from error


def _choose(path: Path, parts: list[str], part: str | None, usual: str | None) -> str | None:
    """The part asked for, which must exist, or the usual one if it does."""
    by_form = {fold(name): name for name in parts}
    if part is not None and fold(part) not in by_form:
        raise InputError(f"{path} has no part {quote(part)}. {suggest(part, parts)}".strip())
    return by_form.get(fold(part or usual or ""))


def _read_text(path: Path, part: str | None, usual: str | None, reading: Reading) -> Sheet:
    name = str(path)
    lines = split_lines(decode(read_bytes(path), name), name)
    is_geo = lines[0].startswith(("!Series_", "!Sample_"))
    records = split_records(lines, "\t" if is_geo else find_separator(lines), name)
    if _choose(path, [SAMPLES] * is_geo, part, usual):
        return Sheet(name, _geo_samples(records), people_in_rows=True)
    if is_geo and not records[-1].text.startswith("!series_matrix_table_end"):
        raise InputError(f"{name} lacks its last line, so it is cut short. Download it again.")
    return parse_records(records, name, reading, "line")


def _geo_samples(records: list[Record]) -> pd.DataFrame:
    """The ``key: value`` characteristics of a series matrix, one row a sample."""
    rows = [record.cells for record in records if record.text.startswith("!Sample_")]
    ids = next(cells[1:] for cells in rows if cells[0] == "!Sample_geo_accession")
    samples = [{"id": accession} for accession in ids]
    for label, *cells in rows:
        for sample, cell in zip(samples, cells, strict=False):
            key, colon, value = cell.partition(":")
            if label.startswith("!Sample_characteristics") and colon:
                sample[key.strip()] = value
            elif label in ("!Sample_title", "!Sample_source_name_ch1"):
                sample[label.removeprefix("!Sample_")] = cell
    return pd.DataFrame(samples, index=range(1, len(ids) + 1), dtype=object)


def _read_excel(path: Path, part: str | None, usual: str | None, reading: Reading) -> Sheet:
    import fastexcel

    require_memory(_workbook_memory(path), f"Reading {path}", TOO_LARGE)
    book = fastexcel.read_excel(path.read_bytes())
    chosen = _choose(path, book.sheet_names, part, usual)
    title = chosen
    records: list[Record] = []
    for candidate in [chosen] if chosen else book.sheet_names:
        found = _excel_records(book, candidate)
        if _table_rows(found) > _table_rows(records) or not records:
            title, records = candidate, found
        if _table_rows(records) > _MOST_COVER_ROWS:
            break
    sheet = parse_records(records, str(path), reading, "row")
    if not chosen and len(book.sheet_names) > 1:
        sheet.notes.append(
            f"Read the sheet {quote(title)} of {examples(book.sheet_names)}. For another, write "
            f"{path.name}::SHEET."
        )
    return sheet


def _table_rows(records: list[Record]) -> int:
    """The number of rows with two cells or more, of which a cover sheet has few."""
    return sum(UNIT in record.text.strip() for record in records)


def _workbook_memory(path: Path) -> int:
    """The reader holds the whole rectangle of a sheet, however few of its cells are filled."""
    if not zipfile.is_zipfile(path):
        return _MEMORY_PER_CELL * path.stat().st_size
    with zipfile.ZipFile(path) as book:
        needed = 4 * sum(member.file_size for member in book.infolist())
        for member in book.namelist():
            with book.open(member) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(2000))
            if corner:
                width = sum(26**k * (letter - 64) for k, letter in enumerate(corner[1][::-1]))
                needed = max(needed, _MEMORY_PER_EXCEL_CELL * width * int(corner[2]))
    return needed


def _excel_records(book: Any, title: str) -> list[Record]:
    load = partial(book.load_sheet, title, header_row=None, skip_rows=0)
    cells, faults = load(dtypes="string").to_arrow_with_errors()
    texts = cells.to_pandas().to_numpy(object, copy=True, na_value="")
    for fault in faults.errors if faults else ():
        # The library empties a failed formula's cell. Spelt out, it is judged as in a CSV file.
        if kind := re.search(r"Error\((\w+)\)", fault.detail):
            texts[fault.position] = _EXCEL_ERRORS.get(kind[1], f"#{kind[1].upper()}!")
    rows = zip(texts, load(dtypes="float").to_pandas().to_numpy(float).tolist(), strict=True)
    joined = (UNIT.join(map(_excel_cell, *row, strict=True)) for row in rows)
    return [Record(number, text) for number, text in enumerate(joined, 1) if text.strip()]


def _excel_cell(text: str, number: float) -> str:
    """The library's text has only nine decimals, and its number has lost the zeros of ``007``."""
    is_rounded = "." in text or text in ("0", "-0")
    if is_rounded and abs(to_number(text) - number) > 0:
        return repr(number)
    return text.replace(UNIT, " ")


def _from_frame(path: Path, frame: pd.DataFrame, people_in_rows: bool = False) -> Sheet:
    """A typed table as a sheet, with its row names, if any, as the first column."""
    index = frame.index
    is_counter = index.names == [None] and any(
        index.equals(pd.RangeIndex(start, len(index) + start)) for start in (0, 1)
    )
    cells = frame.set_axis(range(1, len(frame) + 1))
    if not is_counter:
        names = [name or "" for name in index.names]
        labels = index.set_names([None] * len(names)).to_frame().set_axis(names, axis=1)
        cells = pd.concat([labels.set_axis(cells.index), cells], axis=1)
    cells.columns = pd.Index([as_text(name) for name in cells.columns], dtype=object)
    if cells.empty:
        raise InputError(f"{path} has no rows of data. Export it again.")
    return Sheet(str(path), cells, people_in_rows=people_in_rows)


def _read_parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        n_cells = file.metadata.num_rows * file.metadata.num_columns
        require_memory(_MEMORY_PER_CELL * n_cells, f"Reading {path}", TOO_LARGE)
        return _from_frame(path, file.read().to_pandas())


def _read_statistical(path: Path, kind: str) -> Sheet:
    # Not pandas' readers: they take a zero in a SAS transport file for 5e-79.
    read = getattr(_library("pyreadstat", "stats", path), f"read_{_READSTAT[kind]}")
    _, about = read(str(path), metadataonly=True)
    n_cells = (about.number_rows or 0) * about.number_columns or path.stat().st_size / 8
    require_memory(2 * _MEMORY_PER_CELL * n_cells, f"Reading {path}", TOO_LARGE)
    if kind == "SAS transport" and path.stat().st_size % 80:
        raise ValueError("it does not end with a whole record")
    frame, about = read(str(path))
    partly_labelled = []
    for name, labels in about.variable_value_labels.items():
        if frame[name].dropna().isin(list(labels)).all():
            levels = dict.fromkeys(labels[code] for code in sorted(labels))
            frame[name] = pd.Categorical(frame[name].map(labels), list(levels))
        elif frame[name].isin(list(labels)).any():
            partly_labelled.append(name)
    sheet = _from_frame(path, frame)
    if partly_labelled:
        sheet.notes.append(
            f"Only some values of {examples(partly_labelled)} have labels, so their numbers were "
            "kept. If a number such as 99 means missing, say so with --missing."
        )
    return sheet


def _read_r(path: Path, kind: str, part: str | None, usual: str | None) -> Sheet:
    rdata = _library("rdata", "stats", path)
    dates = {"Date": partial(_r_dates, 86_400), "POSIXct": partial(_r_dates, 1)}
    value = rdata.conversion.convert(
        rdata.parser.parse_data(read_bytes(path), extension=path.suffix.lower()),
        {**rdata.conversion.DEFAULT_CLASS_MAP, **dates},
    )
    if isinstance(value, dict):
        names = [str(name) for name in value]
        chosen = _choose(path, names, part, names[0] if len(names) == 1 else usual)
        if chosen is None:
            raise InputError(f"{path} holds {examples(names)}. Choose one: {path.name}::NAME.")
        value = value[chosen]
    if np.ndim(value) != 2:
        raise InputError(f"{path} holds neither a data frame nor a matrix. Save one of those.")
    if hasattr(value, "to_pandas"):  # A matrix with names, whose axes rdata calls dim_0 and dim_1.
        value = value.to_pandas().rename_axis(index=None, columns=None)
    return _from_frame(path, pd.DataFrame(value))


def _r_dates(seconds_per_unit: int, values: Any, _attributes: Any) -> np.ndarray:
    """R's dates and times, which count from 1970 in UTC."""
    seconds = seconds_per_unit * np.ma.filled(np.ma.asarray(values, np.float64), np.nan)
    return np.where(np.isfinite(seconds), seconds, np.nan).astype("datetime64[s]")


def _read_omics(path: Path, kind: str, part: str | None, usual: str | None) -> Sheet:
    library = _library(kind.lower(), "omics", path)
    data = getattr(library, f"read_{path.suffix.lower()[1:]}")(str(path), backed="r")
    try:
        assays = getattr(data, "mod", {})
        chosen = _choose(path, [SAMPLES, *assays], part, usual)
        if chosen == SAMPLES:
            return _from_frame(path, data.obs.rename_axis("id"), people_in_rows=True)
        data_wanted = assays.get(chosen, data)
        n_cells = data_wanted.n_obs * data_wanted.n_vars
        require_memory(_MEMORY_PER_CELL * n_cells, f"Reading {path}", TOO_LARGE)
        if data_wanted is data and assays:
            frame = join_blocks({name: assay.to_memory() for name, assay in assays.items()})
        else:
            frame = anndata_frame(data_wanted.to_memory())
        return _from_frame(path, frame.rename_axis("id"), people_in_rows=True)
    finally:
        data.file.close()
