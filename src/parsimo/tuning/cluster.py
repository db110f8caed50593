"""Running the parallel map on a Dask cluster."""

import pickle
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import cloudpickle
import joblib

from parsimo.errors import InputError
from parsimo.tuning.isolation import Outcome, Work

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 30


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send the folds and resamples of this block to the Dask scheduler at ``address``.

    With None, nothing changes.
    """
    if address is None:
        yield
        return
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError as error:
        raise InputError(
            "A cluster needs Dask, which is not installed. Run: pip install 'parsimo[dask]'"
        ) from error
    try:
        get_address_host_port(address)  # A client of a malformed address hangs as it closes.
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://HOST:8786, or leave it out to run locally."
        ) from error
    with client, joblib.parallel_config(backend="dask", client=client):
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The Dask scheduler at {address} has had no worker for {_WORKER_SECONDS} "
                f"seconds. Start one with `dask worker {address}`."
            ) from error
        yield


def run_on_cluster(backend: Any, work: Work) -> Iterator[Outcome]:
    """Yield the tasks' outcomes in order, from the client of joblib's Dask backend.

    joblib itself would scatter the data, and scattered data die with their worker. Here they are
    the result of a task, which the scheduler can run again; each worker fetches them once.
    """
    from distributed import KilledWorker

    client, options = backend.client, {**backend.submit_kwargs, "pure": False}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = client.submit(pickle.loads, cloudpickle.dumps(work), **options)
    futures = client.map(_run_one, range(len(work.tasks)), work=held, **options)
    try:
        for future in futures:
            yield future.result()
    except KilledWorker as error:
        raise InputError(
            "One task ended several Dask workers in turn, most likely by running out of memory. "
            "Give each worker more memory or fewer threads."
        ) from error
    except CancelledError as error:
        raise InputError(
            "The Dask scheduler stopped, or lost the work, before it was done. Check the "
            "cluster and run again."
        ) from error
    finally:
        for future in futures:
            future.release()


def on_worker() -> bool:
    """Tell whether this thread is running a Dask task, as inside a search on the cluster."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def _run_one(position: int, work: Work) -> Outcome:
    return work.run(position)
