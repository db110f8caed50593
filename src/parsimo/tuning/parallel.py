"""The one parallel map. Its results do not depend on ``n_jobs`` or on the joblib backend."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any

from parsimo.errors import InputError
from parsimo.tuning.isolation import Outcome, Work, inside_task, isolated, run_task

type Progress = Callable[[str, int, int], None]

_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


@contextmanager
def progress_to(callback: Progress) -> Iterator[None]:
    """Call ``callback(label, done, total)`` as labelled maps inside this block advance."""
    token = _progress.set(callback)
    try:
        yield
    finally:
        _progress.reset(token)


def parallel_map[Result](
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
    pending = list(tasks)
    if inside_task():
        return [function(task, *shared) for task in pending]

    show = _progress.get()
    outcomes: list[Outcome] = []
    with isolated():
        if show and label:
            show(label, 0, len(pending))
        for outcome in _outcomes(Work(function, pending, shared), n_jobs, thread_safe, n_long):
            outcomes.append(outcome)
            if show and label:
                show(label, len(outcomes), len(pending))
    _warn_again(outcomes, label)
    return [outcome.value for outcome in outcomes]


def thread_map[Result](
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

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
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
    work: Work, n_jobs: int | None, thread_safe: bool, n_long: int | None
) -> Iterator[Outcome]:
    import joblib

    from parsimo.tuning.cluster import on_worker, run_on_cluster
    from parsimo.tuning.crew import Crew

    n_workers = _local_workers(n_jobs)
    backend, n_tasks = joblib.parallel.get_active_backend()[0], len(work.tasks)
    if hasattr(backend, "client") and n_jobs != 1 and not on_worker():
        return run_on_cluster(backend, work)
    if min(n_workers, n_tasks) <= 1:
        return map(work.run, range(n_tasks))
    # joblib ignores a preference once the user has chosen a backend.
    if type(backend) is type(joblib.parallel.get_active_backend(prefer="threads")[0]):
        calls = (joblib.delayed(run_task)(work.function, task, *work.shared) for task in work.tasks)
        return iter(joblib.Parallel(n_workers, return_as="generator")(calls))
    n_cores = joblib.cpu_count()
    n_threads = _thread_count(n_workers, n_cores, n_long or n_tasks) if thread_safe else 1
    return Crew(work, n_threads, min(n_workers, n_cores)).outcomes()


def _thread_count(n_workers: int, n_cores: int, n_long: int) -> int:
    """Add a thread where it spares a last round of one task: five folds on two cores take 2.5.

    The extra thread only shares the cores, so it needs all of them to have been asked for.
    """
    has_straggler = n_long in (n_workers + 1, 2 * n_workers + 1)
    return n_workers + (has_straggler and n_workers == n_cores)
