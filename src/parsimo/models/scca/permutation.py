"""The permutation test of scores whose weights were fitted to other people."""

import numpy as np
import pandas as pd

from parsimo.engine.arrays import Floats, Ints
from parsimo.models.scca.pairs import Scores, cosines, residualize
from parsimo.models.scca.phenotypes import Phenotypes, n_free
from parsimo.tuning.folds import label_codes

LEVEL = 0.05
_FEWEST_FREE = 5  # Fewer degrees of freedom leave too few rearrangements to reach the level.
_CELLS_AT_ONCE = 2**19


def permutation_test(
    scores: Scores,
    people: Phenotypes,
    units: Ints,
    n_permutations: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return correlations given the covariates, and one-sided p-values, as (components, tasks).

    People are permuted within their diagnosis only. Where they come in ``units`` of several, they
    are not exchangeable, and the signs of whole units are flipped instead. A diagnosis with too
    few people has a correlation of NaN and a p-value of 1.
    """
    correlations = np.full(scores.x.shape[1:], np.nan)
    pvalues = np.ones_like(correlations)
    for c in range(scores.x.shape[2]):
        rows = np.flatnonzero(people.labels == c)
        covariates = people.covariates[rows]
        if min(n_free(covariates), len(np.unique(units[rows])) - 1) < _FEWEST_FREE:
            continue
        x, y = (residualize(side[rows, :, c], covariates) for side in scores)
        correlations[:, c] = cosines(x, y)
        reached = _count_as_large(x, y, label_codes(units[rows]), n_permutations, rng)
        pvalues[:, c] = (1 + reached) / (1 + n_permutations)
    return correlations, pvalues


def _count_as_large(
    x: Floats, y: Floats, units: Ints, n_draws: int, rng: np.random.Generator
) -> Floats:
    """Count the random rearrangements whose covariance is at least the observed one."""
    by_unit = np.array([np.bincount(units, column) for column in (x * y).T]).T
    observed = by_unit.sum(axis=0) - 1e-12 * np.abs(by_unit).sum(axis=0)  # Ties count.
    reached = np.zeros(x.shape[1])
    batch = max(_CELLS_AT_ONCE // len(x), 1)
    for size in np.diff([*range(0, n_draws, batch), n_draws]):
        if len(by_unit) < len(x):
            drawn = rng.choice([-1.0, 1.0], (size, len(by_unit))) @ by_unit
        else:
            orders = rng.permuted(np.tile(np.arange(len(x)), (size, 1)), axis=1)
            drawn = np.column_stack([b[orders] @ a for a, b in zip(x.T, y.T, strict=True)])
        reached += np.sum(drawn >= observed, axis=0)
    return reached


def adjust(pvalues: Floats) -> Floats:
    """Adjust p-values, as (components, tasks), to bound the chance of any false finding.

    This is Holm's method over the tasks, each of which offers its components in order. Asking for
    many components thus costs the first far less than treating all as equals would.
    """
    n_components, n_tasks = pvalues.shape
    adjusted, level = np.empty_like(pvalues), 0.0
    following = np.zeros(n_tasks, np.int64)
    while len(unfinished := np.flatnonzero(following < n_components)):
        task = unfinished[pvalues[following[unfinished], unfinished].argmin()]
        level = max(level, len(unfinished) * pvalues[following[task], task])
        adjusted[following[task], task] = min(level, 1.0)
        following[task] += 1
    return adjusted


def tabulate(
    classes: np.ndarray, sizes: Ints, correlations: Floats, pvalues: Floats
) -> pd.DataFrame:
    """Return a row for each component and diagnosis, in the order of the weights' columns."""
    n_components = len(pvalues)
    adjusted = adjust(pvalues).ravel()
    return pd.DataFrame(
        {
            "diagnosis": np.tile(classes, n_components),
            "component": np.repeat(np.arange(1, n_components + 1), len(classes)),
            "n_held_out": np.tile(sizes, n_components),
            "correlation": correlations.ravel(),
            "p_value": pvalues.ravel(),
            "p_adjusted": adjusted,
            "found": adjusted <= LEVEL + 1e-12,
        }
    )
