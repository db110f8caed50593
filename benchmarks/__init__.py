"""Studies of speed and statistical quality. Run them from the checkout with `python -m`."""
