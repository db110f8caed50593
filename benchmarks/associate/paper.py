"""Du et al. (2020): the published setting beside our default, consistency, and descent.

python -m benchmarks.associate.paper
"""

import warnings

import numpy as np

import parsimo as pm
from benchmarks.associate import published
from benchmarks.associate.scoring import draw, with_errors
from benchmarks.associate.study import MEASURES, measure
from benchmarks.common.tables import markdown_table
from tests.associate.oracle import problem_of

N_DRAWS = 20
POOLINGS = {"ova": "Published tasks", "within": "Default"}


def fit(data, pooling):
    return pm.MultiTaskSCCA("diagnosis", pooling=pooling, n_permutations=0).fit(data.X, data.y)


def consistency():
    rows = []
    for n in (150, 300, 600, 1200, 2400):
        draws = [draw(seed, n) for seed in range(N_DRAWS)]
        for pooling, name in POOLINGS.items():
            fits = [(data, fit(data, pooling)) for data in draws]
            results = [measure(data, model.x_weights_, model.y_weights_) for data, model in fits]
            rows.append([f"{n:,}", name, *with_errors(results)])
    return markdown_table(["People", "Setting", *MEASURES], rows)


def descent():
    """Solve each problem by the published iteration and by ours, on 200 SNPs and 40 traits."""
    rows = []
    for pooling, name in POOLINGS.items():
        traces = {"Published iteration": [], "parsimo": []}
        for seed in range(N_DRAWS):
            data = draw(seed, 600, 200, 40, 0)
            model = fit(data, pooling)
            problem = problem_of(model, data.X, data.y)
            theirs = [problem.objective(U, V) for U, V in published.iterate(problem)]
            traces["Published iteration"].append(np.array(theirs))
            traces["parsimo"].append(model.objectives_[0])
        for solver, runs in traces.items():
            n_rising = sum(np.diff(run).max() > 1e-12 for run in runs)
            ends = with_errors([[run[-1]] for run in runs])
            rows.append([name, solver, *ends, f"{n_rising} of {N_DRAWS}"])
    return markdown_table(["Setting", "Solver", "Final objective", "Runs in which it rose"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Nothing was selected")
    print(consistency(), descent(), sep="\n\n")
