"""X as the solver reads it, and where its columns lie in the genome."""

from typing import Any

import numpy as np
import pandas as pd

from parsimo.data.genotypes import MISSING, Genotypes
from parsimo.data.table import Table
from parsimo.engine.arrays import Ints
from parsimo.engine.scca.columns import ArrayColumns, Columns, chunks
from parsimo.errors import InputError

_SMALL_FILE = 2**25  # Calls. Up to this many are decoded once and not at every pass.
_FOREIGN_GAPS = (-1, -9, -128)


def as_columns(X: Genotypes | Table) -> Columns:
    """Return X as columns to stream, without copying a large one."""
    if isinstance(X, Table):
        columns: Columns = ArrayColumns(X.numbers())
    else:
        columns = ArrayColumns(X.read()) if X.shape[0] * X.shape[1] <= _SMALL_FILE else X
    refuse_foreign_gaps(next(chunks(columns))[1])
    return columns


def refuse_foreign_gaps(values: np.ndarray) -> None:
    """Refuse int8 genotypes that seem to mark a missing call by another number than ours."""
    if values.dtype != np.int8 or not values.size or values.max() != 2:
        return
    lowest = values.min()
    if lowest in _FOREIGN_GAPS and np.all((values >= 0) | (values == lowest)):
        raise InputError(
            f"X holds allele counts and the value {lowest}, which seems to mark a missing call. "
            f"Write those as {MISSING}, or pass X as floats if {lowest} is a real value."
        )


def places_of(X: Genotypes | Table, chromosomes: Any) -> pd.DataFrame | None:
    """Return what is known of each column's chromosome, position and alleles."""
    places = X.variants if isinstance(X, Genotypes) else None
    if chromosomes is None:
        return places
    if np.shape(chromosomes) != (X.shape[1],) or pd.isna(np.asarray(chromosomes)).any():
        raise InputError(f"chromosomes must hold one label for each of the {X.shape[1]} columns.")
    places = pd.DataFrame(index=X.labels) if isinstance(X, Table) else X.variants
    return places.assign(chromosome=pd.Categorical(np.asarray(chromosomes)))


def describe(places: pd.DataFrame | None, columns: Ints, labels: np.ndarray) -> pd.DataFrame:
    """Return the chromosome, position and alleles of some columns, as far as they are known."""
    known = pd.DataFrame(index=labels[columns])
    if places is None:
        return known
    for name in places.columns.intersection(["chromosome", "allele", "other_allele"]):
        known[name] = places[name].iloc[columns].to_numpy(str).astype(object)
    if "chromosome" in places:
        positions = places["position"].to_numpy()[columns] if "position" in places else columns
        known.insert(known.columns.get_loc("chromosome") + 1, "position", positions)
    return known


def chromosome_spans(places: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return each chromosome's first and last position, or column if positions are unknown."""
    if places is None or "chromosome" not in places:
        return None
    positions = places["position"] if "position" in places else np.arange(len(places))
    codes, names = pd.factorize(places["chromosome"])
    spans = pd.Series(np.asarray(positions)).groupby(codes).agg(["min", "max"])
    return spans.set_axis(["start", "end"], axis=1).set_axis(names.astype(str))
