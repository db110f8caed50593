"""Solving many paths on one X, which share each pass over it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from parsimo.engine.arrays import Floats, Numbers, Singles
from parsimo.engine.columns import Columns
from parsimo.engine.problem import Path, Problem
from parsimo.engine.solver import Solver
from parsimo.engine.tall import Compressed, compress, is_tall
from parsimo.engine.threads import one_thread
from parsimo.engine.tracer import Tracer

_CORE_BYTES = 64 * 2**20  # Or a fifth of the size of X, if that is more.
_PRODUCT_BYTES = 16 * 2**20  # Or half a byte for each cell of X, if that is more.


def solve_paths(X: Numbers, problems: Sequence[Problem], tol: float = 1e-6) -> list[Path]:
    """Solve each problem until its KKT violation and duality gap are within ``tol``.

    X must be finite. It may be float64, float32 or int8, in either order, or a memory map.
    """
    if is_tall(X, problems):
        return solve_compressed(problems, compress(X, problems), tol)
    with one_thread():
        tracers = _tracers(X, problems, tol, patient=True)
        count = _how_many_at_once(X)
        for first in range(0, len(tracers), count):
            deque(_rounds(tracers[first : first + count]), maxlen=0)
    return [tracer.path() for tracer in tracers]


def trace_paths(X: Numbers, problems: Sequence[Problem], tol: float = 1e-6) -> Iterator[list[Path]]:
    """Like `solve_paths`, but yield the paths so far after every few alphas, and at the end."""
    tracers = _tracers(X, problems, tol, patient=False)
    rounds, running = _rounds(tracers), True
    while running:
        with one_thread():
            running = next(rounds)
        yield [tracer.path() for tracer in tracers]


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


def _how_many_at_once(X: Numbers) -> int:
    """Paths in lockstep share each pass over X, but each holds a core of its own."""
    n, p = X.shape
    slots = min(p, 1.5 * n)
    each = 16 * (slots + 1) * (n + slots) + 40 * p
    return max(1, int(max(_CORE_BYTES, X.nbytes / 5) / each))


def _tracers(X: Numbers, problems: Sequence[Problem], tol: float, patient: bool) -> list[Tracer]:
    n, p = X.shape
    # Problems that share a weight vector or a penalty share the work of preparing it.
    weightings: dict[int, Floats] = {id(None): np.full(n, 1 / n)}
    layouts = {}
    for problem in problems:
        if problem.weights is not None and id(problem.weights) not in weightings:
            weights = np.asarray(problem.weights, np.float64)
            weightings[id(problem.weights)] = weights / weights.sum()
        if id(problem.penalty) not in layouts:
            layouts[id(problem.penalty)] = problem.penalty.lay_out(p)
    unequal, places = list(weightings.values())[1:], {key: i for i, key in enumerate(weightings)}
    views = {centre: Columns(X, unequal, centre) for centre in {q.centres for q in problems}}
    tracers: dict[Problem | None, Tracer] = {}
    for problem in problems:
        columns, key = views[problem.centres], id(problem.weights)
        layout, gain = layouts[id(problem.penalty)], columns.gains[places[key]]
        solver = Solver(problem, layout, columns, weightings[key], gain, tol)
        tracers[problem] = Tracer(solver, patient, tracers.get(problem.follows))
    return [tracers[problem] for problem in problems]


def _rounds(tracers: list[Tracer]) -> Iterator[bool]:
    """Advance every path by a window at a time. Yields whether any has further to go."""
    runs = {tracer: tracer.run() for tracer in tracers}
    requests: dict[Tracer, Singles | None] = {}

    def resume(tracer: Tracer, products: Singles | None) -> None:
        try:
            requests[tracer] = runs[tracer].send(products)
        except StopIteration:
            requests.pop(tracer, None)
            del tracer.solver.work, tracer.promise  # By far the largest parts of it.

    def answer(batch: list[Tracer], residuals: list[Any]) -> None:
        products, first = batch[0].solver.columns.products(np.concatenate(residuals)), 0
        for tracer, own in zip(batch, residuals, strict=True):
            resume(tracer, products[first : first + len(own)])
            first += len(own)

    for tracer in tracers:
        resume(tracer, None)
    while True:
        waiting = dict(requests)
        for tracer in [tracer for tracer, request in waiting.items() if request is None]:
            del waiting[tracer]
            resume(tracer, None)
        for batch in _batches(waiting):
            answer(batch, [waiting[tracer] for tracer in batch])
        yield bool(requests)
        if not requests:
            return


def _batches(requests: dict[Tracer, Any]) -> Iterator[list[Tracer]]:
    """Group requests on the same columns, as many as fit in the memory allowed for a product."""
    batch: list[Tracer] = []
    count = 0
    for tracer, residuals in requests.items():
        columns = tracer.solver.columns
        most = max(_PRODUCT_BYTES, columns.X.size / 2) / (4 * columns.X.shape[1])
        if batch and (columns is not batch[0].solver.columns or count + len(residuals) > most):
            yield batch
            batch, count = [], 0
        batch.append(tracer)
        count += len(residuals)
    if batch:
        yield batch
