"""One run of `solve_alm` on the autoencoder: its history, when it stops, and what it keeps."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor, nn

from cnae_lib.linearize.cnae import measures
from cnae_lib.linearize.cnae.additions import grid, start
from cnae_lib.linearize.cnae.additions.fixed_scale import FixedScale
from cnae_lib.linearize.cnae.alm import Update, check_finite, requests_stop, solve_alm
from cnae_lib.linearize.cnae.devices import block_size
from cnae_lib.linearize.cnae.problem import Autoencoder
from cnae_lib.linearize.cnae.recipes import Recipe, next_rho

# An update makes progress if it lowers the best misfit so far by this share.
MIN_IMPROVEMENT = 0.05


class SolverState(NamedTuple):
    """What the next update would start from, beside the weights."""

    multipliers: Tensor | None
    rho: float

    def on_cpu(self) -> "SolverState":
        return self if self.multipliers is None else SolverState(self.multipliers.cpu(), self.rho)


class Training:
    """One run. Each iterate is evaluated on the networks themselves, never on the grid.

    `curves` and `errors` describe the model as it stands. At the end that is row `kept` of the
    history, from which `state` would go on.
    """

    def __init__(self, model: Autoencoder, x: Tensor, K: int, recipe: Recipe) -> None:
        self.model, self.x, self.K, self.recipe = model, x, K, recipe
        self.grid = grid.Grid(x, recipe.width) if grid.applies(recipe, x.shape[1]) else None
        self.rows: list[dict[str, float]] = []
        self._iterate: tuple[dict[str, Tensor], measures.Trace, Tensor]
        self._measure: Callable[[], tuple[measures.Trace, Tensor]]
        self.kept, self.stalls, self.stop_reason = 0, 0, "budget"

    def start(self, rng: np.random.RandomState) -> None:
        """Replace the random first weights, if the recipe has a start of ours."""
        if self.recipe.start == "eigenvector" and isinstance(self.model, FixedScale):
            start.eigenvector_start(self.model, self.x, self.grid, self.K, rng)
        elif self.recipe.start == "spread":
            start.spread_start(self.model, self.x)

    def run(
        self,
        engine: str,
        state: SolverState,
        rng: np.random.RandomState,
        deadline: float,
        report: Callable[[], object],
    ) -> None:
        """Train, and leave the model at the iterate to keep.

        `report` is called at the start and after each update, and stops the run by returning True.
        `deadline` is a reading of `time.perf_counter`.
        """

        def should_stop(update: Update) -> bool:
            self._check_progress(update)
            if requests_stop(report()):
                self.stop_reason = "callback"
            return self.stop_reason != "budget"

        problem, samples, block = self._problem(engine)
        self._began = perf_counter()
        self._least_misfit = self._record(state.rho, state.multipliers)["misfit"]
        self._keep(state)
        if requests_stop(report()):
            self.stop_reason = "callback"
            return
        solve_alm(
            problem,
            samples,
            replace(self.recipe, rho=state.rho),
            callback=should_stop,
            multipliers=state.multipliers,
            block_size=block,
            max_seconds=deadline - perf_counter(),
            random_state=rng,
        )
        weights, self.curves, self.errors = self._iterate
        self.model.load_state_dict(weights)

    @property
    def improving(self) -> bool:
        return self.stalls < min(2, len(self.rows) - 1)

    def history(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows).rename_axis("update")

    def _problem(self, engine: str) -> tuple[nn.Module, Tensor, int | None]:
        """Return what `solve_alm` trains, its samples, and the most of them to pass at once."""
        if engine == "pieces":
            from cnae_lib.linearize.cnae.pieces.engine import Pieces  # This loads Numba.

            pieces = Pieces(self.model, self.x, self.recipe)
            self._measure = pieces.measure
            return pieces, pieces.samples, None
        self._measure = partial(measures.measure, self.model, self.x)
        if self.grid is not None:
            on_grid = grid.OnGrid(self.model, self.grid)
            return on_grid, on_grid.samples, None
        return self.model, self.x.T, block_size(self.model)

    def _check_progress(self, update: Update) -> None:
        row = self._record(update.rho, update.multipliers)
        # A solved start is monotone, and only monotone curves may replace it.
        nonmonotone = self.recipe.start == "eigenvector" and row["reversed"] > measures.MAX_REVERSED
        misfit, best = np.inf if nonmonotone else row["misfit"], self._least_misfit
        self.stalls = 0 if misfit < (1 - MIN_IMPROVEMENT) * best else self.stalls + 1
        self._least_misfit = min(misfit, best)
        if self.recipe.keep == "least_violation":
            better = self.kept == 0 or row["violation"] < self.rows[self.kept]["violation"]
        else:
            better = self.recipe.patience is None or misfit < best
        if better:
            self._keep(SolverState(update.multipliers, next_rho(update.rho, self.recipe)))
        if update.violation < self.recipe.tol:
            self.stop_reason = "feasible"
        elif self.stalls == self.recipe.patience:
            self.stop_reason = "floor"

    def _keep(self, state: SolverState) -> None:
        self.kept, self.state = len(self.rows) - 1, state
        weights = {name: value.clone() for name, value in self.model.state_dict().items()}
        self._iterate = weights, self.curves, self.errors

    def _record(self, rho: float, multipliers: Tensor | None) -> dict[str, float]:
        model, x = self.model, self.x
        self.curves, self.errors = curves, errors = self._measure()
        error = float(model.by_segment(errors[:, None]).sum())
        violation = float(model.violation(curves.code).square().mean())
        check_finite(error, violation)
        reversed_shares = model.by_segment(measures.reversed_share(curves.slope)[:, None])
        row = {
            "rho": rho,
            "seconds": perf_counter() - self._began if self.rows else 0.0,
            "multiplier": 0.0 if multipliers is None else float(multipliers.square().mean().sqrt()),
            "reconstruction": error,
            "violation": violation,
            "residual": float(measures.scale_free_residual(model, curves.code).mean()),
            "misfit": measures.misfit(model, x, curves, self.K),
            "reversed": float(reversed_shares.max()),
        }
        self.rows.append(row)
        return row
