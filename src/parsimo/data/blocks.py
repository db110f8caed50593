"""Blocks of measurements: joining them by id, and finding blocks and groups from column names."""

import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from parsimo.data.ids import IdForm, id_text, is_id_name, reduce_ids, refuse_repeated_ids
from parsimo.data.names import BLOCK_SEPARATOR, column_names, examples, is_among, quote, suggest
from parsimo.data.table import as_frame, column_chunks
from parsimo.errors import InputError, ParsimoWarning

#: The block of the columns whose names have no ``block__`` prefix.
DEFAULT_BLOCK = "features"
_MOST_INSERTED_COLUMNS = 99  # Beyond this, pandas warns of a fragmented frame.


def join_blocks(blocks: Any, id_form: IdForm = None) -> pd.DataFrame:
    """Join tables of measurements by the id of each person, never by position.

    Parameters
    ----------
    blocks : dict of tables, MuData or AnnData
        A name and a table for each block, one row a person. The ids are a pandas table's index,
        an AnnData's ``obs_names``, or the first column of a table that has no index.
    id_form : int, str or callable, optional
        Reduce ids to a common form first: see ``read_table``.

    Returns
    -------
    DataFrame
        A row for everyone who is in any block, in order of first appearance, with columns
        named ``block__feature``. A block that a person lacks is NaN.

    Examples
    --------
    >>> mrna = pd.DataFrame({"TP53": [1.0, 2.0]}, index=["a", "b"])
    >>> protein = pd.DataFrame({"TP53": [5.0]}, index=["b"])
    >>> join_blocks({"mrna": mrna, "protein": protein}).columns.tolist()
    ['mrna__TP53', 'protein__TP53']
    """
    if hasattr(blocks, "obs_names"):
        blocks = getattr(blocks, "mod", None) or {DEFAULT_BLOCK: blocks}
    if not isinstance(blocks, Mapping) or not blocks:
        raise InputError('Give the blocks with their names: join_blocks({"mrna": table, ...}).')
    frames = {name: _indexed_frame(name, block, id_form) for name, block in blocks.items()}
    _check_row_numbers(frames)
    if len({frame.index.inferred_type for frame in frames.values()}) > 1:
        frames = {name: frame.set_axis(id_text(frame.index)) for name, frame in frames.items()}
    _check_overlap(frames)
    first, *others = (frame.index for frame in frames.values())
    ids = first.append(others).unique().rename(first.name)
    named = [with_prefix(name, frame) for name, frame in frames.items()]
    return side_by_side(named, ids, copy=True)


def side_by_side(frames: list[pd.DataFrame], ids: pd.Index, copy: bool = False) -> pd.DataFrame:
    """The rows ``ids`` of each frame, joined. Unless ``copy``, it may share their memory."""
    if len(frames) == 1 and frames[0].index.equals(ids):
        return frames[0].copy(deep=copy)
    dtypes = {dtype for frame in frames for dtype in frame.dtypes.unique()}
    if dtypes in ({np.dtype("float64")}, {np.dtype("float32")}):
        return _one_matrix(frames, ids, dtypes.pop())
    is_float = [(frame.dtypes == np.float64).to_numpy() for frame in frames]
    n_others = sum(int((~mask).sum()) for mask in is_float)
    if sum(mask.any() for mask in is_float) > 1 and n_others <= _MOST_INSERTED_COLUMNS:
        return _around_one_matrix(frames, ids, is_float)
    parts = [f.copy(deep=copy) if f.index.equals(ids) else f.reindex(ids) for f in frames]
    return pd.concat(parts, axis=1)


def _around_one_matrix(
    frames: list[pd.DataFrame], ids: pd.Index, is_float: list[np.ndarray]
) -> pd.DataFrame:
    """Join the floats, and then put the few other columns in their places."""
    pairs = list(zip(frames, is_float, strict=True))
    floats = [frame if mask.all() else frame.loc[:, mask] for frame, mask in pairs]
    joined, start = _one_matrix(floats, ids, np.dtype("float64")), 0
    for frame, mask in pairs:
        for j in np.flatnonzero(~mask).tolist():
            column = frame.iloc[:, j].reindex(ids)
            joined.insert(start + j, frame.columns[j], column, allow_duplicates=True)
        start += len(mask)
    return joined


