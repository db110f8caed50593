"""A training cohort as the engine sees it: one problem for each fold, and one for all the rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from parsimo.data.encoding import column_means, fill_gaps, tolerate_unseen_levels
from parsimo.data.kaplan_meier import kaplan_meier_weights
from parsimo.data.table import Table
from parsimo.engine import losses
from parsimo.engine.path import Mapper, solve_paths, trace_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Problem
from parsimo.engine.source import gather
from parsimo.errors import InputError
from parsimo.models.aft.clinical import ClinicalBasis, Ridge, Roles
from parsimo.models.aft.laws import LAWS, Array, Law, fit_scale
from parsimo.tuning.parallel import thread_map

Positions = NDArray[np.intp]

TUNING_TOL = 1e-3
_SHARED_CELLS = 200_000


class UnsolvedError(InputError):
    """The solver found no finite optimum."""


class Part(NamedTuple):
    """All that is learnt from one set of training rows before the solver runs."""

    weights: Array
    test: Positions
    basis: ClinicalBasis
    design: Array
    gene_means: Array | None  # Only where the genes have gaps.


class Fit(NamedTuple):
    """One solution, in units of log time."""

    alpha: float
    genes: Positions
    coef: Array
    clinical_coef: Array
    intercept: float
    precision: float


class GenePenalty(NamedTuple):
    """An elastic net on every gene, or on each part's own `genes` with its own `factors`."""

    l1_ratio: float
    genes: Sequence[Positions] | None = None
    factors: Sequence[Array] | None = None


NO_GENES = GenePenalty(1.0, genes=())


