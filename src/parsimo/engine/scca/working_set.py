"""The problem on a few features and traits, solved by alternating between the two sides."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parsimo.engine.arrays import Floats
from parsimo.engine.scca.columns import Columns, read_block
from parsimo.engine.scca.kernels import Block, descend, penalty_value
from parsimo.engine.scca.penalty import Penalty
from parsimo.engine.scca.starts import SparseWeights
from parsimo.engine.scca.tasks import Task


class Problem(NamedTuple):
    """Minimise, subject to scores of variance at most 1::

    sum_c gain_c (2 - 2 cov(X_c u_c, Y_c v_c)) + diagnosis_weight * logistic_c(v_c)
    + x_penalty(U) + y_penalty(V)
    """

    X: Columns
    tasks: list[Task]
    x_penalty: Penalty
    y_penalty: Penalty
    diagnosis_weight: float


@dataclass
class Solution:
    """Feasible weights, and how they were reached."""

    u: SparseWeights
    v: SparseWeights
    multipliers: Floats  # (2, tasks), of the variance constraints on X and on the traits
    objectives: list[float] = field(default_factory=list)  # After each alternation
    converged: bool = False


class WorkingSet:
    """The problem restricted to a solution's features and traits. It updates that solution."""

    def __init__(self, problem: Problem, solution: Solution) -> None:
        self.problem, self.solution = problem, solution
        tasks, u, v = problem.tasks, solution.u, solution.v
        block = read_block(problem.X, u.features)
        self._x = [task.features(block) for task in tasks]
        self._y = [task.traits[v.features] for task in tasks]
        self._gains = np.array([task.gain for task in tasks])
        cross = np.array([x @ y.T for x, y in zip(self._x, self._y, strict=True)])
        self._cross = self._gains[:, None, None] * cross
        self._x_penalty = problem.x_penalty.restrict(u.features, len(tasks))
        self._y_penalty = problem.y_penalty.restrict(v.features, len(tasks))
        self._logistic = _Logistic(problem, v) if problem.diagnosis_weight else None
        curvature = self._logistic.curvature if self._logistic else None
        self._x_block = _make_block(self._x, None, solution.multipliers[0])
        self._y_block = _make_block(self._y, curvature, solution.multipliers[1])

    def alternate(self, tol: float, rounds: int) -> bool:
        """Improve each side in turn, and tell whether the weights came to rest."""
        u, v = self.solution.u.values, self.solution.v.values
        moved = min(1e-2, 100 * tol)
        for _ in range(rounds):
            inner_tol = 0.02 * max(moved, tol)
            linear = self._y_block.linear
            np.matmul(u[:, None, :], self._cross, out=linear[:, None, :])
            if self._logistic:
                linear += self._logistic.bound_at(v)
            moved = descend(self._y_block, self._y_penalty, v, inner_tol)
            np.matmul(self._cross, v[:, :, None], out=self._x_block.linear[:, :, None])
            moved = max(moved, descend(self._x_block, self._x_penalty, u, inner_tol))
            flipped = self._logistic.orient(u, v) if self._logistic else False
            self.solution.objectives.append(self.objective())
            if moved < tol and not flipped:
                return True
        return False

    def objective(self) -> float:
        """Return the objective at the present weights."""
        u, v = self.solution.u.values, self.solution.v.values
        penalty = penalty_value(self._x_penalty, u) + penalty_value(self._y_penalty, v)
        return float(self._losses().sum() + penalty)

    def task_objectives(self) -> Floats:
        """Return the objective that each task would have if it were alone."""
        u, v = self.solution.u.values, self.solution.v.values
        return self._losses() + [
            penalty_value(self._x_penalty, u[[c]]) + penalty_value(self._y_penalty, v[[c]])
            for c in range(len(u))
        ]

    def scores(self) -> list[tuple[Floats, Floats]]:
        """Return each task's two scores, times the roots of its rows' weights."""
        u, v = self.solution.u.values, self.solution.v.values
        return [(u[c] @ self._x[c], v[c] @ self._y[c]) for c in range(len(u))]

    def pulls(self) -> tuple[list[Floats], Floats]:
        """Return minus the Lagrangian's gradient: as residuals for X, and for every trait."""
        residuals, on_traits = [], []
        for c, (x_score, y_score) in enumerate(self.scores()):
            task, (mu, nu) = self.problem.tasks[c], self.solution.multipliers[:, c]
            residuals.append(2 * task.adjust(task.gain * y_score - mu * x_score))
            on_traits.append(2 * task.traits @ (task.gain * x_score - nu * y_score))
            if self._logistic:
                on_traits[c] += task.margins @ self._logistic.misses[c]
        return residuals, np.array(on_traits)

    def _losses(self) -> Floats:
        u, v = self.solution.u.values, self.solution.v.values
        covariances = (u[:, None, :] @ self._cross @ v[:, :, None]).ravel()
        return 2 * (self._gains - covariances) + (self._logistic.losses if self._logistic else 0.0)


class _Logistic:
    """The one-versus-all logistic losses of the trait scores, at the weights last oriented."""

    def __init__(self, problem: Problem, v: SparseWeights) -> None:
        self._margins = np.array([task.margins[v.features] for task in problem.tasks])
        self._weights = problem.diagnosis_weight * np.array([t.balance for t in problem.tasks])
        weighted = self._margins * self._weights[:, None, :]
        self.curvature = weighted @ self._margins.transpose(0, 2, 1) / 8
        self._drift = weighted.sum(axis=2)
        self._evaluate(v.values)

    def bound_at(self, v: Floats) -> Floats:
        """Return b such that ``w' curvature w - 2 b' w`` touches the loss from above at v."""
        return (self.curvature @ v[:, :, None] + self._margins @ self.misses[:, :, None] / 2)[
            ..., 0
        ]

    def orient(self, u: Floats, v: Floats) -> bool:
        """Negate both sides of a task where that lowers the loss, and tell whether any was."""
        # The loss at -t exceeds that at t by t, so the mean logit decides.
        backwards = np.einsum("cj,cj->c", self._drift, v) < -1e-14
        u[backwards] *= -1
        v[backwards] *= -1
        self._evaluate(v)
        return bool(backwards.any())

    def _evaluate(self, v: Floats) -> None:
        logits = np.clip((v[:, None, :] @ self._margins)[:, 0], None, 700.0)
        odds = np.exp(logits)
        self.misses = self._weights / (1 + odds)
        self.losses = np.einsum("ci,ci->c", self._weights, np.log(1 + odds) - logits)


def _make_block(values: list[Floats], curvature: Floats | None, multipliers: Floats) -> Block:
    gram = np.array([side @ side.T for side in values])
    shape = gram.shape[:2]
    if curvature is None:
        curvature = np.zeros((len(gram), 0, 0))
    norms = np.array([_spectral_bounds(gram), _spectral_bounds(curvature)])
    return Block(gram, curvature, norms, np.zeros(shape), multipliers, np.empty((4, *shape)))


def _spectral_bounds(matrices: Floats) -> Floats:
    """Bound the spectral norms of symmetric matrices, closely and without an eigensolver."""
    square = matrices @ matrices
    fourth = square @ square
    return np.einsum("cjk,cjk->c", fourth, fourth) ** 0.125
