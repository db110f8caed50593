import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedKFold

from parsimo.errors import InputError
from parsimo.tuning.folds import Strata, make_folds, restrict_cv

quick = settings(max_examples=40, deadline=None, derandomize=True)


def as_lists(folds):
    return [test.tolist() for _, test in folds]


@quick
@given(st.lists(st.integers(2, 30), min_size=1, max_size=5), st.integers(2, 10), st.integers(0, 99))
def test_folds_partition_the_rows_and_share_out_every_class(sizes, wanted, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    folds = make_folds(wanted, len(y), strata=y, random_state=seed)

    assert len(folds) == min(wanted, *sizes)
    assert bool(folds.notes) == (len(folds) < wanted)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    assert (folds.weights().sum(axis=0) == len(folds) - 1).all()
    counts = np.array([np.bincount(y[test], minlength=len(sizes)) for _, test in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@quick
@given(st.integers(0, 9999), st.booleans())
def test_groups_stay_whole_and_every_training_set_has_every_class(seed, pure):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(12), rng.integers(1, 9, 12))
    y = groups % 3 if pure else rng.permutation(np.arange(len(groups)) % 3)
    for train, test in make_folds(4, len(y), strata=y, groups=groups, repeats=2, random_state=seed):
        assert len(test)
        assert not set(groups[train]) & set(groups[test])
        assert set(y[train]) == {0, 1, 2}


def test_folds_ignore_how_labels_are_spelt():
    rng = np.random.default_rng(0)
    y, event, groups = rng.integers(3, size=60), rng.integers(2, size=60), rng.integers(20, size=60)
    renamed = np.array(["z", "m", "a"])[y]
    for first, second in [(None, None), (groups, (99 - groups).astype(str))]:
        folds = [
            make_folds(5, 60, strata=Strata.of_classes(labels).crossed_with(event), groups=g)
            for labels, g in [(y, first), (renamed, second)]
        ]
        assert as_lists(folds[0]) == as_lists(folds[1])


def test_seed_and_repeats_shuffle():
    folds = make_folds(3, 30, repeats=2)
    assert as_lists(folds) == as_lists(make_folds(3, 30, repeats=2))
    assert as_lists(folds)[:3] != as_lists(folds)[3:]
    assert as_lists(folds)[:3] != as_lists(make_folds(3, 30, random_state=1))
    assert folds.repeat_numbers().tolist() == [0, 0, 0, 1, 1, 1]


def test_few_events_lower_the_folds_but_few_censored_rows_do_not():
    event = np.arange(100) < 6
    folds = make_folds(10, 100, strata=Strata.of_events(event))
    assert [event[test].sum() for _, test in folds] == [1] * 6
    assert "from 10 to 6" in folds.notes[0]
    assert len(make_folds(10, 100, strata=Strata.of_events(np.arange(100) > 0))) == 10


def test_a_class_of_one_is_refused_with_its_count():
    with pytest.raises(InputError, match="only 1 sample in class 'other'"):
        make_folds(5, 21, strata=["a", "b"] * 10 + ["other"])


def test_an_arm_inside_one_group_is_refused():
    arms = Strata.of_classes(np.arange(20) < 5, kind="arm")
    with pytest.raises(InputError, match="only 1 group in arm 'True'"):
        make_folds(3, 20, strata=arms, groups=np.arange(20) // 5)


def test_given_folds_are_used_as_they_are():
    y, groups = np.arange(24) % 2, np.arange(24) // 4
    for splitter in (StratifiedKFold(3), GroupKFold(3)):
        labels = groups if isinstance(splitter, GroupKFold) else None
        expected = list(splitter.split(y, y, labels))
        assert as_lists(make_folds(splitter, 24, strata=y, groups=labels)) == as_lists(expected)
        assert as_lists(make_folds(expected, 24)) == as_lists(expected)
    assert as_lists(make_folds(pd.Series(list("abab")), 4)) == [[0, 2], [1, 3]]


@pytest.mark.parametrize("cv", [np.arange(12) % 3, PredefinedSplit(np.arange(12) % 3)])
def test_explicit_folds_follow_their_rows_into_a_subset(cv):
    rows = np.array([0, 1, 3, 4, 9, 10])
    assert [rows[t].tolist() for _, t in restrict_cv(cv, rows, 12)] == [[0, 3, 9], [1, 4, 10]]


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("cv", "options", "message"),
    [
        (1, {}, "at least 2"),
        (3, {"random_state": -1}, "random_state must be"),
        (2.5, {}, "cv must be"),
        ("five", {}, "cv must be"),
        ([], {}, "no folds"),
        ([0, 1, 0], {}, "3 fold labels"),
        ([([0, 1], [1, 2])], {}, "also trains on"),
        ([([0, 1], [99])], {}, "among the 12 rows"),
        (KFold(2), {"groups": np.arange(12) % 3}, "splits a group"),
        (KFold(2), {"strata": np.arange(12) < 6}, "no training sample in class"),
        (KFold(2), {"repeats": 2}, "repeats needs"),
        (GroupKFold(2), {}, "splitter given as cv failed"),
        (3, {"groups": [1, 2]}, "one label for each"),
        (3, {"groups": [None, *range(11)]}, "no label for 1"),
    ],
)
def test_bad_settings_are_named(cv, options, message):
    with pytest.raises(InputError, match=message):
        make_folds(cv, 12, **options)
