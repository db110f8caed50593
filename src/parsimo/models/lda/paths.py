"""What is asked of the path engine, and what comes back."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from parsimo.engine.penalties import Penalty
from parsimo.engine.problem import Path


class Setting(NamedTuple):
    """What stays fixed along a path."""

    shrinkage: float
    group_ratio: float


@dataclass(frozen=True)
class Groups:
    """A group number for each column, and a weight for each group's norm."""

    codes: np.ndarray
    weights: np.ndarray

    def take(self, columns: np.ndarray) -> Groups:
        """Keep some columns, and number their groups from zero again."""
        codes, kept = pd.factorize(self.codes[columns])
        return Groups(codes, self.weights[kept])

    def penalty(self, group_ratio: float, ridge: float = 0.0) -> Penalty:
        if group_ratio == 0:
            return Penalty(ridge=ridge)
        norms = group_ratio * self.weights
        return Penalty(l1=1 - group_ratio, ridge=ridge, groups=self.codes, group=norms)

    def alpha_max(self, linear: np.ndarray, group_ratio: float) -> float:
        """Return the least penalty that selects nothing."""
        return self.penalty(group_ratio).alpha_max(linear)


@dataclass(frozen=True)
class Plan:
    """The models to compare: each setting at each penalty.

    Attributes
    ----------
    settings : list of Setting
    ratios : ndarray
        The penalties, as multiples of the least one that selects nothing.
    alpha : float or None
        If given, the only penalty of interest. The path merely leads to it.
    groups : Groups
        Of all the cohort's columns.
    max_features : int or None
    """

    settings: list[Setting]
    ratios: np.ndarray
    alpha: float | None
    groups: Groups
    max_features: int | None

    def grouped_as(self, chosen: Setting) -> Plan:
        """Keep the settings with this one's share on the groups."""
        alike = [each for each in self.settings if each.group_ratio == chosen.group_ratio]
        return replace(self, settings=alike)


@dataclass(frozen=True)
class Trace:
    """The solutions along one path. It may end early, once it has grown very dense.

    Attributes
    ----------
    support : ndarray of shape (s,)
        The columns that are ever in use, as ascending positions in the moments.
    directions : ndarray of shape (n_alphas, s, n_classes - 1)
    alphas : ndarray of shape (n_alphas,)
    """

    support: np.ndarray
    directions: np.ndarray
    alphas: np.ndarray

    @classmethod
    def of(cls, path: Path, rank: int) -> Trace:
        """Make the engine's sparse path dense on the columns that it uses."""
        steps = np.repeat(np.arange(len(path.alphas)), np.diff(path.coefs.indptr))
        columns, responses = np.divmod(path.coefs.indices, rank)
        support, places = np.unique(columns, return_inverse=True)
        directions = np.zeros((len(path.alphas), len(support), rank))
        directions[steps, places, responses] = path.coefs.data
        return cls(support, directions, path.alphas)

    @property
    def sizes(self) -> np.ndarray:
        return self.directions.any(axis=2).sum(axis=1)

    def weightiest(self, count: int) -> np.ndarray:
        """Return the columns with the largest weights in the last solution."""
        norms = np.linalg.norm(self.directions[-1], axis=1)
        return np.sort(self.support[np.argsort(-norms, kind="stable")[:count]])

    def continued(self, panel: np.ndarray, rest: Trace) -> Trace:
        """Replace the last solution by ``rest``, a path on the columns of ``panel`` alone."""
        tail = np.zeros((len(rest.alphas), *self.directions.shape[1:]))
        tail[:, np.searchsorted(self.support, panel[rest.support])] = rest.directions
        directions = np.concatenate([self.directions[:-1], tail])
        used = directions.any(axis=(0, 2))
        return Trace(self.support[used], directions[:, used], np.r_[self.alphas[:-1], rest.alphas])
