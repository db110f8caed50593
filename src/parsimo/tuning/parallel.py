"""The one parallel map. Its results do not depend on ``n_jobs`` or on the joblib backend."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, TypeVar

from parsimo.errors import InputError
from parsimo.tuning.isolation import Outcome, inside_task, isolated, run_task

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]

# About what a worker process takes to start, import the package and load its kernels.
_STARTUP_SECONDS = 2.0

_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def progress_to(callback: Progress) -> Iterator[None]:
    """Call ``callback(label, done, total)`` as labelled maps inside this block advance."""
    token = _progress.set(callback)
    try:
        yield
    finally:
        _progress.reset(token)


def parallel_map(
    function: Callable[..., Result],
    tasks: Iterable[Any],
    *shared: Any,
    n_jobs: int | None = None,
    label: str | None = None,
) -> list[Result]:
    """Return ``[function(task, *shared) for task in tasks]``, in parallel where that gains.

    Every task runs with one BLAS thread, here or in a worker, so rounding is the same in both.
    The tasks' warnings are raised again in the caller, once each. A map inside a task is serial.

    Parameters
    ----------
    function : callable
        Must leave its arguments unchanged, and draw random numbers only from a seed in its task.
    tasks : iterable
        Small descriptions of the work, such as folds or seeds. Put the longest first.
    *shared
        The data. It goes to each worker once, and may arrive read-only.
    n_jobs : int, optional
        As in joblib: ``None`` is 1 unless a ``joblib.parallel_config`` says otherwise, and -1 is
        every core.
    label : str, optional
        What a progress display calls this work. Without it, none is shown.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    pending = list(tasks)
    if inside_task():
        return [function(task, *shared) for task in pending]

    show = _progress.get()
    outcomes: list[Outcome] = []
    with isolated():
        if show and label:
            show(label, 0, len(pending))
        for outcome in _outcomes(function, pending, shared, n_jobs):
            outcomes.append(outcome)
            if show and label:
                show(label, len(outcomes), len(pending))
    for category, text in dict.fromkeys(w for outcome in outcomes for w in outcome.warnings):
        warnings.warn(text, category, stacklevel=2)
    return [outcome.value for outcome in outcomes]


def _outcomes(
    function: Callable[..., Any], tasks: list[Any], shared: tuple[Any, ...], n_jobs: int | None
) -> Iterator[Outcome]:
    import joblib

    n_workers = joblib.effective_n_jobs(n_jobs)
    started = time.perf_counter()
    for done, task in enumerate(tasks):
        left = len(tasks) - done
        remaining = (time.perf_counter() - started) / max(done, 1) * left
        if remaining * (1 - 1 / min(n_workers, left)) > _STARTUP_SECONDS:
            calls = (joblib.delayed(run_task)(function, task, *shared) for task in tasks[done:])
            yield from joblib.Parallel(n_jobs, return_as="generator")(calls)
            return
        yield run_task(function, task, *shared)
