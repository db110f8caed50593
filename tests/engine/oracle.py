"""The path problems written out from their definitions. Nothing here comes from parsimo.

`Objective` gives a solution's value, CVXPY's minimum, and the distance from stationarity.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import special, stats

LAWS = {"loglogistic": stats.logistic, "lognormal": stats.norm, "weibull": stats.gumbel_l}
LOSSES = ["squared", "logistic", "cox", *LAWS]


class Point(NamedTuple):
    """A solution in the units of X. A failure-time residual is `precision * log(time) - eta`."""

    coef: np.ndarray
    intercept: float = 0.0
    precision: float = 1.0


def point_of(path, index):
    return Point(path.coef(index), path.intercepts[index], path.precisions[index])


@dataclass
class Penalty:
    """Weights of each term, on the standardised coefficients. Only `ridge` is free of alpha."""

    l1: np.ndarray
    l2: np.ndarray | float = 0.0
    ridge: np.ndarray | float = 0.0
    norms: tuple[tuple[np.ndarray, float], ...] = ()  # (members, weight)
    chains: tuple[tuple[np.ndarray, float], ...] = ()
    concave: str | None = None
    gamma: float = 3.0

    def expression(self, b, alpha):
        """The convex penalty, of a CVXPY expression."""
        total = alpha * self.l1 @ cp.abs(b)
        if np.any(squares := alpha * self.l2 + self.ridge):
            total += cp.sum_squares(cp.multiply(np.sqrt(squares / 2), b))
        total += alpha * sum(weight * cp.norm(b[members]) for members, weight in self.norms)
        chains = [(members, weight) for members, weight in self.chains if len(members) > 1]
        return total + alpha * sum(weight * cp.tv(b[members]) for members, weight in chains)

    def value(self, b, alpha):
        total = self.l1 @ np.abs(b)
        total += sum(weight * np.linalg.norm(b[members]) for members, weight in self.norms)
        total += sum(weight * np.abs(np.diff(b[members])).sum() for members, weight in self.chains)
        return alpha * total + np.sum((alpha * self.l2 + self.ridge) * b**2) / 2

    def slope(self, size, alpha):
        """The derivative of the term in one absolute coefficient."""
        level = alpha * self.l1
        if self.concave == "mcp":
            return np.maximum(level - size / self.gamma, 0)
        if self.concave == "scad":
            return np.clip((self.gamma * level - size) / (self.gamma - 1), 0, level)
        return level

    def violation(self, b, pull, alpha):
        """How far `pull`, minus the loss's gradient, lies from the subdifferential at `b`."""
        pull = pull - (alpha * self.l2 + self.ridge) * b
        slope = self.slope(np.abs(b), alpha)
        for members, weight in self.norms:
            if b[members].any():
                pull[members] -= alpha * weight * b[members] / np.linalg.norm(b[members])
        low, high = pull - np.where(b < 0, -slope, slope), pull - np.where(b > 0, slope, -slope)
        misses = np.maximum(np.maximum(low, -high), 0)
        for members, weight in self.norms:
            if not b[members].any():
                misses[members] = max(np.linalg.norm(misses[members]) - alpha * weight, 0)
        for members, weight in self.chains:
            misses[members] = _chain_miss(b[members], low[members], high[members], alpha * weight)
        return misses.max(initial=0.0)


def _chain_miss(b, low, high, weight):
    """Each running sum of what l1 leaves of the pull must be a subgradient of the next link."""
    steps = -np.diff(b)
    steps[np.abs(steps) <= 1e-12 * np.abs(b[1:])] = 0  # Rounding, from the change of units.
    links = [(np.sign(step) * weight,) * 2 if step else (-weight, weight) for step in steps]
    least = most = miss = 0.0
    for down, up, (floor, ceiling) in zip(low, high, [*links, (0.0, 0.0)], strict=True):
        least, most = least + down, most + up
        miss = max(miss, floor - most, least - ceiling)
        least, most = np.clip([least, most], floor, ceiling)
    return miss


