"""Time a step, take its peak of memory, and sample where the time goes. Needs Linux and glibc."""

import ctypes
import gc
import re
import resource
import signal
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

_INTERVAL = 0.004
_SOLVER = "the solver"
_PLUMBING = ("parsimo.tuning.", "parsimo.assess.wrappers")  # On every stack, so they say nothing.


class Reading(NamedTuple):
    """What one step cost."""

    seconds: float
    extra_bytes: int  # The peak of resident memory, over its level before the step.
    inside: Counter[str]  # Seconds within each of parsimo's functions, callees included.

    @property
    def solver_share(self) -> float:
        return self.inside[_SOLVER] / self.seconds


def measure(step: Callable[[], Any]) -> tuple[Reading, Any]:
    """Run a step once and return its reading and its result."""
    inside: Counter[str] = Counter()

    # A signal waits for compiled code to return, so a sample covers all the time since the last.
    def sample(_: int, frame: FrameType | None) -> None:
        nonlocal last
        elapsed = _clock() - last
        last += elapsed
        inside.update(dict.fromkeys(_places(frame), elapsed))

    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or the step could reuse freed pages unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Lowers the recorded peak to the present level.
    before = _peak_bytes()
    signal.signal(signal.SIGPROF, sample)
    start = last = _clock()
    signal.setitimer(signal.ITIMER_PROF, _INTERVAL, _INTERVAL)
    try:
        result = step()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return Reading(_clock() - start, _peak_bytes() - before, inside), result


def _clock() -> float:
    # While a profiling timer runs, `time.process_time` moves only at the kernel's ticks.
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def _places(frame: FrameType | None) -> set[str]:
    places = set()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        named = not frame.f_code.co_name.startswith("<")
        if named and module.startswith("parsimo.") and not module.startswith(_PLUMBING):
            places.add(f"{module.removeprefix('parsimo.')}.{frame.f_code.co_name}")
        if module.startswith("parsimo.engine."):
            places.add(_SOLVER)
        frame = frame.f_back
    return places


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
