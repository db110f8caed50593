"""Turning a window's coefficients into rows of a sparse matrix, in the units of X."""

from typing import NamedTuple

from parsimo.engine.arrays import Floats, Ints, Records
from parsimo.engine.jit import kernel
from parsimo.engine.state import Window


class Batch(NamedTuple):
    figures: Floats  # Per step: alpha, violation, gap and the intercept's shift from centring.
    own: Floats
    counts: Ints
    places: Ints
    values: Floats


@kernel
def export(
    window: Window, steps: Ints, slots: Records, order: Ints, width: int, batch: Batch
) -> int:
    """Write the non-zero coefficients of each step, in ``order``, and return their number."""
    count = 0
    for t in range(len(steps)):
        step, before, shift = steps[t], count, 0.0
        coef = window.coefs[step]
        for j in range(batch.own.shape[1]):
            batch.own[t, j] = coef[j]
            shift += coef[j] * slots[j].centre
        for j in order:
            for k in range(width):
                if coef[j * width + k] != 0.0:
                    batch.places[count] = slots[j].column * width + k
                    batch.values[count] = coef[j * width + k] / slots[j].scale
                    shift += batch.values[count] * slots[j].centre
                    count += 1
        figures, gap = batch.figures[t], window.gaps[step]
        figures[0], figures[1], figures[3] = window.alphas[step], window.kkt[step], shift
        figures[2] = gap if gap >= 0.0 else window.kkt[step]
        batch.counts[t] = count - before
    return count
