"""Simulated survival cohorts: a few genes act linearly, and clinical covariates through curves."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parsimo.data.outcomes import survival
from parsimo.datasets.draws import autoregressive
from parsimo.errors import InputError

_EFFECTS = np.array([0.5, -0.5, 0.4, -0.4, 0.3, -0.3])
_CAUSAL = 5 * np.arange(len(_EFFECTS))
_FEWEST_GENES = int(_CAUSAL[-1]) + 1
_STAGES = np.array(["III", "II", "I"])
_NOISE = {  # Each has mean 0 and variance 1.
    "normal": lambda rng, n: rng.normal(size=n),
    "logistic": lambda rng, n: rng.logistic(scale=np.sqrt(3) / np.pi, size=n),
    "extreme": lambda rng, n: (np.log(rng.exponential(size=n)) + np.euler_gamma) * 6**0.5 / np.pi,
}
_LOG_FOLLOW_UP = {
    "independent": lambda rng, genes: rng.normal(scale=2.0, size=len(genes)),
    "administrative": lambda rng, genes: np.log1p(-rng.random(len(genes))),
    "covariate": lambda rng, genes: rng.normal(genes[:, 0] + genes[:, 12]),
}


class SurvivalCohort(NamedTuple):
    """A simulated cohort, and the truth behind it.

    Attributes
    ----------
    X : DataFrame
        The clinical columns, then the genes.
    y : ndarray
        The outcome, as `parsimo.survival` builds it. Times are in years.
    clinical : list of str
        The names of the clinical columns.
    coef : Series
        Each gene's true effect on log time.
    location : ndarray
        Each person's expected log time.
    """

    X: pd.DataFrame
    y: NDArray[np.void]
    clinical: list[str]
    coef: pd.Series
    location: NDArray[np.float64]


def make_survival(
    n_samples: int = 200,
    n_features: int = 200,
    *,
    censored: float = 0.4,
    censoring: str = "independent",
    error: str = "normal",
    noise: float = 0.75,
    signal: float = 1.0,
    interaction: float = 0.0,
    random_state: int | None = 0,
) -> SurvivalCohort:
    """Simulate a cohort from a partly linear accelerated failure time model.

    Neighbouring genes correlate at 0.5, and six of them act on log time. Of the clinical columns,
    ``age`` acts through a sine wave, ``bmi`` through a parabola and ``stage`` by steps, while
    ``albumin`` is inert.

    Parameters
    ----------
    n_samples, n_features : int
        The numbers of people and of genes (at least 26).
    censored : float
        The expected share of censored times.
    censoring : {"independent", "administrative", "covariate"}
        Follow-up is lognormal; uniform up to the end of the study; or lognormal and dependent on
        two genes, of which one is inert.
    error : {"normal", "logistic", "extreme"}
        The law of the error in log time. With "extreme", hazards are also proportional.
    noise : float
        The error's standard deviation.
    signal : float
        A factor on the genes' effects. With 0, every gene is noise.
    interaction : float
        The size of a product term in ``age`` and ``bmi``.
    random_state : int or None
        The seed. The population is the same for every seed.

    Returns
    -------
    SurvivalCohort
    """
    if n_features < _FEWEST_GENES or not 0 <= censored < 1:
        raise InputError(f"n_features must be at least {_FEWEST_GENES}, and censored in [0, 1).")
    if censoring not in _LOG_FOLLOW_UP or error not in _NOISE:
        raise InputError(f"Choose censoring from {[*_LOG_FOLLOW_UP]} and error from {[*_NOISE]}.")

    def draw(seed: int | None, n: int, p: int) -> tuple:
        rng = np.random.default_rng(seed)
        genes = autoregressive(rng, n, p, 0.5)
        clinical, effect = _clinical_record(rng, n, interaction)
        location = effect + genes[:, _CAUSAL] @ (signal * _EFFECTS)
        log_time = location + noise * _NOISE[error](rng, n)
        return genes, clinical, location, log_time, _LOG_FOLLOW_UP[censoring](rng, genes)

    # A large fixed draw sets the length of follow-up, so that it does not vary with the sample.
    *_, log_time, log_end = draw(2**32, 20_000, _FEWEST_GENES)
    extension = np.quantile(log_time - log_end, 1 - censored) if censored else np.inf
    genes, clinical, location, log_time, log_end = draw(random_state, n_samples, n_features)
    y = survival(np.exp(np.minimum(log_time, log_end + extension)), log_time <= log_end + extension)

    coef = pd.Series(0.0, index=[f"gene{j + 1}" for j in range(n_features)])
    coef.iloc[_CAUSAL] = signal * _EFFECTS
    X = pd.concat([clinical, pd.DataFrame(genes, columns=coef.index, copy=False)], axis=1)
    X.index = pd.Index([f"P{i + 1:04d}" for i in range(n_samples)], name="id")
    return SurvivalCohort(X, y, list(clinical), coef, location)


def demo_files(folder: Path) -> list[str]:
    """Write a simulated cohort as a user would bring it, and return the command's arguments."""
    cohort = make_survival(300, 500)
    samples, genes = folder / "clinical.csv", folder / "genes.csv"
    status = np.where(cohort.y["event"], "Dead", "Alive")
    record = cohort.X[cohort.clinical].round(1).assign(years=cohort.y["time"], status=status)
    record.to_csv(samples, float_format="%.4g")
    cohort.X.drop(columns=cohort.clinical).to_csv(genes, float_format="%.3f")
    return [
        *("--samples", str(samples), "--block", f"genes={genes}"),
        *("--time", "years", "--event", "status", "--event-value", "Dead"),
        *("--clinical", ",".join(cohort.clinical)),
    ]


def _clinical_record(
    rng: np.random.Generator, n: int, interaction: float
) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """Return the clinical columns and their joint effect on log time."""
    age, bmi, albumin = rng.uniform(-1, 1, size=(3, n))
    stage = rng.integers(3, size=n)
    effect = 1.2 * bmi**2 - 0.7 * np.sin(np.pi * age) + 0.3 * stage + interaction * age * bmi
    columns = {"age": 55 + 25 * age, "bmi": 28 + 10 * bmi, "albumin": 42 + 8 * albumin}
    return pd.DataFrame({**columns, "stage": _STAGES[stage]}), effect
