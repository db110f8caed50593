"""Simulated training and test sets, and how well given weights recover the truth."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import parsimo as pm
from benchmarks.common.tables import mean_and_error
from tests.associate.oracle import f1


class Draw(NamedTuple):
    """A training set as a plain int8 array, and the cohort whose later rows are held out."""

    X: np.ndarray
    y: pd.DataFrame
    cohort: tuple

    @property
    def arrays(self):
        """X, the traits and the diagnoses, as the peer takes them."""
        return self.X, self.y.iloc[:, :-1].to_numpy(), self.y["diagnosis"].to_numpy(str)

    @property
    def held_out(self):
        return self.cohort.X[len(self.X) :].read(), self.cohort.y[len(self.X) :]

    def correlation(self, x_weights, y_weights):
        """Return the mean over the diagnoses of the held-out correlation within each."""
        X, y = self.held_out
        x_scores, y_scores = X @ x_weights, y.iloc[:, :-1].to_numpy() @ y_weights
        return mean_correlation(x_scores, y_scores, y["diagnosis"].to_numpy(str)).mean()

    def recovery(self, x_weights, y_weights):
        """Return the F1 scores of the SNPs and traits, and the share of others' SNPs picked."""
        true = self.cohort.x_weights
        of_others = true.any(axis=1)[:, None] & (true == 0)
        picked = np.mean(x_weights[of_others] != 0) if of_others.any() else np.nan
        return f1(x_weights, true), f1(y_weights, self.cohort.y_weights), picked


def draw(seed, n=600, p=1000, q=100, n_held_out=1500, **settings):
    cohort = pm.datasets.make_association(n + n_held_out, p, q, random_state=seed, **settings)
    return Draw(cohort.X[:n].read(), cohort.y[:n], cohort)


def mean_correlation(x_scores, y_scores, labels):
    """Return each group's correlation in its own column of the scores; 0 for a constant one."""
    pairs = [
        (x_scores[labels == g, c], y_scores[labels == g, c])
        for c, g in enumerate(np.unique(labels))
    ]
    return np.array([np.corrcoef(a, b)[0, 1] if np.ptp(a) and np.ptp(b) else 0.0 for a, b in pairs])


def with_errors(draws):
    """Write each column's mean over the draws, with its standard error in brackets."""
    return [mean_and_error(column) for column in np.transpose(draws)]
