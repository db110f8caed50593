"""Keeping BLAS to one thread: the products here are too short to share, and folds use the cores."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded for its threads to be limited.
from threadpoolctl import ThreadpoolController


class SharedContext:
    """A setting of the whole process: the first thread in makes it, the last one out undoes it."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make, self._lock, self._stack = make, threading.Lock(), ExitStack()
        self._n_inside = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._n_inside == 0:
                self._stack.enter_context(self._make())
            self._n_inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_inside -= 1
                if self._n_inside == 0:
                    self._stack.close()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


one_thread = SharedContext(lambda: _controller().limit(limits=1))
