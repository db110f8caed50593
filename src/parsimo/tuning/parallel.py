"""The one parallel map. Its results do not depend on ``n_jobs`` or on the joblib backend."""

import math
import re
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
# What it takes to hand work to running ones, and how long joblib keeps them when idle.
_HANDOVER_SECONDS = 0.3
_IDLE_SECONDS = 300.0

_last_used: dict[int, float] = {}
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
    thread_safe: bool = True,
    n_long: int | None = None,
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
    thread_safe : bool, default=True
        Whether tasks may run side by side in this process. Pass False if they call code that
        keeps global state, as some other libraries' estimators do.
    n_long : int, optional
        How many of the first tasks take most of the time; by default all.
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
        for outcome in _outcomes(function, pending, shared, n_jobs, thread_safe, n_long):
            outcomes.append(outcome)
            if show and label:
                show(label, len(outcomes), len(pending))
    _warn_again(outcomes, label)
    return [outcome.value for outcome in outcomes]


def thread_map(
    function: Callable[[Any], Result], tasks: Iterable[Any], n_jobs: int | None
) -> list[Result]:
    """Map over tasks that change objects of this process, and that spend their time in kernels."""
    import joblib

    n_threads = 1 if inside_task() else min(_local_workers(n_jobs), joblib.cpu_count())
    if n_threads == 1:
        return list(map(function, tasks))
    with ThreadPoolExecutor(n_threads) as threads:
        return list(threads.map(function, tasks))


def _local_workers(n_jobs: int | None) -> int:
    import joblib

    backend, configured = joblib.parallel.get_active_backend()
    return 1 if hasattr(backend, "client") else joblib.effective_n_jobs(n_jobs or configured or 1)


def _warn_again(outcomes: list[Outcome], label: str | None) -> None:
    """Raise the first of each set of warnings that differ only in their figures."""
    alike: dict[tuple[type[Warning], str], dict[int, str]] = {}
    for position, outcome in enumerate(outcomes):
        for category, text in outcome.warnings:
            kind = (category, re.sub(r"(?<!\S)\d[\d.,]*", "", text))
            alike.setdefault(kind, {}).setdefault(position, text)
    for (category, _), texts in alike.items():
        where = f"{label}, in {len(texts)} of its fits: " if label else ""
        warnings.warn(where + next(iter(texts.values())), category, stacklevel=3)


def _outcomes(
    function: Callable[..., Any],
    tasks: list[Any],
    shared: tuple[Any, ...],
    n_jobs: int | None,
    thread_safe: bool,
    n_long: int | None,
) -> Iterator[Outcome]:
    """Start on threads, which cost nothing, and move to processes if that would finish sooner."""
    import joblib

    from parsimo.tuning.cluster import on_worker, run_on_cluster

    backend, configured = joblib.parallel.get_active_backend()
    is_dask = hasattr(backend, "client")
    if is_dask and n_jobs != 1 and not on_worker():
        yield from run_on_cluster(backend, function, tasks, shared)
        return
    n_workers = 1 if is_dask else joblib.effective_n_jobs(n_jobs or configured or 1)
    if min(n_workers, len(tasks)) <= 1:
        yield from (run_task(function, task, *shared) for task in tasks)
        return

    calls = deque(joblib.delayed(run_task)(function, task, *shared) for task in tasks)
    n_cores = joblib.cpu_count()
    n_threads = _thread_count(n_workers, n_cores, n_long or len(tasks)) if thread_safe else 1
    options = {"return_as": "generator", "batch_size": 1, "pre_dispatch": "n_jobs"}
    early_calls = _until_processes_pay(calls, n_threads, min(n_workers, n_cores))
    yield from joblib.Parallel(n_threads, prefer="threads", **options)(early_calls)
    if calls:
        yield from joblib.Parallel(n_workers, return_as="generator")(calls)
        _last_used[min(n_workers, n_cores)] = time.monotonic()


def _thread_count(n_workers: int, n_cores: int, n_long: int) -> int:
    """Add a thread where it spares a last round of one task: five folds on two cores take 2.5.

    The extra thread only shares the cores, so it needs all of them to have been asked for.
    """
    has_straggler = n_long in (n_workers + 1, 2 * n_workers + 1)
    return n_workers + (has_straggler and n_workers == n_cores)


def _until_processes_pay(calls: deque[Any], n_threads: int, n_cores: int) -> Iterator[Any]:
    """Hand out calls while the cores that threads leave idle would not repay starting processes."""
    started, cpu_started, n_calls = time.monotonic(), time.process_time(), len(calls)
    are_running = started - _last_used.get(n_cores, -math.inf) < _IDLE_SECONDS
    startup = _HANDOVER_SECONDS if are_running else _STARTUP_SECONDS
    while calls:
        n_done, elapsed = n_calls - len(calls) - n_threads + 1, time.monotonic() - started
        if n_done > 0 and elapsed > _HANDOVER_SECONDS:
            busy = (time.process_time() - cpu_started) / elapsed
            remaining = elapsed / n_done * len(calls)
            if remaining * (1 - busy / min(n_cores, len(calls))) > startup:
                return
        yield calls.popleft()
