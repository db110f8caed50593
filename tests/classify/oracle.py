"""The discriminant's objective from its definition, and small cohorts to test on."""

import numpy as np
import pandas as pd


def plain_moments(X, y):
    """Return the class means and the residuals whose Gram matrix is the pooled covariance."""
    means = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
    return means, (X - means[y]) / np.sqrt(len(y))


def minimise(root, linear, groups, alpha, group_ratio, shrinkage=0.0, weights=None):
    """Return the least objective by CVXPY, and a function that evaluates it anywhere."""
    import cvxpy as cp

    B = cp.Variable(linear.shape)
    labels = np.unique(groups)
    weights = np.ones(len(labels)) if weights is None else weights
    norms = cp.hstack([cp.norm(B[groups == g], "fro") for g in labels])
    objective = (
        (1 - shrinkage) * cp.sum_squares(root @ B) / 2
        + shrinkage * cp.sum_squares(B) / 2
        - cp.sum(cp.multiply(linear, B))
        + alpha * ((1 - group_ratio) * cp.sum(cp.norm(B, axis=1)) + group_ratio * weights @ norms)
    )
    least = cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)

    def evaluate(point):
        B.value = point
        return objective.value

    return least, evaluate


def classes(seed=0, n=60, p=12, n_classes=2, blocks="ab", shift=1.2):
    """Draw blocks of independent columns; the first three of each tell the classes apart."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    values = rng.standard_normal((n, len(blocks), p))
    values[:, :, :3] += shift * np.cos(np.pi * np.outer(y, [1, 2 / 3, 4 / 3]))[:, None, :] / 1.5
    names = [f"{block}__g{j}" for block in blocks for j in range(p)]
    return pd.DataFrame(values.reshape(n, -1), columns=names), y


def without(X, block):
    """Blank one block of every row."""
    return X.mask(np.broadcast_to(X.columns.str.startswith(f"{block}__"), X.shape))
