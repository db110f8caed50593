import pandas as pd
import pytest

import parsimo as pm
from parsimo.cli import main
from parsimo.storage.archive import FORMAT_VERSION
from tests.files import study
from tests.files.store_models import STORED


@pytest.mark.parametrize("job", study.JOBS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_still_predicts_as_it_did(version, job, tmp_path):
    folder = STORED / f"version-{version}"
    model, out = folder / f"{job}.parsimo", tmp_path / "predictions.csv"
    files = study.file_options(folder, ["samples", "rna", "protein"])
    assert main(["predict", model, *files, "--out", out]) == 0
    expected = pd.read_csv(folder / f"{job}.csv")
    assert expected["prediction"].nunique() > 1
    pd.testing.assert_frame_equal(pd.read_csv(out)[expected.columns], expected, rtol=1e-8)
    assert "rna__TP53" in pm.load(model).summary().table["feature"].tolist()
