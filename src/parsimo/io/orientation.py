"""Finding a sheet's ids, in a column or in the header, and putting people in rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsimo.data.ids import id_text, is_id_name, reduce_ids
from parsimo.data.names import count, distinct_names, examples, fold, quote, suggest
from parsimo.data.table import numeric_columns
from parsimo.errors import InputError
from parsimo.io.grid import replace_columns
from parsimo.io.header import is_feature_heading
from parsimo.io.sheet import Reading, Sheet
from parsimo.io.spelling import clean, gap_spellings, is_number, to_number

_SAMPLE_ID = re.compile(
    r"GSM\d+|[SED]RR\d+|TCGA[-.].*|GTEX[-.].*|(sample|patient|subject)[ ._-]?\d+", re.I
)
_GENE_AS_DATE = re.compile(r"\d\d?-(Mar|Sep|Oct|Dec)|20\d\d-(03|09|10|12)-\d\d 00:00:00")
_MOST_ID_CANDIDATES = 20
_PREFIX_COMPARED = 12
_NOT_ALPHANUMERIC = re.compile(r"[\W_]|^X(?=\d)|(?<!\d)0+(?=\d)")


@dataclass
class Oriented:
    """A sheet's cells with one row a person, indexed by id, under distinct names.

    Attributes
    ----------
    lines : ndarray
        The line in the file of each row or, if ``transposed``, of each column.
    has_ids : bool
        False if the file had none, and the rows were numbered from 1.
    """

    cells: pd.DataFrame
    lines: np.ndarray
    transposed: bool = False
    has_ids: bool = True


def orient(sheet: Sheet, reading: Reading) -> Oriented:
    """Index a sheet by its ids. What is found along the way goes into its notes."""
    _drop_blank_columns(sheet, reading)
    position = _id_position(sheet, reading)
    if _has_features_in_rows(sheet, position, reading):
        return _transpose(sheet, position, reading)
    cells, lines = sheet.cells, sheet.cells.index.to_numpy()
    if position is None:
        ids = pd.Index([str(row + 1) for row in range(len(cells))], dtype=object, name="id")
        sheet.notes.append("There is no column of ids, so the rows are numbered from 1.")
    else:
        ids = _labels(cells.iloc[:, position])
        if (ids == "").any():
            raise InputError(
                f"{sheet.name}, {sheet.row_word} {lines[np.argmax(ids == '')]} has no id in column "
                f"{quote(ids.name)}. Give it one or remove it, or name another column with --id."
            )
        if fold(ids.name) != "id" and (position or not is_id_name(ids.name)):
            sheet.notes.append(f"The ids are taken from column {quote(ids.name)}.")
        # An unnamed first column beside named ids holds the row numbers that R or pandas wrote.
        cells = _without_columns(cells, [position] if cells.columns[0] else [0, position])
    cells = cells.set_axis(ids).set_axis(_feature_names(cells.columns.tolist(), sheet), axis=1)
    return Oriented(cells, lines, has_ids=position is not None)


def _without_columns(cells: pd.DataFrame, positions: list[int]) -> pd.DataFrame:
    return cells.iloc[:, np.delete(np.arange(cells.shape[1]), positions)]


def _labels(column: pd.Series) -> pd.Index:
    return pd.Index(map(clean, id_text(column).tolist()), dtype=object, name=column.name or "id")


def _drop_blank_columns(sheet: Sheet, reading: Reading) -> None:
    unnamed = np.flatnonzero(sheet.cells.columns == "").tolist()
    blank = [j for j in unnamed if not any(id_text(sheet.cells.iloc[:, j]))]
    if len(blank) == sheet.cells.shape[1]:
        raise InputError(
            f"{sheet.name} has no columns. It needs a header and a row for each person."
        )
    if blank:
        sheet.cells = _without_columns(sheet.cells, blank)


def _feature_names(names: list[str], sheet: Sheet) -> pd.Index:
    named = [name or "unnamed" for name in names]
    distinct = pd.Index(distinct_names(named), dtype=object)
    if "" in names:
        sheet.notes.append(f"Called {count(names.count(''), 'feature')} with no name 'unnamed'.")
    if renamed := [new for new, old in zip(distinct.tolist(), named, strict=True) if new != old]:
        sheet.notes.append(f"Kept repeated names apart as {examples(renamed)}.")
    forms = list(map(str.casefold, distinct.tolist()))
    if len(set(forms)) < len(forms):
        alike = distinct[pd.Index(forms).duplicated(keep=False)]
        sheet.notes.append(f"Kept names apart that differ only in letter case: {examples(alike)}.")
    if dates := [name for name in named if name[0].isdigit() and _GENE_AS_DATE.fullmatch(name)]:
        sheet.notes.append(f"A spreadsheet may have made dates of gene names: {examples(dates)}.")
    return distinct


def _id_position(sheet: Sheet, reading: Reading) -> int | None:
    """The column that names the rows: as asked, as expected, by its name, or else the first."""
    cells, names = sheet.cells, sheet.cells.columns
    if reading.id_column is not None:
        found = [j for j, name in enumerate(names) if fold(name) == fold(reading.id_column)]
        if not found:
            raise InputError(
                f"{sheet.name} has no column {quote(reading.id_column)} to take the ids from. "
                f"{suggest(reading.id_column, names)}"
            )
        return found[0]
    data = {fold(name) for name in reading.data_columns}
    usual = reading.usual_id_column and fold(reading.usual_id_column)
    named = [j for j, name in enumerate(names) if usual and fold(name) == usual]
    named += [j for j, name in enumerate(names) if is_id_name(name) and fold(name) not in data]
    # A column called "case" may well be an outcome.
    named = [j for j in named if len(cells) <= 4 or cells.iloc[:, j].nunique() != 2]
    if reading.ids is not None:
        texts = np.flatnonzero(~numeric_columns(cells)).tolist()
        candidates = list(dict.fromkeys([*named, 0, *texts]))[:_MOST_ID_CANDIDATES]
        counts = [_n_expected(id_text(cells.iloc[:, j]), reading) for j in candidates]
        best = candidates[int(np.argmax(counts))]
        # Whole numbers in a column of another name may match numbered ids by chance.
        if max(counts) and (best in named or (not named and _could_be_ids(cells.iloc[:, best]))):
            return best
    if 0 in named:
        return next((j for j in named if _is_mostly_distinct(cells.iloc[:, j])), 0)
    if _lists_features(cells.iloc[:, 0], data):
        return 0
    if distinct := [j for j in named if _is_mostly_distinct(cells.iloc[:, j])]:
        return distinct[0]
    if fold(names[0]) not in data and _could_be_ids(cells.iloc[:, 0]):
        return 0
    texts = np.flatnonzero(~numeric_columns(cells))[:_MOST_ID_CANDIDATES].tolist()
    return next(iter(named + [j for j in texts if _lists_features(cells.iloc[:, j], data)]), None)


def _lists_features(column: pd.Series, data: set[str]) -> bool:
    """Whether a column called ``gene`` or ``protein`` holds names, and not a measurement."""
    if not is_feature_heading(column.name) or fold(column.name) in data:
        return False
    return _is_mostly_distinct(column) and not _has_fractions(column)


def _has_fractions(column: pd.Series) -> bool:
    values = id_text(column.iloc[:200])
    return 2 * sum(is_number(value) and not value.isdecimal() for value in values) > len(values)


def _is_mostly_distinct(column: pd.Series) -> bool:
    return 2 * column.nunique() > len(column)


def _could_be_ids(column: pd.Series) -> bool:
    """Distinct text, or distinct whole numbers. A few repeats of text are a fault in the ids."""
    if not column.name:
        return True
    values = id_text(column)
    filled = [value for value in values[:200] if value.casefold() not in gap_spellings(())]
    if 2 * sum(map(is_number, filled)) > len(filled):
        return values.is_unique and all(value.isdecimal() for value in values)
    return _is_mostly_distinct(column)


def _n_expected(labels: pd.Index, reading: Reading) -> int:
    """How many of the expected ids are among ``labels``, however they are spelt."""
    assert reading.ids is not None
    n_exact = int(reading.ids.isin(labels).sum())
    if 2 * n_exact >= len(reading.ids):
        return n_exact
    if reading.id_form is not None:
        reduced = reduce_ids(labels, reading.id_form, strict=False)
        return int(reduce_ids(reading.ids, reading.id_form).isin(reduced).sum())
    return max(n_exact, int(_stems(reading.ids).isin(_stems(labels)).sum()))


def _stems(ids: pd.Index) -> pd.Index:
    stems = [_NOT_ALPHANUMERIC.sub("", text[:_PREFIX_COMPARED].upper()) for text in ids]
    return pd.Index(stems, dtype=object)


def _has_features_in_rows(sheet: Sheet, position: int | None, reading: Reading) -> bool:
    if reading.features_in_rows is not None:
        return reading.features_in_rows
    if sheet.people_in_rows or reading.id_column is not None:
        return False
    corner = sheet.cells.columns[position or 0]
    header = sheet.cells.columns.delete(position or 0)
    down = id_text(sheet.cells.iloc[:, position or 0])
    evidence = []
    for turned, upright in _evidence(header, down, reading):
        if max(turned, upright) > 2 * min(turned, upright):
            return turned > upright
        evidence.append((turned, upright))
    if is_feature_heading(corner) and position is not None:
        return True
    if any(min(shares) > 0.5 for shares in evidence) and not is_id_name(corner):
        raise InputError(
            f"In {sheet.name} both the header and the first column match the ids, so it is not "
            "clear where the people are. Write id in the top left cell if they are in rows, or "
            "feature if they are in columns."
        )
    return len(header) > 0 and all(map(_SAMPLE_ID.fullmatch, header[-3:]))


def _evidence(header: pd.Index, down: pd.Index, reading: Reading) -> Iterator[tuple[float, float]]:
    """Shares that speak for features in rows and for people in rows, the surest pair first."""
    if reading.ids is not None and (n := len(reading.ids)):
        across, along = (int(reading.ids.isin(axis).sum()) for axis in (header, down))
        if 2 * max(across, along) < n:
            across, along = _n_expected(header, reading), _n_expected(down, reading)
        yield across / n, along / n
        # Numbered people and numbered features both match, but only the people add no others.
        if len(header) and n in (len(header), len(down)):
            yield across / len(header), along / len(down)
    if reading.features is not None and len(reading.features):
        expected = reading.features
        if not any(expected.isin(axis).any() for axis in (header, down)):
            expected, header, down = (names.map(str.casefold) for names in (expected, header, down))
        yield float(expected.isin(down).mean()), float(expected.isin(header).mean())


def _transpose(sheet: Sheet, position: int | None, reading: Reading) -> Oriented:
    labels = sheet.cells.iloc[:, position or 0]
    if (
        position is None
        and not is_feature_heading(labels.name)
        and _names_a_person(labels.name, reading)
    ):
        raise InputError(
            f"{sheet.name} has people in columns, but no column that names the features. Add one "
            "on the left, under the heading feature."
        )
    features = _feature_names(_labels(labels).tolist(), sheet)
    people = _without_columns(sheet.cells, [position or 0])
    is_annotation = _annotations(people, reading)
    if is_annotation.any():
        shown = examples(people.columns[is_annotation])
        sheet.notes.append(f"Left out the columns that describe features, not people: {shown}.")
        people = people.loc[:, ~is_annotation]
    if (people.columns == "").any() or not people.shape[1]:
        raise InputError(
            f"{sheet.name} has features in rows, and a column with no id. Give it one."
        )
    ids = people.columns.rename("id")
    is_numeric = numeric_columns(people)
    if (people.dtypes == np.float64).all():
        cells = pd.DataFrame(people.to_numpy().T, ids, features, copy=False)
    elif is_numeric.all():
        cells = pd.DataFrame(
            people.to_numpy(np.float64, na_value=np.nan).T, ids, features, copy=False
        )
    else:
        cells = _transpose_mixed(people, is_numeric, sheet.decimal, reading)
        cells.index, cells.columns = ids, features
    return Oriented(cells, sheet.cells.index.to_numpy(), transposed=True)


def _names_a_person(name: str, reading: Reading) -> bool:
    is_expected = reading.ids is not None and _n_expected(pd.Index([name]), reading) > 0
    return is_expected or _SAMPLE_ID.fullmatch(name) is not None


def _annotations(people: pd.DataFrame, reading: Reading) -> np.ndarray:
    """Columns such as a gene's description or position, beside the people's measurements."""
    is_numeric = numeric_columns(people)
    is_text = np.zeros(len(is_numeric), dtype=bool)
    for j in np.flatnonzero(~is_numeric):
        is_text[j] = not any(map(is_number, id_text(people.iloc[:200, j])))
    names = "chr|chrom|chromosome|start|end|strand|length|position|pos|description|name"
    is_named = [bool(re.fullmatch(names, n, re.I)) or is_feature_heading(n) for n in people.columns]
    is_annotation = np.array(is_named, dtype=bool) | (is_text & (2 * is_text.sum() <= len(is_text)))
    return (
        is_annotation if reading.ids is None else is_annotation & ~people.columns.isin(reading.ids)
    )


def _transpose_mixed(
    people: pd.DataFrame, is_numeric: np.ndarray, decimal: str, reading: Reading
) -> pd.DataFrame:
    """Transpose so that only the features that hold text are not numbers."""
    numbers = np.empty(people.shape[::-1])
    numbers[is_numeric] = people.loc[:, is_numeric].to_numpy(np.float64, na_value=np.nan).T
    texts = people.loc[:, ~is_numeric].to_numpy(object, na_value="").T
    codes, distinct = pd.factorize(texts.ravel())
    spelt = [clean(value) if isinstance(value, str) else repr(value) for value in distinct.tolist()]
    values = np.array([to_number(text, decimal) for text in spelt])
    gaps = gap_spellings(reading.missing)
    is_word = np.isnan(values) & np.array([text.casefold() not in gaps for text in spelt])
    numbers[~is_numeric] = values[codes].reshape(texts.shape)
    wordy = np.flatnonzero(is_word[codes].reshape(texts.shape).any(axis=0))
    mixed = numbers[:, wordy].astype(object)
    mixed[~is_numeric] = texts[:, wordy]
    return replace_columns(
        pd.DataFrame(numbers, copy=False), pd.DataFrame(mixed, None, wordy, object)
    )
