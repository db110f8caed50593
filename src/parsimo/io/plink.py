"""PLINK 1 binary files: .bed for the calls, .bim for the variants and .fam for the people."""

import csv
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parsimo.data.genotypes import Genotypes
from parsimo.engine.arrays import Ints
from parsimo.errors import InputError

SUFFIXES = (".bed", ".bim", ".fam")
_MAGIC = b"\x6c\x1b\x01"
_BIM_TYPES = ("category", str, "float32", "float64", "category", "category")


def read_plink(path: str | os.PathLike[str]) -> Genotypes:
    """Open a PLINK file set. The calls stay on disk and are read a few columns at a time.

    Parameters
    ----------
    path : path
        The .bed, .bim or .fam file, or their common name without a suffix.

    Returns
    -------
    Genotypes
        Counts of each variant's first allele. People are known by their individual id, or by
        ``family_individual`` if that repeats. A variant whose name is ``.`` or repeats is called
        ``chromosome:position:allele:allele``, with the alleles in alphabetical order.
    """
    stem = Path(path).with_suffix("") if Path(path).suffix in SUFFIXES else Path(path)
    bed, bim, fam = (Path(f"{stem}{suffix}") for suffix in SUFFIXES)
    for file in (bed, bim, fam):
        if not file.is_file():
            raise InputError(
                f"{file} does not exist. PLINK genotypes are three files in one folder: "
                f"{bed.name}, {bim.name} and {fam.name}."
            )
    people, variants = _read_people(fam), _read_variants(bim)
    shape = len(people), len(variants)
    _check_bed(bed, shape)
    return Genotypes(_BedFile(bed.resolve(), shape), people, variants)


class _BedFile:
    """The calls of a .bed file. Only its path travels to other processes."""

    def __init__(self, path: Path, shape: tuple[int, int]) -> None:
        self.path, self.shape = path, shape

    def __reduce__(self) -> tuple[Any, ...]:
        return _BedFile, (self.path, self.shape)

    @cached_property
    def _reader(self) -> Any:
        from bed_reader import open_bed

        return open_bed(self.path, *self.shape, num_threads=1)

    def read(self, rows: Ints, columns: Ints) -> NDArray[np.int8]:
        return self._reader.read((rows, columns), dtype="int8", order="F")


def _read_six_columns(path: Path, types: Any) -> pd.DataFrame:
    advice = "Write the files again with plink --make-bed."
    try:
        table = pd.read_csv(
            path, sep=r"\s+", header=None, dtype=types, na_filter=False, quoting=csv.QUOTE_NONE
        )
    except ValueError as error:
        raise InputError(f"{path} cannot be read ({str(error).strip()}). {advice}") from error
    if table.shape[1] != 6:
        raise InputError(f"{path} has {table.shape[1]} columns where PLINK has 6. {advice}")
    short = np.flatnonzero(table[5] == "")
    if len(short):
        raise InputError(f"Line {short[0] + 1} of {path} has fewer than 6 columns. {advice}")
    return table


def _read_people(path: Path) -> pd.Index:
    table = _read_six_columns(path, str)
    ids = table[1] if table[1].is_unique else table[0] + "_" + table[1]
    if not ids.is_unique:
        repeated = table[1][ids.duplicated()].iloc[0]
        raise InputError(f"{path} lists the person {repeated!r} twice. Keep one of the samples.")
    return pd.Index(ids, name="id")


def _read_variants(path: Path) -> pd.DataFrame:
    table = _read_six_columns(path, dict(enumerate(_BIM_TYPES)))
    table.columns = pd.Index(["chromosome", "name", "map", "position", "allele", "other_allele"])
    table["position"] = table["position"].astype(np.int64)
    unnamed = (table["name"] == ".") | table["name"].duplicated(keep=False)
    if unnamed.any():
        table.loc[unnamed, "name"] = _names_from_places(table[unnamed].astype(str))
    return table.drop(columns="map").set_index("name")


def _names_from_places(variants: pd.DataFrame) -> pd.Series:
    # Sorted alleles keep the name the same in a file that counts the other one.
    first, second = variants["allele"], variants["other_allele"]
    alleles = (first + ":" + second).where(first <= second, second + ":" + first)
    names = variants["chromosome"] + ":" + variants["position"] + ":" + alleles
    copies = names.groupby(names).cumcount()
    return names.where(copies == 0, names + "#" + (copies + 1).astype(str))


def _check_bed(path: Path, shape: tuple[int, int]) -> None:
    with path.open("rb") as file:
        if file.read(3) != _MAGIC:
            raise InputError(
                f"{path} is not a variant-major PLINK .bed file. Write it with plink --make-bed."
            )
    expected, found = 3 + (shape[0] + 3) // 4 * shape[1], path.stat().st_size
    if found != expected:
        raise InputError(
            f"{path} has {found:,} bytes, but the {shape[0]:,} people of its .fam and the "
            f"{shape[1]:,} variants of its .bim need {expected:,}. It is cut short or belongs to "
            "another set: copy the three files again."
        )
