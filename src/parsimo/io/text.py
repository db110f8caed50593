"""From the bytes of a text table to records: one string for each row, with one separator."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, filterfalse
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from parsimo.errors import InputError
from parsimo.io.sheet import TOO_LARGE
from parsimo.storage.memory import require_memory

#: Stands between the cells of a record. It is ASCII's own separator, which no one types.
UNIT = "\x1f"
COMMENT_MARKS = ("#", "!", "```", "~~~", "//", "sep=", "SEP=")

_SEPARATORS = ("\t", ";", ",", "|")
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}
_QUOTED = re.compile(r'"[^"]*"')
_BLANK = re.compile(r'[\s,;|"]*')
_BYTES_PER_READ = 1 << 24
_MEMORY_PER_BYTE = 3  # The bytes and the text, which may take two bytes a character.
_MEMORY_PER_LINE = 300
_LINES_SAMPLED = 40


@dataclass(slots=True, order=True)
class Record:
    """A row of a text table: the line on which it starts, its text and its number of cells."""

    line: int
    text: str
    width: int = field(init=False)

    def __post_init__(self) -> None:
        self.width = self.text.count(UNIT) + 1

    @property
    def cells(self) -> list[str]:
        """The cells, without the spaces around them."""
        return [cell.strip() for cell in self.text.split(UNIT)]


def read_bytes(path: Path) -> bytes:
    """A file's content, decompressed, unless it would not fit in memory."""
    require_memory(_MEMORY_PER_BYTE * path.stat().st_size, f"Reading {path}", TOO_LARGE)
    content = path.read_bytes()
    if (opener := _OPENERS.get(content[:3])) is None:
        return content
    parts: list[bytes] = []
    with opener(io.BytesIO(content)) as stream:
        while part := stream.read(_BYTES_PER_READ):
            parts.append(part)
            require_memory(_MEMORY_PER_BYTE * sum(map(len, parts)), f"Reading {path}", TOO_LARGE)
    return b"".join(parts)


def decode(content: bytes, name: str) -> str:
    """The text that the bytes spell."""
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=20)
    # Nearly any bytes pass for Windows-1252, so it is the last choice however well it scores.
    match = min(matches, key=lambda found: found.encoding == "cp1252", default=None)
    text = "" if match is None else str(match)
    if match is None or text.count("\0", 0, 2000) > min(len(text), 2000) / 4:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252, nor a format that parsimo "
            "knows by its suffix. Save it as CSV in UTF-8."
        )
    return text


def split_lines(text: str, name: str) -> list[str]:
    """The lines of a text with any line ends, unless there are too many to hold."""
    end = "\r\n" if "\r" in text else "\n"
    require_memory(len(text) + _MEMORY_PER_LINE * text.count("\n"), f"Reading {name}", TOO_LARGE)
    # Splitting first, and at the usual end, spares a copy of the whole text.
    lines = text.replace(UNIT, " ").split(end)
    if any("\r" in line or "\n" in line for line in lines):
        return [part for line in lines for part in re.split(r"\r\n?|\n", line)]
    return lines


def spread(items: list[Any], size: int) -> list[Any]:
    """About ``size`` of the items, evenly spaced."""
    return items[:: max(len(items) // size, 1)]


def find_separator(lines: list[str]) -> str:
    """The separator under which the most lines have the same number of cells."""
    if stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):
        return stated[1]
    filled = list(filterfalse(_BLANK.fullmatch, lines))
    rows = [line for line in filled if not line.startswith(COMMENT_MARKS)]
    rows = rows if len(rows) > 1 else filled
    sample = [_QUOTED.sub("q", line) for line in spread(rows, _LINES_SAMPLED)]
    if not sample:
        return ","

    def agreement(counts: list[int]) -> float:
        usual, frequency = Counter(reversed(counts)).most_common(1)[0]
        is_r_header = usual > 1 and counts[0] == usual - 1
        return (frequency + is_r_header) / len(counts) if usual else 0.0

    scores = {mark: agreement([line.count(mark) for line in sample]) for mark in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    # Spaces also occur inside cells, so they must do better than a mark that the header has.
    if scores[best] < 0.5 or best not in sample[0]:
        scores[" "] = agreement([len(line.split()) - 1 for line in sample])
        best = max(scores, key=scores.__getitem__)
    return best if scores[best] else max(",;\t", key="".join(sample).count)


def split_records(lines: list[str], separator: str, name: str) -> list[Record]:
    """The rows that hold anything, with quotes resolved. ``lines`` is emptied, to save memory."""
    records = []
    numbered = _drain(lines)
    for number, line in numbered:
        if _BLANK.fullmatch(line):
            continue
        if '"' not in line or (line.count('"') % 2 and line.startswith(COMMENT_MARKS)):
            text = _plain(line, separator)
        else:
            try:
                text = _quoted(line, separator, numbered)
            except csv.Error as error:
                raise InputError(
                    f"{name}, line {number}: a quotation mark opens a cell and is not closed "
                    f"({error}). Close it or remove it."
                ) from error
        records.append(Record(number, text))
    return records


def _drain(lines: list[str]) -> Iterator[tuple[int, str]]:
    lines.reverse()
    return ((number + 1, lines.pop()) for number in range(len(lines)))


def _plain(line: str, separator: str) -> str:
    return UNIT.join(line.split()) if separator == " " else line.replace(separator, UNIT)


def _quoted(line: str, separator: str, following: Iterator[tuple[int, str]]) -> str:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    # Mostly only the id is quoted, which needs no csv module.
    label, _, numbers = line[1:].partition('"' + separator)
    if line[0] == '"' and numbers and '"' not in label and '"' not in numbers:
        return label + UNIT + _plain(numbers, separator)
    # Otherwise it reads up to the last quoted cell.
    end = line.find(separator, line.rindex('"'))
    head, tail = (line, "") if end < 0 else (line[:end], line[end:])
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    cells = next(csv.reader([head + "\n"], **dialect))
    if cells[-1].endswith("\n"):  # The quotes are still open: the cell goes on in the next line.
        rest = chain([line + "\n"], (text + "\n" for _, text in following))
        return UNIT.join(next(csv.reader(rest, strict=True, **dialect)))
    return UNIT.join([*cells, _plain(tail[1:], separator)] if tail else cells)
