"""Refusing work that cannot fit in memory, before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

from parsimo.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_memory() -> int:
    """Bytes that this process may still take, given the machine, ``ulimit -v`` and a container."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            room.append(limit - used.vms)
    with suppress(OSError, ValueError):  # No container, or the word "max".
        room.append(int(_CONTAINER_LIMIT.read_text()) - used.rss)
    return max(min(room), 0)


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise an ``InputError`` if ``what`` needs more memory than there is."""
    room = available_memory()
    if n_bytes > room:
        raise InputError(
            f"{what} needs at least {n_bytes / 1e9:.2f} GB of memory, and "
            f"{room / 1e9:.2f} GB is free. {way_out}"
        )
