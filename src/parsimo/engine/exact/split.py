"""The arrays that the branch-and-bound kernels pass around."""

from typing import NamedTuple

import numpy as np


class Split(NamedTuple):
    """The objective as ``constant + |target - A b|**2 / 2 + sum P(|b_j|) + d_j b_j**2 / 2``."""

    columns: np.ndarray  # Row j is A_j.
    lengths: np.ndarray  # A_j is zero after so many entries.
    norms: np.ndarray  # |A_j|**2
    target: np.ndarray
    moved: np.ndarray  # d_j, the curvature moved from the loss to the penalty.
    constant: float


class Node(NamedTuple):
    """Intervals for the coefficients' magnitudes, and the relaxed solution on them."""

    low: np.ndarray
    high: np.ndarray
    coef: np.ndarray


class Scratch(NamedTuple):
    """Buffers that every node reuses."""

    residual: np.ndarray
    force: np.ndarray  # |A_j'r|
    gain: np.ndarray  # The conjugate at that force.
    active: np.ndarray
    chords: np.ndarray  # (p, 3): start, end and slope; current for the active columns only.
    pieces: np.ndarray  # (6, p) and the next, for conjugate gradients.
    image: np.ndarray

    @classmethod
    def like(cls, split: Split) -> Scratch:
        """Allocate the buffers for a problem."""
        size, rows = split.columns.shape
        return cls(
            residual=np.empty(rows),
            force=np.empty(size),
            gain=np.empty(size),
            active=np.empty(size, np.int64),
            chords=np.zeros((size, 3)),
            pieces=np.empty((6, size)),
            image=np.empty(rows),
        )
