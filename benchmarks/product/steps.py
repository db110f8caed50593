"""Take a study through every step, in Python and by command."""

import sys
from pathlib import Path

import parsimo as pm
from benchmarks.common.environments import one_thread
from benchmarks.common.timing import Usage, process_usage
from benchmarks.product.meter import Reading, measure
from benchmarks.product.studies import Study

STEPS = ["fit", "predict", "evaluate", "stability", "save", "report"]
HALVES = 20  # A fifth of stability's default, to keep the run short. Its time is proportional.


def in_python(
    study: Study, folder: Path, steps: list[str], warm_up: bool = False
) -> dict[str, Reading]:
    """Run the fit and the later steps asked for. A warm-up only has to import and compile."""
    folds, halves = (2, 2) if warm_up else (5, HALVES)
    model, X, y, results, readings = study.estimator, study.X, study.y, {}, {}
    actions = {
        "fit": lambda: model.fit(X, y),
        "predict": lambda: model.predict(X, *study.predict_with),
        "evaluate": lambda: pm.evaluate(model, X, y, cv=folds),
        "stability": lambda: pm.stability(model, X, y, n_subsamples=halves),
        "save": lambda: model.save(folder / "model.parsimo"),
        "report": lambda: pm.report(
            model, results.get("evaluate"), folder / "page.html", stability=results.get("stability")
        ),
    }
    for step in STEPS:
        if step == "fit" or step in steps:
            readings[step], results[step] = measure(actions[step])
    return readings


def by_command(job: str, study: Study, folder: Path, evaluate: bool) -> tuple[Usage, Usage]:
    """Run the job on CSV files, then predict one person from the model that it saved."""
    out, skipped = folder / "result", [] if evaluate else ["--no-evaluate"]
    files = _write(study, folder, slice(None))
    whole = command(job, *files, *study.options.split(), *skipped, "--out", out)
    files = _write(study, folder, slice(1))
    return whole, command("predict", out, *files, "--out", folder / "predictions.csv")


def command(*arguments: object) -> Usage:
    """Run parsimo's command line in a new process."""
    return process_usage([sys.executable, "-m", "parsimo", *arguments], env=one_thread())


def _write(study: Study, folder: Path, rows: slice) -> list[object]:
    study.sheet[rows].to_csv(folder / "samples.csv")
    arguments: list[object] = ["--samples", folder / "samples.csv"]
    for name, block in study.blocks.items():
        block[rows].to_csv(folder / f"{name}.csv")
        arguments += ["--block", f"{name}={folder / name}.csv"]
    return arguments
