"""Folds, cross-validated paths and the parallel map."""
