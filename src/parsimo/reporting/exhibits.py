"""Figures as inline SVG and tables as cells of text, ready for the page."""

import io
import re
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
import pandas as pd
from markupsafe import Markup

from parsimo.plot import style
from parsimo.reporting.story import Figure, Table

OPEN_ROWS = 12
MOST_ROWS = 1000

_WIDE_INCHES = 9.4
_LOOK: dict[str, Any] = {
    "font.size": 10,
    "svg.fonttype": "none",
    "text.color": style.INK,
    "axes.labelcolor": style.INK,
    "axes.edgecolor": style.GREY,
    **{f"{axis}tick.color": style.GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": style.INK for axis in "xy"},
    **{f"{axis}tick.labelsize": 9 for axis in "xy"},
}
_HEADINGS = {
    "kl_ratio": "KL ratio",
    "n_held_out": "Number held out",
    "n_selected": "Number selected",
    "p_adjusted": "Adjusted p-value",
    "p_value": "p-value",
    "time_ratio_per_sd": "Time ratio per SD",
    "z": "z",
}
_FIGURE_LIKE = re.compile(r"[-+<]?\s?\d[\d.,e+-]*%?( to \S+)?|n/a|")


@dataclass(frozen=True)
class Cells:
    """A table's text, with which columns hold figures and how many rows were cut."""

    headings: list[str]
    rows: list[tuple[str, ...]]
    numeric: list[bool]
    n_cut: int


def as_svg(figure: Figure) -> Markup:
    """Draw a figure, whatever the user's matplotlib settings. Its text is escaped as XML."""
    # The salt keeps ids apart between figures, and the same from run to run.
    look = _LOOK | {"svg.hashsalt": figure.title}
    size = (_WIDE_INCHES if figure.wide else style.SIZE[0], figure.height)
    text = io.StringIO()
    with matplotlib.style.context(["default", look]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has its own fonts.
        canvas = matplotlib.figure.Figure(size, layout="constrained")
        figure.draw(ax=canvas.add_subplot())
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        canvas.savefig(text, format="svg", dpi=200, metadata=metadata)
    body = text.getvalue().partition("<svg")[2].partition(">")[2]
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    opening = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:g} {:g}">')
    return opening.format(figure.title, 72 * size[0], 72 * size[1]) + Markup(body)


def as_cells(table: Table) -> Cells:
    """Round a table's numbers and write its first rows as text."""
    frame = table.frame.head(MOST_ROWS)
    columns = [list(map(_cell, values)) for _, values in frame.items()]
    return Cells(
        headings=[_heading(str(name)) for name in frame.columns],
        rows=list(zip(*columns, strict=True)),
        numeric=[k > 0 and all(map(_FIGURE_LIKE.fullmatch, c)) for k, c in enumerate(columns)],
        n_cut=len(table.frame) - len(frame),
    )


def _heading(name: str) -> str:
    if name in _HEADINGS:
        return _HEADINGS[name]
    name = re.sub(r"^n_", "number of ", name)
    return name[:1].upper() + name[1:].replace("_", " ", 1)


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if not isinstance(value, float | np.floating):
        return str(value)
    if value == 0 or 100 <= abs(float(value)) < 1e9:
        return f"{value:z,.0f}"
    return f"{value:#.3g}"
