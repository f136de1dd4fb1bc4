import os
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from threading import Barrier, BrokenBarrierError

import numpy as np
import pytest
from distributed import LocalCluster
from pandas.testing import assert_frame_equal

from cnae_book.experiments import __main__ as command
from cnae_book.experiments.benchmark import ACCURACY
from cnae_book.runner import Experiment, reproduce, run_trial, trial_id
from cnae_book.stored import read_table
from cnae_lib import MVES

CALLS = []


def draw(seed, scale=1.0):
    CALLS.append(seed)
    if scale < 0:
        raise ValueError("negative, on\ntwo lines")
    if scale == 0:
        warnings.warn("zero", RuntimeWarning, stacklevel=1)
    values = scale * np.random.default_rng(seed).random(3)
    return {"mean": values.mean(), "values": values}


TRIALS = [{"method": "ab"[seed % 2], "seed": seed} for seed in range(4)]
TOY = Experiment("toy", draw, TRIALS, tiny=[{"method": "a", "seed": 9}])


@pytest.fixture
def run(tmp_path):
    def run(experiment=TOY, journal="journal", **options):
        CALLS.clear()
        failed = reproduce(experiment, tmp_path / "results", tmp_path / journal, **options)
        return failed, read_table(tmp_path / "results" / f"{experiment.name}.csv")

    return run


def test_each_trial_gets_a_row_and_its_arrays(run, tmp_path):
    failed, table = run()
    assert (failed, table["seed"].tolist()) == (0, [9, 0, 1, 2, 3])
    values = np.load(tmp_path / "results" / "toy" / f"{table['trial'][2]}.npz")["values"]
    assert values.tolist() == np.random.default_rng(1).random(3).tolist()
    assert table["mean"][2] == pytest.approx(values.mean(), rel=1e-5)


def test_only_a_changed_trial_is_recomputed_and_its_old_row_goes(run, tmp_path):
    run()
    changed = replace(TOY, trials=[*TRIALS[:3], TRIALS[3] | {"scale": 2.0}])
    for options in ({}, {"journal": "new", "missing_only": True}):
        _, table = run(changed, **options)
        assert ([] if options else [3]) == CALLS
        assert table["seed"].tolist() == [9, 0, 1, 2, 3]
    assert len(list((tmp_path / "results" / "toy").iterdir())) == 4


def test_an_estimators_defaults_are_settings_too(monkeypatch):
    before = trial_id({"model": MVES(3)})
    monkeypatch.setitem(MVES.__init__.__kwdefaults__, "n_init", 2)
    assert trial_id({"model": MVES(3)}) != before


def test_one_method_is_rerun_and_the_others_keep_their_rows(run):
    _, before = run()
    _, after = run(journal="new", method="b")
    assert CALLS == [1, 3]
    assert_frame_equal(before.drop(columns="trial_seconds"), after.drop(columns="trial_seconds"))


def test_a_run_out_of_time_stores_what_it_has_and_the_next_goes_on(run):
    alone = replace(TOY, alone=True)
    assert run(alone, seconds=0)[1]["seed"].tolist() == [9]
    assert run(alone)[1]["seed"].tolist() == [9, 0, 1, 2, 3]
    assert CALLS == [0, 1, 2, 3]


def test_trials_in_threads_of_one_worker_each_get_their_own_warnings():
    both_inside = Barrier(2)

    def trial(category):
        for _ in range(2):  # Unless trials take turns, each now warns while the other listens.
            with suppress(BrokenBarrierError):
                both_inside.wait(0.5)
            warnings.warn("mine", category, stacklevel=1)
        return {}

    kinds = [RuntimeWarning, FutureWarning]
    with ThreadPoolExecutor(2) as threads:
        rows = threads.map(lambda kind: run_trial(trial, {"category": kind}), kinds)
    assert [row["warnings"] for row in rows] == ["RuntimeWarning", "FutureWarning"]


def test_failures_and_warnings_are_recorded_and_failures_retried(run):
    trials = [TRIALS[0] | {"scale": -1.0}, TRIALS[1] | {"scale": 0.0}]
    failed, table = run(replace(TOY, trials=trials))
    assert failed == 1
    assert table["status"][1] == "failed: ValueError: negative, on\ntwo lines"
    assert table["warnings"][2] == "RuntimeWarning"
    run(replace(TOY, trials=trials))
    assert CALLS == [0]


@pytest.mark.skipif(sys.platform == "win32", reason="Needs SIGKILL.")
def test_a_killed_run_resumes_with_nothing_lost_or_doubled(run, tmp_path):
    program = f"""
import time
from pathlib import Path
from cnae_book.runner import Experiment, reproduce
def draw(seed):
    time.sleep(600 if seed == 2 else 0)
    return {{"mean": -1.0}}
reproduce(Experiment("toy", draw, {TRIALS}, {TOY.tiny}), Path("results"), Path("journal"))
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as process:
        while len(list(tmp_path.glob("journal/toy/*.json"))) < 3 and process.poll() is None:
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGKILL)
    _, table = run()
    assert CALLS == [2, 3]
    assert (table["mean"] == -1).tolist() == [True, True, True, False, False]


@pytest.mark.filterwarnings("ignore:.*(unclosed|fork)")
@pytest.mark.usefixtures("warm_workers")
def test_workers_and_a_dask_cluster_give_the_serial_results(monkeypatch, tmp_path):
    brief = replace(ACCURACY.tiny[0]["recipe"], max_updates=1)
    trials = [ACCURACY.tiny[0] | {"n": 300, "recipe": brief, "seed": seed} for seed in range(3)]
    monkeypatch.setattr(command, "EXPERIMENTS", {"accuracy": replace(ACCURACY, trials=trials)})
    monkeypatch.setattr(command, "JOURNAL", tmp_path / "journal")
    monkeypatch.setattr(command, "RESULTS", tmp_path)

    def results(*arguments):
        assert command.main(list(arguments)) == 0
        return read_table(tmp_path / "accuracy.csv").filter(regex="^(?!.*seconds)")

    serial = results("--jobs", "1")
    assert_frame_equal(results("--jobs", "2"), serial)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as local:
        assert_frame_equal(results("--scheduler", local.scheduler_address), serial)
        assert local.scheduler.n_tasks >= len(serial)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "choose from accuracy"),
        (["speed", "--method", "AE"], "no method is named 'AE'"),
        (["--jobs", "0"], "must not be 0"),
    ],
)
def test_a_wrong_option_is_named(capsys, arguments, message):
    with pytest.raises(SystemExit):
        command.main(arguments)
    assert message in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*(unclosed|fork)")
@pytest.mark.usefixtures("warm_workers")
def test_a_dead_worker_ends_the_run_with_one_line_and_finished_trials_stay(
    monkeypatch, tmp_path, capsys
):
    def fatal(seed):
        while seed == 3 and len(list(tmp_path.glob("toy/*.json"))) < 4:
            time.sleep(0.01)
        return os._exit(1) if seed == 3 else {"mean": -1.0}

    monkeypatch.setattr(command, "JOURNAL", tmp_path)
    monkeypatch.setattr(command, "RESULTS", tmp_path / "results")
    monkeypatch.setattr(command, "EXPERIMENTS", {"toy": replace(TOY, run=fatal)})
    assert command.main(["--jobs", "2"]) == 1
    (line,) = [line for line in capsys.readouterr().err.splitlines() if line and "toy:" not in line]
    assert line.startswith("A worker died")

    CALLS.clear()
    monkeypatch.setattr(command, "EXPERIMENTS", {"toy": TOY})
    assert command.main(["--jobs", "1"]) == 0
    assert CALLS == [3]