class Objective:
    """A weighted mean loss plus a penalty."""

    def __init__(
        self, X, y, loss, penalty, sample_weight=None, offset=None, intercept=True, scales=None
    ):
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        kept = weights > 0
        self.X, self.y = np.asarray(X, float)[kept], y[kept]
        self.weights = weights[kept] / weights.sum()
        self.offset = 0.0 if offset is None else offset[kept]
        self.loss, self.penalty = loss, penalty
        self.intercept = intercept and loss != "cox"
        self.means = np.zeros(X.shape[1])
        if intercept or loss == "cox":  # Averaging about a row leaves a constant column exactly 0.
            self.means = self.X[0] + self.weights @ (self.X - self.X[0])
        centred = self.X - self.means
        scales = np.sqrt(self.weights @ centred**2) if scales is None else scales
        self.scales = np.where(scales > 0, scales, 1.0)
        self.Z = centred / self.scales

    def value(self, point, alpha):
        b = point.coef * self.scales
        return self.mean_loss(point) + self.penalty.value(b, alpha)

    def mean_loss(self, point):
        eta = self._predictor(point)
        if self.loss != "cox":
            return self.weights @ self._row_losses(eta, point.precision)
        log_risk = special.logsumexp(np.where(self._at_risk(), eta, -np.inf), 1, self.weights)
        deaths = self.weights * self.y["event"]
        ties = np.bincount(np.unique(self.y["time"], return_inverse=True)[1], deaths)
        return deaths @ (log_risk - eta) + special.entr(ties).sum()  # 0 for a perfect fit.

    def violation(self, point, alpha):
        """The largest violation of stationarity, over alpha."""
        residual, precision_pull = self._pulls(point)
        b = point.coef * self.scales
        misses = [self.penalty.violation(b, residual @ self.Z, alpha), abs(precision_pull)]
        return np.max([*misses, abs(residual.sum()) * self.intercept]) / alpha

    def minimiser(self, alpha):
        """Solve with CVXPY."""
        if self.loss != "lognormal":
            return self._solve(self._loss_expression, alpha)
        # CVXPY has the normal tail only roughly, so it solves a sequence of quadratic models.
        point = Point(np.zeros(self.X.shape[1]))
        for _ in range(30):
            last, point = point, self._solve(self._lognormal_model(point), alpha)
            if abs(self.value(last, alpha) - self.value(point, alpha)) < 1e-7:
                break
        return point

    def _predictor(self, point):
        level = point.intercept + self.means @ point.coef
        return self.Z @ (point.coef * self.scales) + level + self.offset

    def _at_risk(self):
        return self.y["time"][None, :] >= self.y["time"][:, None]

    def _row_losses(self, eta, precision):
        if self.loss == "squared":
            return (self.y - eta) ** 2 / 2
        if self.loss == "logistic":
            return np.logaddexp(0, eta) - self.y * eta
        law, u = LAWS[self.loss], precision * np.log(self.y["time"]) - eta
        return -np.where(self.y["event"], np.log(precision) + law.logpdf(u), law.logsf(u))

    def _pulls(self, point):
        """Return minus the derivatives in each row's predictor and in the precision."""
        eta, w = self._predictor(point), self.weights
        if self.loss == "squared":
            return w * (self.y - eta), 0.0
        if self.loss == "logistic":
            return w * (self.y - special.expit(eta)), 0.0
        if self.loss == "cox":
            shares = special.softmax(np.where(self._at_risk(), eta + np.log(w), -np.inf), axis=1)
            deaths = w * self.y["event"]
            return deaths - deaths @ shares, 0.0
        log_time, died = np.log(self.y["time"]), self.y["event"]
        law, u = LAWS[self.loss], point.precision * log_time - eta
        score = {"loglogistic": np.tanh(u / 2), "lognormal": u, "weibull": np.expm1(u)}[self.loss]
        residual = w * np.where(died, score, np.exp(law.logpdf(u) - law.logsf(u)))
        level = w @ log_time if self.intercept else 0.0
        return residual, w @ died / point.precision - residual @ (log_time - level)

    def _solve(self, loss, alpha):
        b, level, precision = cp.Variable(self.Z.shape[1]), cp.Variable(), cp.Variable()
        eta = self.Z @ b + self.offset + (level if self.intercept else 0)
        solve(loss(eta, precision) + self.penalty.expression(b, alpha))
        coef = b.value / self.scales
        intercept = float(level.value) - self.means @ coef if self.intercept else 0.0
        return Point(coef, intercept, float(precision.value) if self.loss in LAWS else 1.0)

    def _loss_expression(self, eta, precision):
        w = self.weights
        if self.loss == "squared":
            return cp.sum_squares(cp.multiply(np.sqrt(w / 2), self.y - eta))
        if self.loss == "logistic":
            return w @ cp.logistic(eta) - (w * self.y) @ eta
        died = self.y["event"].astype(float)
        if self.loss == "cox":
            deaths = np.flatnonzero(died)
            outside = np.where(self._at_risk()[deaths], 0, -50)
            log_risk = cp.log_sum_exp(cp.vstack([eta + np.log(w)] * len(deaths)) + outside, axis=1)
            return w[deaths] @ (log_risk - eta[deaths])
        u = precision * np.log(self.y["time"]) - eta
        tails = w @ cp.exp(u) if self.loss == "weibull" else (w * (1 + died)) @ cp.logistic(u)
        return tails - (w * died) @ u - (w @ died) * cp.log(precision)

    def _lognormal_model(self, point):
        w, died, log_time = self.weights, self.y["event"], np.log(self.y["time"])
        centre = point.precision * log_time - self._predictor(point)
        hazard = np.exp(stats.norm.logpdf(centre) - stats.norm.logsf(centre))
        slope = np.where(died, centre, hazard)
        curvature = np.where(died, 1.0, hazard * (hazard - centre))

        def model(eta, precision):
            step = precision * log_time - eta - centre
            bend = cp.sum_squares(cp.multiply(np.sqrt(w * curvature / 2), step))
            return (w * slope) @ step + bend - (w @ died) * cp.log(precision)

        return model


