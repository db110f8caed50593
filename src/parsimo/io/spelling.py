"""How numbers, gaps and names are spelt in cells of text."""

import math
import re
import unicodedata
from collections.abc import Iterable

#: Missing in any column, in any letter case.
GAPS = frozenset(
    {"", ".", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "\\n"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "'--"}
)
#: Missing among numbers, but real levels among labels: a receptor status may be "-".
GAPS_AMONG_NUMBERS = frozenset(
    {"-", "--", "---", "\u2013", "\u2014", "?", "none", "missing", "unknown"}
)

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NUMBER = re.compile(rf"{NUMBER}|[-+]?inf(?:inity)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.\d*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")
_LINE_BREAK = re.compile(r"\s*[\t\n\r\xa0]\s*")
_FORMULA = re.compile(r"'*[-=+@\t\r].", re.DOTALL)


def clean(text: str) -> str:
    """Text without stray spaces, invisible characters or the guard that ``guard`` adds."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _LINE_BREAK.sub(" ", _INVISIBLE.sub("", text)))
    text = text.strip()
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not re.fullmatch(NUMBER, text) else text


def gap_spellings(further: Iterable[str]) -> frozenset[str]:
    """The usual spellings of a gap and the user's, in lower case."""
    return GAPS | {text.strip().casefold() for text in further}


def to_number(text: str, decimal: str = ".", grouped: bool = False) -> float:
    """The number that ``text`` spells, or NaN. ``grouped`` allows marks between thousands."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if decimal == ",":
        text = text.translate(_SWAP_MARKS)
    if grouped and _GROUPED.fullmatch(text):
        text = re.sub("[, ']", "", text)
    return float(text) if _NUMBER.fullmatch(text) else math.nan


def is_number(text: str) -> bool:
    """Whether ``text`` is a number under either decimal mark."""
    return _NUMBER.fullmatch(text.replace(",", ".")) is not None
