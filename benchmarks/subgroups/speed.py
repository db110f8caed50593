"""CPU time and error against econml's DRPolicyForest, and growth with the size of the study.

python -m benchmarks.subgroups.speed [peer] [growth]
"""

import argparse
import warnings
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common.python_peer import PythonPeer
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import cpu_time, peak_bytes
from benchmarks.subgroups.peer import fit_forest
from parsimo import TreatmentRule
from parsimo.datasets.subgroups import SimulatedTrial, make_trial


def as_numbers(X: pd.DataFrame) -> np.ndarray:
    """Code ordinal covariates by rank and nominal ones by indicators, as suits a forest."""
    ranks = {name: X[name].cat.codes for name in "abcde"}
    return pd.get_dummies(X.assign(**ranks)).to_numpy(float)


def by_rule(study: SimulatedTrial, X: pd.DataFrame, **settings: Any) -> tuple[float, np.ndarray]:
    """Return the fit's CPU seconds, and the arms that it gives to new people."""
    seconds, rule = cpu_time(partial(TreatmentRule(**settings).fit, study.X, study.y), 1)
    return seconds, rule.predict(X)


def by_forest(
    econml: PythonPeer, quick: bool, study: SimulatedTrial, X: pd.DataFrame
) -> tuple[float, np.ndarray]:
    training = as_numbers(study.X), study.y["treatment"] == "treated", study.y["outcome"]
    seconds, is_treated = econml.call(fit_forest, *training, as_numbers(X), quick)
    return seconds, np.where(is_treated, "treated", "control")


def peer_table() -> str:
    new, rows = make_trial(20_000, random_state=0), []
    with PythonPeer("econml") as econml:
        methods = {
            "TreatmentRule": by_rule,
            "TreatmentRule, no intervals (as the forest)": partial(by_rule, intervals=False),
            "DRPolicyForest": partial(by_forest, econml, False),
            "DRPolicyForest, linear working models": partial(by_forest, econml, True),
        }
        for method in methods.values():
            method(make_trial(200), new.X)
        for (n, runs), (name, method) in product([(500, 5), (50_000, 1)], methods.items()):
            results = [method(make_trial(n, random_state=k + 1), new.X) for k in range(runs)]
            figures = [(seconds, new.error(arms)) for seconds, arms in results]
            rows.append([f"{n:,}", name, *np.mean(figures, axis=0).tolist()])
    return markdown_table(["n", "Method", "CPU seconds", "Given the worse arm"], rows)


def growth_table() -> str:
    rows = []
    for model, n, p in [
        *(("continuous", n, p) for n, p in ((2000, 50), (20_000, 50), (200_000, 50))),
        *(("continuous", 2000, p) for p in (500, 5000)),
        *(("survival_e", n, 50) for n in (2000, 20_000)),
    ]:
        study = make_trial(n, model, n_noise=p - 11 - (model == "continuous"))
        X = as_numbers(study.X)[:, :p].copy()
        fit = partial(TreatmentRule().fit, X, study.y)
        TreatmentRule().fit(X[:300, :20], study.y[:300])
        seconds, _ = cpu_time(fit, 1)
        peak = peak_bytes(partial(TreatmentRule(intervals=False).fit, X, study.y))
        rows.append([model, f"{n:,} x {p:,}", seconds, X.nbytes / 1e6, peak / 1e6])
    return markdown_table(["Model", "Size", "CPU seconds", "Input, MB", "Further memory, MB"], rows)


def main() -> None:
    tables = {"peer": peer_table, "growth": growth_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="peer (the default) or growth")
    warnings.simplefilter("ignore")
    for name in parser.parse_args().tables or ["peer"]:
        print(tables[name](), end="\n\n", flush=True)
    print(hardware_line())


if __name__ == "__main__":
    main()
