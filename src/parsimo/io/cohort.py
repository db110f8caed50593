"""The people of a job, with their predictors and outcomes, assembled by id."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parsimo.data.blocks import side_by_side, with_prefix
from parsimo.data.cells import parse_numbers
from parsimo.data.ids import is_id_name
from parsimo.data.names import BLOCK_SEPARATOR, count, examples, fold, is_among, quote, suggest
from parsimo.data.table import columns_of_kind, numeric_columns
from parsimo.errors import InputError
from parsimo.io.grid import replace_columns
from parsimo.io.inputs import Block, Inputs
from parsimo.io.sheet import TOO_LARGE
from parsimo.io.tables import Source
from parsimo.storage.memory import require_memory

# Fewer people than this outside an outcome's commonest value could agree with a column by chance.
_LEAST_FOR_A_COPY = 10
_ROWS_COMPARED_FIRST = 20


@dataclass(eq=False)
class Cohort:
    """A view of a command's files: the people who are kept, and the columns that predict.

    Attributes
    ----------
    rows : ndarray
        The positions in the sample sheet of the people who are kept.
    predictors : list of str
        The columns of the sample sheet that go into ``X``.
    features : dict
        For each block of ``X``, the features that go into it.
    keep_genotypes : bool
        Whether a lone PLINK block is itself ``X``.
    notes : list of str
        What was read, matched and set aside.
    """

    inputs: Inputs
    rows: np.ndarray
    predictors: list[str]
    features: dict[str, pd.Index]
    keep_genotypes: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def ids(self) -> pd.Index:
        """The people's ids, as the sample sheet spells them."""
        return self.inputs.people.frame.index[self.rows].rename("id")

    @cached_property
    def X(self) -> Any:
        """The predictors, then the blocks in the order of their names, as ``block__feature``."""
        if self.keep_genotypes and not self.predictors and len(self.features) == 1:
            ((name, columns),) = self.features.items()
            block = self.inputs.blocks[name]
            if block.genotypes is not None:
                calls = block.genotypes[block.rows[self.rows], is_among(block.columns, columns)]
                return calls.with_index(self.ids)
        parts = [with_prefix(name, self._by_position(name)) for name in sorted(self.features)]
        if self.predictors or not parts:
            columns = self.frame(self.predictors)
            columns.index = pd.Index(self.rows)
            # Beside blocks, whole numbers become floats so that X can be one matrix.
            whole = columns.columns[columns_of_kind(columns, "iu") & bool(parts)]
            parts.insert(0, replace_columns(columns, columns[whole].astype(np.float64)))
        return self._join(parts)

    def _join(self, parts: list[pd.DataFrame]) -> pd.DataFrame:
        joined = side_by_side(parts, pd.Index(self.rows))
        joined.index = self.ids
        return joined

    def release(self) -> Any:
        """Return ``X``, and let go of the blocks that it was made of."""
        X = self.X
        for name in self.features:
            source = self.inputs.blocks[name].source
            source.frame = pd.DataFrame(index=source.frame.index)
        return X

    @cached_property
    def blocks(self) -> dict[str, pd.DataFrame]:
        """Each block that is a table, under its features' own names."""
        tables = [name for name, block in self.inputs.blocks.items() if block.genotypes is None]
        return {name: self.block(name) for name in tables}

    def block(self, name: str) -> pd.DataFrame:
        """One block, with a row of NaN for each person who lacks it."""
        return self._join([self._by_position(name)])

    def _by_position(self, name: str) -> pd.DataFrame:
        """A block indexed by position in the sample sheet, with negative labels for strangers."""
        block = self.inputs.blocks[name]
        columns = self.features.get(name, block.columns)
        present = self.rows[block.rows[self.rows] >= 0]
        if block.genotypes is not None:
            require_memory(10 * len(present) * len(columns), f"Block {quote(name)}", TOO_LARGE)
            return block.genotypes[block.rows[present]].with_index(present).to_frame(columns)
        block.source.require_sound(columns.intersection(list(block.source.problems), sort=False))
        frame = block.source.frame
        frame = frame if columns.equals(frame.columns) else frame[columns]
        positions = -1 - np.arange(len(frame))
        positions[block.rows[present]] = present
        return _with_categories(frame.set_axis(positions))

    def names(self, names: Iterable[str]) -> list[str]:
        """The sample sheet's own spelling of some of its columns."""
        return [self.inputs.people.find(name) for name in names]

    def frame(self, names: Iterable[str]) -> pd.DataFrame:
        """Columns of the sample sheet under the names asked for, with text as categories."""
        asked = list(names)
        found = self.names(asked)
        self.inputs.people.require_sound(found)
        frame = self.inputs.people.frame[found]
        if not np.array_equal(self.rows, np.arange(len(frame))):
            frame = frame.iloc[self.rows]
        return _with_categories(frame.set_axis(self.ids).set_axis(asked, axis=1))

    def labels(self, name: str) -> pd.Series:
        """A column of the sample sheet that holds classes, arms or a status."""
        column = self.frame(self.names([name])).iloc[:, 0]
        # A gap among the people who were set aside must not turn the label 1 into 1.0.
        if column.dtype.kind == "f" and (column % 1 == 0).all():
            return column.astype(np.int64)
        return column if column.hasnans else column.astype(object).infer_objects()

    def numbers(self, name: str) -> pd.Series:
        """A column of the sample sheet that must hold numbers."""
        column = self.frame(self.names([name])).iloc[:, 0]
        numbers = parse_numbers(column)
        if (is_text := np.isnan(numbers) & column.notna().to_numpy()).any():
            row = int(np.argmax(is_text))
            raise InputError(
                f"{self.inputs.people.locate(self.rows[row], column.name)}: "
                f"{quote(column.iloc[row])} is not a number, and this column must hold numbers. "
                "Correct it, or name another column."
            )
        return pd.Series(numbers, self.ids, name=column.name)

    def subset(self, keep: ArrayLike, why: str) -> Cohort:
        """Set aside the people outside a mask, with a note that ends in ``why``."""
        mask = np.asarray(keep, dtype=bool)
        if mask.all():
            return self
        if not mask.any():
            raise InputError(
                f"No one is left of {self.inputs.people.name} without the "
                f"{count(len(mask), 'person', 'people')} {why}. Check the columns and files named."
            )
        lost = self.ids[~mask]
        note = f"Set aside {count(len(lost), 'person', 'people')} {why}: {examples(lost)}."
        return replace(self, rows=self.rows[mask], notes=[*self.notes, note])

    def measured(self) -> Cohort:
        """Set aside the people who are in none of the blocks of ``X``."""
        if not self.features:
            return self
        present = [self.inputs.blocks[name].rows[self.rows] >= 0 for name in self.features]
        return self.subset(np.logical_or.reduce(present), "in no block")


