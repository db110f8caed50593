"""Random problems, checked by the oracle. For a long hunt: `python -m tests.engine.fuzz 0 5000`."""

import sys
import warnings

import numpy as np

import parsimo as pm
from parsimo.errors import ParsimoWarning
from tests.engine import inputs
from tests.engine.oracle import LAWS, LOSSES, objective_of, point_of


def random_problem(seed):
    """Return X, y and the other arguments of `fit_path`."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([8, 20, 50, 150, 400]), rng.choice([1, 3, 10, 40, 150, 800])
    design = rng.choice([inputs.correlated, *inputs.HARD_DESIGNS])
    loss = str(rng.choice(["squared", "squared", "logistic", *LOSSES]))
    X = design(rng, n, p)
    options = {
        "loss": loss,
        "n_alphas": int(rng.choice([2, 10, 40])),
        "alpha_min_ratio": float(rng.choice([0.1, 0.01, 0.01, 1e-3, 1e-4])),
        "fit_intercept": design is inputs.far_from_zero or rng.random() < 0.85,
        "standardize": design is inputs.badly_scaled or rng.random() < 0.75,
        **_random_penalty(rng, n, p),
    }
    if rng.random() < 0.3:
        options["sample_weight"] = (
            rng.lognormal(0, 1.5, n) * np.r_[[1] * 4, rng.random(n - 4) < 0.8]
        )
    if rng.random() < 0.2:
        options["offset"] = rng.normal(0, 1, n)
    return X, inputs.outcome(rng, X, loss), options


def _random_penalty(rng, n, p):
    name = str(
        rng.choice(["lasso", "lasso", "sparse_group", "sparse_group", "fused", "mcp", "scad"])
    )
    options = {"penalty": name, "l1_ratio": float(rng.choice([1, 1, 1, 0.9, 0.5, 0.05]))}
    if name in ("sparse_group", "fused"):
        options["groups"] = rng.integers(p // rng.choice([2, 5, 30]) + 1, size=p)
        options["group_ratio"] = float(rng.choice([0.05, 0.5, 0.95 if name == "fused" else 1]))
    if name in ("mcp", "scad"):
        options["gamma"] = float(rng.choice([2.1, 3.7, 20]))
    if rng.random() < 0.3:
        shared = name == "fused" or (name == "sparse_group" and options["l1_ratio"] < 1)
        factor = np.ones(p) if shared else rng.lognormal(0, 1, p)
        factor[1 : 1 + min(n // 20, 3)] = 0
        options["penalty_factor"] = factor
    return options


def fault(seed):
    """Describe what is wrong with the engine's answer to a random problem, if anything is."""
    X, y, options = random_problem(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ParsimoWarning)
        path = pm.fit_path(X, y, **options)
    objective = objective_of(X, y, **options)
    for k in np.flatnonzero(path.alphas > 1e-8)[::-3]:  # Below that, rounding swamps the check.
        if not (violation := objective.violation(point_of(path, k), path.alphas[k])) < 1e-4:
            return f"alpha {k} violates stationarity by {violation:.1e}"
    # Only these can lack a minimum: nothing then holds back a coefficient or the precision.
    unbounded = options["loss"] != "squared" and (
        options["loss"] in LAWS or objective.penalty.concave or "penalty_factor" in options
    )
    if path.stop_reason and not (unbounded and "without bound" in path.stop_reason):
        return f"after {len(path.alphas)} alphas, {path.stop_reason}"
    return None


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        if description := fault(seed):
            print(f"seed {seed}: {description}", flush=True)
