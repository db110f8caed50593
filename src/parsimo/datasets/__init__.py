"""Simulated studies whose truth is known."""

from parsimo.datasets.associate import make_association
from parsimo.datasets.classify import load_wisconsin, make_classes
from parsimo.datasets.regress import make_regression
from parsimo.datasets.subgroups import make_trial
from parsimo.datasets.survival import make_survival

__all__ = [
    "load_wisconsin",
    "make_association",
    "make_classes",
    "make_regression",
    "make_survival",
    "make_trial",
]
