"""Sharing a map among this machine's cores: by threads, and by processes if cores stay idle.

This process never stops to wait for another to start, and it takes back whatever another fails to
do. So processes can only speed a map up, and a task's error is raised as it would be in a loop.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from functools import cached_property

import cloudpickle

from parsimo.tuning import helpers
from parsimo.tuning.isolation import Outcome, Work

# The wall time lost while helpers import the package and load its kernels, or to running ones.
_STARTUP_SECONDS, _HANDOVER_SECONDS = 1.2, 0.1
_BYTES_PER_SECOND = 2e8
_CONTENTION = 0.06  # The share of busy threads' time that goes on handing over Python's lock.
_MOST_BYTES = 100 * 2**20  # Threads serve larger data well, and hold no further copy of them.
_BATCH_SECONDS = 0.1  # Of work sent to a helper at once.


class Crew:
    """Runs work on ``n_threads`` threads, or on one beside helpers for the rest of ``n_cores``."""

    def __init__(self, work: Work, n_threads: int, n_cores: int) -> None:
        self._work, self._n_threads, self._n_cores = work, n_threads, n_cores
        self._most_bytes = _MOST_BYTES if n_threads > 1 else math.inf
        self._pending = deque(range(len(work.tasks)))
        self._futures: list[Future[Outcome]] = [Future() for _ in work.tasks]
        self._change = threading.Condition()
        self._is_over = self._has_helpers = False
        self._lent: list[helpers.Helper] = []
        self._started, self._cpu_started = time.monotonic(), time.process_time()

    def outcomes(self) -> Iterator[Outcome]:
        """Yield each task's outcome, in order."""
        threads = [_start(self._work_here, number) for number in range(self._n_threads)]
        try:
            for future in self._futures:
                while True:
                    if not self._has_helpers and self._helpers_pay():
                        self._call_helpers()
                    if wait([future], _HANDOVER_SECONDS).done:
                        break
                yield future.result()
        except BaseException as error:
            self._end()
            for helper in list(self._lent):
                helper.kill()
            # A task left running would outlive the settings that isolate it. Ctrl-C cannot wait.
            for thread in threads if isinstance(error, Exception) else ():
                thread.join()
            raise
        self._end()

    def _end(self) -> None:
        with self._change:
            self._is_over = True
            self._change.notify_all()

    def _helpers_pay(self) -> bool:
        """Tell whether the time that the threads lose to each other would repay helpers."""
        elapsed, n_pending = time.monotonic() - self._started, len(self._pending)
        if elapsed <= _HANDOVER_SECONDS or n_pending < self._n_threads:
            return False
        n_begun, are_running = len(self._futures) - n_pending, helpers.are_running()
        # A task's stages differ in what they leave idle, so a start must rest on whole ones.
        if n_begun < 2 * self._n_threads and not are_running:
            return False
        busy = (time.process_time() - self._cpu_started) / elapsed
        lost_share = 1 - (1 - _CONTENTION) * busy / self._n_cores
        gain = lost_share * elapsed * n_pending / max(n_begun - self._n_threads / 2, 1)
        cost = _HANDOVER_SECONDS if are_running else _STARTUP_SECONDS
        return gain > cost and gain > cost + self._sending_seconds

    @cached_property
    def _sending_seconds(self) -> float:
        size = helpers.size_of(self._work)
        if size > self._most_bytes:
            return math.inf
        return size * (self._n_cores - 1) / _BYTES_PER_SECOND

    def _call_helpers(self) -> None:
        self._has_helpers, self._n_threads = True, 1
        packed = cloudpickle.dumps(self._work)
        for _ in range(min(self._n_cores - 1, len(self._pending))):
            _start(self._feed_helper, packed)

    def _work_here(self, number: int) -> None:
        while number < self._n_threads:
            with self._change:
                self._change.wait_for(lambda: self._pending or self._is_over)
                if self._is_over:
                    return
                position = self._pending.popleft()
            try:
                self._futures[position].set_result(self._work.run(position))
            except BaseException as error:
                self._futures[position].set_exception(error)
            if number >= self._n_cores:  # Its one task has evened out the rounds.
                return

    def _feed_helper(self, packed: bytes) -> None:
        batch: list[int] = []
        try:
            with helpers.helper_holding(packed, self._lent) as helper:
                size = 1
                while batch := self._take(size):
                    started = time.monotonic()
                    for position, outcome in zip(batch, helper.run(batch), strict=True):
                        self._futures[position].set_result(outcome)
                    size = int(len(batch) * _BATCH_SECONDS / (time.monotonic() - started + 1e-3))
        except BaseException:
            with self._change:
                self._pending.extendleft(reversed(batch))
                self._change.notify_all()

    def _take(self, size: int) -> list[int]:
        """Take a batch, but never so much of the rest that the others would stand idle."""
        with self._change:
            size = max(1, min(size, len(self._pending) // (2 * self._n_cores)))
            count = 0 if self._is_over else min(size, len(self._pending))
            return [self._pending.popleft() for _ in range(count)]


def _start(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
