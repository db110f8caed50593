"""Local linear approximation for the general problem."""

from functools import cached_property

import highspy
import numpy as np
from scipy import sparse

from parsimo.engine.exact.highs import Model, Status
from parsimo.engine.exact.lla import MOST_STEPS, has_settled
from parsimo.engine.exact.multipliers import MultiplierMethod
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.program import Program
from parsimo.errors import InputError

_MOST_DENSE = 3000  # Variables and constraints.


class WeightedLasso:
    """Minimises a program's convex part plus ``sum w_j |x_j|``, for one ``w`` after another.

    Parameters
    ----------
    unit : float
        About the size of the penalty's level.
    rough : bool
        Whether a point that is nearly optimal and nearly feasible will do, as in a tuning fold.
    """

    def __init__(self, program: Program, unit: float, rough: bool = False) -> None:
        self.program, self._unit, self._rough = program, unit, rough
        self._scaled, self._quick = program.in_units_of(unit), None
        curved = (program.Q.diagonal() > 0) | (program.region.low == program.region.high)
        if program.Q.nnz and curved.all() and sum(program.region.matrix.shape) <= _MOST_DENSE:
            self._quick = MultiplierMethod(self._scaled)

    def solve(self, weights: np.ndarray) -> np.ndarray | None:
        """Return the minimiser, or None if it is not found."""
        x, weights, converged = None, weights / self._unit, False
        if self._quick is not None:
            x, converged = self._quick.solve(weights, 1e-7 if self._rough else 1e-10)
        if x is None or not (converged or self._rough):
            solver, signs = self._highs
            solver.changeColsCost(len(signs), signs, np.tile(weights, 2))
            solver.run()
            if solver.getModelStatus() == Status.kOptimal:
                x = np.array(solver.getSolution().col_value)[: len(self.program.q)]
                x[np.abs(x) < 1e-7] = 0.0
            elif x is None or not self._scaled.region.contains(x):
                return None
        return (x * self._unit).clip(self.program.region.low, self.program.region.high)

    def descend(self, penalty: Concave, weights: np.ndarray) -> np.ndarray | None:
        """Run local linear approximation from given weights to a stationary point."""
        x, tolerance = None, 1e-3 if self._rough else 1e-6
        for _ in range(MOST_STEPS):
            if (solved := self.solve(weights)) is None:
                break
            x, previous, weights = solved, weights, penalty.slopes(solved[self.program.penalised])
            if has_settled(weights, previous, tolerance * penalty.level):
                break
        return x

    def best_descent(self, penalty: Concave, starts: list[np.ndarray]) -> np.ndarray:
        """Return the best of the stationary points reached from several sets of weights."""
        points = [x for weights in starts if (x := self.descend(penalty, weights)) is not None]
        if not points:
            raise InputError(
                "The convex part of the problem could not be solved. Check that the constraints "
                "can be met, and that the numbers are not of wildly different sizes."
            )
        return min(points, key=lambda x: self.program.objective(x, penalty))

    @cached_property
    def _highs(self) -> tuple[highspy.Highs, np.ndarray]:
        """Return the general solver, and the positions of the variables that the weights price."""
        program, model = self._scaled, Model()
        model.add_region(program.region, cost=program.q)
        model.add_signs(program.penalised)
        solver = model.load()
        if program.Q.nnz:
            size = solver.getNumCol()
            lower = sparse.tril(program.Q, format="csc")
            lower.resize(size, size)
            layout = highspy.HessianFormat.kTriangular.value
            solver.passHessian(size, lower.nnz, layout, lower.indptr, lower.indices, lower.data)
            solver.setOptionValue("qp_iteration_limit", 3 * size + 1000)
            solver.setOptionValue("qp_regularization_value", 1e-10)
        return solver, np.append(model.positions("plus"), model.positions("minus"))
