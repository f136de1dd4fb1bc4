"""Run experiments trial by trial, and write one CSV for each.

Each finished trial goes to a journal at once, so a killed run resumes where it stopped.
"""

import hashlib
import json
import platform
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from threading import RLock
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from cnae_book.stored import read_table
from cnae_lib._workers import in_parallel

Settings = dict[str, Any]
Row = dict[str, Any]

# The filters of warnings and the limits on threads belong to the whole process. So where a worker
# has several threads, its trials take turns.
TURN = RLock()


@dataclass(frozen=True)
class Experiment:
    """Trials that share one function and one CSV."""

    name: str
    run: Callable[..., Row]
    """Takes a trial's settings, and returns its metrics and any arrays for figures."""
    trials: Sequence[Settings]
    """Each has a `seed` and a `method`. The method is a label, and is not passed to `run`."""
    tiny: Sequence[Settings]
    """Quick trials that the tests recompute, so that stored results cannot drift from the code.

    A result must survive another processor's rounding, which OPENBLAS_CORETYPE=Nehalem imitates.
    """
    alone: bool = False
    """Whether the trials measure time, and so must not share the machine with each other."""

    def by_id(self) -> dict[str, Settings]:
        return {trial_id(settings): settings for settings in (*self.tiny, *self.trials)}


def trial_id(settings: Settings) -> str:
    """Name a trial after all of its settings, so that changing one makes it a new trial."""
    text = repr(sorted((name, _spelled_out(value)) for name, value in settings.items()))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _spelled_out(value: object) -> object:
    """An estimator's own repr leaves out its defaults, which are settings too."""
    if isinstance(value, BaseEstimator):
        return {type(value).__name__: value.get_params(deep=False)}
    return value


@contextmanager
def one_thread() -> Iterator[None]:
    """Make results and times independent of the number of workers and cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


def run_trial(run: Callable[..., Row], settings: Settings) -> Row:
    """Return the trial's row. Warnings are noted in it, and an exception marks it as failed."""
    row = {k: v if np.isscalar(v) else repr(_spelled_out(v)) for k, v in settings.items()}
    with TURN, one_thread(), warnings.catch_warnings(record=True) as caught:
        began = perf_counter()
        warnings.simplefilter("always")
        try:
            row |= run(**{name: v for name, v in settings.items() if name != "method"})
            row["status"] = "ok"
        except Exception as error:
            row["status"] = f"failed: {type(error).__name__}: {error}"
    # Only recent versions of torch can name the processor.
    facts = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    cpu = facts.get("cpu_name", platform.machine())
    return row | {
        "warnings": " ".join(sorted({warning.category.__name__ for warning in caught})),
        "trial_seconds": perf_counter() - began,
        "machine": f"{cpu}, 1 thread, torch {torch.__version__}",
    }


def reproduce(
    experiment: Experiment,
    results: Path,
    journal: Path,
    *,
    method: str | None = None,
    missing_only: bool = False,
    jobs: int = 1,
    seconds: float = inf,
) -> int:
    """Run the trials that the journal lacks, rewrite the CSV, and return how many failed.

    With `method`, other methods keep their stored rows. With `missing_only`, so does every trial
    that is stored under its present settings. The first trial to end after `seconds` is the last.
    """
    deadline = perf_counter() + seconds
    csv, journal = results / f"{experiment.name}.csv", journal / experiment.name
    trials = experiment.by_id()
    rows = {row["trial"]: row for row in _stored_rows(csv)}
    todo = [
        key
        for key, settings in trials.items()
        if method in (None, settings["method"])
        and not (missing_only and rows.get(key, {}).get("status") == "ok")
        and _journal_row(journal, key).get("status") != "ok"
    ]
    journal.mkdir(parents=True, exist_ok=True)
    tasks = [partial(_keyed, key, experiment.run, trials[key]) for key in todo]
    if experiment.alone:
        finished: Iterator[tuple[str, Row]] = (task() for task in tasks)
    else:
        finished = in_parallel(tasks, jobs, ordered=False)
    for key, row in tqdm(finished, desc=experiment.name, total=len(todo), unit="trial"):
        arrays = {name: row.pop(name) for name in list(row) if isinstance(row[name], np.ndarray)}
        if arrays:
            with _replacing(journal / f"{key}.npz") as draft, draft.open("wb") as file:
                np.savez_compressed(file, **arrays)
        with _replacing(journal / f"{key}.json") as draft:
            draft.write_text(json.dumps(row, default=lambda number: number.item()))
        if perf_counter() > deadline:
            break

    tiny = set(map(trial_id, experiment.tiny))
    latest = {key: _journal_row(journal, key) or rows.get(key) for key in trials}
    table = pd.DataFrame(
        [{"trial": key, "tiny": key in tiny} | row for key, row in latest.items() if row]
    )
    if table.empty:
        return 0
    _publish_arrays(journal, results / experiment.name, set(trials) - tiny)
    last = ["status", "warnings", "trial_seconds", "machine"]
    table = table.reindex(columns=[*table.columns.difference(last, sort=False), *last])
    with _replacing(csv) as draft:
        table.to_csv(draft, index=False, float_format="%.6g")
    return int((table["status"] != "ok").sum())


def unfinished(experiment: Experiment, journal: Path) -> int:
    """Count the trials that the journal still lacks."""
    rows = (_journal_row(journal / experiment.name, key) for key in experiment.by_id())
    return sum(row.get("status") != "ok" for row in rows)


def _keyed(key: str, run: Callable[..., Row], settings: Settings) -> tuple[str, Row]:
    return key, run_trial(run, settings)


def _stored_rows(csv: Path) -> list[Row]:
    return [row.dropna().to_dict() for _, row in read_table(csv).iterrows()] if csv.exists() else []


def _journal_row(journal: Path, key: str) -> Row:
    path = journal / f"{key}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def _publish_arrays(journal: Path, folder: Path, keys: set[str]) -> None:
    for path in journal.glob("*.npz"):
        with _replacing(folder / path.name) as draft:
            shutil.copyfile(path, draft)
    for path in folder.glob("*.npz"):
        if path.stem not in keys:
            path.unlink()


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Write a draft, then rename it, so that `path` is never half written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    yield draft
    draft.replace(path)
