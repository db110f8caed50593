"""Integrative linear discriminant analysis."""

from parsimo.models.lda.estimator import IntegrativeLDA

__all__ = ["IntegrativeLDA"]
