"""Regression with the SCAD or MCP penalty, solved globally."""

from parsimo.models.concave.estimator import ConcaveRegression

__all__ = ["ConcaveRegression"]
