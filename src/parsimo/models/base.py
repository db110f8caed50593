"""What the five estimators share."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from parsimo.data.names import count, quote
from parsimo.data.outcomes import ids_of
from parsimo.data.table import Table, align, as_table
from parsimo.errors import InputError, ParsimoWarning
from parsimo.models.summary import Summary
from parsimo.storage import save_model
from parsimo.tuning.folds import Folds, Strata, make_folds


class SparseModel(BaseEstimator, ABC):
    """The base of parsimo's estimators.

    Attributes
    ----------
    selected_ : ndarray
        The input columns in use: names, or positions for an array.
    notes_ : list of str
        What was set aside, imputed or lowered, in plain sentences.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of str
        Their names, if they had any.
    """

    # The module of this name in assess/ and in reporting/ evaluates and describes the model.
    _job: ClassVar[str]
    # Where scikit-learn routes metadata, a pipeline or search passes `groups` on unasked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    cv: Any
    random_state: Any
    selected_: np.ndarray
    notes_: list[str]

    def summary(self) -> Summary:
        """Say what was selected, in the input's units, and what was used, set aside or imputed."""
        check_is_fitted(self)
        title = f"{type(self).__name__}: {count(len(self.selected_), 'feature')} selected"
        return Summary(
            title, self._facts(), self._selected_table(), list(self.notes_), self._further_tables()
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `parsimo.load` reads back."""
        check_is_fitted(self)
        save_model(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "selected_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    # What a model supplies.

    @abstractmethod
    def _facts(self) -> dict[str, str]:
        """Return the summary's heading lines: samples, outcome counts and tuned settings."""

    @abstractmethod
    def _selected_table(self) -> pd.DataFrame:
        """Return the selected features, the most important first; ``feature`` is column one."""

    def _further_tables(self) -> dict[str, pd.DataFrame]:
        """Return the summary's other tables under their titles."""
        return {}

    def _strata(self, y: Any) -> Strata | None:
        """Say what the folds of a user's ``y`` must balance. Works before ``fit``."""
        return None

    def _frozen(self) -> Self:
        """Return an unfitted copy that keeps this fit's tuning, and so is cheap on resamples."""
        return clone(self)

    # What a model's `fit` calls.

    def _read_training(self, X: Any) -> Table:
        """Forget any earlier fit, and note the columns of ``X``."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        table = as_table(X)
        self.notes_ = []
        self.n_features_in_ = table.shape[1]
        if table.names is not None:
            self.feature_names_in_ = table.names
        return table

    def _read_new(
        self, X: Any, needed: ArrayLike | None = None, *, only_needed: bool = False
    ) -> Table:
        """Return the training columns of new data, by name. Only ``needed`` ones must be there."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        owner = type(self).__name__
        return align(X, names, self.n_features_in_, needed, owner=owner, only_needed=only_needed)

    def _make_folds(
        self, n_samples: int, strata: Strata | None = None, groups: ArrayLike | None = None
    ) -> Folds:
        """Split by the model's ``cv`` and ``random_state``, and keep the notes."""
        folds = make_folds(
            self.cv, n_samples, strata=strata, groups=groups, random_state=self.random_state
        )
        self.notes_.extend(note for note in folds.notes if note not in self.notes_)
        return folds

    def _caution(self, messages: Iterable[str], stacklevel: int = 2) -> None:
        """Warn of limits to the fit, and keep them among its notes."""
        for message in messages:
            self.notes_.append(message)
            warnings.warn(message, ParsimoWarning, stacklevel=stacklevel + 1)

    def _feature_labels(self) -> np.ndarray:
        """Return what the user calls each training column: its name, or else its position."""
        names = getattr(self, "feature_names_in_", None)
        return np.arange(self.n_features_in_) if names is None else names

    def _select(self, positions: ArrayLike) -> None:
        """Set ``selected_`` from column positions, which marks the model as fitted."""
        self.selected_ = self._feature_labels()[np.asarray(positions, dtype=int)]


def in_order_of(X: Any, values: Any, name: str = "y") -> Any:
    """Put a pandas ``y`` or ``groups`` in the row order of ``X``, if both are indexed by id.

    Whole numbers that differ between the two sides are taken for row numbers, and the rows are
    then paired by position, as in scikit-learn. Where either pairing could be meant, as when one
    side is a shuffle of the other's row numbers, it refuses. An outcome that `survival` or
    `trial` built from pandas columns has their ids.
    """
    if (built_from := ids_of(values)) is not None:
        rows = in_order_of(X, pd.Series(np.arange(len(values)), built_from), "outcomes")
        return values[rows.to_numpy()]
    ids = getattr(X, "index", None)
    if not isinstance(ids, pd.Index) or not isinstance(values, pd.Series | pd.DataFrame):
        return values
    if len(ids) != len(values) or ids.equals(values.index):
        return values
    ours, theirs = (pd.Index(list(map(str, index))) for index in (ids, values.index))
    if ours.equals(theirs):
        return values
    if set(ours) != set(theirs):
        if any(index.dtype.kind in "iu" for index in (ids, values.index)):
            return values
    elif theirs.is_unique and not any(
        pd.RangeIndex(len(ids)).equals(i) for i in (ids, values.index)
    ):
        return values.iloc[theirs.get_indexer(ours)]
    row = int(np.argmax(ours != theirs))
    raise InputError(
        f"X and {name} are indexed differently: row {row} is {quote(ours[row])} in X but "
        f"{quote(theirs[row])} in {name}. To pair rows by id pass {name}.loc[X.index], and to "
        f"pair them by position give both the same index."
    )
