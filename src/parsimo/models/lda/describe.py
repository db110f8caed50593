"""The tables that describe a fitted discriminant."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parsimo.models.lda.moments import Moments
from parsimo.models.lda.paths import Trace
from parsimo.models.lda.rule import Rule, by_pattern


def standardised_weights(weights: np.ndarray) -> np.ndarray:
    """Reduce class weights to one a feature: signed for two classes, else their range."""
    return weights[:, 1] - weights[:, 0] if weights.shape[1] == 2 else np.ptp(weights, axis=1)


def signal_shares(rule: Rule) -> np.ndarray:
    """Split the gap between the classes' mean scores among the rule's columns."""
    signal = (rule.centres * rule.weights).sum(axis=1)
    return signal / (signal.sum() or 1.0)


def feature_table(
    rule: Rule, terms: np.ndarray, blocks: np.ndarray, classes: np.ndarray, coefs: np.ndarray
) -> pd.DataFrame:
    """List the rule's columns, the weightiest first. The arguments describe those columns."""
    centres = rule.origin[:, None] + rule.scale[:, None] * rule.centres
    coef_names = ["coefficient"] if len(classes) == 2 else [f"coef_{label}" for label in classes]
    table = pd.DataFrame(
        {
            "feature": terms,
            "block": blocks,
            "weight": standardised_weights(rule.weights),
            "share": signal_shares(rule),
            **dict(zip(coef_names, coefs, strict=True)),
            **{f"mean_{label}": centre for label, centre in zip(classes, centres.T, strict=True)},
        }
    )
    return table.sort_values("weight", key=lambda w: -w.abs(), kind="stable", ignore_index=True)


def block_table(
    rule: Rule, names: Sequence[str], blocks: np.ndarray, sources: np.ndarray, present: np.ndarray
) -> pd.DataFrame:
    """Count each block's inputs and samples, and give its share of the separation."""
    inputs = sources[rule.columns]
    return pd.DataFrame(
        {
            "block": names,
            "n_features": np.bincount(blocks),
            "n_selected": np.bincount(blocks[np.unique(inputs)], minlength=len(names)),
            "n_samples": present.sum(axis=0),
            "share": np.bincount(blocks[inputs], signal_shares(rule), minlength=len(names)),
        }
    )


def pattern_table(names: Sequence[str], present: np.ndarray) -> pd.DataFrame:
    """Count the samples by the blocks that they have, the most common first."""
    found = [(" + ".join(np.compress(has, names)), len(rows)) for rows, has in by_pattern(present)]
    found.sort(key=lambda pair: (-pair[1], pair[0]))
    return pd.DataFrame(found, columns=["blocks", "n_samples"])


def path_table(trace: Trace, moments: Moments, terms: np.ndarray) -> pd.DataFrame:
    """Give each column's weight along the path: signed for two classes, else its norm."""
    rank = trace.directions.shape[2]
    weights = trace.directions[:, :, 0] if rank == 1 else np.linalg.norm(trace.directions, axis=2)
    return pd.DataFrame(
        weights, pd.Index(trace.alphas, name="alpha"), terms[moments.columns[trace.support]]
    )


def score_axes(rule: Rule) -> np.ndarray:
    """Map the evidence for each class to discriminant scores, the most telling first."""
    gram = rule.centres.T @ rule.weights
    variances, axes = np.linalg.eigh((gram + gram.T) / 2)
    variances, axes = variances[:0:-1], axes[:, :0:-1]
    real = variances > 1e-9 * max(variances[0], 0)
    return axes * np.where(axes[-1] < 0, -1, 1) * real / np.sqrt(np.where(real, variances, 1))
