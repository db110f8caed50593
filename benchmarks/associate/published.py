"""The iteration of Du et al. (2020) in NumPy, reconstructed from their supplement.

Every norm is replaced by the quadratic that touches it at the present weights. Each task then
takes a Newton step on the traits and solves a p-by-p system for the SNPs, and both are rescaled.
"""

import numpy as np
from scipy.special import expit

_SMOOTHING = 1e-16


def iterate(problem, rounds=100, tol=1e-5):
    """Yield (U, V) after every round, for a problem of `tests.associate.oracle`."""
    tasks = problem.tasks
    x_grams, y_grams = (
        [z.T @ z for z in side] for side in zip(*(t[:2] for t in tasks), strict=True)
    )
    crosses = [task.gain * task.x.T @ task.y for task in tasks]
    U, V = (np.array([_unit(np.ones(len(g)), g) for g in grams]).T for grams in (x_grams, y_grams))
    for _ in range(rounds):
        x_ridges = _ridges(U, problem.strengths[0], problem.x_edges)
        y_ridges = _ridges(V, problem.strengths[1], problem.y_edges)
        before, U, V = (U, V), U.copy(), V.copy()
        for c, task in enumerate(tasks):
            wrong = expit(-task.logits @ V[:, c])
            weights = problem.kappa * task.balance * wrong / 2
            quadratic = y_grams[c] + np.diag(y_ridges[:, c])
            slope = quadratic @ V[:, c] - crosses[c].T @ U[:, c] - task.logits.T @ weights
            hessian = quadratic + (task.logits.T * weights * (1 - wrong)) @ task.logits
            V[:, c] = _unit(V[:, c] - np.linalg.solve(hessian, slope), y_grams[c])
            system = x_grams[c] + np.diag(x_ridges[:, c])
            U[:, c] = _unit(np.linalg.solve(system, crosses[c] @ V[:, c]), x_grams[c])
        yield U, V
        if max(np.abs(U - before[0]).max(), np.abs(V - before[1]).max()) <= tol:
            return


def _unit(weights, gram):
    return weights / np.sqrt(weights @ gram @ weights)


def _ridges(W, strengths, edges):
    """Return each weight's coefficient in the quadratic that touches the penalty at W."""
    row, entry, pair = strengths
    squares = W**2 + _SMOOTHING
    ridges = row / np.sqrt(squares.sum(axis=1))[:, None] + entry / np.sqrt(squares)
    of_pairs = pair / np.sqrt(squares[edges].sum(axis=1))
    for ends in edges.T:
        np.add.at(ridges, ends, of_pairs)
    return ridges / 2
