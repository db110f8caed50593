"""A linear rule: a score for each arm, of which the largest wins."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parsimo.models.rule.design import Design


@dataclass(frozen=True)
class LinearRule:
    """Each arm's score is ``intercepts + (x[terms] - centre[terms]) @ coefs``.

    A gap stands at the centre. ``alpha`` is the penalty that gave the rule.
    """

    intercepts: np.ndarray
    terms: np.ndarray
    coefs: np.ndarray
    centre: np.ndarray
    alpha: float

    @classmethod
    def of(
        cls, intercepts: np.ndarray, coefs: np.ndarray, centre: np.ndarray, alpha: float
    ) -> Self:
        """Keep the rows of ``coefs`` that are not zero."""
        terms = np.flatnonzero(coefs.any(axis=1))
        return cls(intercepts, terms, coefs[terms], centre, alpha)

    @classmethod
    def constant(cls, intercepts: np.ndarray, centre: np.ndarray, alpha: float) -> Self:
        return cls.of(intercepts, np.zeros((0, len(intercepts))), centre, alpha)

    def recommend(self, design: Design) -> np.ndarray:
        return (self.intercepts + design.times(self.centre, self.terms, self.coefs)).argmax(axis=1)
