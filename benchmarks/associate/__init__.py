"""Benchmarks of MultiTaskSCCA."""
