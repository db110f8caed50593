"""The engine as part of a process: interrupts, threads and compilation."""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

import parsimo as pm
from tests.engine import inputs
from tests.engine.checks import assert_same_fits
from tests.engine.inputs import sample, uneven_groups
from tests.engine.oracle import LOSSES


def test_ctrl_c_stops_a_long_fit_and_leaves_the_engine_usable():
    X, y = sample("logistic", n=1500, p=2000)
    before = pm.fit_path(X[:40], y[:40], "logistic", n_alphas=5)
    # The timer counts CPU time, so other load on the machine does not matter.
    handler = signal.signal(signal.SIGPROF, signal.default_int_handler)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            pm.cv_path(X, y, loss="logistic", l1_ratio=0.1, alphas=[1e-5])
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    assert time.process_time() - start < 3  # The whole fit takes over ten times as long.
    assert_same_fits(pm.fit_path(X[:40], y[:40], "logistic", n_alphas=5), before, X)


def test_fits_in_threads_equal_fits_in_turn():
    samples = [sample(p=700, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        paths = list(threads.map(lambda data: pm.fit_path(*data), samples))
    for data, path in zip(samples, paths, strict=True):
        np.testing.assert_array_equal(path.coefs.toarray(), pm.fit_path(*data).coefs.toarray())


def test_no_input_compiles_a_kernel_a_second_time():
    def signatures():
        modules = [module for name, module in list(sys.modules.items()) if "parsimo.engine" in name]
        values = [value for module in modules for value in vars(module).values()]
        return {f: len(f.signatures) for f in values if isinstance(f, Dispatcher)}

    before = signatures()
    grouped = {"groups": uneven_groups(600)}
    penalties = {"lasso": {}, "mcp": {}, "sparse_group": grouped, "fused": grouped}
    for k, loss in enumerate(LOSSES):
        X, y = sample(loss, p=600, design=inputs.genotypes)
        X = X.astype([np.float64, np.float32, np.int8][k % 3], order="CF"[k % 2])
        X.flags.writeable = y.flags.writeable = k < 3
        for penalty, options in penalties.items():
            pm.fit_path(X, y, loss, penalty, n_alphas=2, alpha_min_ratio=0.9, **options)
    pm.cv_path(*sample(n=400, p=5), cv=2, offset=np.ones(400, int), alphas=[1, 0])
    after = signatures()
    assert any(after.values())
    assert [f for f, count in after.items() if count > max(1, before.get(f, 0))] == []
