"""The survival model on simulations: accuracy, bias, false alarms and the clinical intervals."""

import argparse
import warnings

import numpy as np

import parsimo as pm
from benchmarks.common.tables import markdown_table
from parsimo.datasets.survival import SurvivalCohort, make_survival
from parsimo.models.aft.concordance import harrell_concordance

SCENARIOS = {
    "Independent censoring, 40%": {},
    "Study ends, 70%": {"censoring": "administrative", "censored": 0.7},
    "Censoring depends on genes, 40%": {"censoring": "covariate"},
    "Study ends, 40%, Weibull times": {"censoring": "administrative", "error": "extreme"},
}
LOSSES = {"Default": "loglogistic", "Published": "stute"}


def fit(cohort: SurvivalCohort, **settings) -> pm.PartlyLinearAFT:
    return pm.PartlyLinearAFT(cohort.clinical, **settings).fit(cohort.X, cohort.y)


def true_and_false(model: pm.PartlyLinearAFT, cohort: SurvivalCohort) -> tuple[int, int]:
    n_true = np.count_nonzero(cohort.coef[model.selected_])
    return n_true, len(model.selected_) - n_true


def mean_and_error(values, digits: int = 3) -> str:
    error = np.std(values, ddof=1) / np.sqrt(len(values))
    return f"{np.mean(values):.{digits}f} ± {error:.{digits}f}"


def accuracy(draws: int) -> str:
    rows = []
    for name, options in SCENARIOS.items():
        test = make_survival(2000, random_state=999, **options)
        cohorts = [make_survival(random_state=seed, **options) for seed in range(draws)]
        row = [name, f"{harrell_concordance(test.y, -test.location):.3f}"]
        for loss in LOSSES.values():
            models = [fit(cohort, loss=loss) for cohort in cohorts]
            true, false = np.mean([true_and_false(model, test) for model in models], axis=0)
            scores = [model.score(test.X, test.y) for model in models]
            row.append(f"{mean_and_error(scores)} ({true:.1f} / {false:.1f})")
        warned = np.mean([any("unreliable" in note for note in model.notes_) for model in models])
        rows.append([*row, f"{warned:.0%}"])
    header = ["Concordance (true / false genes)", "True model", *LOSSES, "Published warns"]
    return markdown_table(header, rows)


def bias(draws: int) -> str:
    rows = []
    for name, options in SCENARIOS.items():
        cohort = make_survival(50_000, 26, **options)
        truth = cohort.coef.to_numpy()
        fitted = [fit(cohort, loss=loss).coef_[-26:] for loss in LOSSES.values()]
        rows.append([name, *(f"{coef @ truth / (truth @ truth):.3f}" for coef in fitted)])
    return markdown_table(["Slope of fitted on true effects, n = 50,000", *LOSSES], rows)


def false_alarms(draws: int) -> str:
    models = [fit(make_survival(signal=0, random_state=seed)) for seed in range(2 * draws)]
    some = np.mean([len(model.selected_) > 0 for model in models])
    supported = np.mean([model.genes_supported_ for model in models])
    return markdown_table(
        ["Runs with pure-noise genes", "Some genes listed", "Called supported (z of 2 or more)"],
        [[len(models), f"{some:.0%}", f"{supported:.0%}"]],
    )


def intervals(draws: int) -> str:
    """Stage III against stage I has a true time ratio of exp(-0.6). No interval is a miss."""
    rows = []
    for unshrunk in (None, ["stage"]):
        covered = []
        for seed in range(2 * draws):
            summary = fit(make_survival(random_state=seed), unshrunk=unshrunk).summary()
            stage = summary.tables["Clinical time ratios"].set_index("contrast").loc["III vs I"]
            covered.append(stage.get("lower", np.nan) <= np.exp(-0.6) <= stage.get("upper", np.nan))
        rows.append(
            ["unshrunk" if unshrunk else "default", len(covered), f"{np.mean(covered):.0%}"]
        )
    return markdown_table(["95% interval for stage III vs I", "Runs", "Coverage"], rows)


def main() -> None:
    studies = {study.__name__: study for study in (accuracy, bias, false_alarms, intervals)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--draws", type=int, default=40)
    options = parser.parse_args()
    warnings.simplefilter("ignore", pm.ParsimoWarning)
    for name in options.only:
        print(studies[name](options.draws), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
