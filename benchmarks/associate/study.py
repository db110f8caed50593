"""Accuracy of MultiTaskSCCA: recovery, the test's size, optimality, and the mice.

python -m benchmarks.associate.study [recovery peer size ancestry optimality] [--data DIR]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import parsimo as pm
from benchmarks.associate import peer
from benchmarks.associate.scoring import draw, mean_correlation, with_errors
from benchmarks.common.python_peer import PythonPeer
from benchmarks.common.tables import markdown_table
from parsimo.data.genotypes import is_autosome
from tests.associate.oracle import problem_of

MEASURES = ["Held-out correlation", "SNP F1", "Trait F1", "Others' SNPs picked"]
SCENARIOS = {
    "Correlation 0.8": ({}, {}),
    "Correlation 0.8, `cv=5`": ({}, {"cv": 5}),
    "Correlation 0.6": ({"correlation": 0.6}, {}),
    "Diagnoses of 60, 25 and 15%": ({"shares": (60, 25, 15)}, {}),
    "A factor common to all traits": ({"common_factor": 1.0}, {}),
    "A factor common to all traits, `cv=5`": ({"common_factor": 1.0}, {"cv": 5}),
}
MOUSE_TRAITS = [
    *(f"Biochem.{name}" for name in ("HDL", "LDL", "Tot.Cholesterol", "ALP", "Glucose", "Urea")),
    *("Obesity.BMI", "Obesity.EndNormalBW"),
]


def measure(data, x_weights, y_weights):
    return data.correlation(x_weights, y_weights), *data.recovery(x_weights, y_weights)


def recovery(n_draws):
    rows = []
    for name, (simulated, settings) in SCENARIOS.items():
        results = []
        for seed in range(n_draws // 5 if settings else n_draws):
            data = draw(seed, **simulated)
            model = pm.MultiTaskSCCA("diagnosis", n_permutations=0, **settings).fit(data.X, data.y)
            results.append(measure(data, model.x_weights_, model.y_weights_))
        rows.append([name, len(results), *with_errors(results)])
    return markdown_table(["600 people, 1,000 SNPs, 100 traits", "Draws", *MEASURES], rows)


def against_peer(n_draws):
    """The peer gets the best of three settings, as judged on the held-out people."""
    draws, rows = [draw(seed) for seed in range(n_draws // 5)], []
    fits = [pm.MultiTaskSCCA("diagnosis").fit(data.X, data.y) for data in draws]
    ours = [measure(d, fit.x_weights_, fit.y_weights_) for d, fit in zip(draws, fits, strict=True)]
    rows.append(["parsimo", *with_errors(ours)])
    with PythonPeer("cca-zoo") as zoo:
        for name, settings in peer.SETTINGS.items():
            results = [
                [measure(d, *zoo.call(peer.fit_by_group, name, s, *d.arrays)[1:]) for d in draws]
                for s in settings
            ]
            best = int(np.mean(results, axis=1)[:, 0].argmax())
            rows.append([f"cca-zoo `{name}`, {settings[best]}", *with_errors(results[best])])
    return markdown_table([f"{len(draws)} draws", *MEASURES], rows)


def size(n_draws):
    cases = {
        "No association in any diagnosis": ({"correlation": 0}, {}, [0, 1, 2]),
        "None in one diagnosis, 0.8 in the others": ({"correlation": (0.8, 0.8, 0)}, {}, [2]),
        "None, two ancestries, unadjusted": (
            {"correlation": 0, "stratification": 1},
            {},
            [0, 1, 2],
        ),
        "None, two ancestries, `n_ancestry=2`": (
            {"correlation": 0, "stratification": 1},
            {"n_ancestry": 2},
            [0, 1, 2],
        ),
    }
    rows = []
    for name, (simulated, settings, nulls) in cases.items():
        tests = []
        for seed in range(n_draws * (1 if "unadjusted" in name else 12 // len(nulls))):
            data = draw(seed, 450, 1000, 30, 0, **simulated)
            model = pm.MultiTaskSCCA("diagnosis", random_state=seed, **settings)
            tests.append(model.fit(data.X, data.y).test_.iloc[nulls])
        rejected = pd.concat(tests)["p_value"].to_numpy() <= 0.05
        anywhere = np.mean([test["found"].any() for test in tests])
        rows.append([name, len(rejected), *with_errors(rejected[:, None]), f"{anywhere:.3f}"])
    header = ["450 people, 1,000 SNPs, 30 traits", "Tests", "Share with p <= 0.05"]
    return markdown_table([*header, "Fits with a false finding"], rows)


def ancestry(n_draws):
    rows = []
    for n_ancestry in (0, 2):
        results = []
        for seed in range(n_draws // 2):
            data = draw(seed, stratification=1.0, n_held_out=0)
            model = pm.MultiTaskSCCA("diagnosis", n_ancestry=n_ancestry, n_permutations=0)
            model.fit(data.X, data.y)
            results.append(data.recovery(model.x_weights_, model.y_weights_)[:2])
        rows.append([f"`n_ancestry={n_ancestry}`", *with_errors(results)])
    return markdown_table([f"Two ancestries, {n_draws // 2} draws", *MEASURES[1:3]], rows)


def optimality(n_draws):
    rows = []
    for pooling in ("within", "ova"):
        results = []
        for seed in range(n_draws // 10):
            data = draw(seed, 450, 200, 30, 0)
            model = pm.MultiTaskSCCA("diagnosis", pooling=pooling, n_permutations=0)
            problem = problem_of(model.fit(data.X, data.y), data.X, data.y)
            excess = problem.excess(*problem.standardize(model.x_weights_, model.y_weights_))
            results.append([*excess, np.diff(model.objectives_[0]).max()])
        rows.append([pooling, *np.max(results, axis=0)])
    header = ["SNP side above CVXPY", "Trait side above CVXPY", "Largest rise in a step"]
    return markdown_table([f"Worst of {n_draws // 10} draws", *header], rows)


def mice(folder):
    """Within each sex, the i-th cage to appear is in fold i mod 5."""
    y = pm.read_table(folder / "phenotypes.csv").dropna(subset=MOUSE_TRAITS)
    X = pm.read_plink(folder / "genotypes.bed").loc[y.index]
    X = X[:, is_autosome(X.variants["chromosome"])]
    folds = y.groupby("GENDER")["cage"].transform(lambda cages: pd.factorize(cages)[0] % 5)
    calls, traits, sex = X.read(), y[MOUSE_TRAITS].to_numpy(), y["GENDER"].to_numpy(str)
    results = {"parsimo": [], "cca-zoo `PMDCCA`, [0.05, 0.5]": []}
    with PythonPeer("cca-zoo") as zoo:
        for k in range(5):
            test = (folds == k).to_numpy()
            model = pm.MultiTaskSCCA("GENDER", traits=MOUSE_TRAITS, n_permutations=0)
            # A few cages hold both sexes, and our fit is joint: leave out all cage mates.
            apart = ~y["cage"].isin(y["cage"][test]).to_numpy()
            model.fit(X[apart], y[apart])
            training = calls[~test], traits[~test], sex[~test]
            theirs = zoo.call(peer.fit_by_group, "PMDCCA", [0.05, 0.5], *training)[1:]
            fits = (model.x_weights_, model.y_weights_), theirs
            for found, (u, v) in zip(results.values(), fits, strict=True):
                found.append(mean_correlation(calls[test] @ u, traits[test] @ v, sex[test]))
    rows = [[name, *with_errors(found)] for name, found in results.items()]
    return markdown_table(["Held-out correlation", "Females", "Males"], rows)


STUDIES = {
    "recovery": recovery,
    "peer": against_peer,
    "size": size,
    "ancestry": ancestry,
    "optimality": optimality,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="by default all, or with --data the mice alone")
    parser.add_argument("--draws", type=int, default=50)
    parser.add_argument("--data", type=Path, help="the folder that holds hs_mice")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Nothing was selected")
    for study in arguments.studies or (() if arguments.data else STUDIES):
        print(STUDIES[study](arguments.draws), end="\n\n", flush=True)
    if arguments.data:
        print(mice(arguments.data / "hs_mice"))
