"""The settings that the estimator and `minimize_concave` share, checked once."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from parsimo.checks import check_choice, check_count, check_number, random_generator
from parsimo.engine.concave import DEFAULT_GAMMA, LINEAR_END
from parsimo.engine.exact.certificate import Stopwatch
from parsimo.engine.exact.lla import STARTS, starting_weights
from parsimo.engine.exact.penalty import Concave
from parsimo.engine.exact.proof import ProofSettings

QUICK_ROUNDS = 100  # Of the local search, where it runs many times over.
SOLVERS = ("auto", "milp", "heuristic", "lla")


@dataclass(frozen=True)
class Options:
    """How to search, and what to prove. `ConcaveRegression` documents the fields."""

    solver: str = "auto"
    time_limit: float = 10.0
    scope: str = "auto"
    box_factor: float = 1.5
    lla_start: str = "all"
    n_random_starts: int = 3
    seed: int = 0
    search_rounds: int = 2000
    give_up: bool = True
    clock: Callable[[], float] = time.perf_counter

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("scope", self.scope, ("auto", "global", "box"))
        check_choice("lla_start", self.lla_start, STARTS)
        check_count("n_random_starts", self.n_random_starts)
        check_count("search_rounds", self.search_rounds)
        check_number("box_factor", self.box_factor, above=1)
        if self.time_limit != math.inf:
            check_number("time_limit", self.time_limit, least=0)

    def proof(self) -> tuple[ProofSettings, Stopwatch]:
        """Return the settings of a proof, and a fresh clock for it."""
        settings = ProofSettings(self.scope, float(self.box_factor), self.give_up)
        return settings, Stopwatch(float(self.time_limit), self.clock)

    def lla_weights(self, penalty: Concave, size: int) -> list[np.ndarray]:
        """Return the starts of local linear approximation: all, unless it is the solver."""
        start = self.lla_start if self.solver == "lla" else "all"
        return starting_weights(penalty, size, start, self.n_random_starts, self.seed)


def penalty_shape(name: Any, gamma: Any) -> Concave:
    """Return the named penalty at level 1."""
    check_choice("penalty", name, LINEAR_END)
    gamma = DEFAULT_GAMMA[name] if gamma is None else gamma
    check_number(f"gamma for {name.upper()}", gamma, above=LINEAR_END[name] + 1)
    return Concave.of(1.0, gamma, LINEAR_END[name])


def draw_seed(random_state: Any) -> int:
    """Turn any of scikit-learn's kinds of ``random_state`` into a whole number."""
    return int(random_generator(random_state).integers(2**31))
