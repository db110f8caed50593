"""Natural cubic splines, split into a straight line and curves of rising roughness."""

import numpy as np
from numpy.typing import NDArray

_FEWEST_VALUES = 5


def quantile_knots(values: NDArray[np.float64], n_knots: int) -> NDArray[np.float64]:
    """Return up to `n_knots` knots from the least value to the largest.

    With under five distinct values there are only those two, which makes the spline a line.
    """
    distinct = np.unique(values)
    if len(distinct) < _FEWEST_VALUES:
        return distinct[[0, -1]]
    levels = np.linspace(0, 1, min(n_knots, len(distinct)))
    knots = np.quantile(values, levels)
    if (np.diff(knots) == 0).any():  # A heap of equal values, such as zeros.
        knots = np.quantile(distinct, levels)
    return knots


def natural_basis(values: NDArray[np.float64], knots: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return a line and ``len(knots) - 2`` cubic curves that go on straight past the end knots."""
    position, knots = _unit(values, knots), _unit(knots, knots)
    inside = np.minimum(position, 1.0)[:, None]
    cubes = np.maximum(inside - knots[:-1], 0.0) ** 3 / (1 - knots[:-1])
    cubes += 3 * (1 - knots[:-1]) * (position[:, None] - inside)
    return np.column_stack([position, cubes[:, :-1] - cubes[:, -1:]])


def separate_curvature(
    basis: NDArray[np.float64], knots: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Rotate a centred `natural_basis` so that a ridge penalty on it is a roughness penalty.

    Returns
    -------
    rotation : ndarray of shape (n_columns, n_kept)
        The columns of ``basis @ rotation`` are uncorrelated with unit mean square, the line first.
    roughness : ndarray of shape (n_kept,)
        Each one's integral of the squared second derivative, over that of the smoothest curve.
    """
    line = np.eye(basis.shape[1])[:, :1] / np.sqrt(np.mean(basis[:, 0] ** 2))
    curves = (np.eye(basis.shape[1]) - line @ (basis @ line).T @ basis / len(basis))[:, 1:]
    if not curves.size:
        return line, np.zeros(1)
    # Unit roughness first: that matrix is definite whatever the data, and their spread may not be.
    size, axes = np.linalg.eigh(_roughness_matrix(_unit(knots, knots)))
    definite = size > 1e-12 * size[-1]
    curves = curves @ axes[:, definite] / np.sqrt(size[definite])
    _, spread, axes = np.linalg.svd(basis @ curves / np.sqrt(len(basis)), full_matrices=False)
    kept = spread > 1e-5 * spread[0]
    rotation = np.column_stack([line, curves @ axes[kept].T / spread[kept]])
    return rotation, np.r_[0.0, (spread[0] / spread[kept]) ** 2]


def _unit(values: NDArray[np.float64], knots: NDArray[np.float64]) -> NDArray[np.float64]:
    return (values - knots[0]) / (knots[-1] - knots[0])


def _roughness_matrix(knots: NDArray[np.float64]) -> NDArray[np.float64]:
    """Integrate products of the curves' second derivatives: Simpson's rule is exact for them."""
    widths = np.diff(knots)
    points = np.r_[knots[:-1], knots[:-1] + widths / 2, knots[1:]]
    weights = np.r_[widths, 4 * widths, widths] / 6
    ramps = 6 * np.maximum(points[:, None] - knots[:-1], 0.0) / (1 - knots[:-1])
    second = ramps[:, :-1] - ramps[:, -1:]
    return second.T @ (weights[:, None] * second)
