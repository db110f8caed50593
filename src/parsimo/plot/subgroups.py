"""Plots for a treatment rule: its effects, the arms' overlap and the outcomes by subgroup."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from parsimo.data.ids import as_text
from parsimo.models.rule import TreatmentRule
from parsimo.models.rule.description import good_direction, measure
from parsimo.models.rule.study import arm_position
from parsimo.plot import style

_KINDS = {"overall": (style.GREY, "D"), "subgroup": (style.ACCENT, "o"), "gain": (style.INK, "s")}


def forest(model: TreatmentRule, *, ax: Axes | None = None) -> Axes:
    """Plot the effects overall and within the subgroups, and the rule's gains, with 95% intervals.

    Parameters
    ----------
    model : TreatmentRule
        A fitted rule. A subgroup that is too small for an estimate is left out.
    ax : Axes, optional
        Where to draw.
    """
    check_is_fitted(model)
    effects = model.effects_.dropna(subset="estimate")
    ax = style.prepare(ax, forest_size(model))
    rows = style.label_rows(ax, [_comparison(row, model) for row in effects.itertuples()], 84)
    for height, row in zip(rows, effects.itertuples(), strict=True):
        colour, marker = _KINDS[row.kind]
        ax.plot([row.lower, row.upper], [height, height], color=colour, linewidth=1.8)
        ax.plot(row.estimate, height, marker, color=colour, markeredgecolor="white")
    ax.axvline(0, **style.REFERENCE)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.set_xlabel(f"Difference in {measure(model)}\n({good_direction(model)})")
    return ax


def forest_size(model: TreatmentRule) -> tuple[float, float]:
    """Return the size that suits a rule's `forest`."""
    return 7.5, 1.1 + 0.27 * model.effects_["estimate"].count()


def _comparison(row: Any, model: TreatmentRule) -> str:
    versus = style.shorten(as_text(row.versus), 14)
    if row.kind == "gain":
        return f"{'rule' if model.subgroup_found_ else 'exploratory rule'} vs {versus} for all"
    arm = style.shorten(as_text(row.arm), 14)
    among = "everyone" if row.kind == "overall" else f"{row.n:,} advised {arm}"
    is_exploratory = row.kind == "subgroup" and not model.subgroup_found_
    return f"{arm} vs {versus}, in {among}{' (exploratory)' * is_exploratory}"


def overlap(model: TreatmentRule, *, arm: Any = None, ax: Axes | None = None) -> Axes:
    """Plot the chance of an arm among those who received it (above) and the others (below).

    Parameters
    ----------
    model : TreatmentRule
        A fitted rule.
    arm : label, optional
        By default, the last of the sorted arms.
    ax : Axes, optional
        Where to draw.
    """
    check_is_fitted(model)
    label = model.arms_.tolist()[-1 if arm is None else arm_position(arm, model.arms_, "arm")]
    bins = model.overlap_.histogram[model.overlap_.histogram["arm"] == label]
    ax = style.prepare(ax)
    look: dict[str, Any] = {"align": "edge", "edgecolor": "white"}
    left, width, name = bins["lower"], bins["upper"] - bins["lower"], as_text(label)
    bars = [
        ax.bar(left, bins["received"], width, color=style.colour(0), **look),
        ax.bar(left, -bins["others"], width, color=style.colour(1), **look),
    ]
    style.legend(ax, [each[0] for each in bars], [f"received {name}", "did not"])
    ax.axhline(0, color=style.INK, linewidth=0.8)
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.yaxis.set_major_formatter(lambda count, _: f"{abs(count):,.0f}")
    source = "Known" if model.overlap_.known else "Estimated"
    ax.set(xlim=(0, 1), xlabel=f"{source} chance of {style.literal(name)}", ylabel="People")
    return ax


def subgroup_outcomes(model: TreatmentRule, *, ax: Axes | None = None) -> Axes:
    """Plot the mean outcome under each arm, in everyone and among those recommended each arm.

    The means are doubly robust, and each person's recommendation comes from other folds.

    Parameters
    ----------
    model : TreatmentRule
        A fitted rule.
    ax : Axes, optional
        Where to draw.
    """
    check_is_fitted(model)
    arms = [as_text(arm) for arm in model.arms_.tolist()]
    figures = model.subgroup_outcomes_[["estimate", "lower", "upper"]].to_numpy()
    figures = figures.reshape(-1, len(arms), 3)
    shown = ~np.isnan(figures[:, 0, 0])
    names = np.array(["everyone", *(f"advised\n{style.literal(arm, 12)}" for arm in arms)])
    ax, places, keys = style.prepare(ax), np.arange(shown.sum()), []
    for k, offset in enumerate(np.linspace(-0.3, 0.3, len(arms) + 2)[1:-1]):
        estimate, lower, upper = figures[shown, k].T
        ax.vlines(places + offset, lower, upper, color=style.colour(k), linewidth=1.8)
        keys += ax.plot(places + offset, estimate, style.marker(k), color=style.colour(k))
    style.legend(ax, keys, [f"under {arm}" for arm in arms])
    ax.set_xticks(places, names[: len(shown)][shown])
    ax.set_xlim(-0.5, len(places) - 0.5)
    ax.grid(axis="y", color=style.FAINT, linewidth=0.5)
    ax.set_ylabel(f"{measure(model).capitalize()}\n({good_direction(model)})")
    return ax
