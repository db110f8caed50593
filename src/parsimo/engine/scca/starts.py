"""Starting weights, from one pass that screens every feature against every trait.

The problem is not convex, and the start matters more than the penalty. Each start thresholds the
feature-trait correlations, keeps the strongest features and takes their leading singular vector.
The second first flattens the traits' dominant factors, which would otherwise drown the signal.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.jit import kernel
from parsimo.engine.scca.columns import Columns, chunks, read_block, standardize
from parsimo.engine.scca.tasks import Task

_KEPT = 50
_SAME_DIRECTION = 0.98
_LARGEST_EIGENVALUE = 3.0
_NEGLIGIBLE = 0.1  # Of the largest weight. The optimality check brings back any that matter.


class SparseWeights(NamedTuple):
    """Weights of all tasks on a few features."""

    features: Ints  # Sorted
    values: Floats  # (tasks, features)

    def on(self, features: Ints) -> Floats:
        """Return the weights of other sorted features, with zeros for new ones."""
        values = np.zeros((len(self.values), len(features)))
        shared = self.holds(features)
        values[:, shared] = self.values[:, self.features.searchsorted(features[shared])]
        return values

    def holds(self, features: Ints) -> NDArray[np.bool_]:
        """Tell which of some features are among these."""
        return self.features.searchsorted(features, "right") > self.features.searchsorted(features)

    def support(self) -> SparseWeights:
        """Return the weights without the features that no task uses."""
        used = self.values.any(axis=0)
        return SparseWeights(self.features[used], self.values.compress(used, axis=1))


def stack_tasks(parts: list[SparseWeights]) -> SparseWeights:
    """Join the weights of single tasks."""
    features = np.unique(np.concatenate([part.features for part in parts]))
    return SparseWeights(features, np.vstack([part.on(features) for part in parts]))


class Survey(NamedTuple):
    """What the screening pass found."""

    starts: list[SparseWeights]
    constant: Ints  # Features that vary in no task
    gaps: int  # Summed over the tasks


def survey(X: Columns, tasks: list[Task]) -> Survey:
    """Screen all features, and return the starting weights on X."""
    screens = [_Screen(task) for task in tasks]
    strengths = np.zeros((len(tasks), 2, X.shape[1]), np.float32)
    varies, gaps = np.zeros(X.shape[1], bool), 0
    for start, block in chunks(X):
        span = slice(start, start + len(block))
        for task, screen, strength in zip(tasks, screens, strengths, strict=True):
            standard = standardize(block, task.rows, task.roots, np.float32)
            for view, correlations in enumerate(screen.correlations(standard.values)):
                _excess_squares(correlations, screen.threshold, strength[view, span])
            varies[span] |= standard.scales > 0
            gaps += standard.gaps
    starts = [
        stack_tasks(
            [
                _leading_weights(X, task, screen, view, strength[view])
                for task, screen, strength in zip(tasks, screens, strengths, strict=True)
            ]
        )
        for view in range(2 if any(screen.flattens for screen in screens) else 1)
    ]
    if _alike(starts[0], starts[-1]):
        starts = starts[:1]
    return Survey(starts, np.flatnonzero(~varies), gaps)


def _alike(first: SparseWeights, second: SparseWeights) -> bool:
    """Tell whether two starts point the same way in every task, and so lead to one solution."""
    products = np.abs(np.sum(first.values * second.on(first.features), axis=1))
    sizes = np.linalg.norm(first.values, axis=1) * np.linalg.norm(second.values, axis=1)
    return bool(np.all(products >= _SAME_DIRECTION * sizes))


class _Screen:
    """Correlates features with a task's traits, as they are and flattened."""

    def __init__(self, task: Task) -> None:
        traits = task.adjust(task.traits).astype(np.float32)
        sizes, axes = _dominant_axes(traits)
        self.threshold = np.float32(2 / np.sqrt(task.effective_size))
        self.flattens = len(sizes) > 0
        self._traits, self._axes = np.ascontiguousarray(traits.T), axes
        self._removal = np.ascontiguousarray((axes * (1 - np.sqrt(_LARGEST_EIGENVALUE / sizes))).T)
        left = np.sum(traits**2, axis=1) - axes**2 @ (sizes - _LARGEST_EIGENVALUE)
        self._rescale = 1 / np.sqrt(np.maximum(left, 1e-4))

    def correlations(self, features: Numbers) -> tuple[Numbers, Numbers]:
        plain = features @ self._traits
        flattened = (plain @ self._axes) @ self._removal  # Of low rank: far cheaper than anew.
        np.subtract(plain, flattened, out=flattened)
        flattened *= self._rescale
        return plain, flattened


def _dominant_axes(traits: Numbers) -> tuple[Numbers, Numbers]:
    """Return the large eigenvalues of the traits' correlation matrix, and their vectors."""
    wide = traits.shape[0] > traits.shape[1]
    sizes, axes = np.linalg.eigh(traits.T @ traits if wide else traits @ traits.T)
    large = sizes > _LARGEST_EIGENVALUE
    sizes, axes = sizes[large], axes[:, large]
    return sizes, np.ascontiguousarray(traits @ axes / np.sqrt(sizes) if wide else axes)


@kernel
def _excess_squares(correlations: Numbers, threshold: np.float32, out: Numbers) -> None:
    """Sum each row's squares after soft-thresholding; a trace of the rest breaks ties at zero."""
    for j in range(len(correlations)):
        line, total = correlations[j], np.float32(0.0)
        for k in range(len(line)):
            excess = max(abs(line[k]) - threshold, np.float32(1e-3) * abs(line[k]))
            total += excess * excess
        out[j] = total


def _leading_weights(
    X: Columns, task: Task, screen: _Screen, view: int, strength: Numbers
) -> SparseWeights:
    kept = np.sort(np.argpartition(-strength, min(_KEPT, len(strength) - 1))[:_KEPT])
    features = task.features(read_block(X, kept))
    correlations = screen.correlations(features.astype(np.float32))[view].astype(np.float64)
    excess = correlations - np.clip(correlations, -screen.threshold, screen.threshold)
    block = excess if excess.any() else correlations
    weights = _leading_vector(block @ block.T)
    large = np.abs(weights) > _NEGLIGIBLE * np.abs(weights).max()
    spread = float(np.linalg.norm(weights[large] @ features[large]))
    return SparseWeights(kept[large], weights[None, large] / max(spread, 1e-6))


def _leading_vector(gram: Floats) -> Floats:
    """Return a multiple of the leading eigenvector, by repeated squaring."""
    for _ in range(8):
        gram = gram / max(gram.trace(), 1e-300)
        gram = gram @ gram
    return gram[gram.diagonal().argmax()]
