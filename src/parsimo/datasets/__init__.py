"""Simulated studies whose truth is known."""

from parsimo.datasets.associate import make_association

__all__ = [
    "make_association",
]