def _one_matrix(frames: list[pd.DataFrame], ids: pd.Index, dtype: np.dtype) -> pd.DataFrame:
    """Join floats with one copy of them, where pandas would hold three."""
    columns = frames[0].columns.append([frame.columns for frame in frames[1:]])
    matrix, start = np.empty((len(ids), len(columns)), dtype, order="F"), 0
    for frame in frames:
        rows, cells = frame.index.get_indexer(ids), frame.to_numpy()
        target = matrix[:, start : start + frame.shape[1]]
        for part in column_chunks(target.shape):
            target[:, part] = cells[rows, part]
        target[rows < 0] = np.nan
        start += frame.shape[1]
    return pd.DataFrame(matrix, ids, columns, copy=False)


def with_prefix(block: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A view of ``frame`` with its columns named ``block__feature``."""
    check_block_name(block)
    names = pd.Index(block + BLOCK_SEPARATOR + column_names(frame.columns), dtype=object)
    return frame.set_axis(names, axis=1)


def check_block_name(name: Any) -> None:
    """Refuse a name that could not be told from its features' names again."""
    if not isinstance(name, str) or not name or BLOCK_SEPARATOR in name + "_":
        raise InputError(
            f"{quote(name)} cannot name a block. Use text that neither holds two underscores in "
            "a row nor ends in one."
        )


def anndata_frame(data: Any) -> pd.DataFrame:
    """The main matrix of an AnnData, with its ids and feature names."""
    if data.X is None:
        raise InputError("The AnnData has no matrix X. Set X to the layer that you want to use.")
    cells = data.X.toarray() if sparse.issparse(data.X) else np.asarray(data.X)
    return pd.DataFrame(cells, index=data.obs_names, columns=data.var_names, copy=False)


def _indexed_frame(name: str, block: Any, id_form: IdForm) -> pd.DataFrame:
    if isinstance(block, pd.Series):
        block = block.to_frame()
    frame = anndata_frame(block) if hasattr(block, "obs_names") else as_frame(block)
    where = f"Block {quote(name)}"
    if frame is not None and _has_row_numbers(frame):
        by_column = _first_column_as_ids(frame)
        frame = frame if by_column is None and isinstance(block, pd.DataFrame) else by_column
    if frame is None:
        raise InputError(
            f"{where} has no ids, and blocks are never paired by position. Pass a DataFrame "
            "indexed by id, as in pd.DataFrame(values, index=ids), or with ids in its first column."
        )
    if frame.index.to_frame().isna().any(axis=None):
        raise InputError(f"{where} has a row without an id. Give it one, or drop the row.")
    ids = frame.index if id_form is None else reduce_ids(frame.index, id_form)
    refuse_repeated_ids(ids, frame.index, where)
    return frame if id_form is None else frame.set_axis(ids)


def _has_row_numbers(frame: pd.DataFrame) -> bool:
    index = frame.index
    return isinstance(index, pd.RangeIndex) and (index.name, index.start, index.step) == (
        None,
        0,
        1,
    )


def _check_row_numbers(frames: dict[str, pd.DataFrame]) -> None:
    """Row numbers are ids only in parts of one table, and those are equally long."""
    lengths = {name: len(frame) for name, frame in frames.items() if _has_row_numbers(frame)}
    advice = (
        "Index each by id with table.set_index('id'); if the row numbers are the ids, say so "
        "with table.rename_axis('id')."
    )
    if len(set(lengths.values())) > 1:
        raise InputError(
            f"The blocks {examples(lengths)} have row numbers for an index and differ in length, "
            f"so their rows cannot be paired. {advice}"
        )
    if len(lengths) > 1:
        message = f"The blocks {examples(lengths)} are joined on their row numbers. {advice}"
        warnings.warn(message, ParsimoWarning, stacklevel=3)


def _first_column_as_ids(frame: pd.DataFrame) -> pd.DataFrame | None:
    if frame.shape[1] < 2:
        return None
    first = frame.iloc[:, 0]
    holds_ids = is_id_name(first.name) or (first.dtype.kind == "O" and first.is_unique)
    return frame.iloc[:, 1:].set_axis(pd.Index(first)) if holds_ids else None


def _check_overlap(frames: dict[str, pd.DataFrame]) -> None:
    if len(frames) < 2:
        return
    for name, frame in frames.items():
        others = {other: part.index for other, part in frames.items() if other != name}
        shared = np.logical_or.reduce([is_among(frame.index, ids) for ids in others.values()])
        other, ids = next(iter(others.items()))
        contrast = (
            f"It has {examples(frame.index[~shared], 3)}, and {quote(other)} has "
            f"{examples(ids.difference(frame.index, sort=False), 3)}. If they are the same people "
            "spelt differently, set id_form; if features are in rows, transpose the table."
        )
        if not shared.any():
            raise InputError(f"Block {quote(name)} has no id in common with the others. {contrast}")
        if 2 * shared.sum() < min(len(frame), *map(len, others.values())):
            warnings.warn(
                f"Only {shared.sum()} of the {len(frame)} ids of block {quote(name)} are in "
                f"another block. {contrast}",
                ParsimoWarning,
                stacklevel=3,
            )


def split_name(name: str) -> tuple[str, str]:
    """Split ``block__feature``. A name with no prefix is in the default block."""
    block, _, feature = name.partition(BLOCK_SEPARATOR)
    return (block, feature) if block and feature else (DEFAULT_BLOCK, name)


@lru_cache(maxsize=1)  # Every resample of a table has the same names.
def _split_names(names: tuple[str, ...]) -> np.ndarray:
    return np.array([split_name(name) for name in names], dtype=object).reshape(-1, 2).T


def resolve_blocks(
    names: np.ndarray | None, n_features: int, blocks: Any = None
) -> tuple[np.ndarray, list[str]]:
    """Each column's block as a number, and the blocks' names.

    ``blocks`` is a label for each column, or a dict from a block's name to its columns; by
    default the prefixes of ``names`` decide. Blocks are numbered in the order of their names, so
    that nothing depends on the order in which they were given.
    """
    if blocks is not None:
        labels = _label_per_column(blocks, names, n_features, "blocks")
        if pd.isna(labels).any():
            unplaced = np.flatnonzero(pd.isna(labels))
            shown = examples(unplaced if names is None else names[unplaced])
            raise InputError(f"blocks must place every column, and leaves out {shown}.")
    elif names is not None:
        labels = _split_names(tuple(names))[0]
    else:
        return np.zeros(n_features, dtype=np.intp), [DEFAULT_BLOCK]
    codes, found = pd.factorize(labels, sort=True)
    return codes, [str(label) for label in found]


def resolve_groups(names: np.ndarray | None, n_features: int, groups: Any = None) -> np.ndarray:
    """Each column's group as a number from 0, in order of first appearance.

    ``groups`` is a label for each column, or a dict from a group's name to its columns; a column
    without one is a group of its own. By default, features of one name in different blocks form
    a group.
    """
    if groups is not None:
        labels = _label_per_column(groups, names, n_features, "groups")
    elif names is not None:
        labels = _split_names(tuple(names))[1]
    else:
        return np.arange(n_features)
    codes = pd.factorize(labels)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(n_features), codes))[0]


