"""The partly linear accelerated failure time model."""

from parsimo.models.aft.estimator import PartlyLinearAFT

__all__ = ["PartlyLinearAFT"]
