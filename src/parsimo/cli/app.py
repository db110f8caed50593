"""The program ``parsimo``. A command's module loads only when the command runs."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextvars import ContextVar

from cyclopts import App, CycloptsError, Parameter

from parsimo._version import __version__
from parsimo.errors import InputError

JOBS = {
    "classify": "Find the markers that tell the diagnoses apart.",
    "survival": "Find the markers that predict survival.",
    "subgroups": "Find who benefits from a treatment.",
    "associate": "Find which variants go with which traits.",
    "regress": "Find the best sparse regression, with proof.",
}
TOOLS = {
    "predict": "Apply a saved model to new people.",
    "check": "Show what a job would see in the files, without fitting.",
    "demo": "Run the jobs on example data.",
}

#: The arguments of the running command, for the record that a job keeps of itself.
arguments: ContextVar[Sequence[str]] = ContextVar("arguments", default=())

app = App(
    name="parsimo",
    help="Sparse models for biomedical cohorts, and how far each answer holds.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)
for _position, (_name, _help) in enumerate((JOBS | TOOLS).items()):
    app.command(
        f"parsimo.cli.{_name}:{_name}",
        name=_name,
        help=_help,
        sort_key=_position,
        help_format="markdown",
    )


def run(tokens: Sequence[str]) -> None:
    """Run one command, and let its errors through."""
    arguments.set(tokens)
    app(list(tokens), exit_on_error=False, print_error=False)


def main(argv: Sequence[object] | None = None) -> int:
    """Run the command line, and return its exit status: 2 for a mistake of the user's."""
    if argv is None:  # The process is ours. Searching its modules for garbage costs over 0.5 s.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Users' names, in any locale.
    try:
        run(sys.argv[1:] if argv is None else [str(token) for token in argv])
    except CycloptsError as error:
        return _fail(f"{error} See --help.")
    except InputError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("Out of memory. Use fewer features or fewer --jobs, or a larger machine.")
    except BrokenPipeError:  # The reader has gone, as `head` does. Python would flush again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.filename is None:
            raise
        return _fail(f"{error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def _fail(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return 2
