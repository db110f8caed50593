"""Plots that every job shares: the comparison with baselines, markers and stability."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from parsimo.assess.result import Evaluation
from parsimo.assess.selection import STABLE
from parsimo.errors import InputError
from parsimo.plot import style

_HATCHES = ("", "////", "....", "xxxx")


def comparison(result: Evaluation, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the held-out score of the model and of each baseline, with 95% intervals.

    Parameters
    ----------
    result : Evaluation
        From `parsimo.evaluate`.
    metric : str, optional
        A name from ``result.metrics``; by default the main one.
    ax : Axes, optional
        Where to draw.
    """
    if metric is not None and metric not in result.definitions:
        raise InputError(f"There is no metric {metric!r}. Choose from {list(result.definitions)}.")
    definition = result.definitions[metric] if metric else result.metric
    others = result.comparisons[result.comparisons.index.isin([definition.name], level="metric")]
    values = np.vstack([result.metrics.loc[definition.name], others[["score", "lower", "upper"]]])
    ax = style.prepare(ax, style.rows_size(2 * len(values)))
    rows = style.label_rows(ax, ["this model", *others.index.get_level_values("baseline")])
    for row, (value, lower, upper) in zip(rows, values, strict=True):
        colour = style.GREY if row else style.ACCENT
        ax.plot([lower, upper], [row, row], color=colour, linewidth=2, solid_capstyle="round")
        ax.plot(value, row, "o", color=colour, markersize=7, markeredgecolor="white")
        ax.annotate(
            definition.text(value),
            (value, row),
            (0, 6),
            textcoords="offset points",
            ha="center",
            fontsize="small",
            color=style.INK,
        )
    ax.margins(x=0.08)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if definition.percent:
        ax.xaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    ax.set_xlabel(style.literal(f"Held-out {definition.label}", 50))
    return ax


def markers(
    model: Any, *, column: str | None = None, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Plot the weights of the leading selected features, coloured by block.

    Parameters
    ----------
    model : fitted estimator
        Any of parsimo's.
    column : str, optional
        The column of ``model.summary().table`` to draw: by default ``weight``, the coefficient
        on a common scale, or else the first numeric one.
    top : int, default=20
        The most features to show.
    ax : Axes, optional
        Where to draw.
    """
    table = model.summary().table.head(top)
    ax = style.prepare(ax, style.rows_size(len(table)))
    if table.empty:
        return style.say_empty(ax, "No feature was selected")
    numeric = table.drop(columns="feature").select_dtypes("number").columns
    column = column or ("weight" if "weight" in numeric else numeric[0])
    if column not in numeric:
        raise InputError(f"There is no numeric column {column!r}. Choose from {list(numeric)}.")

    blocks = table["block"] if "block" in table else pd.Series("", index=table.index)
    names = sorted(set(blocks), key=str)
    rows = style.label_rows(ax, list(table["term" if "term" in table else "feature"]))
    keys = []
    for position, name in enumerate(names):
        look: dict[str, Any] = {"facecolor": style.colour(position), "edgecolor": "white"}
        look["hatch"] = _HATCHES[position // len(style.PALETTE) % len(_HATCHES)]
        inside = (blocks == name).to_numpy()
        ax.barh(rows[inside], table[column][inside], height=0.75, **look)
        keys.append(Patch(**look))
    if len(names) > 1:
        style.legend(ax, keys, names)
    ax.axvline(0, color=style.INK, linewidth=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    label = "Standardised weight" if column == "weight" else column.replace("_", " ").capitalize()
    ax.set_xlabel(style.literal(label, 50))
    return ax


def stability(table: pd.DataFrame, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Plot the selection frequency of the features that were selected most often.

    Parameters
    ----------
    table : DataFrame
        From `parsimo.stability`.
    top : int, default=20
        The most features to show.
    ax : Axes, optional
        Where to draw.
    """
    shown = table[table["frequency"] > 0].head(top)
    ax = style.prepare(ax, style.rows_size(len(shown)))
    if shown.empty:
        return style.say_empty(ax, "No feature was selected in any subsample")
    rows = style.label_rows(ax, list(shown["feature"]))
    frequency, selected = shown["frequency"].to_numpy(), shown["selected"].to_numpy()
    ax.axvline(STABLE, **style.REFERENCE)
    ax.hlines(rows, 0, frequency, color=style.FAINT, linewidth=1.5, zorder=1)
    dots = [
        ax.scatter(
            frequency[kind], rows[kind], 30, facecolor=face, edgecolor=style.ACCENT, zorder=3
        )
        for kind, face in ((selected, style.ACCENT), (~selected, "white"))
    ]
    style.legend(ax, dots, ["in the model", "not in it"])
    ax.set_xlim(0, 1.04)
    ax.xaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    ax.set_xlabel("Share of halves that select it")
    return ax
