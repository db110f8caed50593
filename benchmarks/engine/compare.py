"""Time ours and the leading peers side by side, and lay out the result."""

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
LOOSER = [0.3, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5]


class Comparison(NamedTuple):
    """The outcome of one case."""

    case: str
    shape: tuple[int, ...]
    ours: Trial
    accurate: Trial
    default: Trial
    loosened: Trial | None  # Ours at the accuracy of `default`, where we miss the target.


def compare(case: str, task: Task, judge: Judge, peers: Peers, leaders: Leaders) -> Comparison:
    """Time and judge ours and the peers that led in the search."""
    run = ours.run(task)
    mine = Trial("parsimo", 0.0, run.seconds, judge.error(run.solutions))
    if not mine.error <= judge.target:
        raise RuntimeError(f"{case}: our own error is {mine.error:.1e}.")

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
    missed = default.seconds < DEFAULTS_TARGET * mine.seconds
    loosened = _loosened(task, judge, default.error) if missed else None
    return Comparison(case, task.X.shape, mine, accurate, default, loosened)


def report(results: list[Comparison]) -> str:
    """Return the tables, in Markdown."""
    header = ["Case", "n x p", "parsimo (error)", "Fastest accurate peer (error)", "Ratio"]
    header += ["Fastest peer at its defaults (error)", "Ratio"]
    rows = [
        [
            result.case,
            "{:,} x {:,}".format(*result.shape),
            _timing(result.ours),
            *_versus(result.accurate, result.ours),
            *_versus(result.default, result.ours),
        ]
        for result in results
    ]
    accurate = geometric_mean(r.accurate.seconds / r.ours.seconds for r in results)
    default = geometric_mean(r.default.seconds / r.ours.seconds for r in results)
    rows.append(["Geometric mean", "", "", "", f"{accurate:.1f}", "", f"{default:.1f}"])
    loosened = [
        [r.case, f"{r.loosened.tol:g}", _timing(r.loosened), *_versus(r.default, r.loosened)]
        for r in results
        if r.loosened
    ]
    tables = [markdown_table(header, rows)]
    if loosened:
        tables.append(markdown_table(["Case", "`tol`", header[2], *header[-2:]], loosened))
    return "\n\n".join(tables)


def _loosened(task: Task, judge: Judge, allowed: float) -> Trial | None:
    for tol in LOOSER:
        run = ours.run(task, tol=tol)
        if (error := judge.error(run.solutions)) <= allowed:
            return Trial("parsimo", tol, run.seconds, error)
    return None


def _timing(run: Trial) -> str:
    return f"{significant(run.seconds, 2)} ({max(run.error, 0):.0e})".replace("e-0", "e-")


def _versus(peer: Trial, mine: Trial) -> list[str]:
    return [f"{peer.peer} {_timing(peer)}", f"{peer.seconds / mine.seconds:.1f}"]
