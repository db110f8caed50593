"""Splitting the table ``y`` into traits, diagnosis and covariates."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from parsimo.data.encoding import Encoder
from parsimo.data.names import count, examples, quote
from parsimo.data.table import Table, align, as_table
from parsimo.engine.arrays import Floats, Ints
from parsimo.engine.scca.tasks import orthonormal_basis
from parsimo.errors import InputError
from parsimo.storage import storable
from parsimo.tuning.folds import Strata

EVERYONE = "all"
_SMALLEST_GROUP = 3


class Phenotypes(NamedTuple):
    """What is known of each person beside X."""

    traits: Floats  # With NaN for gaps
    labels: Ints  # The diagnosis, from 0; -1 if it is unknown or there is no trait
    covariates: Floats  # Complete and standardised

    def take(self, rows: Ints) -> Phenotypes:
        """Return some of the people. Everyone, in order, is not copied."""
        if np.array_equal(rows, np.arange(len(self.labels))):
            return self
        return Phenotypes(self.traits[rows], self.labels[rows], self.covariates[rows])

    def with_covariates(self, more: Floats) -> Phenotypes:
        """Return the same people with further covariates."""
        return self._replace(covariates=np.hstack([self.covariates, more]))


@storable("phenotype-layout")
@dataclass(frozen=True, eq=False)
class Layout:
    """The role of each column of ``y``, and how it was coded in training."""

    names: np.ndarray | None
    n_columns: int
    traits: Ints
    diagnosis: Ints  # Of length 0 or 1
    covariates: Ints
    diagnosis_encoder: Encoder
    covariate_encoder: Encoder
    covariate_moments: Floats  # (2, design columns): means and standard deviations

    @classmethod
    def learn(cls, y: Table, diagnosis: Any, covariates: Any, traits: Any) -> Self:
        """Find the columns, given as the estimator's settings, and learn their coding."""
        label, adjusted = y.positions(diagnosis, "diagnosis"), y.positions(covariates, "covariates")
        if len(label) > 1:
            raise InputError(f"diagnosis must name one column, not {examples(y.labels[label])}.")
        others = np.delete(np.arange(y.shape[1]), np.concatenate([label, adjusted]))
        measured = others if traits is None else y.positions(traits, "traits")
        uses = np.bincount(np.concatenate([label, adjusted, measured]), minlength=y.shape[1])
        if uses.max() > 1:
            raise InputError(
                f"{examples(y.labels[uses > 1])} is listed twice among the traits, the diagnosis "
                "and the covariates. Give each column one role."
            )
        if not len(measured):
            raise InputError("y has no trait. It must hold the traits beside the diagnosis.")
        diagnosis_encoder = Encoder.fit(y.columns(label), nominal=range(len(label)))
        if len(label) and not diagnosis_encoder.levels:
            raise InputError(f"The diagnosis {quote(y.labels[label[0]])} is empty for everyone.")
        encoder = Encoder.fit(y.columns(adjusted))
        design = encoder.transform(y.columns(adjusted)).astype(np.float64)
        spreads = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)
        moments = np.array([design.mean(axis=0), spreads])
        return cls(
            y.names, y.shape[1], measured, label, adjusted, diagnosis_encoder, encoder, moments
        )

    @property
    def classes(self) -> np.ndarray:
        """The diagnoses, in the order of the tasks."""
        levels = self.diagnosis_encoder.levels.get(0, [EVERYONE])
        return pd.Index(levels).to_numpy()

    def labels_of(self, positions: Ints) -> np.ndarray:
        """Return what the user calls some columns."""
        return positions if self.names is None else self.names[positions]

    def read(self, y: Table, labelled: bool = True) -> Phenotypes:
        """Read a table like the training one. Unless ``labelled``, it needs no diagnosis."""
        traits = self._columns(y, self.traits).numbers().astype(np.float64, copy=False)
        design = np.empty((len(y), 0))
        if len(self.covariates):
            design = self.covariate_encoder.transform(self._columns(y, self.covariates))
        labels = np.zeros(len(y), np.int64)
        if labelled and len(self.diagnosis):
            labels = self.diagnosis_encoder.codes(self._columns(y, self.diagnosis), 0)
        labels[np.isnan(traits).all(axis=1)] = -1
        means, spreads = self.covariate_moments
        return Phenotypes(traits, labels, (design - means) / spreads)

    def blank(self, n_people: int) -> Phenotypes:
        """Return people of whom nothing is known: no traits, and average covariates."""
        covariates = np.zeros((n_people, self.covariate_moments.shape[1]))
        traits = np.full((n_people, len(self.traits)), np.nan)
        return Phenotypes(traits, np.full(n_people, -1), covariates)

    def strata(self, labels: Ints) -> Strata:
        """Return what folds must balance."""
        needed = {
            f"with diagnosis {quote(name)}": labels == c for c, name in enumerate(self.classes)
        }
        return Strata(labels, needed if len(self.diagnosis) else {})

    def check_sizes(self, people: Phenotypes) -> None:
        """Refuse a diagnosis with too few people for a correlation."""
        for c, name in enumerate(self.classes):
            rows = people.labels == c
            if n_free(people.covariates[rows]) >= _SMALLEST_GROUP - 1:
                continue
            where = f" with diagnosis {quote(name)}" if len(self.diagnosis) else ""
            raise InputError(
                f"There are traits for only {count(int(rows.sum()), 'sample')}{where}, and a "
                f"correlation needs {_SMALLEST_GROUP}, plus one for each covariate. Merge or leave "
                "out rare diagnoses, or use fewer covariates."
            )

    def notes(self, people: Phenotypes) -> list[str]:
        """Say who was set aside and what was filled in."""
        notes = self.covariate_encoder.notes()
        if n_unusable := int(np.sum(people.labels < 0)):
            notes.append(
                f"Set aside {count(n_unusable, 'person', 'people')} with no diagnosis or no trait."
            )
        gaps = np.isnan(people.traits[people.labels >= 0]).sum(axis=0)
        if gaps.any():
            gappy = self.labels_of(self.traits[gaps > 0])
            notes.append(
                f"Filled {count(int(gaps.sum()), 'gap')} in {count(len(gappy), 'trait')} "
                f"({examples(gappy)}) with the value expected "
                "from the diagnosis and the covariates."
            )
        return notes

    def _columns(self, y: Table, positions: Ints) -> Table:
        if (self.names is None or y.names is None) and y.shape[1] != self.n_columns:
            raise InputError(
                f"y has {y.shape[1]} columns where training had {self.n_columns}. Without names, "
                "it needs them all in the same order, with NaN for an unknown diagnosis."
            )
        return align(y, self.names, self.n_columns, positions, "MultiTaskSCCA", only_needed=True)


