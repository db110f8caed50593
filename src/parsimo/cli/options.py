"""The options that the commands share. Nothing heavy is imported, so that help is quick."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token, validators


def _split_at_commas(_: Any, tokens: Sequence[Token]) -> tuple[str, ...]:
    rows = csv.reader((token.value for token in tokens), skipinitialspace=True)
    return tuple(item.strip() for row in rows for item in row if item.strip())


#: Names separated by commas. A name that holds a comma goes in double quotes.
Columns = Annotated[tuple[str, ...], Parameter(converter=_split_at_commas, show_default=False)]

_FILES = Group("Files", sort_key=1)
_READING = Parameter(group=Group("Reading the files", sort_key=2))
_FITTING = Parameter(group=Group("Fitting and evaluating", sort_key=3))


def _at_least(bound: int) -> Parameter:
    return Parameter(validator=validators.Number(gte=bound))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """Which files to read, and how.

    Parameters
    ----------
    samples
        The sample sheet: a row for each person, with the id, outcomes and clinical columns.
    block
        NAME=FILE: a table of measurements, with people in rows or in columns. Repeat it for each
        assay. FILE::PART names a sheet or an assay.
    id
        The sample sheet's column of ids. By default it is found by its name, or is the first.
    id_form
        Match ids by their first N characters, by a regular expression, or as "loose" (without
        leading zeros). Each ignores letter case and the kind of punctuation.
    exclude
        Columns and features to leave out.
    categorical
        Columns whose numbers are labels.
    missing
        Further spellings of a missing value, such as ND,-999.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    allow_partial
        Go on although many ids do not match.
    """

    samples: Annotated[str | None, Parameter(group=_FILES)] = None
    block: Annotated[tuple[str, ...], Parameter(group=_FILES, show_default=False)] = ()
    id: Annotated[str | None, _READING] = None
    id_form: Annotated[str | None, _READING] = None
    exclude: Annotated[Columns, _READING] = ()
    categorical: Annotated[Columns, _READING] = ()
    missing: Annotated[Columns, _READING, Parameter(allow_leading_hyphen=True)] = ()
    decimal: Annotated[Literal[".", ","] | None, _READING] = None
    allow_partial: Annotated[bool, _READING, Parameter(show_default=False)] = False


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class JobOptions(FileOptions):
    """What the five jobs have in common.

    Parameters
    ----------
    out
        The folder for the model, the tables and the report.
    overwrite
        Replace an earlier result in that folder.
    group
        The column that labels rows which belong together, such as a family, cage or batch. No
        group is split between training and test rows.
    max_features
        Find the best model that uses no more features than this.
    no_evaluate
        Skip the held-out evaluation, and with it the check of stability.
    no_stability
        Skip the check of how stable the selection is.
    folds
        The number of folds of the held-out evaluation.
    repeats
        How often to repeat the evaluation with new folds.
    seed
        The seed of every random choice.
    jobs
        The number of cores to use, or -1 for all. The result does not depend on it.
    cluster
        The address of a Dask scheduler on which to run folds and resamples.
    """

    samples: Annotated[str, Parameter(group=_FILES, required=True, show_default=False)] = ""
    out: Annotated[Path, Parameter(group=_FILES)]
    overwrite: Annotated[bool, Parameter(group=_FILES, show_default=False)] = False
    group: Annotated[str | None, _FITTING] = None
    max_features: Annotated[int | None, _FITTING, _at_least(1)] = None
    no_evaluate: Annotated[bool, _FITTING, Parameter(show_default=False)] = False
    no_stability: Annotated[bool, _FITTING, Parameter(show_default=False)] = False
    folds: Annotated[int, _FITTING, _at_least(2)] = 5
    repeats: Annotated[int, _FITTING, _at_least(1)] = 1
    seed: Annotated[int, _FITTING, Parameter(validator=validators.Number(gte=0, lt=2**32))] = 0
    jobs: Annotated[int | None, _FITTING] = None
    cluster: Annotated[str | None, _FITTING] = None
