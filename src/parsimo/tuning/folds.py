"""The one splitter: seeded, shuffled, stratified, grouped and repeated folds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from parsimo.checks import check_count, random_generator
from parsimo.errors import InputError

Fold = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Strata:
    """What the folds must balance, and what no training set may lack.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        Rows of each label are spread evenly over the folds.
    needed : mapping of str to boolean ndarray
        Sets of rows that every fold should hold a part of, under a name that completes
        "3 rows ...", such as ``"with an event"``. The smallest set limits the number of folds.
    """

    labels: np.ndarray
    needed: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of_classes(cls, labels: ArrayLike, kind: str = "class") -> Self:
        """Balance the classes (or arms, or diagnoses), all of which are needed."""
        values, codes = np.unique(np.asarray(labels), return_inverse=True)
        return cls(codes, {f"in {kind} '{value}'": codes == k for k, value in enumerate(values)})

    @classmethod
    def of_events(cls, event: ArrayLike) -> Self:
        """Balance events and censored rows, of which only the events are needed."""
        happened = np.asarray(event, dtype=bool)
        return cls(happened, {"with an event": happened})

    def crossed_with(self, labels: ArrayLike) -> Self:
        """Also balance ``labels`` within each stratum, such as the events within each arm."""
        inner = label_codes(labels)
        return type(self)(label_codes(self.labels) * (inner.max() + 1) + inner, self.needed)


@dataclass(frozen=True)
class Folds:
    """A sequence of ``(train, test)`` row positions, one repeat after another."""

    splits: list[Fold]
    n_samples: int
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.splits)

    def __iter__(self) -> Iterator[Fold]:
        return iter(self.splits)

    def __getitem__(self, position: int) -> Fold:
        return self.splits[position]

    def weights(self) -> np.ndarray:
        """Return an array of folds by rows, with 1.0 on training rows and 0.0 elsewhere."""
        return np.array([np.bincount(train, minlength=self.n_samples) for train, _ in self], float)

    def repeat_numbers(self) -> np.ndarray:
        """Number the folds by repeat: a new one starts where a row is held out again."""
        numbers = np.zeros(len(self), dtype=int)
        seen = np.zeros(self.n_samples, dtype=bool)
        for position, (_, test) in enumerate(self):
            if seen[test].any():
                numbers[position:] += 1
                seen[:] = False
            seen[test] = True
        return numbers


def make_folds(
    cv: Any,
    n_samples: int,
    *,
    strata: Strata | ArrayLike | None = None,
    groups: ArrayLike | None = None,
    repeats: int = 1,
    random_state: Any = 0,
    minimum: int = 2,
) -> Folds:
    """Split the rows into training and test sets.

    The folds depend on which rows share a label, never on how the labels are spelt or sorted.

    Parameters
    ----------
    cv : int, splitter, list of (train, test) or array of shape (n_samples,)
        A number of shuffled folds, a scikit-learn splitter, the folds themselves, or each row's
        fold label. A number is lowered, with a note, to what the scarcest needed rows allow.
    n_samples : int
        The number of rows.
    strata : Strata or array of class labels, optional
        What to balance.
    groups : array of shape (n_samples,), optional
        Rows with one label stay on the same side of every split.
    repeats : int
        How often to shuffle and split. Needs a number as ``cv``.
    random_state : int, Generator, RandomState or None
        The seed of the shuffles.
    minimum : int
        Refuse a needed set with fewer rows (or groups) than this.

    Returns
    -------
    Folds
    """
    if strata is None:
        strata = Strata(np.zeros(n_samples, dtype=int))
    elif not isinstance(strata, Strata):
        strata = Strata.of_classes(strata)
    units = group_codes(groups, n_samples)
    check_count("repeats", repeats)

    if isinstance(cv, Integral):
        n_folds, notes = _feasible_count(int(cv), strata, units, minimum)
        rng = random_generator(random_state)
        assignments = [_assign(n_folds, strata, units, rng) for _ in range(repeats)]
        splits = [fold for assignment in assignments for fold in _from_labels(assignment)]
    elif repeats > 1:
        raise InputError("repeats needs a number of folds as cv; given folds cannot be reshuffled.")
    else:
        splits, notes = _given_folds(cv, n_samples, strata, groups), []
        _check_separation(splits, units)
    _check_training_sets(splits, strata)
    return Folds(splits, n_samples, notes)


def restrict_cv(cv: Any, rows: np.ndarray, n_samples: int) -> Any:
    """Carry a ``cv`` setting over to a subset of the rows. Only explicit folds change."""
    if hasattr(cv, "test_fold"):  # scikit-learn's PredefinedSplit
        cv = list(cv.split())
    if not hasattr(cv, "__len__") or isinstance(cv, str):
        return cv
    position = np.full(n_samples, -1)
    position[rows] = np.arange(len(rows))
    moved = [(position[train], position[test]) for train, test in _listed_folds(cv, n_samples)]
    kept = [(train[train >= 0], test[test >= 0]) for train, test in moved]
    return [(train, test) for train, test in kept if len(train) and len(test)]


def label_codes(labels: ArrayLike) -> np.ndarray:
    """Number the labels from 0 in order of first appearance."""
    values = np.asarray(labels)
    if values.dtype == object:
        values = values.astype(str)
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def group_codes(groups: ArrayLike | None, n_samples: int) -> np.ndarray:
    """Number each row's group from 0. Without groups, every row is its own."""
    if groups is None:
        return np.arange(n_samples)
    import pandas as pd

    labels = np.asarray(groups)
    if labels.shape != (n_samples,):
        raise InputError(
            f"groups must hold one label for each of the {n_samples} rows, "
            f"but has shape {labels.shape}."
        )
    if (n_missing := pd.isna(labels).sum()) > 0:
        raise InputError(
            f"groups has no label for {n_missing} of the {n_samples} rows. "
            "Give a row that belongs to no group a label of its own."
        )
    return label_codes(labels)


