"""The fitted clinical effects: their curves, their intervals, and whether a term may go."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parsimo.data.table import Table
from parsimo.models.aft.clinical import ClinicalBasis, row_products
from parsimo.models.aft.cohort import Cohort, Part
from parsimo.models.aft.curves import to_time
from parsimo.models.aft.laws import Array
from parsimo.models.aft.search import Candidate, gain_z
from parsimo.storage import storable

_GRID_POINTS = 100
_MOST_SHRINKAGE = 1 / 3


@storable("aft-clinical-effects")
@dataclass(frozen=True)
class ClinicalEffects:
    """The clinical part of a fitted model.

    Attributes
    ----------
    basis : ClinicalBasis
    coef, covariance : ndarray
        For the columns of the basis, in log time. The covariance is NaN where there is none.
    landmarks : dict
        For each numeric input, its 10th, 50th and 90th percentiles.
    """

    basis: ClinicalBasis
    coef: Array
    covariance: Array
    landmarks: dict[int, Array]

    @classmethod
    def of(cls, cohort: Cohort, final: Candidate, table: Table, independent: bool) -> Self:
        """Keep the fit to all the rows. Only a likelihood of independent rows gives intervals."""
        basis, coef = cohort.whole.basis, final.fits[-1].clinical_coef
        covariance = np.full((len(coef), len(coef)), np.nan)
        if coef.size and independent and cohort.loss != "stute":
            covariance = _covariance(cohort, final)
        landmarks = {
            j: np.nanquantile(table.columns([j]).numbers().astype(float), [0.1, 0.5, 0.9])
            for j, margin in enumerate(basis.margins)
            if margin.knots.size
        }
        return cls(basis, coef, covariance, landmarks)

    def curve(self, term: tuple[int, ...]) -> pd.DataFrame:
        """Tabulate a term's time ratio, against the average person, over its inputs' values.

        An interaction includes its two main effects, at three values of a numeric second input.
        """
        grids = [self._grid(j, is_coarse=k > 0) for k, j in enumerate(term)]
        points = dict(zip(term, map(np.array, zip(*product(*grids), strict=True)), strict=True))
        table = self._ratios(self._design(points))
        for j, values in reversed(points.items()):
            levels = self.basis.encoder.levels.get(j)
            shown = values if levels is None else [levels[code] for code in values]
            table.insert(0, str(self.basis.encoder.labels[j]), shown, allow_duplicates=True)
        return table

    def contrasts(self) -> pd.DataFrame:
        """Tabulate each main effect as time ratios between levels, or between typical values."""
        names, differences = [], [np.empty((0, len(self.coef)))]
        for j, margin in enumerate(self.basis.margins):
            if margin.centre.size:
                values, labels = self._comparisons(j)
                design = self._design({j: values})
                differences.append(design[1:] - design[0])
                names += [(self.basis.name((j,)), label) for label in labels]
        table = pd.DataFrame(names, columns=["term", "contrast"])
        return table.join(self._ratios(np.vstack(differences))).dropna(axis=1, how="all")

    def _comparisons(self, j: int) -> tuple[NDArray, list[str]]:
        """Return a reference value then the others, and a name for each comparison."""
        if (levels := self.basis.encoder.levels.get(j)) is not None:
            return np.arange(len(levels)), [f"{level} vs {levels[0]}" for level in levels[1:]]
        knots = self.basis.margins[j].knots
        if self.basis.encoder.kinds[j] == "binary":
            return knots, [f"{knots[1]:g} vs {knots[0]:g}"]
        if len(knots) == 2:
            return knots[0] + np.arange(2.0), ["per unit"]
        low, middle, high = self.landmarks[j]
        values = np.array([middle, *(value for value in (low, high) if value != middle)])
        return values, [f"{value:.4g} vs {middle:.4g}" for value in values[1:]]

    def _grid(self, j: int, is_coarse: bool) -> NDArray:
        if j in self.basis.encoder.levels:
            return np.arange(len(self.basis.encoder.levels[j]))
        knots = self.basis.margins[j].knots
        if self.basis.encoder.kinds[j] == "binary":
            return knots
        if is_coarse:
            return np.unique(self.landmarks[j])
        return np.linspace(knots[0], knots[-1], _GRID_POINTS)

    def _design(self, points: dict[int, NDArray]) -> Array:
        """Return the design at some inputs' values, with every other input at its average."""
        margins = {j: self.basis.columns_at(j, values) for j, values in points.items()}
        design = np.zeros((len(next(iter(points.values()))), len(self.coef)))
        owners = self.basis.owners
        for number, term in enumerate(self.basis.terms):
            if set(term) <= set(margins):
                design[:, owners == number] = row_products([margins[j] for j in term])
        return design

    def _ratios(self, design: Array) -> pd.DataFrame:
        variance = np.sum(design @ np.nan_to_num(self.covariance) * design, axis=1)
        variance[design[:, np.isnan(np.diag(self.covariance))].any(axis=1)] = np.nan
        effect, margin = design @ self.coef, 1.959964 * np.sqrt(np.maximum(variance, 0))
        logs = pd.DataFrame(
            {"time_ratio": effect, "lower": effect - margin, "upper": effect + margin}
        )
        return logs.apply(to_time)


