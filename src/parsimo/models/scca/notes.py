"""What a user must know about a fit, in sentences."""

import numpy as np

from parsimo.data.encoding import constant_notes
from parsimo.data.names import count, examples
from parsimo.engine.scca.solver import LARGEST_SUPPORT, is_full
from parsimo.models.scca.fitting import Fit
from parsimo.models.scca.tables import pair_names


def set_aside(fit: Fit, features: np.ndarray, traits: np.ndarray) -> list[str]:
    """Name the constant columns, and count the gaps in X."""
    notes = constant_notes(features[fit.screening.constant])
    if len(idle := traits[~fit.pairs.y.scales.any(axis=0)]):
        notes.append(
            f"Set aside {count(len(idle), 'trait')} with no variation beyond the diagnosis and "
            f"the covariates: {examples(idle)}."
        )
    tasks = fit.problem.tasks
    visits = sum(len(task.rows) for task in tasks) // len(tasks[0].balance)
    if gaps := fit.screening.gaps // visits:
        notes.append(f"Filled {count(gaps, 'missing value')} of X with the mean in the task.")
    return notes


def empty_pairs(fit: Fit, classes: np.ndarray) -> list[str]:
    """Name the pairs for which nothing was selected, unless that is all of them."""
    empty = ~fit.pairs.active
    if empty.all() or not empty.any():
        return []
    names = np.array(pair_names(classes, len(empty)))[empty.ravel()]
    return [f"Nothing was selected for {examples(names)}, so the correlation there is 0."]


def cautions(fit: Fit) -> list[str]:
    """Tell of a model that is empty, and of a solver that stopped short."""
    found = []
    if not fit.pairs.active.any():
        found.append(
            "Nothing was selected, so every correlation is 0: no association was strong enough "
            "for the penalties (alpha and trait_alpha)."
        )
    if any(map(is_full, fit.solutions)):
        found.append(
            f"The solver stopped short of the optimum at its limit of {LARGEST_SUPPORT:,} "
            "selected features or traits. Raise alpha or trait_alpha, or adjust for ancestry."
        )
    elif not all(solution.converged for solution in fit.solutions):
        found.append("The weights had not settled when the solver stopped. Raise tol or alpha.")
    return found
