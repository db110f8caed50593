"""The global solver for SCAD and MCP.

``solve`` chooses among three parts. The heuristic (``heuristic``, ``local_search``) finds the
point. Branch-and-bound (``proof``, ``searcher`` and the kernels under ``tree``) proves it for least
squares. The mixed-integer programs (``milp``) do so for the general problem.
"""
