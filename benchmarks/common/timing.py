"""CPU time and peak memory, which depend less on the machine's other work than wall time does."""

import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_LAUNCH = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status)
"""


def cpu_time[Result](
    job: Callable[[], Result], repeats: int = 5, budget: float = 2.0
) -> tuple[float, Result]:
    """Return the least CPU seconds that `job` takes, and its result.

    It runs `repeats` times, or until the runs have taken `budget` seconds together. A slow job thus
    runs once: warm it up on a small input first if it compiles or imports anything.
    """
    seconds: list[float] = []
    while not seconds or (len(seconds) < repeats and sum(seconds) < budget):
        start = time.process_time()
        result = job()
        seconds.append(time.process_time() - start)
    return min(seconds), result


class Usage(NamedTuple):
    """What a whole process used, start-up included."""

    seconds: float
    peak_bytes: int


def peak_bytes(job: Callable[[], object]) -> int:
    """Return the most memory that Python and NumPy held for `job` at any one time."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def process_usage(command: Sequence[Any], **options: Any) -> Usage:
    """Run a command to its end, without its standard output. `options` go to `subprocess.run`."""
    # A child's peak memory starts from its parent's, so a small process stands in between.
    launcher = [sys.executable, "-I", "-S", "-c", _LAUNCH, *map(str, command)]
    done = subprocess.run(launcher, stdout=subprocess.PIPE, check=True, **options)
    seconds, peak = done.stdout.split()
    return Usage(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024))
