"""Judge solutions from the definitions, with no code from any of the solvers."""

import numpy as np
from scipy.special import entr, expit

from benchmarks.engine.task import MCP_GAMMA, Solution, Task

REFERENCE_GAP = 1e-9


class Judge:
    """The worst error over a task's paths.

    For a convex task it is the objective's relative excess over a lower bound. The bound is the
    dual value at the reference's residual, so it holds whichever solver made the reference. For MCP
    it is the violation of stationarity over alpha, since solvers end in different local minima.
    """

    def __init__(self, task: Task, reference: list[Solution]) -> None:
        self.task = task
        self.target = 1e-4 if task.penalty == "mcp" else 1e-6
        if task.penalty != "mcp":
            self._bounds = [_dual(task, *fit) for fit in self._with_data(reference)]
            if not (gap := self.error(reference)) < REFERENCE_GAP:
                raise RuntimeError(f"The reference's duality gap is {gap:.1e}.")

    def error(self, solutions: list[Solution], share: float = 1.0) -> float:
        """Judge the alphas returned. Less than `share` of the grid counts as no answer."""
        if min(len(path.intercepts) for path in solutions) < share * len(self.task.alphas):
            return np.inf
        fits = self._with_data(solutions)
        if self.task.penalty == "mcp":
            return float(np.max([_mcp_violation(self.task, *fit) for fit in fits]))
        values = [_primal(self.task, *fit) for fit in fits]
        pairs = zip(values, self._bounds, strict=True)
        return float(np.max([np.max(value / bound[: len(value)] - 1) for value, bound in pairs]))

    def _with_data(self, paths: list[Solution]) -> list[tuple[np.ndarray, np.ndarray, Solution]]:
        pairs = zip(self.task.judged_row_sets(), paths, strict=True)
        return [(*self.task.take(rows), path) for rows, path in pairs]


def alpha_max(task: Task) -> float:
    """Return the least alpha at which every coefficient is zero."""
    gradient = np.abs(task.X.T @ (task.y - task.y.mean())) / len(task.y)
    if task.penalty != "sparse_group":
        return float(gradient.max() / task.l1_ratio)
    low, high = 0.0, float(gradient.max())
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if _group_load(task, gradient, middle) > 1 else (low, middle)
    return high


def _predictors(X: np.ndarray, path: Solution) -> np.ndarray:
    used = np.unique(path.columns)
    return path.coefs(X.shape[1])[:, used].toarray() @ X[:, used].T + path.intercepts[:, None]


def _primal(task: Task, X: np.ndarray, y: np.ndarray, path: Solution) -> np.ndarray:
    eta, length = _predictors(X, path), len(path.intercepts)
    loss = (y - eta) ** 2 / 2 if task.loss == "squared" else np.logaddexp(0, eta) - y * eta
    l1 = np.bincount(path.steps, np.abs(path.values), length)
    if task.penalty == "sparse_group":
        squares = path.coefs(X.shape[1]).toarray() ** 2
        norms = np.sqrt(np.add.reduceat(squares, task.group_starts, axis=1) * task.group_sizes)
        penalty = (1 - task.group_ratio) * l1 + task.group_ratio * norms.sum(axis=1)
    else:
        l2 = np.bincount(path.steps, path.values**2, length) / 2
        penalty = task.l1_ratio * l1 + (1 - task.l1_ratio) * l2
    return loss.mean(axis=1) + task.alphas[:length] * penalty


def _dual(task: Task, X: np.ndarray, y: np.ndarray, path: Solution) -> np.ndarray:
    eta = _predictors(X, path)
    residuals = y - (eta if task.loss == "squared" else expit(eta))
    residuals -= residuals.mean(axis=1, keepdims=True)
    gradients = np.abs(residuals @ X) / len(y)
    bounds = []
    for alpha, residual, gradient in zip(task.alphas, residuals, gradients, strict=True):
        load, conjugate = 1.0, 0.0
        if task.penalty == "sparse_group":
            load = _group_load(task, gradient, alpha)
        elif task.l1_ratio == 1:
            load = gradient.max() / alpha
        else:
            beyond = np.maximum(gradient - alpha * task.l1_ratio, 0)
            conjugate = beyond @ beyond / (2 * alpha * (1 - task.l1_ratio))
        feasible = residual / max(load, 1.0)
        if task.loss == "squared":
            bounds.append(np.mean(feasible * (y - feasible / 2)) - conjugate)
        else:
            probability = np.clip(y - feasible, 0, 1)
            bounds.append(np.mean(entr(probability) + entr(1 - probability)) - conjugate)
    return np.array(bounds)


def _group_load(task: Task, gradient: np.ndarray, alpha: float) -> float:
    """Return the largest share of a group's threshold that the absolute gradient takes up."""
    beyond = np.maximum(gradient - alpha * (1 - task.group_ratio), 0)
    norms = np.sqrt(np.add.reduceat(beyond**2, task.group_starts) / task.group_sizes)
    return float(norms.max() / (alpha * task.group_ratio))


def _mcp_violation(task: Task, X: np.ndarray, y: np.ndarray, path: Solution) -> float:
    coefs = path.coefs(X.shape[1]).toarray()
    alphas = task.alphas[: len(coefs), None]
    pull = (y - _predictors(X, path)) @ X / len(y)
    slope = np.maximum(alphas - np.abs(coefs) / MCP_GAMMA, 0)
    violation = np.where(coefs == 0, np.abs(pull) - alphas, np.abs(pull - np.sign(coefs) * slope))
    return float(np.max(violation / alphas))