@dataclass(frozen=True)
class Cohort:
    """The data and their `parts`: the folds, then all the rows."""

    genes: NDArray
    log_time: Array
    event: NDArray[np.bool_]
    followed: NDArray[np.bool_]
    loss: str
    parts: list[Part]
    n_jobs: int | None

    @classmethod
    def prepare(
        cls,
        genes: NDArray,
        clinical: Table,
        y: NDArray[np.void],
        splits: Iterable[tuple[Positions, Positions]],
        roles: Roles,
        loss: str,
        n_jobs: int | None,
    ) -> Self:
        """Learn each part's weights, knots and means from its own training rows."""
        followed = y["time"] > 0  # Censoring at time zero says nothing, and has no logarithm.
        has_gaps = bool(genes.size) and np.isnan(genes.min())
        parts = []
        for train, test in [*splits, (np.arange(len(y)), np.arange(0))]:
            train, test = train[followed[train]], test[followed[test]]
            each = np.ones(len(train))
            if loss == "stute":
                each = kaplan_meier_weights(y["time"][train], y["event"][train])
            basis = ClinicalBasis.fit(clinical.rows(train), roles, counted=each > 0)
            with tolerate_unseen_levels():
                design = basis.design(clinical)
            means = column_means(genes, train) if has_gaps else None
            parts.append(
                Part(np.bincount(train, each, len(y)).astype(float), test, basis, design, means)
            )
        log_time = np.log(np.where(followed, y["time"], y["time"].max()))
        return cls(genes, log_time, y["event"].copy(), followed, loss, parts, n_jobs)

    @property
    def whole(self) -> Part:
        """The part that trains on all the rows."""
        return self.parts[-1]

    @property
    def law(self) -> Law:
        """The error law. Least squares has none of its own, and borrows the normal one."""
        return LAWS["lognormal" if self.loss == "stute" else self.loss]

    @cached_property
    def held_out(self) -> Positions:
        """The folds' test rows, one fold after another."""
        return np.concatenate([part.test for part in self.parts])

    @cached_property
    def origin(self) -> float:
        """What is taken off log time for the solver, which then never sees the unit of time."""
        return float(self.log_time[self.event].mean())

    def trace(
        self, penalty: GenePenalty, ridge: Ridge, fractions: Array
    ) -> Iterator[list[list[Fit]]]:
        """Yield the next few fits of every part, at fractions of its own largest useful alpha."""
        columns, problems = self._problems(penalty, ridge)
        problems = [replace(problem, alphas=fractions, relative=True) for problem in problems]
        done = 0
        for paths in trace_paths(self._genes_at(columns), problems, TUNING_TOL, self._map(columns)):
            if steps := range(done, min(len(path.alphas) for path in paths)):
                yield [[self._fit(path, step, columns) for step in steps] for path in paths]
                done = steps.stop
        if not done:
            raise _no_solution(paths)

    def solve(
        self,
        penalty: GenePenalty,
        ridge: Ridge,
        alphas: Sequence[float],
        starts: Sequence[Fit] | None = None,
        tol: float = TUNING_TOL,
    ) -> list[Fit]:
        """Fit each part at its own alpha."""
        columns, problems = self._problems(penalty, ridge)
        for k, alpha in enumerate(alphas):
            start = None if starts is None else _start(starts[k], columns)
            problems[k] = replace(problems[k], alphas=np.array([alpha]), start=start)
        paths = solve_paths(self._genes_at(columns), problems, tol, self._map(columns))
        if not all(len(path.alphas) for path in paths):
            raise _no_solution(paths)
        return [self._fit(path, 0, columns) for path in paths]

    def values(self, part: Part, rows: Positions, genes: Positions) -> Array:
        """Return some cells of the genes, with the part's means in the gaps."""
        cells = gather(self.genes, rows, genes).T
        return cells if part.gene_means is None else fill_gaps(cells, part.gene_means[genes])

    def spread(self, part: Part, genes: Positions) -> Array:
        """Return the standard deviations by which the solver scales some genes."""
        rows = np.flatnonzero(part.weights)
        cells, shares = self.values(part, rows, genes), part.weights[rows] / part.weights.sum()
        return np.sqrt(shares @ (cells - shares @ cells) ** 2)

    def locations(self, part: Part, rows: Positions, fits: Sequence[Fit]) -> Array:
        """Predict log time, as fits by rows."""
        genes = np.unique(np.concatenate([fit.genes for fit in fits]))
        coefs = np.zeros((len(fits), len(genes)))
        for coef, fit in zip(coefs, fits, strict=True):
            coef[np.searchsorted(genes, fit.genes)] = fit.coef
        clinical = np.array([fit.clinical_coef for fit in fits]) @ part.design[rows].T
        intercepts = np.array([[fit.intercept] for fit in fits])
        return intercepts + clinical + coefs @ self.values(part, rows, genes).T

    def residuals(self, fits: Sequence[Sequence[Fit]]) -> Array:
        """Return the held-out rows' residuals, as models by rows, from each part's models."""
        pairs = zip(self.parts, fits, strict=True)
        locations = np.hstack([self.locations(part, part.test, own) for part, own in pairs])
        if self.loss != "stute":  # One wild input must not decide the tuning for everyone else.
            low, high = self.log_time.min(), self.log_time.max()
            locations = locations.clip(2 * low - high, 2 * high - low)
        return self.log_time[self.held_out] - locations

    def losses(self, residuals: Array) -> Array:
        """Score each held-out residual. A likelihood gets one refitted scale for each model."""
        if self.loss == "stute":
            weights = self.whole.weights[self.held_out]
            return residuals**2 * weights / weights.mean()
        return fit_scale(self.law, residuals, self.event[self.held_out])[1]

    def _problems(self, penalty: GenePenalty, ridge: Ridge) -> tuple[Positions, list[Problem]]:
        """State each part's problem, on the columns that any of them may use."""
        columns = np.arange(self.genes.shape[1])
        if penalty.genes is not None:
            columns = np.unique(np.concatenate([columns[:0], *penalty.genes]))
        centred = self.log_time - self.origin
        loss: Any = losses.Squared(centred)
        if self.loss != "stute":
            loss = losses.AcceleratedFailure(centred, self.event, self.loss)
        problems, stated = [], Penalty(l1=penalty.l1_ratio, l2=1 - penalty.l1_ratio)
        for k, part in enumerate(self.parts):
            if penalty.genes:
                l1 = np.full(len(columns), np.inf)
                factors = 1.0 if penalty.factors is None else penalty.factors[k]
                l1[np.searchsorted(columns, penalty.genes[k])] = penalty.l1_ratio * factors
                stated = replace(stated, l1=l1)
            problems.append(
                Problem(
                    loss,
                    stated,
                    weights=part.weights,
                    covariates=part.design,
                    covariate_ridge=part.basis.penalty(ridge),
                    fill=None if part.gene_means is None else part.gene_means[columns],
                )
            )
        return columns, problems

    def _genes_at(self, columns: Positions) -> NDArray:
        return self.genes if len(columns) == self.genes.shape[1] else self.genes[:, columns]

    def _map(self, columns: Positions) -> Mapper:
        """Share the parts among the cores, if the solver's time will outweigh Python's."""
        is_large = len(self.genes) * len(columns) > _SHARED_CELLS
        return partial(thread_map, n_jobs=self.n_jobs if is_large else 1)

    def _fit(self, path: Any, step: int, columns: Positions) -> Fit:
        precision = 1.0 if self.loss == "stute" else float(path.precisions[step])
        coef = path.coef(step)
        used = np.flatnonzero(coef)
        return Fit(
            float(path.alphas[step]),
            columns[used],
            coef[used] / precision,
            path.covariate_coefs[step] / precision,
            self.origin + float(path.intercepts[step]) / precision,
            precision,
        )


def _start(fit: Fit, columns: Positions) -> Array:
    _, there, here = np.intersect1d(columns, fit.genes, assume_unique=True, return_indices=True)
    start = np.zeros(len(columns))
    start[there] = fit.coef[here] * fit.precision
    return start


def _no_solution(paths: list) -> UnsolvedError:
    reason = next(path.stop_reason for path in paths if not len(path.alphas))
    return UnsolvedError(
        f"The model has no finite fit to these data ({reason}). The events are too few for so weak "
        "a penalty: leave alpha and clinical_ridge to be tuned, or use fewer unshrunk terms."
    )
