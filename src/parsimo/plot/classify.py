"""Plots for classification: scores, ROC, calibration and the confusion table."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from sklearn.metrics import roc_curve

from parsimo.assess.classify import auc, probability_column
from parsimo.assess.intervals import FOLD_DEPENDENCE, wilson
from parsimo.assess.result import Evaluation, evaluation_of
from parsimo.errors import InputError
from parsimo.models.base import in_order_of
from parsimo.plot import style

_FEWEST_IN_RANGE = 10
_SHADES = LinearSegmentedColormap.from_list("shades", ["#f5f8fb", style.ACCENT])


def scores(source: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Plot each sample's discriminant scores, by its true class.

    With two classes the score is the log-odds of the second. With more, the plot shows the two
    directions along which the log-probabilities vary most.

    Parameters
    ----------
    source : Evaluation or fitted classifier
        An evaluation gives held-out scores, from its first repeat. Scores of the samples that a
        model was fitted to look far better separated than new samples will.
    X, y : table and labels, optional
        The samples to score, if ``source`` is a classifier.
    ax : Axes, optional
        Where to draw.
    """
    held_out = isinstance(source, Evaluation)
    if held_out:
        classes, members, chances = _held_out(source)
        first = (source.predictions["repeat"] == 0).to_numpy()
        members, chances = members[first], chances[first]
    elif X is None or y is None:
        raise InputError("Pass the result of evaluate, or a fitted classifier with X and y.")
    else:
        classes, chances = source.classes_, source.predict_proba(X)
        members = np.ravel(in_order_of(X, y))[:, None] == classes
    logs = np.log(np.maximum(chances, 1e-300))
    prefix = "Held-out " if held_out else ""
    ax = style.prepare(ax)
    if len(classes) == 2:
        jitter = np.random.default_rng(0).uniform(-0.28, 0.28, len(logs))
        points = np.column_stack([logs[:, 1] - logs[:, 0], members[:, 1] + jitter])
        style.label_rows(ax, list(classes), 16)
        ax.axvline(0, **style.REFERENCE)
        ax.set_xlabel(f"{(prefix + 'log-odds').capitalize()} of {style.literal(classes[1])}")
    else:
        logs -= logs.mean(axis=1, keepdims=True)
        logs -= logs.mean(axis=0)
        points = logs @ np.linalg.svd(logs, full_matrices=False)[2][:2].T
        ax.set(xlabel=f"{prefix}score 1".capitalize(), ylabel=f"{prefix}score 2".capitalize())
    look: dict[str, Any] = {"edgecolor": "white", "linewidth": 0.4, "alpha": 0.85}
    look |= {"s": 26} if len(points) < style.RASTER_FROM else {"s": 8, "rasterized": True}
    dots = [
        ax.scatter(*points[member].T, color=style.colour(k), marker=style.marker(k), **look)
        for k, member in enumerate(members.T)
    ]
    if len(classes) > 2:
        style.legend(ax, dots, list(classes))
    return ax


