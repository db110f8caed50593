"""Markdown for the benchmarks' results."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay out a table. Floats get three significant digits and None becomes a dash."""
    lines = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def significant(value: float, digits: int = 3) -> str:
    """Round to significant digits, with an exponent only below 0.0001."""
    if 0 < abs(value) < 1e-4:
        return np.format_float_scientific(value, digits - 1, trim="-", exp_digits=1)
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def mean_and_error(draws: ArrayLike, digits: int = 3) -> str:
    """Write the mean of the draws that exist, with its standard error in brackets."""
    values = np.asarray(draws, dtype=float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return "-"
    return f"{values.mean():z.{digits}f} ({values.std(ddof=1) / len(values) ** 0.5:.{digits}f})"


def hardware_line() -> str:
    """Describe the machine and the versions that a timing depends on."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.is_file() else None
    processor = model[1] if model else platform.processor()
    return (
        f"{processor} ({platform.machine()}, {os.cpu_count()} cores), {platform.system()}, "
        f"Python {platform.python_version()}, NumPy {version('numpy')}, Numba {version('numba')}."
    )


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return significant(value) if isinstance(value, float) else str(value)
