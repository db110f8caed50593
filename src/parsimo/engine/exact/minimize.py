"""The general problem as a public function."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from parsimo.checks import check_number
from parsimo.engine.exact.certificate import Solution
from parsimo.engine.exact.constraints import finite_array, read_constraints
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.extent import require_minimum
from parsimo.engine.exact.options import Options, draw_seed, penalty_shape
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.program import Program
from parsimo.engine.exact.solve import check_milp_size, solve_least_squares, solve_program
from parsimo.errors import InputError


def minimize_concave(
    Q: ArrayLike | None,
    q: ArrayLike,
    alpha: float,
    *,
    penalty: str = "mcp",
    gamma: float | None = None,
    constant: float = 0.0,
    unpenalized: ArrayLike | None = None,
    A_ub: ArrayLike | None = None,
    b_ub: ArrayLike | None = None,
    A_eq: ArrayLike | None = None,
    b_eq: ArrayLike | None = None,
    bounds: Any = None,
    solver: str = "auto",
    time_limit: float = 10.0,
    scope: str = "auto",
    box_factor: float = 1.5,
    random_state: Any = 0,
) -> Solution:
    """Find the global minimum of a convex quadratic plus SCAD or MCP, under linear constraints.

    The objective is ``x'Qx / 2 + q'x + constant + sum_j P(|x_j|)``. Absolute, quantile and hinge
    losses enter through unpenalised slack variables.

    Parameters
    ----------
    Q : array or sparse matrix of shape (n, n), or None
        Positive semidefinite. None stands for zero.
    q : array of shape (n,)
        The linear term.
    alpha : float
        The penalty's slope at zero.
    penalty : {"mcp", "scad"}
        The penalty ``P``.
    gamma : float, optional
        ``P`` is flat beyond ``gamma * alpha``. The default is 3 for MCP and 3.7 for SCAD.
    constant : float
        Added to the objective.
    unpenalized : array of int or of bool, optional
        The variables that carry no penalty.
    A_ub, b_ub, A_eq, b_eq : arrays, optional
        The constraints ``A_ub @ x <= b_ub`` and ``A_eq @ x == b_eq``.
    bounds : pair or sequence of pairs, optional
        ``(low, high)`` for all variables or for each, with None for no bound. Unlike in
        `scipy.optimize.linprog`, the default is no bounds.
    solver : {"auto", "milp", "heuristic", "lla"}
        ``"auto"`` uses branch-and-bound if there are no constraints, and else the mixed-integer
        program on up to 50 penalised variables. The last two attempt no proof.
    time_limit : float
        Seconds allowed for the proof.
    scope : {"auto", "global", "box"}
        Where the data do not bound the variables, ``"auto"`` settles for a proof within a box.
    box_factor : float
        The box's half-width, over the larger of ``gamma * alpha`` and the largest variable.
    random_state : int, Generator or None
        The seed of the local search.

    Returns
    -------
    Solution
        The point ``x``, its ``certificate`` and the ``trace`` of the bounds over time.

    Examples
    --------
    >>> result = minimize_concave([[1, 0], [0, 1]], [-3, -0.2], 0.5, bounds=(0, 2))
    >>> result.x.round(6), result.certificate.status
    (array([2., 0.]), 'optimal')
    """
    check_number("alpha", alpha, least=0)
    check_number("constant", constant)
    concave = penalty_shape(penalty, gamma).at(alpha)
    options = Options(solver, time_limit, scope, box_factor, seed=draw_seed(random_state))
    linear = finite_array(q, "q")
    if linear.ndim != 1 or not linear.size:
        raise InputError(f"q must hold one number for each variable, but has shape {linear.shape}.")
    size = len(linear)
    region = read_constraints(size, A_ub, b_ub, A_eq, b_eq, bounds)
    penalised = _penalised(unpenalized, size)
    check_milp_size(len(penalised), options)
    program = Program(_quadratic(Q, size), linear, float(constant), penalised, region)
    require_minimum(program)
    if region.is_everything() and program.Q.nnz and solver != "milp":
        return _solve_as_least_squares(program, concave, options)
    return solve_program(program, concave, options)


def _quadratic(Q: Any, size: int) -> sparse.csr_array:
    if Q is None:
        return sparse.csr_array((size, size))
    matrix = finite_array(Q, "Q")
    if matrix.shape != (size, size):
        raise InputError(f"Q has shape {matrix.shape}, but q's length calls for {(size, size)}.")
    return sparse.csr_array((matrix + matrix.T) / 2)


def _penalised(unpenalized: Any, size: int) -> np.ndarray:
    try:
        return np.delete(np.arange(size), [] if unpenalized is None else unpenalized)
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"unpenalized must list positions among the {size} variables, or flag each: {error}"
        ) from error


def _solve_as_least_squares(program: Program, penalty: Concave, options: Options) -> Solution:
    factor, target, _, floor = program.squares
    root = np.sqrt(len(target))
    unpenalised = np.delete(np.arange(len(program.q)), program.penalised)
    design = Design(factor * root, target * root, unpenalised, 0.0, False, False)
    solution = solve_least_squares(design, penalty, options)
    return solution.shifted(design.in_input_units(solution.x)[0], float(floor))
