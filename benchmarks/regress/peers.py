"""skglm's solutions. This module runs in skglm's environment, and so must not import parsimo."""

import warnings

import numpy as np


def skglm_solutions(X: np.ndarray, y: np.ndarray, penalty: str, alpha: float, gamma: float) -> list:
    """Return the solution from zero, and that at the end of a path of 20 alphas."""
    from skglm.datafits import Quadratic
    from skglm.penalties import SCAD, MCPenalty
    from skglm.solvers import AndersonCD

    X, kind = np.asfortranarray(X), {"mcp": MCPenalty, "scad": SCAD}[penalty]
    solver = AndersonCD(tol=1e-8, fit_intercept=False)
    solutions = []
    for alphas in ([alpha], np.geomspace(np.abs(y @ X).max() / len(y), alpha, 20)):
        coef = np.zeros(X.shape[1])
        for level in alphas:
            with warnings.catch_warnings(action="ignore"):
                coef = solver.solve(X, y, Quadratic(), kind(level, gamma), coef, X @ coef)[0]
        solutions.append(coef)
    return solutions
