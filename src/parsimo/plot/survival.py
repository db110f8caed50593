"""Plots for survival: clinical effects, held-out risk groups and calibration."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from parsimo.assess.result import Evaluation, evaluation_of
from parsimo.assess.survival import outcome_of
from parsimo.assess.survival_metrics import quantile_groups
from parsimo.data.kaplan_meier import KaplanMeier, kaplan_meier
from parsimo.errors import InputError
from parsimo.plot import style

RISK_GROUPS_SIZE = (5.4, 4.2)

_GROUP_NAMES = {1: ["all"], 2: ["low", "high"], 3: ["low", "middle", "high"]}
_CURVE_POINTS = 600
_MOST_LEVELS = 12


def effect(model: Any, term: Any, *, ax: Axes | None = None) -> Axes:
    """Plot a clinical term's time ratio against the average person, with its 95% limits.

    Parameters
    ----------
    model : PartlyLinearAFT
        A fitted model.
    term : str or int
        A name in ``model.terms_``. An interaction is drawn as one curve of its first input for
        each of a few values of its second.
    ax : Axes, optional
        Where to draw.
    """
    table = model.clinical_effect(term)
    ax = style.prepare(ax)
    inputs = table.iloc[:, :-3]
    is_curve = inputs.iloc[:, 0].nunique() > _MOST_LEVELS and inputs.dtypes.iloc[0].kind == "f"
    series = table.groupby(
        inputs.iloc[:, 1] if inputs.shape[1] > 1 else [0] * len(table), sort=False
    )
    handles = [
        _draw_effect(ax, own, k, is_curve, shift=0.5 * (k + 0.5) / len(series) - 0.25)
        for k, (_, own) in enumerate(series)
    ]
    if len(handles) > 1:
        style.legend(ax, handles, [f"{inputs.columns[1]} {_text(value)}" for value, _ in series])
    ax.axhline(1, **style.REFERENCE)
    ax.set(yscale="log", xlabel=style.literal(inputs.columns[0], 50), ylabel="Time ratio")
    style.plain_log_ticks(ax.yaxis)
    low, high = ax.get_ylim()
    if high < 6 * low:
        ax.yaxis.set_major_locator(MaxNLocator(5))
    return ax


def _draw_effect(ax: Axes, table: pd.DataFrame, k: int, is_curve: bool, shift: float) -> Artist:
    values, (ratio, lower, upper) = table.iloc[:, 0], table.iloc[:, -3:].to_numpy().T
    colour = style.colour(k)
    if is_curve:
        ax.fill_between(values, lower, upper, color=colour, alpha=0.15, linewidth=0)
        return ax.plot(values, ratio, color=colour, linestyle=style.line(k))[0]
    places = np.arange(len(table))
    labels = [style.literal(_text(value), 16) for value in values]
    ax.set_xticks(places, labels, rotation=90 if sum(map(len, labels)) > 36 else 0)
    ax.set_xlim(-0.5, len(table) - 0.5)
    ax.vlines(places + shift, lower, upper, color=colour)
    return ax.plot(places + shift, ratio, style.marker(k), color=colour)[0]


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def risk_groups(result: Evaluation, *, n_groups: int = 3, ax: Axes | None = None) -> Axes:
    """Plot Kaplan-Meier curves of groups of held-out risk, with 95% limits and numbers at risk.

    Parameters
    ----------
    result : Evaluation
        From `parsimo.evaluate`. Its first repeat is used.
    n_groups : int, default=3
        How many groups of equal size to cut each fold into.
    ax : Axes, optional
        Where to draw.
    """
    held_out = evaluation_of("survival", result).predictions.query("repeat == 0")
    if not 1 <= n_groups <= len(style.PALETTE):
        raise InputError(f"n_groups must be from 1 to {len(style.PALETTE)}, not {n_groups}.")
    risk, folds = held_out["risk"], held_out["fold"].to_numpy()
    if np.bincount(folds).min() >= n_groups:  # Each fold's risks come from a model of its own.
        within = risk.groupby(folds)
        risk = (within.rank() - 0.5) / within.transform("size")
    groups, y = quantile_groups(risk.to_numpy(), n_groups), outcome_of(held_out)
    curves = [
        kaplan_meier(y["time"][groups == k], y["event"][groups == k]) for k in np.unique(groups)
    ]
    names = _GROUP_NAMES.get(len(curves), [f"group {k + 1}" for k in range(len(curves))])

    ax = style.prepare(ax, RISK_GROUPS_SIZE)
    handles = [_draw_curve(ax, curve, k) for k, curve in enumerate(curves)]
    style.legend(ax, handles, [f"{name} risk" for name in names] if len(names) > 1 else names)
    end = np.quantile(y["time"], 0.98)
    ax.set(xlim=(0, end), ylim=(0, 1.02), xlabel="Time", ylabel="Free of the event")
    ax.set_xticks([tick for tick in MaxNLocator(6).tick_values(0, end) if tick <= end])
    ax.yaxis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    _write_at_risk(ax, curves, names)
    return ax


def _draw_curve(ax: Axes, curve: KaplanMeier, k: int) -> Artist:
    times = np.r_[0.0, curve.times]
    if len(times) > _CURVE_POINTS:
        times = np.quantile(times, np.linspace(0, 1, _CURVE_POINTS))
    colour = style.colour(k)
    ax.fill_between(
        times, *curve.interval(times), step="post", color=colour, alpha=0.12, linewidth=0
    )
    return ax.step(times, curve.at(times), where="post", color=colour, linestyle=style.line(k))[0]


def _write_at_risk(ax: Axes, curves: list[KaplanMeier], names: list[str]) -> None:
    def write(text: str, time: float, across: float, down: float, **look: Any) -> None:
        place: Any = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        ax.annotate(text, (time, 0), (across, -down), fontsize="small", **place, **look)

    write("At risk", 0, -20, 40, ha="right", color=style.INK)
    for k, (curve, name) in enumerate(zip(curves, names, strict=True)):
        write(name, 0, -20, 52 + 12 * k, ha="right", color=style.colour(k))
        for time in ax.get_xticks():
            write(f"{curve.at_risk_at(time):,}", time, 0, 52 + 12 * k, ha="center", color=style.INK)


def survival_calibration(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Plot observed against predicted survival at the horizon, in groups of held-out predictions.

    Parameters
    ----------
    result : Evaluation
        From `parsimo.evaluate`.
    ax : Axes, optional
        Where to draw.
    """
    table, horizon = (
        evaluation_of("survival", result).details["calibration"],
        result.details["horizon"],
    )
    ax = style.prepare(ax)
    ax.plot([0, 1], [0, 1], **style.REFERENCE)
    ax.vlines(table["predicted"], table["lower"], table["upper"], color=style.ACCENT)
    ax.plot(table["predicted"], table["observed"], "o", color=style.ACCENT)
    ax.set(xlabel=f"Predicted survival at time {horizon:g}", ylabel="Observed (Kaplan-Meier)")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    return ax
