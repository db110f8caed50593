"""Call functions of the benchmarks in a peer's own Python environment."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any, Self

from benchmarks.common.environments import one_thread, peer_python


class PythonPeer:
    """A one-thread process in the environment `name` (ours if None) that stays warm between calls.

    The function must come from a module that the peer's environment can import (so neither
    `__main__` nor one that imports parsimo), and should time itself with `cpu_time`::

        with PythonPeer("adelie") as adelie:
            seconds, coefs = adelie.call(peers.fit_adelie, X, y)
    """

    def __init__(self, name: str | None) -> None:
        self._python = peer_python(name) if name else sys.executable
        self._process: subprocess.Popen[bytes] | None = None

    def call[Result](
        self, function: Callable[..., Result], *args: Any, cpu_limit: float = 0.0
    ) -> Result:
        """Return `function(*args)`. Raise TimeoutError after `cpu_limit` seconds, if not 0."""
        if self._process is None:
            command, pipe = [self._python, "-m", __name__], subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=one_thread())
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        pickle.dump((function, args, cpu_limit), process.stdin, protocol=4)
        process.stdin.flush()
        try:
            return pickle.load(process.stdout)
        except EOFError:
            self.close()
            if process.returncode == -signal.SIGPROF:
                raise TimeoutError(f"over {cpu_limit} CPU seconds") from None
            raise RuntimeError("The peer failed; its message is above.") from None

    def close(self) -> None:
        """End the process. A later call starts a new one."""
        if self._process is not None:
            self._process.communicate()
            self._process = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a peer prints must not land among the answers.
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        function, args, cpu_limit = pickle.load(requests)
        signal.setitimer(signal.ITIMER_PROF, cpu_limit)  # Ends the process, even in compiled code.
        result = function(*args)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(result, answers, protocol=4)
        answers.flush()


if __name__ == "__main__":
    _serve()
