"""Matching the people of one file to those of another, and noticing a match that went wrong."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from parsimo.data.ids import reduce_ids
from parsimo.data.names import examples, quote
from parsimo.errors import InputError
from parsimo.io.tables import Source

_LEAST_SHARE_MATCHED = 0.5


def match(people: Source, block: Source, allow_partial: bool) -> np.ndarray:
    """Each person's row in ``block``, or -1. No match, or a suspicious one, is an error."""
    for source in (people, block):
        if not source.has_ids:
            raise InputError(
                f"{source.name} has no column of ids, and files are never paired by position. Add "
                "one called id, or name it with --id."
            )
    rows = block.keys.get_indexer(people.keys)
    n_matched = int((rows >= 0).sum())
    ours = people.frame.index[rows < 0]
    theirs = block.frame.index[~block.keys.isin(people.keys)]
    if ours.empty or theirs.empty or (allow_partial and n_matched):
        return rows
    is_partial = n_matched < _LEAST_SHARE_MATCHED * min(len(people.keys), len(block.keys))
    form = _form_that_matches(ours, theirs, is_partial)
    if not is_partial and form is None:
        return rows
    extent = f"only {n_matched:,} ids" if n_matched else "no id"
    advice = (
        f"Add --id-form {form}, which matches more of them"
        if form
        else "If they are spelt differently, reduce them to a common form with --id-form"
    )
    otherwise = "; if they are different people, add --allow-partial" * (n_matched > 0)
    raise InputError(
        f"{people.name} ({len(people.keys):,} people) and {block.name} ({len(block.keys):,}) have "
        f"{extent} in common. Only the first has {examples(ours, 3)}; only the second has "
        f"{examples(theirs, 3)}. {advice}{otherwise}."
    )


def _form_that_matches(ours: pd.Index, theirs: pd.Index, is_partial: bool) -> str | None:
    """An id form under which people who are left over on both sides would match."""
    shorter = min(int(np.median([len(text) for text in ids])) for ids in (ours, theirs))
    best, most = None, 0
    # Among a few leftovers, a short prefix would match different people by chance.
    for form in ["loose", str(shorter)] if is_partial else ["loose"]:
        left, right = (reduce_ids(ids, form, strict=False) for ids in (ours, theirs))
        if left.is_unique and (n_matched := left.isin(right).sum()) > most:
            best, most = form, n_matched
    return best


def parse_block(setting: str) -> tuple[str, str]:
    """Split ``NAME=FILE``. A bare file gives its own name to the block."""
    name, equals, path = setting.partition("=")
    if not equals or os.path.exists(setting):
        return Path(setting).name.split(".")[0], setting
    if not name.strip() or not path:
        raise InputError(f"Write a block as NAME=FILE, as in mrna=mrna.csv, not {quote(setting)}.")
    return name.strip(), path
