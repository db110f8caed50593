"""Time and memory of a default fit as the data grow, and of a PLINK file under a memory cap.

python -m benchmarks.associate.scale [growth] [cap]
"""

import resource
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import psutil

import parsimo as pm
from benchmarks.common.environments import one_thread
from benchmarks.common.python_peer import PythonPeer
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import cpu_time, process_usage
from parsimo.datasets.associate import write_plink

SIZES = [(1000, 10_000), (10_000, 10_000), (1000, 100_000), (1000, 1_000_000)]
CAP, CAPPED_SHAPE = 600 * 10**6, (6000, 200_000, 20)
MB = 1e6


def fit_once(n, p):
    """In a fresh process, return the CPU seconds, the peak memory beyond the base, and the test."""
    small = pm.datasets.make_association(300, 100, 20)
    pm.MultiTaskSCCA("diagnosis").fit(small.X, small.y)
    base = psutil.Process().memory_info().rss
    cohort = pm.datasets.make_association(n, p, 300)
    seconds, model = cpu_time(lambda: pm.MultiTaskSCCA("diagnosis").fit(cohort.X, cohort.y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return seconds, (peak - base) / MB, base / MB, model.test_["correlation"].mean()


def write_and_fit(folder):
    """Write the files, and save the fit to the calls in memory."""
    cohort = pm.datasets.make_association(*CAPPED_SHAPE)
    write_plink(cohort.X, folder / "calls.bed")
    cohort.y.to_parquet(folder / "people.parquet")
    pm.MultiTaskSCCA("diagnosis", n_permutations=0).fit(cohort.X, cohort.y).save(folder / "whole")


def in_fresh_process(name, *arguments):
    with PythonPeer(None) as process:
        return process.call(getattr(import_module(__spec__.name), name), *arguments)


def growth():
    rows = [[f"{n:,}", f"{p:,}", n * p / MB, *in_fresh_process("fit_once", n, p)] for n, p in SIZES]
    header = ["People", "SNPs", "int8 MB", "CPU s", "Peak MB beyond the base", "Base MB"]
    return markdown_table([*header, "Correlation in the held-out third"], rows)


def cap():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_fresh_process("write_and_fit", folder)
        files = ["--samples", folder / "people.parquet", "--block", f"snps={folder / 'calls.bed'}"]
        options = ["--diagnosis", "diagnosis", "--no-evaluate", "--out", folder / "out"]
        usage = process_usage(
            [Path(sys.executable).with_name("parsimo"), "associate", *files, *options],
            env=one_thread(),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        )
        whole, streamed = pm.load(folder / "whole"), pm.load(folder / "out" / "model.parsimo")
    n, p, _ = CAPPED_SHAPE
    difference = np.abs(whole.x_weights_ - streamed.x_weights_).max()
    row = [
        f"{n:,}",
        f"{p:,}",
        n * p / MB,
        CAP / MB,
        usage.peak_bytes / MB,
        usage.seconds,
        difference,
    ]
    header = ["People", "SNPs", "int8 MB", "Cap MB", "Peak MB", "CPU s"]
    return markdown_table([*header, "Largest difference from the fit in memory"], [row])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("growth", "cap"):
        print({"growth": growth, "cap": cap}[part](), end="\n\n", flush=True)
    print(hardware_line())
