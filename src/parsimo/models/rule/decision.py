"""A fitted rule in the input's units: what is saved, and all that a prediction needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parsimo.data.table import Table
from parsimo.models.rule.design import Scaling
from parsimo.models.rule.linear import LinearRule
from parsimo.models.rule.terms import Terms
from parsimo.storage import storable


@storable("rule-decision")
@dataclass(frozen=True, eq=False)
class Decision:
    """Each arm's score is ``intercepts + terms @ coefs``, and the largest wins.

    Attributes
    ----------
    arms : ndarray of shape (n_arms,)
        In sorted order.
    inputs : ndarray
        The positions of the training columns that the terms need.
    terms : Terms
    coefs : ndarray of shape (n_terms, n_arms)
    intercepts : ndarray of shape (n_arms,)
    means, spreads : ndarray of shape (n_terms,)
        Of the terms in training. A gap stands at the mean.
    """

    arms: np.ndarray
    inputs: np.ndarray
    terms: Terms
    coefs: np.ndarray
    intercepts: np.ndarray
    means: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, rule: LinearRule, terms: Terms, scaling: Scaling, labels: np.ndarray) -> Self:
        order = np.argsort(labels)
        used, inputs = terms.subset(rule.terms)
        means, coefs = rule.centre[rule.terms], rule.coefs[:, order]
        intercepts = rule.intercepts[order] - means @ coefs
        return cls(
            labels[order], inputs, used, coefs, intercepts, means, scaling.spread[rule.terms]
        )

    def scores(self, table: Table) -> np.ndarray:
        """Return rows by arms, for a table of the columns in ``inputs``."""
        if not len(self.inputs):
            return np.tile(self.intercepts, (len(table), 1))
        values = self.terms.design(table).values
        return self.intercepts + np.where(np.isnan(values), self.means, values) @ self.coefs

    def importances(self) -> np.ndarray:
        """Sum, for each input, how far a standard deviation of each of its terms moves the arms."""
        movement = np.ptp(self.coefs, axis=1) * self.spreads
        return np.bincount(self.terms.inputs.ravel(), movement.repeat(2) / 2, len(self.inputs))

    def ranking(self) -> np.ndarray:
        """Order the encoder's inputs, the most important first."""
        return np.argsort(-self.importances(), kind="stable")
