"""What a job supplies so that the report can tell of its model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from parsimo import plot
from parsimo.assess.result import Evaluation
from parsimo.assess.selection import STABLE
from parsimo.assess.wrappers import unwrap
from parsimo.data.names import count
from parsimo.errors import InputError
from parsimo.models.base import SparseModel
from parsimo.models.summary import Summary
from parsimo.plot import style

STANDING = {1: "better than", 0: "not clearly better than", -1: "worse than"}

_PLOTTED_FEATURES = 20


@dataclass(frozen=True)
class Figure:
    """A figure of the report. ``draw`` is called with ``ax=``; a ``wide`` one fills the row."""

    title: str
    caption: str
    draw: Callable[..., Axes]
    height: float = style.SIZE[1]
    wide: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """A table of the report. The frame's index is not shown, and its numbers are rounded."""

    title: str
    caption: str
    frame: pd.DataFrame


@dataclass(frozen=True)
class Tile:
    """A headline figure, with its label above and a remark below."""

    label: str
    value: str
    remark: str = ""


Exhibit = Figure | Table


class Story(ABC):
    """A job's sentences, figures, tables and citations. All text is plain, and is escaped later.

    ``reporting/JOB.py`` names its subclass ``STORY``. Only `methods` must be written; extend the
    others through ``super()``. ``result`` and ``stability`` are None where they were skipped.
    """

    # The question that the job answers, which heads the page.
    question: ClassVar[str]
    citations: ClassVar[tuple[str, ...]] = ()
    table_caption: ClassVar[str] = "Coefficients are in the input's units."

    def __init__(
        self, model: Any, result: Evaluation | None, stability: pd.DataFrame | None
    ) -> None:
        self.model = model
        self.result = result
        self.stability = stability

    @abstractmethod
    def methods(self) -> str:
        """Describe the estimator and its tuning, as a paper's methods section would."""

    @cached_property
    def summary(self) -> Summary:
        """The model's summary."""
        return self.model.summary()

    # The answer.

    def answer(self) -> list[str]:
        """Say how good the model is, against what, and how stable: the verdict first."""
        unknown = "The model was not tested on held-out samples, so how well it does is unknown."
        verdict = [unknown] if self.result is None else self.verdict(self.result)
        return [*verdict, *self.findings(), *self.steadiness()]

    def is_positive(self) -> bool | None:
        """Tell whether the verdict is good news, which colours it. None is for no verdict."""
        if self.result is None or self.result.reference is None:
            return None
        return self.result.beats_baseline

    def verdict(self, result: Evaluation) -> list[str]:
        """Say whether the model beats its baseline; then give the score and the difference."""
        score = f"Its held-out {result.metric.label} is {result.describe()}"
        if (name := result.reference) is None:
            return [f"The model's{score.removeprefix('Its')}."]
        standing = STANDING[result.standing(name)]
        theirs = result.metric.text(result.baselines.loc[name, "score"])
        return [
            f"On samples it had not seen, the model is {standing} {self.phrase(name)}.",
            f"{score}, against {theirs} for {name}: {result.describe_difference(name)}.",
        ]

    def phrase(self, baseline: str) -> str:
        """Word a baseline's name to follow "better than"."""
        return baseline

    def findings(self) -> list[str]:
        """Say what the model selected."""
        n_selected = len(self.model.selected_)
        offered = count(self.model.n_features_in_, "feature")
        return [f"It uses {f'{n_selected:,}' if n_selected else 'none'} of the {offered}."]

    def steadiness(self) -> list[str]:
        """Say how stable the selection is."""
        if self.stability is None or not (n_selected := self.stability["selected"].sum()):
            return []
        n_stable = self.n_stable()
        halves = self.stability.attrs.get("n_subsamples", "the")
        share = {0: "none was", 1: "one was", n_selected: "all were"}.get(n_stable)
        subject = f"Of the {n_selected:,} selected features, {share or f'{n_stable:,} were'}"
        if n_selected == 1:
            subject = f"The selected feature was{'' if n_stable else ' not'}"
        sentence = f"{subject} chosen again in at least {STABLE:.0%} of {halves} random halves"
        if n_stable and self.is_positive() is False:
            return [f"{sentence} of the data, which alone is no evidence of a real effect."]
        if n_stable < n_selected / 2:
            return [f"{sentence} of the data, so expect another cohort to give a different list."]
        return [f"{sentence} of the data."]

    def n_stable(self) -> int:
        """Count the selected features that are stable."""
        if self.stability is None:
            return 0
        return int((self.stability["selected"] & (self.stability["frequency"] >= STABLE)).sum())

    def tiles(self) -> list[Tile]:
        """List up to four headline figures."""
        tiles = []
        if (result := self.result) is not None:
            text, (lower, upper) = result.metric.text, result.interval
            limits = f"95% interval {text(lower)} to {text(upper)}" if np.isfinite(lower) else ""
            tiles.append(Tile(f"Held-out {result.metric.label}", text(result.score), limits))
            if (name := result.reference) is not None:
                tiles.append(Tile("Baseline", text(result.baselines.loc[name, "score"]), name))
        offered = f"of {self.model.n_features_in_:,}"
        tiles.append(Tile("Features selected", f"{len(self.model.selected_):,}", offered))
        if self.stability is not None:
            often = f"in {STABLE:.0%} of halves or more"
            tiles.append(Tile("Stable features", f"{self.n_stable():,}", often))
        return tiles

    # The sections.

    def performance(self, result: Evaluation) -> list[Exhibit]:
        """List the figures and tables of the held-out evaluation. Figures are shown first."""
        caption = f"From {result.scheme()} of {count(result.n_samples, 'sample')}."
        if result.reference is not None:
            caption += f" The baseline is {result.reference}."
        if losses := [m.label for m in result.definitions.values() if m.higher_is_better is False]:
            caption += f" Lower is better for {' and '.join(losses)}."
        exhibits: list[Exhibit] = [Table("Held-out metrics", caption, _metrics_table(result))]
        if result.baselines.empty:
            return exhibits
        return [
            Figure(
                "Against the alternatives",
                "Each with its 95% interval, on the same folds. Intervals can overlap where the "
                "paired difference, tabulated below, is clear.",
                partial(plot.comparison, result),
            ),
            *exhibits,
            Table(
                "Paired comparisons",
                f"The model's {result.metric.label} minus each alternative's, on the same samples"
                f"{', in percentage points' if result.metric.percent else ''}.",
                _comparisons_table(result),
            ),
        ]

    def selection(self) -> list[Exhibit]:
        """List the figures and tables of what was selected."""
        table, exhibits = self.summary.table, list[Exhibit]()
        n_rows = min(len(table), _PLOTTED_FEATURES)
        if self.stability is not None:
            n_rows = min(max(n_rows, (self.stability["frequency"] > 0).sum()), _PLOTTED_FEATURES)
        height = style.rows_size(n_rows)[1]
        if len(table) and "weight" in table:
            caption = "Weights are on a common scale, so that features can be compared."
            exhibits.append(
                Figure("Leading features", caption, partial(plot.markers, self.model), height)
            )
        if self.stability is not None:
            caption = (
                "How often each feature is selected from a random half of the samples. Features "
                f"that carry the same signal take turns. The dashed line marks {STABLE:.0%}."
            )
            exhibits.append(
                Figure("Stability", caption, partial(plot.stability, self.stability), height)
            )
            shares = self.stability.set_index("feature")["frequency"].reindex(table["feature"])
            table = table.copy()
            table.insert(1, "stability", ["" if np.isnan(s) else f"{s:.0%}" for s in shares])
        exhibits.append(Table("Selected features", self.table_caption, table))
        exhibits += [Table(title, "", frame) for title, frame in self.summary.tables.items()]
        return exhibits

    def tuning(self) -> list[Exhibit]:
        """List the figures and tables of how the model was tuned."""
        exhibits: list[Exhibit] = []
        tuning, path = (getattr(self.model, name, None) for name in ("tuning_", "path_"))
        if isinstance(tuning, pd.DataFrame) and len(tuning) > 1:
            caption = (
                "The criterion that chose the penalty. Being the best of many, the chosen value "
                "flatters the model: rely on the held-out figures instead."
            )
            exhibits.append(Figure("Tuning curve", caption, partial(plot.tuning, self.model)))
        if isinstance(path, pd.DataFrame) and len(path) > 1:
            caption = "Features enter as the penalty falls. The dashed line marks the chosen one."
            exhibits.append(Figure("Coefficient path", caption, partial(plot.path, self.model)))
        return exhibits


