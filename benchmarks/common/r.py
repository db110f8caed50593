"""Call R with NumPy arrays, and time inside R."""

import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.common.environments import one_thread, rscript

_RUNNER = Path(__file__).with_name("runner.R")
_OUT_OF_TIME = -24  # SIGXCPU


def run_r(code: str, cpu_limit: float = 0.0, **inputs: ArrayLike) -> dict[str, Any]:
    """Run R code, with glmnet and survival attached, and return the list that it ends in.

    Inputs become numeric variables of the same shape. The list's elements must be numeric; they
    come back as arrays, or as floats if they are single numbers. `cpu_time(expression)` is the R
    twin of `timing.cpu_time`, and returns `list(seconds, value)`::

        run_r('''
            run <- cpu_time(cv.glmnet(X, y))
            list(seconds = run$seconds, coef = coef(run$value))
        ''', X=X, y=y)

    R takes over a second to start, so loop inside it. After `cpu_limit` seconds, if not 0, this
    raises TimeoutError.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "code.R").write_text(code)
        for variable, value in inputs.items():
            _write(folder / f"{variable}.in", np.asarray(value, dtype=np.float64))
        limit = f"ulimit -c 0; ulimit -S -t {math.ceil(cpu_limit)}; " if cpu_limit else ""
        command = ["sh", "-c", limit + 'exec "$@"', "sh", str(rscript()), "--vanilla", str(_RUNNER)]
        done = subprocess.run(command, cwd=folder, env=one_thread(), capture_output=True, text=True)
        if done.returncode == _OUT_OF_TIME:
            raise TimeoutError(f"over {cpu_limit} CPU seconds")
        if done.returncode:
            raise RuntimeError(f"R failed:\n{done.stderr}")
        return {file.stem: _read(file) for file in folder.glob("*.out")}


# A file is doubles: the number of dimensions, their sizes, then the values column by column.
def _write(file: Path, array: np.ndarray) -> None:
    with file.open("wb") as stream:
        np.array([array.ndim, *array.shape], dtype=np.float64).tofile(stream)
        array.ravel(order="F").tofile(stream)


def _read(file: Path) -> np.ndarray | float:
    doubles = np.fromfile(file)
    shape, values = np.split(doubles[1:], [int(doubles[0])])
    return float(values[0]) if list(shape) == [1] else values.reshape(shape.astype(int), order="F")
