"""Which features, and which traits, the pair penalty joins."""

from typing import Any

import numpy as np
import pandas as pd

from parsimo.data.genotypes import MISSING, Genotypes
from parsimo.data.names import quote, suggest
from parsimo.engine.arrays import Ints
from parsimo.engine.scca.columns import Columns, chunks
from parsimo.engine.scca.penalty import CompleteGraph, Graph, ListedGraph
from parsimo.errors import InputError


def holds_allele_counts(X: Columns) -> bool:
    """Tell from its first columns whether X holds genotypes or dosages: values from 0 to 2."""
    if isinstance(X, Genotypes):
        return True
    _, block = next(chunks(X))
    known = block[block != MISSING] if block.dtype == np.int8 else block[~np.isnan(block)]
    return bool(known.size and known.min() >= 0 and 1 < known.max() <= 2)


def chain_edges(n_features: int, places: pd.DataFrame | None) -> Ints:
    """Join each feature to the next on its chromosome, by position if that is known."""
    order = np.arange(n_features)
    if places is None or "chromosome" not in places:
        return np.column_stack([order[:-1], order[1:]])
    chromosomes = pd.factorize(places["chromosome"])[0]
    order = np.lexsort((places.get("position", order), chromosomes))
    same = chromosomes[order[:-1]] == chromosomes[order[1:]]
    return np.column_stack([order[:-1][same], order[1:][same]])


def make_graph(
    setting: Any, name: str, labels: np.ndarray, places: pd.DataFrame | None = None
) -> Graph:
    """Build the graph that the estimator's setting ``name`` describes, on these columns."""
    size = len(labels)
    if setting is None:
        return ListedGraph(size, np.empty((0, 2), np.int64))
    if not isinstance(setting, str):
        return ListedGraph(size, _listed_edges(setting, name, pd.Index(labels)))
    if setting == "complete":
        return CompleteGraph(size)
    if setting == "chain":
        return ListedGraph(size, chain_edges(size, places))
    raise InputError(
        f"{name} must be 'complete', 'chain', None, a list of pairs or an adjacency matrix, "
        f"not {setting!r}."
    )


def _listed_edges(setting: Any, name: str, labels: pd.Index) -> Ints:
    cells = np.asarray(setting, dtype=object)
    if not cells.size:
        return np.empty((0, 2), np.int64)
    if isinstance(setting, pd.DataFrame) and set(setting.index) == set(setting.columns):
        pairs = np.argwhere(setting.to_numpy() != 0)
        cells = np.column_stack([setting.index[pairs[:, 0]], setting.columns[pairs[:, 1]]])
    elif cells.shape == (len(labels),) * 2 and (len(labels) != 2 or isinstance(cells[0, 0], bool)):
        return np.argwhere(cells != 0)
    if cells.ndim != 2 or cells.shape[1] != 2:
        raise InputError(
            f"{name} must list pairs, or be a {len(labels)} by {len(labels)} adjacency matrix; "
            f"its shape is {cells.shape}."
        )
    ends = pd.Index(cells.ravel().tolist())
    numbered = ends.inferred_type == "integer"
    found = (pd.RangeIndex(len(labels)) if numbered else labels).get_indexer(ends)
    if (found < 0).any():
        unknown = ends[found < 0][0]
        hint = (
            f"Positions run from 0 to {len(labels) - 1}." if numbered else suggest(unknown, labels)
        )
        raise InputError(f"{name} joins {quote(unknown)}, which is not among its columns. {hint}")
    return found.reshape(-1, 2)
