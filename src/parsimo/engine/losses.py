"""The losses. Each sees the linear predictor, never X.

A loss is a class that lays out its rows, and a kernel that turns the predictor into a value, a
residual (minus the gradient) and a curvature. Kernels are chosen by a code at run time, so that one
compilation serves them all.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from parsimo.engine.arrays import Floats, Ints, Numbers
from parsimo.engine.jit import inner_kernel, kernel, plain_int, unsigned
from parsimo.engine.pointers import by_address

QUADRATIC, LOGISTIC, COX, LOGLOGISTIC, LOGNORMAL, WEIBULL = range(6)
LAWS = {"loglogistic": LOGLOGISTIC, "lognormal": LOGNORMAL, "weibull": WEIBULL}
_LEAST_CURVATURE = 1e-12


@by_address
class Rows(NamedTuple):
    """A loss on the rows of one fit. The solver's columns follow this order."""

    code: int
    origin: Ints  # The row of X behind each; a loss may add rows of its own after these.
    weight: Floats  # Sums to 1 over `origin`.
    stretch: Floats  # Multiplies every column: a quadratic loss carries its weights here.
    target: Floats
    event: Floats
    offset: Floats
    predictor: Floats  # Responses by rows.
    residual: Floats
    # The Hessian is sum_i curvature_i (x_i - m_i)(x_i - m_i)', where the running mean m moves the
    # fraction share_i of the way to x_i after each row. Shares are 0 for a sum over rows.
    curvature: Floats
    share: Floats


class Setup(NamedTuple):
    """What a loss tells the solver before the first step."""

    rows: Rows
    intercept: float = 0.0  # Its starting value.
    level: float = 0.0  # Taken out of the outcome, and added back to the intercept.
    spread: float = 1.0  # The size of a typical residual.
    precision_column: Floats | None = None
    precision: float = 1.0


