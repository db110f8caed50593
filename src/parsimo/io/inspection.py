"""Plain lines on what is in a command's files, for ``parsimo check``."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from parsimo.data.cells import has_many_values
from parsimo.data.genotypes import as_floats
from parsimo.data.names import count, examples, quote
from parsimo.data.outcomes import require_events, survival
from parsimo.data.table import column_chunks, numeric_columns
from parsimo.errors import InputError
from parsimo.io.cohort import Cohort
from parsimo.io.inputs import Block, Inputs
from parsimo.io.tables import Source

_RARE = 5
_MOST_COLUMNS_LISTED = 60
_MOST_LEVELS_LISTED = 8


def describe_files(inputs: Inputs) -> Iterator[str]:
    """Shapes, matches, types, gaps, constant columns and rare levels."""
    yield from inputs.describe()
    if inputs.has_samples:
        yield from ["", f"Columns of {inputs.people.name}"]
        frame = inputs.people.frame
        if frame.shape[1] > _MOST_COLUMNS_LISTED:
            yield from _summarise(Block(inputs.people))
        else:
            width = max(map(len, frame.columns), default=0)
            yield from (f"  {name:<{width}}  {_column(inputs.people, name)}" for name in frame)
    for name, block in inputs.blocks.items():
        yield from ["", f"Block {name}", *_summarise(block)]


def _counts(column: pd.Series) -> str:
    counts = column.astype(object).value_counts()
    shown = [f"{quote(level)} {n:,}" for level, n in counts.iloc[:_MOST_LEVELS_LISTED].items()]
    return ", ".join(shown) + (
        f" and {len(counts) - len(shown):,} more" * (len(counts) > len(shown))
    )


def _rare_levels(column: pd.Series) -> list[object]:
    counts = column.astype(object).value_counts()
    return counts.index[counts < _RARE].tolist()


def _column(source: Source, name: str) -> str:
    column = source.frame[name]
    present = column.dropna()
    if name in source.problems:
        problem = source.problems[name]
        return f"unusable as it is: {quote(problem.value)} {problem.complaint.split('. ')[0]}"
    if present.nunique() < 2:
        text = f"constant ({quote(present.iloc[0])})" if len(present) else "empty"
    elif column.dtype.kind in "iuf" and present.nunique() > 2:
        text = f"numeric, {present.min():.6g} to {present.max():.6g}, median {present.median():.6g}"
    else:
        text = f"{present.nunique()} levels: {_counts(present)}"
        if rare := _rare_levels(present):
            text += f"; rare (under {_RARE} people): {examples(rare)}"
    n_gaps = len(column) - len(present)
    return text + f"; {n_gaps:,} missing" * (n_gaps > 0)


def _numeric_chunks(block: Block) -> Iterator[tuple[pd.Index, np.ndarray]]:
    if block.genotypes is not None:
        for part in column_chunks(block.genotypes.shape):
            yield block.columns[part], as_floats(block.genotypes.read(part))
    frame = block.source.frame
    positions = np.flatnonzero(numeric_columns(frame))
    for part in column_chunks((len(frame), len(positions))):
        chunk = frame.iloc[:, positions[part]]
        yield chunk.columns, chunk.to_numpy(np.float64, na_value=np.nan)


def _summarise(block: Block) -> Iterator[str]:
    frame = block.source.frame
    labels = frame.loc[:, ~numeric_columns(frame)]
    gaps = [labels.isna().sum()]
    constant = labels.columns[labels.nunique() < 2].tolist()
    low, high = np.inf, -np.inf
    for names, cells in _numeric_chunks(block):
        lows, highs = np.fmin.reduce(cells), np.fmax.reduce(cells)
        low, high = np.fmin.reduce([low, *lows]), np.fmax.reduce([high, *highs])
        constant += names[~(lows < highs)].tolist()
        gaps.append(pd.Series(np.isnan(cells).sum(axis=0), names))
    if n_numeric := len(block.columns) - labels.shape[1]:
        yield f"  numeric: {count(n_numeric, 'feature')}, from {low:.6g} to {high:.6g}"
    if labels.shape[1]:
        yield f"  text: {examples(labels.columns)}"
    if rare := [name for name, column in labels.items() if _rare_levels(column)]:
        yield f"  with rare levels (under {_RARE} people): {examples(rare)}"
    missing = pd.concat([part[part > 0] for part in gaps if part.any()] or [pd.Series(dtype=int)])
    share = missing.sum() / max(len(frame) * len(block.columns), 1)
    worst = examples(missing.sort_values(ascending=False, kind="stable").index, 3)
    yield (
        f"  missing: {count(int(missing.sum()), 'cell')} ({share:.1%}), in {worst}"
        if len(missing)
        else "  missing: none"
    )
    yield f"  constant: {examples(constant) or 'none'}"
    if block.source.problems:
        yield f"  unusable as they are: {examples(block.source.problems)}"


def describe_people(cohort: Cohort) -> Iterator[str]:
    """How many people a job would use, by the blocks that they have."""
    yield f"A job would use {count(len(cohort.rows), 'person', 'people')}."
    if len(cohort.features) > 1:
        blocks = cohort.inputs.blocks
        has = pd.DataFrame({name: blocks[name].rows[cohort.rows] >= 0 for name in cohort.features})
        for pattern, n in has.value_counts().items():
            yield f"  {n:,} with {' + '.join(has.columns[list(pattern)])}"


def describe_outcome(cohort: Cohort, name: str | None, is_time: bool) -> Iterator[str]:
    """The classes of an outcome, or its range."""
    if name is None or is_time:
        return
    column = cohort.labels(name)
    if column.dtype.kind in "iuf" and has_many_values(column.to_numpy(np.float64)):
        yield f"Outcome {quote(column.name)}: numeric, {column.min():.6g} to {column.max():.6g}."
    else:
        yield from describe_levels(cohort, "Classes", name, least=2)


def describe_levels(cohort: Cohort, what: str, name: str | None, least: int = 1) -> Iterator[str]:
    """The people at each level of a column, of which there must be at ``least`` so many."""
    if name is None:
        return
    column = cohort.inputs.people.frame[cohort.names([name])[0]].iloc[cohort.rows].convert_dtypes()
    if column.nunique() < least:
        raise InputError(
            f"{cohort.inputs.people.name}: column {quote(column.name)} has only one value "
            f"({_counts(column)}), and a job needs at least two. Check the column and the match."
        )
    yield f"{what} in {quote(column.name)}: {_counts(column)}."


def describe_events(
    cohort: Cohort, time: str | None, event: str | None, event_value: Sequence[str]
) -> Iterator[str]:
    """The numbers of events and of censored times."""
    if event is None:
        return
    times = np.ones(len(cohort.rows)) if time is None else cohort.numbers(time)
    least = np.finfo(float).tiny  # Whether an event at time zero needs a floor is the job's matter.
    y = survival(times, cohort.labels(event), event_value=event_value or None, min_time=least)
    require_events(y["event"])
    follow_up = "" if time is None else f"; times from {times.min():.6g} to {times.max():.6g}"
    n_events = int(y["event"].sum())
    yield f"{count(n_events, 'event')} and {len(y) - n_events:,} censored{follow_up}."
