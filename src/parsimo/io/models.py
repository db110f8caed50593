"""Opening saved models."""

import os
from importlib import import_module
from typing import Any

from parsimo.storage.archive import load_model

_PACKAGES = {
    "ConcaveRegression": "concave",
    "IntegrativeLDA": "lda",
    "MultiTaskSCCA": "scca",
    "PartlyLinearAFT": "aft",
    "TreatmentRule": "rule",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that ``save`` or a command wrote.

    The file holds only JSON and arrays, so opening it runs no code from it.

    Parameters
    ----------
    path : str or path
        The model file, by convention ``*.parsimo``.

    Returns
    -------
    estimator
        The fitted estimator, ready to predict.

    Raises
    ------
    InputError
        If the file is not a model, is damaged, is of a later format or would not fit in memory.
    """
    return load_model(path, _estimator_class)


def _estimator_class(name: str) -> type:
    return getattr(import_module(f"parsimo.models.{_PACKAGES[name]}"), name)
