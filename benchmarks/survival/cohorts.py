"""Held-out accuracy on real cohorts, beside glmnet's Cox models on the same splits and folds.

Each cohort is a folder of DATA with clinical.csv (id, time, event, covariates) and genes.csv[.gz].
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import parsimo as pm
from benchmarks.common.r import run_r
from benchmarks.common.tables import markdown_table
from parsimo.assess.survival_metrics import integrated_brier_score
from parsimo.data.encoding import Encoder, tolerate_unseen_levels
from parsimo.data.kaplan_meier import kaplan_meier
from parsimo.models.aft.concordance import harrell_concordance
from parsimo.tuning.folds import Strata, make_folds

CLINICAL = {
    "nki70": ["Diam", "N", "ER", "Grade", "Age"],
    "mcl": [],
    "aml_bullinger": ["Age", "Sex", "WBC", "LDH"],
}
OURS = {
    "default": {},
    "max_features=10": {"max_features": 10},
    'penalty="adaptive"': {"penalty": "adaptive"},
    'loss="stute"': {"loss": "stute"},
}
COX = """
y <- Surv(time, event)
one <- function(mixing) {
    fit <- cv.glmnet(X, y, family = "cox", alpha = mixing, foldid = fold, nlambda = 30,
                     lambda.min.ratio = 0.02)
    as.numeric(coef(fit, s = "lambda.min"))
}
list(lasso = one(1), net = one(0.1))
"""


def read(folder: Path, clinical: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    samples = pd.read_csv(folder / "clinical.csv", index_col=0)
    genes = pd.read_csv(next(folder.glob("genes.csv*")), index_col=0)
    return samples[clinical].join(genes), pm.survival(samples["time"], samples["event"])


def cox_rows(X, y, train, test, folds, times, n_clinical):
    """Clinical terms are linear and penalised like the genes; curves are Breslow's."""
    encoder = Encoder.fit(X.iloc[train])
    design = encoder.transform(X)
    fold = np.zeros(len(train))
    for number, (_, rows) in enumerate(folds, start=1):
        fold[rows] = number
    time, event = y["time"][train], y["event"][train]
    fits = run_r(COX, X=design[train], time=time, event=event, fold=fold)
    for name, key in (("Cox lasso", "lasso"), ("Cox elastic net 0.1", "net")):
        hazard = np.exp((design - design[train].mean(axis=0)) @ fits[key])
        jumps = event / ((time >= time[:, None]) @ hazard[train])
        survival = np.exp(-np.outer(hazard[test], (time <= times[:, None]) @ jumps))
        yield (
            name,
            hazard[test],
            survival,
            np.count_nonzero(fits[key][encoder.sources >= n_clinical]),
        )


def our_rows(X, y, train, test, folds, times, clinical):
    for name, settings in OURS.items():
        model = pm.PartlyLinearAFT(clinical, cv=folds.splits, **settings).fit(
            X.iloc[train], y[train]
        )
        new = X.iloc[test]
        yield (
            name,
            model.predict_risk(new),
            model.predict_survival(new, times),
            len(model.selected_),
        )
    curve = kaplan_meier(y["time"][train], y["event"][train]).at(times)
    yield "Kaplan-Meier", np.zeros(len(test)), np.tile(curve, (len(test), 1)), 0


def compare(name: str, folder: Path, repeats: int) -> list[tuple]:
    clinical = CLINICAL.get(name, [])
    X, y = read(folder, clinical)
    times = np.linspace(*np.quantile(y["time"][y["event"]], [0.1, 0.9]), 30)
    splits = make_folds(3, len(y), strata=Strata.of_events(y["event"]), repeats=repeats)
    rows = []
    for split, (train, test) in enumerate(splits):
        strata = Strata.of_events(y["event"][train])
        task = (
            X,
            y,
            train,
            test,
            make_folds(5, len(train), strata=strata, random_state=split),
            times,
        )
        for method, risk, curves, size in [
            *our_rows(*task, clinical),
            *cox_rows(*task, len(clinical)),
        ]:
            brier = integrated_brier_score(y[test], curves, times)
            rows.append((name, method, split, harrell_concordance(y[test], risk), brier, size))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cohorts", nargs="+", default=list(CLINICAL))
    parser.add_argument("--repeats", type=int, default=7, help="each gives three 2:1 splits")
    options = parser.parse_args()
    warnings.simplefilter("ignore", pm.ParsimoWarning)
    with tolerate_unseen_levels():
        rows = [
            r
            for name in options.cohorts
            for r in compare(name, options.data / name, options.repeats)
        ]
    results = pd.DataFrame(rows, columns=["cohort", "method", "split", "c", "brier", "genes"])
    lines = []
    for method, own in results.groupby("method", sort=False):
        each = [
            f"{part.c.mean():.3f} ({part.genes.median():.0f})"
            for _, part in own.groupby("cohort", sort=False)
        ]
        lines.append([method, *each, f"{own.c.mean():.3f}", f"{own.brier.mean():.3f}"])
    print(markdown_table(["Concordance (median genes)", *options.cohorts, "Mean", "Brier"], lines))


if __name__ == "__main__":
    main()
