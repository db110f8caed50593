"""Error rates on simulated designs and, with --data, on real cohorts.

Run as ``python -m benchmarks.classify.study [--draws 100] [--compared 25] [--data DIR]``.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import parsimo as pm
from benchmarks.classify.designs import DESIGNS, error_of, percent
from benchmarks.common.r import run_r
from benchmarks.common.tables import markdown_table
from parsimo.datasets import make_classes
from parsimo.datasets.classify import SimulatedClasses

AT_LENGTH = ("2 blocks", "4 blocks", "6 blocks", "A", "D", "E", "shared factor")
COMPARED = (*AT_LENGTH[:4], "A, half the effects", "B", "C", "shared factor")
GLMNET = """
set.seed(0)
fit <- function(i, share) as.numeric(coef(
    cv.glmnet(X[i, , ], y, family = "binomial", alpha = share, nfolds = 5, nlambda = 50),
    s = "lambda.min"))
draws <- seq_len(dim(X)[1])
list(lasso = sapply(draws, fit, 1), net = sapply(draws, fit, 0.2))
"""


def peer_errors(cohorts: list[SimulatedClasses]) -> list[list[float]]:
    """Return the errors of glmnet's lasso and elastic net, and of Ledoit-Wolf shrinkage LDA."""
    fits = run_r(GLMNET, X=[cohort.X for cohort in cohorts], y=cohorts[0].y)
    errors = [
        [cohort.error_rate(b[1:], b[0]) for cohort, b in zip(cohorts, fits[name].T, strict=True)]
        for name in ("lasso", "net")
    ]
    shrunk = (LinearDiscriminantAnalysis("lsqr", "auto").fit(c.X, c.y) for c in cohorts)
    pairs = zip(cohorts, shrunk, strict=True)
    return [*errors, [cohort.error_rate(fit.coef_, fit.intercept_) for cohort, fit in pairs]]


@cache
def default_fit(name: str, seed: int) -> tuple[float, float, int]:
    """Return a draw's Bayes error, and the default model's error and size."""
    cohort = make_classes(**DESIGNS[name], random_state=seed)
    # Reserves serve only samples that lack blocks, and leave the main rule as it is.
    model = pm.IntegrativeLDA(reserves=False).fit(cohort.X, cohort.y)
    error = cohort.error_rate(model.coef_, model.intercept_)
    return cohort.bayes_error, error, len(model.selected_)


def at_length(draws: int) -> str:
    rows = []
    for name in AT_LENGTH:
        bayes, errors, sizes = np.transpose([default_fit(name, seed) for seed in range(draws)])
        rows.append([name, f"{100 * bayes.mean():.1f}", percent(errors), round(np.median(sizes))])
    return markdown_table(["Design", "Bayes", "Default", "Median features"], rows)


def compared(draws: int) -> str:
    rows = []
    for name in COMPARED:
        cohorts = [make_classes(**DESIGNS[name], random_state=seed) for seed in range(draws)]
        default = [default_fit(name, seed)[1] for seed in range(draws)]
        published = [error_of(cohort, method="published") for cohort in cohorts]
        rows.append([name, *map(percent, [default, published, *peer_errors(cohorts)])])
    peers = ["glmnet lasso", "glmnet, l1 share 0.2", "Ledoit-Wolf LDA"]
    return markdown_table(["Design", "Default", "Published form", *peers], rows)


def read_cohort(folder: Path, prefix: str, blocks: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    X = pm.join_blocks({name: pm.read_table(folder / f"{prefix}{name}.csv") for name in blocks})
    return X, pm.read_table(folder / f"{prefix}labels.csv").loc[X.index]


def real(data: Path) -> str:
    """Train on three blocks of the breast tumours, and predict those that lack the proteins."""
    X, labels = read_cohort(data / "tcga_breast", "train_", ["mrna", "mirna", "protein"])
    new, truth = read_cohort(data / "tcga_breast", "test_", ["mrna", "mirna"])
    rows = []
    for size in (None, 40, 10):
        model = pm.IntegrativeLDA(max_features=size).fit(X, labels["subtype"])
        wrong = model.predict(new.reindex(columns=X.columns)) != truth["subtype"].to_numpy()
        rows.append([size, len(model.selected_), f"{wrong.sum()} of {len(wrong)}"])
    return markdown_table(["`max_features`", "Features", "Errors"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--compared", type=int, default=25, help="draws for the other methods")
    parser.add_argument("--data", type=Path, help="a folder that holds tcga_breast/")
    arguments = parser.parse_args()
    if arguments.draws:
        print(at_length(arguments.draws), end="\n\n", flush=True)
    if arguments.compared:
        print(compared(arguments.compared), end="\n\n", flush=True)
    if arguments.data:
        print(real(arguments.data))


if __name__ == "__main__":
    main()
