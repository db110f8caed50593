"""Time every job's steps on one thread, at a small size, the usual size and ten times it."""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import parsimo as pm
from benchmarks.common.tables import hardware_line, markdown_table, significant
from benchmarks.common.timing import Usage
from benchmarks.product.meter import Reading
from benchmarks.product.steps import STEPS, by_command, command, in_python
from benchmarks.product.studies import JOBS, PEER_LIMIT, Study

SIZES = ["small", "usual", "rows", "columns"]
HEAVY_STEPS = ["fit", "evaluate", "stability"]
_MEGABYTE = 1e6


class Cell(NamedTuple):
    """One job at one size."""

    job: str
    size: str
    shape: str
    input_bytes: int
    readings: dict[str, Reading]
    peer: float | str | None
    commands: tuple[Usage, Usage] | None


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.product", description=__doc__)
    steps = [*STEPS, "peer", "command"]
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    parser.add_argument("--large", action="store_true", help="take a larger size as the usual one")
    parser.add_argument("--seed", type=int, default=0, help="draws other inputs")
    parser.add_argument("--profile", action="store_true", help="show where each step's time goes")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pm.ParsimoWarning)

    cells = []
    for job in arguments.jobs:
        with tempfile.TemporaryDirectory() as folder:
            study = draw(job, "small", arguments.seed + 1)
            in_python(study, Path(folder), arguments.steps, warm_up=True)
        for size in arguments.sizes:
            cells.append(run_cell(job, size, arguments.seed, arguments.steps, arguments.large))
            print(profile(cells[-1]) if arguments.profile else f"{job}, {size}", file=sys.stderr)
    print(hardware_line(), time_table(cells), memory_table(cells), sep="\n\n")
    if "command" in arguments.steps:
        print(f"\n`parsimo --help`: {min(command('--help').seconds for _ in range(3)):.2f} s.")


def draw(job: str, size: str, seed: int, large: bool = False) -> Study:
    make, small, *usual = JOBS[job]
    n, p = usual[large]
    shape = {"small": small, "usual": (n, p), "rows": (10 * n, p), "columns": (n, 10 * p)}[size]
    return make(np.random.default_rng(seed), *shape)


def run_cell(job: str, size: str, seed: int, steps: list[str], large: bool) -> Cell:
    study, commands = draw(job, size, seed, large), None
    with tempfile.TemporaryDirectory() as folder:
        readings = in_python(study, Path(folder), steps)
        if "command" in steps:
            # At the large sizes, evaluating a second time would double the benchmark's length.
            commands = by_command(job, study, Path(folder), evaluate=size in ("small", "usual"))
    try:
        peer: float | str | None = study.peer_seconds() if "peer" in steps else None
    except TimeoutError:
        peer = f"over {PEER_LIMIT:.0f}"
    shape, held = "{:,} x {:,}".format(*study.X.shape), study.X.memory_usage(index=False).sum()
    return Cell(job, size, shape, held, readings, peer, commands)


def time_table(cells: list[Cell]) -> str:
    usual = {cell.job: cell.readings for cell in cells if cell.size == "usual"}

    def seconds(cell: Cell, step: str) -> str | None:
        if step not in cell.readings:
            return None
        taken = cell.readings[step].seconds
        if cell.size in ("rows", "columns") and step in HEAVY_STEPS and cell.job in usual:
            return f"{significant(taken, 2)} ({taken / usual[cell.job][step].seconds:.1f}x)"
        return significant(taken, 2)

    rows = [
        [cell.job, cell.shape, cell.peer, *(seconds(cell, step) for step in STEPS)]
        + ([usage.seconds for usage in cell.commands] if cell.commands else [None, None])
        for cell in cells
    ]
    header = ["CPU seconds", "n x p", "Peer's fit", *STEPS, "Command", "`predict`, one person"]
    return without_empty_columns(header, rows)


def memory_table(cells: list[Cell]) -> str:
    rows = []
    for cell in cells:
        heavy = [cell.readings[step] for step in HEAVY_STEPS if step in cell.readings]
        rows.append(
            [
                cell.job,
                cell.shape,
                significant(cell.input_bytes / _MEGABYTE, 2),
                " / ".join(f"{reading.extra_bytes / _MEGABYTE:.0f}" for reading in heavy),
                f"{cell.commands[0].peak_bytes / _MEGABYTE:.0f}" if cell.commands else None,
                " / ".join(f"{reading.solver_share:.0%}" for reading in heavy),
            ]
        )
    steps = " / ".join(step for step in HEAVY_STEPS if step in cells[0].readings)
    header = ["Job", "n x p", "Input, MB", f"Added by {steps}, MB", "Command's peak, MB"]
    return without_empty_columns([*header, f"Share of {steps} in the solver"], rows)


def without_empty_columns(header: list[str], rows: list[list]) -> str:
    filled = [k for k in range(len(header)) if any(row[k] is not None for row in rows)]
    return markdown_table([header[k] for k in filled], [[row[k] for k in filled] for row in rows])


def profile(cell: Cell) -> str:
    """List the functions that hold a tenth or more of each step that takes noticeable time."""
    lines = []
    for step, reading in cell.readings.items():
        if reading.seconds > 0.2:
            shares = [
                (name, spent / reading.seconds) for name, spent in reading.inside.most_common()
            ]
            listed = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.1)
            lines.append(f"{cell.job}, {cell.size}, {step} ({reading.seconds:.1f} s): {listed}")
    return "\n".join(lines)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
