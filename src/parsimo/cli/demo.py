"""The command ``parsimo demo``."""

from importlib import import_module
from itertools import chain, count
from pathlib import Path
from typing import Literal

from parsimo.cli.app import JOBS, run

_USUAL_FOLDER = "parsimo-demo"


def demo(
    job: Literal["classify", "survival", "subgroups", "associate", "regress"] | None = None,
    /,
    *,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Run the jobs on example data. Nothing is downloaded.

    Parameters
    ----------
    job
        The one job to run. By default all five run, each in a folder of its own.
    out
        The folder for the example files and the results. By default a new one, parsimo-demo.
    overwrite
        Replace an earlier demo in that folder.
    """
    import shlex

    from parsimo.cli import outputs
    from parsimo.cli.console import say
    from parsimo.errors import InputError

    if out is None:
        numbered = (Path(f"{_USUAL_FOLDER}-{number}") for number in count(2))
        choices = chain([Path(_USUAL_FOLDER)], numbered)
        out = next(folder for folder in choices if overwrite or not folder.exists())
    folders = {job: out} if job else {name: out / name for name in JOBS}
    for folder in folders.values():
        outputs.require_free([folder / name for name in outputs.MAIN_FILES], [], overwrite)
        if (folder / "example").exists() and not overwrite:
            raise InputError(
                f"{folder / 'example'} exists. Choose another --out, or add --overwrite."
            )
    say(["The first run after installing compiles the solvers, which takes a minute or two."])
    for name, folder in folders.items():
        (folder / "example").mkdir(parents=True, exist_ok=True)
        settings = import_module(f"parsimo.datasets.{name}").demo_files(folder / "example")
        tokens = [name, *map(str, settings), "--out", str(folder), *["--overwrite"] * overwrite]
        print(f"\n$ {shlex.join(['parsimo', *tokens])}", flush=True)
        run(tokens)
    say(["", "Open the reports in a browser:"])
    say(f"  {(folder / outputs.REPORT).resolve()}" for folder in folders.values())
