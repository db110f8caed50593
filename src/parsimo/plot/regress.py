"""Plots for regression: the course of the proof, and held-out predictions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from parsimo.assess.result import Evaluation, evaluation_of
from parsimo.errors import InputError
from parsimo.plot import style


def bounds(source: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the best objective and the lower bound against time. Where they meet, the proof is done.

    Parameters
    ----------
    source : fitted ConcaveRegression, or the result of `parsimo.minimize_concave`
        Whose proof to draw.
    ax : Axes, optional
        Where to draw.
    """
    if hasattr(source, "certificate_"):
        certificate, trace = source.certificate_, source.trace_.to_numpy()
    elif hasattr(source, "certificate"):
        certificate, trace = source.certificate, source.trace
    else:
        raise InputError("Pass a fitted ConcaveRegression, or the result of minimize_concave.")
    ax = style.prepare(ax)
    if len(trace) < 2:
        solved = certificate.status == "optimal"
        return style.say_empty(ax, "No search was needed" if solved else "No proof was attempted")
    seconds, best, bound = np.where(np.isfinite(trace), trace, np.nan).T
    ax.fill_between(seconds, bound, best, step="post", color=style.FAINT, alpha=0.5, linewidth=0)
    lines = [
        *ax.step(seconds, best, where="post", color=style.ACCENT),
        *ax.step(seconds, bound, where="post", color=style.colour(5), linestyle="--"),
    ]
    where = "within the box" if certificate.scope == "box" else "global"
    style.legend(ax, lines, ["best fit", f"lower bound ({where})"])
    ax.set(xlabel="Seconds of proof", ylabel="Objective", xlim=(0, None))
    ax.locator_params(axis="x", nbins=5)
    return ax


def predicted(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Plot each sample's outcome against its held-out prediction, from the first repeat.

    Parameters
    ----------
    result : Evaluation
        From `parsimo.evaluate` on a `ConcaveRegression`.
    ax : Axes, optional
        Where to draw.
    """
    first = evaluation_of("regress", result).predictions.query("repeat == 0")
    ax = style.prepare(ax)
    look: dict[str, Any] = {"color": style.ACCENT, "edgecolor": "white", "linewidth": 0.4}
    look |= {"s": 22} if len(first) < style.RASTER_FROM else {"s": 8, "rasterized": True}
    ax.scatter(first["prediction"], first["observed"], alpha=0.8, **look)
    centre = float(first["prediction"].mean())
    ax.axline((centre, centre), slope=1, **style.REFERENCE)
    ax.set(xlabel="Held-out prediction", ylabel="Observed outcome")
    return ax
