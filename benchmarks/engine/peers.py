"""The peers: which tasks each can solve, and how to run it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.common.python_peer import PythonPeer
from benchmarks.common.r import run_r
from benchmarks.engine import python_solvers
from benchmarks.engine.task import Run, Solution, Task

_GLMNET = """
fit <- function(rows) glmnet(
  if (all(rows)) X else X[rows, ], y[rows], family = if (logistic) "binomial" else "gaussian",
  alpha = l1_ratio, lambda = alphas, standardize = FALSE,
  control = list(thresh = tol, fdev = 0, devmax = 1, maxit = 1e8))
invisible(glmnet(X[1:50, 1:5], X[1:50, 6]))
run <- cpu_time(lapply(seq_len(nrow(row_sets)), function(k) fit(row_sets[k, ] > 0)), budget = 0.3)
results <- list(seconds = run$seconds)
for (k in seq_len(judged)) {
  results[[paste0("intercepts", k)]] <- matrix(run$value[[k]]$a0)
  results[[paste0("triplets", k)]] <- as.matrix(as.data.frame(summary(run$value[[k]]$beta)))
}
results
"""


class Peer(NamedTuple):
    """A solver to compare with."""

    solves: Callable[[Task], bool]
    default_tol: float  # 0 for an exact method.
    order: int = 1  # The objective's excess falls about as this power of the tolerance.
    environment: str | None = None


def _elastic_net(task: Task) -> bool:
    return task.penalty == "lasso"


def _linear(task: Task) -> bool:
    return task.penalty == "lasso" and task.loss == "squared"


# The likeliest leaders come first, since the best time so far caps the search of the others.
PEERS = {
    "adelie": Peer(lambda task: _elastic_net(task) or task.group_ratio == 1, 1e-7, 1, "adelie"),
    "lars": Peer(lambda task: _linear(task) and task.l1_ratio == 1, 0.0),
    "glmnet": Peer(_elastic_net, 1e-7),
    "pycasso": Peer(lambda task: not task.group_ratio and task.l1_ratio == 1, 1e-7, 1, "pycasso"),
    "lasso_path": Peer(_linear, 1e-4, 2),
    "skglm": Peer(lambda task: True, 1e-4, 2, "skglm"),
}


class Peers(ExitStack):
    """The peers' processes, started on first use and ended with the `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self._processes: dict[str | None, PythonPeer] = {}

    def run(self, name: str, task: Task, tol: float, cpu_limit: float = 0.0) -> Run | None:
        """Time a peer. Return None if it needs well over `cpu_limit` seconds."""
        # R's start, repeats and copies come on top of the limit. skglm watches the time itself.
        allowance = {"glmnet": 2.5, "skglm": 30.0}.get(name, 0.6) + task.X.size / 3e7
        hard_limit = cpu_limit + allowance if cpu_limit else 0.0
        try:
            if name == "glmnet":
                return _glmnet(task, tol, hard_limit)
            job = partial(python_solvers.run, getattr(python_solvers, name))
            process = self._process(PEERS[name].environment)
            process.call(job, task.miniature(), 1e-4, 0.0)
            return process.call(job, task, tol, cpu_limit, cpu_limit=hard_limit)
        except TimeoutError:
            return None

    def _process(self, environment: str | None) -> PythonPeer:
        if environment not in self._processes:
            self._processes[environment] = self.enter_context(PythonPeer(environment))
        return self._processes[environment]


def _glmnet(task: Task, tol: float, cpu_limit: float) -> Run:
    everyone, judged = np.arange(len(task.y)), len(task.judged_row_sets())
    masks = [np.isin(everyone, everyone if rows is None else rows) for rows in task.row_sets()]
    results = run_r(
        _GLMNET,
        cpu_limit,
        X=task.X,
        y=task.y,
        logistic=task.loss == "logistic",
        l1_ratio=task.l1_ratio,
        alphas=task.alphas,
        tol=tol,
        row_sets=masks,
        judged=judged,
    )
    solutions = []
    for k in range(1, judged + 1):
        columns, steps, values = results[f"triplets{k}"].T
        positions = steps.astype(int) - 1, columns.astype(int) - 1
        solutions.append(Solution(results[f"intercepts{k}"].ravel(), *positions, values))
    return Run(results["seconds"], solutions)
