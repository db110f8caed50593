"""Held-out accuracy on real cohorts, beside glmnet's Cox models on the same splits and folds.

Each cohort is a folder of DATA with clinical.csv (id, time, event, covariates) and genes.csv[.gz].
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import parsimo as pm
from benchmarks.common.r import run_r
from benchmarks.common.tables import markdown_table
from parsimo.assess.survival_metrics import integrated_brier_score
from parsimo.data.encoding import Encoder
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
    'loss="stute"': {"loss": "stute"},
}
# A row of `folds` is a split: each training row's inner fold, and 0 for the test rows.
COX = """
one <- function(fold, mixing) {
    train <- fold > 0
    filled <- na.replace(X[train, ], colMeans(X[train, ], na.rm = TRUE))
    fit <- cv.glmnet(filled, Surv(time[train], event[train]), family = "cox", alpha = mixing,
                     foldid = fold[train], nlambda = 30, lambda.min.ratio = 0.02)
    as.numeric(coef(fit, s = "lambda.min"))
}
list(lasso = apply(folds, 1, one, 1), net = apply(folds, 1, one, 0.1))
"""


class Study:
    """One cohort and its stratified 2:1 splits, each with five inner folds."""

    def __init__(self, folder: Path, repeats: int) -> None:
        self.name, self.clinical = folder.name, CLINICAL.get(folder.name, [])
        samples = pd.read_csv(folder / "clinical.csv", index_col=0)
        genes = pd.read_csv(next(folder.glob("genes.csv*")), index_col=0)
        self.X = samples[self.clinical].join(genes)
        self.y = y = pm.survival(samples["time"], samples["event"])
        self.times = np.linspace(*np.quantile(y["time"][y["event"]], [0.1, 0.9]), 30)
        splits = make_folds(3, len(y), strata=Strata.of_events(y["event"]), repeats=repeats)
        self.folds = np.zeros((len(splits), len(y)), dtype=int)
        for split, (train, _) in enumerate(splits):
            strata = Strata.of_events(y["event"][train])
            inner = make_folds(5, len(train), strata=strata, random_state=split)
            for number, (_, rows) in enumerate(inner, start=1):
                self.folds[split, train[rows]] = number

    def scored(self, method: str, split: int, risk, survival, n_genes: int) -> tuple:
        y = self.y[self.folds[split] == 0]
        brier = integrated_brier_score(y, survival, self.times)
        return self.name, method, split, harrell_concordance(y, risk), brier, n_genes

    def ours(self, method: str, **settings) -> Iterator[tuple]:
        for split, fold in enumerate(self.folds):
            model = pm.PartlyLinearAFT(self.clinical, cv=fold[fold > 0], **settings)
            model.fit(self.X[fold > 0], self.y[fold > 0])
            new = self.X[fold == 0]
            predicted = model.predict_risk(new), model.predict_survival(new, self.times)
            yield self.scored(method, split, *predicted, len(model.selected_))

    def kaplan_meier(self) -> Iterator[tuple]:
        for split, fold in enumerate(self.folds):
            y, ones = self.y[fold > 0], np.ones(np.sum(fold == 0))
            curve = kaplan_meier(y["time"], y["event"]).at(self.times)
            yield self.scored("Kaplan-Meier", split, ones, np.outer(ones, curve), 0)

    def cox(self) -> Iterator[tuple]:
        """Clinical terms are linear and penalised like the genes; curves are Breslow's."""
        encoder = Encoder.fit(self.X)
        design = np.where(
            self.X.isna().to_numpy()[:, encoder.sources], np.nan, encoder.transform(self.X)
        )
        fits = run_r(COX, X=design, time=self.y["time"], event=self.y["event"], folds=self.folds)
        for method, key in (("Cox lasso", "lasso"), ("Cox elastic net 0.1", "net")):
            for split, (fold, coef) in enumerate(zip(self.folds, fits[key].T, strict=True)):
                train, y = fold > 0, self.y[fold > 0]
                hazard = np.exp(np.nan_to_num(design - np.nanmean(design[train], axis=0)) @ coef)
                jumps = y["event"] / ((y["time"] >= y["time"][:, None]) @ hazard[train])
                baseline = (y["time"] <= self.times[:, None]) @ jumps
                n_genes = np.count_nonzero(coef[encoder.sources >= len(self.clinical)])
                survival = np.exp(-np.outer(hazard[~train], baseline))
                yield self.scored(method, split, hazard[~train], survival, n_genes)


def table(rows: list[tuple]) -> str:
    results = pd.DataFrame(rows, columns=["cohort", "method", "split", "c", "brier", "genes"])
    lines = []
    for method, own in results.groupby("method", sort=False):
        each = [
            f"{part.c.mean():.3f} ({part.genes.median():.0f})"
            for _, part in own.groupby("cohort", sort=False)
        ]
        lines.append([method, *each, f"{own.c.mean():.3f}", f"{own.brier.mean():.3f}"])
    header = ["Concordance (median genes)", *results["cohort"].unique(), "Mean", "Brier"]
    return markdown_table(header, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cohorts", nargs="+", default=list(CLINICAL))
    parser.add_argument("--repeats", type=int, default=7, help="each gives three splits")
    options = parser.parse_args()
    warnings.simplefilter("ignore", pm.ParsimoWarning)
    rows: list[tuple] = []
    for name in options.cohorts:
        study = Study(options.data / name, options.repeats)
        for method, settings in OURS.items():
            rows += study.ours(method, **settings)
        rows += [*study.cox(), *study.kaplan_meier()]
    print(table(rows))


if __name__ == "__main__":
    main()
