"""The shared assessment, on the estimators of the other four jobs."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import parsimo as pm
from parsimo.reporting.answer import answer


def study(job):
    """An estimator, and data in which `g0` is what matters."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 12))).add_prefix("g").rename(index="s{}".format)
    signal, noise = 2 * X["g0"].to_numpy(), rng.normal(size=(3, 120))
    arms = np.arange(120) % 2
    model, y = {
        "survival": (
            pm.PartlyLinearAFT(cv=3),
            pm.survival(np.exp(signal + noise[0]), noise[1] < 1),
        ),
        "subgroups": (pm.TreatmentRule(cv=3), pm.trial(signal * (2 * arms - 1) + noise[0], arms)),
        "regress": (pm.ConcaveRegression(solver="heuristic", cv=3), signal + noise[0]),
        "associate": (pm.MultiTaskSCCA(), pd.DataFrame((signal + noise).T, X.index, list("abc"))),
    }[job]
    return model, X, y


JOBS = ["survival", "subgroups", "regress", "associate"]


@pytest.mark.parametrize("job", JOBS)
def test_results_do_not_depend_on_n_jobs(job):
    model, X, y = study(job)
    model.fit(X, y)
    (result, table), (again, table_again) = (
        (pm.evaluate(model, X, y, cv=3, n_jobs=n), pm.stability(model, X, y, n, n_subsamples=4))
        for n in (1, 2)
    )
    assert json.dumps(result.to_dict(), allow_nan=False) == json.dumps(again.to_dict())
    pd.testing.assert_frame_equal(table, table_again, check_exact=True)
    assert result.interval[0] < result.score < result.interval[1]
    assert table["feature"][0] == "g0"


@pytest.mark.parametrize("job", JOBS)
def test_a_searched_pipeline_is_assessed_with_groups(job):
    model, X, y = study(job)
    steps = Pipeline([("scale", StandardScaler()), ("model", model)])
    search = GridSearchCV(steps, {"model__max_features": [3]}, cv=2, error_score="raise")
    groups = np.arange(120) // 2
    result = pm.evaluate(search, X, y, cv=2, groups=groups)
    table = pm.stability(search.fit(X, y), X, y, groups=groups, n_subsamples=2)
    assert result.folds["n_selected"].between(1, 3).all()
    assert table.set_index("feature").loc["g0", "frequency"] == 1
    assert answer(search, result, table) == answer(search.best_estimator_[-1], result, table)
