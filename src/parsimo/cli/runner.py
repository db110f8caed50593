"""What every job does: read, fit, evaluate, write and print."""

import json
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parsimo._version import __version__
from parsimo.cli import outputs
from parsimo.cli.app import arguments
from parsimo.cli.console import progress, say, warnings_as_notes
from parsimo.cli.options import FileOptions, JobOptions
from parsimo.data.blocks import split_name
from parsimo.data.names import count, examples, quote
from parsimo.data.table import numeric_columns
from parsimo.errors import InputError
from parsimo.io.cohort import Cohort, assemble
from parsimo.io.inputs import open_inputs, parse_blocks
from parsimo.io.sheet import Reading
from parsimo.io.writing import csv_text

__all__ = ["Cohort", "read_cohort", "reading_of", "run_job"]

Tables = Callable[[Any], dict[str, pd.DataFrame]]


def reading_of(options: FileOptions, data_columns: Iterable[str] = ()) -> Reading:
    """The reader's settings, from a command's options."""
    return Reading(
        id_column=options.id,
        id_form=options.id_form,
        decimal=options.decimal,
        missing=options.missing,
        categorical=options.categorical,
        data_columns=tuple(data_columns),
    )


def read_cohort(
    options: JobOptions,
    outcomes: Iterable[str],
    predictors: Iterable[str] | None = None,
    others: Iterable[str] = (),
    genotypes: bool = False,
    extra_blocks: Iterable[str] = (),
) -> Cohort:
    """Check the output folder, then read and match the files of a job.

    Parameters
    ----------
    outcomes
        Columns of the sample sheet. A person who lacks one is set aside.
    predictors
        Columns of the sample sheet for ``X``. None is all the rest, unless there are blocks.
    others
        Further columns that the job reads, which may have gaps.
    genotypes
        Whether a lone PLINK block stays on disk, and is itself ``X``.
    extra_blocks
        ``NAME=FILE`` settings for blocks that are matched but stay out of ``X``.
    """
    outcomes, extra_blocks = list(outcomes), list(extra_blocks)
    predictors = None if predictors is None else list(predictors)
    others = [*others, *([options.group] if options.group else [])]
    main_files = [options.out / name for name in outputs.MAIN_FILES]
    outputs.require_free(main_files, outputs.input_files(options, extra_blocks), options.overwrite)
    inputs = open_inputs(
        options.samples,
        parse_blocks([*options.block, *extra_blocks]),
        reading_of(options, [*outcomes, *(predictors or ()), *others]),
        options.allow_partial,
    )
    return assemble(
        inputs,
        outcomes,
        predictors,
        others=others,
        exclude=options.exclude,
        extra_blocks=parse_blocks(extra_blocks),
        keep_genotypes=genotypes,
    )


@dataclass
class _Findings:
    model: Any
    notes: list[str]
    evaluation: Any = None
    stability: pd.DataFrame | None = None


def run_job(
    job: str,
    options: JobOptions,
    cohort: Cohort,
    estimator: Any,
    y: Any,
    X: Any = None,
    tables: Tables | None = None,
) -> None:
    """Fit, evaluate, write the job's folder and print the result.

    ``X`` is by default the cohort's. ``tables`` gives further CSV files for the fitted model.
    """
    from parsimo.reporting.answer import answer
    from parsimo.tuning.cluster import cluster

    say(cohort.notes)
    if isinstance(y, pd.Series) and y.nunique() == 1:
        raise InputError(
            f"{cohort.inputs.people.name}: column {quote(y.name)} has only one class or value, "
            f"{quote(y.iloc[0])}, among the people in use. Name an outcome that varies."
        )
    groups = _row_groups(cohort, options.group)
    X = cohort.release() if X is None else X
    say(_describe_gaps(X))
    estimator.set_params(
        max_features=options.max_features, n_jobs=options.jobs, random_state=options.seed
    )
    found = _Findings(estimator, [])
    with warnings_as_notes(found.notes), cluster(options.cluster), progress() as begin:
        begin("Fitting")
        estimator.fit(X, y, groups=groups)
        if not options.no_evaluate:
            _assess(found, X, y, groups, options)
    estimator.reading_ = _reading_record(estimator, cohort, options)
    sentences = answer(estimator, found.evaluation, found.stability)
    names = _write(job, options, cohort, found, sentences, tables(estimator) if tables else {})
    selected = estimator.summary().table["feature"].tolist()
    say(["", *sentences, *([f"Selected: {examples(selected, 10)}."] if selected else [])])
    say(f"Note: {note}" for note in dict.fromkeys([*estimator.notes_, *found.notes]))
    say(["", f"Wrote {', '.join(names)} in {options.out}. Open {options.out / outputs.REPORT}"])


def _describe_gaps(X: Any) -> list[str]:
    """Say what is missing while there is still time to choose otherwise."""
    if not isinstance(X, pd.DataFrame) or not (gaps := len(X) - X.count()).any():
        return []
    gaps = gaps[gaps > 0].sort_values(ascending=False, kind="stable")
    return [
        f"Missing: {count(gaps.sum(), 'value')} in {count(len(gaps), 'column')}, most in "
        f"{examples(gaps.index, 3)}. Nobody is dropped for that, and whatever stands in for a gap "
        "is learnt inside each training fold. To do without a column, use --exclude."
    ]


