"""Accepted solutions, turned back into the units of X."""

import numpy as np
from scipy import sparse

from parsimo.engine.arrays import Ints, Numbers
from parsimo.engine.export import Batch, export
from parsimo.engine.problem import Path
from parsimo.engine.solver import Solver
from parsimo.engine.state import Window


class Solutions:
    """Collects the accepted steps of each window, and assembles them into a `Path`."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        empty, none = np.zeros((0, 4)), np.zeros(0, np.int64)
        own = np.zeros((0, solver.n_own))
        self._batches: list[tuple[Numbers, ...]] = [(empty, own, none, none, np.zeros(0))]

    def add(self, window: Window, steps: Ints) -> None:
        """Keep some steps of a window. The core must not have been pruned since."""
        solver = self._solver
        width, n_own = solver.width, solver.n_own
        slots = solver.work.core.slots[: solver.state["n_slots"]]
        most = len(steps) * len(slots) * width
        batch = Batch(
            np.empty((len(steps), 4)),
            np.empty((len(steps), n_own)),
            np.empty(len(steps), np.int64),
            np.empty(most, np.int64),
            np.empty(most),
        )
        count = export(window, steps, slots, slots["column"].argsort()[n_own:], width, batch)
        self._batches.append((*batch[:3], batch.places[:count].copy(), batch.values[:count].copy()))

    def path(self, alpha_max: float, stop_reason: str | None) -> Path:
        solver, setup = self._solver, self._solver.setup
        figures, own, counts, places, values = map(np.concatenate, zip(*self._batches, strict=True))
        alphas, kkt, gaps, shifts = figures.T.copy()
        taken = int(solver.problem.has_intercept)
        precisions, intercepts = np.ones(len(alphas)), np.zeros(len(alphas))
        if setup.precision_column is not None:
            precisions, taken = own[:, taken], taken + 1
        if solver.problem.has_intercept:
            intercepts = own[:, 0] + precisions * setup.level - shifts
        shape = (len(alphas), len(solver.layout.order) * solver.width)
        starts = np.concatenate(([0], counts.cumsum()))
        if max(shape[1], len(places)) < 2**31:  # scikit-learn and others refuse wider indices.
            places, starts = places.astype(np.int32), starts.astype(np.int32)
        coefs = sparse.csr_array((values, places, starts), shape=shape)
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
