"""The simulated designs, and the error of a fitted model on them."""

from typing import Any

import numpy as np

from benchmarks.common.tables import mean_and_error
from parsimo import IntegrativeLDA
from parsimo.datasets.classify import SimulatedClasses

DESIGNS: dict[str, dict[str, Any]] = {
    "2 blocks": {"n_blocks": 2, "effect": 0.5},
    "4 blocks": {"n_blocks": 4, "effect": 0.5},
    "6 blocks": {"n_blocks": 6, "effect": 0.5},
    "A": {},
    "A, half the effects": {"keep": 0.5},
    "B": {"design": "partial_b"},
    "C": {"design": "partial_c"},
    "shared factor": {"design": "shared_factor", "effect": 0.7},
    "D": {"df": 3},
    "D, half the effects": {"df": 3, "keep": 0.5},
    "D, n = 100, p = 200": {"df": 3, "n_samples": 100, "n_features": 200},
    "E": {"missing": 0.25},
    "E, half the effects": {"missing": 0.25, "keep": 0.5},
    "E, n = 100, p = 200": {"missing": 0.25, "n_samples": 100, "n_features": 200},
}


def error_of(cohort: SimulatedClasses, **settings: Any) -> float:
    """Fit, and return the exact error of the linear rule on complete new samples."""
    model = IntegrativeLDA(**settings).fit(cohort.X, cohort.y)
    return cohort.error_rate(model.coef_, model.intercept_)


def percent(errors: Any) -> str:
    """Show a mean error, with its standard error in brackets."""
    return mean_and_error(100 * np.asarray(errors), 1)
