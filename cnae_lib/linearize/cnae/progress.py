"""The progress bar and the user's callback, which both run after every multiplier update."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from cnae_lib.linearize.cnae.training import Training

Model = TypeVar("Model")


@contextmanager
def reporting(
    training: Training,
    verbose: bool | None,
    callback: Callable[[Model, int], object] | None,
    snapshot: Callable[[], Model],
) -> Iterator[Callable[[], object]]:
    """Give the function to call after each update. It returns the callback's answer."""

    def report() -> object:
        update = len(training.rows) - 1
        bar.set_postfix(residual=f"{training.rows[-1]['residual']:.1e}", refresh=False)
        bar.update(update - bar.n)
        return callback is not None and callback(snapshot(), update)

    hidden = None if verbose is None else not verbose
    with tqdm(desc="CNAE", total=training.recipe.max_updates, unit="update", disable=hidden) as bar:
        yield report
        bar.total = bar.n
