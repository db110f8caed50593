"""How a caller states a penalty, and its layout in blocks for the solver."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from parsimo.engine.arrays import Floats, Numbers
from parsimo.engine.concave import DEFAULT_GAMMA, LINEAR_END
from parsimo.engine.jit import kernel
from parsimo.engine.prox import dual_norm
from parsimo.engine.state import Layout
from parsimo.errors import InputError

LONGEST_CHAIN = 2000  # A chain enters the solver whole, and its dual norm is quadratic in length.


@dataclass(frozen=True, eq=False)
class Penalty:
    """A sum of sparsity terms, each with its own weights::

        alpha * (sum_j l1_j |b_j| + sum_j l2_j b_j**2 / 2
                 + sum_g group_g |b_g|_2 + sum_g fuse_g sum_k |b_gk - b_g(k-1)|)
        + sum_j ridge_j b_j**2 / 2

    Parameters
    ----------
    l1, l2, ridge : float or array of shape (n_features,)
        A column outside any group is unpenalised at ``l1 = 0``; ``l1 = inf`` leaves a column out.
    groups : integer array of shape (n_features,), optional
        Each column's group, from 0 up. A chain follows the order of the columns.
    group, fuse : float or array of shape (n_groups,)
        A group has a norm or a fusion, not both.
    concave : {"mcp", "scad"}, optional
        Puts that penalty, with concavity ``gamma``, in place of ``alpha * l1_j * |b_j|``.
    """

    l1: ArrayLike = 1.0
    l2: ArrayLike = 0.0
    ridge: ArrayLike = 0.0
    groups: ArrayLike | None = None
    group: ArrayLike = 0.0
    fuse: ArrayLike = 0.0
    concave: str | None = None
    gamma: float | None = None

    def concavity(self) -> tuple[float, float]:
        """Return gamma (0 for a convex penalty) and where the linear piece ends."""
        if self.concave is None:
            return 0.0, 0.0
        gamma = DEFAULT_GAMMA[self.concave] if self.gamma is None else float(self.gamma)
        linear_end = LINEAR_END[self.concave]
        if not linear_end + 1 < gamma < np.inf:
            raise InputError(f"gamma must exceed {linear_end + 1:g} for {self.concave}: {gamma:g}.")
        return gamma, linear_end

    def alpha_max(self, gradient: Floats) -> float:
        """Return the least alpha that keeps all columns at zero, for a (p,) or (p, K) gradient."""
        layout = self.lay_out(len(gradient))
        ordered = np.asarray(gradient, np.float64)[layout.order].ravel()
        return _largest_dual_norm(layout, layout.l1[layout.order], ordered)

    def lay_out(self, p: int) -> Layout:
        """Arrange ``p`` columns in blocks."""
        l1, l2, ridge = (np.full(p, value, np.float64) for value in (self.l1, self.l2, self.ridge))
        if self.groups is None or p == 0 or not (np.any(self.group) or np.any(self.fuse)):
            return Layout(np.arange(p), np.arange(p + 1), l1, l2, ridge, np.zeros(p), np.zeros(p))
        labels = np.asarray(self.groups, dtype=np.int64)
        sizes = np.bincount(labels, minlength=max(np.size(self.group), np.size(self.fuse)))
        group, fuse = (np.full(len(sizes), v, np.float64)[labels] for v in (self.group, self.fuse))
        alone = (sizes[labels] == 1) | (group + fuse == 0)
        l1[alone] += group[alone]
        group[alone] = fuse[alone] = 0.0
        if alone.all():
            return Layout(np.arange(p), np.arange(p + 1), l1, l2, ridge, group, fuse)
        labels = np.where(alone, len(sizes) + np.arange(p), labels)
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1, append=-1))
        heads = order[starts[:-1]]
        layout = Layout(order, starts, l1, l2, ridge, group[heads], fuse[heads])
        self._check_blocks(layout)
        return layout

    def _check_blocks(self, layout: Layout) -> None:
        def varies(per_column: Floats) -> Numbers:
            values, firsts = per_column[layout.order], layout.starts[:-1]
            return np.maximum.reduceat(values, firsts) != np.minimum.reduceat(values, firsts)

        if self.concave is not None:
            raise InputError(f"The {self.concave} penalty does not take groups.")
        if any(np.ndim(v) and varies(np.asarray(v)).any() for v in (self.l2, self.ridge)):
            raise InputError("The columns of a group must share one ridge weight.")
        chains = layout.fuse > 0
        if not chains.any():
            return
        if layout.group[chains].any():
            raise InputError("A group takes a norm or a fusion, not both.")
        l1 = layout.l1[layout.order[layout.starts[:-1]]][chains]
        if varies(layout.l1)[chains].any() or not np.all((l1 > 0) & np.isfinite(l1)):
            raise InputError("The columns of a fused chain must share one positive lasso weight.")
        if (longest := np.diff(layout.starts)[chains].max()) > LONGEST_CHAIN:
            raise InputError(
                f"A fused chain has {longest:,} columns and the limit is {LONGEST_CHAIN:,}. "
                "Split it into shorter chains with `groups`."
            )


@kernel
def _largest_dual_norm(layout: Layout, l1: Floats, gradient: Floats) -> float:
    largest, width = 0.0, len(gradient) // len(l1)
    for block in range(len(layout.group)):
        first, last = layout.starts[block], layout.starts[block + 1]
        values, group = gradient[first * width : last * width], layout.group[block]
        largest = max(largest, dual_norm(values, l1[first:last], group, layout.fuse[block]))
    return largest
