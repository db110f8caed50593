"""CPU time of MultiTaskSCCA beside the published iteration and cca-zoo, at 1,000 SNPs.

python -m benchmarks.associate.speed
"""

import numpy as np
from threadpoolctl import threadpool_limits

import parsimo as pm
from benchmarks.associate import peer, published
from benchmarks.associate.scoring import draw
from benchmarks.common.python_peer import PythonPeer
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import cpu_time
from tests.associate.oracle import problem_of

N_DRAWS = 5


def ours(data, **settings):
    seconds, model = cpu_time(lambda: pm.MultiTaskSCCA("diagnosis", **settings).fit(data.X, data.y))
    return seconds, model.x_weights_, model.y_weights_


def reweighted(data):
    """Run the published iteration on the problem that our default solves."""
    problem = problem_of(pm.MultiTaskSCCA("diagnosis").fit(data.X, data.y), data.X, data.y)
    seconds, (*_, (U, V)) = cpu_time(lambda: list(published.iterate(problem)), repeats=1)
    x_sd, y_sd = (np.array(sd).T for sd in zip(*(t[2:4] for t in problem.tasks), strict=True))
    return seconds, U / x_sd, V / y_sd


def mean_over(draws, fit):
    """Return the mean CPU seconds and held-out correlation."""
    results = [(data, *fit(data)) for data in draws]
    return np.mean([(seconds, data.correlation(u, v)) for data, seconds, u, v in results], axis=0)


def main():
    draws = [draw(seed) for seed in range(N_DRAWS)]
    ours(draws[0])
    results = {
        "parsimo, `n_permutations=0`": mean_over(draws, lambda d: ours(d, n_permutations=0)),
        "parsimo, with its test": mean_over(draws, ours),
        "The published iteration in NumPy": mean_over(draws, reweighted),
    }
    with PythonPeer("cca-zoo") as zoo:
        for name, settings in peer.SETTINGS.items():
            tried = [
                mean_over(
                    draws, lambda d, s=s, n=name: zoo.call(peer.fit_by_group, n, s, *d.arrays)
                )
                for s in settings
            ]
            results[f"cca-zoo `{name}` per group"] = max(tried, key=lambda result: result[1])
    (bare, _), (tested, _) = list(results.values())[:2]
    rows = [[name, t, t / bare, t / tested, r] for name, (t, r) in results.items()]
    header = [
        "600 people, 1,000 SNPs, 100 traits",
        "CPU s",
        "Times ours",
        "Times ours with the test",
    ]
    print(markdown_table([*header, "Held-out correlation"], rows), hardware_line(), sep="\n\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
