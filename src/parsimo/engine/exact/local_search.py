"""Iterated local search on ``b'Gb / 2 - c'b + sum P(|b|)``.

Each round drops a few coefficients, forces a few others in, descends, and keeps the result if it
is better. It crosses the ridges between supports at which coordinate descent stops.
"""

from typing import NamedTuple

import numpy as np

from parsimo.engine.dense import add_scaled, copy
from parsimo.engine.exact.penalty import Concave, penalised_step, penalty_value
from parsimo.engine.jit import inner_kernel, kernel

_PENALISED, _FORCED_IN, _FORCED_OUT = 0, 1, 2
_MOST_CHANGES = 3
_IDLE_ROUNDS_BEFORE_RESTART = 150
_DRAWS_PER_ROUND = 2 + 3 * _MOST_CHANGES


class _State(NamedTuple):
    gram: np.ndarray
    linear: np.ndarray
    diagonal: np.ndarray
    coef: np.ndarray
    pull: np.ndarray  # c - Gb
    role: np.ndarray
    active: np.ndarray


def search(
    gram: np.ndarray,
    linear: np.ndarray,
    penalty: Concave,
    start: np.ndarray,
    rounds: int,
    work_limit: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the best point met in so many rounds, or within so many multiplications."""
    size = len(linear)
    state = _State(
        gram,
        linear,
        gram.diagonal().copy(),
        start.copy(),
        np.empty(size),
        np.zeros(size, np.int8),
        np.empty(size, np.int64),
    )
    best = np.empty(size)
    draws = rng.random((rounds, _DRAWS_PER_ROUND))
    _search(state, penalty, draws, float(work_limit), np.empty(size), best)
    return best


@kernel
def _search(
    state: _State,
    penalty: Concave,
    draws: np.ndarray,
    work_limit: float,
    current: np.ndarray,
    best: np.ndarray,
) -> None:
    work, idle, current_value, best_value = 0.0, 0, np.inf, np.inf
    for turn in range(len(draws) + 1):
        restart = idle >= _IDLE_ROUNDS_BEFORE_RESTART
        if turn > 0:
            _perturb(state, penalty, draws[turn - 1], restart)
            work += _descend(state, penalty, 1e-2)
            state.role[:] = _PENALISED
        work += _descend(state, penalty, 3e-4)
        value = _value(state, penalty)
        idle = 0 if restart or value < current_value - 1e-5 * penalty.ceiling else idle + 1
        if restart or value < current_value:
            current_value = value
            copy(state.coef, current)
        if value < best_value:
            best_value = value
            copy(state.coef, best)
        if work > work_limit:
            return
        copy(current, state.coef)


@inner_kernel
def _perturb(state: _State, penalty: Concave, draws: np.ndarray, restart: bool) -> None:
    """Force some coefficients out (all of them on a restart), and promising ones in."""
    coef, size = state.coef, len(state.coef)
    in_use = _list_support(state)
    drops = in_use if restart else min(int(draws[0] * (_MOST_CHANGES + 1)), in_use)
    for k in range(drops):
        place = 0 if restart else int(draws[2 + k] * in_use)
        coef[state.active[place]], state.role[state.active[place]] = 0.0, _FORCED_OUT
        in_use -= 1
        state.active[place] = state.active[in_use]
    _refresh_pull(state)
    for k in range(max(int(draws[1] * (_MOST_CHANGES + 1)), 1 if drops == 0 else 0)):
        # The strongest pull in a sample: a long stride explores, a short one is greedy.
        stride = int(min(1.0 / (draws[2 + _MOST_CHANGES + k] ** 2 + 1e-12), size))
        chosen, strongest = -1, -1.0
        for j in range(int(draws[2 + 2 * _MOST_CHANGES + k] * stride), size, stride):
            if state.role[j] == _PENALISED and abs(coef[j]) < penalty.knee:
                strength = state.pull[j] ** 2 / state.diagonal[j]
                if strength > strongest:
                    chosen, strongest = j, strength
        if chosen >= 0:
            state.role[chosen] = _FORCED_IN
            step = state.pull[chosen] / state.diagonal[chosen]
            coef[chosen] += step
            add_scaled(-step, state.gram[chosen], state.pull)


@inner_kernel
def _descend(state: _State, penalty: Concave, tolerance: float) -> float:
    """Run coordinate descent to a coordinate-wise minimum. Return the work done."""
    coef, pull, active, size = state.coef, state.pull, state.active, len(state.coef)
    work = 0.0
    for turn in range(100):
        count = _refresh_pull(state)
        work += size * (count + 8.0)
        joined = _admit(state, penalty, count)
        if joined == count and turn > 0:
            break
        for _ in range(100):
            largest = 0.0
            for k in range(joined):
                j = active[k]
                curvature = state.diagonal[j]
                new = pull[j] / curvature + coef[j]
                if state.role[j] != _FORCED_IN:
                    new = penalised_step(pull[j] + curvature * coef[j], curvature, penalty)
                step, coef[j] = new - coef[j], new
                if step != 0.0:
                    largest = max(largest, step * step * curvature)
                    for other in range(joined):
                        pull[active[other]] -= step * state.gram[j, active[other]]
            work += 4.0 * joined * (joined + 15)
            if largest <= (tolerance * penalty.level) ** 2:
                break
    else:
        _refresh_pull(state)
    return work


@inner_kernel
def _admit(state: _State, penalty: Concave, count: int) -> int:
    """Append the zero coefficients that gain most by moving. Return the new count.

    Admitting all that would move lets the first of several correlated columns beat the best one.
    """
    waiting, largest = count, 0.0
    for j in range(len(state.coef)):
        pull, curvature = state.pull[j], state.diagonal[j]
        if abs(pull) <= penalty.level and curvature > penalty.concavity:
            continue
        idle = state.coef[j] == 0.0 and state.role[j] == _PENALISED
        if idle and penalised_step(pull, curvature, penalty) != 0.0:
            state.active[waiting] = j
            waiting += 1
            largest = max(largest, pull * pull / curvature)
    for k in range(count, waiting):
        j = state.active[k]
        if state.pull[j] ** 2 / state.diagonal[j] >= 0.7 * largest:
            state.active[count] = j
            count += 1
    return count


@inner_kernel
def _list_support(state: _State) -> int:
    count = 0
    for j in range(len(state.coef)):
        if state.coef[j] != 0.0:
            state.active[count] = j
            count += 1
    return count


@inner_kernel
def _refresh_pull(state: _State) -> int:
    """Recompute the pull on every coefficient. Return the size of the support, now in `active`."""
    count = _list_support(state)
    copy(state.linear, state.pull)
    for j in state.active[:count]:
        add_scaled(-state.coef[j], state.gram[j], state.pull)
    return count


@inner_kernel
def _value(state: _State, penalty: Concave) -> float:
    total = 0.0
    for j in range(len(state.coef)):
        if state.coef[j] != 0.0:
            total += penalty_value(abs(state.coef[j]), penalty)
            total -= state.coef[j] * (state.linear[j] + state.pull[j]) / 2.0
    return total
