"""Benchmarks of the treatment rule."""
