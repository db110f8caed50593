"""The experiment of Liu, Yao and Li (2016): ``python -m benchmarks.regress.paper``."""

import argparse

import numpy as np

from benchmarks.common.tables import hardware_line, markdown_table, mean_and_error
from benchmarks.regress import families
from benchmarks.regress.families import solve

SIZES = [(10, 10), (20, 10), (40, 15), (200, 60), (500, 80), (1000, 100)]
# The range over the twelve test sets that the paper's supplement tabulates.
PRINTED = {
    "scad": ["6.5 to 13.0", "0 to 28", "0 to 39", "11 to 27", "9 of 12"],
    "mcp": ["1.0 to 2.1", "0 to 25", "4 to 46", "10 to 49", "1 of 12"],
}
_RANDOM_STARTS = 5


def compare(p: int, n: int, penalty: str, draws: int, limit: float) -> list[str]:
    """Return one row: the global objective, and each start's gap to it in percent."""
    figures, ties, proved = [], 0, []
    for seed in range(draws):
        case = families.paper_like(p, n, penalty, seed)
        proof = solve(case, time_limit=limit)[1].certificate
        starts = [{"lla_start": "zero"}, {"lla_start": "lasso"}]
        starts += [
            {"lla_start": "random", "n_random_starts": 1, "seed": k} for k in range(_RANDOM_STARTS)
        ]
        local = np.array([case.objective(solve(case, solver="lla", **s)[1].x) for s in starts])
        gaps = 100 * (1 - proof.objective / local)
        figures.append([proof.objective, *gaps[:2], gaps[2:].mean()])
        ties += gaps[2:].min() < 0.01
        proved += [proof.scope] * (proof.status == "optimal")
    return [
        f"{p}/{n}",
        *(mean_and_error(column, 2) for column in np.transpose(figures)),
        f"{ties} of {draws}",
        f"{proved.count('global')} + {proved.count('box')}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--limit", type=float, default=1.0, help="seconds for each proof")
    arguments = parser.parse_args()
    print(hardware_line())
    families.warm_up()
    header = ["Features/rows", "Objective", "LLA, zero", "LLA, lasso", "LLA, random"]
    header += ["Best random ties", "Proved: global + box"]
    for penalty in families.PENALTIES:
        rows = [compare(p, n, penalty, arguments.draws, arguments.limit) for p, n in SIZES]
        rows.append(["printed", *PRINTED[penalty], None])
        print(f"\n{penalty.upper()}\n\n{markdown_table(header, rows)}", flush=True)


if __name__ == "__main__":
    main()
