"""The look that every plot shares, and users' text made safe for matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
LINES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
ACCENT = PALETTE[0]
INK = "#1f2933"
GREY = "#7b8794"
FAINT = "#d5dae0"

# A line of reference: no effect, perfect agreement, or a chosen value.
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": "--"}
SIZE = (4.6, 3.5)

# Beyond this many points a scatter is stored as an image, which keeps vector files small.
RASTER_FROM = 1500


def prepare(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """Return the given axes or, failing those, new ones, without their top and right edges."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def rows_size(n_rows: int) -> tuple[float, float]:
    """Return the figure size for a plot with a labelled row for each of several things."""
    return SIZE[0], max(1.7, 0.95 + 0.2 * n_rows)


def colour(position: int) -> str:
    """Return the colour of a series. Pair it with `marker` or `line`, so that grey print works."""
    return PALETTE[position % len(PALETTE)]


def marker(position: int) -> str:
    """Return the marker of a series."""
    return MARKERS[position % len(MARKERS)]


def line(position: int) -> Any:
    """Return the line style of a series."""
    return LINES[position % len(LINES)]


def shorten(text: Any, width: int) -> str:
    """Fit text on one line of this many characters, keeping both of its ends."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    return shown if len(shown) <= width else f"{shown[: width - 9]}…{shown[-8:]}"


def literal(text: Any, width: int = 28) -> str:
    """Shorten a user's text for a label, and keep matplotlib from reading it as mathematics."""
    return shorten(text, width).replace("$", r"\$")


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[Any], **options: Any) -> None:
    """Add a legend of users' labels, inside the axes if ``loc`` is given and else above them."""
    texts = [literal(label, 40) for label in labels]
    if "loc" not in options:
        per_row = max(1, 56 // (max(map(len, texts), default=0) + 5))
        options = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": per_row, **options}
    options = {"frameon": False, "fontsize": "small", "borderaxespad": 0.2, **options}
    # Labels are set afterwards, as matplotlib drops one that starts with an underscore.
    box = ax.legend(handles, ["-"] * len(texts), columnspacing=1.2, handletextpad=0.5, **options)
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set_text(text)


def label_rows(ax: Axes, labels: Sequence[Any], width: int = 28) -> np.ndarray:
    """Give each label a row, the first at the top, and return the rows' heights."""
    rows = np.arange(len(labels))
    ax.set_yticks(rows, [literal(label, width) for label in labels])
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color=FAINT, linewidth=0.5)
    return rows


def plain_log_ticks(axis: Axis) -> None:
    """Mark a logarithmic axis with plain numbers, at 1, 2 and 5 where there is room."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def penalty_axis(ax: Axes) -> None:
    """Make x a logarithmic axis of alpha, on which models grow from left to right."""
    ax.set_xscale("log")
    low, high = sorted(ax.get_xlim())
    ax.set_xlim(high, low)
    plain_log_ticks(ax.xaxis)
    ax.set_xlabel("Penalty (alpha)")


def say_empty(ax: Axes, text: str) -> Axes:
    """Write why there is nothing to draw."""
    ax.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set_axis_off()
    return ax
