import numpy as np
import pandas as pd
import polars as pl
import pytest

from parsimo import InputError, survival, trial
from parsimo.data.outcomes import check_survival, check_trial, require_events

TIME = [5.0, 8.0, 2.0]


@pytest.mark.parametrize(
    "event",
    [
        [1, 0, 1],
        [1.0, 0.0, 1.0],
        [True, False, True],
        ["TRUE", "false ", "True"],
        pd.Series([1, 0, 1], dtype="Int64"),
        pd.Series(["1", "0", "1"], dtype="category"),
        pl.Series([True, False, True]),
    ],
)
def test_plain_codings_need_no_event_value(event):
    y = survival(TIME, event)
    assert y.dtype.names == ("event", "time")
    assert y.tolist() == [(True, 5.0), (False, 8.0), (True, 2.0)]


@pytest.mark.parametrize(
    ("event", "value"),
    [([2, 1, 2], 2), ([2, 0, 1], [1, 2]), (["Dead", "Alive", "dead "], "Dead"), ([2.0, 1, 2], "2")],
)
def test_other_codings_are_refused_until_the_event_is_named(event, value):
    with pytest.raises(InputError, match="event_value"):
        survival(TIME, event)
    assert survival(TIME, event, event_value=value)["event"].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("time", "event", "options", "message"),
    [
        ([5, -1, 2], [1, 0, 1], {}, r"negative for 1 person \(row 1\)"),
        ([5, 0, 2], [1, 1, 1], {}, r"time zero.*min_time=1 "),
        ([5, np.nan, 2], [1, 0, 1], {}, "time is missing"),
        (TIME, [1, None, 1], {}, "event is missing"),
        ([5, np.inf, 2], [1, 0, 1], {}, "finite"),
        ([5, ">8", 2], [1, 0, 1], {}, "'>8'"),
        (TIME, [1, 0], {}, "lengths differ"),
        (TIME, ["a", "b", "a"], {"event_value": "c"}, "never takes the value 'c'"),
        (TIME, [1, 0, 1], {"min_time": -1}, "positive"),
        (pd.to_datetime(["2020-01-01"] * 3), [1, 0, 1], {}, "dates"),
        (pd.Series(TIME), pd.Series([1, 0, 1], index=[2, 1, 0]), {}, "indexes"),
    ],
)
def test_bad_survival_input_names_its_cause(time, event, options, message):
    with pytest.raises(InputError, match=message):
        survival(time, event, **options)


def test_floor_durations_and_censoring_at_zero():
    assert survival([0, 3], [1, 1], min_time=0.5)["time"].tolist() == [0.5, 3]
    assert survival([0, 3], [0, 1])["time"].tolist() == [0, 3]
    assert survival(pd.to_timedelta([36, 48], unit="h"), [1, 0])["time"].tolist() == [1.5, 2]


def test_foreign_survival_outcomes_are_read_by_type_or_name():
    expected = survival(TIME, [1, 0, 1])
    renamed = np.array(expected.tolist(), dtype=[("Status", "?"), ("Survival_in_days", "f4")])
    for y in (renamed, renamed[["Survival_in_days", "Status"]], pd.DataFrame(expected)):
        assert check_survival(y, 3).tolist() == expected.tolist()
    with pytest.raises(InputError, match=r"parsimo\.survival"):
        check_survival(np.array(TIME))
    with pytest.raises(InputError, match="4 rows"):
        check_survival(expected, 4)
    with pytest.raises(InputError, match="no events in 3"):
        require_events(np.zeros(3, dtype=bool))


@pytest.mark.parametrize(
    ("arms", "propensity"),
    [
        ([1, 0, 1], 0.8),
        ([True, False, True], [0.8, 0.8, 0.8]),
        (["drug", "placebo", "drug"], {"drug": 0.8}),
        (["drug", "placebo", "drug"], {"placebo": 0.2}),
        (["b", "a", "b"], pd.DataFrame({"b": [0.8] * 3, "a": [0.2] * 3})),
    ],
)
def test_propensity_becomes_the_chance_of_the_arm_received(arms, propensity):
    y = check_trial(trial(TIME, arms, propensity=propensity), 3)
    assert y["treatment"].tolist() == arms
    np.testing.assert_allclose(y["propensity"], [0.8, 0.2, 0.8])


@pytest.mark.parametrize(
    ("propensity", "message"),
    [
        (0.8, "unclear whose chance"),
        ({"c": 0.5}, "names the arms 'c'"),
        ({"a": 0.5, "b": 0.7}, "sum to 1"),
        ({"a": 80}, "outside 0 to 1"),
        ({"a": 1.0}, "no chance"),
    ],
)
def test_doubtful_propensities_are_refused(propensity, message):
    with pytest.raises(InputError, match=message):
        trial(TIME, ["a", "b", "a"], propensity=propensity)


def test_trial_outcomes_of_each_kind():
    timed = trial(TIME, [0, 1, 2], [2, 1, 2], event_value=2)
    assert timed.tolist() == [(5.0, 0, True), (8.0, 1, False), (2.0, 2, True)]
    assert trial(["yes", "no"], [0, 1], event_value="yes")["outcome"].tolist() == [1, 0]
    with pytest.raises(InputError, match="event_value"):
        trial(["yes", "no"], [0, 1])
