"""Simulated sparse regressions, and the files of the demo."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parsimo.checks import check_number
from parsimo.datasets.draws import autoregressive
from parsimo.errors import InputError


class SimulatedRegression(NamedTuple):
    """The measurements, the outcome and the true coefficients."""

    X: np.ndarray
    y: np.ndarray
    coef: np.ndarray


def make_regression(
    n_samples: int = 100,
    n_features: int = 200,
    *,
    n_signals: int = 5,
    correlation: float = 0.5,
    sizes: tuple[float, float] = (1.5, 4.5),
    noise: float = 1.2,
    random_state: Any = 0,
) -> SimulatedRegression:
    """Simulate a linear outcome that depends on a few of many correlated measurements.

    Parameters
    ----------
    n_samples, n_features : int
        The shape of ``X``, whose normal columns are scaled to a mean square of 1.
    n_signals : int
        The number of coefficients that are not zero. Their places and signs are random.
    correlation : float
        Columns ``i`` and ``j`` have the correlation ``correlation ** abs(i - j)``.
    sizes : tuple of float
        The range of the signals' magnitudes, which are uniform.
    noise : float
        The standard deviation of the normal error.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    SimulatedRegression
        A named tuple of ``X``, ``y`` and ``coef``.
    """
    if min(n_samples, n_features) < 1 or not 0 <= n_signals <= n_features:
        raise InputError(
            f"{n_samples} rows of {n_features} features cannot hold {n_signals} signals. Both "
            "sizes must be at least 1, and n_signals at most n_features."
        )
    check_number("correlation", correlation, above=-1, below=1)
    rng = np.random.default_rng(random_state)
    X = autoregressive(rng, n_samples, n_features, correlation)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X) / n_samples)
    coef, places = np.zeros(n_features), rng.choice(n_features, n_signals, replace=False)
    coef[places] = rng.uniform(*sizes, n_signals) * rng.choice([-1.0, 1.0], n_signals)
    return SimulatedRegression(X, X @ coef + noise * rng.standard_normal(n_samples), coef)


def demo_files(folder: Path) -> list[str]:
    """Write the diabetes study of Efron and others (2004), and return the command's arguments."""
    from sklearn.datasets import load_diabetes

    serum = ("cholesterol", "ldl", "hdl", "cholesterol_to_hdl", "log_triglycerides", "glucose")
    names = {f"s{k}": name for k, name in enumerate(serum, start=1)}
    table = load_diabetes(as_frame=True, scaled=False).frame
    table = table.rename(columns=names | {"bp": "blood_pressure", "target": "progression"})
    table.index = [f"patient{k:03d}" for k in range(1, len(table) + 1)]
    table.to_csv(folder / "diabetes.csv", index_label="id")
    return ["--samples", str(folder / "diabetes.csv"), "--outcome", "progression"]
