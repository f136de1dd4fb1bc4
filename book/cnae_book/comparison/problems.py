"""What the methods are tried on: one of the paper's tables, or the user's own generator."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from cnae_book.collected import noise_free_trials, noisy_trials
from cnae_book.runner import Settings
from cnae_lib._validation import as_samples
from cnae_lib.datasets import make_demo, make_mixture

_HEADINGS = {"n": "N = {:,}", "snr_db": "{} dB"}


@dataclass(frozen=True)
class Problem:
    name: str
    generator: Callable[..., Any]
    grid: Mapping[str, list]
    """The values of each setting. Every combination is tried."""
    stored: Callable[[], pd.DataFrame] | None = None
    """Reads the book's trials, whose data the generator draws again from their seeds."""

    def cells(self) -> list[Settings]:
        return [dict(zip(self.grid, row, strict=True)) for row in product(*self.grid.values())]

    def heading(self, cell: Settings) -> str:
        forms = _HEADINGS if self.stored else {}
        return ", ".join(forms.get(k, f"{k} = {{}}").format(value) for k, value in cell.items())

    def draw(self, cell: Settings, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return X and S, as copies that an estimator is free to overwrite."""
        data = self.generator(**cell, random_state=seed)
        pair = (data.X, data.S) if hasattr(data, "S") else data
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("The generator must return a Mixture, or the pair (X, S).")
        X, S = as_samples(pair[0]).copy(), as_samples(pair[1], "S").copy()
        if len(X) != len(S):
            raise ValueError(f"The generator's X has {len(X)} rows, and its S has {len(S)}.")
        if S.shape[1] < 2 or S.min() < 0 or not np.allclose(S.sum(axis=1), 1, atol=1e-4):
            raise ValueError(
                "The scores need two or more sources on the simplex: each row of S nonnegative, "
                "with a sum of one. The generator must return (X, S), in that order."
            )
        return X, S


def of_table(table: int, settings: Settings) -> Problem:
    if isinstance(table, bool) or table not in (1, 2, 3, 4):
        raise ValueError(f"table must be 1, 2, 3 or 4, not {table!r}.")
    name = f"Table {table}"
    if table <= 2:
        key, values, source = "n", [5_000, 10_000, 20_000], "make_demo"
        generator, stored = _demo, lambda: noise_free_trials().query("instance == 'demo'")
    else:
        key, values, source = "snr_db", [10, 20, 30, 40], "make_mixture"
        noise: Literal["after", "before"] = "after" if table == 3 else "before"
        generator = partial(make_mixture, 5_000, 5, 4, noise=noise)
        stored = partial(_stored_noisy, noise)
    cure = f"For anything else, give generator=cnae_lib.datasets.{source} in place of the table."
    if unknown := [other for other in settings if other != key]:
        raise TypeError(f"{name} has no setting {unknown[0]!r}: only {key}. {cure}")
    chosen = _values(key, settings.get(key, values))
    if unknown := [value for value in chosen if value not in values]:
        raise ValueError(f"{name} has {key} in {values}, not {unknown[0]!r}. {cure}")
    return Problem(name, generator, {key: [int(value) for value in chosen]}, stored)


def of_generator(generator: Callable[..., Any], settings: Settings) -> Problem:
    if not callable(generator):
        raise TypeError("generator must be a function that draws data, and not the data.")
    if "random_state" in settings:
        raise TypeError("Each trial has its own random_state. Choose them with seeds=.")
    call = ", ".join(f"{name}=..." for name in [*settings, "random_state"])
    try:
        inspect.signature(generator).bind(**settings, random_state=0)
    except TypeError as error:
        raise TypeError(f"The generator cannot be called with ({call}): {error}.") from None
    name = getattr(getattr(generator, "func", generator), "__name__", "generator")
    return Problem(name, generator, {key: _values(key, given) for key, given in settings.items()})


def has_setting(generator: object, name: str) -> bool:
    """Tell whether a generator names this argument. Taking ``**kwargs`` does not count."""
    return callable(generator) and name in inspect.signature(generator).parameters


def _values(name: str, given: object) -> list:
    values = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    if not values or not all(value is None or np.isscalar(value) for value in values):
        raise ValueError(
            f"{name} must be a number or a text, or a list of them to try in turn. Give a "
            "generator any other argument with functools.partial."
        )
    return list(dict.fromkeys(values))


def _demo(n: int, random_state: int) -> object:
    return make_demo(n, random_state=random_state)


def _stored_noisy(noise: str) -> pd.DataFrame:
    trials = noisy_trials()
    return trials[(trials["matrix"] == "gaussian") & (trials["noise"] == noise)]
