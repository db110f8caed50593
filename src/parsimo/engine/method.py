"""Which way of solving the quadratic model is the cheapest for a core."""

import math
from enum import Enum, auto

import numpy as np

from parsimo.engine.arrays import Record, Records
from parsimo.engine.losses import QUADRATIC, Rows
from parsimo.engine.state import SWEEPS_PER_SLOT


class Method(Enum):
    """How the quadratic model is solved, which decides the matrices that a core needs."""

    ON_SUPPORT = auto()  # The active-set solver, with a Hessian and its factor.
    SWEEPS = auto()  # The block solver's sweeps alone, which need no square matrix.
    IN_ROWS = auto()  # Sweeps, and Newton's method on a system as large as the rows.
    IN_SLOTS = auto()  # The same, after a Hessian has shortened the rows to the number of slots.


def choose_method(state: Record, rows: Rows, slots: Records, room: int, has_ridge: bool) -> Method:
    """Choose for a core of ``room`` slots, whose columns of X so far are in ``slots``."""
    depth = len(rows.weight)
    if state["gamma"]:
        return Method.ON_SUPPORT
    if has_ridge and _expected_sweeps(state, rows, slots) < SWEEPS_PER_SLOT * len(slots):
        return Method.SWEEPS
    # Under a ridge the support can far outnumber the rows, whose system is then the smaller.
    if state["separable"] and not (has_ridge and room > 1.5 * depth + 100):
        return Method.ON_SUPPORT
    shortening = 1.3 if state["prefers_newton"] else 2.0  # Sweeps gain less from it.
    return Method.IN_SLOTS if shortening * room <= depth else Method.IN_ROWS


def _expected_sweeps(state: Record, rows: Rows, slots: Records) -> float:
    """Estimate how many sweeps an alpha takes, from the ridge's share of the curvature."""
    if state["prefers_newton"] or not len(slots):
        return math.inf
    ridge = np.mean(slots["ridge"] + state["alpha"] * slots["l2"])
    by_row = rows.stretch**2 if rows.code == QUADRATIC else rows.curvature
    curvature = np.mean(slots["size"] ** 2) * by_row[: len(rows.origin)].sum()
    return -0.7 * math.log(state["tol"]) * (1 + curvature / ridge) if ridge else math.inf
