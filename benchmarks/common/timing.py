"""CPU time and peak memory, which depend less on the machine's other work than wall time does."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


def cpu_time(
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


def process_usage(command: Sequence[Any], **options: Any) -> Usage:
    """Run a command to its end, without its standard output. `options` go to `Popen`."""
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)
