"""Run the fenced examples of Markdown pages, each page in order in an empty folder.

A page's Python blocks share one namespace. Blocks marked ``text`` or ``sh`` are not run.
"""

import contextlib
import io
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib

BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_page(page: Path) -> int:
    """Run a page's examples, and return how many there are."""
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "example"}
    blocks, name = list(BLOCK.finditer(text)), str(page.resolve())
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in blocks:
            language, code = block.groups()
            if language == "bash":
                subprocess.run(["bash", "-euc", code], check=True, stdout=subprocess.DEVNULL)
                continue
            in_place = "\n" * text.count("\n", 0, block.start(2)) + code  # For true line numbers.
            with contextlib.redirect_stdout(io.StringIO()):
                exec(compile(in_place, name, "exec"), namespace)
    return len(blocks)


if __name__ == "__main__":
    matplotlib.use("Agg")
    for argument in sys.argv[1:]:
        print(f"{argument}: {run_page(Path(argument))} examples ran", flush=True)
