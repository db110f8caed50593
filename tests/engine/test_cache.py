"""The compile cache, tried on two tiny kernels in a copy of the package."""

import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import parsimo

CALLEE = """
from parsimo.engine.jit import inner_kernel

@inner_kernel
def step():
    return {}
"""
CALLER = """
from parsimo.engine.callee import step
from parsimo.engine.jit import kernel

@kernel
def advance(x):
    return x + step()
"""
SCRIPT = """
from parsimo.engine.caller import advance
print(advance(1), "cached" if advance.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "parsimo"
    (folder / "engine").mkdir(parents=True)
    shutil.copy(Path(parsimo.__file__).parent / "engine" / "jit.py", folder / "engine")
    for name, text in [("../__init__", ""), ("caller", CALLER), ("callee", CALLEE.format(1))]:
        (folder / "engine" / f"{name}.py").write_text(text)
    return folder


def run(package, cache):
    """Return what the script prints, and what a user at a terminal would see besides."""
    screen, terminal = pty.openpty()
    variables = {**os.environ, "PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-B", "-c", SCRIPT]
    done = subprocess.run(command, env=variables, stdout=subprocess.PIPE, stderr=terminal)
    os.write(terminal, b" ")  # So that the read returns.
    shown = os.read(screen, 10_000).decode().strip()
    os.close(screen)
    os.close(terminal)
    assert done.returncode == 0, shown
    return done.stdout.decode().strip(), shown


def test_code_is_compiled_once_with_a_notice_and_again_when_a_callee_changes(package, tmp_path):
    answer, notice = run(package, tmp_path / "cache")
    assert answer == "2 compiled"
    assert "compiling" in notice
    assert len(notice.splitlines()) == 1

    assert run(package, tmp_path / "cache") == ("2 cached", "")

    (package / "engine" / "callee.py").write_text(CALLEE.format(5))
    assert run(package, tmp_path / "cache")[0] == "6 compiled"


def test_kernels_run_where_no_cache_can_be_written(package, tmp_path):
    (tmp_path / "file").touch()  # Permissions would not stop root; a file in the way does.
    assert run(package, tmp_path / "file" / "cache")[0] == "2 compiled"
    assert not list(tmp_path.rglob("*.nbi"))
