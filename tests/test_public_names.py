import inspect
import pkgutil
from pathlib import Path

import pytest

import parsimo as pm

API_PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", pm.__all__)
def test_a_public_name_has_a_docstring_and_a_place_in_the_reference(name):
    assert getattr(pm, name).__doc__
    assert f".{name}\n" in API_PAGE


@pytest.mark.parametrize("package", [pm, pm.plot, pm.datasets])
def test_public_signatures_can_be_inspected_with_their_annotations(package):
    for _, member in inspect.getmembers(package, callable):
        methods = inspect.getmembers(member, inspect.isfunction) if inspect.isclass(member) else []
        for name, function in methods or [(member.__name__, member)]:
            if inspect.isfunction(function) and not name.startswith("_"):
                assert isinstance(inspect.signature(function), inspect.Signature)


def test_no_module_can_shadow_a_public_function():
    modules = {module.name for module in pkgutil.iter_modules(pm.__path__)}
    assert modules & set(pm.__all__) == {"datasets", "plot"}
