"""The five estimators."""
