"""Simulated design matrices, column-major and not yet standardised."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri


def correlated(rng: Generator, n: int, p: int) -> np.ndarray:
    """One factor with 30% of the variance, plus an AR(1) sequence with correlation 0.9."""
    X = _autoregressive(rng, n, p, 0.9)
    X *= np.sqrt(0.7)
    X += np.sqrt(0.3) * rng.standard_normal((n, 1))
    return X


def independent(rng: Generator, n: int, p: int) -> np.ndarray:
    """Independent standard normal columns."""
    return rng.standard_normal((p, n)).T


def genotypes(rng: Generator, n: int, p: int) -> np.ndarray:
    """Allele counts of two haplotypes in linkage disequilibrium, at frequencies of 5% to 50%."""
    thresholds = ndtri(rng.uniform(0.05, 0.5, p))
    first, second = (_autoregressive(rng, n, p, 0.95) < thresholds for _ in range(2))
    return first.astype(np.float64) + second


def heavy_blocks(rng: Generator, n: int, p: int) -> np.ndarray:
    """Student's t with 3 degrees of freedom, in blocks of 50 columns with correlation 0.7."""
    shared = np.repeat(rng.standard_t(3, (p // 50, n)), 50, axis=0)
    return (np.sqrt(0.7) * shared + np.sqrt(0.3) * rng.standard_t(3, (p, n))).T


def _autoregressive(rng: Generator, n: int, p: int, correlation: float) -> np.ndarray:
    columns = rng.standard_normal((p, n))
    columns[1:] *= np.sqrt(1 - correlation**2)
    for j in range(1, p):
        columns[j] += correlation * columns[j - 1]
    return columns.T
