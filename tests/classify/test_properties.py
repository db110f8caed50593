"""Whatever a small, awkward cohort holds, the answer is a sound model."""

import warnings

import numpy as np
import pandas as pd
import pytest

from parsimo import IntegrativeLDA, ParsimoWarning


def awkward_cohort(rng):
    n_classes, p = rng.integers(2, 5), rng.integers(1, 16)
    y = np.repeat(np.arange(n_classes), rng.integers(2, 12, n_classes))
    normal = rng.standard_normal((len(y), p)) + y[:, None] * rng.integers(0, 3, p)
    kinds = [normal, normal > 1, np.exp(3 * normal), normal.round(), 0 * normal, normal[:, [0] * p]]
    values = np.choose(rng.integers(0, len(kinds), p) * (np.arange(p) > 0), kinds)
    values[:, 1:][rng.random((len(y), p - 1)) < rng.choice([0, 0.1, 0.7])] = np.nan
    names = [f"b{block}__g{j}" for j, block in enumerate(rng.integers(0, 3, p))]
    return pd.DataFrame(values, columns=names), y, rng.integers(0, p, p)


@pytest.mark.parametrize("seed", range(16))
def test_any_small_cohort_gives_sound_probabilities(seed):
    rng = np.random.default_rng(seed)
    X, y, groups = awkward_cohort(rng)
    size = rng.choice([None, 1, 3])
    method = "published" if y.max() == 1 and seed % 2 else "shrunk"
    new = X.mask(rng.random(X.shape) < 0.4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ParsimoWarning)
        model = IntegrativeLDA(groups=groups, max_features=size, method=method, cv=2).fit(X, y)
        together, alone = model.predict_proba(new), model.predict_proba(new[3:4])
        assert np.isfinite(model.transform(new)).all()
    np.testing.assert_allclose(together.sum(axis=1), 1)
    np.testing.assert_allclose(together[3:4], alone, atol=1e-12)
    assert len(model.summary().table) == len(model.selected_) <= (size or X.shape[1])
    assert model.tuning_["chosen"].sum() == 1