def _row_groups(cohort: Cohort, column: str | None) -> np.ndarray | None:
    if column is None:
        return None
    groups = cohort.inputs.people.frame[cohort.names([column])[0]].iloc[cohort.rows]
    if groups.hasnans:
        without = cohort.ids[groups.isna().to_numpy()]
        raise InputError(
            f"{cohort.inputs.people.name}: column {quote(column)} gives no group for "
            f"{count(len(without), 'person', 'people')}: {examples(without)}. Fill it in; someone "
            "who belongs with no one else can have their id as their group."
        )
    return groups.to_numpy()


def _assess(found: _Findings, X: Any, y: Any, groups: Any, options: JobOptions) -> None:
    from parsimo.assess.evaluation import evaluate
    from parsimo.assess.selection import stability

    common: dict[str, Any] = {"n_jobs": options.jobs, "random_state": options.seed}
    try:
        found.evaluation = evaluate(
            found.model, X, y, options.folds, groups, repeats=options.repeats, **common
        )
    except InputError as error:
        raise InputError(
            f"The model can be fitted but not evaluated. {error} To do without the evaluation, "
            "add --no-evaluate."
        ) from error
    if options.no_stability:
        return
    try:
        found.stability = stability(found.model, X, y, groups=groups, **common)
    except InputError as error:
        found.notes.append(f"The stability of the selection could not be assessed. {error}")


def _reading_record(model: Any, cohort: Cohort, options: JobOptions) -> dict[str, Any]:
    """What ``predict`` must know to read new files as these were read."""
    X, selected = cohort.X, [split_name(str(name)) for name in model.selected_]
    is_frame = isinstance(X, pd.DataFrame)
    labelled = X.columns[~numeric_columns(X)] if is_frame else []
    variants = {
        name: block.genotypes.variants.loc[
            [feature for owner, feature in selected if owner == name], ["allele", "other_allele"]
        ]
        for name, block in cohort.inputs.blocks.items()
        if block.genotypes is not None and is_frame
    }
    return {
        "id_column": cohort.inputs.people.frame.index.name if options.id else None,
        "id_form": options.id_form,
        "missing": options.missing,
        "categorical": (
            *options.categorical,
            *(name if name in cohort.predictors else split_name(name)[1] for name in labelled),
        ),
        "variants": variants,
    }


def _write(
    job: str,
    options: JobOptions,
    cohort: Cohort,
    found: _Findings,
    sentences: list[str],
    tables: dict[str, pd.DataFrame],
) -> list[str]:
    from parsimo.assess.result import plain
    from parsimo.reporting.page import render

    model, folder, summary = found.model, options.out, found.model.summary()
    files = _files_read(options, cohort)
    stale = outputs.earlier_tables(folder, files) if options.overwrite else []
    tables = {**tables, **_assessment_tables(found)}
    tables = {outputs.free_name(folder, name, stale): table for name, table in tables.items()}
    names = [*outputs.MAIN_FILES, *tables]
    command = shlex.join(["parsimo", *arguments.get()])
    digests = outputs.checksums(files)
    notes = [*cohort.notes, *(note for note in found.notes if note not in model.notes_)]
    result = {
        "job": job,
        "answer": sentences,
        "n_samples": len(cohort.rows),
        "n_features": model.n_features_in_,
        "selected": model.selected_,
        "summary": summary.facts,
        "evaluation": None if found.evaluation is None else found.evaluation.to_dict(),
        "notes": [*notes, *model.notes_],
        "settings": model.get_params(deep=False),
        "command": command,
        "inputs": digests,
        "version": __version__,
        "files": names,
    }
    page = render(
        model,
        found.evaluation,
        stability=found.stability,
        inputs=digests,
        notes=notes,
        command=command,
    )
    # Another job may have taken the folder while this one ran.
    outputs.require_free([folder / name for name in outputs.MAIN_FILES], files, options.overwrite)
    outputs.write_all(
        folder,
        {
            outputs.RESULT: json.dumps(plain(result), indent=2, allow_nan=False) + "\n",
            outputs.MODEL: model.save,
            outputs.SELECTED: csv_text(summary.table),
            outputs.REPORT: page,
            **{name: csv_text(table) for name, table in tables.items()},
        },
    )
    for path in stale:
        if path.name not in names:
            path.unlink()
    return names


def _files_read(options: JobOptions, cohort: Cohort) -> list[Path]:
    given = parse_blocks(options.block)
    blocks = cohort.inputs.blocks.items()
    extra = [f"{name}={block.source.name}" for name, block in blocks if name not in given]
    return outputs.input_files(options, extra)


def _assessment_tables(found: _Findings) -> dict[str, pd.DataFrame]:
    tables = {}
    if found.evaluation is not None:
        held_out = found.evaluation.predictions.rename_axis("id")
        tables["held_out.csv"] = held_out.reset_index(allow_duplicates=True)
    if found.stability is not None:
        ever = (found.stability["frequency"] > 0) | found.stability["selected"]
        tables["stability.csv"] = found.stability[ever]
    return tables
