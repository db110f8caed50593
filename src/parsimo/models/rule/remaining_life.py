"""The loop behind the augmented restricted mean."""

import math

import numpy as np

from parsimo.engine.jit import kernel

FLOOR = 0.05  # The least chance of remaining uncensored that anything is divided by.


@kernel
def walk_grid(
    knots: np.ndarray,
    jumps: np.ndarray,
    risks: np.ndarray,
    censoring_at_knots: np.ndarray,
    censoring_at_exit: np.ndarray,
    censoring_risk: np.ndarray,
    arm: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    means: np.ndarray,
    outcome: np.ndarray,
) -> None:
    """Fill ``means`` and ``outcome`` by walking back from the horizon, which is the last knot.

    The censoring arguments hold cumulative baseline hazards, from just before each time.
    """
    for i in range(risks.shape[0]):
        for k in range(risks.shape[1]):
            further = 0.0  # The expected life beyond knot j of someone who reaches it.
            correction = 0.0
            for j in range(len(jumps), -1, -1):
                start = knots[j - 1] if j > 0 else 0.0
                if k == arm[i] and event[i] and start <= time[i] < knots[j]:
                    uncensored = math.exp(-censoring_at_exit[i] * censoring_risk[i])
                    correction -= (further + knots[j] - time[i]) / max(uncensored, FLOOR)
                further += knots[j] - start
                if j > 0:
                    survives = math.exp(-jumps[j - 1] * risks[i, k])
                    if k == arm[i] and start <= time[i]:
                        uncensored = math.exp(-censoring_at_knots[k, j - 1] * censoring_risk[i])
                        correction += (1 - survives) * further / max(uncensored, FLOOR)
                    further *= survives
            means[i, k] = further
            if k == arm[i]:
                outcome[i] = further + correction
