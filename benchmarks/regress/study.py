"""What the global solver proves, and what it gains: ``python -m benchmarks.regress.study``."""

import argparse
import itertools
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import parsimo as pm
from benchmarks.common.python_peer import PythonPeer
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.regress import families, peers
from benchmarks.regress.families import PENALTIES, solve
from parsimo.assess.regress import LASSO, MEAN
from parsimo.datasets import make_regression
from parsimo.engine.exact.certificate import Certificate
from parsimo.engine.exact.options import Options
from parsimo.models.concave import settings
from tests.regress.oracle import tiny_case
from tests.regress.test_proof import prove_from_zero


def enumeration() -> str:
    """Agreement with enumeration on tiny problems, from the heuristic's point and from zero."""
    n_cases, agreed = 500, np.zeros(2, int)
    for seed in range(1000, 1000 + n_cases):
        case = tiny_case(seed)
        least = case.minimum()
        for k, solution in enumerate([solve(case)[1], prove_from_zero(case)]):
            proof = solution.certificate
            right = proof.lower_bound <= least * (1 + 1e-9) and proof.objective <= least * 1.0001
            agreed[k] += right and (proof.status, proof.scope) == ("optimal", "global")
    rows = [["the heuristic's point", n_cases, agreed[0]], ["zero", n_cases, agreed[1]]]
    return markdown_table(["Start", "Cases", "Proved, and equal to enumeration"], rows)


def proofs() -> str:
    """Time to a proof with default settings, the heuristic included."""
    groups = {
        f"1000/100, {penalty.upper()}, {f'ridge {ridge}' if ridge else 'no ridge'}": [
            families.paper_like(1000, 100, penalty, seed, ridge) for seed in range(5)
        ]
        for penalty, ridge in [("scad", 0.1), ("mcp", 0.1), ("scad", 0.0)]
    }
    for p, n, rho in [
        (30, 200, 0.5),
        (100, 200, 0.5),
        (100, 200, 0.8),
        (200, 500, 0.5),
        (200, 500, 0.8),
    ]:
        groups[f"{p}/{n}, tall, correlation {rho}"] = [
            families.tall(p, n, penalty, seed, rho) for penalty in PENALTIES for seed in range(5)
        ]
    rows = []
    for name, cases in groups.items():
        seconds, solutions = zip(*map(solve, cases), strict=True)
        closed = [s.certificate.scope for s in solutions if s.certificate.status == "optimal"]
        counts = [len(cases), closed.count("global"), closed.count("box")]
        rows.append([name, *counts, float(np.median(seconds)), max(seconds)])
    header = ["Features/rows", "Draws", "Proved globally", "In a box", "Median s", "Longest s"]
    return markdown_table(header, rows)


def frontier() -> str:
    """The two problems at the edge of what can be proved, given 20 seconds."""
    groups = {
        "1000/100, MCP, box": ([families.paper_like(1000, 100, "mcp", s) for s in range(3)], "box"),
        **{
            f"200/250, {penalty.upper()}, global": (
                [families.tall(200, 250, penalty, seed, 0.5) for seed in range(3)],
                "global",
            )
            for penalty in PENALTIES
        },
    }
    rows = []
    for name, (cases, scope) in groups.items():
        results = [solve(case, scope=scope, time_limit=20, give_up=False) for case in cases]
        rows.append([name, *(_outcome(s.certificate, seconds) for seconds, s in results)])
    return markdown_table(["Features/rows", "Draw 1", "Draw 2", "Draw 3"], rows)


def local_solvers() -> str:
    """How far above our objective local solvers stop on the hard family."""
    rows = []
    with PythonPeer("skglm") as skglm:
        for penalty, (p, n) in itertools.product(PENALTIES, [(200, 60), (1000, 100)]):
            excess = []
            for seed in range(10):
                case = families.hard(p, n, penalty, seed)
                ours = case.objective(solve(case, time_limit=1.0)[1].x)
                starts = ("zero", "lasso", "random")
                points = [solve(case, solver="lla", lla_start=start)[1].x for start in starts]
                shape = (penalty, case.alpha, case.gamma)
                points += skglm.call(peers.skglm_solutions, case.X, case.y, *shape)
                excess.append(1 - ours / case.objective(np.array(points)))
            least = np.min(excess, axis=1)
            means = [f"{gap:.1%}" for gap in np.mean(excess, axis=0)]
            counts = [f"{(least > 1e-6).sum()} of {len(least)}", int((least < -1e-9).sum())]
            rows.append([f"{p}/{n}, {penalty.upper()}", *means, *counts])
    solvers = ["LLA, zero", "LLA, lasso", "LLA, 3 random", "skglm", "skglm, path"]
    return markdown_table(["Features/rows", *solvers, "Ours beats all", "Ours loses"], rows)


