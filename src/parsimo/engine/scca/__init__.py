"""The solver of multi-task sparse canonical correlation analysis.

Weights are held as (tasks, features), and refer to columns standardised within each task.
"""

MISSING = -127  # A gap among int8 values, as bed-reader writes it
