"""Local solutions from the path engine: local linear approximation, and the SCAD or MCP path."""

from typing import Any

import numpy as np

from parsimo.engine.exact.design import Design
from parsimo.engine.exact.heuristic import Pool
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.losses import Squared
from parsimo.engine.path import solve_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Problem

MOST_STEPS = 200
_MOST_DRAWN = 1000  # With more, the first lasso would take in as many columns as there are rows.
STARTS = ("all", "zero", "lasso", "random")


def starting_weights(
    penalty: Concave, size: int, start: str, n_random: int, seed: int
) -> list[np.ndarray]:
    """Return the weights of the first lasso for each start.

    The first step from zero is the lasso at the penalty's level, so the lasso start takes half of
    it. A random start is uniform within the knee, on at most `_MOST_DRAWN` random columns.
    """
    rng = np.random.default_rng(seed)
    draws = rng.uniform(0.0, penalty.knee, (n_random, size))
    draws *= rng.permuted(np.tile(np.arange(size) < _MOST_DRAWN, (n_random, 1)), axis=1)
    weights = {
        "zero": [np.full(size, penalty.level)],
        "lasso": [np.full(size, penalty.level / 2)],
        "random": [penalty.slopes(draw) for draw in draws],
    }
    return [w for name, group in weights.items() if start in (name, "all") for w in group]


def has_settled(weights: np.ndarray, previous: np.ndarray, tolerance: float) -> bool:
    """Say whether another step would change nothing."""
    return bool(np.abs(weights - previous).max(initial=0.0) <= tolerance)


def approximate_linearly(
    design: Design, penalty: Concave, starts: list[np.ndarray]
) -> list[np.ndarray]:
    """Repeat a weighted lasso with the penalty's slopes as weights, from each set of weights."""
    weights, points = list(starts), [np.zeros(design.n_columns) for _ in starts]
    moving = list(range(len(starts)))
    for _ in range(MOST_STEPS):
        problems = [
            _problem(design, weights[k] / penalty.level, [penalty.level], points[k]) for k in moving
        ]
        for k, path in zip(list(moving), solve_paths(design.X, problems, tol=1e-7), strict=True):
            if len(path.alphas):
                solved = design.in_working_units(path.coef(0))
                points[k] = _skip_ahead(design, penalty, points[k], solved)
            previous, weights[k] = weights[k], penalty.slopes(points[k])
            if has_settled(weights[k], previous, 1e-6 * penalty.level):
                moving.remove(k)
        if not moving:
            break
    return points


def _skip_ahead(design: Design, penalty: Concave, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Jump to the limit of the steps, once they stay on the same pieces of the penalty."""
    pieces = penalty.pieces(new)
    if not np.array_equal(pieces, penalty.pieces(old)):
        return new
    limit = Pool(design, np.flatnonzero(new)).newton_step(new, penalty)
    return limit if np.array_equal(pieces, penalty.pieces(limit)) else new


def follow_path(
    design: Design, penalty: Concave, levels: np.ndarray, start: np.ndarray, most: int | None = None
) -> list[np.ndarray]:
    """Return a local minimum at each of some falling levels, until ``most`` columns are in use."""
    shape = {"concave": "scad" if penalty.linear_end else "mcp", "gamma": penalty.gamma}
    problem = _problem(design, np.ones(design.n_columns), levels, start, most, **shape)
    (path,) = solve_paths(design.X, [problem], tol=1e-3)
    path = path.within_max_support()
    return [design.in_working_units(path.coef(k)) for k in range(len(path.alphas))]


def _problem(
    design: Design,
    factors: np.ndarray,
    levels: list[float] | np.ndarray,
    start: np.ndarray,
    most: int | None = None,
    **shape: Any,
) -> Problem:
    penalised = np.ones(design.n_columns)
    penalised[design.unpenalised] = 0.0
    return Problem(
        Squared(design.y),
        Penalty(l1=factors * penalised, ridge=design.ridge * penalised, **shape),
        alphas=np.asarray(levels),
        weights=design.spread_over_rows(np.ones(design.n_rows)),
        fit_intercept=design.fit_intercept,
        standardize=design.standardize,
        start=design.in_input_units(start)[0] if start.any() else None,
        max_support=most,
    )
