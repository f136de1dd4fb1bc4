"""Run every estimator on every draw, and put the book's stored trials beside them."""

import pickle
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from traceback import format_exc
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from joblib.externals.loky import get_reusable_executor
from tqdm import tqdm

from cnae_book.comparison.edits import is_outdated, own_modules_by_value
from cnae_book.comparison.problems import Problem, has_setting, of_generator, of_table
from cnae_book.comparison.scoring import fresh_copy, gives_abundances, parts, score, seeded
from cnae_book.comparison.summary import UNCENTRED
from cnae_book.forms import FORMS
from cnae_book.runner import TURN, Row, Settings, run_trial
from cnae_lib._validation import check_count
from cnae_lib._workers import cluster, in_parallel

_NAMES = ["method", "problem", "setting"]
_SCORES = ["dist", "mse", "fit_seconds"]
_NOTES = ["status", "warnings", "traceback", "machine"]


def compare(
    estimators: Mapping[str, Any],
    table: int | None = None,
    *,
    generator: Callable[..., Any] | None = None,
    seeds: int | Iterable[int] = 10,
    form: str = "centred",
    stored: bool = True,
    abundances: Collection[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
    verbose: bool = True,
    **settings: object,
) -> pd.DataFrame:
    """Score estimators on a table of Lyu and Fu, or on your own problem, with a row per trial.

    A trial draws X from its seed, and calls ``fit_transform(X)`` on a new copy of the estimator.
    It scores that output by dist, demixes it with :class:`~cnae_lib.MVES`, and scores the result
    by MSE. Lower is better. Adding a constant to a column of the output changes neither score,
    except the MSE of `abundances`. Nothing is cached, so every call runs your code as Python has
    it loaded.

    Parameters
    ----------
    estimators : dict
        A name for each scikit-learn transformer, or other object with `fit` and `transform`. Each
        `random_state` that is None, also inside a pipeline, gets the trial's seed. So do the global
        generators of Python, NumPy and torch.
    table : {1, 2, 3, 4}, optional
        Tables 1 and 2 share their trials: :func:`~cnae_lib.datasets.make_demo`, with K = M = 3.
        Tables 3 and 4 have K = 4, M = 5, N = 5,000 and a Gaussian matrix, with noise after and
        before the curves. Give either this or `generator`.
    generator : function, optional
        ``generator(**settings, random_state=seed)`` returns a :class:`~cnae_lib.datasets.Mixture`,
        or a pair (X, S) with the rows of S on the simplex.
    seeds : int or list of int
        How many seeds, counting from 0, or the seeds themselves. The book stores at most 0 to 9.
    form : {"centred", "paper", "authors"}
        The form of dist. "centred" compares the top K - 1 directions of the centred output and
        sources. "paper" takes the top K directions, as the paper does, but with the constant
        direction granted as one of them, since the model cannot identify offsets. That is the same
        number, and is recorded as "centred". The stored trials are scored in the same way.

        "authors" takes all columns of the output, as the authors' code does, and the constant
        direction. It is more lenient for an output with over K columns, and otherwise the same.
        For Tables 3 and 4, the book stores this form only without the constant direction, which
        can make a rival look worse. Those rows are marked "uncentred", here and in every table.
    stored : bool
        Whether to add the book's trials of the table, for the same seeds and settings. Their
        name gains "(stored)" if you use it too.
    abundances : list of str
        The names of estimators whose output is the abundances already, and so is not demixed.
        That is assumed of :class:`~cnae_lib.Unmixer`, MVES, and pipelines that end in either.
    jobs : int
        How many processes run trials, each with one thread; -1 is one for each core.
    scheduler : str, optional
        The address of a Dask scheduler, to run the trials there. Your own classes and modules are
        sent along. Installed packages, this one included, are the workers' own.
    verbose : bool
        Whether to show a progress bar, once the run has taken two seconds.
    **settings
        A value, or a list of values to try in turn. For Tables 1 and 2, `n` chooses among 5,000,
        10,000 and 20,000 samples. For Tables 3 and 4, `snr_db` chooses among 10, 20, 30 and 40.
        The default is all. A generator takes its own arguments. Any other setting is refused.

    Returns
    -------
    DataFrame
        A row per trial, with these columns:

        - ``method``, ``problem``, ``setting`` (as a heading), each setting, and ``seed``.
        - ``dist``, a :func:`~cnae_lib.metrics.subspace_distance` in the row's ``dist_form``, and
          ``mse``, the :func:`~cnae_lib.metrics.source_mse`. One that cannot be computed is NaN.
        - ``fit_seconds`` of CPU time, and the ``machine`` that spent them.
        - ``stored``, which is True for the book's trials.
        - ``status``: "ok", or "failed" with the error, whose ``traceback`` is kept.
        - ``warnings``: the kinds that the trial raised.

    Raises
    ------
    RuntimeError
        If the workers die, or the cluster goes away.

    Warns
    -----
    UserWarning
        If trials failed, or if an estimator was made before its class was last defined.

    References
    ----------
    Lyu and Fu (2021), "Identifiability-Guaranteed Simplex-Structured Post-Nonlinear Mixture
    Learning via Autoencoder", Tables 1 to 4.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> trials = compare({"PCA": PCA(2)}, table=1, n=5000, seeds=2, verbose=False)
    >>> trials.groupby("method")["dist"].mean()[["PCA", "MVES"]].round(2).tolist()
    [0.61, 0.61]
    """
    if not (isinstance(form, str) and form in FORMS):
        if not has_setting(generator, "form"):
            raise ValueError(f"form must be one of {[*FORMS]}, not {form!r}.")
        settings, form = settings | {"form": form}, "centred"
    if table is not None and generator is None:
        problem = of_table(table, settings)
    elif table is None and generator is not None:
        problem = of_generator(generator, settings)
    else:
        raise TypeError("Give either table=1, 2, 3 or 4, or your own generator=.")
    chosen = _checked_seeds(seeds)
    abundances = [abundances] if isinstance(abundances, str) else abundances
    _check_estimators(estimators, abundances)
    _check_problem(problem, chosen[0])
    if jobs != -1:
        check_count(jobs, "jobs", 1, "-1 uses every core.")
    for name, made in [*estimators.items(), ("generator", problem.generator)]:
        if any(map(is_outdated, parts(made))):
            warnings.warn(
                f"{name!r} was made before its class or function was last defined, so it runs "
                "the earlier code. To try your edit, run the line that makes it again.",
                stacklevel=2,
            )

    tasks = [
        partial(_trial, name, model, name in abundances, problem, cell, seed, form)
        for (name, model), cell, seed in product(estimators.items(), problem.cells(), chosen)
    ]
    rows = _finished(tasks, jobs, scheduler)
    bar = tqdm(rows, "compare", len(tasks), unit="trial", delay=2, disable=not verbose)
    recorded = "authors" if form == "authors" else "centred"
    trials = pd.DataFrame(list(bar)).assign(dist_form=recorded)
    for name, failed in trials[trials["status"] != "ok"].groupby("method", sort=False):
        warnings.warn(
            f"{len(failed)} of {len(tasks) // len(estimators)} trials of {name!r} "
            f"{failed['status'].iloc[0]}\nThe column 'traceback' shows where.",
            stacklevel=2,
        )
    if stored and problem.stored:
        book = _stored_trials(problem, problem.stored(), chosen).assign(dist_form=recorded)
        # Only Tables 3 and 4 have outputs of over K columns, for which the authors' form differs.
        if form == "authors" and table in (3, 4):
            book = book.assign(dist=book[FORMS[form]], dist_form=form + UNCENTRED)
        book["method"] = book["method"].replace({name: f"{name} (stored)" for name in estimators})
        trials = pd.concat([trials, book], ignore_index=True)
    columns = [*_NAMES, *problem.grid, "seed", *_SCORES, "stored", *_NOTES, "dist_form"]
    trials = trials.reindex(columns=columns)
    trials[_NOTES] = trials[_NOTES].astype(object).where(trials[_NOTES].notna(), "")
    return trials


def _checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_count(seeds, "seeds", 1)
        return list(range(seeds))
    chosen = list(dict.fromkeys(seeds))
    check_count(len(chosen), "The number of seeds", 1)
    for seed in chosen:
        check_count(seed, "Each seed", 0)
    return [int(seed) for seed in chosen]


def _check_estimators(estimators: Mapping[str, Any], abundances: Collection[str]) -> None:
    named = isinstance(estimators, Mapping) and all(isinstance(name, str) for name in estimators)
    if not (named and estimators):
        raise TypeError('Give the estimators by name, as in compare({"mine": estimator}, table=1).')
    if unknown := [name for name in abundances if name not in estimators]:
        raise ValueError(f"abundances names {unknown[0]!r}, which is not among {[*estimators]}.")
    for name, model in estimators.items():
        if isinstance(model, type):
            raise TypeError(f"{name!r} is a class. Give an instance: {model.__name__}(...).")
        in_two_steps = hasattr(model, "fit") and hasattr(model, "transform")
        if not (in_two_steps or hasattr(model, "fit_transform")):
            raise TypeError(
                f"{name!r} needs fit and transform, or fit_transform. Wrap a plain function in "
                "sklearn.preprocessing.FunctionTransformer."
            )
        try:
            fresh_copy(model, 0)
        except (AttributeError, RuntimeError, TypeError) as error:
            raise TypeError(
                f"{name!r} cannot be copied for each trial: {error}. Its __init__ must store each "
                "argument, unchanged, under the argument's own name."
            ) from error


def _check_problem(problem: Problem, seed: int) -> None:
    """Let a faulty generator fail now, and not as every method's fault."""
    if taken := [key for key in problem.grid if key in (*_NAMES, "seed", *_SCORES, *_NOTES)]:
        raise TypeError(f"The result has a column named {taken[0]!r}. Rename that setting.")
    for cell in problem.cells():
        with seeded(seed):
            X, _ = problem.draw(cell, seed)
        with seeded(seed):
            again, _ = problem.draw(cell, seed)
        if X.shape != again.shape or not np.allclose(X, again, rtol=1e-9, atol=0):
            raise ValueError(
                "The generator gave different data for one seed, so the methods would not meet "
                "the same trials. Draw from np.random.default_rng(random_state)."
            )


def _finished(tasks: list[partial[Row]], jobs: int, scheduler: str | None) -> Iterator[Row]:
    if scheduler is None and effective_n_jobs(jobs) == 1:
        yield from (task() for task in tasks)
        return
    try:
        with own_modules_by_value():
            packed = [partial(_unpacked, cloudpickle.dumps(task)) for task in tasks]
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(f"The trials cannot be sent to workers: {error}. Use jobs=1.") from error
    if scheduler is None:
        # joblib keeps its processes between calls, with whatever they imported then.
        get_reusable_executor().shutdown()
    with cluster(scheduler):
        yield from map(pickle.loads, in_parallel(packed, jobs))


def _unpacked(task: bytes) -> bytes:
    """Return the row as bytes.

    Dask sizes a dict by sampling it with the global generator, which the next trial has seeded.
    """
    with TURN:
        return pickle.dumps(pickle.loads(task)())


def _trial(
    name: str,
    estimator: object,
    unmixed: bool,
    problem: Problem,
    cell: Settings,
    seed: int,
    form: str,
) -> Row:
    found: Row = {}

    def run(seed: int) -> Row:
        try:
            with seeded(seed):
                X, S = problem.draw(cell, seed)
                demix = not (unmixed or gives_abundances(estimator))
                for scores in score(fresh_copy(estimator, seed), X, S, seed, demix, form):
                    found.update(scores)
        except Exception:
            found["traceback"] = format_exc()
            raise
        return {}

    row = run_trial(run, {"method": name, "seed": seed})
    return row | found | _labels(problem, cell) | {"stored": False}


def _labels(problem: Problem, cell: Settings) -> Row:
    return {"problem": problem.name, "setting": problem.heading(cell), **cell}


def _stored_trials(problem: Problem, book: pd.DataFrame, seeds: list[int]) -> pd.DataFrame:
    book = book[book["seed"].isin(seeds)].astype({"seed": int})
    rows = pd.concat(
        book[(book[list(cell)] == pd.Series(cell)).all(axis=1)].assign(**_labels(problem, cell))
        for cell in problem.cells()
    )
    return rows.assign(stored=True, status=rows["status"].fillna("ok"))
