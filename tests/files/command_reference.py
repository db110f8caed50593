"""Rewrite the tables of docs/commands.md: ``python -m tests.files.command_reference``."""

import re
from pathlib import Path

from parsimo.cli.app import JOBS, TOOLS, app

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
TABLE = re.compile(r"(<!-- options: (\w+) -->\n)((?:\|.*\n)*)")


def _arguments(command):
    collection = app[command].assemble_argument_collection(
        default_parameter=app.default_parameter, parse_docstring=True
    )
    return {argument.name: argument for argument in collection if argument.show}


def sections():
    """The arguments that each table of the page lists, by name."""
    own = {command: _arguments(command) for command in JOBS | TOOLS}

    def shared(commands):
        names = set.intersection(*(set(own[command]) for command in commands))
        return {name: argument for name, argument in own["regress"].items() if name in names}

    files = shared([*JOBS, "predict", "check"])
    jobs = {name: a for name, a in shared(JOBS).items() if name not in files}
    for command, arguments in own.items():
        common = files | jobs if command in JOBS else files
        own[command] = {name: a for name, a in arguments.items() if name not in common}
    return {"files": files, "jobs": jobs, **own}


def _row(argument):
    names = ", ".join(f"`{name}`" for name in argument.names)
    text = " ".join((argument.parameter.help or "").split())
    if choices := argument.get_choices():
        text += f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    default = argument.field_info.default
    shown = f"`{default}`" if type(default) in (int, float, str) and default != "" else ""
    return f"| {names} | {'required' if argument.required else shown} | {text} |\n"


def main():
    """Replace the table under each marker."""
    tables = {name: "".join(map(_row, found.values())) for name, found in sections().items()}
    head = "| Option | Default | Meaning |\n|---|---|---|\n"
    page = TABLE.sub(lambda found: found[1] + head + tables[found[2]], PAGE.read_text("utf-8"))
    PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
