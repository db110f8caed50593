"""Checking the estimator's settings against a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from parsimo.checks import check_choice, check_count, check_number
from parsimo.data.table import Table
from parsimo.engine.exact.constraints import finite_array, read_constraints
from parsimo.engine.exact.options import Options, draw_seed, penalty_shape
from parsimo.engine.exact.program import Polyhedron
from parsimo.engine.exact.solve import check_milp_size
from parsimo.errors import InputError
from parsimo.models.concave.task import Specification


def specify(model: Any, table: Table) -> Specification:
    """Check every setting before any work starts."""
    options = Options(
        model.solver,
        model.time_limit,
        model.scope,
        model.box_factor,
        model.lla_start,
        model.n_random_starts,
        draw_seed(model.random_state),
        model.search_rounds,
    )
    check_number("alpha", model.alpha, least=0, optional=True)
    check_number("ridge", model.ridge, least=0)
    check_choice("criterion", model.criterion, ("cv", "ebic", "bic", "aic"))
    covariates = np.unique(table.positions(model.covariates, "covariates"))
    check_milp_size(table.shape[1] - len(covariates), options)
    _check_cap(model.max_features, len(covariates))
    quantile = _quantile(model)
    given = (model.A_ub, model.b_ub, model.A_eq, model.b_eq, model.bounds, quantile)
    region = None if all(setting is None for setting in given) else _region(model, table)
    if region is not None and quantile is None and region.is_everything():
        region = None
    return Specification(
        shape=penalty_shape(model.penalty, model.gamma),
        ridge=float(model.ridge),
        quantile=quantile,
        loss_weight=2.0 if model.loss == "absolute" else 1.0,
        covariates=covariates,
        region=region,
        fit_intercept=bool(model.fit_intercept),
        standardize=bool(model.standardize),
        options=options,
    )


def _check_cap(max_features: Any, n_covariates: int) -> None:
    check_count("max_features", max_features, optional=True)
    if max_features is not None and max_features < n_covariates:
        raise InputError(
            f"max_features={max_features} leaves no room for the {n_covariates} covariates, "
            "which count toward it. Raise it."
        )


def _quantile(model: Any) -> float | None:
    check_choice("loss", model.loss, ("squared", "absolute", "quantile"))
    check_number("quantile", model.quantile, above=0, below=1)
    if model.loss != "quantile" and model.quantile != 0.5:
        raise InputError(f"quantile={model.quantile} needs loss='quantile', not {model.loss!r}.")
    if model.loss == "squared":
        return None
    if model.ridge:
        raise InputError(f"A ridge needs the squared loss. Set ridge=0 for loss={model.loss!r}.")
    return float(model.quantile)


def _region(model: Any, table: Table) -> Polyhedron:
    size, bounds = table.shape[1], model.bounds
    if isinstance(bounds, Mapping):
        named = dict(zip(table.positions(bounds, "bounds"), bounds.values(), strict=True))
        bounds = [named.get(j, (None, None)) for j in range(size)]
    A_ub, A_eq = (_by_name(getattr(model, name), table, name) for name in ("A_ub", "A_eq"))
    return read_constraints(size, A_ub, model.b_ub, A_eq, model.b_eq, bounds)


def _by_name(matrix: Any, table: Table, name: str) -> Any:
    if not isinstance(matrix, pd.DataFrame):
        return matrix
    full = np.zeros((len(matrix), table.shape[1]))
    full[:, table.positions(matrix.columns, name)] = finite_array(matrix, name)
    return full
