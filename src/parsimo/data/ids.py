"""People's ids: as text, in a common form, and never repeated."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from parsimo.data.names import count, examples, quote
from parsimo.errors import InputError

IdForm = int | str | Callable[[str], str] | None

_SUBJECT = "sample|patient|subject|participant|person|individual|case|animal|mouse|donor|specimen"
_ID_NAME = re.compile(
    rf"(({_SUBJECT}|record|study)?[ ._-]?(id|identifier)|({_SUBJECT})s?([ ._-]?(name|no|number))?"
    r"|[ipe]id|pidnum|u?subjid|seqn|barcode|row[ ._]?names?|index|__index_level_0__)",
    re.IGNORECASE,
)
_PUNCTUATION = re.compile(r"[\W_]")


def is_id_name(name: Any) -> bool:
    """Whether a column's name is one of the usual names for the id."""
    return _ID_NAME.fullmatch(str(name).strip()) is not None


def as_text(value: Any) -> str:
    """A value as the user would type it: a whole number has no ``.0``, and a gap is empty."""
    if isinstance(value, str):
        return value.strip()
    if pd.isna(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def id_text(ids: Any) -> pd.Index:
    """Ids as an index of text."""
    return pd.Index(
        [v.strip() if type(v) is str else as_text(v) for v in ids.tolist()],
        dtype=object,
        name=ids.name,
    )


def reduce_ids(ids: pd.Index, form: IdForm, strict: bool = True) -> pd.Index:
    """Reduce ids to a common form: see ``read_table``. If ``strict``, each must have that form."""
    text = id_text(ids)
    if form is None or form == "exact":
        return text
    reduce = form if callable(form) else _reducer(str(form))
    reduced = pd.Index([reduce(value) for value in text], dtype=object, name=ids.name)
    if strict and (reduced == "").any():
        raise InputError(
            f"The id {quote(text[reduced == ''][0])} does not match the id form {form!r}. The form "
            "is a number of leading characters, the word loose, or a regular expression."
        )
    return reduced


def _loose(text: str) -> str:
    """Capitals, with ``-`` for any punctuation; without the X that R puts before a digit."""
    return re.sub(r"^X(?=\d)", "", _PUNCTUATION.sub("-", text.upper()))


def _reducer(form: str) -> Callable[[str], str]:
    if form == "loose":
        return lambda text: re.sub(r"(?<!\d)0+(?=\d)", "", _loose(text.removesuffix(".0")))
    if form.isdecimal() and int(form) > 0:
        return lambda text: _loose(text)[: int(form)]
    try:
        pattern = re.compile(form)
    except re.error as error:
        raise InputError(f"The id form {form!r} is not a regular expression: {error}.") from error

    def matched_part(text: str) -> str:
        found = pattern.search(text)
        return _loose(found.group(min(pattern.groups, 1)) or "") if found else ""

    return matched_part


def refuse_repeated_ids(ids: pd.Index, as_written: pd.Index, where: str) -> None:
    """Raise an ``InputError`` with examples if an id occurs twice."""
    if ids.is_unique:
        return
    repeated = ids[ids.duplicated()].unique()
    spellings = as_written[ids.isin(repeated[:1])].unique()
    cause = f" The id form made one id of {examples(spellings, 3)}." if len(spellings) > 1 else ""
    raise InputError(
        f"{where} has {count(len(repeated), 'repeated id')}: {examples(repeated)}.{cause} Each row "
        "needs an id of its own: remove or average the duplicates, or give repeated samples "
        "distinct ids and keep them together with a column of row groups."
    )
