"""Solving with, and deleting from, an upper triangular factor ``R`` of ``R'R``.

``upper`` is the rows in use; it may be wider than it is long.
"""

import math

from parsimo.engine.arrays import Floats
from parsimo.engine.dense import add_scaled, copy, dot
from parsimo.engine.jit import inner_kernel


@inner_kernel
def solve_forward(upper: Floats, sides: Floats) -> None:
    """Replace each row ``z`` of ``sides`` by the solution of ``R'x = z``."""
    size = len(upper)
    whole = size - size % 4
    for i in range(0, whole, 4):
        r0, r1, r2, r3 = upper[i, i:], upper[i + 1, i:], upper[i + 2, i:], upper[i + 3, i:]
        d0, d1, d2, d3 = 1.0 / r0[0], 1.0 / r1[1], 1.0 / r2[2], 1.0 / r3[3]
        t0, t1, t2, t3 = r0[4:], r1[4:], r2[4:], r3[4:]
        for side in range(len(sides)):
            z = sides[side, i:size]
            x0 = z[0] * d0
            x1 = (z[1] - x0 * r0[1]) * d1
            x2 = (z[2] - x0 * r0[2] - x1 * r1[2]) * d2
            x3 = (z[3] - x0 * r0[3] - x1 * r1[3] - x2 * r2[3]) * d3
            z[0], z[1], z[2], z[3] = x0, x1, x2, x3
            z = z[4:]
            for j in range(len(z)):
                z[j] -= x0 * t0[j] + x1 * t1[j] + x2 * t2[j] + x3 * t3[j]
    for i in range(whole, size):
        for side in range(len(sides)):
            sides[side, i] /= upper[i, i]
            add_scaled(-sides[side, i], upper[i, i + 1 :], sides[side, i + 1 : size])


@inner_kernel
def solve_backward(upper: Floats, side: Floats, out: Floats) -> None:
    """Solve ``R out = side``."""
    size = len(upper)
    whole = size - size % 4
    for i in range(size - 1, whole - 1, -1):
        out[i] = (side[i] - dot(out[i + 1 : size], upper[i, i + 1 :])) / upper[i, i]
    for i in range(whole - 4, -1, -4):
        r0, r1, r2, r3 = upper[i, i:], upper[i + 1, i:], upper[i + 2, i:], upper[i + 3, i:]
        t0, t1, t2, t3 = r0[4:], r1[4:], r2[4:], r3[4:]
        known = out[i + 4 : size]
        s0 = s1 = s2 = s3 = 0.0
        for j in range(len(known)):
            s0 += t0[j] * known[j]
            s1 += t1[j] * known[j]
            s2 += t2[j] * known[j]
            s3 += t3[j] * known[j]
        z, x = side[i:], out[i:]
        x[3] = (z[3] - s3) / r3[3]
        x[2] = (z[2] - s2 - r2[3] * x[3]) / r2[2]
        x[1] = (z[1] - s1 - r1[3] * x[3] - r1[2] * x[2]) / r1[1]
        x[0] = (z[0] - s0 - r0[3] * x[3] - r0[2] * x[2] - r0[1] * x[1]) / r0[0]


@inner_kernel
def delete_column(upper: Floats, position: int, solved: Floats, spare: Floats) -> None:
    """Remove one column by Givens rotations, and keep ``solved``, a forward solution, in step."""
    size = len(upper) - 1
    for i in range(position):
        row = upper[i, position : size + 1]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    copy(upper[position, position + 1 :], spare[position:size])
    carried = solved[position]
    for i in range(position, size):
        above, below, rest = upper[i, i:size], upper[i + 1, i + 1 :], spare[i:]
        length = math.sqrt(rest[0] ** 2 + below[0] ** 2)
        cosine, sine = rest[0] / length, below[0] / length
        for j in range(len(above)):
            x, z = rest[j], below[j]
            above[j] = cosine * x + sine * z
            rest[j] = cosine * z - sine * x
        solved[i] = cosine * carried + sine * solved[i + 1]
        carried = cosine * solved[i + 1] - sine * carried
