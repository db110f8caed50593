"""What a second core gains on `evaluate` and `stability`, and the time of a whole job.

Run ``python -m benchmarks.evaluation.speed [--data DIR]`` on an otherwise idle machine. Each time
is wall time in a new process, so a first call includes starting any helper.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import parsimo as pm
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.product.studies import JOBS


class Case(NamedTuple):
    function: str
    job: str
    n_samples: int
    n_features: int
    options: dict[str, int]


CASES = [
    Case("evaluate", "classify", 300, 25_000, {}),
    Case("evaluate", "survival", 2_000, 20_000, {}),
    Case("evaluate", "regress", 1_000, 10_000, {}),
    Case("evaluate", "classify", 100, 500, {"repeats": 5}),
    Case("stability", "classify", 300, 40_000, {}),
    Case("stability", "survival", 1_500, 20_000, {}),
    Case("stability", "associate", 2_000, 10_000, {}),
    Case("stability", "subgroups", 4_000, 1_000, {}),
    Case("stability", "classify", 100, 500, {"n_subsamples": 1500}),
]


def time_case(case: Case, n_jobs: int) -> tuple[list[float], Any]:
    """Return the seconds of a first call and, with two cores, of a second; and the result."""
    warnings.simplefilter("ignore", pm.ParsimoWarning)
    study = JOBS[case.job][0](np.random.default_rng(0), case.n_samples, case.n_features)
    model, function = study.estimator.fit(study.X, study.y), getattr(pm, case.function)
    seconds = []
    for _ in range(n_jobs):
        start = time.perf_counter()
        result = function(model, study.X, study.y, n_jobs=n_jobs, **case.options)
        seconds.append(time.perf_counter() - start)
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
            ((one,), serial), ((two, again), shared) = (
                fresh.submit(time_case, case, n).result() for n in (1, 2)
            )
            options = "".join(f", {name}={value}" for name, value in case.options.items())
            shape = f"{case.n_samples:,} x {case.n_features:,}{options}"
            gains = f"{one / two:.2f}x", f"{one / again:.2f}x"
            same = "yes" if serial.equals(shared) else "NO"
            rows.append([f"`{case.function}`", case.job, shape, one, *gains, same])
    header = ["Function", "Job", "n x p", "One core (s)", "Gain from two", "At a second call"]
    print(markdown_table([*header, "Identical"], rows))
    if data:
        seconds = min(time_command(data / "tcga_breast") for _ in range(2))
        print(f"\n`parsimo classify --jobs 2` on tcga_breast, all steps: {seconds:.1f} s")
    print(f"\n{hardware_line()}")


if __name__ == "__main__":
    main()
