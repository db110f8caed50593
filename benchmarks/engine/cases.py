"""The benchmark's cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from benchmarks.engine import designs
from benchmarks.engine.accuracy import alpha_max
from benchmarks.engine.task import Task

N_ALPHAS, N_FOLDS, N_HALVES, N_SIGNALS = 100, 10, 100, 20


@dataclass(frozen=True)
class Case:
    """A recipe for a task."""

    n: int
    p: int
    design: Callable[[Generator, int, int], np.ndarray] = designs.correlated
    read: Callable[[Path], tuple[np.ndarray, np.ndarray]] | None = None  # Real data instead.
    loss: str = "squared"
    penalty: str = "lasso"
    l1_ratio: float = 1.0
    group_ratio: float = 0.0
    group_sizes: tuple[int, ...] = (1,)  # Repeated until the columns run out.
    end: float = 0.01  # The last alpha over the first.
    repeat: str | None = None  # "folds" or "halves"

    def task(self, data: Path | None = None) -> Task:
        """Draw or read the data, and lay out the grid."""
        rng = np.random.default_rng(0)
        X, y = self.read(data) if self.read and data else self._simulate(rng)
        if self.l1_ratio < 1:
            y = y / y.std()  # Otherwise glmnet, which rescales y, solves another problem.
        sizes = np.tile(self.group_sizes, self.p // sum(self.group_sizes))
        task = Task(X, y, self.loss, self.penalty, self.l1_ratio, self.group_ratio, sizes)
        task = replace(task, alphas=alpha_max(task) * np.geomspace(1, self.end, N_ALPHAS))
        if self.repeat == "folds":
            return replace(task, folds=np.arange(self.n) % N_FOLDS)
        if self.repeat == "halves":
            halves = [rng.permutation(self.n)[: self.n // 2] for _ in range(N_HALVES)]
            return replace(task, halves=np.sort(halves))
        return task

    def _simulate(self, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        X = _standardised(self.design(rng, self.n, self.p))
        signal = X[:, :: self.p // N_SIGNALS][:, :N_SIGNALS] @ (-1.0) ** np.arange(N_SIGNALS)
        signal /= signal.std()
        if self.loss == "logistic":
            return X, (rng.random(self.n) < expit(2 * signal)).astype(np.float64)
        return X, signal + rng.normal(0, np.sqrt(1 / 3), self.n)


def _standardised(X: np.ndarray) -> np.ndarray:
    X = np.require(X, np.float64, "FW")
    X -= X.mean(axis=0)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    return X


def _riboflavin(data: Path) -> tuple[np.ndarray, np.ndarray]:
    genes = pd.read_csv(data / "riboflavin" / "genes.csv.gz", index_col=0)
    outcome = pd.read_csv(data / "riboflavin" / "outcome.csv", index_col=0)
    return _standardised(genes.to_numpy()), outcome["log_rate"][genes.index].to_numpy()


def _breast_tumours(data: Path) -> tuple[np.ndarray, np.ndarray]:
    folder = data / "tcga_brca_wide"
    clusters = pd.read_csv(folder / "labels.csv", index_col=0)["cluster"]
    blocks = [
        pd.read_csv(folder / name, index_col=0)
        .rename(columns=lambda barcode: barcode[:12].replace(".", "-"))[clusters.index]
        .to_numpy()
        for name in ["expression.csv.gz", "methylation.csv.gz", "mirna.csv"]
    ]
    return _standardised(np.vstack(blocks).T), (clusters == 3).to_numpy(np.float64)


_SMALL, _WIDE = Case(100, 5_000), Case(500, 20_000)
_TALL, _TINY = Case(100_000, 200, end=0.001), Case(100, 200, repeat="halves")
_GROUP = Case(300, 5_000, penalty="sparse_group", group_ratio=1.0, group_sizes=(5,))
_GENOTYPES = Case(700, 15_000, designs.genotypes)

CASES = {
    "small": _SMALL,
    "wide": _WIDE,
    "wide-short": replace(_WIDE, end=0.1),
    "indep": replace(_WIDE, design=designs.independent),
    "huge": Case(200, 200_000),
    "deep": Case(2_000, 10_000),
    "tall": _TALL,
    "tiny": _TINY,
    "cv-small": replace(_SMALL, repeat="folds"),
    "cv-wide": replace(_WIDE, repeat="folds"),
    "cv-tall": replace(_TALL, repeat="folds"),
    "logit-small": replace(_SMALL, loss="logistic"),
    "logit-wide": replace(_WIDE, loss="logistic"),
    "logit-tall": replace(_TALL, loss="logistic"),
    "logit-tiny": replace(_TINY, loss="logistic"),
    "logit-cv": replace(_SMALL, loss="logistic", repeat="folds"),
    "group": _GROUP,
    "sgl": replace(_GROUP, group_ratio=0.5),
    "mcp": replace(_WIDE, penalty="mcp", end=0.05),
    "geno": _GENOTYPES,
    "logit-geno": replace(_GENOTYPES, loss="logistic"),
    "heavy": Case(400, 10_000, designs.heavy_blocks),
    "uneven": replace(_GROUP, n=250, p=4_000, group_sizes=(1, 12, 3, 2, 20, 1, 7, 4)),
    "enet": Case(200, 8_000, l1_ratio=0.1),
    "riboflavin": Case(71, 4_088, read=_riboflavin),
    "logit-brca": Case(348, 1_642, read=_breast_tumours, loss="logistic"),
}