def roc(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Plot the held-out ROC curve; with more than two classes, each against the rest.

    The curves pool the folds, while the AUC in the legend compares samples within a fold.

    Parameters
    ----------
    result : Evaluation
        From `parsimo.evaluate`.
    ax : Axes, optional
        Where to draw.
    """
    classes, members, chances = _held_out(result)
    ax = _unit_square(ax, "1 - specificity", "Sensitivity")
    folds, repeats = (result.predictions[name].to_numpy() for name in ("fold", "repeat"))
    lines, labels = [], []
    for position, k in enumerate(_curve_classes(members)):
        false, true, _ = roc_curve(members[:, k], chances[:, k])
        look = {"color": style.colour(position), "linestyle": style.line(position)}
        lines += ax.plot(false, true, linewidth=1.7, **look)
        areas = [
            auc(members[repeats == r, k], chances[repeats == r, k], folds[repeats == r])
            for r in range(result.repeats)
        ]
        labels.append(f"{style.shorten(classes[k], 20)} (AUC {np.mean(areas):.3f})")
    style.legend(ax, lines, labels, loc="lower right")
    return ax


def calibration(result: Evaluation, *, bins: int = 5, ax: Axes | None = None) -> Axes:
    """Plot how often a class occurred against its held-out probability, with 95% intervals.

    Parameters
    ----------
    result : Evaluation
        From `parsimo.evaluate`.
    bins : int, default=5
        The number of equal ranges of probability. One of under ten samples joins a neighbour.
    ax : Axes, optional
        Where to draw.
    """
    classes, members, chances = _held_out(result)
    ax = _unit_square(ax, "Predicted probability", "Observed share")
    shown = _curve_classes(members)
    lines = []
    for position, k in enumerate(shown):
        ranges = _ranges(chances[:, k], bins, _FEWEST_IN_RANGE * result.repeats)
        cells = [ranges == value for value in np.unique(ranges)]
        predicted = np.array([chances[cell, k].mean() for cell in cells])
        observed = np.array([members[cell, k].mean() for cell in cells])
        sizes = [cell.sum() / result.repeats / FOLD_DEPENDENCE for cell in cells]
        limits = np.array([wilson(*pair, 1.96) for pair in zip(observed, sizes, strict=True)])
        colour = style.colour(position)
        ax.vlines(predicted, *limits.T, color=colour, linewidth=1, alpha=0.35)
        look: dict[str, Any] = {"marker": style.marker(position), "markeredgecolor": "white"}
        lines += ax.plot(predicted, observed, color=colour, linewidth=1.2, **look)
    style.legend(ax, lines, list(classes[shown]))
    return ax


def confusion(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Plot the held-out confusion table, shaded by each cell's share of its true class.

    Parameters
    ----------
    result : Evaluation
        From `parsimo.evaluate`. With repeats, the counts are means over them.
    ax : Axes, optional
        Where to draw.
    """
    classes = _held_out(result)[0]
    counts = result.details["confusion"].to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    ax = style.prepare(ax)
    places = style.label_rows(ax, list(classes), 16)
    ax.grid(False)
    ax.pcolormesh(places, places, shares, cmap=_SHADES, vmin=0, vmax=1, edgecolor="white")
    size = "medium" if len(classes) <= 8 else "xx-small"
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else style.INK if count else style.GREY
        text = f"{count:,.1f}".removesuffix(".0")
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    labels = [style.literal(label, 16) for label in classes]
    crowded = len(classes) * max(map(len, labels)) > 36
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, labels, **(slant if crowded else {}))
    ax.tick_params(length=0)
    ax.spines["bottom"].set_visible(False)
    ax.set(xlabel="Predicted class", ylabel="True class")
    return ax


def _held_out(result: Evaluation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the classes, and by row and class the true membership and the probability."""
    classes = evaluation_of("classify", result).details["confusion"].index.to_numpy()
    chances = result.predictions[[probability_column(label) for label in classes]].to_numpy()
    return classes, result.predictions["observed"].to_numpy()[:, None] == classes, chances


def _ranges(chances: np.ndarray, bins: int, fewest: int) -> np.ndarray:
    """Number equal ranges of probability, merging a sparse one with its sparser neighbour."""
    ranges = np.minimum((chances * bins).astype(int), bins - 1)
    while True:
        _, ranges, sizes = np.unique(ranges, return_inverse=True, return_counts=True)
        if len(sizes) == 1 or sizes[sparsest := sizes.argmin()] >= fewest:
            return ranges
        before, after = np.r_[np.inf, sizes, np.inf][[sparsest, sparsest + 2]]
        ranges[ranges == sparsest] += -1 if before <= after else 1


def _curve_classes(members: np.ndarray) -> np.ndarray:
    """Of two classes, the second says all."""
    return np.array([1]) if members.shape[1] == 2 else np.flatnonzero(members.any(axis=0))


def _unit_square(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = style.prepare(ax)
    ax.plot([0, 1], [0, 1], color=style.FAINT, linewidth=1, zorder=0)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel=xlabel, ylabel=ylabel)
    return ax
