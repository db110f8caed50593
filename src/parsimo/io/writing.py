"""Writing tables that are safe to open in a spreadsheet, and that read back as they were."""

import os
from typing import Any

import pandas as pd

from parsimo.data.table import numeric_columns
from parsimo.io.spelling import guard
from parsimo.storage import atomic_path


def csv_text(table: pd.DataFrame) -> str:
    """A table as CSV, without its index. Text that looks like a formula gets an apostrophe."""
    safe = table.set_axis(range(table.shape[1]), axis=1)
    for position in safe.columns[~numeric_columns(safe)]:
        safe[position] = safe[position].astype(object).map(_guard_text)
    header = [guard(str(name)) for name in table.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _guard_text(value: Any) -> Any:
    return guard(value) if isinstance(value, str) else value


def write_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write ``csv_text(table)`` in UTF-8, whole or not at all."""
    with atomic_path(path) as draft:
        draft.write_bytes(csv_text(table).encode())
