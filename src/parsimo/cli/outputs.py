"""A job's folder: checked before the fit, and written whole or not at all."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from parsimo.cli.options import FileOptions
from parsimo.errors import InputError
from parsimo.io import plink
from parsimo.io.inputs import is_plink, parse_blocks
from parsimo.io.tables import split_part
from parsimo.storage import atomic_path

MODEL, SELECTED, RESULT, REPORT = "model.parsimo", "selected.csv", "result.json", "report.html"
MAIN_FILES = (MODEL, SELECTED, RESULT, REPORT)


def input_files(options: FileOptions, further_blocks: Iterable[str] = ()) -> list[Path]:
    """Every file that the options name, with all three of a PLINK set."""
    files = []
    blocks = parse_blocks([*options.block, *further_blocks]).values()
    for name in [options.samples, *blocks] if options.samples else blocks:
        if is_plink(name):
            stem = Path(name).with_suffix("") if Path(name).suffix in plink.SUFFIXES else name
            files += [Path(f"{stem}{suffix}") for suffix in plink.SUFFIXES]
        else:
            files.append(split_part(name)[0])
    return files


def checksums(files: Iterable[Path]) -> dict[str, str]:
    """The SHA-256 of each file. A pipe cannot be read again, and has none."""
    digests = {}
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _is_input(path: Path, inputs: list[Path]) -> bool:
    return path.exists() and any(file.exists() and path.samefile(file) for file in inputs)


def require_free(paths: Iterable[Path], inputs: list[Path], overwrite: bool) -> None:
    """Refuse to replace an input at all, and an earlier result unless asked."""
    for path in paths:
        require_writable(path.parent)
        if _is_input(path, inputs):
            raise InputError(f"{path} is an input, and would be replaced. Choose another --out.")
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a file is to go. Choose another --out.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another --out, or add --overwrite.")


def require_writable(folder: Path) -> None:
    """Try to write where ``folder`` is or would be made, and leave nothing behind."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryFile(dir=nearest):
            pass
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder} ({nearest}: {error.strerror}). Choose another --out."
        ) from error


def earlier_tables(folder: Path, inputs: list[Path]) -> list[Path]:
    """The further tables that an earlier job wrote here, by its own account."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        listed = json.loads((folder / RESULT).read_bytes())["files"]
        tables = [path for path in folder.glob("*.csv") if path.name in listed]
        return [path for path in tables if not _is_input(path, inputs)]
    return []


def free_name(folder: Path, name: str, replaceable: list[Path]) -> str:
    """``name``, with a number added if a file that is not ours has it."""
    path = folder / name
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    while os.path.lexists(path) and path not in replaceable:
        path = next(numbered)
    return path.name


def write_all(folder: Path, contents: dict[str, str | Callable[[Path], None]]) -> None:
    """Write texts, or call writers. No file takes its name until all are complete."""
    with ExitStack() as stack:
        for name, content in contents.items():
            draft = stack.enter_context(atomic_path(folder / name))
            if isinstance(content, str):
                draft.write_bytes(content.encode(errors="replace"))
            else:
                content(draft)
