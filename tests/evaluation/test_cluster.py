import os
import socket
import uuid

import joblib
import numpy as np
import pandas as pd
import pytest

import parsimo as pm
from parsimo.cli import main
from parsimo.tuning.cluster import cluster
from parsimo.tuning.parallel import parallel_map, progress_to
from tests.evaluation.cohorts import blocks
from tests.files import study

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as local,
        distributed.Client(local) as client,
    ):
        yield client


def test_data_reach_each_worker_once_and_progress_shows(client):
    def task(_, data):
        return os.getpid(), data.setdefault("copy", uuid.uuid4().hex)

    seen = []
    with cluster(client.scheduler.address), progress_to(lambda *step: seen.append(step)):
        found = set(parallel_map(task, range(12), {"X": np.zeros(1000)}, label="work"))

    workers = {pid for pid, _ in found}
    assert os.getpid() not in workers
    assert len(found) == len(workers)
    assert seen[-1] == ("work", 12, 12)


def test_a_map_inside_another_library_s_dask_task_does_not_deadlock(client):
    with joblib.parallel_config(backend="dask"):
        calls = (joblib.delayed(parallel_map)(abs, [-k, k], n_jobs=2) for k in range(4))
        assert joblib.Parallel()(calls) == [[k, k] for k in range(4)]


def test_a_worker_s_error_keeps_its_type(client):
    def task(_):
        raise pm.InputError("no such column")

    with joblib.parallel_config(backend="dask"), pytest.raises(pm.InputError, match="no such"):
        parallel_map(task, range(3))


def test_serial_local_and_dask_results_are_identical_though_a_worker_dies(client, tmp_path):
    class Fatal(pm.IntegrativeLDA):
        """Ends the first worker that gets to a third fit."""

        def fit(self, X, y, groups=None):
            with (tmp_path / f"fits-{os.getpid()}").open("a") as tally:
                tally.write(".")
                if tally.tell() == 3:
                    try:
                        (tmp_path / "died").touch(exist_ok=False)
                        os._exit(1)
                    except FileExistsError:
                        pass
            return super().fit(X, y, groups)

    X, y = blocks()
    model = pm.IntegrativeLDA(cv=3, shrinkage=0.5, group_ratio=0.5).fit(X, y)

    def assess(estimator, n_jobs):
        result = pm.evaluate(estimator, X, y, cv=3, n_jobs=n_jobs)
        return result, pm.stability(model, X, y, n_jobs=n_jobs, n_subsamples=6)

    serial, local = assess(model, 1), assess(model, 2)
    with joblib.parallel_config(backend="dask"):
        remote = assess(Fatal(**model.get_params()), None)

    assert (tmp_path / "died").exists()
    for result, table in (local, remote):
        assert result.to_dict() == serial[0].to_dict()
        pd.testing.assert_frame_equal(result.predictions, serial[0].predictions, check_exact=True)
        pd.testing.assert_frame_equal(table, serial[1], check_exact=True)


def test_a_closed_port_gives_a_clear_error(monkeypatch):
    monkeypatch.setattr("parsimo.tuning.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # Bound but not listening, so nothing else can answer.
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        message = f"No Dask scheduler answers at {address}"
        with pytest.raises(pm.InputError, match=message), cluster(address):
            pass


@pytest.mark.parametrize("job", study.JOBS)
def test_a_command_writes_the_same_tables_on_a_cluster(client, job, tmp_path, monkeypatch):
    monkeypatch.setattr("parsimo.reporting.page.render", lambda *_, **__: "<html></html>")
    command = [job, *study.JOBS[job].split(), *study.write(study.simulate(), tmp_path)]
    command += ["--folds=2", "--no-stability"]
    assert main([*command, "--out", tmp_path / "here"]) == 0
    with distributed.get_task_stream(client) as stream:
        assert (
            main([*command, "--out", tmp_path / "there", "--cluster", client.scheduler.address])
            == 0
        )

    assert stream.data
    for name in ("selected.csv", "held_out.csv"):
        assert (tmp_path / "there" / name).read_text() == (tmp_path / "here" / name).read_text()
