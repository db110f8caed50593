"""The clinical terms as columns: splines, categories and their products."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from parsimo.data.encoding import Coding, Encoder
from parsimo.data.splines import natural_basis, quantile_knots, separate_curvature
from parsimo.data.table import Table
from parsimo.models.aft.laws import Array
from parsimo.storage import storable

# An indicator has at most this variance, so its ridge is that much weaker than a scaled line's.
_INDICATOR_VARIANCE = 0.25
# Too small to move an estimate, but it keeps collinear terms and levels without events finite.
_LEAST_RIDGE = 1e-9


class Roles(NamedTuple):
    """What the user asked of the clinical columns, by their positions among those columns."""

    categorical: list[int]
    linear: list[int]
    unshrunk: list[int]
    interactions: list[tuple[int, int]]
    n_knots: int


class Ridge(NamedTuple):
    """The strengths of the penalty on lines and categories, and of that on curvature."""

    linear: float
    smooth: float


@storable("aft-margin")
@dataclass(frozen=True)
class Margin:
    """How one input becomes columns: ``(raw - centre) @ rotation``.

    The raw columns are the natural spline on `knots`, or a category's indicators if there are none.
    `linear` and `roughness` are each column's multiples of the two parts of a `Ridge`.
    """

    knots: Array
    centre: Array
    rotation: Array
    linear: Array
    roughness: Array

    @classmethod
    def of_numbers(cls, values: Array, n_knots: int) -> Self:
        """Learn a spline from the values of a numeric column, without its gaps."""
        n_distinct = len(np.unique(values))
        if n_distinct < 2:
            return cls.empty()
        knots = quantile_knots(values, n_knots)
        raw = natural_basis(values, knots)
        centre = raw.mean(axis=0)
        if n_distinct == 2:
            return cls(knots, centre, np.eye(1), np.full(1, _INDICATOR_VARIANCE), np.zeros(1))
        rotation, roughness = separate_curvature(raw - centre, knots)
        return cls(knots, centre, rotation, 1.0 * (roughness == 0), roughness)

    @classmethod
    def of_category(cls, encoder: Encoder, position: int) -> Self:
        """Code a category so that no level is the one that the others shrink towards."""
        centre = encoder.shares[position] @ encoder.contrasts(position)
        is_nominal = encoder.kinds[position] == "nominal"
        rotation = helmert(len(centre)).T if is_nominal else np.eye(len(centre))
        ones = np.ones(rotation.shape[1])
        return cls(np.empty(0), centre, rotation, _INDICATOR_VARIANCE * ones, 0 * ones)

    @classmethod
    def empty(cls) -> Self:
        """Stand for a constant input, which gives no column."""
        return cls(np.empty(0), np.empty(0), np.empty((0, 0)), np.empty(0), np.empty(0))


@storable("aft-clinical-basis")
@dataclass(frozen=True)
class ClinicalBasis:
    """The clinical design that was learnt from some training rows.

    Attributes
    ----------
    encoder : Encoder
        The inputs' labels, kinds and levels.
    margins : list of Margin
        One for each input.
    terms : list of tuple of int
        The input behind each main effect, then the two behind each interaction.
    unshrunk : list of int
        The inputs whose main effects take no penalty.
    """

    encoder: Encoder
    margins: list[Margin]
    terms: list[tuple[int, ...]]
    unshrunk: list[int]

    @classmethod
    def fit(cls, table: Table, roles: Roles, counted: NDArray[np.bool_]) -> Self:
        """Learn levels from all the rows, and knots from those that count in the loss."""
        encoder = Encoder.fit(table, nominal=roles.categorical, coding=Coding(nominal="all"))
        margins = []
        for j, kind in enumerate(encoder.kinds):
            if kind == "constant":
                margins.append(Margin.empty())
            elif j in encoder.levels:
                margins.append(Margin.of_category(encoder, j))
            else:
                values = _numbers(table, j)[counted]
                n_knots = 2 if j in roles.linear else roles.n_knots
                margins.append(Margin.of_numbers(values[~np.isnan(values)], n_knots))
        terms = [*((j,) for j in range(len(margins))), *roles.interactions]
        return cls(encoder, margins, terms, roles.unshrunk)

    def design(self, table: Table) -> Array:
        """Return the terms' columns. A gap is a row of zeros, which is the average effect."""
        margins = [self.columns_at(j, self._values(table, j)) for j in range(len(self.margins))]
        blocks = [row_products([margins[j] for j in term]) for term in self.terms]
        return np.hstack([np.empty((len(table), 0)), *blocks])

    def columns_at(self, position: int, values: NDArray) -> Array:
        """Return one input's columns at some numbers, or at the codes of some levels."""
        margin = self.margins[position]
        if not margin.centre.size:
            return np.empty((len(values), 0))
        if margin.knots.size:
            raw, is_gap = natural_basis(values, margin.knots), np.isnan(values)
        else:
            raw, is_gap = self.encoder.contrasts(position)[values], values < 0
        return np.where(is_gap[:, None], 0.0, raw - margin.centre) @ margin.rotation

    def outside(self, table: Table) -> NDArray[np.bool_]:
        """Flag, as rows by inputs, the numbers that lie beyond the end knots."""
        flags = np.zeros(table.shape, dtype=bool)
        for j, margin in enumerate(self.margins):
            if margin.knots.size:
                values = _numbers(table, j)
                flags[:, j] = (values < margin.knots[0]) | (values > margin.knots[-1])
        return flags

    @property
    def owners(self) -> NDArray[np.intp]:
        """The number of the term behind each column of the design."""
        widths = [np.prod([len(self.margins[j].linear) for j in term]) for term in self.terms]
        return np.repeat(np.arange(len(widths)), np.array(widths, dtype=int))

    def name(self, term: tuple[int, ...]) -> str:
        """Name a term: ``age``, or ``age:bmi``."""
        return ":".join(str(self.encoder.labels[j]) for j in term)

    def penalty(self, ridge: Ridge) -> Array:
        """Return the ridge on each column of the design."""
        parts = [np.empty(0)]
        for term in self.terms:
            margins = [self.margins[j] for j in term]
            linear = reduce(np.multiply.outer, [margin.linear for margin in margins])
            roughness = reduce(np.add.outer, [margin.roughness for margin in margins])
            is_shrunk = len(term) > 1 or term[0] not in self.unshrunk
            parts.append(is_shrunk * np.ravel(ridge.linear * linear + ridge.smooth * roughness))
        return np.maximum(np.concatenate(parts), _LEAST_RIDGE)

    def n_free(self, ridge: Ridge) -> int:
        """Count the columns that take no penalty, with the intercept."""
        return 1 + int(np.sum(self.penalty(ridge) <= _LEAST_RIDGE))

    def _values(self, table: Table, position: int) -> NDArray:
        if not self.margins[position].centre.size:
            return np.zeros(len(table))
        if position in self.encoder.levels:
            return self.encoder.codes(table, position)
        return _numbers(table, position)


def row_products(blocks: list[Array]) -> Array:
    """Return the product of each column of one block with each of the next."""
    return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), blocks)


def _numbers(table: Table, position: int) -> Array:
    return table.columns([position]).numbers()[:, 0].astype(np.float64)