def _with_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Text as categories, so that every fold takes a column for the same type."""
    if not (is_text := ~numeric_columns(frame)).any():
        return frame
    return replace_columns(frame, frame.loc[:, is_text].astype("category"))


def assemble(
    inputs: Inputs,
    outcomes: Iterable[str],
    predictors: Iterable[str] | None = None,
    *,
    others: Iterable[str] = (),
    exclude: Iterable[str] = (),
    extra_blocks: Iterable[str] = (),
    keep_genotypes: bool = False,
    fit: bool = True,
) -> Cohort:
    """The cohort of a fit: everyone with all of ``outcomes`` and at least one block.

    By default the predictors are the sample sheet's remaining columns, unless there are blocks.
    ``others`` are columns with some other role, and ``extra_blocks`` stay out of ``X``. Unless
    the cohort is to be ``fit``, it may have no predictors.
    """
    people = inputs.people
    targets = [people.find(name) for name in outcomes]
    if len(set(targets)) < len(targets):
        raise InputError(f"One column is named for two roles, among {examples(targets)}.")
    for name in inputs.reading.categorical:
        locate(inputs, name, "--categorical")
    excluded = {place for name in exclude for place in locate(inputs, name, "--exclude")}
    features = {
        name: block.columns.drop([column for owner, column in excluded if owner == name])
        for name, block in inputs.blocks.items()
        if name not in extra_blocks
    }
    taken = {*targets, *map(people.find, others)}
    if predictors is None:
        chosen = [] if features else _remaining_columns(people, taken)
    else:
        chosen = list(dict.fromkeys(map(people.find, predictors)))
    chosen = [name for name in chosen if (None, name) not in excluded]
    if leaked := [name for name in chosen if name in targets]:
        raise InputError(
            f"{quote(leaked[0])} is the outcome or a part of it, so it cannot also be a predictor. "
            "Take it out of the list."
        )
    if fit and not chosen and not any(map(len, features.values())):
        raise InputError(
            f"There is nothing to predict from: no other column of {people.name} is in use. "
            "Add the measurements with --block NAME=FILE."
        )
    everyone = np.arange(len(people.keys))
    cohort = Cohort(inputs, everyone, chosen, features, keep_genotypes, inputs.describe())
    for name in targets:
        cohort = cohort.subset(cohort.frame([name]).iloc[:, 0].notna(), f"with no {quote(name)}")
    cohort = cohort.measured()
    _refuse_copies(cohort, targets)
    return cohort


def _remaining_columns(people: Source, taken: set[str]) -> list[str]:
    """The columns with no other role, but for second ids, which often encode the outcome."""
    rest = [name for name in people.frame.columns if name not in taken]
    ids = [name for name in rest if is_id_name(name) and people.frame[name].nunique() > 2]
    if ids:
        people.notes.append(f"Left out of the predictors, as ids: {examples(ids)}.")
    return [name for name in rest if name not in ids]


def locate(inputs: Inputs, name: str, option: str) -> list[tuple[str | None, str]]:
    """Every column of this name, as (block or None, column). ``block__feature`` names just one."""
    found = inputs.people.lookup(name)
    places: list[tuple[str | None, str]] = [] if found is None else [(None, found)]
    for owner, block in inputs.blocks.items():
        if found := _lookup(block, name.removeprefix(owner + BLOCK_SEPARATOR)):
            places.append((owner, found))
    if not places:
        known = [
            *inputs.people.frame.columns,
            *(c for b in inputs.blocks.values() for c in b.columns),
        ]
        raise InputError(f"{option}: no file has a column {quote(name)}. {suggest(name, known)}")
    return places


def _lookup(block: Block, name: str) -> str | None:
    return name if name in block.columns else block.source.lookup(name)


def _refuse_copies(cohort: Cohort, targets: list[str]) -> None:
    """Refuse a predictor that is an outcome over again, under whatever name."""
    X = cohort.X
    if not isinstance(X, pd.DataFrame):
        return
    for name in targets:
        target = cohort.labels(name)
        is_telling = len(target) - target.value_counts().iloc[0] >= _LEAST_FOR_A_COPY
        for column in _equal_columns(X, target):
            if is_telling or fold(column.split(BLOCK_SEPARATOR, 1)[-1]) == fold(name):
                raise InputError(
                    f"The predictor {quote(column)} is a copy of the outcome column {quote(name)}, "
                    "so the model would be handed its answer. Leave it out with --exclude "
                    f"{quote(column)}."
                )


def _equal_columns(X: pd.DataFrame, target: pd.Series) -> list[str]:
    """The columns that equal ``target`` wherever they have a value, as most rows must."""
    is_number = target.dtype.kind in "biuf"
    dtype = np.float64 if is_number else object
    positions = np.flatnonzero(numeric_columns(X) == is_number)
    wanted = target.to_numpy(dtype)[:, None]
    # A few rows rule out nearly every column, and spare a copy of the whole table.
    for rows in (slice(_ROWS_COMPARED_FIRST), slice(None)):
        cells = X.iloc[rows].iloc[:, positions].to_numpy(dtype, na_value=np.nan)
        is_same = cells == wanted[rows]
        could_be = (is_same | pd.isna(cells)).all(axis=0)
        positions, shares = positions[could_be], is_same[:, could_be].mean(axis=0)
    return X.columns[positions[shares > 0.5]].tolist()
