"""Accepted solutions, turned back into the units of X."""

import numpy as np
from scipy import sparse

from parsimo.engine.arrays import Floats, Ints
from parsimo.engine.problem import Path
from parsimo.engine.solver import Solver
from parsimo.engine.state import Window


class Solutions:
    """Collects the accepted steps of each window, and assembles them into a `Path`."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._figures = [np.zeros((4, 0))]  # Alpha, violation, gap and the shift from centring.
        self._own = [np.zeros((0, solver.n_own))]
        self._counts = [np.zeros(1, np.int64)]
        self._places = [np.zeros(0, np.int64)]
        self._values: list[Floats] = [np.zeros(0)]

    def add(self, window: Window, steps: Ints) -> None:
        """Keep some steps of a window. The core must not have been pruned since."""
        solver = self._solver
        width, n_own = solver.width, solver.n_own
        slots = solver.work.core.slots[: solver.state["n_slots"]]
        coefs = window.coefs[steps, : len(slots) * width].reshape(len(steps), len(slots), width)
        coefs /= slots["scale"][:, None]
        shifts = coefs[..., 0] @ slots["centre"]
        self._figures.append(
            np.array([window.alphas[steps], window.kkt[steps], window.gaps[steps], shifts])
        )
        self._own.append(coefs[:, :n_own, 0].copy())
        order = slots["column"].argsort()[n_own:]
        places = (slots["column"][order, None] * width + np.arange(width)).ravel()
        coefs = coefs.take(order, axis=1).reshape(len(steps), len(places))
        in_use = coefs != 0
        self._counts.append(in_use.sum(axis=1))
        self._places.append(np.broadcast_to(places, coefs.shape)[in_use])
        self._values.append(coefs[in_use])

    def path(self, alpha_max: float, stop_reason: str | None) -> Path:
        solver, setup = self._solver, self._solver.setup
        alphas, kkt, gaps, shifts = np.concatenate(self._figures, axis=1)
        own, taken = np.concatenate(self._own), int(solver.problem.has_intercept)
        precisions, intercepts = np.ones(len(alphas)), np.zeros(len(alphas))
        if setup.precision_column is not None:
            precisions, taken = own[:, taken], taken + 1
        if solver.problem.has_intercept:
            intercepts = own[:, 0] + precisions * setup.level - shifts
        shape = (len(alphas), len(solver.layout.order) * solver.width)
        starts = np.concatenate(self._counts).cumsum()
        places = np.concatenate(self._places)
        if max(shape[1], len(places)) < 2**31:  # scikit-learn and others refuse wider indices.
            places, starts = places.astype(np.int32), starts.astype(np.int32)
        coefs = sparse.csr_array((np.concatenate(self._values), places, starts), shape=shape)
        gaps = np.where(np.isnan(gaps), kkt, gaps)
        return Path(
            alphas,
            coefs,
            intercepts,
            kkt,
            gaps,
            alpha_max,
            stop_reason,
            own[:, taken:],
            precisions,
            solver.width,
        )
