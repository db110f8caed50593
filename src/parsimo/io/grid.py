"""From records of text to a frame, with Arrow parsing all the numbers of many rows at once."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parsimo.data.blocks import side_by_side
from parsimo.data.ids import is_id_name
from parsimo.data.names import fold
from parsimo.io.header import find_table
from parsimo.io.sheet import TOO_LARGE, Reading, Sheet
from parsimo.io.spelling import NUMBER, gap_spellings
from parsimo.io.text import UNIT, Record, spread
from parsimo.storage.memory import require_memory

_CELLS_PER_CHUNK = 1 << 17
_MOST_REPLACED_IN_PLACE = 45  # Each splits a block, and pandas warns of more than 100.
_CHARACTERS_SAMPLED = 200_000
_MEMORY_PER_NUMBER, _MEMORY_PER_TEXT = 16, 24
_WITH_COMMA = re.compile(r"\x1f *([-+]?\d*,\d+(?:[eE][-+]?\d+)?) *(?=\x1f)")
_WITH_POINT = re.compile(r"\x1f *[-+]?\d*\.\d+(?:[eE][-+]?\d+)? *(?=\x1f)")
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_OPENS_NUMBER = np.isin(np.arange(256), list(b"0123456789.+-"))
_IS_DIGIT = np.isin(np.arange(256), list(b"0123456789"))


def parse_records(records: list[Record], name: str, reading: Reading, row_word: str) -> Sheet:
    """Find the table in the records. Columns of plain numbers become floats; the rest stay text."""
    names, body, notes = find_table(records, name, row_word)
    rows = [record.text for record in body]
    require_memory(_MEMORY_PER_NUMBER * len(rows) * len(names), f"Reading {name}", TOO_LARGE)
    decimal = reading.decimal or _decimal_mark(rows)
    if decimal == "," and reading.decimal is None:
        notes.append("Read the comma as the decimal mark.")
    numbers, is_text = _parse_numbers(rows, _must_stay_text(names, reading), decimal, reading)
    require_memory(_MEMORY_PER_TEXT * len(rows) * is_text.sum(), f"Reading {name}", TOO_LARGE)
    texts = np.flatnonzero(is_text)
    cells = replace_columns(
        pd.DataFrame(numbers, copy=False), pd.DataFrame(_text(rows, is_text), None, texts, object)
    )
    cells.columns, cells.index = pd.Index(names, dtype=object), [record.line for record in body]
    return Sheet(name, cells, row_word, decimal, notes=notes)


def replace_columns(frame: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """``frame`` with some columns replaced. The others are copied only if these are many."""
    if new.shape[1] in (0, frame.shape[1]):
        return new if new.shape[1] else frame
    is_new = frame.columns.isin(new.columns)
    if is_new[: new.shape[1]].all():  # Usually just the ids: the numbers need no copy.
        return side_by_side([new, frame.iloc[:, new.shape[1] :]], frame.index)
    if new.shape[1] > _MOST_REPLACED_IN_PLACE:
        return side_by_side([frame.loc[:, ~is_new], new], frame.index)[frame.columns]
    view = frame.copy(deep=False)
    for position, (_, column) in zip(
        frame.columns.get_indexer(new.columns), new.items(), strict=True
    ):
        view.isetitem(position, column)
    return view


def _must_stay_text(names: list[str], reading: Reading) -> np.ndarray:
    """Columns in which ``007`` is not 7: whatever may be the ids, and declared categories."""
    wanted = [reading.id_column, reading.usual_id_column, *reading.categorical]
    forms = {fold(name) for name in wanted if name}
    is_text = np.array([is_id_name(name) or bool(forms and fold(name) in forms) for name in names])
    is_text[0] = True
    return is_text


def _decimal_mark(rows: list[str]) -> str:
    """The comma if most fractions have one, and not all of these could mark thousands."""
    if not any("," in row for row in rows):
        return "."
    chosen = spread(rows, max(_CHARACTERS_SAMPLED // max(len(rows[0]), 1), 50))
    sample = "".join(f"{UNIT}{row[: _CHARACTERS_SAMPLED // 50]}{UNIT}" for row in chosen)
    commas = _WITH_COMMA.findall(sample)
    is_certain = not all(map(_COULD_BE_THOUSANDS.fullmatch, commas))
    return "," if is_certain and len(commas) > len(_WITH_POINT.findall(sample)) else "."


def _chunks(rows: list[str], width: int) -> Iterator[tuple[slice, list[str]]]:
    size = max(_CELLS_PER_CHUNK // width, 1)
    for start in range(0, len(rows), size):
        yield slice(start, start + size), rows[start : start + size]


def _split(rows: list[str]) -> pa.Array:
    """All the rows' cells, several times faster than by Arrow's own split."""
    joined = np.frombuffer(UNIT.join(["", *rows, ""]).encode(), np.uint8)
    is_unit = joined == ord(UNIT)
    offsets = np.flatnonzero(is_unit)
    offsets -= np.arange(len(offsets))
    is_kept = pa.Array.from_buffers(pa.bool_(), len(joined), [None, _bits(~is_unit)])
    letters = pa.array(joined).filter(is_kept).buffers()[1]
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), letters)


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _parse_numbers(
    rows: list[str], is_text: np.ndarray, decimal: str, reading: Reading
) -> tuple[np.ndarray, np.ndarray]:
    """Every cell's number, and which columns hold anything but numbers and gaps."""
    width, is_text = len(is_text), is_text.copy()
    numbers = np.empty((len(rows), width))
    gaps = pa.array(gap_spellings(reading.missing), pa.large_string())
    is_plain = True  # Until a chunk shows otherwise, all cells are taken to be numbers.
    for part, chunk in _chunks(rows, width):
        if decimal == ",":
            chunk = [row.replace(".", "_").replace(",", ".") for row in chunk]
        cells, is_wanted = _split(chunk), np.tile(~is_text, len(chunk))
        values = _cast(cells, is_wanted) if is_plain else None
        if values is None:
            is_plain = False
            if any(" " in row for row in chunk):
                cells = pc.ascii_trim_whitespace(cells)
            values = _cast_numbers(cells, is_wanted)
            others = np.flatnonzero(is_wanted & np.isnan(values))
            is_gap = np.asarray(pc.is_in(pc.ascii_lower(cells.take(others)), gaps))
            is_text[others[~is_gap] % width] = True
        numbers[part] = values.reshape(-1, width)
    return numbers, is_text


