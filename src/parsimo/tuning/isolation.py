"""What makes a task behave alike wherever it runs: one BLAS thread, and its warnings kept."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from parsimo.engine.threads import SharedContext, one_thread
from parsimo.errors import ParsimoWarning

_task = threading.local()


class Outcome(NamedTuple):
    """A task's return value, with the category and text of each warning that it raised."""

    value: Any
    warnings: list[tuple[type[Warning], str]]


def inside_task() -> bool:
    """Tell whether this thread is running a task."""
    return getattr(_task, "warnings", None) is not None


@dataclass(frozen=True)
class Work:
    """A map's function and data."""

    function: Callable[..., Any]
    tasks: list[Any]
    shared: tuple[Any, ...]

    def run(self, position: int) -> Outcome:
        return run_task(self.function, self.tasks[position], *self.shared)


def run_task(function: Callable[..., Any], task: Any, *shared: Any) -> Outcome:
    """Call ``function(task, *shared)`` in isolation."""
    with isolated():
        _task.warnings = []
        try:
            return Outcome(function(task, *shared), _task.warnings)
        finally:
            _task.warnings = None


@contextmanager
def muted(category: type[Warning] = ParsimoWarning) -> Iterator[None]:
    """Drop a block's warnings of one kind. Unlike ``catch_warnings``, it is safe in a task."""
    if not inside_task():
        with warnings.catch_warnings(action="ignore", category=category):
            yield
        return
    start = len(_task.warnings)
    try:
        yield
    finally:
        _task.warnings[start:] = [
            w for w in _task.warnings[start:] if not issubclass(w[0], category)
        ]


@contextmanager
def _isolation() -> Iterator[None]:
    """Hold BLAS to one thread, and route each warning to the task that raised it."""
    with one_thread(), warnings.catch_warnings(action="always"):
        warnings.showwarning = _recorder(warnings.showwarning)
        yield


# Warning hooks belong to the process, and a worker may run tasks on several threads.
isolated = SharedContext(_isolation)


def _recorder(show: Callable[..., None]) -> Callable[..., None]:
    def record(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if inside_task():
            _task.warnings.append((category, str(message)))
        else:
            show(message, category, *place)

    return record
