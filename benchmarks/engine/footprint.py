"""What the engine costs besides solving: compilation, start-up and memory."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np

import parsimo as pm
from benchmarks.common.environments import one_thread
from benchmarks.common.tables import markdown_table
from benchmarks.common.timing import peak_bytes, process_usage
from benchmarks.engine.cases import CASES

_FIT = """
import numpy as np, parsimo as pm
X = np.random.default_rng(0).standard_normal((100, 5000))
pm.fit_path(X, X[:, 0] + X[:, 1])
"""
_MEGABYTE = 1e6


def start_up() -> str:
    """Time whole processes that import parsimo and fit a path, from an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        variables = one_thread() | {"NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-c", _FIT]
        first, *later = (process_usage(command, env=variables).seconds for _ in range(4))
    rows = [["First fit ever, with compilation", first], ["A later process", min(later)]]
    return markdown_table(["Import and one path at 100 x 5,000", "CPU seconds"], rows)


def memory() -> str:
    """Measure the peak of what a fit allocates. The kernels allocate nothing that goes untraced."""
    task = CASES["huge"].task()
    inputs = {
        "float64, column-major": lambda: task.X,
        "float64, row-major": lambda: np.ascontiguousarray(task.X),
        "float32, row-major": lambda: task.X.astype(np.float32, order="C"),
        "int8, row-major": lambda: (task.X > 0).astype(np.int8, order="C"),
    }
    rows = []
    for name, make in inputs.items():
        X = make()
        peaks = [_peak(function, X, task.y) for function in [pm.fit_path, pm.cv_path]]
        rows.append([name, X.nbytes / _MEGABYTE, *peaks])
    header = ["X at 200 x 200,000", "Its size, MB", "`fit_path` adds, MB", "`cv_path` adds, MB"]
    return markdown_table(header, rows)


def _peak(function: Callable[..., object], X: np.ndarray, y: np.ndarray) -> float:
    function(X[:, :1000].copy(order="K"), y)
    peak = peak_bytes(partial(function, X, y))
    return peak / _MEGABYTE
