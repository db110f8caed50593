"""How honest `evaluate` and `stability` are, on simulations where the truth is known.

Run ``python -m benchmarks.evaluation.study``.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np

import parsimo as pm
from benchmarks.common.tables import markdown_table
from parsimo.assess.selection import STABLE
from parsimo.tuning.parallel import parallel_map

N_MARKERS = 10


@dataclass(frozen=True)
class Design:
    """Two classes of subjects. The samples of one subject share its class and half their noise."""

    name: str
    n_subjects: int
    n_features: int
    shift: float = 0.0
    per_subject: int = 1
    grouped: bool = True
    share_of_runs: float = 0.4

    def draw(self, rng: np.random.Generator, n_subjects: int) -> tuple[np.ndarray, ...]:
        subjects = np.repeat(np.arange(n_subjects), self.per_subject)
        shared = rng.normal(size=(n_subjects, self.n_features))[subjects]
        X = (shared + rng.normal(size=shared.shape)) / np.sqrt(2)
        y = subjects % 2
        X[:, :N_MARKERS] += self.shift * y[:, None]
        return X, y, subjects


DESIGNS = [
    Design("Noise, 60 x 5,000", 60, 5000, share_of_runs=1),
    Design("Noise, 20 subjects x 4 samples x 300", 20, 300, per_subject=4),
    Design(
        "The same, `groups` not given", 20, 300, per_subject=4, grouped=False, share_of_runs=0.05
    ),
    Design("Weak signal, 60 x 300", 60, 300, shift=0.5),
    Design("Strong signal, 60 x 300", 60, 300, shift=1.0),
    Design("Signal, 30 subjects x 4 samples x 300", 30, 300, shift=0.7, per_subject=4),
]


def evaluate_once(seed: np.random.SeedSequence, design: Design) -> list[float]:
    """Compare the reported accuracy with that of the final model on new subjects."""
    rng = np.random.default_rng(seed)
    X, y, subjects = design.draw(rng, design.n_subjects)
    groups = subjects if design.grouped else None
    result = pm.evaluate(pm.IntegrativeLDA(), X, y, groups=groups)
    truth = 0.5
    if design.shift:
        truth = pm.IntegrativeLDA().fit(X, y, groups).score(*design.draw(rng, 2000)[:2])
    lower, upper = result.interval
    missed, flattered = not lower <= truth <= upper, lower > truth
    return [truth, result.score, missed, upper - lower, result.beats_baseline, flattered]


def select_once(seed: np.random.SeedSequence, design: Design) -> list[float]:
    """Count the stable markers and stable noise, beside the bound on the latter."""
    X, y, _ = design.draw(np.random.default_rng(seed), design.n_subjects)
    table = pm.stability(pm.IntegrativeLDA(), X, y)
    stable = table["feature"][table["frequency"] >= STABLE]
    n_true = (stable < N_MARKERS).sum() if design.shift else 0
    bound = table.attrs["mean_selected"] ** 2 / ((2 * STABLE - 1) * design.n_features)
    return [table["selected"].sum(), n_true, len(stable) - n_true, bound]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    seeds = np.random.SeedSequence(2018).spawn(options.runs)

    rows = []
    for design in DESIGNS:
        chosen = seeds[: round(design.share_of_runs * options.runs)]
        runs = np.array(parallel_map(evaluate_once, chosen, design, n_jobs=options.jobs))
        truth, score, missed, width, claimed, flattered = runs.mean(axis=0)
        error = runs[:, 1].std(ddof=1) / np.sqrt(len(runs))
        accuracies = [f"{truth:.3f}", f"{score:.3f} ({error:.3f})"]
        rows.append(
            [design.name, len(runs), *accuracies, f"{missed:.1%}", f"{width:.2f}", f"{claimed:.1%}"]
        )
        rows[-1].append(f"{flattered:.1%}")
        print(*rows[-1], sep="; ", file=sys.stderr)
    header = [
        "Design",
        "Runs",
        "True accuracy",
        "Reported (SE)",
        "Interval misses",
        "Width",
        "Called better",
        "Wholly above the truth",
    ]
    print(markdown_table(header, rows), end="\n\n", flush=True)

    rows = []
    for design in (
        Design("Noise, 60 x 1,000", 60, 1000),
        Design("Signal, 100 x 1,000", 100, 1000, 1),
    ):
        runs = parallel_map(
            select_once, seeds[: max(1, options.runs // 40)], design, n_jobs=options.jobs
        )
        rows.append([design.name, *(f"{value:.2f}" for value in np.mean(runs, axis=0))])
    print(
        markdown_table(
            ["Design", "Selected", "Stable markers", "Stable noise", "Bound on it"], rows
        )
    )


if __name__ == "__main__":
    main()
