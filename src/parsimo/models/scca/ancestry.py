"""Principal components of the genotypes, to be adjusted for as covariates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from parsimo.data.genotypes import as_floats, is_autosome
from parsimo.data.table import column_chunks
from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.scca.columns import ArrayColumns, Columns, chunks, standardize
from parsimo.errors import InputError
from parsimo.storage import storable

_MARKERS = 10_000
_SPARE_DIRECTIONS = 10
_POWER_STEPS = 7


@storable("ancestry")
@dataclass(frozen=True, eq=False)
class Ancestry:
    """Leading components of evenly spaced autosomal markers, of variance 1 in training."""

    markers: Ints
    means: Floats
    loadings: Floats  # (markers, components), for centred raw values

    @classmethod
    def learn(
        cls, X: Columns, places: pd.DataFrame | None, n_components: int, rng: np.random.Generator
    ) -> Self:
        """Find the components by subspace iteration, without a float copy of the markers."""
        eligible = np.arange(X.shape[1])
        if places is not None and "chromosome" in places:
            eligible = np.flatnonzero(is_autosome(places["chromosome"]))
        markers = eligible[:: max(-(-len(eligible) // _MARKERS), 1)]
        if n_components > (most := min(X.shape[0] - 2, len(markers))):
            raise InputError(
                f"n_ancestry is {n_components}, but {X.shape[0]} people and {len(markers)} "
                f"autosomal markers allow at most {most}."
            )
        values = ArrayColumns(X.read(markers))
        rows = np.arange(X.shape[0])
        roots = np.full(len(rows), len(rows) ** -0.5)
        image = rng.standard_normal((len(rows), n_components + _SPARE_DIRECTIONS))
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(image)[0]
            image, parts = np.zeros_like(basis), []
            for _, block in chunks(values):
                standard = standardize(block, rows, roots)
                product = standard.values @ basis
                image += standard.values.T @ product
                parts.append((product, standard.means, standard.scales))
        products, means, scales = map(np.concatenate, zip(*parts, strict=True))
        axes, sizes, _ = np.linalg.svd(products, full_matrices=False)
        inverse = np.divide(1.0, sizes, out=np.zeros_like(sizes), where=sizes > 1e-8)
        return cls(markers, means, (scales[:, None] * axes * inverse)[:, :n_components])

    def project(self, values: Numbers) -> Floats:
        """Return people's components from their values at the markers."""
        components = np.zeros((len(values), self.loadings.shape[1]))
        for part in column_chunks(values.shape):
            centred = np.nan_to_num(as_floats(values[:, part]) - self.means[part], copy=False)
            components += centred @ self.loadings[part]
        return components
