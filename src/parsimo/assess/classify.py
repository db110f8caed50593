"""Classification: its metrics, and the largest class, single blocks and their vote as baselines."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from parsimo.assess.job import Assessment, Baseline, Columns, Metric, Split
from parsimo.data.blocks import resolve_blocks, resolve_groups
from parsimo.data.table import as_table
from parsimo.errors import InputError, ParsimoWarning
from parsimo.models.base import SparseModel

LARGEST_CLASS = "the largest class"
MAJORITY_VOTE = "the blocks' majority vote"

# Keeps the log-loss finite when a model rules out the true class.
_LEAST_PROBABILITY = 1e-15


def probability_column(label: Any) -> str:
    """Name the column of held-out probabilities of a class."""
    return f"probability_{label}"


def block_baseline(block: str) -> str:
    """Name the baseline that uses a single block."""
    return f"block '{block}' alone"


class Classification(Assessment):
    """Assesses any classifier that has ``predict_proba``."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        super().__init__(estimator, X, y)
        self.classes = _checked_classes(y)
        self.columns = [probability_column(label) for label in self.classes]
        blocks = _block_columns(estimator, X)
        self.blocks = list(blocks) if len(blocks) > 1 else []
        # Reserve rules serve only samples that lack a block, and can take most of a fit's time.
        self.is_complete = bool(self.blocks) and not np.any(pd.isna(X))

    def metrics(self) -> list[Metric]:
        share = partial(Metric, bounds=(0, 1), trials=self._balanced_size)
        return [
            share("accuracy", "accuracy", _accuracy, percent=True, trials=_size),
            share("balanced_accuracy", "balanced accuracy", self._balanced_accuracy, percent=True),
            share("auc", "AUC", self._auc),
            Metric("log_loss", "log-loss", self._log_loss, False, (0, np.inf)),
        ]

    def observed(self, y: Any) -> Columns:
        return {"observed": np.ravel(y)}

    def predict(self, model: Any, split: Split) -> Columns:
        return self._as_columns(model.predict_proba(split.X_test), model.predict(split.X_test))

    def baselines(self) -> dict[str, Baseline]:
        alone = {block_baseline(block): partial(self._single_block, block) for block in self.blocks}
        return {LARGEST_CLASS: self._largest_class, **alone}

    def derived_baselines(
        self, model: pd.DataFrame, baselines: dict[str, pd.DataFrame]
    ) -> dict[str, pd.DataFrame]:
        """Let each block that a sample has cast a vote; mean probabilities break ties."""
        if not self.blocks:
            return {}
        voters = [baselines[block_baseline(block)] for block in self.blocks]
        present = np.array([voter["measured"] for voter in voters])
        weights = np.where(present.any(axis=0), present, True)[:, :, None]
        ballots = np.array([v["prediction"].to_numpy()[:, None] == self.classes for v in voters])
        chances = np.array([voter[self.columns] for voter in voters])
        mean = (chances * weights).sum(axis=0) / weights.sum(axis=0)
        winners = self.classes[((ballots * weights).sum(axis=0) + mean / 2).argmax(axis=1)]
        return {MAJORITY_VOTE: model.assign(**self._as_columns(mean, winners))}

    def details(self, predictions: pd.DataFrame) -> dict[str, Any]:
        observed, predicted = (
            predictions[name].to_numpy()[:, None] == self.classes
            for name in ("observed", "prediction")
        )
        counts = observed.T.astype(int) @ predicted
        n_repeats = predictions["repeat"].nunique()
        confusion = pd.DataFrame(
            counts if n_repeats == 1 else counts / n_repeats,
            index=pd.Index(self.classes, name="observed"),
            columns=pd.Index(self.classes, name="predicted"),
        )
        hits, actual, called = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            by_class = {
                "sensitivity": hits / actual,
                "specificity": 1 - (called - hits) / (counts.sum() - actual),
                "precision": hits / called,
            }
        return {"confusion": confusion, "classes": pd.DataFrame(by_class, index=confusion.index)}

    def for_folds(self) -> dict[str, Any]:
        return {"reserves": False} if self.is_complete else {}

    def _as_columns(self, probabilities: np.ndarray, labels: np.ndarray) -> Columns:
        return {"prediction": labels, **dict(zip(self.columns, probabilities.T, strict=True))}

    def _largest_class(self, split: Split) -> Columns:
        shares = (np.ravel(split.y_train)[:, None] == self.classes).mean(axis=0)
        n_rows = len(split.test)
        largest = np.repeat(self.classes[[shares.argmax()]], n_rows)
        return self._as_columns(np.tile(shares, (n_rows, 1)), largest)

    def _single_block(self, block: str, split: Split) -> Columns:
        """Tune and fit the estimator to one block. A block that cannot be fitted abstains."""
        abstention = {**self._largest_class(split), "measured": np.zeros(len(split.test), bool)}
        positions = _block_columns(split.estimator, split.X_train).get(block)
        if positions is None:
            return abstention
        training = as_table(split.X_train)
        groups = resolve_groups(training.names, training.shape[1], split.estimator.groups)
        alone = split.with_columns(positions)
        try:
            model = alone.fit(blocks=[block] * len(positions), groups=groups[positions])
        except InputError as error:
            warnings.warn(
                f"In a fold, block '{block}' could not be fitted alone, so its baseline guesses "
                f"the largest class there. {error}",
                ParsimoWarning,
                stacklevel=2,
            )
            return abstention
        measured = pd.DataFrame(alone.X_test).notna().any(axis=1).to_numpy()
        return {**self.predict(model, alone), "measured": measured}

    def _members(self, columns: Columns) -> np.ndarray:
        """Return classes by rows, true where the row belongs to the class."""
        return self.classes[:, None] == columns["observed"]

    def _balanced_size(self, columns: Columns) -> float:
        counts = self._members(columns).sum(axis=1)
        return float(np.count_nonzero(counts) ** 2 / (1 / counts[counts > 0]).sum())

    def _balanced_accuracy(self, columns: Columns) -> float:
        members = self._members(columns)
        members = members[members.any(axis=1)]
        right = columns["prediction"] == columns["observed"]
        return float(np.mean((members & right).sum(axis=1) / members.sum(axis=1)))

    def _auc(self, columns: Columns) -> float:
        """Average each class's AUC against the rest; two classes have but one."""
        pairs = list(zip(self._members(columns), self.columns, strict=True))
        pairs = pairs[1:] if len(pairs) == 2 else pairs
        areas = np.array([auc(member, columns[name], columns["fold"]) for member, name in pairs])
        return np.nan if np.isnan(areas).all() else float(np.nanmean(areas))

    def _log_loss(self, columns: Columns) -> float:
        given = np.array([columns[name] for name in self.columns])[self._members(columns)]
        return float(-np.log(np.maximum(given, _LEAST_PROBABILITY)).mean())


