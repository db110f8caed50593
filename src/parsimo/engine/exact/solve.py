"""Which solver does what: from a problem and its options to a certified solution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from parsimo.engine.exact.certificate import Solution
from parsimo.engine.exact.design import Design
from parsimo.engine.exact.heuristic import find_incumbent, polish
from parsimo.engine.exact.lla import approximate_linearly, follow_path
from parsimo.engine.exact.options import Options
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.program import Polyhedron, Program
from parsimo.engine.exact.proof import prove
from parsimo.errors import InputError

MOST_MILP_VARIABLES = 1000
_HOPEFUL_MILP_VARIABLES = 50  # With more, solver="auto" does not wait for the MILP.
_FEW_COLUMNS = 50  # So few that the local search needs no path to start from.


def solve_least_squares(
    design: Design, penalty: Concave, options: Options, starts: Sequence[np.ndarray] = ()
) -> Solution:
    """Minimise penalised least squares without constraints."""
    if penalty.level == 0 or not len(design.candidates) or not design.response.any():
        coef = _ridge_solution(design)
        value = design.objective(coef, penalty)
        return Solution.without_search(coef, value, value, "optimal")
    if options.solver == "lla":
        coef = _best_lla(design, penalty, options)
    else:
        coef = search_least_squares(design, penalty, options, starts)
    if options.solver in ("lla", "heuristic"):
        return Solution.without_search(coef, design.objective(coef, penalty), 0.0, "local")

    if options.solver == "milp":
        solution = _prove_design_by_milp(design, penalty, coef, options)
    else:
        solution = prove(design, penalty, coef, *options.proof())
    proved = solution.certificate
    if proved.status == "interrupted" or (proved.status, proved.scope) == ("optimal", "global"):
        return solution
    # Short of a proof, this is what makes the result never worse than solver="lla".
    try:
        rival = _best_lla(design, penalty, options)
    except KeyboardInterrupt:
        return replace(solution, certificate=replace(proved, status="interrupted"))
    if design.objective(rival, penalty) >= proved.objective * (1 - 1e-12):
        return solution
    rival = polish(design, penalty, rival)
    return solution.improved(rival, design.objective(rival, penalty))


def search_least_squares(
    design: Design, penalty: Concave, options: Options, starts: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """Run the heuristic, from the end of the path if no start is given."""
    zero = np.zeros(design.n_columns)
    if not starts and len(design.candidates) > _FEW_COLUMNS:
        top = np.abs(design.pull(design.response)).max()
        if top > penalty.level > 0:
            starts = follow_path(design, penalty, np.geomspace(top, penalty.level, 20), zero)[-1:]
    rng = np.random.default_rng(options.seed)
    return find_incumbent(design, penalty, [*starts, zero], options.search_rounds, rng)


def solve_program(
    program: Program, penalty: Concave, options: Options, starts: Sequence[np.ndarray] = ()
) -> Solution:
    """Minimise the general problem on HiGHS."""
    from parsimo.engine.exact.convex import WeightedLasso
    from parsimo.engine.exact.extent import least_loss
    from parsimo.engine.exact.milp import prove_by_milp

    size = len(program.penalised)
    check_milp_size(size, options)
    weights = [penalty.slopes(start[program.penalised]) for start in starts]
    weights += options.lla_weights(penalty, size) if penalty.level else [np.zeros(size)]
    x = WeightedLasso(program, penalty.level or program.typical_pull()).best_descent(
        penalty, weights
    )
    value = program.objective(x, penalty)
    if penalty.level == 0 or size == 0:
        return Solution.without_search(x, value, value, "optimal")
    if options.solver == "milp" or (options.solver == "auto" and size <= _HOPEFUL_MILP_VARIABLES):
        return prove_by_milp(program, penalty, x, *options.proof())
    reason = "out_of_reach" if options.solver == "auto" else "local"
    return Solution.without_search(x, value, least_loss(program, program.region), reason)


def check_milp_size(size: int, options: Options) -> None:
    """Refuse a mixed-integer program that would not even get started."""
    if options.solver == "milp" and size > MOST_MILP_VARIABLES:
        raise InputError(
            f"solver='milp' takes at most {MOST_MILP_VARIABLES:,} penalised coefficients, not "
            f"{size:,}. Use solver='auto', which is also far faster."
        )


def _prove_design_by_milp(
    design: Design, penalty: Concave, start: np.ndarray, options: Options
) -> Solution:
    from parsimo.engine.exact.milp import prove_by_milp

    size, columns = len(design.candidates), design.columns(design.candidates)
    program = Program(
        sparse.csr_array(columns @ columns.T + design.ridge * np.eye(size)),
        -columns @ design.response,
        float(design.response @ design.response) / 2,
        np.arange(size),
        Polyhedron.within(np.full(size, -np.inf), np.full(size, np.inf)),
    )
    solution = prove_by_milp(program, penalty, start[design.candidates], *options.proof())
    coef = np.zeros(design.n_columns)
    coef[design.candidates] = solution.x
    return solution.improved(coef, design.objective(coef, penalty))


def _best_lla(design: Design, penalty: Concave, options: Options) -> np.ndarray:
    points = approximate_linearly(design, penalty, options.lla_weights(penalty, design.n_columns))
    return min(points, key=lambda point: design.objective(point, penalty))


def _ridge_solution(design: Design) -> np.ndarray:
    """Return the unpenalised minimiser, of least norm if there are many."""
    coef = np.zeros(design.n_columns)
    if len(design.candidates) and design.response.any():
        left, singular, right = np.linalg.svd(design.columns(design.candidates), False)
        kept = singular > 1e-11 * singular[0]
        shrunk = singular[kept] / (singular[kept] ** 2 + design.ridge)
        coef[design.candidates] = left[:, kept] @ (shrunk * (right[kept] @ design.response))
    return coef
