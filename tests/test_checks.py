import re

import numpy as np
import pytest

import parsimo as pm
from parsimo.checks import check_choice, check_count, check_number, random_generator


@pytest.mark.parametrize("value", [0, 1.5, np.nan, np.inf, True, "1", None, [1]])
def test_a_number_outside_its_limits_or_of_another_type_is_refused(value):
    with pytest.raises(pm.InputError, match="share must be a finite number above 0 and at most 1"):
        check_number("share", value, above=0, most=1)


def test_limits_that_include_their_end_and_numpy_numbers_pass():
    for value in (0, 1, np.float32(0.5), np.int8(1), None):
        check_number("share", value, least=0, most=1, optional=True)
    check_count("folds", np.int64(2), least=2)
    with pytest.raises(pm.InputError, match=r"at least 2, not 1\.$"):
        check_count("folds", np.int64(1), least=2)


def test_a_wrong_choice_lists_the_others_and_points_to_the_nearest():
    message = "penalty must be 'lasso', 'mcp' or 'scad', not 'MCP'. Did you mean 'mcp'?"
    with pytest.raises(pm.InputError, match=re.escape(message)):
        check_choice("penalty", "MCP", ("lasso", "mcp", "scad"))


@pytest.mark.parametrize("kind", [int, np.random.RandomState, np.random.default_rng])
def test_every_kind_of_seed_repeats(kind):
    first, again, other = (random_generator(kind(seed)).random() for seed in (1, 1, 2))
    assert first == again != other
