"""The peers' environments, each installed from its registry the first time that it is needed.

They live in `benchmarks/.peers`, or in the folder that `PARSIMO_PEERS` names.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]

# One environment each, since their pins on NumPy and pandas conflict with ours and each other's.
PYTHON_PEERS = {
    "adelie": ["adelie==1.1.52"],
    "cca-zoo": ["cca-zoo==4.0.1", "scikit-learn<1.10"],  # It imports a private name.
    "econml": ["econml==0.17.1"],
    "pycasso": ["pycasso==2.0.1", "scipy"],
    "skglm": ["skglm==0.5"],
}
OLDER_PYTHONS = {"adelie": "python=3.12"}  # The last for which its authors publish a build.
R_PACKAGES = ["r-base", "r-glmnet", "r-survival"]


def peer_python(name: str) -> Path:
    """Return the interpreter of an entry of `PYTHON_PEERS`."""
    folder = _root() / name
    python = folder / "bin" / "python"
    create = [sys.executable, "-m", "venv", str(folder)]
    if name in OLDER_PYTHONS:
        create = _from_conda_forge(folder, [OLDER_PYTHONS[name], "pip"])
    install = [str(python), "-m", "pip", "install", "--quiet", *PYTHON_PEERS[name]]
    _install(folder, PYTHON_PEERS[name], create, install)
    return python


def rscript() -> Path:
    """Return the `Rscript` of an environment with `R_PACKAGES`. Installing it needs micromamba."""
    folder = _root() / "r"
    _install(folder, R_PACKAGES, _from_conda_forge(folder, R_PACKAGES))
    return folder / "bin" / "Rscript"


def one_thread() -> dict[str, str]:
    """Return the variables for a child process that uses one thread and can import `benchmarks`."""
    libraries = ["OMP", "OPENBLAS", "MKL", "NUMBA"]
    search_path = filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")])
    return {
        **os.environ,
        **{f"{library}_NUM_THREADS": "1" for library in libraries},
        "PYTHONPATH": os.pathsep.join(search_path),
    }


def _root() -> Path:
    return Path(os.environ.get("PARSIMO_PEERS", CHECKOUT / "benchmarks" / ".peers")).resolve()


def _from_conda_forge(folder: Path, packages: list[str]) -> list[str]:
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder)]
    return [*create, "--channel", "conda-forge", *packages]


def _install(folder: Path, packages: list[str], *commands: list[str]) -> None:
    # The receipt is written last, so an interrupted install is done again.
    receipt, wanted = folder / "installed.txt", "\n".join(packages)
    if receipt.is_file() and receipt.read_text() == wanted:
        return
    if shutil.which(commands[0][0]) is None:
        raise SystemExit(f"Installing {', '.join(packages)} needs {commands[0][0]} on the PATH.")
    print(f"Installing {', '.join(packages)} in {folder}", file=sys.stderr)
    for command in commands:
        subprocess.run(command, check=True, stdout=sys.stderr)
    receipt.write_text(wanted)
