"""What is known about how good a point is, and the record of how that came to be known."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

GAP_TOLERANCE = 1e-4

_REASONS = {
    "out_of_reach": "a proof was out of reach",
    "time_limit": "time ran out",
    "interrupted": "the search was interrupted",
    "inexact": "rounding errors stopped the proof",
}


@dataclass(frozen=True)
class Certificate:
    """How far from the minimum a solution can be, up to floating-point rounding.

    Attributes
    ----------
    objective : float
        The solution's objective value, recomputed from the data.
    lower_bound : float
        No point within `scope` has a smaller objective.
    gap : float
        ``(objective - lower_bound) / objective``. Where the loss can be negative, both values are
        first measured from its least value.
    status : str
        ``"optimal"``: the gap is at most 1e-4. ``"out_of_reach"``: the proof was given up, as it
        could not have ended in time. ``"time_limit"`` and ``"interrupted"``: it was cut short, so
        another run may end elsewhere. ``"inexact"``: rounding errors stopped it. ``"local"``: the
        solver attempts none.
    scope : str
        ``"global"``: the bound covers every point. ``"box"``: it covers only the points whose
        coefficients are at most `box` in size, and a better point may lie outside.
    box : float or None
        The half-width of the box, in the units in which the penalty is applied.
    touches_box : bool
        Whether the solution reaches the side of the box, a sign of better points outside.
    global_lower_bound : float
        The best bound known to cover every point, whatever the scope.
    """

    objective: float
    lower_bound: float
    gap: float
    status: str
    scope: str
    box: float | None
    touches_box: bool
    global_lower_bound: float

    def sentence(self) -> str:
        """Say in one plain sentence what was proved."""
        if self.status == "local":
            return "This is a local minimum: no proof was attempted, and a better fit may exist."
        rivals = "no other coefficients"
        if self.scope == "box":
            rivals = f"no other coefficients of size up to {self.box:.3g}"
        if self.status != "optimal":
            ending = "" if self.scope == "global" else ", and larger ones were not ruled out"
            return (
                f"This is the best fit found but is not proved best, as {_REASONS[self.status]}: "
                f"{rivals} can lower the objective by more than {100 * self.gap:.3g}%{ending}."
            )
        claim = f"{rivals} lower the objective by more than {GAP_TOLERANCE:.2%}"
        if self.scope == "box":
            return f"This fit is proved best only within a box: {claim}, but larger ones might."
        return f"This fit is proved to be the global minimum: {claim}."


def certify(
    objective: float,
    global_bound: float,
    reason: str,
    *,
    floor: float = 0.0,
    box: float | None = None,
    box_bound: float = -np.inf,
    largest: float = 0.0,
) -> Certificate:
    """Draw up a certificate: for the box if one is given, and optimal only if the numbers say so.

    ``reason`` says why the search ended, ``floor`` is a value that the loss cannot fall below, and
    ``largest`` is the size of the largest coefficient.
    """
    global_bound = min(global_bound, objective)
    bound = global_bound if box is None else min(max(box_bound, global_bound), objective)
    gap = np.inf
    if np.isfinite(bound):
        gap = (
            0.0 if bound == objective else (objective - bound) / (objective - min(floor, bound, 0))
        )
    status = "inexact" if reason == "optimal" else reason
    if gap <= GAP_TOLERANCE and reason not in ("time_limit", "interrupted", "local"):
        status = "optimal"
    return Certificate(
        float(objective),
        float(bound),
        float(gap),
        status,
        "global" if box is None else "box",
        None if box is None else float(box),
        bool(box is not None and largest >= box * (1 - 1e-6)),
        float(global_bound),
    )


class Stopwatch:
    """The time left for a proof, and its bounds at each moment."""

    def __init__(self, limit: float, clock: Callable[[], float] = time.perf_counter) -> None:
        self.limit, self._clock = limit, clock
        self._records: list[tuple[float, float, float, bool]] = []
        self.restart()

    def restart(self) -> None:
        """Count from now, so that compiling the solver takes nothing from the limit."""
        self._started = self._clock()

    def left(self) -> float:
        """Return the seconds left."""
        return self.limit - (self._clock() - self._started)

    def record(self, objective: float, bound: float, in_box: bool) -> None:
        """Note the best value and the bound as they stand."""
        self._records.append((self._clock() - self._started, objective, bound, in_box))

    def forget(self) -> None:
        """Drop the records so far."""
        self._records.clear()

    def trace(self, scope: str) -> np.ndarray:
        """Return rows of seconds, best value and best bound, for the bounds valid in a scope."""
        table = np.array(self._records, dtype=float).reshape(-1, 4)
        bounds = np.where((table[:, 3] == 0) | (scope == "box"), table[:, 2], -np.inf)
        values = np.minimum.accumulate(table[:, 1])
        bounds = np.minimum(np.maximum.accumulate(bounds), values.min(initial=np.inf))
        return np.column_stack([table[:, 0], values, bounds])


@dataclass(frozen=True)
class Solution:
    """A point, its certificate and the course of the proof.

    Attributes
    ----------
    x : ndarray
        The best point found.
    certificate : Certificate
        How far from the minimum it can be.
    trace : ndarray of shape (n_records, 3)
        Seconds, the best objective and the lower bound, as the proof went on.
    """

    x: np.ndarray
    certificate: Certificate
    trace: np.ndarray

    @classmethod
    def without_search(cls, x: np.ndarray, value: float, bound: float, reason: str) -> Solution:
        """Certify a point by a bound that is known beforehand."""
        certificate = certify(value, bound, reason, floor=bound)
        return cls(x, certificate, np.array([[0.0, value, certificate.lower_bound]]))

    def improved(self, x: np.ndarray, value: float) -> Solution:
        """Put a point of least squares that is no worse under the bounds already proved."""
        old = self.certificate
        certificate = certify(
            value,
            old.global_lower_bound,
            old.status,
            box=old.box,
            box_bound=old.lower_bound,
            largest=np.abs(x).max(),
        )
        trace = np.vstack([self.trace, [self.trace[-1, 0], value, certificate.lower_bound]])
        return Solution(x, certificate, trace)

    def shifted(self, x: np.ndarray, constant: float) -> Solution:
        """Restate a solution of least squares in other variables, with a constant added."""
        old = self.certificate
        objective = old.objective + constant
        distance = old.objective - old.lower_bound
        certificate = replace(
            old,
            objective=objective,
            lower_bound=old.lower_bound + constant,
            global_lower_bound=old.global_lower_bound + constant,
            gap=distance / max(objective, old.objective) if distance else 0.0,
        )
        return Solution(x, certificate, self.trace + np.array([0.0, constant, constant]))
