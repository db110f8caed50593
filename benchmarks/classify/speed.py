"""A tuned fit beside cv.glmnet, and how its time and memory grow.

Run as ``python -m benchmarks.classify.speed``, with one BLAS thread.
"""

from functools import partial

import numpy as np

from benchmarks.common.r import run_r
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import cpu_time, peak_bytes
from parsimo import IntegrativeLDA
from parsimo.datasets import make_classes

# Rows, columns in all, and blocks.
CASES = [(150, 600, 3), (300, 5_000, 1), (3_000, 5_000, 1), (300, 50_000, 1), (300, 50_000, 2)]
GLMNET = """
run <- cpu_time(cv.glmnet(X, y, family = "binomial", alpha = 0.5, nfolds = 5))
list(seconds = run$seconds, coef = coef(run$value, s = "lambda.min"))
"""


def measure(n: int, p: int, n_blocks: int) -> list[object]:
    cohort = make_classes(n, p // n_blocks, n_blocks, effect=0.5)
    seconds, model = cpu_time(lambda: IntegrativeLDA().fit(cohort.X, cohort.y))
    peer = run_r(GLMNET, X=cohort.X, y=cohort.y)
    intercept, *coef = np.ravel(peer["coef"])
    peak = peak_bytes(partial(IntegrativeLDA().fit, cohort.X, cohort.y))
    return [
        f"{n:,} x {p:,}",
        n_blocks,
        seconds,
        peer["seconds"],
        f"{peer['seconds'] / seconds:.1f}x",
        f"{cohort.error_rate(model.coef_, model.intercept_):.1%}",
        f"{cohort.error_rate(np.array(coef), intercept):.1%}",
        f"{peak / 1e6:.0f} of {8 * n * p / 1e6:.0f}",
    ]


def main() -> None:
    warm = make_classes(40, 30_000, 1)
    IntegrativeLDA().fit(warm.X, warm.y)
    times = ["parsimo, s", "cv.glmnet, s", "Ratio"]
    header = ["Size", "Blocks", *times, "parsimo error", "glmnet error", "Extra MB, of input MB"]
    print(markdown_table(header, [measure(*case) for case in CASES]))
    print(f"\n{hardware_line()}")


if __name__ == "__main__":
    main()
