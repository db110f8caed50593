"""The decorators that compile kernels, and the cache that keeps them between processes."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (parsimo[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},  # Even so, test with abs(x) < inf, not isfinite.
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}

# Casts for use in kernels. Numba compiles a callee once more for each literal argument, and it
# tests each signed index for wrapping around.
plain_int = cast(Callable[[int], int], np.int64)
plain_bool = cast(Callable[[bool], bool], np.bool_)
unsigned = cast(Callable[[Any], int], np.uint64)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that works in place, on arrays that its caller owns.

    It cannot allocate or return an array, nor assign one slice to another. In return it counts no
    references, so it compiles faster and passes tuples of arrays for free.
    """
    return _compile(function, _nrt=False)


def inner_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, for a function that only other kernels call. It is compiled with them."""
    options = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(pipeline_class=_LinkingCompiler, **options)(function))


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that may allocate and return arrays."""
    return _compile(function, _nrt=True)


class _LinkedLibrary(JITCodeLibrary):
    """Code that is only ever linked into a caller.

    Numba would optimise it and emit machine code, callees included, at every level of a call tree.
    Leaving both to the outermost kernel cuts the time of the first fit by about 40%.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkingCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__name__)
        result = super().compile_extra(function)
        # Numba finds a callee by its Python entry point. Any fresh built-in method serves as a key.
        key = object().__sizeof__
        self.state.targetctx.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # Numba watches only the file of the function itself, so a caller would outlive an edit to its
    # callee. A folder named after all the sources that the module imports cannot go stale.
    folder = _cache_folder(function.__module__)
    config: Any = numba.config
    configured, config.CACHE_DIR = config.CACHE_DIR, folder or ""
    try:
        return cast(Function, numba.njit(cache=bool(folder), **_OPTIONS, **options)(function))
    finally:
        config.CACHE_DIR = configured


@cache
def _cache_folder(module: str) -> str | None:
    """Return a writable folder for the module's compiled code, or None if there is none."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("parsimo")
    folder = Path(root, _fingerprint(module))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


def _fingerprint(module: str) -> str:
    """Hash the source of a module and of every parsimo module that it imports, at any depth."""
    seen, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in seen:
            seen.add(name)
            waiting += _imports(name)
    return hashlib.sha256("".join(map(_source, sorted(seen))).encode()).hexdigest()[:16]


@cache
def _imports(module: str) -> list[str]:
    found = []
    for origin, names in _IMPORT.findall(_source(module)):
        found += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
    return [name for name in found if _source(name)]


@cache
def _source(module: str) -> str:
    file = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return file.read_text(encoding="utf-8") if file.is_file() else ""


class _CompileNotice(event.Listener):
    """Explain the pause, once, to a user at a terminal."""

    shown = False

    def on_start(self, compilation: event.Event) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("parsimo.")
        if ours and not self.shown and sys.stderr is not None and sys.stderr.isatty():
            self.shown = True
            print("parsimo: compiling the solver for this machine (first use)...", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
