"""Time the path engine beside scikit-learn, adelie, glmnet, skglm and pycasso, on one thread."""

import argparse
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.engine import footprint, ours
from benchmarks.engine.accuracy import Judge
from benchmarks.engine.cases import CASES
from benchmarks.engine.compare import compare, report
from benchmarks.engine.peers import Peers
from benchmarks.engine.search import read_settings, search, store_settings


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.engine", description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", choices=CASES, metavar="CASE", help=f"from: {' '.join(CASES)}")
    add("--data", type=Path, metavar="DIR", help="holds riboflavin/ and tcga_brca_wide/")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--ours-only", action="store_true", help="our times alone, with no check of accuracy")
    mode("--search", action="store_true", help="first find the leading peers again (slow)")
    mode("--footprint", action="store_true", help="only compilation, start-up and memory")
    arguments = parser.parse_args()
    cases = arguments.cases or [name for name in CASES if arguments.data or not CASES[name].read]
    if real := [name for name in cases if CASES[name].read and not arguments.data]:
        parser.error(f"{', '.join(real)}: real data needs --data")

    print(hardware_line(), end="\n\n")
    if arguments.ours_only:
        rows = ([name, ours.run(CASES[name].task(arguments.data)).seconds] for name in cases)
        print(markdown_table(["Case", "CPU seconds"], rows))
        return
    if not arguments.footprint:
        print(side_by_side(cases, arguments.data, arguments.search), end="\n\n", flush=True)
    if arguments.footprint or not arguments.cases:
        print(footprint.start_up(), footprint.memory(), sep="\n\n")


def side_by_side(cases: list[str], data: Path | None, search_again: bool) -> str:
    results = []
    with Peers() as peers:
        for name in cases:
            print(name, file=sys.stderr)
            task = CASES[name].task(data)
            judge = Judge(task, ours.solve(task, tol=1e-10))
            if search_again or name not in read_settings():
                store_settings(name, search(peers, task, judge))
            results.append(compare(name, task, judge, peers, read_settings()[name]))
    return report(results)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
