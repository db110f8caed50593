"""Accuracy, false findings and coverage of the default treatment rule, on simulated trials.

python -m benchmarks.subgroups.study [accuracy] [null] [coverage] [--scale 0.1]
"""

import argparse
from typing import Any

import numpy as np

from benchmarks.common.tables import markdown_table, mean_and_error
from benchmarks.subgroups.trials import SURVIVAL, accuracy, coverage, fits, population

FOUR_ARMS = (1, 1, 1, 1)
Case = tuple[str, int, dict[str, Any]]

ACCURACY: list[Case] = [
    ("continuous", 500, {}),
    ("binary", 500, {"model": "binary"}),
    *((model, n, {"model": model}) for n in (500, 1000) for model in SURVIVAL),
    ("continuous, 80:20", 500, {"shares": (1, 4)}),
    ("continuous, confounded", 1000, {"confounding": 0.7}),
    ("continuous, three arms", 900, {"shares": (1, 1, 1)}),
    ("continuous, 500 noise columns", 500, {"n_noise": 500}),
]
NULL: list[Case] = [
    ("continuous", 500, {}),
    ("continuous", 150, {}),
    ("continuous, constant benefit", 500, {"shift": 0.3}),
    ("continuous, 80:20", 300, {"shares": (1, 4)}),
    ("continuous, confounded", 500, {"confounding": 0.7}),
    ("continuous, four arms", 600, {"shares": FOUR_ARMS}),
    ("binary", 500, {"model": "binary"}),
    ("binary, three arms at 3:2:1", 450, {"model": "binary", "shares": (3, 2, 1)}),
    ("survival, censoring by arm", 500, {"model": "survival_e"}),
]
COVERAGE: list[Case] = [
    ("continuous, no effect", 500, {"effect": 0}),
    ("continuous, effect x 0.3", 500, {"effect": 0.3}),
    ("continuous", 500, {}),
    ("binary", 500, {"model": "binary"}),
    ("binary_a", 500, {"model": "binary_a"}),
    ("survival_a", 500, {"model": "survival_a"}),
    ("survival_e", 500, {"model": "survival_e"}),
]


def accuracy_table(scale: float) -> str:
    rows = []
    for name, n, design in ACCURACY:
        new, runs = population(design, 5000), round((100 if n == 500 else 40) * scale)
        results = [accuracy(model, new) for model in fits(runs, n, design, intervals=False)]
        rows.append([name, n, runs, *map(mean_and_error, np.transpose(results))])
    header = ["Model", "n", "Trials", "Given a worse arm", "Sensitivity", "Specificity"]
    return markdown_table(header, rows)


def null_table(scale: float) -> str:
    rows, runs = [], round(300 * scale)
    for name, n, design in NULL:
        results = [
            (model.heterogeneity_pvalue_ <= 0.05, model.subgroup_found_)
            for model in fits(runs, n, design | {"effect": 0}, intervals=False)
        ]
        rows.append([name, n, runs, *map(mean_and_error, np.transpose(results))])
    return markdown_table(
        ["No subgroup exists", "n", "Trials", "p <= 0.05", "Subgroup reported"], rows
    )


def coverage_table(scale: float) -> str:
    rows, runs = [], round(100 * scale)
    for name, n, design in COVERAGE:
        new = population(design, 20_000)
        results = [coverage(model, new) for model in fits(runs, n, design)]
        rows.append([name, runs, *(mean_and_error(column, 2) for column in np.transpose(results))])
    header = ["Overall", "Given control", "Given treatment", "Gain on control", "Gain on treatment"]
    return markdown_table(["Coverage, n = 500", "Trials", *header], rows)


def main() -> None:
    tables = {"accuracy": accuracy_table, "null": null_table, "coverage": coverage_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of trials")
    arguments = parser.parse_args()
    for name in arguments.tables or tables:
        print(tables[name](arguments.scale), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
