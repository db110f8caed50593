"""What a second core gains on `evaluate` and `stability`, and the time of a whole job.

Run ``python -m benchmarks.evaluation.speed [--data DIR]`` on an otherwise idle machine. Each time
is the least wall time of some rounds, in new processes, so a first call includes starting any
helper. The ceiling is what the machine gains on two unrelated one-core runs side by side.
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
    Case("evaluate", "classify", 300, 40_000, {}),
    Case("evaluate", "survival", 3_000, 20_000, {}),
    Case("evaluate", "regress", 1_000, 15_000, {}),
    Case("evaluate", "classify", 100, 500, {"repeats": 8}),
    Case("stability", "classify", 300, 60_000, {}),
    Case("stability", "survival", 1_500, 20_000, {}),
    Case("stability", "associate", 2_000, 10_000, {}),
    Case("stability", "subgroups", 6_000, 1_000, {}),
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


def compare(case: Case, n_rounds: int) -> list[Any]:
    """Return a case's row of the table."""
    rounds, is_identical = [], True
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, spawn, max_tasks_per_child=1) as fresh:
        for _ in range(n_rounds):
            one, serial = fresh.submit(time_case, case, 1).result()
            two, shared = fresh.submit(time_case, case, 2).result()
            abreast = [seconds for seconds, _ in fresh.map(time_case, [case, case], [1, 1])]
            rounds.append([*one, *two, np.mean(abreast) / 2])
            is_identical &= serial.equals(shared)
    alone, *others = np.min(rounds, axis=0)
    options = "".join(f", {name}={value}" for name, value in case.options.items())
    shape = f"{case.n_samples:,} x {case.n_features:,}{options}"
    gains = [f"{alone / seconds:.2f}x" for seconds in others]
    return [f"`{case.function}`", case.job, shape, alone, *gains, "yes" if is_identical else "NO"]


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
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()

    header = ["Function", "Job", "n x p", "One core (s)", "Gain from two", "At a second call"]
    rows = [compare(case, arguments.rounds) for case in CASES]
    print(markdown_table([*header, "Ceiling", "Identical"], rows))
    if arguments.data:
        seconds = min(time_command(arguments.data / "tcga_breast") for _ in range(2))
        print(f"\n`parsimo classify --jobs 2` on tcga_breast, all steps: {seconds:.1f} s")
    print(f"\n{hardware_line()}")


if __name__ == "__main__":
    main()
