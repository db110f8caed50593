"""Allele counts that stay int8, and stay on disk, until a few columns of them are needed."""

from copy import copy
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from parsimo.data.names import examples
from parsimo.engine.arrays import Ints, Numbers
from parsimo.engine.scca import MISSING
from parsimo.errors import InputError

_UNSEEN_ALLELES = ("0", ".")  # PLINK's codes for the allele that nobody in the file carries.


class CallFile(Protocol):
    """A file of allele counts, people by variants."""

    shape: tuple[int, int]

    def read(self, rows: Ints, columns: Ints) -> NDArray[np.int8]:
        """Return the chosen calls."""


class Genotypes:
    """A view of allele counts, people by variants, with the variants' names and alleles.

    ``genotypes[rows]`` and ``genotypes[rows, columns]`` take positions, masks or slices, and
    return another view without reading or copying a call.

    Parameters
    ----------
    calls : int8 array or memory map of shape (n_people, n_variants)
        Copies of the counted allele, with -127 for a missing call.
    index : sequence of str, optional
        The people's ids.
    variants : DataFrame, optional
        Indexed by unique names, with any of the columns ``chromosome``, ``position``, ``allele``
        (the counted one) and ``other_allele``.

    See Also
    --------
    parsimo.read_plink : Open PLINK files as genotypes.
    """

    dtype = np.dtype(np.int8)
    ndim = 2

    def __init__(
        self,
        calls: NDArray[np.int8] | CallFile,
        index: ArrayLike | None = None,
        variants: pd.DataFrame | None = None,
    ) -> None:
        if isinstance(calls, np.ndarray) and (calls.dtype != np.int8 or calls.ndim != 2):
            raise InputError(
                f"Genotypes need a two-dimensional int8 array with {MISSING} for a missing call; "
                f"got {calls.dtype} of shape {calls.shape}."
            )
        n_people, n_variants = calls.shape
        self._calls = calls
        self._rows, self._columns = np.arange(n_people), np.arange(n_variants)
        self.index = pd.RangeIndex(n_people) if index is None else pd.Index(index)
        if variants is None:
            variants = pd.DataFrame(index=[f"snp{j}" for j in range(n_variants)])
        self.variants = variants
        if (len(self.index), len(variants)) != calls.shape:
            raise InputError(
                f"There are {len(self.index)} ids and {len(variants)} variants for calls of shape "
                f"{calls.shape}. Give one id for each row and one variant for each column."
            )
        if not variants.index.is_unique:
            repeated = variants.index[variants.index.duplicated()][0]
            raise InputError(f"The variant name {repeated!r} is repeated. Make the names unique.")

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of people and variants."""
        return len(self._rows), len(self._columns)

    @property
    def columns(self) -> pd.Index:
        """The variants' names."""
        return self.variants.index

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Genotypes({self.shape[0]:,} people, {self.shape[1]:,} variants)"

    def __getitem__(self, key: Any) -> Self:
        rows, columns = key if isinstance(key, tuple) else (key, ...)
        view = copy(self)
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        view._rows, view.index = self._rows[chosen], self.index[chosen]
        if columns is not ...:
            chosen = np.atleast_1d(np.arange(self.shape[1])[columns])
            view._columns, view.variants = self._columns[chosen], self.variants.iloc[chosen]
        return view

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[np.floating]:
        return as_floats(self.read()).astype(dtype or np.float32, copy=False)

    @property
    def loc(self) -> _ById:
        """Choose people by id, as in ``genotypes.loc[phenotypes.index]``."""
        return _ById(self)

    def with_index(self, index: ArrayLike) -> Self:
        """Return the same view under other ids, one for each person."""
        view = copy(self)
        view.index = pd.Series(self._rows, index=index).index
        return view

    def read(self, columns: slice | Ints = slice(None)) -> NDArray[np.int8]:
        """Return the calls of some variants, chosen by position, with -127 where missing."""
        chosen = self._columns[columns]
        if isinstance(self._calls, np.ndarray):
            calls = np.asarray(self._calls.T[chosen])
            everyone = np.array_equal(self._rows, np.arange(calls.shape[1]))
            return (calls if everyone else calls.take(self._rows, axis=1)).T
        return self._calls.read(self._rows, chosen)

    def to_frame(self, names: ArrayLike | None = None) -> pd.DataFrame:
        """Return the named variants, or all, as float32 with NaN for a missing call."""
        columns = slice(None) if names is None else self._locate(pd.Index(names))
        values = as_floats(self.read(columns))
        return pd.DataFrame(values, index=self.index, columns=self.columns[columns], copy=False)

    def read_like(self, variants: pd.DataFrame) -> NDArray[np.int8]:
        """Return the calls of another set's variants, counting the alleles that it counts.

        Parameters
        ----------
        variants : DataFrame
            Indexed by name. Alleles are compared if both sets state them.
        """
        columns = self._locate(variants.index)
        calls = self.read(columns)
        if all({"allele", "other_allele"} <= set(table) for table in (variants, self.variants)):
            swapped = _swapped_alleles(variants, self.variants.iloc[columns])
            np.subtract(2, calls, out=calls, where=swapped & (calls != MISSING))
        return calls

    def _locate(self, names: pd.Index) -> Ints:
        columns = self.columns.get_indexer(names)
        absent = names[columns < 0]
        if len(absent):
            raise InputError(
                f"The genotypes lack {len(absent)} of the {len(names)} variants needed: "
                f"{examples(absent)}. Supply a file that has them by these names."
            )
        return columns


