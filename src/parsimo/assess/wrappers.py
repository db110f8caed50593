"""Estimators inside a pipeline or a search, and subsets of any kind of table."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from parsimo.data.genotypes import Genotypes
from parsimo.data.table import as_frame, as_table
from parsimo.errors import InputError
from parsimo.models.base import SparseModel, in_order_of
from parsimo.tuning.folds import Strata, group_codes, make_folds, restrict_cv
from parsimo.tuning.parallel import parallel_map


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """Return the preprocessing steps, and the model at the heart of pipelines and searches."""
    if _is_pipeline(estimator):
        steps, model = unwrap(estimator[-1])
        before = [step for _, step in estimator.steps[:-1] if step not in (None, "passthrough")]
        return [*before, *steps], model
    if _is_search(estimator):
        if not estimator.refit:
            raise InputError("A search with refit=False leaves no model to assess. Set refit=True.")
        return unwrap(getattr(estimator, "best_estimator_", estimator.estimator))
    return [], estimator


def rewrap(estimator: Any, change: Callable[[Any], Any]) -> Any:
    """Copy a fitted estimator, unfitted, with searches settled and ``change(model)`` inside."""
    if _is_pipeline(estimator):
        name, last = estimator.steps[-1]
        return clone(estimator).set_params(**{name: rewrap(last, change)})
    if _is_search(estimator):
        return rewrap(estimator.best_estimator_, change)
    return change(estimator)


def copy_for_rows(estimator: Any, rows: np.ndarray, n_samples: int) -> Any:
    """Copy the estimator for a subset of the rows, carrying any explicit inner folds over."""
    copy = clone(estimator)
    settings = copy.get_params().items()
    folds = {key: cv for key, cv in settings if key.rpartition("__")[2] == "cv"}
    return copy.set_params(**{key: restrict_cv(cv, rows, n_samples) for key, cv in folds.items()})


def fit_with_groups(estimator: Any, X: Any, y: Any, groups: np.ndarray | None) -> Any:
    """Fit in place, so that the groups reach the folds of every search and of the model."""
    model = unwrap(estimator)[1]
    for search in filter(_is_search, [estimator, *estimator.get_params().values()]):
        cv = 5 if search.cv is None else search.cv
        search.cv = make_folds(cv, len(y), strata=strata_of(model, y), groups=groups).splits
    if groups is None or not has_fit_parameter(model, "groups"):
        return estimator.fit(X, y)
    keyword = _groups_keyword(estimator)
    with config_context(enable_metadata_routing=keyword is None):
        return estimator.fit(X, y, **{keyword or "groups": groups})


def _groups_keyword(estimator: Any) -> str | None:
    """Name the argument of ``fit`` that reaches the model's ``groups``.

    There is none for a search directly around the model, which keeps ``groups`` to itself unless
    metadata are routed. Routing cannot serve throughout, as a pipeline then fails to score a model
    that takes no sample weights.
    """
    if _is_pipeline(estimator):
        name, last = estimator.steps[-1]
        return (keyword := _groups_keyword(last)) and f"{name}__{keyword}"
    if _is_search(estimator):
        keyword = _groups_keyword(estimator.estimator)
        return None if keyword == "groups" else keyword
    return "groups"


def map_fits(
    function: Callable[..., Any],
    tasks: list[Any],
    estimator: Any,
    *shared: Any,
    n_jobs: int | None,
    **options: Any,
) -> list[Any]:
    """Map ``function(task, estimator, *shared)`` in parallel, under scikit-learn's settings."""
    parts = [estimator, *estimator.get_params().values()]
    return parallel_map(
        partial(_configured, get_config(), function),
        tasks,
        estimator,
        *shared,
        n_jobs=jobs_for(unwrap(estimator)[1], n_jobs),
        # Other libraries' solvers may share one random generator between threads.
        thread_safe=all(isinstance(part, SparseModel) for part in parts if hasattr(part, "fit")),
        **options,
    )


def jobs_for(model: Any, n_jobs: int | None) -> int | None:
    """Return the cores that an assessment was given, or else those of its model."""
    return getattr(model, "n_jobs", None) if n_jobs is None else n_jobs


def _configured(config: dict[str, Any], function: Callable[..., Any], *arguments: Any) -> Any:
    with config_context(**config):
        return function(*arguments)


def fit_steps(steps: list[Any], X: Any, y: Any) -> tuple[list[Any], Any]:
    """Return fitted copies of preprocessing steps, and what they make of ``X``."""
    steps = [clone(step) for step in steps]
    for step in steps:
        X = step.fit_transform(X, y)
    return steps, X


def transform(steps: list[Any], X: Any) -> Any:
    """Pass ``X`` through fitted preprocessing steps."""
    for step in steps:
        X = step.transform(X)
    return X


def strata_of(model: Any, y: Any) -> Strata | None:
    """Ask a model what its folds must balance. For another library's classifier, the classes."""
    if hasattr(model, "_strata"):
        return model._strata(y)
    is_classifier = model.__sklearn_tags__().estimator_type == "classifier"
    return Strata.of_classes(y) if is_classifier else None


def take_rows(data: Any, rows: np.ndarray) -> Any:
    """Return these rows of an array or table, in its own type."""
    if data is None:
        return None
    return data.iloc[rows] if isinstance(data, pd.DataFrame | pd.Series) else data[rows]


def take_columns(X: Any, positions: np.ndarray) -> Any:
    """Return these columns of an array or table, in its own type."""
    return X.iloc[:, positions] if isinstance(X, pd.DataFrame) else X[:, positions]


def checked_data(
    estimator: Any, X: Any, y: Any, groups: ArrayLike | None
) -> tuple[Any, Any, np.ndarray | None]:
    """Check the arguments of an assessment, and return the data in forms that `take_rows` takes."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(
            "The first argument must be an estimator, such as parsimo.IntegrativeLDA(), "
            f"not {getattr(estimator, '__name__', type(estimator).__name__)} itself."
        )
    X, y = _indexable(X), _indexable(y)
    if len(X.shape) != 2:
        raise InputError(f"X must be one table of samples by features, but has shape {X.shape}.")
    if y.shape[:1] != X.shape[:1]:
        raise InputError(f"X has {X.shape[0]:,} rows, but y has shape {y.shape}. They must match.")
    if groups is not None:
        groups = np.asarray(in_order_of(X, groups, "groups"))
        group_codes(groups, len(y))
    return X, in_order_of(X, y, "y"), groups


def _indexable(data: Any) -> Any:
    """Turn a list into an array and another library's table into pandas; leave the rest."""
    if isinstance(data, np.ndarray | pd.Series | Genotypes):
        return data
    if isinstance(data, dict) or hasattr(data, "obs_names") or issparse(data):
        as_table(data)  # Refuses these, with the way out.
    frame = as_frame(data)
    if frame is not None:
        return frame
    array = np.asarray(data)
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def _is_search(estimator: Any) -> bool:
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit"))


def _is_pipeline(estimator: Any) -> bool:
    """Importing the class would take a fifth of a helper's start, and no instance precedes it."""
    module = sys.modules.get("sklearn.pipeline")
    return isinstance(estimator, getattr(module, "Pipeline", ()))