def _feasible_count(
    wanted: int, strata: Strata, units: np.ndarray, minimum: int
) -> tuple[int, list[str]]:
    if wanted < 2:
        raise InputError(f"cv must be at least 2 folds, not {wanted}.")
    n_units = len(np.unique(units))
    counts = {name: len(np.unique(units[rows])) for name, rows in strata.needed.items()}
    counts["in all"] = n_units
    scarcest = min(counts, key=counts.__getitem__)
    count = counts[scarcest]
    noun = "sample" if n_units == len(units) else "group"
    shortage = f"there {'is' if count == 1 else 'are'} only {count} {noun}{'s' * (count != 1)}"
    if count < minimum:
        merge = ", or merge or leave out rare labels" if len(strata.needed) > 1 else ""
        raise InputError(
            f"Cross-validation is not possible: {shortage} {scarcest}, and it needs at least "
            f"{minimum}. Add {noun}s{merge}."
        )
    if count >= wanted:
        return wanted, []
    return count, [f"The folds were lowered from {wanted} to {count}, as {shortage} {scarcest}."]


def _assign(
    n_folds: int, strata: Strata, units: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw each row's fold."""
    codes = label_codes(strata.labels)
    if units.max() + 1 < len(units):
        return _assign_groups(n_folds, codes, units, rng)[units]
    # Dealing like cards, with each needed set in one run, gives every fold its share of each.
    runs = label_codes(sum((k * rows for k, rows in enumerate(strata.needed.values())), 0 * codes))
    order = np.lexsort((rng.permutation(len(codes)), codes, runs))
    assignment = np.empty(len(codes), dtype=int)
    assignment[order] = np.arange(len(codes)) % n_folds
    return assignment


def _assign_groups(
    n_folds: int, codes: np.ndarray, units: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give each group in turn to the fold that is shortest of the strata that the group holds."""
    shares = np.zeros((units.max() + 1, codes.max() + 1))
    np.add.at(shares, (units, codes), 1.0 / np.bincount(codes)[codes])
    # Weighty groups go first, as they are hard to place; the jitter makes repeats differ.
    order = np.argsort(-shares.max(axis=1) * rng.uniform(0.5, 1.0, len(shares)))
    filled = np.zeros((n_folds, shares.shape[1]))
    assignment = np.empty(len(shares), dtype=int)
    for group in order:
        assignment[group] = np.argmin(filled @ (shares[group] + 1e-9))
        filled[assignment[group]] += shares[group]
    return assignment


def _from_labels(labels: np.ndarray) -> list[Fold]:
    return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)]


def _given_folds(cv: Any, n_samples: int, strata: Strata, groups: ArrayLike | None) -> list[Fold]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise InputError(
            "cv must be a number of folds, a scikit-learn splitter, a list of (train, test) "
            f"rows or a fold label for each row, not {cv!r}."
        )
    if hasattr(cv, "split"):
        try:
            cv = list(cv.split(np.empty((n_samples, 1)), label_codes(strata.labels), groups))
        except ValueError as error:
            raise InputError(f"The splitter given as cv failed: {error}") from error
    return _listed_folds(cv, n_samples)


def _listed_folds(cv: Any, n_samples: int) -> list[Fold]:
    items = list(cv)
    if not items:
        raise InputError("cv holds no folds. A generator can be used only once: pass a list.")
    if not np.iterable(items[0]) or isinstance(items[0], str):
        if len(items) != n_samples:
            raise InputError(f"cv holds {len(items)} fold labels, but there are {n_samples} rows.")
        return _from_labels(np.asarray(items))
    rows = np.arange(n_samples)
    try:
        return [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in items]
    except (IndexError, ValueError) as error:
        raise InputError(
            f"cv must list (train, test) pairs of positions among the {n_samples} rows: {error}"
        ) from error


def _check_separation(splits: list[Fold], units: np.ndarray) -> None:
    for number, (train, test) in enumerate(splits, start=1):
        if not len(train) or not len(test):
            raise InputError(f"Fold {number} of cv has no training rows or no test rows.")
        if np.isin(test, train).any():
            raise InputError(f"Fold {number} of cv tests on rows that it also trains on.")
        if np.isin(units[test], units[train]).any():
            raise InputError(
                f"Fold {number} of cv splits a group between training and test rows. "
                "Give cv as a number of folds, or use a splitter such as GroupKFold."
            )


def _check_training_sets(splits: list[Fold], strata: Strata) -> None:
    for name, rows in strata.needed.items():
        for number, (train, _) in enumerate(splits, start=1):
            if not rows[train].any():
                raise InputError(
                    f"Fold {number} has no training sample {name} (the data hold {rows.sum()}). "
                    "Use other folds, or merge or leave out rare labels."
                )
