"""Worker processes on this machine, which outlast a map and hold its data only during it."""

import gc
import io
import math
import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from parsimo.engine.source import is_mapped
from parsimo.tuning.isolation import Outcome, Work

_IDLE_SECONDS = 300.0
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}

_idle: list[Helper] = []
_lock = threading.Lock()
_held: list[Work] = []  # In a helper's own process.


class Helper:
    """One process. It starts at its first use, and ends once it has been idle for a while."""

    def __init__(self) -> None:
        # Searching the modules for garbage, as they load and ever after, would find none.
        self._executor = ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=gc.disable, env=_ONE_THREAD
        )
        self.last_used = time.monotonic()

    def call(self, function: Any, *arguments: Any) -> Any:
        return self._executor.submit(function, *arguments).result()

    def run(self, positions: list[int]) -> list[Outcome]:
        """Run some tasks of the work that it holds."""
        outcomes: list[Outcome] = self.call(_run_held, positions)
        return outcomes

    def kill(self) -> None:
        self._executor.shutdown(wait=False, kill_workers=True)


def are_running() -> bool:
    """Tell whether a helper would be ready at once."""
    with _lock:
        return any(time.monotonic() - helper.last_used < _IDLE_SECONDS for helper in _idle)


def size_of(work: Work) -> float:
    """Count the bytes that a helper would be sent, or return infinity if they cannot be."""
    buffers: list[pickle.PickleBuffer] = []
    with io.BytesIO() as stream:
        try:
            _Pickler(stream, 5, buffers.append).dump(work)
        except Exception:
            return math.inf
        return stream.tell() + sum(memoryview(buffer).nbytes for buffer in buffers)


@contextmanager
def helper_holding(packed: bytes, lent: list[Helper]) -> Iterator[Helper]:
    """Lend a helper once it has the work. Until it is back, it is listed in ``lent``."""
    with _lock:
        helper = _idle.pop() if _idle else Helper()
    lent.append(helper)
    try:
        helper.call(_hold, packed)
        yield helper
        helper.call(_hold, None)
    except BaseException:
        helper.kill()
        raise
    finally:
        lent.remove(helper)
    helper.last_used = time.monotonic()
    with _lock:
        _idle.append(helper)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and is_mapped(value):
            raise pickle.PicklingError("A memory map may be too large to copy.")
        return super().reducer_override(value)


def _hold(packed: bytes | None) -> None:
    _held[:] = [] if packed is None else [pickle.loads(packed)]
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def _run_held(positions: list[int]) -> list[Outcome]:
    return [_held[0].run(position) for position in positions]
