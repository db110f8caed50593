"""CPU time of the survival model beside glmnet's Cox fit, and its growth with the data."""

import argparse
import warnings
from functools import partial
from itertools import product

import numpy as np

import parsimo as pm
from benchmarks.common.r import run_r
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import cpu_time, peak_bytes
from parsimo.datasets.survival import make_survival
from parsimo.engine import losses
from parsimo.engine.path import solve_paths
from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Problem

SHAPE = (300, 20_000)
ACCURACY = 1e-6
TUNED = """
run <- cpu_time(cv.glmnet(X, Surv(time, event), family = "cox", alpha = mixing, nfolds = 5))
list(seconds = run$seconds)
"""
PATH = """
run <- cpu_time(glmnet(X, Surv(time, event), family = "cox", lambda = alphas, standardize = FALSE,
                       control = list(thresh = threshold, fdev = 0, devmax = 1)))
list(seconds = run$seconds, coefs = as.matrix(run$value$beta))
"""


def tuned_rows() -> list[list]:
    """One default fit tunes three penalties; each call of cv.glmnet tunes one."""
    cohort = make_survival(*SHAPE)
    ours, _ = cpu_time(partial(pm.PartlyLinearAFT(cohort.clinical).fit, cohort.X, cohort.y))
    coded = cohort.X.assign(stage=cohort.X["stage"].str.len())
    rows = []
    for name, mixing in (("lasso", 1.0), ("elastic net 0.1", 0.1)):
        run = run_r(TUNED, X=coded, mixing=mixing, time=cohort.y["time"], event=cohort.y["event"])
        rows.append(
            [f"Tuned fit; cv.glmnet's Cox {name}", ours, run["seconds"], run["seconds"] / ours]
        )
    return rows


def cox_objective(X, y, coefs, alphas) -> np.ndarray:
    order = np.argsort(-y["time"])
    predictor = (X @ coefs)[order]
    loss = (np.logaddexp.accumulate(predictor) - predictor)[y["event"][order]].sum(axis=0) / len(y)
    return loss + alphas * np.abs(coefs).sum(axis=0)


def path_rows() -> list[list]:
    """glmnet is tightened until its objective is within ACCURACY of the minimum, as ours is."""
    cohort = make_survival(*SHAPE)
    X, y = cohort.X[cohort.coef.index].to_numpy(), cohort.y
    X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))

    def lasso(loss, tol=ACCURACY):
        problem = Problem(loss, Penalty(), np.geomspace(1, 0.1, 50), relative=True)
        return solve_paths(X, [problem], tol=tol)[0]

    cox = losses.Cox(y["time"], y["event"])
    exact = lasso(cox, 1e-9)
    least = cox_objective(X, y, exact.coefs.toarray().T, exact.alphas)
    for threshold in 10.0 ** -np.arange(7, 15):
        outcome = {"time": y["time"], "event": y["event"]}
        run = run_r(PATH, X=X, alphas=exact.alphas, threshold=threshold, **outcome)
        excess = np.max(cox_objective(X, y, run["coefs"], exact.alphas) / least - 1)
        if excess <= ACCURACY:
            break
    failure = losses.AcceleratedFailure(np.log(y["time"]), y["event"], "loglogistic")
    rows = []
    for name, loss in (("log-logistic", failure), ("Cox", cox)):
        ours, _ = cpu_time(partial(lasso, loss))
        label = f"One {name} lasso path; glmnet's Cox path at excess {excess:.0e}"
        rows.append([label, ours, run["seconds"], run["seconds"] / ours])
    return rows


def growth_rows() -> list[list]:
    rows = []
    shapes = [(300, 2_000), (3_000, 2_000), SHAPE, (3_000, 20_000), (300, 200_000)]
    for is_dense, (n, p) in [*product([False], shapes), *product([True], shapes[:4])]:
        cohort = make_survival(n, p, signal=float(not is_dense))
        y, n_acting = cohort.y.copy(), p // 20 if is_dense else np.count_nonzero(cohort.coef)
        if is_dense:  # Follow-up stretches with the time, which keeps the share of events.
            y["time"] *= np.exp(cohort.X.iloc[:, -n_acting:].sum(axis=1) / np.sqrt(3 * n_acting))
        model = pm.PartlyLinearAFT(cohort.clinical)
        seconds, _ = cpu_time(partial(model.fit, cohort.X, y))
        peak = peak_bytes(partial(model.fit, cohort.X, y))
        sizes = f"{n_acting:,}", f"{len(model.selected_):,}"
        rows.append([f"{n:,} x {p:,}", *sizes, seconds, 8 * n * p / 1e6, peak / 1e6])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--growth", action="store_true", help="time other sizes, without the peer")
    growth = parser.parse_args().growth
    warnings.simplefilter("ignore", pm.ParsimoWarning)
    small = make_survival()
    pm.PartlyLinearAFT(small.clinical).fit(small.X, small.y)
    if growth:
        header = [
            "People x genes",
            "Genes that act",
            "Selected",
            "CPU seconds",
            "Input, MB",
            "Peak memory of the fit, MB",
        ]
        print(markdown_table(header, growth_rows()))
    else:
        header = ["CPU seconds at 300 x 20,000", "parsimo", "glmnet", "Ratio"]
        print(markdown_table(header, [*tuned_rows(), *path_rows()]))
    print(f"\n{hardware_line()}")


if __name__ == "__main__":
    main()
