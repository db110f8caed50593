"""Slow definitions of what the survival model computes, sharing no code with it."""

import cvxpy as cp
import numpy as np
from scipy import optimize, stats

DISTRIBUTIONS = {"loglogistic": stats.logistic, "lognormal": stats.norm, "weibull": stats.gumbel_l}


def redistributed_weights(time, event):
    """Efron's rule: each censored person hands their mass to all who outlast them."""
    order = np.lexsort((~event, time))
    mass = np.full(len(time), 1 / len(time))
    for position, person in enumerate(order):
        if not event[person]:
            heirs = order[position + 1 :]
            mass[heirs] += mass[person] / max(len(heirs), 1)
            mass[person] = 0.0
    return mass


def standardized(X, weights):
    mean = np.average(X, axis=0, weights=weights)
    scale = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    return (X - mean) / scale, scale


def _minimise(objective):
    problem = cp.Problem(cp.Minimize(objective))
    problem.solve(solver=cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    assert problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)


def stute(genes, clinical, y, alpha, factors=1.0):
    """Return the genes' coefficients, after profiling out the intercept and `clinical`."""
    weights = redistributed_weights(y["time"], y["event"])
    scaled, scale = standardized(genes, weights)
    root = np.sqrt(weights / weights.sum())[:, None]
    free = root * np.column_stack([np.ones(len(y)), clinical])
    both = root * np.column_stack([np.log(y["time"]), scaled])
    both -= free @ np.linalg.lstsq(free, both)[0]
    b = cp.Variable(genes.shape[1])
    penalty = alpha * cp.norm1(cp.multiply(factors, b))
    _minimise(cp.sum_squares(both[:, 0] - both[:, 1:] @ b) / 2 + penalty)
    return b.value / scale


def likelihood(genes, clinical, y, law, alpha, l1_ratio, ridge):
    """Return the genes' coefficients and the scale, with `ridge` on standardised `clinical`."""
    ones, event = np.ones(len(y)), y["event"].astype(float)
    scaled, scale = standardized(genes, ones)
    design = np.column_stack([ones, standardized(clinical, ones)[0], scaled])
    if law == "lognormal":  # The normal distribution function is not among CVXPY's exact atoms.
        return _normal_likelihood(design, scale, y, alpha, l1_ratio, ridge)
    b, tau = cp.Variable(design.shape[1]), cp.Variable()
    h, c = b[1 : -len(scale)], b[-len(scale) :]
    u = tau * np.log(y["time"]) - design @ b
    curved = cp.multiply(1 + event, cp.logistic(u)) if law == "loglogistic" else cp.exp(u)
    loss = (cp.sum(curved) - event @ u) / len(y) - event.mean() * cp.log(tau)
    penalty = alpha * (l1_ratio * cp.norm1(c) + (1 - l1_ratio) * cp.sum_squares(c) / 2)
    _minimise(loss + penalty + ridge * cp.sum_squares(h) / 2)
    return c.value / scale / tau.value, 1 / tau.value


def _normal_likelihood(design, scale, y, alpha, l1_ratio, ridge):
    """Split each gene's coefficient into two positive parts, which makes the problem smooth."""
    p, event = len(scale), y["event"]
    columns = np.column_stack([np.log(y["time"]), -design, design[:, -p:]])
    lasso = np.r_[np.zeros(columns.shape[1] - 2 * p), np.full(2 * p, alpha * l1_ratio)]
    squares = np.where(lasso > 0, alpha * (1 - l1_ratio), ridge)
    squares[:2] = 0

    def objective(x):
        u = columns @ x
        density, tail = stats.norm.logpdf(u), stats.norm.logsf(u)
        value = -np.mean(np.where(event, density + np.log(x[0]), tail))
        gradient = np.where(event, u, np.exp(density - tail)) @ columns / len(y)
        gradient[0] -= event.mean() / x[0]
        return value + lasso @ x + squares @ x**2 / 2, gradient + lasso + squares * x

    bounds = [(1e-3, None), *((0 if cost else None, None) for cost in lasso[1:])]
    start, options = np.eye(len(bounds))[0], {"ftol": 0, "gtol": 1e-10}
    x = optimize.minimize(objective, start, jac=True, bounds=bounds, options=options).x
    return (x[-2 * p : -p] - x[-p:]) / scale / x[0], 1 / x[0]


def concordance(y, risk, weights, folds):
    """Enumerate the pairs."""
    time, event = y["time"], y["event"]
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs = outlasts * (folds == folds[:, None]) * (event * weights)[:, None]
    return np.sum(pairs * (np.sign(risk[:, None] - risk) + 1) / 2) / pairs.sum()
