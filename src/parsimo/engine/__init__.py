"""Arrays in, arrays out: losses, penalties and solvers."""
