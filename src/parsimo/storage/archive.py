"""The model file: a zip of ``model.json`` and numbered ``.npy`` arrays, with no pickle."""

import json
import math
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from parsimo._version import __version__
from parsimo.errors import InputError
from parsimo.storage.atomic import atomic_path
from parsimo.storage.codec import NotStorableError, decode, encode, storable
from parsimo.storage.memory import require_memory

FORMAT = "parsimo-model"
FORMAT_VERSION = 1

Migration = Callable[[dict[str, Any], list[np.ndarray]], None]
#: ``MIGRATIONS[v]`` rewrites the manifest and arrays of format ``v``, in place, as ``v + 1``.
MIGRATIONS: dict[int, Migration] = {}

_MANIFEST = "model.json"
_BYTES_PER_JSON_BYTE = 30  # What parsed JSON takes at worst, as Python objects.


@storable("unsaved-parameter")
@dataclass(frozen=True, repr=False)
class UnsavedParameter:
    """Stands for a parameter that was not plain data, such as a splitter.

    Prediction does not need it. A refit fails until it is set again, where a default in its
    place would quietly give another model.
    """

    description: str

    def __repr__(self) -> str:
        return f"<{self.description}: not saved with the model, so set it again before a refit>"


def save_model(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator's parameters and fitted attributes to ``path``, atomically."""
    arrays: list[np.ndarray] = []
    parameters = estimator.get_params(deep=False)
    fitted = {k: v for k, v in vars(estimator).items() if k.endswith("_") and k[0] != "_"}
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "estimator": _public_class(type(estimator)).__name__,
        "parameters": {k: _encode_parameter(v, arrays) for k, v in parameters.items()},
        "state": {k: encode(v, arrays) for k, v in fitted.items()},
        "n_arrays": len(arrays),
    }
    with (
        atomic_path(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        # Members opened by name carry no date, so equal models give equal files.
        with archive.open(_MANIFEST, "w") as member:
            member.write(json.dumps(manifest, allow_nan=False).encode())
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _public_class(cls: type) -> type:
    """The parsimo estimator that ``cls`` is, or that a user's subclass extends."""
    return next((base for base in cls.__mro__ if base.__module__.startswith("parsimo.")), cls)


def _encode_parameter(value: Any, arrays: list[np.ndarray]) -> Any:
    n_before = len(arrays)
    try:
        return encode(value, arrays)
    except NotStorableError:
        del arrays[n_before:]
        return encode(UnsavedParameter(" ".join(repr(value).split())[:200]), arrays)


def load_model(path: str | os.PathLike[str], find_class: Callable[[str], type]) -> Any:
    """Rebuild a saved estimator. ``find_class`` imports its class, given the class's name."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return _rebuild(file, str(path), find_class)
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror or error}.") from error


def _rebuild(file: Any, name: str, find_class: Callable[[str], type]) -> Any:
    if file.read(2) != b"PK":
        raise _foreign(name)
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = _read_manifest(archive, name)
            arrays = [_read_array(archive, k) for k in range(manifest["n_arrays"])]
        for version in range(manifest["format_version"], FORMAT_VERSION):
            MIGRATIONS[version](manifest, arrays)
        # Importing the class registers the records that its state is made of.
        estimator = find_class(manifest["estimator"])()
        known = estimator.get_params(deep=False)
        for key, tree in (manifest["parameters"] | manifest["state"]).items():
            if key in known or (key.endswith("_") and key[0] != "_"):
                vars(estimator)[key] = decode(tree, arrays)
    except InputError:
        raise
    except Exception as error:  # Damage can surface as nearly any error of zip, JSON or NumPy.
        raise InputError(
            f"The model file {name} is truncated or damaged ({type(error).__name__}: "
            f"{str(error)[:100]}). Copy it again from its source, or refit the model."
        ) from error
    return estimator


def _foreign(name: str) -> InputError:
    return InputError(
        f"{name} is not a parsimo model. Give the model.parsimo that a job or save() wrote."
    )


def _read_manifest(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    if _MANIFEST not in archive.namelist():
        raise _foreign(name)
    require_memory(
        sum(member.file_size for member in archive.infolist())
        + _BYTES_PER_JSON_BYTE * archive.getinfo(_MANIFEST).file_size,
        f"The model file {name}",
        "Open it on a larger machine, if you trust it to be a model.",
    )
    with archive.open(_MANIFEST) as member:
        manifest = json.loads(member.read(archive.getinfo(_MANIFEST).file_size))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _foreign(name)
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{name} is in model format {manifest['format_version']}, from a later parsimo "
            f"({manifest.get('written_by')}). This one ({__version__}) reads formats up to "
            f"{FORMAT_VERSION}: upgrade it with `pip install --upgrade parsimo`."
        )
    return manifest


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    entry = archive.getinfo(f"arrays/{number}.npy")
    with archive.open(entry) as member:
        # NumPy allocates what the header claims, so hold the claim against the member's size.
        if np.lib.format.read_magic(member) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(member)
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"array {number} is not of the size that it states")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
