"""Running the parallel map on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from parsimo.errors import InputError

_CONNECT_SECONDS = 3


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
    except ImportError as error:
        raise InputError(
            "A cluster needs Dask, which is not installed. Run: pip install 'parsimo[dask]'"
        ) from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://HOST:8786, or leave it out to run locally."
        ) from error
    with client, joblib.parallel_config(backend="dask", client=client):
        yield