def _cast(cells: pa.Array, is_wanted: np.ndarray) -> np.ndarray | None:
    """The wanted cells as floats, or None if one is no number. The others' values are arbitrary."""
    _, offsets, data = cells.buffers()
    valid = _bits(is_wanted)
    try:
        floats = pa.LargeStringArray.from_buffers(len(cells), offsets, data, valid).cast("float64")
    except pa.ArrowInvalid:
        return None
    return np.frombuffer(floats.buffers()[1], np.float64, len(cells))


def _cast_numbers(cells: pa.Array, is_wanted: np.ndarray) -> np.ndarray:
    """The wanted cells that are numbers as floats, and NaN for the rest."""
    _, offsets, data = cells.buffers()
    edges = np.frombuffer(offsets, np.int64, len(cells) + 1)
    if edges[-1] == 0:
        return np.full(len(cells), np.nan)
    # A look at each cell's two ends is far cheaper than a pattern, and nearly always enough.
    raw, starts, ends = np.frombuffer(data, np.uint8, edges[-1]), edges[:-1], edges[1:]
    is_number = is_wanted & (ends > starts)
    is_number &= _OPENS_NUMBER.take(raw.take(starts, mode="clip"))
    is_number &= _IS_DIGIT.take(raw.take(ends - 1, mode="clip"))
    if (values := _cast(cells, is_number)) is None:
        is_number &= np.asarray(pc.match_substring_regex(cells, f"^{NUMBER}$"))
        values = _cast(cells, is_number)
    assert values is not None
    return np.where(is_number, values, np.nan)


def _text(rows: list[str], is_text: np.ndarray) -> np.ndarray:
    """The cells of the text columns as they were written."""
    positions = np.flatnonzero(is_text)
    texts = np.empty((len(rows), len(positions)), dtype=object)
    if len(positions) == 1:
        texts[:, 0] = [row.partition(UNIT)[0] for row in rows]
        return texts
    for part, chunk in _chunks(rows, len(is_text)):
        cells = _split(chunk).filter(np.tile(is_text, len(chunk))).dictionary_encode()
        distinct = cells.dictionary.to_numpy(zero_copy_only=False)
        texts[part] = distinct[cells.indices.to_numpy()].reshape(len(chunk), -1)
    return texts
