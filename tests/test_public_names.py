import pkgutil
from pathlib import Path

import pytest

import parsimo as pm

API_PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", pm.__all__)
def test_a_public_name_has_a_docstring_and_a_place_in_the_reference(name):
    assert getattr(pm, name).__doc__
    assert f".{name}\n" in API_PAGE


def test_no_module_can_shadow_a_public_function():
    modules = {module.name for module in pkgutil.iter_modules(pm.__path__)}
    assert modules & set(pm.__all__) == {"datasets", "plot"}
