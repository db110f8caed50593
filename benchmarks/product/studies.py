"""One study for each job, drawn without the simulators that the estimators were developed on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import parsimo as pm
from benchmarks.associate.peer import SETTINGS, fit_by_group
from benchmarks.common.python_peer import PythonPeer
from benchmarks.common.r import run_r
from benchmarks.engine.designs import genotypes

PEER_LIMIT = 20.0  # CPU seconds.
_GLMNET = """
invisible(glmnet(X[, 1:3], X[, 4]))
list(seconds = cpu_time(cv.glmnet(X, {}, nfolds = 5), budget = 0.5)$seconds)
"""


@dataclass
class Study:
    """The same analysis in Python, by command and by the nearest peer."""

    estimator: Any
    X: pd.DataFrame
    y: Any
    sheet: pd.DataFrame
    blocks: dict[str, pd.DataFrame]
    options: str
    peer_seconds: Callable[[], float]
    predict_with: tuple[Any, ...] = ()


def classify(rng: Generator, n: int, p: int) -> Study:
    """Two assays of the same genes. The peer is cv.glmnet's logistic elastic net."""
    mrna = _expression(rng, n, p // 2)
    blocks = {"mrna": mrna, "protein": 0.5 * mrna + _expression(rng, n, p // 2)}
    ill = _signal(mrna) + rng.normal(0, 0.6, n) > 0.3
    sheet = pd.DataFrame({"status": np.where(ill, "case", "control")}, mrna.index)
    X = pm.join_blocks(blocks)
    peer = partial(_glmnet, 'y, family = "binomial", alpha = 0.5', X=X, y=ill)
    return Study(pm.IntegrativeLDA(), X, sheet["status"], sheet, blocks, "--outcome status", peer)


def survival(rng: Generator, n: int, p: int) -> Study:
    """Genes beside age and stage. The peer is cv.glmnet's Cox lasso."""
    genes = _expression(rng, n, p)
    age, stage = rng.normal(62, 10, n).round(), rng.integers(3, size=n)
    death = np.exp(0.7 * _signal(genes) - 0.03 * (age - 62) - 0.4 * stage) * rng.weibull(1.5, n)
    end = rng.uniform(0.1, 2.5, n)
    outcome = {"time": np.minimum(death, end) + 0.01, "event": death < end}
    clinical = pd.DataFrame({"age": age, "stage": np.array(["I", "II", "III"])[stage]}, genes.index)
    X = pd.concat([clinical, genes], axis=1)
    coded = np.c_[age, stage, genes]
    peer = partial(_glmnet, 'Surv(time, event), family = "cox"', X=coded, **outcome)
    model, y = pm.PartlyLinearAFT(clinical=["age", "stage"]), pm.survival(**outcome)
    options = "--time time --event event --clinical age,stage"
    return Study(model, X, y, clinical.assign(**outcome), {"genes": genes}, options, peer)


def subgroups(rng: Generator, n: int, p: int) -> Study:
    """A randomised trial. The peer is cv.glmnet on the covariates and their products with arm."""
    X = _expression(rng, n, p)
    X.iloc[:, 1::3] = (X.iloc[:, 1::3] > X.iloc[:, 1::3].median()).astype(float)
    treated = rng.random(n) < 0.5
    response = _signal(X) + treated * (1.2 * X.iloc[:, 1] - 0.5) + rng.standard_t(5, n)
    sheet = X.assign(response=response, arm=np.where(treated, "drug", "placebo"))
    products = np.c_[X, treated, (treated - 0.5)[:, None] * (X - X.mean())]
    peer = partial(_glmnet, "y", X=products, y=response)
    y = pm.trial(sheet["response"], sheet["arm"])
    options = f"--outcome response --treatment arm --higher-is-better --covariates {','.join(X)}"
    return Study(pm.TreatmentRule(higher_is_better=True), X, y, sheet, {}, options, peer)


def associate(rng: Generator, n: int, p: int) -> Study:
    """Genotypes and 20 traits in three diagnoses. The peer is cca-zoo's PMDCCA in each."""
    traits = _expression(rng, n, 20).rename(columns=lambda name: name.replace("g", "trait"))
    X = pd.DataFrame(genotypes(rng, n, p).astype(np.int8), traits.index).add_prefix("rs")
    traits.iloc[:, :4] += _signal(X)[:, None]
    y = traits.assign(dx=rng.choice(["AD", "MCI", "control"], n))

    def peer() -> float:
        arrays = X.to_numpy(), traits.to_numpy(), y["dx"].to_numpy(str)
        with PythonPeer("cca-zoo") as zoo:
            fit = partial(zoo.call, fit_by_group, "PMDCCA", SETTINGS["PMDCCA"][1])
            fit(arrays[0][:, :200], *arrays[1:])
            return fit(*arrays, cpu_limit=PEER_LIMIT)[0]

    options = f"--diagnosis dx --traits {','.join(traits)}"
    return Study(pm.MultiTaskSCCA(diagnosis="dx"), X, y, y, {"snps": X}, options, peer, (traits,))


def regress(rng: Generator, n: int, p: int) -> Study:
    """A continuous outcome. The peer is cv.glmnet's lasso, which proves nothing."""
    X = _expression(rng, n, p)
    sheet = pd.DataFrame({"level": _signal(X) + rng.normal(0, 0.6, n)}, X.index)
    y = sheet["level"]
    peer = partial(_glmnet, "y", X=X, y=y)
    return Study(pm.ConcaveRegression(), X, y, sheet, {"genes": X}, "--outcome level", peer)


def _expression(rng: Generator, n: int, p: int) -> pd.DataFrame:
    """Skewed log intensities, in modules of about 25 genes, on top of a batch effect."""
    modules = rng.standard_normal((n, p // 25 + 1))
    values = rng.gamma(4, 0.4, (n, p)) + 0.3 * rng.standard_normal((n, 1))
    values += modules[:, rng.integers(modules.shape[1], size=p)] * rng.uniform(0, 0.9, p)
    values += rng.uniform(2, 10, p)
    ids = pd.Index([f"P{i:06d}" for i in range(n)], name="id")
    return pd.DataFrame(values.round(3), ids).add_prefix("g")


def _signal(table: pd.DataFrame) -> np.ndarray:
    total = table.iloc[:, :: table.shape[1] // 5].iloc[:, :5].to_numpy() @ [1, -1, 0.8, -0.6, 0.5]
    return (total - total.mean()) / total.std()


def _glmnet(arguments: str, **arrays: Any) -> float:
    return run_r(_GLMNET.format(arguments), PEER_LIMIT + 2, **arrays)["seconds"]


# Each job's study, with its small, its usual and a large shape.
JOBS = {
    "classify": (classify, (60, 200), (200, 2_000), (300, 5_000)),
    "survival": (survival, (80, 100), (200, 2_000), (300, 10_000)),
    "subgroups": (subgroups, (200, 10), (1_000, 30), (10_000, 200)),
    "associate": (associate, (150, 300), (600, 2_000), (2_000, 6_000)),
    "regress": (regress, (60, 20), (150, 1_000), (300, 5_000)),
}
