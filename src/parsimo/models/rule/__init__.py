"""A short rule for which treatment to give to whom."""

from parsimo.models.rule.estimator import TreatmentRule

__all__ = ["TreatmentRule"]
