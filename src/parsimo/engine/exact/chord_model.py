"""A mixed-integer program for a linear loss, such as the absolute, quantile or hinge loss.

The stationarity conditions would need a binary variable for every slack, two for each row of the
data. Chords under the penalty need a few for each coefficient, and leave the loss to the simplex
method. They bound the objective from below, and meet it wherever they end.
"""

import numpy as np

from parsimo.engine.exact.highs import Model, selector
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.program import Polyhedron, Program


def chord_model(
    program: Program,
    penalty: Concave,
    region: Polyhedron,
    reach: np.ndarray,
    points: list[np.ndarray],
    start: np.ndarray,
) -> tuple[Model, dict[str, np.ndarray]]:
    """Return a relaxation that is exact at some points, and its binary block's values at one."""
    sizes = np.abs(np.array([start, *points])[:, program.penalised])
    landmarks = [0.0, *np.linspace(penalty.bend, penalty.knee, 3)]
    breaks = [
        _breaks(np.append(landmarks, sizes[:, j].clip(penalty.bend, penalty.knee)), limit)
        for j, limit in enumerate(reach)
    ]
    left, right = (
        np.concatenate([b[part] for b in breaks]) for part in (slice(-1), slice(1, None))
    )
    owners = np.repeat(np.arange(len(reach)), [len(b) - 1 for b in breaks])
    slopes = (penalty.values(right) - penalty.values(left)) / (right - left)

    model = Model()
    model.add_region(region, cost=program.q)
    model.offset = program.constant
    model.add_signs(program.penalised, reach)
    model.add("size", len(left), cost=slopes)
    model.add_binary("on_chord", len(left), cost=penalty.values(left) - slopes * left)
    gather = selector(owners, len(reach)).T
    model.require({"size": gather, "plus": -1.0, "minus": -1.0}, 0.0, 0.0)
    model.require({"size": 1.0, "on_chord": -right}, high=0.0)
    model.require({"size": 1.0, "on_chord": -left}, low=0.0)
    model.require({"on_chord": gather}, high=1.0)
    return model, {"on_chord": (left < sizes[0, owners]) & (sizes[0, owners] <= right)}


def _breaks(wanted: np.ndarray, limit: float) -> np.ndarray:
    return np.unique(np.append(wanted.round(6), np.inf).clip(max=limit))
