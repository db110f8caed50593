"""The estimator's parameters, checked and put in the search's terms."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from parsimo.data.names import quote, suggest
from parsimo.data.table import Table
from parsimo.errors import InputError
from parsimo.models.aft.clinical import Ridge, Roles
from parsimo.models.aft.cohort import Positions
from parsimo.models.aft.laws import LAWS
from parsimo.models.aft.search import PENALTIES, Settings

LOSSES = (*LAWS, "stute")


def read_settings(model: Any, n_genes: int) -> Settings:
    """Check the penalties' parameters."""
    _check_choice("loss", model.loss, LOSSES)
    _check_choice("penalty", model.penalty, ("auto", *PENALTIES))
    for name in ("alpha", "initial_alpha"):
        if getattr(model, name) is not None:
            _check_strength(name, getattr(model, name))
    if not (isinstance(model.l1_ratio, Real) and 0 < float(model.l1_ratio) <= 1):
        raise InputError(f"l1_ratio must be above 0 and at most 1, not {quote(model.l1_ratio)}.")
    if model.max_features is not None:
        _check_count("max_features", model.max_features, least=0)
    penalties = _penalties(model) if n_genes and model.max_features != 0 else ()
    lacks_first = "adaptive" in penalties and model.initial_alpha is None
    if model.cv is None and penalties and (model.alpha is None or lacks_first):
        raise InputError(
            "With cv=None nothing can be tuned. Give alpha (and initial_alpha for the adaptive "
            "lasso), or a number of folds as cv."
        )
    return Settings(
        penalties,
        float(model.l1_ratio),
        model.alpha,
        model.initial_alpha,
        _ridge(model),
        model.max_features,
    )


def read_roles(model: Any, table: Table) -> tuple[Positions, Roles]:
    """Find the clinical columns, and check what the user asked of them."""
    clinical = list(dict.fromkeys(table.positions(model.clinical, "clinical").tolist()))

    def among_clinical(columns: Any, setting: str) -> list[int]:
        positions = table.positions(columns, setting)
        for position in positions:
            if position not in clinical:
                label = quote(table.labels[position])
                raise InputError(f"{setting} names {label}. List that column in clinical too.")
        return [clinical.index(position) for position in positions]

    pairs = set()
    for pair in _interactions(model.interactions):
        inputs = among_clinical(pair.split(":") if isinstance(pair, str) else pair, "interactions")
        if len(inputs) != 2 or inputs[0] == inputs[1]:
            raise InputError(
                f"An interaction joins two clinical columns, as in interactions=['age:stage'] or "
                f"[('age', 'stage')], but one is {quote(pair)}."
            )
        pairs.add((min(inputs), max(inputs)))
    _check_count("n_knots", model.n_knots, least=2)
    roles = Roles(
        among_clinical(model.categorical, "categorical"),
        among_clinical(model.linear, "linear"),
        among_clinical(model.unshrunk, "unshrunk"),
        sorted(pairs),
        int(model.n_knots),
    )
    return np.array(clinical, dtype=np.intp), roles


def _interactions(given: Any) -> list:
    return [] if given is None else [given] if np.isscalar(given) else list(given)


def _penalties(model: Any) -> tuple[str, ...]:
    if model.penalty != "auto":
        return (model.penalty,)
    if model.alpha is not None:  # One alpha means a different thing under each penalty.
        return ("lasso",)
    return ("adaptive",) if model.loss == "stute" else PENALTIES


def _ridge(model: Any) -> Ridge | None:
    if model.clinical_ridge is None:
        return Ridge(0.0, 0.0) if model.loss == "stute" else None
    strengths = np.ravel(model.clinical_ridge).tolist()
    if len(strengths) not in (1, 2):
        raise InputError("clinical_ridge must be a number, or a pair: (linear, smooth).")
    for strength in strengths:
        _check_strength("clinical_ridge", strength)
    return Ridge(float(strengths[0]), float(strengths[-1]))


def _check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"There is no {name} {quote(value)}. {suggest(value, choices)}")


def _check_strength(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
        raise InputError(f"{name} must be a finite number of at least 0, not {quote(value)}.")


def _check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {quote(value)}.")
