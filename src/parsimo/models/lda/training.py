"""Which rows and columns can be trained on, and what the user is told of the others."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parsimo.data.encoding import constant_notes
from parsimo.data.names import count, examples, quote
from parsimo.data.table import column_chunks
from parsimo.errors import InputError, ParsimoWarning
from parsimo.models.lda.moments import Cohort
from parsimo.tuning.folds import Folds, group_codes, make_folds, restrict_cv


def usable_rows(
    cohort: Cohort, classes: np.ndarray, block_names: list[str], complete_only: bool
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the rows to train on, which blocks each of them has, and notes."""
    gaps = _count_gaps(cohort.X, cohort.blocks)
    present = gaps < np.bincount(cohort.blocks)
    usable = ~gaps.any(axis=1) if complete_only else present.any(axis=1)
    reason = "with gaps" if complete_only else "with no measurement"
    for label in np.delete(classes, cohort.codes[usable]):
        raise InputError(
            f"No sample of class {quote(label)} is left once those {reason} are set aside. "
            + ("Use missing='all'." if complete_only else "Check the ids, or drop the class.")
        )
    n_unusable = int((~usable).sum())
    notes = [f"Set aside {count(n_unusable, 'sample')} {reason}."] if n_unusable else []
    if scattered := (gaps * present)[usable].sum():
        notes.append(
            f"Skipped {count(scattered, 'missing value')}: each estimate uses the cells that "
            "were observed, and nothing was imputed."
        )
    _warn_of_one_sided_blocks(present[usable], classes[cohort.codes[usable]], block_names)
    return np.flatnonzero(usable), present[usable], notes


def folds_of_rows(
    cv: Any, labels: np.ndarray, rows: np.ndarray, groups: ArrayLike | None, random_state: Any
) -> Folds:
    """Split some of the rows, and give the folds as positions among all of them."""
    n = len(labels)
    folds = make_folds(
        cv if len(rows) == n else restrict_cv(cv, rows, n),
        len(rows),
        strata=labels[rows],
        groups=None if groups is None else group_codes(groups, n)[rows],
        random_state=random_state,
    )
    return Folds([(rows[train], rows[test]) for train, test in folds], n, folds.notes)


def unusable_notes(
    X: np.ndarray, rows: np.ndarray, labels: np.ndarray, unusable: np.ndarray, names: np.ndarray
) -> list[str]:
    """Say why columns were set aside: a class lacks them, or else they are constant."""
    notes = []
    left = np.ones(len(unusable), dtype=bool)
    gaps = np.isnan(X[np.ix_(rows, unusable)])
    reasons = {"with no value at all": gaps.all(axis=0)}
    for label in np.unique(labels):
        reasons[f"never measured in class {quote(label)}"] = gaps[labels == label].all(axis=0)
    for reason, affected in reasons.items():
        if len(found := names[unusable[left & affected]]):
            notes.append(f"Set aside {count(len(found), 'column')} {reason}: {examples(found)}.")
        left &= ~affected
    return notes + constant_notes(names[unusable[left]])


def _count_gaps(X: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Count each row's missing cells in each block."""
    gaps = np.zeros((len(X), blocks.max() + 1), dtype=np.int64)
    for part in column_chunks(X.shape) if X.dtype.kind == "f" else ():
        missing = np.isnan(X[:, part])
        for block in np.unique(blocks[part]) if missing.any() else ():
            gaps[:, block] += missing[:, blocks[part] == block].sum(axis=1)
    return gaps


def _warn_of_one_sided_blocks(present: np.ndarray, labels: np.ndarray, names: list[str]) -> None:
    """Warn of a block that some class never has, and that therefore cannot be used."""
    for label in np.unique(labels):
        for block in np.flatnonzero(present.any(axis=0) & ~present[labels == label].any(axis=0)):
            warnings.warn(
                f"Block {quote(names[block])} was set aside: no sample of class {quote(label)} has "
                "it, so it cannot compare the classes.",
                ParsimoWarning,
                stacklevel=4,
            )
