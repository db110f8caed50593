"""What a command prints: plain lines, and progress at a terminal only."""

import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from parsimo.errors import ParsimoWarning


def say(lines: Iterable[str]) -> None:
    """Print lines, wrapped only at a terminal so that logs can be searched."""
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else sys.maxsize
    for line in lines:
        wrapper = textwrap.TextWrapper(
            width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        print(wrapper.fill(line), flush=True)


@contextmanager
def warnings_as_notes(notes: list[str]) -> Iterator[None]:
    """Add parsimo's warnings to ``notes``, once each, and show others as usual."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ParsimoWarning)
        yield
    for warning in caught:
        if not issubclass(warning.category, ParsimoWarning):
            warnings.showwarning(
                warning.message, warning.category, warning.filename, warning.lineno
            )
        elif str(warning.message) not in notes:
            notes.append(str(warning.message))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show the parallel maps' progress, and yield a function that names the current step."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from parsimo.tuning.parallel import progress_to

    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True
    ) as bar:

        def begin(step: str, total: int | None = None) -> None:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(step, total=total)

        def advance(label: str, done: int, total: int) -> None:
            if done == 0:
                begin(label, total)
            bar.update(bar.task_ids[0], completed=done)

        with progress_to(advance):
            yield begin
