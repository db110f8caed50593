"""Our side of the comparison, through the public functions."""

from typing import Any

import numpy as np

import parsimo as pm
from benchmarks.common.timing import cpu_time
from benchmarks.engine.task import MCP_GAMMA, Run, Solution, Task


def run(task: Task, **settings: float) -> Run:
    """Time every path of a task, after a warm-up. Cross-validation includes its scoring."""
    _paths(task.miniature(), settings)
    seconds, paths = cpu_time(lambda: _paths(task, settings), repeats=7, budget=0.7)
    return Run(seconds, _solutions(paths))


def solve(task: Task, tol: float) -> list[Solution]:
    """Solve only the paths that are judged, without timing them."""
    options = _options(task) | {"tol": tol}
    return _solutions([pm.fit_path(*task.take(rows), **options) for rows in task.judged_row_sets()])


def _paths(task: Task, settings: dict[str, float]) -> list[Any]:
    options = _options(task) | settings
    if task.folds is None:
        return [pm.fit_path(*task.take(rows), **options) for rows in task.row_sets()]
    held_out = [task.folds == fold for fold in np.unique(task.folds)]
    splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]
    return [pm.cv_path(task.X, task.y, cv=splits, **options).path]


def _options(task: Task) -> dict[str, Any]:
    shared = {"loss": task.loss, "penalty": task.penalty, "alphas": task.alphas}
    own: dict[str, Any] = {"l1_ratio": task.l1_ratio}
    if task.penalty == "sparse_group":
        groups = np.repeat(np.arange(len(task.group_sizes)), task.group_sizes)
        own = {"groups": groups, "group_ratio": task.group_ratio}
    elif task.penalty == "mcp":
        own = {"gamma": MCP_GAMMA}
    return shared | own | {"standardize": False}


def _solutions(paths: list[Any]) -> list[Solution]:
    return [Solution.of(path.intercepts, path.coefs) for path in paths]
