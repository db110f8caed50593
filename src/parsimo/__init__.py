"""Sparse models for biomedical cohorts, with an honest account of how far each answer holds."""

from importlib import import_module
from typing import Any

from parsimo._version import __version__ as __version__

# Names load on first use: scikit-learn alone takes over a second to import.
_HOMES = {
    "ConcaveRegression": "models.concave",
    "Genotypes": "data.genotypes",
    "InputError": "errors",
    "IntegrativeLDA": "models.lda",
    "MultiTaskSCCA": "models.scca",
    "ParsimoWarning": "errors",
    "PartlyLinearAFT": "models.aft",
    "TreatmentRule": "models.rule",
    "cv_path": "tuning.cv_path",
    "evaluate": "assess.evaluation",
    "fit_path": "engine.fit_path",
    "join_blocks": "data.blocks",
    "load": "io.models",
    "minimize_concave": "engine.exact.minimize",
    "read_plink": "io.plink",
    "read_table": "io.tables",
    "report": "reporting.page",
    "stability": "assess.selection",
    "survival": "data.outcomes",
    "trial": "data.outcomes",
}
_SUBPACKAGES = ("datasets", "plot")

__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"parsimo.{name}")
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"parsimo.{_HOMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'parsimo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
