"""Dense products for kernels. Matrices are row-major, and may be wider than the part in use.

Thin products are plain loops, which beat BLAS because they do not repack the matrix. Square ones
go to SciPy's BLAS and LAPACK by symbol name, which, unlike a ctypes pointer, can be cached.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.jit import inner_kernel
from parsimo.engine.pointers import address_of, pointer_to


def _fortran(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    llvmlite.binding.add_symbol(f"parsimo_{name}", address)
    return types.ExternalFunction(f"parsimo_{name}", types.void(*[types.uintp] * n_arguments))


_syrk = _fortran("blas", "dsyrk", 10)
_potrf = _fortran("lapack", "dpotrf", 5)
_LOWER, _PLAIN, _TRANSPOSED = (np.uint8(ord(letter)) for letter in "LNT")


@inner_kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inner_kernel
def add_scaled(weight: float, vector: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] += weight * vector[i]


@inner_kernel
def copy(vector: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = vector[i]


@inner_kernel
def clear(out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0


@inner_kernel
def add_rows(matrix: Floats, weights: Floats, first: int, out: Floats) -> None:
    """Add ``weights @ matrix[:len(weights), first:first + len(out)]``, skipping zero weights."""
    waiting = a = b = c = 0
    for d in range(len(weights)):
        if weights[d] == 0.0:
            continue
        waiting += 1
        if waiting == 4:
            x0, x1, x2, x3 = (
                matrix[a, first:],
                matrix[b, first:],
                matrix[c, first:],
                matrix[d, first:],
            )
            w0, w1, w2, w3 = weights[a], weights[b], weights[c], weights[d]
            for i in range(len(out)):
                out[i] += w0 * x0[i] + w1 * x1[i] + w2 * x2[i] + w3 * x3[i]
            waiting = 0
        a, b, c = b, c, d
    for _ in range(waiting):
        add_scaled(weights[c], matrix[c, first:], out)
        c, b = b, a


@inner_kernel
def dot_rows(matrix: Numbers, rows: Ints, first: int, vector: Numbers, out: Floats) -> None:
    """Add ``matrix[rows, first:first + len(vector)] @ vector`` to ``out``."""
    last = len(rows) - 1
    for t in range(0, last + 1, 4):
        x0, x1 = matrix[rows[t], first:], matrix[rows[min(t + 1, last)], first:]
        x2, x3 = matrix[rows[min(t + 2, last)], first:], matrix[rows[min(t + 3, last)], first:]
        s0 = s1 = s2 = s3 = matrix.dtype.type(0)
        for i in range(len(vector)):
            s0 += x0[i] * vector[i]
            s1 += x1[i] * vector[i]
            s2 += x2[i] * vector[i]
            s3 += x3[i] * vector[i]
        out[t] += s0
        if t + 1 <= last:
            out[t + 1] += s1
        if t + 2 <= last:
            out[t + 2] += s2
        if t + 3 <= last:
            out[t + 3] += s3


@inner_kernel
def cross_rows(few: Numbers, many: Numbers, out: Numbers) -> None:
    """Set ``out[:len(few), :len(many)] = few @ many.T``, reading ``many`` from memory once."""
    last_few, last_many = len(few) - 1, len(many) - 1
    for j0 in range(0, last_many + 1, 4):
        j1, j2, j3 = min(j0 + 1, last_many), min(j0 + 2, last_many), min(j0 + 3, last_many)
        x0, x1, x2, x3 = many[j0], many[j1], many[j2], many[j3]
        for k0 in range(0, last_few + 1, 3):
            k1, k2 = min(k0 + 1, last_few), min(k0 + 2, last_few)
            u, v, w = few[k0], few[k1], few[k2]
            u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = w0 = w1 = w2 = w3 = many.dtype.type(0)
            for i in range(len(x0)):
                u0, v0, w0 = u0 + u[i] * x0[i], v0 + v[i] * x0[i], w0 + w[i] * x0[i]
                u1, v1, w1 = u1 + u[i] * x1[i], v1 + v[i] * x1[i], w1 + w[i] * x1[i]
                u2, v2, w2 = u2 + u[i] * x2[i], v2 + v[i] * x2[i], w2 + w[i] * x2[i]
                u3, v3, w3 = u3 + u[i] * x3[i], v3 + v[i] * x3[i], w3 + w[i] * x3[i]
            u, v, w = out[k0], out[k1], out[k2]
            u[j0], u[j1], u[j2], u[j3] = u0, u1, u2, u3
            v[j0], v[j1], v[j2], v[j3] = v0, v1, v2, v3
            w[j0], w[j1], w[j2], w[j3] = w0, w1, w2, w3


@inner_kernel
def add_gram(matrix: Floats, width: int, of_rows: bool, out: Floats) -> None:
    """Add ``A A'`` (``of_rows``) or ``A'A`` to the upper triangle; ``A = matrix[:, :width]``."""
    size, depth = (len(matrix), width) if of_rows else (width, len(matrix))
    _syrk(
        address_of(_LOWER),  # Fortran sees each matrix transposed.
        address_of(_TRANSPOSED if of_rows else _PLAIN),
        address_of(np.int32(size)),
        address_of(np.int32(depth)),
        address_of(np.float64(1.0)),
        matrix.ctypes.data,
        address_of(np.int32(matrix.shape[1])),
        address_of(np.float64(1.0)),
        out.ctypes.data,
        address_of(np.int32(out.shape[1])),
    )


@inner_kernel
def factorise(matrix: Floats) -> bool:
    """Replace the upper triangle of the leading square by ``R``, with ``R'R = matrix``.

    Returns whether the matrix was positive definite.
    """
    status = address_of(np.int32(0))
    _potrf(
        address_of(_LOWER),
        address_of(np.int32(len(matrix))),
        matrix.ctypes.data,
        address_of(np.int32(matrix.shape[1])),
        status,
    )
    return pointer_to(status, np.int32)[0] == 0
