"""Benchmarks of `ConcaveRegression`."""
