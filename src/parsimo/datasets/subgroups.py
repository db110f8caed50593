"""Simulated studies in which the better treatment depends on a few covariates, or on none."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from parsimo.checks import check_choice
from parsimo.data.outcomes import trial
from parsimo.errors import InputError

_SITES = ["north", "east", "south", "west"]
_ARMS = ("control", "treated", "other_1", "other_2", "other_3", "other_4")
_MODIFIERS = {
    "continuous": ["a", "Ca", "site"],
    "binary": ["a", "Ca"],
    "binary_a": ["A", "B", "a"],
}
# Each draws a time, given its predictor: a location of log time, or a log hazard ratio.
_TIMES: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "survival_a": lambda rng, eta: np.exp(eta + rng.normal(0, 0.5, (len(eta), 1))),
    "survival_b": lambda rng, eta: np.exp(eta + rng.logistic(0, 0.5, (len(eta), 1))),
    "survival_c": lambda rng, eta: np.sqrt(rng.exponential(size=(len(eta), 1)) / np.exp(eta)),
    "survival_d": lambda rng, eta: np.log1p(rng.exponential(size=(len(eta), 1)) / np.exp(eta)),
    "survival_e": lambda rng, eta: rng.exponential(size=(len(eta), 1)) / np.exp(eta),
}
MODELS = (*_MODIFIERS, *_TIMES)


class SimulatedTrial(NamedTuple):
    """A simulated study, and the truth behind it.

    Attributes
    ----------
    X : DataFrame
        The covariates.
    y : ndarray
        The outcome, as `parsimo.trial` builds it. Higher is better. It holds no propensities.
    propensity : DataFrame
        Each person's chance of each arm.
    merit : DataFrame
        How good each arm is for each person: the mean outcome or, for a time to an event, the log
        of the time's scale.
    potential : DataFrame
        The outcome that each person would have had under each arm, without censoring.
    modifiers : list of str
        The covariates that change the treatment's effect.
    """

    X: pd.DataFrame
    y: np.ndarray
    propensity: pd.DataFrame
    merit: pd.DataFrame
    potential: pd.DataFrame
    modifiers: list[str]

    def error(self, recommended: np.ndarray) -> float:
        """Return the share of people who are recommended an arm that is worse than their best."""
        merit = self.merit.to_numpy()
        given = merit[np.arange(len(merit)), self.merit.columns.get_indexer(recommended)]
        return float(np.mean(given < merit.max(axis=1)))


def make_trial(
    n_samples: int = 500,
    model: str = "continuous",
    *,
    effect: float = 1.0,
    shift: float = 0.0,
    shares: tuple[float, ...] = (0.5, 0.5),
    confounding: float = 0.0,
    n_noise: int = 0,
    random_state: int | None = 0,
) -> SimulatedTrial:
    """Simulate a study that compares treatments.

    The covariates are independent: ``A`` to ``E`` are 0 or 1, ``a`` to ``e`` are ordinal with the
    levels 0 to 3, and ``Ca`` is normal. The continuous model adds a nominal ``site``.

    Parameters
    ----------
    n_samples : int
    model : str
        ``"continuous"``, ``"binary"``, or from Xu et al. (2015) ``"binary_a"``, where nobody is
        harmed, and ``"survival_a"`` to ``"survival_e"``, where half of the times are censored in
        a way that depends on the arm and the covariates.
    effect : float
        Multiplies the part of the effect that varies. At 0 there is no subgroup.
    shift : float
        A constant benefit of each arm over the one before, on the scale of the model's predictor.
    shares : tuple of float
        The allocation ratio of two to six arms: ``"control"``, ``"treated"``, ``"other_1"`` and so
        on. The others suit people by ``b``, ``c``, ``d`` and ``e`` in turn.
    confounding : float
        How strongly the allocation follows prognosis. At 0 the study is randomised.
    n_noise : int
        The number of further normal covariates, which have no effect.
    random_state : int, optional

    Returns
    -------
    SimulatedTrial
    """
    check_choice("model", model, MODELS)
    if not 2 <= len(shares) <= len(_ARMS) or min(shares) <= 0:
        raise InputError(f"shares must hold two to six positive numbers, not {shares!r}.")
    rng, arms = np.random.default_rng(random_state), list(_ARMS[: len(shares)])
    X = _covariates(rng, n_samples, model == "continuous")
    x = {
        name: (column.cat.codes if column.dtype == "category" else column).to_numpy(float)[:, None]
        for name, column in X.items()
    }
    order = np.arange(len(arms))
    chances = softmax(np.log(shares) + confounding * (x["A"] - x["B"] + x["Ca"]) * order, axis=1)
    arm = (rng.random((n_samples, 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)

    prognosis, contrast = _predictors(model, x)
    others = "bcde"[: len(arms) - 2]
    varying = np.hstack([-contrast / 2, contrast / 2, *(2 * (x[k] >= 2) - 1.0 for k in others)])
    sign = -1 if model in ("survival_c", "survival_d", "survival_e") else 1
    predictor = prognosis + effect * varying + sign * shift * (order - order.mean())
    merit, potential = _outcomes(model, rng, predictor, x)

    rows, event = np.arange(n_samples), None
    outcome = potential[rows, arm]
    if model in _TIMES:
        leaving = 3 * (x["A"] - x["B"]) + 4 * (1.0 * (x["a"] >= 2) - (x["b"] == 3)) * (-1) ** (
            order + 1
        )
        follow_up = _TIMES[model](rng, leaving)[rows, arm]
        outcome, event = np.minimum(outcome, follow_up), outcome <= follow_up
    noise = pd.DataFrame(rng.normal(size=(n_samples, n_noise))).add_prefix("noise_")
    return SimulatedTrial(
        pd.concat([X, noise], axis=1),
        trial(outcome, np.array(arms)[arm], event),
        propensity=pd.DataFrame(chances, columns=arms),
        merit=pd.DataFrame(sign * merit, columns=arms),
        potential=pd.DataFrame(potential, columns=arms),
        modifiers=[*_MODIFIERS.get(model, ["a", "Ca"]), *others] if effect else [],
    )


def demo_files(folder: Path) -> list[str]:
    """Write a simulated trial to ``folder``, and return the arguments of ``parsimo subgroups``."""
    study = make_trial(800)
    X = study.X
    table = pd.DataFrame(
        {
            "arm": study.y["treatment"],
            "recovery": (50 + 8 * study.y["outcome"]).round(1),
            "age": (60 + 10 * X["Ca"]).round().astype(int),
            "stage": X["a"].cat.codes + 1,
            "fitness": X["c"].cat.codes + 1,
            "site": X["site"],
            "active": X["A"],
            "smoker": X["B"],
            "sex": X["C"].map({0: "female", 1: "male"}),
        }
    )
    table.set_axis([f"P{row:03}" for row in X.index]).to_csv(folder / "trial.csv", index_label="id")
    return [
        *("--samples", str(folder / "trial.csv"), "--outcome", "recovery", "--treatment", "arm"),
        *("--covariates", "age,stage,fitness,site,active,smoker,sex"),
        *("--ordinal", "stage,fitness", "--randomised"),
    ]


def _covariates(rng: np.random.Generator, n_samples: int, with_site: bool) -> pd.DataFrame:
    columns = {name: rng.integers(2, size=n_samples) for name in "ABCDE"}
    for name in "abcde":
        columns[name] = pd.Categorical.from_codes(rng.integers(4, size=n_samples), range(4), True)
    X = pd.DataFrame(columns).assign(Ca=rng.normal(size=n_samples))
    if with_site:
        X["site"] = pd.Categorical.from_codes(rng.integers(4, size=n_samples), _SITES)
    return X


def _predictors(model: str, x: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the part that all arms share, and the difference between the first two."""
    high, balance = x["a"] >= 2, x["A"] - x["B"]
    if model == "continuous":
        return 2 * balance + x["Ca"] + x["c"] / 2, 1.5 * (high - x["Ca"] / 2 - x["site"] % 2)
    if model == "binary":
        return balance / 2, 3 * high - 1.5 - x["Ca"]
    if model == "binary_a":
        return x["C"] / 2, 4 * (x["B"] + x["A"] * (x["a"] == 3))
    return 2 * balance, 2 * (5 * high - x["Ca"])


def _outcomes(
    model: str, rng: np.random.Generator, predictor: np.ndarray, x: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each arm's merit, and a draw of its outcome."""
    if model in _TIMES:
        return predictor, _TIMES[model](rng, predictor)
    if model == "continuous":
        return predictor, predictor + rng.normal(0, 0.7 + 0.6 * x["D"])
    return expit(predictor), 1.0 * (rng.random((len(predictor), 1)) < expit(predictor))
