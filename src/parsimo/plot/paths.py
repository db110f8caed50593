"""Plots along the penalty: the coefficient path and the tuning curve."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from parsimo.errors import InputError
from parsimo.plot import style

_MOST_LINES = 300


def path(source: Any, *, names: Any = None, labelled: int = 6, ax: Axes | None = None) -> Axes:
    """Plot each coefficient against the penalty, and mark the chosen penalty.

    Parameters
    ----------
    source : fitted estimator, or the result of `parsimo.fit_path` or `parsimo.cv_path`
        An estimator must have a ``path_``.
    names : list of str, optional
        The names of the columns of ``X``, for a path, which does not keep them.
    labelled : int, default=6
        How many of the largest coefficients to colour and name. The 300 largest are drawn.
    ax : Axes, optional
        Where to draw.
    """
    table, chosen, label = _path_table(source, names)
    table = table[table.index > 0]
    ax = style.prepare(ax)
    if not table.to_numpy().any():
        return style.say_empty(ax, "No feature enters the path")
    alphas, values = table.index.to_numpy(), table.to_numpy()
    at = int(np.abs(alphas - chosen).argmin()) if chosen else -1
    order = np.lexsort((-np.abs(values).max(axis=0), -np.abs(values[at])))[:_MOST_LINES]
    rest = [np.column_stack([alphas, values[:, j]]) for j in order[labelled:]]
    ax.add_collection(LineCollection(rest, colors=style.FAINT, linewidths=0.6))
    lines = [
        ax.plot(alphas, values[:, j], color=style.colour(k), linestyle=style.line(k))[0]
        for k, j in enumerate(order[:labelled])
    ]
    if chosen:
        ax.axvline(chosen, **style.REFERENCE)
    style.penalty_axis(ax)
    ax.set_ylabel(label)
    if lines:
        style.legend(
            ax, lines, [style.shorten(name, 22) for name in table.columns[order[:labelled]]]
        )
    return ax


def tuning(source: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the tuning criterion against the penalty, and mark the choice.

    The curve through the chosen point is in colour; those of the other settings are grey.

    Parameters
    ----------
    source : fitted estimator, or the result of `parsimo.cv_path`
        An estimator must have a ``tuning_``.
    ax : Axes, optional
        Where to draw.
    """
    table = _tuning_table(source)
    # The settings precede `alpha`, and the criterion precedes `chosen`.
    settings = list(table.columns[: list(table.columns).index("alpha")])
    criterion = table.columns[list(table.columns).index("chosen") - 1]
    table = table[(table["alpha"] > 0) & np.isfinite(table["alpha"] + table[criterion])]
    ax = style.prepare(ax)
    if table.empty:
        return style.say_empty(ax, "No penalty was tuned")
    curves = [curve for _, curve in table.groupby(settings, dropna=False)] if settings else [table]
    keys = {}
    for curve in sorted(curves, key=lambda curve: curve["chosen"].any()):
        points = curve.sort_values("alpha")[["alpha", criterion]].to_numpy().T
        if curve["chosen"].any():
            name = ", ".join(
                f"{key.replace('_', ' ')} {_short(curve[key].iloc[0])}" for key in settings
            )
            keys[name or "curve"] = ax.plot(*points, color=style.ACCENT, marker=".")[0]
        else:
            keys["other settings"] = ax.plot(*points, color=style.FAINT, linewidth=1)[0]
    if not (best := table[table["chosen"]]).empty:
        look: dict[str, Any] = {"color": style.colour(1), "markeredgecolor": style.INK}
        keys["chosen"] = ax.plot(best["alpha"], best[criterion], "D", **look)[0]
    style.penalty_axis(ax)
    ax.set_ylabel(criterion.replace("_", " ").capitalize() if criterion.islower() else criterion)
    keys.pop("curve", None)
    style.legend(ax, list(keys.values())[::-1], list(keys)[::-1], loc="best")
    return ax


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _path_table(source: Any, names: Any) -> tuple[pd.DataFrame, float | None, str]:
    """Return the coefficients that are ever in use by alpha, the chosen alpha and a label."""
    if isinstance(getattr(source, "path_", None), pd.DataFrame):
        return source.path_, getattr(source, "alpha_", None), "Standardised weight"
    solved = getattr(source, "path", source)
    if not hasattr(solved, "coefs"):
        raise InputError(
            f"This {type(source).__name__} holds no path. Pass a fitted estimator that has a "
            "path_, or the result of fit_path or cv_path."
        )
    used = np.unique(solved.coefs.indices)
    if names is not None and len(names) != solved.coefs.shape[1]:
        raise InputError(f"There are {len(names):,} names for {solved.coefs.shape[1]:,} columns.")
    columns = [f"column {j}" for j in used] if names is None else np.asarray(names)[used]
    table = pd.DataFrame(solved.coefs[:, used].toarray(), index=solved.alphas, columns=columns)
    return table, getattr(source, "best_alpha", None), "Coefficient"


def _tuning_table(source: Any) -> pd.DataFrame:
    if isinstance(getattr(source, "tuning_", None), pd.DataFrame):
        return source.tuning_
    if not hasattr(source, "best_alpha"):
        raise InputError(
            f"This {type(source).__name__} holds no tuning curve. Pass an estimator that was "
            "fitted with its penalty left to be tuned, or the result of cv_path."
        )
    alphas, losses = source.path.alphas, -source.scores.mean(axis=0)
    return pd.DataFrame(
        {"alpha": alphas, "Held-out loss": losses, "chosen": alphas == source.best_alpha}
    )
