"""What is refused before a fit, and what the user is warned of after it."""

import numpy as np
from numpy.typing import NDArray

from parsimo.data.names import count, examples, quote
from parsimo.data.outcomes import require_events
from parsimo.data.table import Table
from parsimo.errors import InputError
from parsimo.models.aft.clinical import Ridge
from parsimo.models.aft.cohort import Cohort

FEWEST_EVENTS = 3
CONVINCING_Z = 2.0
_LEAST_MASS = 0.9


def check_events(y: NDArray[np.void]) -> None:
    """Refuse an outcome from which no distribution of times can be learnt."""
    require_events(y["event"], FEWEST_EVENTS)
    times = y["time"][y["event"]]
    if times.min() == times.max():
        raise InputError(
            f"Every event is at time {times[0]:g}, so there is no spread of times to model. "
            "Check the time column; for a yes/no outcome, use a classifier."
        )


def gene_matrix(genes: Table) -> NDArray:
    """Return the genes as numbers. Text among them is most often an unlisted clinical column."""
    try:
        return genes.numbers()
    except InputError as error:
        if genes.is_numeric.all():
            raise
        raise InputError(f"{error} If it is a clinical category, list it in clinical.") from None


def check_free_columns(cohort: Cohort, ridge: Ridge | None) -> None:
    """Refuse unpenalised clinical terms that could pass through every event."""
    for part in reversed(cohort.parts):
        n_free = part.basis.n_free(ridge or Ridge(1.0, 1.0))
        n_events = int(np.count_nonzero(part.weights * cohort.event))
        if n_free >= n_events:
            raise InputError(
                f"The intercept and the unpenalised clinical terms take {count(n_free, 'column')}, "
                f"but there are only {count(n_events, 'event')} to fit them to"
                f"{'' if part is cohort.whole else ' in a training fold'}. Use fewer or linear "
                "terms, or let them shrink, as the default loss and clinical_ridge do."
            )


def eventless_levels(cohort: Cohort, clinical: Table) -> list[str]:
    """Name the levels in which nobody had an event."""
    encoder, cautions = cohort.whole.basis.encoder, []
    with_events = clinical.rows(cohort.event)
    for j, kind in enumerate(encoder.kinds):
        if j in encoder.levels:
            levels, seen = encoder.levels[j], encoder.codes(with_events, j)
            empty = [level for code, level in enumerate(levels) if code not in seen]
        elif kind == "binary":
            empty = list(set(clinical.column(j).dropna()) - set(with_events.column(j)))
        else:
            continue
        if empty:
            cautions.append(
                f"Nobody with {quote(encoder.labels[j])} at {examples(empty)} had an event, so the "
                "data do not bound that time ratio. Consider pooling levels."
            )
    return cautions


def unreliable_weights(mass: float, effective_size: float, n_events: int) -> list[str]:
    """Say when Kaplan-Meier weights bias least squares, or rest it on a few people."""
    problems = []
    if mass < _LEAST_MASS:
        problems.append(f"sum to only {mass:.2f}, as follow-up ends before the longest lives do")
    if effective_size < n_events / 2:
        problems.append(f"make the {n_events:,} events count as {effective_size:.1f}")
    if not problems:
        return []
    return [
        f"The Kaplan-Meier weights {', and '.join(problems)}. Stute's estimator is unreliable "
        "here: use the default loss."
    ]


def unproven_genes(n_selected: int, z: float, has_clinical: bool) -> list[str]:
    """Say when the selected genes did not clearly lower the held-out loss."""
    if not n_selected or not z < CONVINCING_Z:
        return []
    rival = "the clinical terms" if has_clinical else "a model without them"
    return [
        f"The selected features were not shown to add anything to {rival}: their gain in "
        f"cross-validation is under {CONVINCING_Z:g} standard errors. They are "
        "exploratory, not findings."
    ]
