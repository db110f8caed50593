"""Find the peers that lead on a task, and the loosest tolerance at which each is accurate."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.engine.accuracy import Judge
from benchmarks.engine.peers import PEERS, Peers
from benchmarks.engine.task import Task

SETTINGS = Path(__file__).with_name("settings.json")
CONTENDER = 1.3  # A peer within this factor of the leader is timed again beside it.
LONGEST = 90.0  # CPU seconds, for any one run of the search.
TIGHTEST = 1e-16
SHARE_OF_GRID = 0.9  # pycasso cannot be kept from ending its path a few alphas early.

Leaders = dict[str, dict[str, float]]  # For "accurate" and "default": each peer's tolerance.


class Trial(NamedTuple):
    """One run of a peer."""

    peer: str
    tol: float
    seconds: float
    error: float


def trial(peers: Peers, name: str, task: Task, judge: Judge, tol: float, cap: float = 0) -> Trial:
    """Time and judge a peer. One that overruns `cap` seconds gets an infinite time."""
    run = peers.run(name, task, tol, cap)
    if run is None:
        outcome = Trial(name, tol, np.inf, np.inf)
    else:
        outcome = Trial(name, tol, run.seconds, judge.error(run.solutions, SHARE_OF_GRID))
    print(f"  {name} tol={tol:g}: {outcome.seconds:.3f} s, {outcome.error:.1e}", file=sys.stderr)
    return outcome


def search(peers: Peers, task: Task, judge: Judge) -> Leaders:
    """Run every peer at its defaults, then tighten it until it is accurate or beaten."""
    # Cross-validation is judged on its full path, so the tolerances are found without the folds.
    single = replace(task, folds=None)
    defaults, accurate, cap = [], [], LONGEST
    for name, peer in PEERS.items():
        if peer.solves(task):
            defaults.append(trial(peers, name, single, judge, peer.default_tol, cap))
            if found := _tighten(peers, single, judge, defaults[-1], cap):
                accurate.append(found)
                cap = min(cap, CONTENDER * found.seconds)
    answered = [run for run in defaults if np.isfinite(run.error)]
    # Runs at the defaults are short, so more of them can be afforded.
    return {"accurate": _within(CONTENDER, accurate), "default": _within(CONTENDER**2, answered)}


def read_settings() -> dict[str, Leaders]:
    """Return the outcome of the last search, by case."""
    return json.loads(SETTINGS.read_text()) if SETTINGS.is_file() else {}


def store_settings(case: str, leaders: Leaders) -> None:
    """Replace one case's line of the settings."""
    settings = read_settings() | {case: leaders}
    lines = [f"  {json.dumps(name)}: {json.dumps(settings[name])}" for name in sorted(settings)]
    SETTINGS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _tighten(peers: Peers, task: Task, judge: Judge, last: Trial, cap: float) -> Trial | None:
    failed_tol = 1e3 * last.tol  # A default may be tighter than the target needs.
    while not last.error <= judge.target:
        if last.seconds > cap or last.tol <= TIGHTEST or not np.isfinite(last.error):
            return None
        decades = np.log10(last.error / judge.target) / PEERS[last.peer].order
        failed_tol = last.tol
        last = trial(peers, last.peer, task, judge, _shift(last.tol, -max(1, int(decades))), cap)
    # A whole decade can overshoot by much of the time, so step back by halves of one.
    while (looser := _shift(last.tol, 0.5)) < failed_tol:
        step = trial(peers, last.peer, task, judge, looser, cap)
        if not step.error <= judge.target:
            break
        last = step
    return last


def _shift(tol: float, decades: float) -> float:
    return float(f"{tol * 10**decades:.2g}")


def _within(factor: float, trials: list[Trial]) -> dict[str, float]:
    ranked = sorted(trials, key=lambda run: run.seconds)
    return {run.peer: run.tol for run in ranked if run.seconds <= factor * ranked[0].seconds}