@dataclass(frozen=True, eq=False)
class Loss:
    """What the solver asks of a loss."""

    has_intercept: ClassVar[bool] = True
    ignores_shifts: ClassVar[bool] = False
    non_negative: ClassVar[bool] = True  # The duality gap rests on this bound.

    def set_up(self, weights: Floats, offset: Floats, intercept: bool) -> Setup:
        """Lay out the rows of positive weight. ``weights`` sum to 1."""
        raise NotImplementedError

    def total(
        self, chosen: Ints, weights: Floats, predictors: Floats, precisions: Floats
    ) -> Floats:
        """Return the weighted sum of the loss over some rows, for each column of ``predictors``."""
        own = {k: v[chosen] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        mass = weights.sum()
        setup = replace(self, **own).set_up(weights / mass, np.zeros(len(chosen)), False)
        rows = setup.rows
        table = np.zeros((predictors.shape[1], len(rows.weight)))
        table[:, : len(rows.origin)] = predictors.T[:, rows.origin]
        table *= rows.stretch
        if setup.precision_column is not None:
            table += np.outer(precisions, setup.precision_column)
        totals = np.empty(len(table))
        _evaluate_each(rows, table, totals)
        return mass * totals


def _rows(code: int, origin: Ints, n_responses: int = 1, extra: int = 0, **given: Numbers) -> Rows:
    """Build `Rows` from per-row arrays of the whole sample."""
    names = ("weight", "stretch", "target", "event", "offset", "curvature", "share")
    fields = dict(zip(names, np.zeros((len(names), len(origin) + extra)), strict=True))
    fields["stretch"][: len(origin)] = 1.0
    for name, values in given.items():
        fields[name][: len(origin)] = values[origin]
    predictor, residual = np.zeros((2, n_responses, len(origin) + extra))
    return Rows(code, origin, predictor=predictor, residual=residual, **fields)


@dataclass(frozen=True, eq=False)
class Squared(Loss):
    """``sum_i w_i (y_i - eta_i)**2 / 2``."""

    y: Numbers

    def set_up(self, weights: Floats, offset: Floats, intercept: bool) -> Setup:
        origin, stretch = np.flatnonzero(weights), np.sqrt(weights)
        y = self.y - offset
        member = y[origin[0]]  # Averaging about a member leaves a constant outcome exactly 0.
        level = float(member + weights @ (y - member)) if intercept else 0.0
        target = stretch * (y - level)
        rows = _rows(QUADRATIC, origin, weight=weights, stretch=stretch, target=target)
        return Setup(rows, level=level, spread=math.sqrt(target @ target))


@dataclass(frozen=True, eq=False)
class Discriminant(Loss):
    """``scale * |X B|**2 / 2 - trace(linear' B)``, with ``linear`` of shape (p,) or (p, K)."""

    linear: Floats
    scale: float = 1.0

    has_intercept = False
    non_negative = False

    def set_up(self, weights: Floats, offset: Floats, intercept: bool) -> Setup:
        n, n_responses = len(weights), self.linear.shape[1] if self.linear.ndim > 1 else 1
        stretch = np.full(n, math.sqrt(self.scale))
        rows = _rows(QUADRATIC, np.arange(n), n_responses, weight=weights, stretch=stretch)
        return Setup(rows, spread=float(np.abs(self.linear).max(initial=0.0)))


@inner_kernel
def _quadratic(rows: Rows, first: int, last: int) -> float:
    total, target = 0.0, rows.target[first:last]
    for k in range(len(rows.residual)):
        predictor, residual = rows.predictor[k, first:last], rows.residual[k, first:last]
        for i in range(len(target)):
            residual[i] = target[i] - predictor[i]
            total += residual[i] * residual[i]
    return 0.5 * total


@dataclass(frozen=True, eq=False)
class Logistic(Loss):
    """``sum_i w_i (log(1 + exp(eta_i)) - y_i eta_i)``, with y in [0, 1]."""

    y: Numbers

    def set_up(self, weights: Floats, offset: Floats, intercept: bool) -> Setup:
        rows = _rows(
            LOGISTIC, np.flatnonzero(weights), weight=weights, target=self.y, offset=offset
        )
        mean = min(max(float(weights @ self.y), 1e-12), 1 - 1e-12)
        return Setup(rows, intercept=math.log(mean / (1 - mean)) - float(weights @ offset))


@inner_kernel
def _softplus(u: float) -> tuple[float, float, float]:
    """Return ``log(1 + exp(u))`` and its first two derivatives."""
    small = math.exp(-abs(u))
    large = 1.0 / (1.0 + small)
    return max(u, 0.0) - math.log(large), large if u > 0.0 else small * large, small * large * large


@inner_kernel
def _logistic(rows: Rows, first: int, last: int) -> float:
    total = 0.0
    for i in range(unsigned(first), unsigned(last)):
        eta, weight, y = rows.predictor[0, i], rows.weight[i], rows.target[i]
        value, slope, curvature = _softplus(eta)
        total += weight * (value - y * eta)
        rows.residual[0, i] = weight * (y - slope)
        rows.curvature[i] = weight * max(curvature, _LEAST_CURVATURE)
    return total


@dataclass(frozen=True, eq=False)
class Cox(Loss):
    """Minus the mean log partial likelihood, with Breslow's ties, less its saturated value."""

    time: Numbers
    event: Numbers

    has_intercept = False
    ignores_shifts = True

    def set_up(self, weights: Floats, offset: Floats, intercept: bool) -> Setup:
        origin = np.flatnonzero(weights)
        origin = origin[np.argsort(self.time[origin], kind="stable")[::-1]]
        rows = _rows(COX, origin, weight=weights, event=self.event, offset=offset)
        # Latest first, so a risk set is a prefix. Tied deaths count at the last row of their tie.
        time = self.time[origin]
        opens_tie = np.r_[True, time[1:] != time[:-1]]
        deaths = np.add.reduceat(rows.weight * rows.event, np.flatnonzero(opens_tie))
        rows.target[np.roll(opens_tie, -1)] = deaths
        return Setup(rows)


@inner_kernel
def _cox(rows: Rows) -> float:
    """Risks are taken relative to the highest so far, so no spread of them can overflow."""
    eta, highest = rows.predictor[0], rows.predictor[0, 0]
    total = at_risk = 0.0
    for i in range(len(eta)):
        if eta[i] > highest:
            at_risk, highest = at_risk * math.exp(highest - eta[i]), eta[i]
        risk = rows.weight[i] * math.exp(eta[i] - highest)
        at_risk += risk
        rows.share[i] = risk / at_risk
        if rows.target[i] > 0.0:
            total += rows.target[i] * (math.log(at_risk / rows.target[i]) + highest)
        total -= rows.weight[i] * rows.event[i] * eta[i]
    deaths = 0.0  # Those expected among the rows up to this one.
    for i in range(len(eta) - 1, -1, -1):
        deaths += rows.target[i]
        expected = rows.share[i] * deaths
        deaths -= expected
        rows.residual[0, i] = rows.weight[i] * rows.event[i] - expected
        # Welford's update, which makes the covariance of every risk set one sum of squares.
        rows.curvature[i] = max(expected, rows.weight[i] * _LEAST_CURVATURE) * (1.0 - rows.share[i])
    return total


@dataclass(frozen=True, eq=False)
class AcceleratedFailure(Loss):
    """Minus the mean log-likelihood of a censored log time, in ``u = tau * log_time - eta``.

    The precision ``tau`` is the coefficient of one more column, which also has a row of its own for
    the Jacobian ``-mean(event) * log(tau)``. The problem is then convex and a sum over rows.
    That row's target is ``mean(event)``, and its event the starting precision.
    """

    log_time: Numbers
    event: Numbers
    law: str = "loglogistic"

    non_negative = False

    def set_up(self, weights: Floats, offset: Floats, intercept: bool) -> Setup:
        origin = np.flatnonzero(weights)
        rows = _rows(
            LAWS[self.law], origin, extra=1, weight=weights, event=self.event, offset=offset
        )
        rows.target[-1] = rows.weight @ rows.event
        level = float(rows.weight[:-1] @ self.log_time[origin]) if intercept else 0.0
        column = np.append(level - self.log_time[origin], 1.0)
        spread = max(math.sqrt(rows.weight @ column**2), 0.1 * np.abs(column[:-1]).max())
        rows.event[-1] = precision = 1 / (spread or 1.0)
        return Setup(rows, level=level, precision_column=column, precision=precision)


@inner_kernel
def _normal_tail(u: float) -> tuple[float, float, float]:
    """Return ``-log(Phi(-u))`` and its first two derivatives."""
    minus_log_density = 0.5 * (u * u + math.log(2.0 * math.pi))
    if u > 35.0:  # The tail underflows.
        excess = (1.0 - (2.0 - 10.0 / u**2) / u**2) / u
        return minus_log_density + math.log(u + excess), u + excess, (u + excess) * excess
    tail = 0.5 * math.erfc(u / math.sqrt(2.0))
    hazard = math.exp(-minus_log_density) / tail
    return -math.log(tail), hazard, hazard * (hazard - u)


@inner_kernel
def _accelerated_failure(rows: Rows, first: int, last: int) -> float:
    total = 0.0
    for i in range(first, min(last, len(rows.origin))):
        u, died = -rows.predictor[0, i], rows.event[i]
        if rows.code == LOGLOGISTIC:
            value, slope, curvature = _softplus(u)
            both = 1.0 + died
            value, slope, curvature = both * value - died * u, both * slope - died, both * curvature
        elif rows.code == WEIBULL:
            curvature = math.exp(u)
            value, slope = curvature - died * u, curvature - died
        elif died:
            value, slope, curvature = 0.5 * u * u, u, 1.0
        else:
            value, slope, curvature = _normal_tail(u)
        total += rows.weight[i] * value
        rows.residual[0, i] = rows.weight[i] * slope
        rows.curvature[i] = rows.weight[i] * max(curvature, _LEAST_CURVATURE)
    if last > len(rows.origin):
        precision, deaths = rows.predictor[0, -1], rows.target[-1]
        total += -deaths * math.log(precision) if precision > 0.0 else math.inf
        rows.residual[0, -1] = deaths / precision
        rows.curvature[-1] = deaths / precision**2
    return total


@inner_kernel
def evaluate_rows(rows: Rows, first: int, last: int) -> float:
    """Return the loss of a run of rows (all of them, for Cox), and fill in its derivatives."""
    if rows.code == QUADRATIC:
        return _quadratic(rows, first, last)
    if rows.code == LOGISTIC:
        return _logistic(rows, first, last)
    if rows.code == COX:
        return _cox(rows)
    return _accelerated_failure(rows, first, last)


@inner_kernel
def unexplained(rows: Rows, loss: float, null_loss: float) -> float:
    """Return the share of the null model's loss, or of its variance, that a likelihood leaves."""
    if rows.code < LOGLOGISTIC:
        return loss / null_loss
    return (rows.event[-1] / rows.predictor[0, -1]) ** 2


@kernel
def _evaluate_each(rows: Rows, predictors: Floats, out: Floats) -> None:
    for k in range(len(predictors)):
        for i in range(predictors.shape[1]):
            rows.predictor[0, i] = predictors[k, i]
        out[k] = evaluate_rows(rows, plain_int(0), predictors.shape[1])
