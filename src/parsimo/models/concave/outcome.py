"""Checking a continuous outcome."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from parsimo.checks import check_same_rows
from parsimo.data.names import count, quote
from parsimo.errors import InputError


def read_outcome(y: Any, n_samples: int) -> np.ndarray:
    """Return one finite number for each row, or say what is wrong."""
    if y is None:
        raise InputError("ConcaveRegression requires y to be passed, but the target y is None.")
    values = np.asarray(y)
    if values.dtype.kind in "cmMV" or values.shape[1:] not in ((), (1,)) or values.ndim == 0:
        raise InputError(
            f"y must hold one real number for each row, but has shape {values.shape} and type "
            f"{values.dtype}."
        )
    check_same_rows(n_samples, len(values))
    cells = column_or_1d(values, warn=True) if values.ndim == 2 else values
    numbers = np.array(pd.to_numeric(cells, errors="coerce"), dtype=float)
    if (bad := ~np.isfinite(numbers)).any():
        row = int(bad.argmax())
        label = y.index[row] if isinstance(y, pd.Series | pd.DataFrame) else row
        raise InputError(
            f"y has {count(int(bad.sum()), 'value')} that a regression cannot use (text, NaN or "
            f"infinity), first {quote(cells[row])} in row {quote(label)}. Correct those rows, or "
            "leave them out."
        )
    return numbers
