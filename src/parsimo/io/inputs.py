"""Opening the files of one command: a sample sheet and blocks, matched by id."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from parsimo.data.blocks import check_block_name
from parsimo.data.genotypes import Genotypes
from parsimo.data.ids import reduce_ids, refuse_repeated_ids
from parsimo.data.names import count, examples, quote
from parsimo.errors import InputError
from parsimo.io import plink
from parsimo.io.formats import SAMPLES
from parsimo.io.matching import match, parse_block
from parsimo.io.sheet import Reading
from parsimo.io.tables import Source, read_source


@dataclass(eq=False)
class Block:
    """A file of measurements, and each person's row in it (-1 for none).

    For PLINK files ``source`` holds only the ids, and the calls stay on disk in ``genotypes``.
    """

    source: Source
    genotypes: Genotypes | None = None
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.intp))

    @property
    def columns(self) -> pd.Index:
        """The features' names."""
        return self.source.frame.columns if self.genotypes is None else self.genotypes.columns


@dataclass(eq=False)
class Inputs:
    """The files of a command. ``people`` is the sample sheet, or else all the blocks' ids."""

    people: Source
    blocks: dict[str, Block]
    reading: Reading
    has_samples: bool = True

    def describe(self) -> list[str]:
        """A line on each file's shape and matches, and one on whatever was changed in it."""
        lines = []
        if self.has_samples:
            lines += _describe(self.people, count(self.people.frame.shape[1], "column"), "")
        for name, block in self.blocks.items():
            size = count(len(block.columns), "feature") + " in rows" * block.source.transposed
            matched = f"; {(block.rows >= 0).sum():,} of the {len(block.rows):,} people matched"
            lines += _describe(block.source, f"{size} (block {name})", matched)
        return lines


def _describe(source: Source, size: str, matched: str) -> list[str]:
    heading = f"{source.name}: {count(len(source.keys), 'person', 'people')}, {size}{matched}."
    return [heading, *(f"{source.name}: {note}" for note in source.notes)]


def parse_blocks(settings: Iterable[str]) -> dict[str, str]:
    """The file of each block, from ``NAME=FILE`` settings."""
    paths: dict[str, str] = {}
    for name, path in map(parse_block, settings):
        check_block_name(name)
        if name in paths:
            raise InputError(
                f"Two blocks are called {quote(name)}: {examples([paths[name], path])}. Give each "
                "its own name, as in --block NAME=FILE."
            )
        paths[name] = path
    return paths


def is_plink(path: str) -> bool:
    """Whether ``path`` names a PLINK file set, by one of its files or by their common stem."""
    return Path(path).suffix in plink.SUFFIXES or (
        not Path(path).exists() and Path(f"{path}.bed").exists()
    )


def open_inputs(
    samples: str | None,
    blocks: dict[str, str],
    reading: Reading,
    allow_partial: bool = False,
    features: dict[str, pd.Index] | None = None,
) -> Inputs:
    """Read the files and match them. ``features`` are those expected in each block."""
    if samples is None and not blocks:
        raise InputError("Give the data, with --samples FILE or --block NAME=FILE.")
    for_samples = replace(reading, features=pd.Index(reading.data_columns, dtype=object))
    people = None if samples is None else read_source(samples, for_samples, SAMPLES)
    opened: dict[str, Block] = {}
    for name, path in blocks.items():
        first = people or next((block.source for block in opened.values()), None)
        for_block = replace(
            reading,
            id_column=None if first else reading.id_column,
            usual_id_column=first.frame.index.name if first else reading.usual_id_column,
            ids=first.frame.index if first and first.has_ids else None,
            features=(features or {}).get(name),
        )
        opened[name] = _open_block(name, path, for_block)
        if first is not None:
            opened[name].rows = match(first, opened[name].source, allow_partial)
    if people is None:
        people = _everyone([block.source for block in opened.values()])
        for block in opened.values():
            block.rows = block.source.keys.get_indexer(people.keys)
    return Inputs(people, opened, reading, has_samples=samples is not None)


def _open_block(name: str, path: str, reading: Reading) -> Block:
    if not is_plink(path):
        block = Block(read_source(path, reading, usual_part=name))
        if block.columns.empty:
            raise InputError(f"{path} has ids but no features. Check its separator and header.")
        return block
    genotypes = plink.read_plink(path)
    keys = reduce_ids(genotypes.index, reading.id_form)
    refuse_repeated_ids(keys, genotypes.index, path)
    people = pd.DataFrame(index=genotypes.index)
    return Block(Source(path, people, keys, np.arange(1, len(keys) + 1)), genotypes)


def _everyone(sources: list[Source]) -> Source:
    """The people of all the blocks, each spelt as in the first block that has them."""
    keys = sources[0].keys.append([source.keys for source in sources[1:]])
    ids = sources[0].frame.index.append([source.frame.index for source in sources[1:]])
    is_first = ~keys.duplicated()
    people = pd.DataFrame(index=ids[is_first])
    return Source("--samples (not given)", people, keys[is_first], np.arange(len(people)))