def solve(expression):
    """Minimise with CVXPY and return the least value."""
    problem = cp.Problem(cp.Minimize(expression))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        problem.solve(cp.CLARABEL, max_step_fraction=0.9, accept_unknown=True)
    return problem.value


def objective_of(
    X,
    y,
    loss="squared",
    penalty="lasso",
    groups=None,
    group_ratio=0.5,
    gamma=None,
    fit_intercept=True,
    standardize=True,
    l1_ratio=1.0,
    penalty_factor=None,
    group_weights=None,
    sample_weight=None,
    offset=None,
    **grid_and_tolerance,
):
    """State the problem that `fit_path` solves when it is given these arguments."""
    factor = np.ones(X.shape[1]) if penalty_factor is None else np.asarray(penalty_factor, float)
    terms = Penalty(l1_ratio * factor, (1 - l1_ratio) * factor)
    if penalty in ("mcp", "scad"):
        terms.concave, terms.gamma = penalty, gamma or {"mcp": 3.0, "scad": 3.7}[penalty]
    elif penalty != "lasso":
        groups = np.zeros(X.shape[1]) if groups is None else groups
        members = [np.flatnonzero((groups == label) & (factor > 0)) for label in np.unique(groups)]
        if group_weights is None:
            group_weights = [1.0 if penalty == "fused" else np.sqrt(len(m)) for m in members]
        pairs = zip(members, l1_ratio * group_ratio * np.asarray(group_weights), strict=True)
        blocks = tuple(pair for pair in pairs if len(pair[0]))
        terms.l1 = terms.l1 * (1 - group_ratio)
        terms.chains, terms.norms = (blocks, ()) if penalty == "fused" else ((), blocks)
    scales = None if standardize else np.ones(X.shape[1])
    return Objective(X, y, loss, terms, sample_weight, offset, fit_intercept, scales)
