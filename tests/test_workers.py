"""Real processes and real clusters on loopback, whose workers really die."""

import os
import threading
import time
from functools import partial
from importlib import import_module

import dask
import pytest
from distributed import LocalCluster

from cnae_lib import _workers
from cnae_lib._workers import WorkerError, cluster, in_parallel

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*(unclosed|fork)"),
    pytest.mark.usefixtures("warm_workers"),
]
DIE = partial(os._exit, 1)


def local_cluster(n_workers, **options):
    places = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=n_workers, threads_per_worker=1, **places, **options)


def test_a_dead_process_is_named_and_the_next_run_is_unharmed():
    with pytest.raises(WorkerError, match=r"^A worker died.*fewer jobs at once\.$"):
        list(in_parallel([os.getpid, DIE], 2))
    assert list(in_parallel([partial(abs, -k) for k in range(5)], 2)) == [0, 1, 2, 3, 4]


def test_a_cluster_of_one_thread_does_the_work_and_passes_on_errors():
    with local_cluster(1) as local, cluster(local.scheduler_address):
        assert set(in_parallel([os.getpid] * 5, 1)) == {local.workers[0].pid} != {os.getpid()}
        with pytest.raises(FileNotFoundError):
            list(in_parallel([partial(os.stat, "no such file")], 1))
        with pytest.raises(WorkerError, match=r"No module named 'absent'\. Install"):
            list(in_parallel([partial(import_module, "absent")], 1))
        with pytest.raises(TypeError, match="cannot pickle"):
            list(in_parallel([lambda: threading.Lock()], 1))
    assert list(in_parallel([os.getpid], 1)) == [os.getpid()]


def test_a_task_survives_one_death_but_not_a_death_at_every_try(tmp_path):
    def die_once(mark=tmp_path / "died"):
        if not mark.exists():
            mark.touch()
            os._exit(1)
        return "done"

    limit = {"allowed_failures": 1}
    with local_cluster(1, scheduler_kwargs=limit) as local, cluster(local.scheduler_address):
        assert list(in_parallel([die_once], 1)) == ["done"]
        with pytest.raises(WorkerError, match=r"^A worker died.*each time.*memory\.$"):
            list(in_parallel([DIE], 1))
        # This also waits for the new worker, since Dask cannot close one that is still starting.
        assert list(in_parallel([die_once], 1)) == ["done"]


def test_results_keep_their_order_or_come_as_they_finish(tmp_path):
    def late(mark):
        while not mark.exists():
            time.sleep(0.01)
        time.sleep(0.1)
        return "late"

    with local_cluster(2, processes=False) as local, cluster(local.scheduler_address):
        mark = tmp_path / "first"
        assert list(in_parallel([partial(late, mark), mark.touch], 1)) == ["late", None]
        mark = tmp_path / "second"
        results = in_parallel([partial(late, mark), str], 1, ordered=False)
        assert next(results) == ""
        mark.touch()
        assert list(results) == ["late"]


def test_tasks_are_drawn_only_as_their_results_are_taken():
    tasks = iter([str] * 10)
    with local_cluster(1, processes=False) as local, cluster(local.scheduler_address):
        assert next(in_parallel(tasks, 1)) == ""
    assert len(list(tasks)) == 8


@pytest.mark.parametrize(("part", "message"), [("workers", "no worker"), ("scheduler", "stopped")])
def test_a_cluster_that_goes_away_ends_the_run(monkeypatch, part, message):
    monkeypatch.setattr(_workers, "PATIENCE", 0.2)
    monkeypatch.setattr(_workers, "TIMEOUT", 1)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        local_cluster(1, processes=False) as local,
        cluster(local.scheduler_address),
    ):
        results = in_parallel([partial(time.sleep, 0.05)] * 50, 1)
        next(results)
        local.sync(local.scheduler.close if part == "scheduler" else local.workers[0].close)
        with pytest.raises(WorkerError, match=message):
            list(results)
