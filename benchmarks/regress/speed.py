"""Time against the MILP, and growth with size: ``python -m benchmarks.regress.speed``."""

import argparse
import itertools
from functools import partial

import numpy as np

import parsimo as pm
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import cpu_time, peak_bytes
from benchmarks.regress import families
from parsimo.datasets import make_regression


def against_milp(limit: float) -> str:
    """Time both solvers through the estimator, from the same start to the same certificate."""
    sizes = {
        "10/10": (partial(families.paper_like, 10, 10), "auto"),
        "20/10, box": (partial(families.paper_like, 20, 10), "box"),
        "30/200, tall": (partial(families.tall, 30, 200, correlation=0.5), "auto"),
    }
    rows, ratios = [], []
    for (name, (draw, scope)), penalty in itertools.product(sizes.items(), families.PENALTIES):
        pairs = []
        for seed in range(3):
            case = draw(penalty, seed)
            make = partial(pm.ConcaveRegression, scope=scope, time_limit=limit, **case.settings)
            ours, tree = cpu_time(partial(make().fit, case.X, case.y))
            theirs, milp = cpu_time(partial(make(solver="milp").fit, case.X, case.y), repeats=1)
            assert milp.certificate_.lower_bound <= tree.certificate_.objective * (1 + 1e-6)
            if milp.certificate_.status == tree.certificate_.status == "optimal":
                pairs.append((ours, theirs))
        ratios += [theirs / ours for ours, theirs in pairs]
        ours, theirs = np.exp(np.log(pairs).mean(axis=0)) if pairs else (None, None)
        ratio = theirs / ours if pairs else None
        rows.append([f"{name}, {penalty.upper()}", f"{len(pairs)} of 3", ours, theirs, ratio])
    rows.append(["all", f"{len(ratios)}", None, None, float(np.exp(np.log(ratios).mean()))])
    header = ["Features/rows", "MILP finished", "Default, s", "MILP, s", "Ratio (geometric mean)"]
    return markdown_table(header, rows)


def growth() -> str:
    """Time a tuned fit without the proof, and take its peak of memory beyond the input."""
    rows = []
    for n, p in [(100, 20), (200, 200), (2000, 200), (20_000, 200), (200, 2000), (200, 20_000)]:
        X, y, _ = make_regression(n, p)
        fit = partial(pm.ConcaveRegression(solver="heuristic").fit, X, y)
        seconds = cpu_time(fit, repeats=2)[0]
        peak = peak_bytes(fit)
        rows.append([f"{n:,}", f"{p:,}", seconds, X.nbytes / 1e6, peak / 1e6])
    return markdown_table(["Rows", "Columns", "Seconds", "Input, MB", "Further peak, MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=10.0, help="seconds for each MILP")
    parser.add_argument("--only", choices=["milp", "growth"])
    arguments = parser.parse_args()
    print(hardware_line())
    families.warm_up()
    if arguments.only != "growth":
        print(f"\n{against_milp(arguments.limit)}", flush=True)
    if arguments.only != "milp":
        print(f"\n{growth()}")


if __name__ == "__main__":
    main()
