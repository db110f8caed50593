"""Li and Li's experiments with heavy tails, missing blocks and more blocks.

Run as ``python -m benchmarks.classify.paper [--draws 10]``.
"""

import argparse
from typing import Any

import numpy as np

from benchmarks.classify.designs import DESIGNS, error_of, percent
from benchmarks.common.tables import markdown_table
from parsimo import InputError, IntegrativeLDA
from parsimo.datasets import make_classes
from parsimo.datasets.classify import SimulatedClasses

# Errors in percent, as printed: of the robust or all-cases form, and of the plain or complete-case.
PRINTED = {
    "D": (8, 12),
    "D, half the effects": (12, 14),
    "D, n = 100, p = 200": (14, 15),
    "E": (22, 25),
    "E, half the effects": (36, 38),
    "E, n = 100, p = 200": (21, 24),
}
PRINTED_BY_BLOCKS = {"2 blocks": 21, "4 blocks": 13, "6 blocks": 11}
N_TEST = 5000


def block_errors(cohort: SimulatedClasses, rng: np.random.Generator) -> tuple[float, float]:
    """Return the mean error of the single blocks, and that of their vote on new samples."""
    labels = np.arange(N_TEST) % 2
    noise = (cohort.root @ rng.standard_normal((cohort.root.shape[1], N_TEST))).T
    if cohort.df is not None:
        noise /= np.sqrt(rng.chisquare(cohort.df, (N_TEST, 1)) / cohort.df)
    new = noise + np.outer(labels, cohort.difference)
    blocks = cohort.X.columns.str.split("__").str[0]
    odds = []
    for block in blocks.unique():
        model = IntegrativeLDA(method="published").fit(cohort.X.loc[:, blocks == block], cohort.y)
        odds.append(model.decision_function(new[:, blocks == block]))
    ballots = np.sign(odds)
    vote = ballots.sum(axis=0) + ballots[0] / 2  # The first block breaks a tie.
    return float(np.mean((ballots > 0) != labels)), float(np.mean((vote > 0) != labels))


def published_error(cohort: SimulatedClasses, **settings: Any) -> float:
    """A draw with too few complete cases to fit counts as a coin toss."""
    try:
        return error_of(cohort, method="published", **settings)
    except InputError:
        return 0.5


def row(name: str, draws: int, forms: list[tuple[int, dict[str, Any]]]) -> list[object]:
    cohorts = [make_classes(**DESIGNS[name], random_state=seed) for seed in range(draws)]
    cells: list[object] = [name, f"{100 * np.mean([c.bayes_error for c in cohorts]):.1f}"]
    for printed, settings in forms:
        cells += [printed, percent([published_error(cohort, **settings) for cohort in cohorts])]
    rng = np.random.default_rng(draws)
    cells += map(percent, zip(*(block_errors(cohort, rng) for cohort in cohorts), strict=True))
    return [*cells, percent([error_of(cohort, reserves=False) for cohort in cohorts])]


def table(forms: list[str], rows: list[list[object]]) -> str:
    pairs = [f"{form}, {source}" for form in forms for source in ("printed", "ours")]
    header = ["Design", "Bayes", *pairs, "Single block", "Majority vote", "Default"]
    return markdown_table(header, rows) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10, help="a third of them where n = 100")
    draws = parser.parse_args().draws
    examples: dict[str, dict[str, dict[str, Any]]] = {
        "D": {"Robust": {"robust": True}, "Plain": {}},
        "E": {"All cases": {}, "Complete cases": {"missing": "complete"}},
    }
    for example, forms in examples.items():
        rows = []
        for name in (name for name in PRINTED if name.startswith(example)):
            count = max(draws // 3, 2) if "n_samples" in DESIGNS[name] else draws
            rows.append(row(name, count, list(zip(PRINTED[name], forms.values(), strict=True))))
        print(table(list(forms), rows), flush=True)
    rows = [row(name, draws, [(printed, {})]) for name, printed in PRINTED_BY_BLOCKS.items()]
    print(table(["Integrative"], rows))


if __name__ == "__main__":
    main()
