"""From a table of covariates to the terms of a rule."""

from dataclasses import dataclass, replace
from itertools import combinations, pairwise, product
from typing import Any, Self

import numpy as np

from parsimo.data.encoding import Coding, Encoder
from parsimo.data.table import Table
from parsimo.errors import InputError
from parsimo.models.rule.design import Design
from parsimo.storage import storable

_MOST_PRODUCTS = 20_000


@storable("rule-terms")
@dataclass(frozen=True, eq=False)
class Terms:
    """Columns of an encoder's design, and products of two of them.

    Attributes
    ----------
    encoder : Encoder
    factors : ndarray of shape (n_terms, 2)
        The design columns to multiply. A term that is no product names its column twice.
    bounds : ndarray of shape (n_columns, 2)
        The least and the largest training value of each design column.
    """

    encoder: Encoder
    factors: np.ndarray
    bounds: np.ndarray

    @classmethod
    def learn(
        cls, table: Table, ordinal: Any, categorical: Any, interactions: Any
    ) -> tuple[Self, Design]:
        """Return every term of a training table, and their values in it."""
        encoder = Encoder.fit(table, ordinal, categorical, Coding(nominal="all"))
        columns = _encode(encoder, table)
        bounds = np.column_stack([np.fmin.reduce(columns), np.fmax.reduce(columns)]).astype(float)
        plain = np.arange(columns.shape[1]).repeat(2).reshape(-1, 2)
        terms = cls(
            encoder, np.vstack([plain, _product_columns(encoder, table, interactions)]), bounds
        )
        return terms, terms._design(columns)

    @property
    def inputs(self) -> np.ndarray:
        """The encoder's input columns behind each term."""
        return self.encoder.sources[self.factors]

    @property
    def is_product(self) -> np.ndarray:
        return self.factors[:, 0] != self.factors[:, 1]

    @property
    def names(self) -> np.ndarray:
        first, second = self.encoder.design_names[self.factors].T
        return np.where(self.is_product, first + " * " + second, first)

    def design(self, table: Table) -> Design:
        """Return the terms' values in a table of the encoder's input columns."""
        return self._design(_encode(self.encoder, table))

    def subset(self, terms: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return some of the terms, and the positions of the inputs that they need."""
        inputs = np.unique(self.inputs[terms])
        columns = np.flatnonzero(np.isin(self.encoder.sources, inputs))
        factors = columns.searchsorted(self.factors[terms])
        encoder = self.encoder.subset(inputs)
        return replace(self, encoder=encoder, factors=factors, bounds=self.bounds[columns]), inputs

    def _design(self, columns: np.ndarray) -> Design:
        (first, second), is_product, inputs = self.factors.T, self.is_product, self.inputs
        values = columns
        if is_product.any() or len(first) != columns.shape[1]:
            values = columns[:, first].astype(float, copy=False)
            values[:, is_product] *= columns[:, second[is_product]]
        kinds = self.encoder.kinds[inputs]
        units = np.ptp(self.bounds, axis=1)[first]
        units[is_product] *= np.ptp(self.bounds, axis=1)[second[is_product]]
        units[(kinds == "numeric").any(axis=1)] = np.nan
        nominal, ordinal = ((kinds[:, 0] == kind) & ~is_product for kind in ("nominal", "ordinal"))
        return Design(values, np.arange(len(values)), units, nominal, ordinal, inputs)


def _encode(encoder: Encoder, table: Table) -> np.ndarray:
    """Encode a table but leave its gaps open, for each fold to fill from its own training rows."""
    if not encoder.levels:
        return table.numbers()
    columns, sources = encoder.transform(table), encoder.sources
    for position in range(table.shape[1]):
        gaps = table.column(position).isna().to_numpy()
        if gaps.any():
            columns[np.ix_(gaps, sources == position)] = np.nan
    return columns


def _product_columns(encoder: Encoder, table: Table, interactions: Any) -> np.ndarray:
    """Return the pairs of design columns for the products asked for."""
    if interactions is None:
        return np.empty((0, 2), dtype=int)
    if isinstance(interactions, str) and interactions == "all":
        _check_count(table.shape[1] * (table.shape[1] - 1) // 2)
        pairs = list(combinations(range(table.shape[1]), 2))
    elif np.iterable(interactions) and all(map(_is_pair, interactions)):
        pairs = sorted(
            {tuple(sorted(table.positions(pair, "interactions"))) for pair in interactions}
        )
    else:
        raise InputError(
            f"interactions must be 'all' or pairs such as [('age', 'sex')], not {interactions!r}."
        )
    if squares := [encoder.labels[a] for a, b in pairs if a == b]:
        raise InputError(
            f"interactions pairs {squares[0]!r} with itself. Add its square as a column of its own."
        )
    sources = encoder.sources
    starts = sources.searchsorted(np.arange(table.shape[1] + 1))
    spans = [range(start, stop) for start, stop in pairwise(starts)]
    _check_count(sum(len(spans[a]) * len(spans[b]) for a, b in pairs))
    found = [columns for a, b in pairs for columns in product(spans[a], spans[b])]
    return np.array(found, dtype=int).reshape(-1, 2)


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2


def _check_count(n_products: int) -> None:
    if n_products > _MOST_PRODUCTS:
        raise InputError(
            f"That would be {n_products:,} product terms, and the limit is {_MOST_PRODUCTS:,}. "
            "List the pairs that matter in interactions."
        )
