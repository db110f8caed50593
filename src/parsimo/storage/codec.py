"""Plain data to and from a JSON tree and a list of arrays.

JSON's own values stand for themselves. Anything else is an object whose ``"type"`` says how to
rebuild it. Only the types below and registered dataclasses can be rebuilt, so a file runs no code.
"""

import dataclasses
import datetime
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SPARSE = {
    "csr_array": sparse.csr_array,
    "csc_array": sparse.csc_array,
    "csr_matrix": sparse.csr_matrix,
    "csc_matrix": sparse.csc_matrix,
}


class NotStorableError(TypeError):
    """A value is not plain data."""


def storable[T](name: str) -> Callable[[type[T]], type[T]]:
    """Let instances of a dataclass or named tuple be saved, under a name that must never change.

    A field that is added later needs a default, so that older files still open.
    """

    def register(cls: type[T]) -> type[T]:
        holder = _CLASSES.get(name, cls)
        if (holder.__module__, holder.__qualname__) != (cls.__module__, cls.__qualname__):
            raise ValueError(f"The storage name {name!r} is taken by {holder.__qualname__}.")
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return the JSON tree of ``value``, and append the arrays that it refers to."""

    def node(kind: str, **parts: Any) -> dict[str, Any]:
        return {"type": kind} | {key: encode(part, arrays) for key, part in parts.items()}

    match value:
        case _ if type(value) in _NAMES:
            return node("record", name=_NAMES[type(value)], fields=_fields(value))
        case np.str_():
            return str(value)
        case np.generic():
            return node("scalar", array=np.asarray(value))
        case float() if not math.isfinite(value):
            return node("float", text=repr(value))
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [item if type(item) is str else encode(item, arrays) for item in value]
        case tuple() | set() | frozenset() if type(value).__name__ in _COLLECTIONS:
            return node(type(value).__name__, items=list(value))
        case range():
            return node("range", bounds=[value.start, value.stop, value.step])
        case dict():
            return node("dict", keys=list(value), values=list(value.values()))
        case np.ndarray() if value.dtype.names and value.dtype.hasobject:
            columns = {name: value[name] for name in value.dtype.names}
            return node("structured", shape=list(value.shape), fields=columns)
        case np.ndarray() if value.dtype.kind in "OT":
            return node("objects", shape=list(value.shape), items=value.ravel().tolist())
        case np.ndarray():
            arrays.append(value)
            return node("array", number=len(arrays) - 1)
        case _ if sparse.issparse(value) and type(value).__name__ in _SPARSE:
            parts = [value.data, value.indices, value.indptr]
            return node("sparse", layout=type(value).__name__, shape=value.shape, parts=parts)
    kind, pieces = _take_apart_pandas(value)
    return node(kind, **pieces)


def _fields(record: Any) -> dict[str, Any]:
    if isinstance(record, tuple):
        return record._asdict()  # type: ignore[attr-defined]
    return {f.name: getattr(record, f.name) for f in dataclasses.fields(record) if f.init}


def _take_apart_pandas(value: Any) -> tuple[str, dict[str, Any]]:
    match value:
        case pd.DataFrame():
            parts = {"index": value.index, "columns": value.columns}
            dtypes = set(value.dtypes)
            if len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype != "O":
                return "matrix", parts | {"values": value.to_numpy()}
            return "frame", parts | {"values": [_values(column) for _, column in value.items()]}
        case pd.Series():
            return "series", {"values": _values(value), "index": value.index, "name": value.name}
        case pd.RangeIndex():
            bounds = range(value.start, value.stop, value.step)
            return "index", {"values": bounds, "name": value.name}
        case pd.MultiIndex():
            levels = [value.get_level_values(k) for k in range(value.nlevels)]
            return "multi-index", {"levels": levels}
        case pd.Index():
            return "index", {"values": _values(value), "name": value.name}
        case pd.Categorical():
            parts = {"codes": value.codes, "levels": value.categories, "ordered": value.ordered}
            return "categorical", parts
        case pd.arrays.IntervalArray():
            return "intervals", {"left": value.left, "right": value.right, "closed": value.closed}
        case pd.api.extensions.ExtensionArray():
            items = value.to_numpy(dtype=object, na_value=None)
            return "extension", {"items": items, "dtype": str(value.dtype)}
        case pd.Interval():
            return "interval", {"left": value.left, "right": value.right, "closed": value.closed}
        case _ if value is pd.NA or value is pd.NaT:
            return "missing", {}
        case datetime.datetime():
            return "timestamp", {"text": value.isoformat()}
        case datetime.date():
            return "date", {"text": value.isoformat()}
    raise NotStorableError(f"A {type(value).__qualname__} is not plain data and cannot be saved.")


def _values(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def decode(tree: Any, arrays: list[np.ndarray]) -> Any:
    """Rebuild the value that ``encode`` turned into ``tree``."""
    if isinstance(tree, list):
        return [item if type(item) is str else decode(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    kind = tree["type"]
    if kind == "array":
        return arrays[tree["number"]]
    parts = {key: decode(part, arrays) for key, part in tree.items() if key != "type"}
    if kind in _COLLECTIONS:
        return _COLLECTIONS[kind](parts["items"])
    return _BUILDERS[kind](**parts)


def _objects(shape: list[int], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _structured(shape: list[int], fields: dict[str, np.ndarray]) -> np.ndarray:
    first = next(iter(fields.values()))
    layout = [(name, part.dtype, part.shape[len(shape) :]) for name, part in fields.items()]
    records = np.empty(first.shape[: len(shape)], dtype=layout)
    for name, part in fields.items():
        records[name] = part
    return records


def _sparse(layout: str, shape: tuple[int, int], parts: list[np.ndarray]) -> Any:
    matrix = _SPARSE[layout](tuple(parts), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _frame(index: pd.Index, columns: pd.Index, values: list[Any]) -> pd.DataFrame:
    series = {k: pd.Series(column, dtype=column.dtype) for k, column in enumerate(values)}
    frame = pd.DataFrame(series, index=pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(columns, axis=1)


def _extension(items: np.ndarray, dtype: str) -> Any:
    return pd.Series(items, dtype=dtype).values


_BUILDERS: dict[str, Callable[..., Any]] = {
    "record": lambda name, fields: _CLASSES[name](**fields),
    "scalar": lambda array: array[()],
    "float": lambda text: float(text),
    "range": lambda bounds: range(*bounds),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "structured": _structured,
    "objects": _objects,
    "sparse": _sparse,
    "matrix": lambda index, columns, values: pd.DataFrame(values, index, columns),
    "frame": _frame,
    "series": lambda values, index, name: pd.Series(values, index, values.dtype, name),
    "index": lambda values, name: pd.Index(values, getattr(values, "dtype", None), name=name),
    "multi-index": lambda levels: pd.MultiIndex.from_arrays(levels),
    "categorical": lambda codes, levels, ordered: pd.Categorical.from_codes(codes, levels, ordered),
    "extension": _extension,
    "interval": lambda left, right, closed: pd.Interval(left, right, closed),
    "intervals": pd.arrays.IntervalArray.from_arrays,
    "missing": lambda: pd.NA,
    "timestamp": lambda text: pd.Timestamp(text),
    "date": lambda text: datetime.date.fromisoformat(text),
}