def auc(positive: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> float:
    """Return the chance that a positive outscores a negative of the same fold; ties count half.

    Pairs from different folds would compare different models, which biases the AUC downwards.
    They are used only where no fold holds a pair, as in leave-one-out.
    """
    n_positive = np.bincount(folds, weights=positive)
    n_negative = np.bincount(folds) - n_positive
    n_pairs = n_positive @ n_negative
    if n_pairs == 0:
        return auc(positive, scores, np.zeros_like(folds)) if folds.any() else np.nan
    keys = folds * len(scores) + np.unique(scores, return_inverse=True)[1]
    negatives, positives = np.sort(keys[~positive]), keys[positive]
    below = sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right")) / 2
    in_earlier_folds = n_positive @ (np.cumsum(n_negative) - n_negative)
    return float((below - in_earlier_folds) / n_pairs)


def _accuracy(columns: Columns) -> float:
    return float(np.mean(columns["prediction"] == columns["observed"]))


def _size(columns: Columns) -> float:
    return len(columns["observed"])


def _checked_classes(y: Any) -> np.ndarray:
    labels = np.ravel(y)
    if len(labels) != len(y) or labels.dtype.names:
        raise InputError("y must hold one class label for each sample.")
    if (n_missing := pd.isna(labels).sum()) > 0:
        raise InputError(f"y has no label for {n_missing} of the samples. Leave those rows out.")
    if labels.dtype.kind == "f" and (labels != labels.round()).any():
        raise InputError(
            "y holds continuous values, not classes. ConcaveRegression predicts those."
        )
    if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("y mixes text and numbers. Write all the class labels one way.")
    classes = np.unique(labels)
    if len(classes) < 2:
        raise InputError(f"y holds the one class '{classes[0]}'; classifying needs at least two.")
    return classes


def _block_columns(estimator: Any, X: Any) -> dict[str, np.ndarray]:
    """Find the columns of each block, for an estimator that knows of blocks."""
    if not isinstance(estimator, SparseModel):
        return {}
    table = as_table(X)
    codes, names = resolve_blocks(table.names, table.shape[1], estimator.blocks)
    return {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}


ASSESSMENT = Classification
