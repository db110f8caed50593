"""Multi-task sparse CCA from its definition: dense, slow, and sharing no code with parsimo.

Weights are (features, tasks), on columns standardised within each task. Strengths are
(row, entry, pair).
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np


class Task(NamedTuple):
    x: np.ndarray  # Standardised, times the roots of the weights
    y: np.ndarray
    x_sd: np.ndarray
    y_sd: np.ndarray
    logits: np.ndarray  # logits @ v is positive for those on the right side
    balance: np.ndarray
    gain: float


def tasks_of(X, Y, labels, pooling="within"):
    classes, tasks = np.unique(labels), []
    for name in classes:
        inside = np.asarray(labels) == name
        n_in, n_out = inside.sum(), (~inside).sum()
        balance = np.where(inside, 1 / (2 * n_in), 1 / (2 * max(n_out, 1)))
        if pooling == "within":
            a, gain, slope = inside / n_in, np.sqrt(n_in * len(classes) / len(inside)), 1.0
        else:
            a, gain, slope = balance, 1.0, (2 * max(n_in, n_out)) ** -0.5
        centred = [(np.sqrt(a)[:, None] * (Z - a @ Z))[a > 0] for Z in (X, Y)]
        x_sd, y_sd = (np.linalg.norm(Z, axis=0) for Z in centred)
        logits = slope * (2 * inside - 1)[:, None] * (Y - balance @ Y) / y_sd
        tasks.append(Task(centred[0] / x_sd, centred[1] / y_sd, x_sd, y_sd, logits, balance, gain))
    return tasks


def chain(size):
    return np.array([(j, j + 1) for j in range(size - 1)])


def complete(size):
    return np.array(list(combinations(range(size), 2)))


def penalty(W, strengths, edges):
    row, entry, pair = strengths
    pairs = np.sqrt(W[edges[:, 0]] ** 2 + W[edges[:, 1]] ** 2)
    return row * np.linalg.norm(W, axis=1).sum() + entry * np.abs(W).sum() + pair * pairs.sum()


def conic_penalty(W, strengths, edges):
    import cvxpy as cp

    row, entry, pair = strengths
    ends = cp.vstack([cp.vec(W[edges[:, k]], order="C") for k in (0, 1)])
    rows = cp.sum(cp.norm(W, 2, axis=1))
    return row * rows + entry * cp.sum(cp.abs(W)) + pair * cp.sum(cp.norm(ends, 2, axis=0))


class Problem(NamedTuple):
    tasks: list
    strengths: np.ndarray  # Of X, then of the traits
    x_edges: np.ndarray
    y_edges: np.ndarray
    kappa: float

    def standardize(self, x_weights, y_weights):
        """Return raw weights on the standardised scale, each pair signed to suit its logits."""
        U = x_weights * np.array([task.x_sd for task in self.tasks]).T
        V = y_weights * np.array([task.y_sd for task in self.tasks]).T
        signs = np.where(self._logistic(-V) < self._logistic(V), -1, 1)
        return U * signs, V * signs

    def objective(self, U, V):
        total = self.kappa * self._logistic(V).sum()
        for task, u, v in zip(self.tasks, U.T, V.T, strict=True):
            a, b = task.x @ u, task.y @ v
            assert max(a @ a, b @ b) <= 1 + 1e-6
            total += task.gain * (2 - 2 * a @ b)
        sides = zip((U, V), self.strengths, (self.x_edges, self.y_edges), strict=True)
        return total + sum(penalty(*side) for side in sides)

    def best_side(self, U=None, V=None):
        """Solve for the side that is not given, by a conic solver."""
        import cvxpy as cp

        on_x = U is None
        W = cp.Variable(((self.tasks[0].x if on_x else self.tasks[0].y).shape[1], len(self.tasks)))
        loss = conic_penalty(W, self.strengths[1 - on_x], self.x_edges if on_x else self.y_edges)
        limits = []
        for c, task in enumerate(self.tasks):
            own, other = (task.x, task.y @ V[:, c]) if on_x else (task.y, task.x @ U[:, c])
            loss -= 2 * task.gain * (other @ own) @ W[:, c]
            limits.append(cp.norm(np.linalg.qr(own, mode="r") @ W[:, c]) <= 1)
            if self.kappa and not on_x:
                loss += self.kappa * task.balance @ cp.logistic(-task.logits @ W[:, c])
        cp.Problem(cp.Minimize(loss), limits).solve(solver="CLARABEL")
        spreads = [
            np.linalg.norm(t[1 - on_x] @ w) for t, w in zip(self.tasks, W.value.T, strict=True)
        ]
        return W.value / np.maximum(spreads, 1)  # Feasible exactly, not to the solver's tolerance.

    def excess(self, U, V):
        """Return how far each side's objective lies above its optimum, the other being fixed."""
        ours = self.objective(U, V)
        on_x = ours - self.objective(self.best_side(V=V), V)
        return on_x, ours - self.objective(U, self.best_side(U=U))

    def _logistic(self, V):
        pairs = zip(self.tasks, V.T, strict=True)
        return np.array([t.balance @ np.logaddexp(0, -t.logits @ v) for t, v in pairs])


def problem_of(model, X, y):
    """State the problem that a model was fitted to: a plain array, and traits then diagnosis."""
    Y = y.iloc[:, :-1].to_numpy()
    tasks = tasks_of(X.astype(float), Y, y.iloc[:, -1].to_numpy(), model.pooling)
    kappa = model.diagnosis_weight
    kappa = {"within": 0.25, "ova": 1.0}[model.pooling] if kappa is None else kappa
    return Problem(tasks, model.alphas_, chain(X.shape[1]), complete(Y.shape[1]), kappa)


def f1(found, true):
    found, true = found != 0, true != 0
    return 2 * np.sum(found & true) / (found.sum() + true.sum())
