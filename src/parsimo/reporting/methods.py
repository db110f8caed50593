"""The report's account of how it was made: methods, citations, settings and versions."""

import platform
import reprlib
from importlib.metadata import version
from typing import Any

import numpy as np

from parsimo._version import __version__
from parsimo.assess.result import Evaluation
from parsimo.assess.selection import STABLE
from parsimo.data.names import count
from parsimo.reporting.story import Story

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn")
_STABILITY_SELECTION = (
    "Meinshausen N, Bühlmann P (2010). Stability selection. Journal of the Royal Statistical "
    "Society, Series B 72, 417-473."
)
_COMPLEMENTARY_PAIRS = (
    "Shah RD, Samworth RJ (2013). Variable selection with error control: another look at "
    "stability selection. Journal of the Royal Statistical Society, Series B 75, 55-80."
)


def paragraphs(story: Story) -> list[str]:
    """Describe the fit, the evaluation and the stability analysis."""
    texts = [story.methods()]
    if story.result is not None:
        texts.append(_evaluation(story.result))
    if story.stability is not None:
        texts.append(_stability(story))
    return texts


def citations(story: Story) -> list[str]:
    """List the works that `paragraphs` cites."""
    shared = () if story.stability is None else (_STABILITY_SELECTION, _COMPLEMENTARY_PAIRS)
    return sorted({*story.citations, *shared})


def settings(model: Any) -> dict[str, str]:
    """List the estimator's settings, but for ``n_jobs``, on which no result depends."""
    brief = reprlib.Repr()
    brief.maxlist = brief.maxtuple = brief.maxdict = 12
    brief.maxstring = brief.maxother = 200
    given = model.get_params(deep=False)
    return {name: brief.repr(value) for name, value in given.items() if name != "n_jobs"}


def versions() -> dict[str, str]:
    """List the versions that the numbers depend on."""
    ours = {"parsimo": __version__, "Python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}


def _evaluation(result: Evaluation) -> str:
    folds = f"{'stratified folds, ' if result.stratified else ''}seed {result.random_state}"
    text = (
        f"Performance was estimated by {result.scheme()} ({folds}), with all preprocessing, "
        "selection and tuning redone inside each training set. The figures thus describe the "
        "whole procedure, trained on fewer samples than the final model was. "
    )
    unit = "groups" if result.n_groups else "samples"
    if result.n_groups:
        text += f"The samples of each of {count(result.n_groups, 'group')} were kept together. "
    text += f"Intervals (95%) come from a jackknife over the held-out {unit}"
    if len(result.folds) > 1:
        text += ", with the variance doubled because the folds share training data"
    return f"{text}. They allow for selection and tuning, but not for a change of population."


def _stability(story: Story) -> str:
    table = story.stability
    assert table is not None
    tuning = "tuned afresh" if table.attrs.get("retuned") else "with the full fit's tuning"
    text = (
        f"For stability, the model was refitted, {tuning}, to "
        f"{table.attrs.get('n_subsamples', 'random')} halves of the samples, drawn in "
        "complementary pairs (Meinshausen and Bühlmann, 2010; Shah and Samworth, 2013)."
    )
    stable = table[table["frequency"] >= STABLE]
    if stable.empty:
        return text
    reached = f"the {count(len(stable), 'feature')} selected in at least {STABLE:.0%} of them"
    if np.isnan(bound := stable["false_bound"].iloc[-1]):
        return f"{text} The fits select too much to bound the errors among {reached}."
    return (
        f"{text} If all irrelevant features are equally likely to be selected, at most "
        f"{max(bound, 0.01):.2f} of {reached} are expected to be irrelevant."
    )
