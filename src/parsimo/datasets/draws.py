"""Random designs that several simulators share."""

import numpy as np
from scipy.signal import lfilter


def autoregressive(
    rng: np.random.Generator, n_rows: int, n_columns: int, correlation: float
) -> np.ndarray:
    """Draw standard normal columns. Two that lie ``k`` apart correlate ``correlation**k``."""
    shocks = rng.standard_normal((n_rows, n_columns))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1.0], [1.0, -correlation], shocks)