def as_required(y: Any) -> Any:
    """Return ``y``, which may not be left out."""
    if y is None:
        raise InputError(
            "MultiTaskSCCA requires y to be passed, but the target y is None. Give it the table "
            "of traits and covariates, with the diagnosis for fitting or scoring."
        )
    return y


def as_phenotype_table(y: Any, n_rows: int | None = None) -> Table:
    """Wrap the user's ``y``, which must have ``n_rows``. A single column is one trait."""
    if hasattr(as_required(y), "to_frame") and len(y.shape) == 1:
        y = y.to_frame()
    try:
        if not hasattr(y, "columns") and (cells := np.asarray(y)).ndim == 1:
            y = cells if cells.dtype.names else cells[:, None]
        table = as_table(y)
    except InputError as error:
        raise InputError(re.sub(r"^X\b", "y", str(error))) from None
    if n_rows is not None and len(table) != n_rows:
        raise InputError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(table)}. Keep the "
            "people whom both have, as in X.loc[ids] and y.loc[ids] with "
            "ids = X.index.intersection(y.index)."
        )
    return table


def n_free(covariates: Floats) -> int:
    """Count the people less the coefficients of a regression on the covariates."""
    design = np.column_stack([np.ones(len(covariates)), covariates])
    return len(design) - orthonormal_basis(design).shape[1]
