"""CPU time and error against econml's DRPolicyForest, and growth with the size of the study.

python -m benchmarks.subgroups.speed [peer] [growth]     (needs `pip install econml`)
"""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import cpu_time, peak_bytes
from parsimo import TreatmentRule
from parsimo.datasets.subgroups import SimulatedTrial, make_trial


def as_numbers(X: pd.DataFrame) -> np.ndarray:
    """Code ordinal covariates by rank and nominal ones by indicators, as suits a forest."""
    ranks = {name: X[name].cat.codes for name in "abcde"}
    return pd.get_dummies(X.assign(**ranks)).to_numpy(float)


def fit_rule(study: SimulatedTrial, **settings: Any) -> TreatmentRule:
    return TreatmentRule(**settings).fit(study.X, study.y)


def fit_forest(study: SimulatedTrial, quick: bool) -> Any:
    """Fit with econml's defaults or, if ``quick``, with linear working models in their place."""
    from econml.policy import DRPolicyForest
    from sklearn.linear_model import LogisticRegression, Ridge

    models = (
        {"model_regression": Ridge(), "model_propensity": LogisticRegression()} if quick else {}
    )
    forest = DRPolicyForest(n_jobs=1, random_state=0, **models)
    return forest.fit(study.y["outcome"], study.y["treatment"] == "treated", X=as_numbers(study.X))


def peer_table() -> str:
    new, rows = make_trial(20_000, random_state=0), []
    methods = {
        "TreatmentRule": fit_rule,
        "TreatmentRule, no intervals (as the forest)": partial(fit_rule, intervals=False),
        "DRPolicyForest": partial(fit_forest, quick=False),
        "DRPolicyForest, linear working models": partial(fit_forest, quick=True),
    }
    for method in methods.values():
        method(make_trial(200))
    for n, runs in ((500, 5), (50_000, 1)):
        for name, method in methods.items():
            results = []
            for seed in range(1, runs + 1):
                seconds, model = cpu_time(partial(method, make_trial(n, random_state=seed)), 1)
                if isinstance(model, TreatmentRule):
                    arms = model.predict(new.X)
                else:
                    arms = np.where(model.predict(as_numbers(new.X)), "treated", "control")
                results.append((seconds, new.error(arms)))
            rows.append([f"{n:,}", name, *np.mean(results, axis=0).tolist()])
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
