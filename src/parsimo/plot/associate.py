"""Plots for association: weights along the genome, the traits' weights and held-out scores."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from parsimo.assess.associate import score_columns
from parsimo.assess.result import Evaluation
from parsimo.data.ids import as_text
from parsimo.data.names import examples
from parsimo.errors import InputError
from parsimo.models.scca.tables import by_column, confirmed
from parsimo.plot import style

_DIVERGING = LinearSegmentedColormap.from_list("signed", [style.colour(5), "white", style.ACCENT])
_GAP = 0.004  # Between chromosomes, as a share of the genome


def genome(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the standardised weights of a `MultiTaskSCCA` along the genome, a track for each pair.

    Without chromosomes, the features stand in the order of the columns. The track of a pair that
    failed the held-out test is grey.

    Parameters
    ----------
    model : MultiTaskSCCA
        A fitted model.
    ax : Axes, optional
        Where to draw.
    """
    names, found = model.get_feature_names_out(), confirmed(model)
    ax = style.prepare(ax, (2 * style.SIZE[0], genome_height(len(names))))
    if not len(model.selected_):
        return style.say_empty(ax, "No feature was selected")
    places = _lay_out_genome(ax, model)
    weights = by_column(model.pairs_.x.weights)
    heights = 0.4 * weights / np.abs(weights).max()
    rows = style.label_rows(ax, names, 20)
    ax.grid(False, axis="x")
    for row, height in zip(rows, heights.T, strict=True):
        colour = style.colour(row % len(model.classes_)) if found[row] else style.GREY
        used = np.flatnonzero(height)
        ax.axhline(row, color=style.GREY, linewidth=0.5)
        ax.vlines(places[used], row, row - height[used], color=colour, linewidth=1)
        ax.scatter(places[used], row - height[used], 12, color=colour, zorder=3)
        if found[row] and len(used):
            lead = np.abs(height).argmax()
            _label(ax, model.selected_[lead], places[lead], row - height[lead])
    ax.set_ylabel("Standardised weight")
    return ax


def genome_height(n_pairs: int) -> float:
    """Return the height, in inches, that `genome` needs."""
    return 1.0 + 0.9 * n_pairs


def _lay_out_genome(ax: Axes, model: Any) -> np.ndarray:
    """Draw the chromosomes end to end, and return where each selected feature lies."""
    spans = model.chromosomes_
    if spans is None:
        ax.set(xlim=(-0.5, model.n_features_in_ - 0.5), xlabel="Column")
        return model.pairs_.features
    lengths = spans["end"] - spans["start"] + 1
    widths = lengths + _GAP * lengths.sum()
    ends = widths.cumsum()
    for end, width in zip(ends.iloc[1::2], widths.iloc[1::2], strict=True):
        ax.axvspan(end - width, end, color="#f1f3f6", linewidth=0, zorder=0)
    roomy = (widths > 0.015 * ends.iloc[-1]).to_numpy()
    ax.set_xticks((ends - widths / 2)[roomy], [style.literal(c, 12) for c in spans.index[roomy]])
    ax.tick_params(axis="x", length=0)
    ax.set(xlim=(0, ends.iloc[-1]), xlabel="Chromosome")
    variants = model.variants_.loc[model.selected_]
    origins = ends - (widths + lengths) / 2 - spans["start"]
    return origins[variants["chromosome"]].to_numpy() + variants["position"].to_numpy()


def _label(ax: Axes, name: Any, x: float, y: float) -> None:
    side = -1 if x > 0.8 * ax.get_xlim()[1] else 1
    ax.annotate(
        style.literal(name),
        (x, y),
        (6 * side, 0),
        textcoords="offset points",
        ha="left" if side > 0 else "right",
        va="center",
        fontsize="small",
    )


def traits(model: Any, *, top: int = 30, ax: Axes | None = None) -> Axes:
    """Plot the standardised trait weights of a `MultiTaskSCCA` as a heat map.

    The column of a pair that failed the held-out test is faded, and its name is in brackets.

    Parameters
    ----------
    model : MultiTaskSCCA
        A fitted model.
    top : int, default=30
        The most traits to show.
    ax : Axes, optional
        Where to draw.
    """
    weights, found = by_column(model.pairs_.y.weights), confirmed(model)
    sizes = np.abs(weights * np.where(found, 1, 1e-3)).max(axis=1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[: min(top, np.count_nonzero(sizes))])
    ax = style.prepare(ax, style.rows_size(len(shown)))
    if not len(shown):
        return style.say_empty(ax, "No trait was selected")
    cells, limit = weights[shown], np.abs(weights).max()
    edges = np.arange(cells.shape[1] + 1) - 0.5, np.arange(len(cells) + 1) - 0.5
    faded = cells * np.where(found, 1, 0.2)
    ax.pcolormesh(*edges, faded, cmap=_DIVERGING, vmin=-limit, vmax=limit, edgecolor="white")
    for row, column in np.argwhere(cells) if cells.shape[1] <= 8 else ():
        ink = style.INK if found[column] else style.GREY
        ink = "white" if abs(faded[row, column]) > 0.65 * limit else ink
        text = f"{cells[row, column]:z.2f}"
        ax.text(column, row, text, ha="center", va="center", fontsize="x-small", color=ink)
    style.label_rows(ax, model.trait_names_[shown])
    ax.grid(False, axis="x")
    names = [style.literal(name, 14) for name in model.get_feature_names_out()]
    labels = [name if real else f"({name})" for name, real in zip(names, found, strict=True)]
    ax.set_xticks(range(len(labels)), labels, rotation=90 * (sum(map(len, labels)) > 30))
    ax.tick_params(axis="x", length=0)
    return ax


def score_pairs(
    result: Evaluation, diagnosis: Any = None, *, component: int = 1, ax: Axes | None = None
) -> Axes:
    """Plot each person's held-out trait score against their score on X.

    Parameters
    ----------
    result : Evaluation
        From `parsimo.evaluate` on a `MultiTaskSCCA`. The first repeat is shown.
    diagnosis : optional
        The one diagnosis to show; by default all.
    component : int, default=1
        The component, counted from 1.
    ax : Axes, optional
        Where to draw.
    """
    names = list(score_columns(component))
    if not set(names) <= set(result.predictions):
        raise InputError(f"This evaluation has no held-out scores of component {component}.")
    people = result.predictions.query("repeat == 0 and task >= 0")
    groups = {as_text(rows["observed"].iloc[0]): rows for _, rows in people.groupby("task")}
    if diagnosis is not None:
        if as_text(diagnosis) not in groups:
            raise InputError(
                f"There is no diagnosis {diagnosis!r}. Choose from {examples(groups)}."
            )
        groups = {as_text(diagnosis): groups[as_text(diagnosis)]}
    ax = style.prepare(ax)
    dots = [_scatter(ax, rows[names], int(rows["task"].iloc[0])) for rows in groups.values()]
    if len(groups) > 1:
        style.legend(ax, dots, list(groups))
    ax.set(xlabel="Held-out feature score", ylabel="Held-out trait score")
    return ax


def _scatter(ax: Axes, scores: pd.DataFrame, task: int) -> Any:
    x, y = scores.to_numpy().T
    return ax.scatter(
        x,
        y,
        np.clip(4000 / len(x), 5, 30),
        color=style.colour(task),
        marker=style.marker(task),
        alpha=0.7,
        linewidth=0,
        rasterized=len(x) > style.RASTER_FROM,
    )
