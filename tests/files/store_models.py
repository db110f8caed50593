"""Store a model of each kind with its predictions: ``python -m tests.files.store_models``.

Run it once when a format version is introduced. The files of a released version never change.
"""

import shutil
import tempfile
from pathlib import Path

from parsimo.cli.app import run
from parsimo.storage.archive import FORMAT_VERSION
from tests.files import study

STORED = Path(__file__).parent / "stored"


def main() -> None:
    """Fit each job, and keep its model and its predictions for a few new people."""
    folder = STORED / f"version-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    new_people = study.write(study.simulate(8, seed=1), folder)
    with tempfile.TemporaryDirectory() as scratch:
        files = study.write(study.simulate(), Path(scratch))
        for job, settings in study.JOBS.items():
            run([job, *files, *settings.split(), "--no-evaluate", f"--out={scratch}/{job}"])
            model = shutil.copyfile(f"{scratch}/{job}/model.parsimo", folder / f"{job}.parsimo")
            run(["predict", str(model), *new_people, f"--out={folder / job}.csv", "--overwrite"])


if __name__ == "__main__":
    main()
