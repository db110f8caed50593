"""cca-zoo's sparse CCA, fitted to each group by itself. Runs in cca-zoo's environment."""

import warnings

import numpy as np

from benchmarks.common.timing import cpu_time

# Each side's L1 bound for PMDCCA, and its penalty for IPLSCCA.
SETTINGS = {
    "PMDCCA": [[0.07, 0.2], [0.1, 0.28], [0.14, 0.4]],
    "IPLSCCA": [[0.05, 0.05], [0.1, 0.1], [0.15, 0.15]],
}


def fit_by_group(name, setting, X, Y, labels):
    """Return the CPU seconds, and the raw weights of X and Y with a column for each group."""
    from cca_zoo import sparse

    def fit_one(rows):
        views = [Z[rows].astype(float) for Z in (X, Y)]
        spreads = [np.where(np.ptp(Z, axis=0) > 0, Z.std(axis=0), np.inf) for Z in views]
        penalty = {"l1_bound" if name == "PMDCCA" else "alpha": setting}
        model = getattr(sparse, name)(random_state=0, **penalty)
        model.fit([(Z - Z.mean(axis=0)) / sd for Z, sd in zip(views, spreads, strict=True)])
        return [w[:, 0] / sd for w, sd in zip(model.weights_, spreads, strict=True)]

    with warnings.catch_warnings(action="ignore"):
        seconds, fits = cpu_time(lambda: [fit_one(labels == c) for c in np.unique(labels)], 2, 0.5)
    return seconds, *(np.column_stack(side) for side in zip(*fits, strict=True))