def prediction() -> str:
    """Error on new rows and the features kept, with alpha tuned, against the lasso."""
    designs = {
        "5 strong signals, correlation 0.5": {},
        "10 weak signals, correlation 0.5": {"n_signals": 10, "sizes": (0.3, 1.0)},
        "10 signals, correlation 0.9": {"n_signals": 10, "sizes": (1, 3), "correlation": 0.9},
    }
    models = [{}, {"ridge": 0.1}, {"gamma": 1e9}]
    rows = []
    for name, design in designs.items():
        figures = []
        for seed, chosen in itertools.product(range(10), models):
            X, y, coef = make_regression(2100, 300, **design, random_state=seed)
            model = pm.ConcaveRegression(solver="heuristic", **chosen).fit(X[:100], y[:100])
            error = np.mean((model.predict(X[100:]) - y[100:]) ** 2)
            figures.append([error, np.count_nonzero(model.coef_[coef == 0])])
        means = np.reshape(figures, (-1, len(models), 2)).mean(axis=0)
        rows.append([name, *(f"{error:.2f} ({false:.1f})" for error, false in means)])
    return markdown_table(["300 features, 100 rows", "MCP", "MCP, ridge 0.1", "Lasso"], rows)


def real_data(folder: Path) -> str:
    """The certificate of the default fit, and its held-out error beside the lasso's."""
    prostate = pm.read_table(folder / "prostate" / "prostate.csv")
    eye = pm.read_table(folder / "eyedata" / "eyedata.csv")
    genes = pd.read_csv(folder / "riboflavin" / "genes.csv.gz", index_col=0)
    rate = pd.read_csv(folder / "riboflavin" / "outcome.csv", index_col=0)["log_rate"]
    studies = {
        "prostate": (prostate.drop(columns="lpsa"), prostate["lpsa"]),
        "eyedata": (eye.drop(columns="TRIM32"), eye["TRIM32"]),
        "riboflavin": (genes, rate),
    }
    rows = []
    for (name, (X, y)), ridge in itertools.product(studies.items(), (0.0, 0.1)):
        started = time.process_time()
        with patch.object(settings, "Options", partial(Options, clock=time.process_time)):
            model = pm.ConcaveRegression(ridge=ridge).fit(X, y)
        seconds, proof = time.process_time() - started, model.certificate_
        result = pm.evaluate(model, X, y, cv=np.arange(len(y)) % 5)
        errors = result.comparisons.loc["mse", "score"]
        rows.append(
            [
                *(name, ridge, len(model.selected_), seconds),
                f"{proof.status}, {proof.scope}",
                f"{1 - proof.global_lower_bound / proof.objective:.1%}",
                *(result.metrics.loc["mse", "estimate"], errors[LASSO], errors[MEAN]),
            ]
        )
    header = [
        "Data",
        "Ridge",
        "Features",
        "Fit s",
        "Status",
        "Global gap",
        "Error",
        "Lasso",
        "Mean",
    ]
    return markdown_table(header, rows)


def _outcome(proof: Certificate, seconds: float) -> str:
    return f"proved in {seconds:.1f} s" if proof.status == "optimal" else f"{proof.gap:.1%} left"


def main() -> None:
    parts = {f.__name__: f for f in (enumeration, proofs, frontier, local_solvers, prediction)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--data", type=Path, help="holds prostate/, eyedata/ and riboflavin/")
    arguments = parser.parse_args()
    print(hardware_line())
    families.warm_up()
    for name in arguments.only:
        print(f"\n{parts[name].__doc__}\n\n{parts[name]()}", flush=True)
    if arguments.data:
        print(f"\n{real_data.__doc__}\n\n{real_data(arguments.data)}")


if __name__ == "__main__":
    main()
