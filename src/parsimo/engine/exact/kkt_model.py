"""MIPGO (Liu, Yao and Li, 2016): the best stationary point, as a mixed-integer linear program.

``P(t)`` is the least ``g t + g**2 / (2 concavity) - knee g + ceiling`` for ``0 <= g <= level``,
which makes the problem a quadratic program in ``x`` and the slopes ``g``. At its stationary points
the objective is linear in the variables and their multipliers, and a binary variable decides each
complementary pair.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from parsimo.engine.exact.extent import Extent
from parsimo.engine.exact.highs import Model, selector
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.program import Polyhedron, Program

_ACTIVE = 1e-6


class _Faces(NamedTuple):
    """Constraints ``matrix @ x <= limits``, with bounds on their slacks and multipliers."""

    matrix: sparse.csr_array
    limits: np.ndarray
    most_slack: np.ndarray
    most_price: np.ndarray


def stationarity_model(
    program: Program,
    penalty: Concave,
    region: Polyhedron,
    extent: Extent,
    reach: np.ndarray,
    start: np.ndarray,
) -> tuple[Model, dict[str, np.ndarray]]:
    """Return the program, and the values of its binary blocks at a stationary point."""
    faces, equations, sides = _sort_constraints(program, penalty, region, extent, start)
    model = Model()
    model.add_region(region, cost=program.q / 2)
    model.offset = program.constant + len(reach) * penalty.ceiling
    _add_penalty(model, penalty, program.penalised, reach)

    model.add("shadow", len(sides), low=-np.inf, cost=-sides / 2)
    model.add("price", len(faces.limits), cost=-faces.limits / 2)
    model.add_binary("is_tight", len(faces.limits))
    model.require({"x": equations}, sides, sides)
    model.require({"price": 1.0, "is_tight": -faces.most_price}, high=0.0)
    model.require(
        {"x": faces.matrix, "is_tight": -faces.most_slack}, faces.limits - faces.most_slack
    )

    spread = selector(program.penalised, len(start)).T
    gradient = {"x": program.Q, "slope": spread, "plus_price": -spread}
    model.require(
        gradient | {"price": faces.matrix.T, "shadow": equations.T}, -program.q, -program.q
    )
    used = start[program.penalised]
    return model, {
        "is_plus": used > _ACTIVE,
        "is_minus": used < -_ACTIVE,
        "is_flat": np.abs(used) > penalty.knee,
        "is_linear": np.abs(used) < penalty.bend,
        "is_tight": faces.limits - faces.matrix @ start < _ACTIVE,
    }


def _add_penalty(model: Model, penalty: Concave, which: np.ndarray, reach: np.ndarray) -> None:
    """Tie each slope to ``P'(|x_j|)``, and ``slope - plus_price`` to a subgradient."""
    count, level = len(which), penalty.level
    model.add_signs(which, reach)
    model.add("slope", count, high=level, cost=-penalty.knee / 2)
    for sign in ("plus", "minus"):
        model.add(f"{sign}_price", count, high=2 * level)
        model.add_binary(f"is_{sign}", count)
        model.require({sign: 1.0, f"is_{sign}": -reach}, high=0.0)
        model.require({f"{sign}_price": 1.0, f"is_{sign}": 2 * level}, high=2 * level)
    model.require({"is_plus": 1.0, "is_minus": 1.0}, high=1.0)
    model.require({"plus_price": 1.0, "minus_price": 1.0, "slope": -2.0}, 0.0, 0.0)

    model.add("past_knee", count)
    model.add_binary("is_flat", count)
    model.require({"past_knee": 1.0, "is_flat": -np.maximum(reach - penalty.knee, 0.0)}, high=0.0)
    model.require({"slope": 1.0, "is_flat": level}, high=level)
    model.add("short_of_bend", count, cost=-level / 2)
    model.add_binary("is_linear", count, high=float(penalty.bend > 0))
    model.require({"short_of_bend": 1.0, "is_linear": -penalty.bend}, high=0.0)
    model.require({"slope": 1.0, "is_linear": -level}, low=0.0)
    size = {"plus": 1.0, "minus": 1.0, "past_knee": -1.0, "short_of_bend": 1.0}
    model.require(size | {"slope": 1 / penalty.concavity}, penalty.knee, penalty.knee)


def _sort_constraints(
    program: Program, penalty: Concave, region: Polyhedron, extent: Extent, start: np.ndarray
) -> tuple[_Faces, sparse.csr_array, np.ndarray]:
    """Return the inequalities that can be slack, and the matrix and sides of the equations.

    By convexity, any feasible ``z`` bounds the multipliers of every stationary point:
    ``price_i * slack_i(z) <= loss(z) - least loss + level * |z|_1``.
    """
    rows = sparse.vstack([region.matrix, sparse.eye_array(len(start))], format="csr")
    low, high = np.append(region.row_low, region.low), np.append(region.row_high, region.high)
    upper, lower = np.isfinite(high), np.isfinite(low) & (low < high)
    matrix = sparse.vstack([rows[upper], -rows[lower]], format="csr")
    limits = np.append(high[upper], -low[lower])
    most_slack, most_price = np.zeros(len(limits)), np.zeros(len(limits))
    for i in np.flatnonzero(np.append(low[upper] < high[upper], np.ones(lower.sum(), bool))):
        row = matrix[[i]].toarray()[0]
        farthest = extent.probe.lowest(row)
        if farthest is None:
            raise ArithmeticError("a slack has no bound")
        if limits[i] - row @ farthest > _ACTIVE / 100:
            most_slack[i] = 1.001 * (limits[i] - row @ farthest)
            points = [start + share * (farthest - start) for share in (1.0, 0.3, 0.1, 0.03)]
            most_price[i] = 1.001 * min(
                (program.loss(z) - extent.floor + penalty.level * abs(z[program.penalised]).sum())
                / max(limits[i] - row @ z, 1e-300)
                for z in points
            )
    slack = most_slack > 0
    faces = _Faces(matrix[slack], limits[slack], most_slack[slack], most_price[slack])
    return faces, matrix[~slack], limits[~slack]
