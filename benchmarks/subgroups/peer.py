"""econml's doubly robust policy forest. Runs in econml's environment."""

import warnings

import numpy as np

from benchmarks.common.timing import cpu_time


def fit_forest(
    X: np.ndarray, treated: np.ndarray, outcome: np.ndarray, new_X: np.ndarray, quick: bool
) -> tuple[float, np.ndarray]:
    """Return the fit's CPU seconds, and whom of the new people it would treat.

    It has econml's defaults or, if ``quick``, linear working models in their place.
    """
    from econml.policy import DRPolicyForest
    from sklearn.linear_model import LogisticRegression, Ridge

    linear = {"model_regression": Ridge(), "model_propensity": LogisticRegression()}
    forest = DRPolicyForest(n_jobs=1, random_state=0, **(linear if quick else {}))
    with warnings.catch_warnings(action="ignore"):
        seconds, _ = cpu_time(lambda: forest.fit(outcome, treated, X=X), 1)
        return seconds, forest.predict(new_X)