class _ById:
    def __init__(self, genotypes: Genotypes) -> None:
        self._genotypes = genotypes

    def __getitem__(self, ids: ArrayLike) -> Genotypes:
        wanted = pd.Index(ids)
        rows = self._genotypes.index.get_indexer(wanted)
        if (rows < 0).any():
            raise InputError(
                f"There are no genotypes for {examples(wanted[rows < 0])}. Their ids look like "
                f"{examples(self._genotypes.index, 3)}."
            )
        return self._genotypes[rows]


def as_floats(values: Numbers) -> Numbers:
    """Return int8 calls as float32 with NaN where one is missing, and floats as they are."""
    if values.dtype != np.int8:
        return values
    floats = values.astype(np.float32)
    floats[values == MISSING] = np.nan
    return floats


def is_autosome(chromosomes: pd.Series) -> NDArray[np.bool_]:
    """Tell which variants are on a numbered chromosome other than PLINK's 0 (unplaced).

    The codes 23 to 26 count as X, Y, XY and MT, as in humans, unless X or a higher number occurs.
    """
    codes, names = pd.factorize(chromosomes)
    bare = pd.Series(names.astype(str)).str.upper().str.removeprefix("CHR")
    numbers = pd.to_numeric(bare, errors="coerce")
    other = bare.isin(["0", "X", "Y", "XY", "M", "MT", "W", "Z", "PAR1", "PAR2"])
    if not (numbers.max() > 26 or bare.isin(["X", "Z"]).any()):
        other |= numbers >= 23
    return np.asarray(~other.to_numpy()[codes])


def _swapped_alleles(wanted: pd.DataFrame, found: pd.DataFrame) -> NDArray[np.bool_]:
    """Tell which variants count the other allele, and refuse those whose alleles differ."""
    ours, theirs = (
        np.char.upper(table[["allele", "other_allele"]].to_numpy(str)) for table in (wanted, found)
    )

    def agree(first: NDArray[np.str_], second: NDArray[np.str_]) -> NDArray[np.bool_]:
        unseen = np.isin(first, _UNSEEN_ALLELES) | np.isin(second, _UNSEEN_ALLELES)
        return np.asarray(((first == second) | unseen).all(axis=1))

    crossed = theirs[:, ::-1]
    evidence = (ours == crossed) & ~np.isin(ours, _UNSEEN_ALLELES)
    swapped = agree(ours, crossed) & evidence.any(axis=1)
    differing = np.flatnonzero(~swapped & ~agree(ours, theirs))
    if len(differing):
        first = differing[0]
        raise InputError(
            f"The alleles of {len(differing)} variants differ from the model's: "
            f"{wanted.index[first]!r} is {'/'.join(theirs[first])} here and "
            f"{'/'.join(ours[first])} in the model. Put both sets on one strand and genome build, "
            "for example with plink --flip."
        )
    return np.asarray(swapped)