def story_of(model: Any, result: Evaluation | None, stability: pd.DataFrame | None) -> Story:
    """Build the story of a fitted model, which may be inside a pipeline or a search."""
    model = unwrap(model)[1]
    if not isinstance(model, SparseModel) or not model.__sklearn_is_fitted__():
        raise InputError("A report needs one of parsimo's estimators, fitted. Call fit first.")
    if result is not None and (not isinstance(result, Evaluation) or result.job != model._job):
        raise InputError(f"result must come from parsimo.evaluate on a {type(model).__name__}.")
    if stability is not None and not {"feature", "frequency", "selected"} <= set(stability):
        raise InputError("stability must be the table that parsimo.stability returns.")
    return import_module(f"parsimo.reporting.{model._job}").STORY(model, result, stability)


def _metrics_table(result: Evaluation) -> pd.DataFrame:
    rows = []
    for name, metric in result.definitions.items():
        value, lower, upper = map(metric.text, result.metrics.loc[name])
        row = {"Metric": metric.label[:1].upper() + metric.label[1:], "Estimate": value}
        row["95% interval"] = "" if lower == "n/a" else f"{lower} to {upper}"
        if result.reference is not None:
            row["Baseline"] = metric.text(result.comparisons.loc[(name, result.reference), "score"])
        rows.append(row)
    return pd.DataFrame(rows)


def _comparisons_table(result: Evaluation) -> pd.DataFrame:
    signed = partial(result.metric.text, signed=True)
    readings = {1: "better", 0: "not clearly different", -1: "worse"}
    return pd.DataFrame(
        {
            "Alternative": name,
            "Its score": result.metric.text(row["score"]),
            "Difference": signed(row["difference"]),
            "95% interval": " to ".join(map(signed, row[["difference_lower", "difference_upper"]])),
            "The model is": readings[result.standing(name)],
        }
        for name, row in result.baselines.iterrows()
    )