def _covariance(cohort: Cohort, final: Candidate) -> Array:
    """Invert the penalised likelihood's curvature, with the chosen genes and penalties as given."""
    part, fit = cohort.whole, final.fits[-1]
    rows = np.flatnonzero(part.weights)
    event, log_time = cohort.event[rows], cohort.log_time[rows]
    errors = fit.precision * (log_time - cohort.locations(part, rows, [fit])[0])
    curvature = cohort.law.loss(errors, event)[2]

    genes = cohort.values(part, rows, fit.genes) / cohort.spread(part, fit.genes)
    columns = np.column_stack([part.design[rows], -log_time, genes])
    columns -= curvature @ columns / curvature.sum()  # This profiles out the intercept.
    columns *= np.sqrt(curvature / len(rows))[:, None]
    hessian = columns.T @ columns
    gene_ridge = np.full(len(fit.genes), fit.alpha * (1 - final.penalty.l1_ratio) + 1e-9)
    diagonal = np.r_[part.basis.penalty(final.ridge), event.mean() / fit.precision**2, gene_ridge]
    hessian[np.diag_indices_from(hessian)] += diagonal

    # The solver's unknowns are the effects times the precision, and the precision itself.
    width = len(fit.clinical_coef)
    jacobian = np.eye(width + 1, width)
    jacobian[width] = -fit.clinical_coef
    inverse = np.linalg.solve(hessian, np.eye(len(hessian), width + 1))[: width + 1]
    covariance = jacobian.T @ inverse @ jacobian / (len(rows) * fit.precision**2)

    # Where the ridge outweighs the data, an interval would be narrow about no effect.
    shrinkage = (np.diag(inverse) * diagonal[: width + 1])[:width]
    owners = part.basis.owners
    for term in np.unique(owners):
        if shrinkage[owners == term].min() > _MOST_SHRINKAGE:
            covariance[owners == term] = covariance[:, owners == term] = np.nan
    return covariance


def diagnose_terms(cohort: Cohort, final: Candidate, units: NDArray[np.intp]) -> pd.DataFrame:
    """Measure what is lost when the clinical effect is projected onto the model without a term."""
    basis = cohort.whole.basis
    pairs = list(zip(cohort.parts, final.fits, strict=True))
    residuals = cohort.residuals([[fit] for fit in final.fits])
    covariances = [_weighted_covariance(part) for part in cohort.parts]
    coef = final.fits[-1].clinical_coef
    total = coef @ covariances[-1][1] @ coef
    rows: list[tuple[Any, ...]] = []
    for term in basis.terms:
        if not all(basis.margins[j].centre.size for j in term):
            continue
        dropped = [k for k, other in enumerate(basis.terms) if set(term) <= set(other)]
        lost, shifts = np.empty(0), []
        for (part, fit), (mean, covariance) in zip(pairs, covariances, strict=True):
            lost = _lost(covariance, fit.clinical_coef, ~np.isin(part.basis.owners, dropped))
            shifts.append((part.design[part.test] - mean) @ lost)
        ratio = lost @ covariances[-1][1] @ lost / total if total > 1e-24 else np.nan
        rise = z = np.nan
        if units.size:
            without = cohort.losses(residuals + np.concatenate(shifts))[0]
            rise, z = without.mean() - final.loss, gain_z(without, final.losses, units)
        rows.append((basis.name(term), _form(basis, term), ratio, rise, z))
    return pd.DataFrame(rows, columns=["term", "form", "kl_ratio", "loss_increase", "z"])


def _weighted_covariance(part: Part) -> tuple[Array, Array]:
    shares = part.weights / part.weights.sum()
    mean = shares @ part.design
    centred = part.design - mean
    return mean, centred.T @ (shares[:, None] * centred)


def _lost(covariance: Array, coef: Array, kept: NDArray[np.bool_]) -> Array:
    """Return the coefficients of what the kept columns cannot reproduce of an effect."""
    lost = coef.copy()
    lost[kept] -= np.linalg.lstsq(covariance[np.ix_(kept, kept)], covariance[kept] @ coef)[0]
    return lost


def _form(basis: ClinicalBasis, term: tuple[int, ...]) -> str:
    if len(term) > 1:
        return "interaction"
    n_knots = len(basis.margins[term[0]].knots)
    form = "category" if basis.encoder.kinds[term[0]] != "numeric" else "line"
    return ("spline" if n_knots > 2 else form) + ", unshrunk" * (term[0] in basis.unshrunk)
