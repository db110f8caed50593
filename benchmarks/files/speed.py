"""Time ``read_table`` beside ``pandas.read_csv``: ``python -m benchmarks.files.speed``."""

import argparse
import csv
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import cpu_time
from parsimo import read_table

CASES: dict[str, dict[str, Any]] = {
    "200 x 50,000": {"shape": (200, 50_000)},
    "200 x 50,000, features in rows": {"shape": (200, 50_000), "turned": True},
    "the same, quoted names and 5% gaps": {"shape": (200, 50_000), "turned": True, "r_style": True},
    "200 x 50,000 counts": {"shape": (200, 50_000), "counts": True},
    "200 x 50,000 counts, features in rows": {
        "shape": (200, 50_000),
        "turned": True,
        "counts": True,
    },
    "200 x 5,000": {"shape": (200, 5_000)},
    "50,000 x 200": {"shape": (50_000, 200)},
}


def write_case(
    path: Path,
    shape: tuple[int, int],
    turned: bool = False,
    r_style: bool = False,
    counts: bool = False,
) -> np.ndarray:
    """Write a CSV file, and return the matrix in it with people in rows."""
    rng = np.random.default_rng(0)
    values = rng.poisson(50, shape) if counts else rng.normal(size=shape).round(5)
    if r_style:
        values[rng.random(shape) < 0.05] = np.nan
    people, genes = [f"P{k}" for k in range(shape[0])], [f"G{k}" for k in range(shape[1])]
    header, labels = (["gene", *people], genes) if turned else (["id", *genes], people)
    with path.open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL if r_style else csv.QUOTE_MINIMAL).writerow(header)
        for label, row in zip(labels, values.T if turned else values, strict=True):
            cells = ",".join(map(str, row.tolist())).replace("nan", "NA")
            file.write(f'"{label}",{cells}\r\n' if r_style else f"{label},{cells}\r\n")
    return values


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, case in CASES.items():
            values = write_case(path, **case)
            np.testing.assert_array_equal(read_table(path), values)
            ours = cpu_time(partial(read_table, path), repeats, budget=10)[0]
            read_csv = partial(pd.read_csv, path, index_col=0, low_memory=False)
            peer = cpu_time(read_csv, repeats, budget=10)[0]
            rows.append([name, f"{ours:.2f}", f"{peer:.2f}", f"{ours / peer:.2f}"])
    header = ["People x features", "`read_table` (s)", "`pandas.read_csv` (s)", "Ratio"]
    print(markdown_table(header, rows))
    print(f"\n{hardware_line()} pandas {pd.__version__}, pyarrow {pa.__version__}.")


if __name__ == "__main__":
    main()
