"""The command line."""

from parsimo.cli.app import main

__all__ = ["main"]
