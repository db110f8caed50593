"""Variants and traits that go together, diagnosis by diagnosis."""

from parsimo.models.scca.estimator import MultiTaskSCCA

__all__ = ["MultiTaskSCCA"]
