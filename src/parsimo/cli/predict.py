"""The command ``parsimo predict``."""

from importlib import import_module
from pathlib import Path

from parsimo.cli.options import FileOptions


def predict(
    model: Path, /, *, options: FileOptions | None = None, out: Path, overwrite: bool = False
) -> None:
    """Apply a saved model to new people.

    Parameters
    ----------
    model
        The model.parsimo that a job wrote, or that job's folder.
    out
        The CSV file to write. Its first columns are id and prediction.
    overwrite
        Replace that file if it exists.
    """
    from parsimo.cli import outputs
    from parsimo.cli.console import say, warnings_as_notes
    from parsimo.cli.runner import reading_of
    from parsimo.data.names import count
    from parsimo.io.inputs import parse_blocks
    from parsimo.io.models import load
    from parsimo.io.new_people import read_new_people
    from parsimo.io.writing import write_csv

    options = options or FileOptions()
    model = model / outputs.MODEL if model.is_dir() else model
    outputs.require_free([out], [model, *outputs.input_files(options)], overwrite)
    fitted = load(model)
    cohort = read_new_people(
        fitted,
        options.samples,
        parse_blocks(options.block),
        reading_of(options),
        options.allow_partial,
        options.exclude,
    )
    say(cohort.notes)
    notes: list[str] = []
    with warnings_as_notes(notes):
        table = import_module(f"parsimo.cli.{fitted._job}").predictions(fitted, cohort)
    table.insert(0, "id", cohort.ids.to_numpy())
    write_csv(table, out)
    say([*(f"Note: {note}" for note in notes), f"Wrote {count(len(table), 'prediction')} to {out}"])
