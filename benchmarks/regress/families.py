"""The simulated families of problems, and a way to solve them against a clock of CPU time."""

import time
from typing import Any

import numpy as np

from parsimo.datasets import make_regression
from parsimo.engine.exact.certificate import Solution
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.options import Options, penalty_shape
from parsimo.engine.exact.solve import solve_least_squares
from tests.regress.oracle import Case

PENALTIES = ("scad", "mcp")


def paper_like(p: int, n: int, penalty: str, seed: int, ridge: float = 0.0) -> Case:
    """Five strong signals and a correlation of 0.5."""
    X, y, _ = make_regression(n, p, random_state=seed)
    return Case(X, y, penalty, *{"scad": (1.0, 3.7), "mcp": (0.5, 2.0)}[penalty], ridge)


def hard(p: int, n: int, penalty: str, seed: int) -> Case:
    """Ten or fifteen signals and a correlation of 0.9, where local solvers go astray."""
    truth = {"n_signals": 10 if p < 1000 else 15, "correlation": 0.9, "sizes": (1.0, 3.0)}
    X, y, _ = make_regression(n, p, **truth, random_state=seed)
    return Case(X, y, penalty, *{"scad": (0.4, 3.7), "mcp": (0.5, 2.0)}[penalty])


def tall(p: int, n: int, penalty: str, seed: int, correlation: float) -> Case:
    """More rows than columns, and ten weak signals."""
    truth = {"n_signals": 10, "correlation": correlation, "sizes": (0.3, 1.0), "noise": 1.0}
    X, y, _ = make_regression(n, p, **truth, random_state=seed)
    return Case(X, y, penalty, np.sqrt(2 * np.log(p) / n), {"scad": 3.7, "mcp": 3.0}[penalty])


def solve(case: Case, **options: Any) -> tuple[float, Solution]:
    """Do what the estimator does at a given alpha. Return the CPU seconds and the solution."""
    started = time.process_time()
    design = Design(case.X, case.y, np.empty(0, int), case.ridge, False, False)
    penalty = penalty_shape(case.penalty, case.gamma).at(case.alpha)
    solution = solve_least_squares(design, penalty, Options(clock=time.process_time, **options))
    return time.process_time() - started, solution


def warm_up() -> None:
    """Compile and load everything that is timed."""
    for solver in ("auto", "lla", "milp"):
        solve(paper_like(60, 30, "scad", 0), solver=solver, time_limit=0.05)
