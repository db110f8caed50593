"""The experiments of Xu et al. (2015), with the published setting beside the default.

python -m benchmarks.subgroups.paper [--data DIR] [--scale 0.1]

DIR/lalonde/lalonde.csv holds the data set LaLonde of the R package FindIt.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common.tables import markdown_table, mean_and_error
from benchmarks.subgroups.trials import SURVIVAL, accuracy, coverage, fits, population
from parsimo import TreatmentRule, trial

PRINTED_SIGNS = {
    "marr": "+",
    "nodegr * u75": "+",
    "hisp": "-",
    "employed": "-",
    "age * log.re75": "-",
}


def survival_table(runs: int) -> str:
    rows: list[list[object]] = [
        ["A to E", "printed", "0.12 to 0.16", "0.99 to 1.00", "0.90 to 0.91"]
    ]
    for name in SURVIVAL:
        design = {"model": name}
        new = population(design, 5000)
        for method in ("published", "doubly_robust"):
            models = fits(runs, 500, design, method=method, intervals=False)
            results = np.transpose([accuracy(model, new) for model in models])
            rows.append([name[-1].upper(), method, *map(mean_and_error, results)])
    return markdown_table(["Model", "Method", "Error", "Sensitivity", "Specificity"], rows)


def bootstrap_table(runs: int) -> str:
    design = {"model": "binary_a"}
    new = population(design, 20_000)
    rows: list[list[object]] = [["printed, exponent 0.8", "0.93", "0.98", "0.55", "0.57"]]
    settings: dict[str, dict] = {
        f"published, exponent {exponent}": {"method": "published", "bootstrap_exponent": exponent}
        for exponent in (0.7, 0.8, 0.9)
    }
    for name, setting in (settings | {"doubly_robust": {}}).items():
        results = []
        for model in fits(runs, 500, design, n_bootstrap=100, **setting):
            within = np.flatnonzero(model.effects_["kind"] == "subgroup")[::-1]
            lengths = (model.effects_["upper"] - model.effects_["lower"]).to_numpy()
            results.append([*coverage(model, new)[within], *lengths[within]])
        rows.append([name, *(mean_and_error(column, 2) for column in np.transpose(results))])
    return markdown_table(["Method", "Coverage d+", "Coverage d-", "Length d+", "Length d-"], rows)


def supported_work_table(data: Path) -> str:
    people = pd.read_csv(data / "lalonde" / "lalonde.csv")
    X = people[["marr", "hisp"]].assign(employed=1 - people["u75"])
    X["nodegr * u75"] = people["nodegr"] * people["u75"]
    X["age * log.re75"] = people["age"] * people["log.re75"]
    y = trial(people["outcome"], people["treat"], propensity=people["treat"].mean())
    rows: list[list[object]] = [["printed", *PRINTED_SIGNS.values(), None, None]]
    for name, setting in {
        "published, tuned": {"method": "published"},
        "published, alpha = 0.0001": {"method": "published", "alpha": 1e-4},
        "doubly_robust": {},
    }.items():
        model = TreatmentRule(intervals=False, **setting).fit(X, y)
        coefs = model.rule_table().set_index("feature")["coefficient"]
        found = [float(coefs.get(term, 0.0)) for term in PRINTED_SIGNS]
        rows.append([name, *found, f"{model.predict(X).mean():.0%}", model.heterogeneity_pvalue_])
    return markdown_table(["Method", *PRINTED_SIGNS, "Recommended training", "p"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real studies")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of trials")
    arguments = parser.parse_args()
    print(survival_table(round(30 * arguments.scale)), end="\n\n", flush=True)
    print(bootstrap_table(round(40 * arguments.scale)), end="\n\n", flush=True)
    if arguments.data:
        print(supported_work_table(arguments.data))


if __name__ == "__main__":
    main()