def _label_per_column(
    setting: Any, names: np.ndarray | None, n_features: int, what: str
) -> np.ndarray:
    known = pd.RangeIndex(n_features) if names is None else pd.Index(names, dtype=object)
    if isinstance(setting, pd.Series) and names is not None and known.isin(setting.index).any():
        setting = setting.to_dict()
    if not isinstance(setting, Mapping):
        labels = np.asarray(setting, dtype=object)
        if labels.shape != (n_features,):
            raise InputError(
                f"{what} must give a label to each of the {n_features} columns, but its shape is "
                f"{labels.shape}."
            )
        return labels
    if all(np.ndim(value) == 0 for value in setting.values()):  # A label for each named column.
        pairs = list(setting.items())
    else:
        pairs = [(c, label) for label, cs in setting.items() for c in np.atleast_1d(cs).tolist()]
    labels = np.full(n_features, None, dtype=object)
    for column, label in pairs:
        is_position = isinstance(column, int | np.integer) and 0 <= column < n_features
        if not is_position and column not in known:
            raise InputError(
                f"{what}: there is no column {quote(column)}. {suggest(column, known)}"
            )
        position = column if is_position else known.get_loc(column)
        if labels[position] not in (None, label):
            raise InputError(
                f"{what}: column {quote(column)} is in both {quote(labels[position])} and "
                f"{quote(label)}. Each column can be in only one."
            )
        labels[position] = label
    return labels
