"""`fit_path`: a user's arguments, checked and stated as a problem for the solver."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from parsimo.checks import check_choice, check_count, check_number
from parsimo.engine import losses
from parsimo.engine.arrays import Floats, Numbers
from parsimo.engine.path import solve_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Path, Problem, default_ratios
from parsimo.errors import InputError, ParsimoWarning

LOSSES = ("squared", "logistic", "cox", *losses.LAWS)
PENALTIES = ("lasso", "sparse_group", "fused", "mcp", "scad")


def fit_path(
    X: ArrayLike,
    y: ArrayLike,
    loss: str = "squared",
    penalty: str = "lasso",
    alphas: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    group_ratio: float = 0.5,
    gamma: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = True,
    tol: float = 1e-6,
    *,
    l1_ratio: float = 1.0,
    n_alphas: int = 100,
    alpha_min_ratio: float | None = None,
    penalty_factor: ArrayLike | None = None,
    group_weights: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    max_features: int | None = None,
) -> Path:
    """Minimise the mean loss plus ``alpha`` times a penalty, along a sequence of alphas.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
        Finite numbers. float64, float32, int8 and memory maps are read in place, in either order.
    y : array of shape (n_samples,)
        Numbers for ``"squared"``; two labels (the later in sorted order is the event) or
        proportions for ``"logistic"``; `parsimo.survival` for the others.
    loss : {"squared", "logistic", "cox", "loglogistic", "lognormal", "weibull"}
    penalty : {"lasso", "sparse_group", "fused", "mcp", "scad"}
    alphas : array, optional
        Solved and returned from largest to smallest. By default ``n_alphas`` values, log-spaced
        from the first that selects nothing down to ``alpha_min_ratio`` of it (0.01 if there are
        more features than samples, else 0.001).
    groups : array of shape (n_features,), optional
        A label per column: its group for ``"sparse_group"``, its chain for ``"fused"`` (by default
        one chain, in column order).
    group_ratio : float
        The share of the penalty on the group norm or the fusion; the rest is on the lasso.
    gamma : float, optional
        The concavity: by default 3 for MCP and 3.7 for SCAD.
    fit_intercept : bool
    standardize : bool
        Whether the penalty acts on the coefficients of columns scaled to unit variance (to unit
        mean square with no intercept). The result is in the units of X either way.
    tol : float
        The bound on each alpha's KKT violation and relative duality gap.
    l1_ratio : float
        Below 1, the share ``1 - l1_ratio`` of the penalty is a ridge, ``|b|**2 / 2``.
    penalty_factor : array of shape (n_features,), optional
        Multiplies a column's lasso term, and its ridge term unless there are groups. 0 leaves it
        unpenalised and takes it out of its group; ``inf`` leaves it out.
    group_weights : array of shape (n_groups,), optional
        In the sorted order of the labels. By default the root of a group's size, and 1 for a chain.
    sample_weight, offset : array of shape (n_samples,), optional
    max_features : int, optional
        End the path before the first model with more penalised columns than this.

    Returns
    -------
    Path
        With ``alphas``, ``coefs``, ``intercepts``, ``kkt``, ``gaps`` and ``stop_reason``. It holds
        only the alphas that were solved.
    """
    arguments = dict(locals())
    del arguments["tol"]
    matrix, problem = state_problem(**arguments)
    path = solve_paths(matrix, [problem], check_tolerance(tol))[0].within_max_support()
    warn_if_cut_short(path)
    return path


def state_problem(
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: str = "squared",
    alphas: ArrayLike | None = None,
    fit_intercept: bool = True,
    standardize: bool = True,
    n_alphas: int = 100,
    alpha_min_ratio: float | None = None,
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    max_features: int | None = None,
    **penalty: Any,
) -> tuple[Numbers, Problem]:
    """Check the arguments of `fit_path`, and return X with the problem that they state."""
    matrix = _check_matrix(X)
    n, p = matrix.shape
    weights = None if sample_weight is None else _vector(sample_weight, "sample_weight", n, "row")
    if weights is not None and (weights.min() < 0 or not weights.any()):
        raise InputError("sample_weight must not be negative, nor zero for every row.")
    check_count("max_features", max_features, 0, optional=True)
    problem = Problem(
        _state_loss(loss, y, n, weights),
        _state_penalty(p, **penalty),
        weights=weights,
        offset=None if offset is None else _vector(offset, "offset", n, "row"),
        fit_intercept=bool(fit_intercept),
        standardize=bool(standardize),
        max_support=max_features,
    )
    if alphas is not None:
        grid = _vector(np.atleast_1d(alphas), "alphas", np.size(alphas), "alpha")
        if not len(grid) or grid.min() < 0:
            raise InputError("alphas must hold at least one value, and no negative one.")
        return matrix, replace(problem, alphas=np.sort(grid)[::-1])
    check_count("n_alphas", n_alphas)
    check_number("alpha_min_ratio", alpha_min_ratio, above=0, below=1, optional=True)
    ratios = default_ratios((n, p), n_alphas, alpha_min_ratio)
    return matrix, replace(problem, alphas=ratios, relative=True)


def check_tolerance(tol: float) -> float:
    check_number("tol", tol, above=0, below=1)
    return float(tol)


def warn_if_cut_short(path: Path, subject: str = "The path") -> None:
    """Warn unless the path is whole, or ended at the size that the user set."""
    if path.stop_reason and not path.reached_max_support:
        message = f"{subject} ends after {len(path.alphas)} alphas: {path.stop_reason}."
        warnings.warn(message, ParsimoWarning, stacklevel=3)


def _check_matrix(X: Any) -> Numbers:
    if sparse.issparse(X):
        raise InputError("X must be dense: pass X.toarray().")
    matrix = np.asarray(X)
    if matrix.dtype.kind not in "biuf":
        matrix = _numbers(matrix, "X")
    if matrix.ndim != 2 or len(matrix) < 2 or matrix.shape[1] < 1:
        raise InputError(
            f"X must be a table of at least 2 rows and 1 column, but has shape {matrix.shape}."
        )
    return matrix


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values).astype(
            np.float64, casting="same_kind" if np.iscomplexobj(values) else "unsafe"
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers only ({error}).") from None


def _vector(values: ArrayLike, name: str, length: int, per: str, finite: bool = True) -> Floats:
    vector = _one_each(_numbers(values, name), name, length, per)
    bad = ~np.isfinite(vector) if finite else np.isnan(vector)
    if bad.any():
        raise InputError(f"{name} is missing or infinite at position {bad.argmax()}.")
    return vector


def _one_each(values: ArrayLike, name: str, length: int, per: str) -> Numbers:
    array = np.asarray(values)
    if array.shape not in ((length,), (length, 1)):
        raise InputError(
            f"{name} must have one value per {per} ({length}), but has shape {array.shape}."
        )
    return array.reshape(length)


def _state_loss(name: str, y: ArrayLike, n: int, weights: Floats | None) -> losses.Loss:
    check_choice("loss", name, LOSSES)
    if name == "squared":
        return losses.Squared(_vector(y, "y", n, "row"))
    outcome, used = _one_each(y, "y", n, "row"), slice(None) if weights is None else weights > 0
    if name == "logistic":
        shares = _event_shares(outcome)
        if shares[used].max() == 0 or shares[used].min() == 1:
            raise InputError("y holds only one class; the logistic loss needs two.")
        return losses.Logistic(shares)
    fields = outcome.dtype.names or ()
    if len(fields) != 2 or outcome.dtype[0] != np.bool_:
        raise InputError(f"The {name} loss needs y = parsimo.survival(time, event).")
    event, time = outcome[fields[0]], _vector(outcome[fields[1]], "The time", n, "row")
    if not event[used].any():
        raise InputError(f"y holds no events; the {name} loss needs some.")
    if name == "cox":
        return losses.Cox(time, event)
    if time.min() <= 0:
        raise InputError(
            f"The {name} loss needs positive times; row {time.argmin()} has {time.min():g}."
        )
    return losses.AcceleratedFailure(np.log(time), event, name)


def _event_shares(y: Numbers) -> Floats:
    if y.dtype.kind in "biuf":
        y = _vector(y, "y", len(y), "row")
        if y.min() >= 0 and y.max() <= 1:
            return y
    elif any(label is None or label != label for label in y):
        raise InputError("y has a missing label. Leave those rows out.")
    labels, codes = np.unique(y, return_inverse=True)
    if len(labels) > 2:
        raise InputError(f"The logistic loss needs two classes, but y has {len(labels)}.")
    return codes.astype(np.float64)


def _state_penalty(
    p: int,
    penalty: str = "lasso",
    groups: ArrayLike | None = None,
    group_ratio: float = 0.5,
    gamma: float | None = None,
    l1_ratio: float = 1.0,
    penalty_factor: ArrayLike | None = None,
    group_weights: ArrayLike | None = None,
) -> Penalty:
    check_choice("penalty", penalty, PENALTIES)
    check_number("l1_ratio", l1_ratio, above=0, most=1)
    check_number("gamma", gamma, optional=True)
    factor: Any = 1.0
    if penalty_factor is not None:
        factor = _vector(penalty_factor, "penalty_factor", p, "column", finite=False)
        if factor.min() < 0:
            raise InputError("penalty_factor must not be negative.")
    left_out = np.isinf(factor)
    concave = penalty if penalty in ("mcp", "scad") else None
    if gamma is not None and concave is None:
        raise InputError(f"gamma belongs to the mcp and scad penalties, not to {penalty}.")
    if penalty not in ("sparse_group", "fused"):
        if groups is not None:
            raise InputError("groups needs penalty='sparse_group' or penalty='fused'.")
        l2 = np.where(left_out, 1.0, factor) * (1 - l1_ratio)
        return Penalty(factor * l1_ratio, l2, concave=concave, gamma=gamma)
    fused = penalty == "fused"
    check_number("group_ratio", group_ratio, least=0, most=1, below=1 if fused else np.inf)
    if groups is None and not fused:
        raise InputError("The sparse_group penalty needs groups: one label per column.")
    labels = np.zeros(p) if groups is None else _one_each(groups, "groups", p, "column")
    if np.any(labels != labels) or (labels.dtype == object and None in labels):
        raise InputError("groups has a missing label. Give such a column a label of its own.")
    names, codes = np.unique(labels, return_inverse=True)
    codes[(factor == 0) | left_out] = len(names)  # A group with no weight: its columns stand alone.
    weights = (
        np.ones(len(names))
        if fused
        else np.sqrt(np.bincount(codes, minlength=len(names))[: len(names)])
    )
    if group_weights is not None:
        weights = _vector(group_weights, "group_weights", len(names), "group")
        if weights.min() < 0:
            raise InputError("group_weights must not be negative.")
    weights = np.append(weights * group_ratio * l1_ratio, 0.0)
    l1 = np.where(left_out, np.inf, np.where(left_out, 0, factor) * (1 - group_ratio) * l1_ratio)
    l2 = np.where(factor == 0, 0.0, 1 - l1_ratio)  # A group's columns must share their ridge.
    return Penalty(l1, l2, groups=codes, group=weights * (not fused), fuse=weights * fused)
