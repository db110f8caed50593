"""Everything that a user waits for, at four sizes. Run `python -m benchmarks.product --help`."""
