"""What a fit to a memory map holds in memory: ``python -m benchmarks.product.mapped``."""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import parsimo as pm
from benchmarks.common.tables import hardware_line, markdown_table
from benchmarks.common.timing import peak_bytes

SHAPE = (5_000, 100_000)
_STEP = 5_000


def write(path: Path, rng: np.random.Generator) -> np.ndarray:
    cells = np.lib.format.open_memmap(path, "w+", np.float32, SHAPE, fortran_order=True)
    for first in range(0, SHAPE[1], _STEP):
        cells[:, first : first + _STEP] = rng.standard_normal((_STEP, SHAPE[0]), np.float32).T
    cells.flush()
    return np.load(path, mmap_mode="r")


def main() -> None:
    warnings.simplefilter("ignore", pm.ParsimoWarning)
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        X = write(Path(folder, "X.npy"), rng)
        level = X[:, :5] @ [0.5, -0.5, 0.4, 0.3, -0.3] + rng.normal(size=len(X))
        end = rng.normal(0.5, 1, len(X))
        outcome = pm.survival(np.exp(np.minimum(level, end)), level < end)
        fits = {
            "cv_path": partial(pm.cv_path, y=level, cv=5, n_alphas=30, alpha_min_ratio=0.08),
            "PartlyLinearAFT": partial(pm.PartlyLinearAFT().fit, y=outcome),
            "ConcaveRegression": partial(pm.ConcaveRegression().fit, y=level),
        }
        for name, fit in fits.items():
            fit(np.array(X[:, :_STEP]))
            start = time.process_time()
            peak = peak_bytes(partial(fit, X))
            rows.append([f"`{name}`", time.process_time() - start, X.nbytes / 1e6, peak / 1e6])
    header = ["{:,} x {:,}, float32".format(*SHAPE), "CPU seconds", "File, MB", "Held, MB"]
    print(markdown_table(header, rows), hardware_line(), sep="\n\n")


if __name__ == "__main__":
    main()
