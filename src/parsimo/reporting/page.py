"""The report: one HTML file that needs no network and runs no script."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from parsimo.assess.result import Evaluation
from parsimo.assess.wrappers import unwrap
from parsimo.reporting import exhibits, methods
from parsimo.reporting.story import Exhibit, Figure, Table, story_of
from parsimo.storage import atomic_path


def report(
    model: Any,
    result: Evaluation | None = None,
    path: str | os.PathLike[str] = "report.html",
    *,
    stability: pd.DataFrame | None = None,
    title: str | None = None,
    inputs: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> Path:
    """Write one offline HTML file: the answer in plain sentences, figures, tables and methods.

    Parameters
    ----------
    model : fitted estimator
        One of parsimo's, alone or inside a ``Pipeline`` or a search.
    result : Evaluation, optional
        From `parsimo.evaluate`. Without it, the report says that the model is untested.
    path : str or path, default="report.html"
        Where to write. The file appears whole or not at all.
    stability : DataFrame, optional
        From `parsimo.stability`.
    title : str, optional
        The heading; by default the question that the model answers.
    inputs : mapping of str to str, optional
        The SHA-256 checksum of each input file, under its name.
    notes : list of str, optional
        Sentences to add to the notes on the data.

    Returns
    -------
    Path
        The file written.
    """
    page = render(model, result, stability=stability, title=title, inputs=inputs, notes=notes)
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def render(
    model: Any,
    result: Evaluation | None = None,
    *,
    stability: pd.DataFrame | None = None,
    title: str | None = None,
    inputs: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
    command: str | None = None,
) -> str:
    """Return the page that `report` writes. ``command`` is the command line that made it."""
    story = story_of(model, result, stability)
    sections = {
        "How well it does": [] if result is None else story.performance(result),
        "What it selected": story.selection(),
        "How it was tuned": story.tuning(),
    }
    all_notes = [
        *notes,
        *story.summary.notes,
        *(result.notes if result is not None else ()),
        *(stability.attrs.get("notes", ()) if stability is not None else ()),
    ]
    settings = methods.settings(story.model)
    if steps := unwrap(model)[0]:
        settings["preprocessing"] = ", then ".join(map(repr, steps))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("parsimo.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"svg": exhibits.as_svg, "cells": exhibits.as_cells}
    return environment.get_template("report.html").render(
        title=title or story.question,
        estimator=type(story.model).__name__,
        answer=story.answer(),
        mood={True: "good", False: "poor", None: "unknown"}[story.is_positive()],
        tiles=story.tiles(),
        sections={name: _sorted(items) for name, items in sections.items() if any(_sorted(items))},
        open_rows=exhibits.OPEN_ROWS,
        facts=story.summary.facts,
        notes=list(dict.fromkeys(all_notes)),
        methods=methods.paragraphs(story),
        citations=methods.citations(story),
        settings=settings,
        versions=methods.versions(),
        inputs=inputs or {},
        command=command,
    )


def _sorted(items: list[Exhibit]) -> tuple[list[Figure], list[Table]]:
    figures = [item for item in items if isinstance(item, Figure)]
    return figures, [item for item in items if isinstance(item, Table) and len(item.frame)]
