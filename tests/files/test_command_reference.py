import re

from tests.files.command_reference import PAGE, TABLE, sections


def test_the_reference_lists_exactly_the_options_that_exist():
    listed = {
        name: set(re.findall(r"^\| `([^`]+)`", table, re.MULTILINE))
        for _, name, table in TABLE.findall(PAGE.read_text("utf-8"))
    }
    existing = {name: set(arguments) for name, arguments in sections().items()}
    assert listed == existing, "Run: python -m tests.files.command_reference"


def test_every_option_has_help():
    arguments = [argument for found in sections().values() for argument in found.values()]
    assert [argument.name for argument in arguments if not argument.parameter.help] == []
