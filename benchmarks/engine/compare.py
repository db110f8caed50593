"""Time ours and the leading peers side by side, and lay out the result."""

from itertools import takewhile
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.common.tables import markdown_table, significant
from benchmarks.engine import ours
from benchmarks.engine.accuracy import Judge
from benchmarks.engine.peers import Peers
from benchmarks.engine.search import Leaders, Trial, trial
from benchmarks.engine.task import Task

DEFAULTS_TARGET = 2.0
SLOW = 4.0  # Seconds. Runners-up are not timed again beside a leader that takes longer.
QUICK, MORE_ROUNDS = 1.0, 3  # A short spell of a busy machine can cover all of a quick case's runs.
TOLERANCES = [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1]  # Ours, from the default on.


class Comparison(NamedTuple):
    """The outcome of one case."""

    case: str
    shape: tuple[int, ...]
    ours: Trial
    matched: Trial  # Ours at the loosest tolerance that is accurate.
    accurate: Trial
    default: Trial
    loosened: Trial | None  # Ours at the accuracy of `default`, where we miss the target.


def compare(case: str, task: Task, judge: Judge, peers: Peers, leaders: Leaders) -> Comparison:
    """Time and judge ours and the peers that led in the search."""
    mine = _ours(task, judge, TOLERANCES[0])
    if not mine.error <= judge.target:
        raise RuntimeError(f"{case}: our own error is {mine.error:.1e}.")
    matched = _loosest(task, judge, mine, judge.target)

    done: dict[tuple[str, float], Trial] = {}
    for tolerances in leaders.values():
        for name, tol in tolerances.items():
            if (name, tol) not in done:
                done[name, tol] = trial(peers, name, task, judge, tol)
            if done[name, tol].seconds > SLOW:
                break
    # A peer that has slipped past the target since the search keeps its place: the table shows it.
    accurate, default = (
        min((done[key] for key in leaders[column].items() if key in done), key=lambda t: t.seconds)
        for column in ["accurate", "default"]
    )

    def fastest(so_far: Trial) -> Trial:
        name, tol = so_far.peer, so_far.tol
        new = _ours(task, judge, tol) if name == "parsimo" else trial(peers, name, task, judge, tol)
        return min(so_far, new, key=lambda t: t.seconds)

    for _ in range(MORE_ROUNDS):
        if accurate.seconds < QUICK:
            matched, accurate = fastest(matched), fastest(accurate)
        if max(mine.seconds, default.seconds) < QUICK:
            mine, default = fastest(mine), fastest(default)
    missed = default.seconds < DEFAULTS_TARGET * mine.seconds
    loosened = _loosest(task, judge, matched, default.error) if missed else None
    return Comparison(case, task.X.shape, mine, matched, accurate, default, loosened)


def report(results: list[Comparison]) -> str:
    """Return the tables, in Markdown."""
    at_defaults = "Fastest peer at its defaults"
    header = ["Case", "n x p", "parsimo, accurate", "Fastest accurate peer", "Ratio"]
    header += ["parsimo at its default", at_defaults, "Ratio"]
    rows = [
        [
            r.case,
            "{:,} x {:,}".format(*r.shape),
            *_versus(r.matched, r.accurate),
            *_versus(r.ours, r.default),
        ]
        for r in results
    ]
    pairs = [[(r.matched, r.accurate), (r.ours, r.default), (r.ours, r.accurate)] for r in results]
    accurate, default, untuned = (
        f"{geometric_mean(peer.seconds / mine.seconds for mine, peer in column):.1f}"
        for column in zip(*pairs, strict=True)
    )
    rows.append(["Geometric mean", "", "", "", accurate, "", "", default])
    parts = [
        markdown_table(header, rows),
        f"With parsimo at its default against the accurate peers, the geometric mean is {untuned}.",
    ]
    if loosened := [[r.case, *_versus(r.loosened, r.default)] for r in results if r.loosened]:
        header = ["Case", "parsimo, as accurate as the peer", at_defaults, "Ratio"]
        parts.append(markdown_table(header, loosened))
    return "\n\n".join(parts)


def _ours(task: Task, judge: Judge, tol: float) -> Trial:
    run = ours.run(task, tol=tol)
    return Trial("parsimo", tol, run.seconds, judge.error(run.solutions))


def _loosest(task: Task, judge: Judge, start: Trial, allowed: float) -> Trial:
    """Loosen our tolerance tenfold for as long as the error stays allowed."""
    looser = (tol for tol in TOLERANCES if tol > start.tol)
    passing = list(takewhile(lambda tol: judge.error(ours.solve(task, tol)) <= allowed, looser))
    return _ours(task, judge, passing[-1]) if passing else start


def _versus(mine: Trial, peer: Trial) -> list[str]:
    setting = "" if mine.tol == TOLERANCES[0] else f", `tol` {_power(mine.tol)}"
    ratio = peer.seconds / mine.seconds
    return [_timing(mine) + setting, f"{peer.peer} {_timing(peer)}", f"{ratio:.1f}"]


def _timing(run: Trial) -> str:
    return f"{significant(run.seconds, 2)} ({_power(max(run.error, 0))})"


def _power(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-").replace("e+00", "")
