"""What a second core gains on `evaluate` and `stability`, and the time of a whole job.

Run ``python -m benchmarks.evaluation.speed [--data DIR]`` on an otherwise idle machine. Each time
is wall time in a new process, so it includes starting any workers.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import parsimo as pm
from benchmarks.common.tables import hardware_line, markdown_table


class Case(NamedTuple):
    function: str
    n_samples: int
    n_features: int
    options: dict[str, int]


CASES = [
    Case("evaluate", 300, 70_000, {}),
    Case("evaluate", 100, 500, {"repeats": 30}),
    Case("stability", 300, 25_000, {}),
    Case("stability", 100, 500, {"n_subsamples": 1000}),
]


def time_case(case: Case, n_jobs: int) -> tuple[float, Any]:
    """Return the seconds that a case takes after the model has been fitted, and its result."""
    X = np.random.default_rng(0).normal(size=(case.n_samples, case.n_features))
    y = np.arange(case.n_samples) % 2
    X[:, :20] += 0.5 * y[:, None]
    model, function = pm.IntegrativeLDA().fit(X, y), getattr(pm, case.function)
    start = time.perf_counter()
    result = function(model, X, y, n_jobs=n_jobs, **case.options)
    seconds = time.perf_counter() - start
    for worker in multiprocessing.active_children():  # Or this process waits for them to idle out.
        worker.terminate()
    return seconds, getattr(result, "predictions", result)


def time_command(folder: Path) -> float:
    """Return the seconds of the whole ``classify`` command on the three-block training set."""
    command = [sys.executable, "-m", "parsimo", "classify", "--outcome", "subtype", "--jobs", "2"]
    command += ["--samples", str(folder / "train_labels.csv")]
    for block in ("mrna", "mirna", "protein"):
        command += ["--block", f"{block}={folder / f'train_{block}.csv'}"]
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        subprocess.run([*command, "--out", out], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds tcga_breast")
    data = parser.parse_args().data

    rows = []
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh:
        for case in CASES:
            (one, first), (two, second) = (
                fresh.submit(time_case, case, n).result() for n in (1, 2)
            )
            options = "".join(f", {name}={value}" for name, value in case.options.items())
            name = f"`{case.function}`, {case.n_samples} x {case.n_features:,}{options}"
            rows.append(
                [name, one, two, f"{one / two:.2f}x", "yes" if first.equals(second) else "NO"]
            )
    print(markdown_table(["Job", "One core (s)", "Two cores (s)", "Gain", "Identical"], rows))
    if data:
        seconds = min(time_command(data / "tcga_breast") for _ in range(2))
        print(f"\n`parsimo classify --jobs 2` on tcga_breast, all steps: {seconds:.1f} s")
    print(f"\n{hardware_line()}")


if __name__ == "__main__":
    main()
