"""A study's outcomes and arms, in the form that the fit works on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from parsimo.data.names import count
from parsimo.errors import InputError
from parsimo.tuning.folds import Strata, group_codes, label_codes

_HORIZON_QUANTILE = 0.75
_MOST_ARMS = 20


@dataclass(frozen=True)
class Study:
    """Who received what, and how they fared.

    Arms are numbered in order of first appearance, so that no result depends on their labels.

    Attributes
    ----------
    labels : ndarray of shape (n_arms,)
    arm : ndarray of shape (n_samples,)
        Positions in ``labels``.
    outcome, event : ndarray of shape (n_samples,)
        ``event`` is None unless the outcome is a time to an event.
    propensity : ndarray of shape (n_samples,) or None
        The known chance of the arm received.
    cluster : ndarray of shape (n_samples,) or None
        Rows that share a number are not independent.
    direction : float
        1 if a higher outcome is better, else -1.
    costs : ndarray of shape (n_arms,)
        In the outcome's units.
    horizon : float or None
        Where the restricted mean ends.
    """

    labels: np.ndarray
    arm: np.ndarray
    outcome: np.ndarray
    event: np.ndarray | None
    propensity: np.ndarray | None
    cluster: np.ndarray | None
    direction: float
    costs: np.ndarray
    horizon: float | None

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        groups: Any = None,
        *,
        higher_is_better: bool = True,
        costs: Mapping[Any, float] | None = None,
        horizon: float | None = None,
    ) -> Self:
        """Read an outcome that `check_trial` has passed."""
        fields = y.dtype.names or ()
        arm = label_codes(y["treatment"])
        labels = y["treatment"][np.unique(arm, return_index=True)[1]]
        _check_arms(labels, len(y))
        outcome = np.ascontiguousarray(y["outcome"])
        event = np.ascontiguousarray(y["event"]) if "event" in fields else None
        return cls(
            labels,
            arm,
            outcome,
            event,
            np.ascontiguousarray(y["propensity"]) if "propensity" in fields else None,
            None if groups is None else group_codes(groups, len(y)),
            1.0 if higher_is_better else -1.0,
            _costs_by_arm(costs, labels),
            _horizon(horizon, outcome, event),
        )

    def __len__(self) -> int:
        return len(self.arm)

    @property
    def n_arms(self) -> int:
        return len(self.labels)

    @property
    def received(self) -> np.ndarray:
        """An array of rows by arms that is true for the arm received."""
        return self.arm[:, None] == np.arange(self.n_arms)

    @property
    def shares(self) -> np.ndarray:
        return np.bincount(self.arm, minlength=self.n_arms) / len(self)

    def take(self, rows: np.ndarray) -> Self:
        names = ("arm", "outcome", "event", "propensity", "cluster")
        present = {name: part for name in names if (part := getattr(self, name)) is not None}
        return replace(self, **{name: part[rows] for name, part in present.items()})

    def strata(self) -> Strata:
        """Balance the arms, and the events within each."""
        needed = {f"in arm '{label}'": self.arm == k for k, label in enumerate(self.labels)}
        strata = Strata(self.arm, needed)
        return strata if self.event is None else strata.crossed_with(self.event)

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Sum rows into independent units."""
        if self.cluster is None:
            return values
        sums = np.zeros((self.cluster.max() + 1, *values.shape[1:]))
        np.add.at(sums, self.cluster, values)
        return sums

    def design_effect(self, deviations: np.ndarray) -> float:
        """Return how many rows of this centred quantity are worth one independent row."""
        if self.cluster is None or not deviations.any():
            return 1.0
        sums = self.by_cluster(deviations)
        return max(float(sums @ sums / (deviations @ deviations)), 1.0)


def arm_position(label: Any, labels: np.ndarray, role: str) -> int:
    """Find an arm by its label or by the label's spelling, as a command line gives it."""
    for position, known in enumerate(labels.tolist()):
        spellings = {str(known), f"{known:g}" if isinstance(known, float) else str(known)}
        if known == label or str(label) in spellings:
            return position
    raise InputError(f"{role} names the arm {label!r}, but the arms are {sorted(labels.tolist())}.")


def _check_arms(labels: np.ndarray, n_samples: int) -> None:
    if len(labels) < 2:
        raise InputError(
            f"A rule needs at least two arms, but the arms found are {labels.tolist()}, "
            f"in {count(n_samples, 'sample')}. Check the treatment column, and any filter."
        )
    if len(labels) > _MOST_ARMS:
        raise InputError(
            f"The treatment takes {len(labels):,} values, and at most {_MOST_ARMS} arms can be "
            "compared. If it is a dose, cut it into a few levels."
        )


def _costs_by_arm(costs: Mapping[Any, float] | None, labels: np.ndarray) -> np.ndarray:
    by_arm = np.zeros(len(labels))
    if costs is None:
        return by_arm
    if not hasattr(costs, "items"):
        raise InputError(f"costs must map arms to costs in the outcome's units, not {costs!r}.")
    for label, cost in costs.items():
        if not isinstance(cost, Real) or not np.isfinite(float(cost)):
            raise InputError(f"The cost of arm {label!r} must be a finite number, not {cost!r}.")
        by_arm[arm_position(label, labels, "costs")] = cost
    return by_arm


def _horizon(horizon: float | None, time: np.ndarray, event: np.ndarray | None) -> float | None:
    if event is None:
        if horizon is not None:
            raise InputError(
                "horizon applies to a time to an event. Give the event column, or no horizon."
            )
        return None
    if horizon is None:
        return float(np.quantile(time, _HORIZON_QUANTILE))
    if not isinstance(horizon, Real) or not 0 < horizon < np.inf:
        raise InputError(f"horizon must be a positive time, not {horizon!r}.")
    return float(horizon)
