"""Solving many paths on one X, which share each pass over it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from parsimo.engine.arrays import Numbers, Singles
from parsimo.engine.columns import Columns
from parsimo.engine.problem import Path, Problem
from parsimo.engine.solver import Solver
from parsimo.engine.source import is_mapped
from parsimo.engine.tall import Compressed, compress, is_tall
from parsimo.engine.threads import one_thread
from parsimo.engine.tracer import Tracer

# A `map` that may share its calls among threads of this process.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_CORE_BYTES = 48 * 2**20  # For all the cores together, or a share of the size of X if that is more.
_PRODUCT_BYTES = 16 * 2**20  # Likewise.


def solve_paths(
    X: Numbers, problems: Sequence[Problem], tol: float = 1e-6, each: Mapper = map
) -> list[Path]:
    """Solve each problem until its KKT violation and duality gap are within ``tol``.

    X may be float64, float32 or int8, in either order, or a memory map. It must be finite, but for
    gaps that the problems fill. With ``each``, no problem may follow another.
    """
    if is_tall(X, problems):
        return solve_compressed(problems, compress(X, problems), tol)
    with one_thread():
        tracers = _tracers(X, problems, tol, allowance=math.inf)
        count = _how_many_at_once(X, problems)
        batches = [tracers[first : first + count] for first in range(0, len(tracers), count)]
        outer, inner = (each, map) if len(batches) > 1 else (map, each)
        list(outer(lambda batch: _finish(batch, inner), batches))
    return [tracer.path() for tracer in tracers]


def trace_paths(
    X: Numbers, problems: Sequence[Problem], tol: float = 1e-6, each: Mapper = map
) -> Iterator[list[Path]]:
    """Like `solve_paths`, but yield the paths so far after every few alphas, and at the end.

    The paths keep abreast, and no alpha is begun before the earlier ones have been yielded.
    """
    allowance = max(_CORE_BYTES, _bytes_held(X) / 2) / len(problems)
    with one_thread():
        tracers = running = _tracers(X, problems, tol, allowance)
    while running:
        horizon = min(tracer.done for tracer in running) + _stride(X, running)
        for tracer in running:
            tracer.horizon = horizon
        with one_thread():
            _advance([tracer for tracer in running if tracer.done < horizon], each)
        running = [tracer for tracer in running if not tracer.finished]
        try:
            yield [tracer.path() for tracer in tracers]
        except GeneratorExit:
            for tracer in running:
                tracer.finish()
            raise


def solve_compressed(
    problems: Sequence[Problem], compressed: Iterable[Compressed], tol: float
) -> list[Path]:
    """Solve each problem through the next of ``compressed``."""
    paths: dict[Problem, Path] = {}
    for problem, small in zip(problems, compressed, strict=False):
        stated = small.problem
        if problem.follows is not None:
            stated = replace(stated, alphas=paths[problem.follows].alphas, relative=False)
        paths[problem] = small.restore(solve_paths(small.X, [stated], tol)[0])
    return [paths[problem] for problem in problems]


def _bytes_held(X: Numbers) -> int:
    """Return the size of X, as a sign of the memory at hand. A memory map's says nothing of it."""
    return 0 if is_mapped(X) else X.nbytes


def _how_many_at_once(X: Numbers, problems: Sequence[Problem]) -> int:
    """Paths in lockstep share each pass over X, but each holds a core of its own."""
    n, p = X.shape
    slots = min(p, 1.5 * n, 3 * max((q.max_support or p for q in problems), default=p))
    each = 16 * (slots + 1) * (n + slots) + 40 * p
    return max(1, int(max(_CORE_BYTES, _bytes_held(X) / 5) / each))


def _stride(X: Numbers, tracers: list[Tracer]) -> int:
    """Balance the cost of each pause, a pass over X, against that of alphas solved in vain."""
    n, p = X.shape
    pause = (n / 10 + 10) * p + 5e5
    step = 10 * n * (20 + max(int(tracer.solver.state["n_slots"]) for tracer in tracers))
    return max(1, round(2 * math.sqrt(pause / step)))


def _tracers(X: Numbers, problems: Sequence[Problem], tol: float, allowance: float) -> list[Tracer]:
    n, p = X.shape
    # Problems that share their weights or a penalty share the work of preparing them.
    places, weightings, fills = {(id(None), id(None)): 0}, [np.full(n, 1 / n)], []
    layouts = {}
    for problem in problems:
        if (key := (id(problem.weights), id(problem.fill))) not in places:
            places[key] = len(places)
            weights = np.asarray(np.ones(n) if problem.weights is None else problem.weights, float)
            weightings.append(weights / weights.sum())
            fills += [] if problem.fill is None else [problem.fill]
        if id(problem.penalty) not in layouts:
            layouts[id(problem.penalty)] = problem.penalty.lay_out(p)
    views = {
        centre: Columns(X, weightings[1:], centre, fills)
        for centre in {q.centres for q in problems}
    }
    tracers: dict[Problem | None, Tracer] = {}
    for problem in problems:
        columns, place = views[problem.centres], places[id(problem.weights), id(problem.fill)]
        layout = layouts[id(problem.penalty)]
        solver = Solver(problem, layout, columns, weightings[place], place, tol, allowance)
        tracers[problem] = Tracer(solver, tracers.get(problem.follows))
    return [tracers[problem] for problem in problems]


def _finish(tracers: list[Tracer], each: Mapper) -> None:
    while tracers := [tracer for tracer in tracers if not tracer.finished]:
        _advance(tracers, each)


def _advance(tracers: list[Tracer], each: Mapper) -> None:
    """Solve a window of every path, and check them all against X together."""
    asked = zip(tracers, each(Tracer.resume, tracers), strict=True)
    requests = {tracer: residuals for tracer, residuals in asked if residuals is not None}
    for batch in _batches(requests):
        residuals = np.concatenate([requests[tracer] for tracer in batch])
        products, first = batch[0].solver.columns.products(residuals), 0
        for tracer in batch:
            last = first + len(requests[tracer])
            tracer.resume(products[first:last])
            first = last


def _batches(requests: dict[Tracer, Singles]) -> Iterator[list[Tracer]]:
    """Group requests on the same columns, as many as fit in the memory allowed for a product."""
    batch: list[Tracer] = []
    count = 0
    for tracer, residuals in requests.items():
        columns = tracer.solver.columns
        most = max(_PRODUCT_BYTES, _bytes_held(columns.X) / 16) / (4 * columns.X.shape[1])
        if batch and (columns is not batch[0].solver.columns or count + len(residuals) > most):
            yield batch
            batch, count = [], 0
        batch.append(tracer)
        count += len(residuals)
    if batch:
        yield batch
