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
from parsimo.tuning import crew, helpers
from parsimo.tuning.isolation import Work, muted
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


@pytest.fixture
def with_helper(monkeypatch, tmp_path):
    """Map with a helper, which does ``abroad`` in each task. Later ones here wait for it."""
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(crew, "_STARTUP_SECONDS", 0.0)
    home, flag = os.getpid(), tmp_path / "begun"

    def task(k, abroad, data):
        if os.getpid() != home:
            flag.touch()
            abroad()
        for _ in range(6000 * (k > 4)):
            if flag.exists():
                break
            time.sleep(0.01)
        return k, os.getpid(), data.setdefault(os.getpid(), k)

    return lambda abroad: parallel_map(task, range(40), abroad, {}, n_jobs=2)


def test_work_that_leaves_cores_idle_is_shared_with_a_process_in_order(with_helper):
    found = with_helper(lambda: None)
    assert [k for k, _, _ in found] == list(range(40))
    assert len({pid for _, pid, _ in found}) == 2
    assert len({(pid, first) for _, pid, first in found}) == 2, "The data were sent again."


@pytest.mark.parametrize("abroad", [lambda: os._exit(1), lambda: 1 / 0], ids=["death", "error"])
def test_what_a_process_fails_to_do_is_done_here(with_helper, abroad):
    assert [found[:2] for found in with_helper(abroad)] == [(k, os.getpid()) for k in range(40)]


def test_a_process_s_warnings_come_back(with_helper):
    with pytest.warns(ParsimoWarning, match="from afar"):
        with_helper(lambda: warnings.warn("from afar", ParsimoWarning, stacklevel=1))


def test_a_memory_map_is_never_copied_to_a_process(tmp_path):
    mapped = np.memmap(tmp_path / "calls", np.int8, "w+", shape=(4, 4))
    assert helpers.size_of(Work(len, [0], ({"X": mapped},))) == np.inf
    assert 8000 < helpers.size_of(Work(len, [0], ({"X": np.zeros(1000)},))) < 9000


def test_an_error_on_a_thread_ends_the_map_and_leaves_no_task_running():
    running = []

    def task(k):
        running.append(k)
        time.sleep(0.02)
        running.remove(k)
        return 1 / k

    with pytest.raises(ZeroDivisionError):
        parallel_map(task, range(8), n_jobs=2)
    assert not running


def test_code_that_is_not_thread_safe_never_shares_a_process():
    def task(_):
        time.sleep(0.005)
        return os.getpid(), threading.get_ident()

    found = set(parallel_map(task, range(6), n_jobs=2, thread_safe=False))
    assert len(found) == len({pid for pid, _ in found})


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
