"""The simulated designs are the paper's."""

import numpy as np
import pytest

from parsimo.datasets import load_wisconsin, make_classes


@pytest.mark.parametrize(
    ("design", "printed"),
    [
        ({}, 2),
        ({"n_blocks": 2, "effect": 0.5}, 16),
        ({"n_blocks": 4, "effect": 0.5}, 6),
        ({"design": "partial_b"}, 10),
        ({"design": "partial_c"}, 8),
    ],
)
def test_bayes_errors_round_to_the_printed_ones(design, printed):
    assert round(100 * make_classes(**design).bayes_error) == printed


@pytest.mark.parametrize("design", [{"df": 3}, {"design": "shared_factor"}, {"keep": 0.5}])
def test_exact_error_agrees_with_counting(design):
    cohort = make_classes(20_000, 10, **design)
    wrong = (cohort.X.sum(axis=1) > 5) != cohort.y
    assert cohort.error_rate(np.ones(30), -5) == pytest.approx(wrong.mean(), abs=0.01)


def test_blocks_are_lost_whole():
    lost = make_classes(2000, 10, missing=0.25).X.isna().to_numpy().reshape(2000, 3, 10)
    assert (lost.all(axis=2) == lost.any(axis=2)).all()
    assert lost.mean() == pytest.approx(0.25, abs=0.02)


def test_wisconsin_blocks_are_aligned():
    blocks, diagnosis = load_wisconsin()
    assert (blocks["worst"] >= blocks["mean"]).all(axis=None)
    assert diagnosis.value_counts().to_dict() == {"benign": 357, "malignant": 212}
