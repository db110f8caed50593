"""Small designs, easy and hard, and outcomes for every loss."""

import numpy as np
from scipy.special import expit


def correlated(rng, n, p):
    return rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))


def duplicates(rng, n, p):
    X = correlated(rng, n, p)
    X[:, p // 2 : 2 * (p // 2)] = X[:, : p // 2] * rng.choice([-1, 1], p // 2)
    return X


def near_duplicates(rng, n, p):
    return duplicates(rng, n, p) + 1e-6 * rng.standard_normal((n, p))


def with_constants(rng, n, p):
    X = correlated(rng, n, p)
    X[:, 1::4] = rng.choice([0.0, 0.1, -3.0], X[:, 1::4].shape[1])
    return X


def badly_scaled(rng, n, p):
    return correlated(rng, n, p) * 10.0 ** rng.uniform(-6, 6, p)


def far_from_zero(rng, n, p):
    return correlated(rng, n, p) + 10.0 ** rng.uniform(2, 6, p)


def genotypes(rng, n, p):
    return rng.binomial(2, rng.uniform(0.02, 0.5, p), (n, p)).astype(float)


def low_rank(rng, n, p):
    return rng.standard_normal((n, 4)) @ rng.standard_normal((4, p))


def heavy_tailed(rng, n, p):
    return rng.standard_t(1.5, (n, p))


HARD_DESIGNS = [
    duplicates,
    near_duplicates,
    with_constants,
    badly_scaled,
    far_from_zero,
    genotypes,
    low_rank,
    heavy_tailed,
]


def outcome(rng, X, loss):
    """Draw an outcome that depends on the first columns. Survival times have ties."""
    leading = X[:, :6] - X[:, :6].mean(axis=0)
    spread = leading.std(axis=0)
    signal = leading / np.where(spread > 1e-12, spread, 1) @ rng.normal(0, 0.7, len(spread))
    if loss == "squared":
        return 3 + signal + rng.normal(0, 0.5, len(X))
    if loss == "logistic":
        y = (rng.random(len(X)) < expit(2 * signal)).astype(float)
        y[:4] = 0, 1, 0, 1
        return y
    y = np.empty(len(X), [("event", bool), ("time", float)])
    y["time"] = np.exp(np.round(1 + signal + rng.normal(0, 0.5, len(X)), 1))
    y["event"] = rng.random(len(X)) < 0.7
    y["event"][:4] = True
    return y


def sample(loss="squared", n=30, p=40, design=correlated, seed=0):
    rng = np.random.default_rng(seed)
    X = design(rng, n, p)
    return X, outcome(rng, X, loss)


def uneven_groups(p, seed=0):
    """Labels of groups of one to about eight columns, whose members are not adjacent."""
    return np.unique(np.random.default_rng(seed).integers(p // 3 + 1, size=p), return_inverse=True)[
        1
    ]
