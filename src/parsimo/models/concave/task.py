"""One training set's regression problem, in the form that its solver needs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from parsimo.data.encoding import Encoder
from parsimo.engine.exact.certificate import Solution
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.heuristic import Pool
from parsimo.engine.exact.lla import follow_path
from parsimo.engine.exact.options import QUICK_ROUNDS, Options
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.program import Polyhedron
from parsimo.engine.exact.solve import solve_least_squares

_POOL_SIZE = 128
_ROUNDS_PER_ALPHA = 40


@dataclass(frozen=True)
class Specification:
    """The estimator's settings, checked, with columns counted as inputs."""

    shape: Concave
    ridge: float
    quantile: float | None  # None for the squared loss.
    loss_weight: float
    covariates: np.ndarray
    region: Polyhedron | None
    fit_intercept: bool
    standardize: bool
    options: Options

    def losses(self, residuals: np.ndarray) -> np.ndarray:
        """Return each row's error: squared, absolute or pinball."""
        if self.quantile is None:
            return residuals**2
        return self.loss_weight * residuals * (self.quantile - (residuals < 0))


class Line(NamedTuple):
    """A fitted equation in the input's units."""

    coef: np.ndarray
    intercept: float

    def predict(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Predict some rows of a design matrix."""
        support = np.flatnonzero(self.coef)
        return X[np.ix_(rows, support)] @ self.coef[support] + self.intercept


class Task(ABC):
    """A problem at any alpha. Its points are in working units, which `line` converts."""

    def __init__(self, specification: Specification, encoder: Encoder, design: Design) -> None:
        self.specification, self.sources, self.design = specification, encoder.sources, design

    def inputs(self, line: Line) -> np.ndarray:
        """Return the positions of the inputs that an equation uses."""
        return np.unique(self.sources[line.coef != 0])

    def search(self, alpha: float, starts: Sequence[np.ndarray], quick: bool = False) -> np.ndarray:
        """Return the point that `solve` would start its proof from, or a quick guess at it."""
        options = self.specification.options
        local = replace(options, solver="lla" if options.solver == "lla" else "heuristic")
        if quick:
            local = replace(local, search_rounds=min(local.search_rounds, QUICK_ROUNDS))
        return self.solve(alpha, starts, local).x

    @abstractmethod
    def largest_alpha(self) -> float:
        """Return an alpha at which no penalised column is worth using."""

    @abstractmethod
    def sweep(self, alphas: np.ndarray, start: np.ndarray | None, most: int) -> list[np.ndarray]:
        """Return a good point at each falling alpha, until ``most`` columns are in use."""

    @abstractmethod
    def solve(self, alpha: float, starts: Sequence[np.ndarray], options: Options) -> Solution:
        """Return the certified solution."""

    @abstractmethod
    def line(self, point: np.ndarray) -> Line:
        """Convert a point to the input's units."""


class LeastSquaresTask(Task):
    """The squared loss without constraints."""

    def largest_alpha(self) -> float:
        return float(np.abs(self.design.pull(self.design.response)).max())

    def sweep(self, alphas: np.ndarray, start: np.ndarray | None, most: int) -> list[np.ndarray]:
        design, shape, options = self.design, self.specification.shape, self.specification.options
        point = np.zeros(design.n_columns) if start is None else start
        if options.solver == "lla":
            return self._sweep_by_lla(alphas, most)
        path = follow_path(design, shape, alphas, point, most)
        pool = Pool.around(design, [*reversed(path), point], _POOL_SIZE)
        rng, points = np.random.default_rng(options.seed), []
        rounds = min(_ROUNDS_PER_ALPHA, 2 * len(pool.members))
        for alpha, on_path in zip(alphas, path, strict=False):
            penalty = shape.at(alpha)
            point = pool.improve(pool.better(point, on_path, penalty), penalty, rounds, rng)
            points.append(point)
        return points

    def solve(self, alpha: float, starts: Sequence[np.ndarray], options: Options) -> Solution:
        return solve_least_squares(self.design, self.specification.shape.at(alpha), options, starts)

    def line(self, point: np.ndarray) -> Line:
        return Line(*self.design.in_input_units(point))

    def _sweep_by_lla(self, alphas: np.ndarray, most: int) -> list[np.ndarray]:
        points = []
        for alpha in alphas:
            points.append(self.search(alpha, ()))
            if np.count_nonzero(points[-1]) > most:
                break
        return points
