"""How far the points that could beat a known one can reach: the source of every big-M value."""

from dataclasses import dataclass

import numpy as np

from parsimo.engine.exact.highs import LinearProbe
from parsimo.engine.exact.program import Polyhedron, Program
from parsimo.errors import InputError

_PADDING = 1e-3  # Far above the tolerance of the linear programs.


def require_feasible(region: Polyhedron) -> None:
    """Refuse constraints that contradict each other."""
    if LinearProbe(region).lowest(np.zeros(len(region.low))) is None:
        raise InputError("No point satisfies all the constraints. Check their signs and bounds.")


def require_minimum(program: Program) -> None:
    """Refuse a problem that has no feasible point, or no lowest one."""
    region, squares = program.region, program.squares
    require_feasible(region)
    if not squares.tilt.any():
        return
    # The penalty is bounded, so it cannot stop a descent along a ray on which the loss is linear.
    row_low, row_high, low, high = (np.where(np.isinf(side), side, 0.0) for side in region[1:])
    rays = Polyhedron(region.matrix, row_low, row_high, low.clip(min=-1), high.clip(max=1))
    flat = np.zeros(len(squares.factor))
    tilt = squares.tilt / np.abs(squares.tilt).max()
    ray = LinearProbe(rays.with_rows(squares.factor, flat, flat)).lowest(tilt)
    if ray is not None and tilt @ ray < -1e-6:
        raise InputError(
            "The objective has no minimum: it falls without limit along a direction that Q does "
            "not curve and no constraint blocks. Add bounds."
        )


def least_loss(program: Program, region: Polyhedron) -> float:
    """Return a value that the convex part cannot fall below in a region."""
    tilt, constant = program.squares.tilt, program.squares.constant
    if not tilt.any():
        return constant
    lowest = LinearProbe(region).lowest(tilt / np.abs(tilt).max())
    return -np.inf if lowest is None else constant + float(tilt @ lowest)


@dataclass(frozen=True)
class Extent:
    """A polyhedron that holds every point of a region whose loss is at most some value."""

    probe: LinearProbe
    size: int
    floor: float

    @classmethod
    def below(cls, value: float, program: Program, region: Polyhedron) -> Extent:
        """Enclose the points of a region with a loss up to ``value``."""
        factor, target, tilt, constant = program.squares
        size, floor = len(tilt), least_loss(program, region)
        room = max(value - floor, 0.0) * (1 + _PADDING) + _PADDING
        radius = np.sqrt(2 * room)
        region = region.with_rows(factor, target - radius, target + radius)
        if tilt.any() and np.isfinite(floor):
            region = region.with_rows(tilt[None], -np.inf, floor + room - constant)
        if len(factor) == size:  # An ellipsoid, which is narrower than the slabs around it.
            inverse = np.linalg.inv(factor)
            centre, reach = inverse @ target, radius * np.linalg.norm(inverse, axis=1)
            low, high = np.fmax(region.low, centre - reach), np.fmin(region.high, centre + reach)
            region = region._replace(low=low, high=high)
        return cls(LinearProbe(region), size, floor)

    def reach(self, which: np.ndarray) -> np.ndarray:
        """Return a bound on the magnitude of each of some variables, infinite if there is none."""
        largest = np.zeros(len(which))
        for place, j in enumerate(which):
            for sign in (1.0, -1.0):
                point = self.probe.lowest(sign * (np.arange(self.size) == j))
                largest[place] = max(largest[place], np.inf if point is None else abs(point[j]))
        return largest * (1 + _PADDING)
