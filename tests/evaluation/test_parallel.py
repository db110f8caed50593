import os
import threading
import time
import warnings
from contextlib import nullcontext

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from parsimo.errors import InputError, ParsimoWarning
from parsimo.tuning import parallel
from parsimo.tuning.isolation import muted
from parsimo.tuning.parallel import parallel_map, progress_to


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
def test_every_backend_gives_the_loop_s_values_and_each_warning_once(backend):
    def task(seed, X):
        warnings.warn(f"{seed} is {'odd' if seed % 2 else 'even'}.", ParsimoWarning, stacklevel=1)
        return X @ np.random.default_rng(seed).normal(size=X.shape[1])

    X = np.random.default_rng(0).normal(size=(30, 20))
    with joblib.parallel_config(backend=backend), pytest.warns(ParsimoWarning) as caught:
        values = parallel_map(task, range(6), X, n_jobs=2, label="Draws")

    expected = [X @ np.random.default_rng(seed).normal(size=20) for seed in range(6)]
    np.testing.assert_array_equal(values, expected)
    assert [str(warning.message) for warning in caught] == [
        "Draws, in 3 of its fits: 0 is even.",
        "Draws, in 3 of its fits: 1 is odd.",
    ]


def test_muting_one_task_leaves_the_other_thread_s_warning():
    barrier = threading.Barrier(2, timeout=60)

    def task(quiet):
        with muted() if quiet else nullcontext():
            barrier.wait()
            warnings.warn(f"quiet: {quiet}", ParsimoWarning, stacklevel=1)
            barrier.wait()

    with pytest.warns(ParsimoWarning) as caught:
        parallel_map(task, [True, False], n_jobs=2)
    assert [str(warning.message) for warning in caught] == ["quiet: False"]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_tasks_see_one_blas_thread_and_the_caller_s_settings_come_back(n_jobs):
    parallel_map(abs, [1])
    with threadpool_limits(2):
        before = blas_threads(), list(warnings.filters), warnings.showwarning
        assert parallel_map(lambda _: blas_threads(), range(3), n_jobs=n_jobs) == [{1}] * 3
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda k: 1 / k, [0], n_jobs=n_jobs)
        assert (blas_threads(), warnings.filters, warnings.showwarning) == before


def test_small_jobs_start_no_process():
    assert set(parallel_map(lambda _: os.getpid(), range(8), n_jobs=2)) == {os.getpid()}


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_work_that_leaves_cores_idle_moves_to_processes_in_order(monkeypatch):
    monkeypatch.setattr(parallel, "_STARTUP_SECONDS", 0.0)
    monkeypatch.setattr(parallel, "_HANDOVER_SECONDS", 0.0)
    found = parallel_map(lambda k: (time.sleep(0.01), k, os.getpid()), range(20), n_jobs=2)
    assert [k for _, k, _ in found] == list(range(20))
    assert found[0][2] == os.getpid() != found[-1][2]


def test_code_that_is_not_thread_safe_stays_off_threads():
    found = parallel_map(lambda _: threading.get_ident(), range(4), n_jobs=2, thread_safe=False)
    assert set(found) == {threading.get_ident()}


def test_nested_maps_are_serial_and_only_the_outer_one_shows_progress():
    def outer(_):
        inner = parallel_map(lambda _: threading.get_ident(), range(3), n_jobs=2, label="inner")
        return set(inner) == {threading.get_ident()}

    seen = []
    with progress_to(lambda *step: seen.append(step)):
        assert parallel_map(outer, range(2), n_jobs=2, label="outer") == [True, True]
    assert seen == [("outer", 0, 2), ("outer", 1, 2), ("outer", 2, 2)]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "two"])
def test_bad_n_jobs_is_refused(n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        parallel_map(abs, [1], n_jobs=n_jobs)
