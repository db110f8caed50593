"""A rule in words and as a table, with the levels that it treats alike merged."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsimo.data.ids import as_text
from parsimo.models.rule.decision import Decision


class Line(NamedTuple):
    """One summand of the scores: a measurement's multiple, or points under a condition."""

    feature: Any
    term: str
    is_condition: bool
    coefs: np.ndarray


def arm_name(label: Any) -> str:
    return f"arm '{as_text(label)}'"


def feature_table(decision: Decision) -> pd.DataFrame:
    """List the inputs in use, the most important first."""
    encoder, order = decision.terms.encoder, decision.ranking()
    columns = {
        "feature": encoder.labels,
        "kind": encoder.kinds,
        "importance": decision.importances(),
    }
    return pd.DataFrame({name: column[order] for name, column in columns.items()})


def rule_table(decision: Decision) -> pd.DataFrame:
    """List the terms with their coefficients: one column for two arms, else one for each arm."""
    lines = list(_lines(decision))
    coefs = np.reshape([line.coefs for line in lines], (len(lines), len(decision.arms)))
    table = pd.DataFrame([line[:2] for line in lines], columns=["feature", "term"])
    if len(decision.arms) == 2:
        return table.assign(coefficient=coefs[:, 1] - coefs[:, 0])
    columns = zip(decision.arms.tolist(), coefs.T, strict=True)
    return table.assign(**{f"coefficient_{as_text(arm)}": column for arm, column in columns})


def rule_in_words(decision: Decision) -> str:
    arms = [arm_name(arm) for arm in decision.arms.tolist()]
    if not len(decision.inputs):
        return f"Give {arms[decision.intercepts.argmax()]} to everyone."
    if len(decision.inputs) == 1:
        return _by_one_covariate(decision, arms)
    lines = list(_lines(decision))
    if len(arms) == 2:
        formula = _formula(decision.intercepts, lines, np.array([-1.0, 1.0]))
        return f"Give {arms[1]} if the score is above 0, otherwise {arms[0]}.\nscore = {formula}"
    formulas = (_formula(decision.intercepts, lines, unit) for unit in np.eye(len(arms)))
    scores = (f"score of {arm} = {formula}" for arm, formula in zip(arms, formulas, strict=True))
    return "\n".join(["Give the arm with the highest score.", *scores])


def _formula(intercepts: np.ndarray, lines: list[Line], contrast: np.ndarray) -> str:
    parts = [f"{intercepts @ contrast:.4g}"]
    for line in lines:
        coef = line.coefs @ contrast
        joint = "if" if line.is_condition else "*"
        parts.append(f"{'-' if coef < 0 else '+'} {abs(coef):.4g} {joint} {line.term}")
    return "\n    ".join(parts)


def _lines(decision: Decision) -> Iterator[Line]:
    terms, encoder = decision.terms, decision.terms.encoder
    owners, is_product = terms.inputs[:, 0], terms.is_product
    for position in decision.ranking().tolist():
        label, own = encoder.labels[position], (owners == position) & ~is_product
        if own.any() and position in encoder.levels:
            for levels, coefs in _merged_levels(decision, position):
                if coefs.any():
                    yield Line(label, _among(_title(label), levels), True, coefs)
        elif own.any():
            yield Line(label, _title(label), False, decision.coefs[own][0])
        for term in np.flatnonzero((terms.inputs == position).any(axis=1) & is_product):
            if owners[term] == position:
                first, second = (_factor(decision, column) for column in terms.factors[term])
                yield Line(label, f"{first} * {second}", False, decision.coefs[term])


def _factor(decision: Decision, column: int) -> str:
    encoder = decision.terms.encoder
    position = encoder.sources[column]
    if position in encoder.levels:
        return f"({encoder.design_names[column]})"
    return _title(encoder.labels[position])


def _title(label: Any) -> str:
    return label if isinstance(label, str) else f"x{label}"


def _among(title: str, levels: list[Any]) -> str:
    if len(levels) == 1:
        return f"{title} is {as_text(levels[0])}"
    return f"{title} is in {{{', '.join(map(as_text, levels))}}}"


def _by_level(decision: Decision, position: int) -> np.ndarray:
    """Return levels by arms of what one category adds to the scores."""
    terms, encoder = decision.terms, decision.terms.encoder
    own = (terms.inputs[:, 0] == position) & ~terms.is_product
    columns = terms.factors[own, 0] - encoder.sources.searchsorted(position)
    return encoder.contrasts(position)[:, columns] @ decision.coefs[own]


def _merged_levels(decision: Decision, position: int) -> Iterator[tuple[list[Any], np.ndarray]]:
    levels, points = decision.terms.encoder.levels[position], _by_level(decision, position)
    # Fused levels agree only to rounding when the penalty acted on their differences.
    steps = np.abs(np.diff(points, axis=0)).max(axis=1) > 1e-9 * np.abs(points).max()
    for run in np.split(np.arange(len(levels)), np.flatnonzero(steps) + 1):
        yield [levels[k] for k in run], points[run[0]]


def _by_one_covariate(decision: Decision, arms: list[str]) -> str:
    """Say which levels or which range of a single covariate get which arm."""
    encoder = decision.terms.encoder
    title, bounds = _title(encoder.labels[0]), decision.terms.bounds[0]
    if encoder.levels:
        levels, points = encoder.levels[0], _by_level(decision, 0)
    elif encoder.kinds[0] == "binary":
        levels, points = bounds.tolist(), bounds[:, None] * decision.coefs
    else:
        return _sentence(_ranges(title, decision.intercepts, decision.coefs[0]), arms)
    winners = (decision.intercepts + points).argmax(axis=1)
    cases = [
        (arm, _among(title, [levels[k] for k in np.flatnonzero(winners == arm)]))
        for arm in dict.fromkeys(winners.tolist())
    ]
    return _sentence(cases, arms)


def _ranges(title: str, intercepts: np.ndarray, slopes: np.ndarray) -> list[tuple[int, str]]:
    """Cut the line at the points where the best arm changes."""
    first, second = np.nonzero(slopes[:, None] < slopes)
    cuts = np.unique((intercepts[first] - intercepts[second]) / (slopes[second] - slopes[first]))
    middles = (cuts[:-1] + cuts[1:]) / 2
    inner = (intercepts + middles[:, None] * slopes).argmax(axis=1)
    winners = [int(slopes.argmin()), *inner.tolist(), int(slopes.argmax())]
    cases = []
    for arm, run in groupby(range(len(winners)), winners.__getitem__):
        pieces = list(run)
        above = [f"above {cuts[pieces[0] - 1]:.4g}"] if pieces[0] else []
        below = [f"at most {cuts[pieces[-1]]:.4g}"] if pieces[-1] < len(cuts) else []
        cases.append((arm, f"{title} is {' and '.join(above + below)}"))
    return cases


def _sentence(cases: list[tuple[int, str]], arms: list[str]) -> str:
    if len(cases) == 1:
        return f"Give {arms[cases[0][0]]} to everyone."
    return f"Give {'; '.join(f'{arms[arm]} if {condition}' for arm, condition in cases)}."
