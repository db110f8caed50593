"""SCAD and MCP objectives from their definitions, and their minima by enumeration."""

import itertools
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    """``|y - X b|**2 / (2 n) + sum P(|b|) + ridge |b|**2 / 2``."""

    X: np.ndarray
    y: np.ndarray
    penalty: str
    alpha: float
    gamma: float
    ridge: float = 0.0

    @property
    def settings(self):
        """The estimator's settings for exactly this objective."""
        shape = {"penalty": self.penalty, "alpha": self.alpha, "gamma": self.gamma}
        return shape | {"ridge": self.ridge, "fit_intercept": False, "standardize": False}

    def penalties(self, coef):
        t, alpha, gamma = np.abs(coef), self.alpha, self.gamma
        if self.penalty == "mcp":
            return np.where(
                t <= gamma * alpha, alpha * t - t**2 / (2 * gamma), gamma * alpha**2 / 2
            )
        middle = (2 * gamma * alpha * t - t**2 - alpha**2) / (2 * (gamma - 1))
        flat = (gamma + 1) * alpha**2 / 2
        return np.where(t <= alpha, alpha * t, np.where(t <= gamma * alpha, middle, flat))

    def objective(self, coef):
        """Evaluate one point, or each row of a matrix."""
        loss = np.mean((self.y - coef @ self.X.T) ** 2, axis=-1) / 2
        return loss + np.sum(self.penalties(coef) + self.ridge * coef**2 / 2, axis=-1)

    def pieces(self):
        """List the derivative of ``P(|b|)`` on each piece, as (intercept, slope)."""
        span = self.gamma - (self.penalty == "scad")
        sloping = [(self.gamma * self.alpha / span, -1 / span)]
        sloping += [(self.alpha, 0.0)] * (self.penalty == "scad")
        return [(0.0, 0.0), *((sign * a, b) for a, b in sloping for sign in (1, -1))]

    def minimum(self, A=None, h=None):
        """Return the least objective subject to ``A b <= h``.

        Some minimiser is the only stationary point of its pieces and active constraints, so it is
        among the solutions of those linear systems.
        """
        n, p = self.X.shape
        A, h = (np.empty((0, p)), np.empty(0)) if A is None else (A, h)
        size = p + len(h)
        options = np.array([(0.0, 0.0, 0.0), *((1.0, a, b) for a, b in self.pieces())])
        patterns = options[np.array(list(itertools.product(range(len(options)), repeat=p)))]
        gram = self.X.T @ self.X / n + self.ridge * np.eye(p)
        full = np.block([[gram, A.T], [A, np.zeros((len(h), len(h)))]])
        best = np.inf
        for active in itertools.product([0.0, 1.0], repeat=len(h)):
            free, shift, bend = (np.pad(patterns[..., k], ((0, 0), (0, len(h)))) for k in range(3))
            free[:, p:] = active
            systems = free[:, :, None] * full * free[:, None, :]
            systems += (bend + 1 - free)[:, :, None] * np.eye(size)
            sides = free * np.append(self.X.T @ self.y / n, h) - shift
            regular = np.linalg.det(systems) != 0
            points = np.linalg.solve(systems[regular], sides[regular, :, None])[:, :p, 0]
            # A system that is singular but for rounding gives a huge point, fitted to noise.
            valid = (points @ A.T <= h + 1e-9).all(axis=1) & (np.abs(points).max(axis=1) < 1e7)
            best = min(best, self.objective(points[valid]).min(initial=np.inf))
        return best

    def least_pinball(self, quantile):
        """Return the least mean pinball loss plus penalty: a vertex, as both are concave there."""
        n, p = self.X.shape
        points = [np.zeros(p)]
        for k in range(1, p + 1):
            for columns in map(list, itertools.combinations(range(p), k)):
                for rows in map(list, itertools.combinations(range(n), k)):
                    points.append(np.zeros(p))
                    points[-1][columns] = np.linalg.solve(self.X[rows][:, columns], self.y[rows])
        residuals = self.y - np.array(points) @ self.X.T
        loss = np.maximum(quantile * residuals, (quantile - 1) * residuals).mean(axis=1)
        return (loss + self.penalties(np.array(points)).sum(axis=1)).min()


def tiny_case(seed, most_columns=5):
    """Draw a problem that may be wide, unscaled, correlated or linearly dependent."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([2, 3, 5, 6, 8, 40]), rng.integers(2, most_columns + 1)
    X = rng.standard_normal((n, p)) + rng.choice([0, 1, 4]) * rng.standard_normal((n, 1))
    if rng.random() < 0.3:
        X *= np.exp(rng.standard_normal(p))
    flaw = rng.integers(8)
    if flaw == 0:
        X[:, -1] = X[:, 0] * rng.choice([1, -1, 2, 0])
    elif flaw == 1:
        X[:, 0] = X[:, 1:3].sum(axis=1)
    elif flaw == 2:
        X[:, 1] = X[:, 0] + 1e-3 * rng.standard_normal(n)
    y = X @ rng.standard_normal(p) + rng.standard_normal(n)
    shape = (("mcp", "scad")[seed % 2], rng.uniform(0.05, 1.0), rng.uniform(2.1, 4.0))
    return Case(X, y, *shape, rng.choice([0, 0, 0, 0.05, 1.0]))
