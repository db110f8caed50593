"""Reading linear constraints, given as for `scipy.optimize.linprog`."""

from typing import Any

import numpy as np
from scipy import sparse

from parsimo.engine.exact.program import Polyhedron
from parsimo.errors import InputError


def read_constraints(
    size: int, A_ub: Any, b_ub: Any, A_eq: Any, b_eq: Any, bounds: Any
) -> Polyhedron:
    """Return the set with ``A_ub @ x <= b_ub``, ``A_eq @ x == b_eq`` and ``x`` within bounds."""
    region = Polyhedron.within(*_read_bounds(bounds, size))
    matrix, limits = _read_rows(A_ub, b_ub, size, "ub")
    region = region.with_rows(matrix, np.full(len(limits), -np.inf), limits)
    matrix, limits = _read_rows(A_eq, b_eq, size, "eq")
    return region.with_rows(matrix, limits, limits)


def finite_array(values: Any, name: str) -> np.ndarray:
    """Convert a user's array, dense or sparse, to finite floats."""
    try:
        array = np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity. Every entry must be finite.")
    return array


def _read_rows(matrix: Any, limits: Any, size: int, kind: str) -> tuple[np.ndarray, np.ndarray]:
    if matrix is None and limits is None:
        return np.empty((0, size)), np.empty(0)
    if matrix is None or limits is None:
        raise InputError(f"A_{kind} and b_{kind} go together: give both or neither.")
    matrix = np.atleast_2d(finite_array(matrix, f"A_{kind}"))
    limits = finite_array(limits, f"b_{kind}").ravel()
    if matrix.shape != (len(limits), size):
        raise InputError(
            f"A_{kind} has shape {matrix.shape}, but needs a row for each of the {len(limits)} "
            f"entries of b_{kind} and a column for each of the {size} coefficients."
        )
    return matrix, limits


def _read_bounds(bounds: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        pairs = np.array((None, None) if bounds is None else bounds, dtype=float)
        if pairs.shape[-1:] != (2,):
            raise ValueError("not pairs")
        low, high = np.broadcast_to(pairs, (size, 2)).T
    except (TypeError, ValueError) as error:
        raise InputError(
            f"bounds must be one (low, high) pair, or a pair for each of the {size} coefficients, "
            "with None for no bound."
        ) from error
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    if (crossed := (low > high) | (low == np.inf) | (high == -np.inf)).any():
        j = int(crossed.argmax())
        raise InputError(f"No value lies within the bounds ({low[j]}, {high[j]}) at position {j}.")
    return low, high
