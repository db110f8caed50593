"""The Python peers, each set up for the same objective and grid. This runs in their environments.

A solver fits one path and returns a function that unpacks it, so that unpacking is not timed.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.common.timing import cpu_time
from benchmarks.engine.task import MCP_GAMMA, Run, Solution, Task

Unpack = Callable[[], Solution]
Solver = Callable[[Task, np.ndarray, np.ndarray, float], Unpack]
ITERATIONS = 10**6  # So that the tolerance alone decides.
_deadline = np.inf


def run(solver: Solver, task: Task, tol: float, cpu_limit: float) -> Run | None:
    """Time a solver on every path of a task. Return None if it gives up."""
    warnings.simplefilter("ignore")
    if solver is pycasso:
        task = replace(task, X=np.ascontiguousarray(task.X))

    def job() -> list[Unpack]:
        global _deadline
        _deadline = time.process_time() + (cpu_limit or np.inf)
        return [solver(task, *task.take(rows), tol) for rows in task.row_sets()]

    try:
        seconds, fits = cpu_time(job, budget=0.3)
    except TimeoutError:
        return None
    return Run(seconds, [unpack() for unpack in fits[: len(task.judged_row_sets())]])


def adelie(task: Task, X: np.ndarray, y: np.ndarray, tol: float) -> Unpack:
    import adelie

    family = adelie.glm.gaussian if task.loss == "squared" else adelie.glm.binomial
    state = adelie.grpnet(
        X,
        family(y),
        groups=task.group_starts,
        alpha=task.l1_ratio,
        lmda_path=task.alphas,
        tol=tol,
        irls_tol=tol,
        max_iters=100 * ITERATIONS,
        early_exit=False,
        progress_bar=False,
    )
    return lambda: Solution.of(state.intercepts, state.betas)


def pycasso(task: Task, X: np.ndarray, y: np.ndarray, tol: float) -> Unpack:
    import pycasso

    solver = pycasso.Solver(
        X,
        y,
        task.alphas,
        family="gaussian" if task.loss == "squared" else "binomial",
        penalty="mcp" if task.penalty == "mcp" else "l1",
        gamma=MCP_GAMMA,
        standardize=False,
        prec=tol,
        max_ite=ITERATIONS,
    )
    solver.train()
    result = solver.coef()
    return lambda: Solution.of(result["intercept"], result["beta"])


def lars(task: Task, X: np.ndarray, y: np.ndarray, tol: float) -> Unpack:
    from sklearn.linear_model import lars_path, lars_path_gram

    X, y, with_intercepts = _centre(task, X, y)
    options = {"alpha_min": task.alphas[-1], "method": "lasso", "max_iter": 5 * len(X)}
    if len(X) > X.shape[1]:
        knots, _, coefs = lars_path_gram(X.T @ y, X.T @ X, n_samples=len(y), **options)
    else:
        knots, _, coefs = lars_path(X, y, **options)

    def unpack() -> Solution:
        shares = [np.interp(-task.alphas, -knots, knot) for knot in np.eye(len(knots))]
        return with_intercepts((coefs @ shares).T)

    return unpack


def lasso_path(task: Task, X: np.ndarray, y: np.ndarray, tol: float) -> Unpack:
    from sklearn.linear_model import enet_path

    X, y, with_intercepts = _centre(task, X, y)
    gram = {"precompute": X.T @ X, "Xy": X.T @ y} if len(X) > X.shape[1] else {"precompute": False}
    options = {"l1_ratio": task.l1_ratio, "tol": tol, "max_iter": ITERATIONS, "check_input": False}
    _, coefs, _ = enet_path(X, y, alphas=task.alphas, **gram, **options)
    return lambda: with_intercepts(coefs.T)


def skglm(task: Task, X: np.ndarray, y: np.ndarray, tol: float) -> Unpack:
    solver, datafit, penalty = _skglm_parts(task, tol)
    level = 0.0 if solver.fit_intercept else y.mean()
    y = y - level if task.loss == "squared" else 2 * y - 1
    if hasattr(datafit, "initialize"):
        datafit.initialize(X, y)
    coef, eta, path = np.zeros(X.shape[1] + solver.fit_intercept), np.zeros(len(y)), []
    for alpha in task.alphas:
        # Ending the process instead would cost a compilation at the next call.
        if time.process_time() > _deadline:
            raise TimeoutError
        penalty.alpha = alpha
        coef = solver.solve(X, y, datafit, penalty, coef, eta)[0]
        path.append(coef.copy())
    if solver.fit_intercept:
        return lambda: Solution.of(np.array(path)[:, -1], np.array(path)[:, :-1])
    return lambda: Solution.of(np.full(len(path), level), np.array(path))


def _skglm_parts(task: Task, tol: float) -> tuple[Any, Any, Any]:
    from skglm import datafits, penalties, solvers
    from skglm.utils.jit_compilation import compiled_clone

    # Its sparse-group penalty fails with an intercept, which centring replaces here.
    options = {"tol": tol, "fit_intercept": task.penalty != "sparse_group", "max_iter": 1000}
    solver, datafit = solvers.AndersonCD(**options), datafits.Quadratic()
    if task.loss == "logistic":
        solver, datafit = solvers.ProxNewton(**options), datafits.Logistic()
    if task.penalty == "sparse_group":
        p, ratio = task.X.shape[1], task.group_ratio
        layout = np.append(task.group_starts, p).astype(np.int32), np.arange(p, dtype=np.int32)
        weights = ratio * np.sqrt(task.group_sizes), np.full(p, 1 - ratio)
        solver = solvers.GroupBCD(ws_strategy="subdiff" if ratio == 1 else "fixpoint", **options)
        datafit = datafits.QuadraticGroup(*layout)
        penalty = penalties.WeightedL1GroupL2(1.0, *weights, *layout)
        if ratio == 1:
            penalty = penalties.WeightedGroupL2(1.0, weights[0], *layout)
    elif task.penalty == "mcp":
        penalty = penalties.MCPenalty(1.0, MCP_GAMMA)
    else:
        penalty = penalties.L1_plus_L2(1.0, task.l1_ratio)
    return solver, compiled_clone(datafit), compiled_clone(penalty)


def _centre(
    task: Task, X: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], Solution]]:
    """Stand in for the intercept that scikit-learn's paths lack. The whole `X` is centred."""
    means = np.zeros(X.shape[1])
    if X is not task.X:
        means = X.mean(axis=0)
        X -= means
    return X, y - y.mean(), lambda coefs: Solution.of(y.mean() - coefs @ means, coefs)
