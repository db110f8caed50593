"""Held-out evaluation, baselines, metrics and stability."""
