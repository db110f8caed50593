"""The estimator's parameters, checked and put in the search's terms."""

from typing import Any

import numpy as np

from parsimo.checks import check_choice, check_count, check_number
from parsimo.data.names import quote
from parsimo.data.table import Table
from parsimo.errors import InputError
from parsimo.models.aft.clinical import Ridge, Roles
from parsimo.models.aft.cohort import Positions
from parsimo.models.aft.laws import LAWS
from parsimo.models.aft.search import PENALTIES, Settings

LOSSES = (*LAWS, "stute")


def read_settings(model: Any, n_genes: int) -> Settings:
    """Check the penalties' parameters."""
    check_choice("loss", model.loss, LOSSES)
    check_choice("penalty", model.penalty, ("auto", *PENALTIES))
    for name in ("alpha", "initial_alpha"):
        check_number(name, getattr(model, name), least=0, optional=True)
    check_number("l1_ratio", model.l1_ratio, above=0, most=1)
    check_count("max_features", model.max_features, least=0, optional=True)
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
    check_count("n_knots", model.n_knots, least=2)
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
        check_number("clinical_ridge", strength, least=0)
    return Ridge(float(strengths[0]), float(strengths[-1]))
