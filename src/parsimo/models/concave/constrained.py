"""Linear constraints and the absolute and quantile losses, as instances of the general problem."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from parsimo.data.encoding import Encoder
from parsimo.data.names import examples
from parsimo.engine.exact.certificate import Solution
from parsimo.engine.exact.convex import WeightedLasso
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.extent import require_feasible
from parsimo.engine.exact.options import Options
from parsimo.engine.exact.program import Polyhedron, Program
from parsimo.engine.exact.solve import solve_program
from parsimo.errors import InputError
from parsimo.models.concave.task import Line, Specification, Task

MOST_COLUMNS = 2000
MOST_CELLS = 2_000_000


class ConstrainedTask(Task):
    """The variables are the working coefficients, then for a quantile the intercept and slacks."""

    def __init__(self, specification: Specification, encoder: Encoder, design: Design) -> None:
        super().__init__(specification, encoder, design)
        size = design.n_columns
        if size > MOST_COLUMNS or size * design.n_rows > MOST_CELLS:
            raise InputError(
                f"Constraints and the absolute and quantile losses take at most {MOST_COLUMNS:,} "
                f"columns and {MOST_CELLS:,} cells, but X has {design.n_rows:,} rows of {size:,}. "
                "Use fewer columns, or the squared loss without constraints."
            )
        self._columns = design.columns(np.arange(size))
        self._penalised = np.flatnonzero(~np.isin(self.sources, specification.covariates))
        region = self._region(encoder)
        require_feasible(region)
        quantile = specification.quantile
        self.program = (
            self._squares(region) if quantile is None else self._pinball(region, quantile)
        )

    def largest_alpha(self) -> float:
        # No column pulls harder than its norm times that of the loss's slopes.
        spread = np.linalg.norm(self.design.response)
        return float(spread * np.linalg.norm(self._columns[self._penalised], axis=1).max(initial=0))

    def sweep(self, alphas: np.ndarray, start: np.ndarray | None, most: int) -> list[np.ndarray]:
        lasso, points = WeightedLasso(self.program, alphas[0], rough=True), []
        for alpha in alphas:
            penalty = self.specification.shape.at(alpha)
            used = np.zeros(len(self._penalised)) if start is None else start[self._penalised]
            half = np.full(len(used), alpha / 2)
            start = lasso.best_descent(penalty, [penalty.slopes(used), half])
            points.append(start)
            if np.count_nonzero(start[self._penalised]) > most:
                break
        return points

    def solve(self, alpha: float, starts: Sequence[np.ndarray], options: Options) -> Solution:
        return solve_program(self.program, self.specification.shape.at(alpha), options, starts)

    def line(self, point: np.ndarray) -> Line:
        size = self.design.n_columns
        coef, intercept = self.design.in_input_units(point[:size])
        return Line(coef, intercept + (float(point[size]) if len(point) > size else 0.0))

    def _region(self, encoder: Encoder) -> Polyhedron:
        """Carry the constraints over from the inputs to the working coefficients."""
        region = self.specification.region
        assert region is not None
        categories = [j for j in encoder.levels if region.matrix[:, [j]].count_nonzero()]
        if categories:
            raise InputError(
                f"A constraint involves the category {examples(encoder.labels[categories])}, which "
                "has a coefficient for each level. Turn it into indicator columns first."
            )
        low, high = region.low[self.sources], region.high[self.sources]
        constant = self.design.spreads == 0
        low[constant] = high[constant] = np.clip(0.0, low[constant], high[constant])
        region = region._replace(matrix=region.matrix[:, self.sources], low=low, high=high)
        return region.rescaled(1 / self.design.scales)

    def _squares(self, region: Polyhedron) -> Program:
        gram, response = self._columns @ self._columns.T, self.design.response
        gram[self._penalised, self._penalised] += self.specification.ridge
        linear, constant = -self._columns @ response, float(response @ response) / 2
        return Program(sparse.csr_array(gram), linear, constant, self._penalised, region)

    def _pinball(self, region: Polyhedron, quantile: float) -> Program:
        design, rows = self.design, self.design.n_rows
        outcome, identity = design.response * np.sqrt(rows), sparse.eye_array(rows)
        fit = [self._columns.T * np.sqrt(rows), np.ones((rows, 1)), identity, -identity]
        matrix = sparse.block_array([fit, [region.matrix, None, None, None]], format="csr")
        free = np.inf if design.fit_intercept else 0.0
        region = Polyhedron(
            matrix,
            np.append(outcome, region.row_low),
            np.append(outcome, region.row_high),
            np.concatenate([region.low, [-free], np.zeros(2 * rows)]),
            np.concatenate([region.high, [free], np.full(2 * rows, np.inf)]),
        )
        # With standardised columns, this keeps alpha in the outcome's units, as for squares.
        spread = np.linalg.norm(design.response) if design.standardize else 1.0
        weight = self.specification.loss_weight * spread / rows
        costs = weight * np.repeat(
            [0.0, quantile, 1 - quantile], [design.n_columns + 1, rows, rows]
        )
        return Program(sparse.csr_array((len(costs),) * 2), costs, 0.0, self._penalised, region)
