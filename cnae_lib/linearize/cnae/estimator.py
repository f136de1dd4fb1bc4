"""The constrained neural autoencoder of Lyu and Fu (2021), as a scikit-learn transformer."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY, asdict, dataclass
from hashlib import sha256
from os import PathLike
from time import perf_counter
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from tqdm import tqdm

from cnae_lib._archive import Arrays, Header, Saveable
from cnae_lib._base import Linearizer
from cnae_lib._channel_labels import record_labels, recorded_labels
from cnae_lib._validation import atomic, check_count, check_size, constant_channels, estimator_input
from cnae_lib.linearize.cnae import checks, devices
from cnae_lib.linearize.cnae.alm import StoppingRule
from cnae_lib.linearize.cnae.fitted import Fitted
from cnae_lib.linearize.cnae.recipes import Recipe, as_recipe, canonical
from cnae_lib.linearize.cnae.segments import Layout, Segments, choose_segments
from cnae_lib.linearize.cnae.solvers import requests_stop
from cnae_lib.linearize.cnae.training import State, Training
from cnae_lib.linearize.diagnostics import check_copies
from cnae_lib.linearize.resolution import unsaturated_rows

_OVERRIDES = ("width", "depth", "activation", "optimizer", "rho", "rho_growth", "max_updates")
# The settings that shape the networks.
_SHAPE = ("width", "depth", "activation", "standardize", "fix_scale", "dtype")


@dataclass(eq=False, repr=False)
class CNAE(Linearizer, Saveable):
    r"""Undo an unknown curve on each channel of a mixture whose sources lie on the simplex.

    Given samples :math:`x = g(As)`, this learns an encoder :math:`f_m` and a decoder :math:`q_m`
    for each channel, by the augmented Lagrangian method:

    .. math::

        \min \frac{1}{N} \sum_\ell \| q(f(x_\ell)) - x_\ell \|^2
        \quad \text{subject to} \quad \mathbf{1}^\top f(x_\ell) = 1 \text{ for every sample } \ell .

    Each :math:`f_m \circ g_m` is then affine, so ``transform`` returns a linear mixture, ready for
    :class:`~cnae_lib.MVES`. It suits thousands of samples with little noise. Beyond the training
    range each curve goes on in a line. ``inverse_transform`` applies the decoders.

    Parameters
    ----------
    n_components : int
        K, the number of sources: at least 3, and at most the number of channels, copies aside.
    segments : "auto", None or lists of channels
        Which channels share a constraint. "auto" uses one constraint up to K(K-1)/2 channels, and
        groups of K evenly spaced channels beyond. None always uses one. Each segment has its own
        copy of the networks, and a channel in several segments outputs its first copy.
    preset : "default", "paper", "authors_demo" or Recipe
        The training settings. "paper" follows the paper's text, and runs until its stopping rule
        is met or for 1,000 multiplier updates. "authors_demo" follows the authors' code. Both work
        on the raw values, so their results depend on the data's units.
    width, depth, activation, optimizer, rho, rho_growth, max_updates : optional
        Each replaces the preset's setting of that name. See :class:`~cnae_lib.linearize.Recipe`.
    rescale : bool
        Give each output channel the spread that it has in the training data. The constraint scales
        a channel by whatever makes its segment sum to one, which can magnify a noisy one, so use
        this on real spectra. The outputs then no longer sum to one.
    warm_start : bool
        Let a further `fit` go on from the present curves. On the very same samples the multipliers
        and rho go on too, unless the model came from `load`. The channels, the segments and the
        shape of the networks must stay the same.
    max_seconds : float, optional
        Stop after the epoch or L-BFGS update in which this much time has passed.
    engine : "auto", "torch" or "pieces"
        What takes the training steps. "pieces" takes the same steps as torch, in a small part of
        the time. It applies to one to three ReLU layers under Adam on the CPU, as in "paper" and
        "authors_demo", and "auto" takes it there. It compiles on first use, and shares the segments
        among ``torch.get_num_threads()`` threads, whose number changes none of its steps.
    device : str
        A torch device, such as "cpu" or "cuda:1". "auto" takes a CUDA GPU if there is one that
        works, unless the problem is too small to gain from it. A fitted model is on the CPU, so
        its pickle opens anywhere, and it transforms there if its device is missing.
    verbose : bool, optional
        Whether to show a progress bar. By default it shows only in a terminal. Unless this is
        False, a fit in batches for which "auto" must take torch says so, and how long it may take.
    random_state : int or RandomState, optional
        Seeds the first weights and the batches. On CUDA a seed does not repeat a fit exactly,
        because sums there run in no fixed order.

    Attributes
    ----------
    residual_ : float
        The scale-free residual Var(sum of f) / sum of Var(f), averaged over the segments.
        On noisy data this is the noise floor.
    stop_reason_ : str
        "feasible" (the tolerance was met), "floor" (no more progress), "budget" (out of updates or
        time) or "callback".
    history_ : DataFrame
        One row for the start and one per multiplier update: ``rho``, ``seconds``, the root mean
        square ``multiplier``, the mean squared ``reconstruction`` error and ``violation``, the
        scale-free ``residual``, the ``misfit`` (the share of the data's variance off the learned
        surface), the largest share of samples at which a curve is ``reversed``, and which row was
        ``kept``.
    checks_ : DataFrame
        One row per varying channel: the ``reconstruction`` error over the channel's variance
        (Proposition 1 asks for less than 1), the share of samples where the curve is ``reversed``,
        and whether both tests call it ``invertible``; its ``share`` of its segment's variance; that
        segment's ``residual``, and the residual of the best ``rival`` set of curves.
    segments_ : list of lists of int
        The channels of each constraint.
    ignored_channels_ : array of int
        Constant channels. They take no part, and their output is zero.
    recipe_ : Recipe
        The settings that were used.

    Warns
    -----
    ConvergenceWarning
        If training was still improving when it stopped.
    IdentifiabilityWarning
        If the data do not determine the curves, if noise may have made the output worse than the
        data, if a few samples lie far off the others, or if values are saturated or coarse.

    References
    ----------
    Q. Lyu and X. Fu (2021), Eqs. (15) to (17).

    Examples
    --------
    >>> from cnae_lib.datasets import make_demo
    >>> from cnae_lib.metrics import subspace_distance
    >>> data = make_demo(1000, random_state=0)
    >>> F = CNAE(n_components=3, random_state=0).fit_transform(data.X)
    >>> subspace_distance(data.S, F) < 0.01 < 0.5 < subspace_distance(data.S, data.X)
    True
    """

    n_components: int
    _: KW_ONLY
    segments: Segments = "auto"
    preset: str | Recipe = "default"
    width: int | None = None
    depth: int | None = None
    activation: str | Callable | None = None
    optimizer: str | Callable | None = None
    rho: float | None = None
    rho_growth: float | None = None
    max_updates: int | None = None
    rescale: bool = False
    warm_start: bool = False
    max_seconds: float | None = None
    engine: str = "auto"
    device: str = "auto"
    verbose: bool | None = None
    random_state: int | np.random.RandomState | None = None

    _kind, _version = "CNAE", 2

    @atomic
    def fit(
        self, X: ArrayLike, y: None = None, *, callback: Callable[[Self, int], object] | None = None
    ) -> Self:
        """Learn the curves.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.
        y : None
            Ignored.
        callback : function, optional
            Called as ``callback(now, update)`` at the start, which is update 0, and after each
            multiplier update. `now` is a copy of the model with that update's curves, and with
            `history_` so far. If the callback returns True, training stops.

        Returns
        -------
        self
            The fitted estimator.
        """
        warm = self.warm_start and hasattr(self, "history_")
        samples = estimator_input(self, X, fitting=not warm)
        recipe = as_recipe(self.preset, **{name: getattr(self, name) for name in _OVERRIDES})
        samples, segments = self._rows_and_segments(samples)
        engine, device = devices.choose(self.engine, self.device, recipe, *samples.shape)
        if self.max_seconds is not None and not self.max_seconds > 0:
            raise ValueError(f"max_seconds must be positive or None, not {self.max_seconds!r}.")
        rule = StoppingRule(recipe.tol, perf_counter() + (self.max_seconds or np.inf))
        rng = check_random_state(self.random_state)
        # There is a multiplier per sample, so a state is reused only for the same samples and rho.
        key = sha256(np.ascontiguousarray(samples).data).hexdigest(), recipe.rho

        if warm:
            self._check_warm_start(recipe, segments)
            curves = self._fitted.with_extended_range(samples)
        else:
            curves = Fitted.initial(samples, Layout(segments), recipe, rng)
            self._states: dict[tuple[str, float], State] = {}
        model = curves.model.to(device)
        training = Training(model, curves.slots(samples), self.n_components, recipe)

        state = self._states.get(key, (None, recipe.rho))
        hidden = None if self.verbose is None else not self.verbose
        with tqdm(None, f"CNAE ({engine})", recipe.max_updates, disable=hidden) as bar:
            if not warm:
                training.start(rng)
            for update in training.run(engine, state, rng, rule):
                bar.set_postfix(residual=f"{training.rows[-1]['residual']:.1e}", refresh=False)
                bar.update(update - bar.n)
                if update == 1 and engine == "torch" and not hidden:
                    self._announce_torch(training)
                if callback is not None:
                    now = copy(self)._adopt(curves, samples, training, update)
                    if requests_stop(callback(now, update)):
                        training.stop_reason = "callback"
                        break
            bar.total = bar.n

        training.restore()
        self._adopt(curves, samples, training, training.kept)
        multipliers, rho = training.state
        self._states = {key: (None if multipliers is None else multipliers.cpu(), rho)}
        self.stop_reason_ = training.stop_reason
        self.checks_, found = checks.check_fit(training, self._fitted, samples, self.rescale)
        for warning in found:
            warnings.warn(warning, stacklevel=3)
        return self

    def _encode(self, X: np.ndarray) -> np.ndarray:
        F = self._on_device(X).encode(X)
        return F * self._fitted.gain if self.rescale else F

    def _decode(self, F: np.ndarray) -> np.ndarray:
        return self._on_device(F).decode(F / self._fitted.gain if self.rescale else F)

    def _contents(self) -> tuple[Header, Arrays]:
        settings = self._saved_settings() | {"device": str(self.device)}
        settings["activation"] = canonical(self.activation)
        if callable(self.recipe_.activation) or callable(self.recipe_.optimizer):
            raise TypeError(
                "A file without pickle cannot hold your own activation or optimizer. Give one of "
                "torch's by its name, such as 'gelu' or 'adamw', or pickle the model."
            )
        if not isinstance(self.segments, str | None):
            settings["segments"] = [list(segment) for segment in self.segments]
        if isinstance(self.preset, Recipe):
            settings["preset"] = asdict(self.preset)
        header = {
            "format": self._kind,
            "settings": settings,
            "recipe": asdict(self.recipe_),
            "segments": self.segments_,
            "stop_reason": getattr(self, "stop_reason_", None),
            "channel_names": recorded_labels(self),
        }
        groups = self._fitted.arrays() | {"history": dict(self.history_)}
        if hasattr(self, "checks_"):  # The copies that a callback gets have none.
            groups["checks"] = dict(self.checks_.reset_index())
        return header, {f"{g}/{name}": array for g in groups for name, array in groups[g].items()}

    @classmethod
    def load(cls, path: str | PathLike, device: str = "auto") -> Self:
        """Read a model that `save` wrote, in this release or an earlier one.

        Parameters
        ----------
        path : str or path
            The .npz file.
        device : str
            Where the model will run, wherever it was trained.

        Returns
        -------
        CNAE
            The fitted model.
        """
        devices.find_device(device)
        return super().load(path).set_params(device=device)

    @classmethod
    def _restored(cls, header: Header, arrays: Arrays) -> Self:
        groups: dict[str, Arrays] = defaultdict(dict)
        for key, array in arrays.items():
            group, _, name = key.partition("/")
            groups[group][name] = array
        units, weights = groups["units"], groups["weights"]
        settings, recipe = header["settings"], Recipe(**header["recipe"])
        if header["version"] == 1:  # Its weights held the training range, and any unused scale.
            units["seen"] = np.hstack([weights["anchors"], weights.pop("limits")])
            if not recipe.fix_scale:
                del weights["anchors"], weights["anchor_weights"], weights["level"]
        if isinstance(settings["preset"], dict):
            settings["preset"] = Recipe(**settings["preset"])
        model = cls(**settings)
        curves = Fitted.from_arrays(units, weights, Layout(header["segments"]), recipe)
        model._set_fitted(curves, recipe, pd.DataFrame(groups["history"]).rename_axis("update"))
        record_labels(model, header["channel_names"])
        if header["stop_reason"] is not None:
            model.stop_reason_ = header["stop_reason"]
            model.checks_ = pd.DataFrame(groups["checks"]).set_index("channel")
        return model

    def _set_fitted(self, curves: Fitted, recipe: Recipe, history: pd.DataFrame) -> None:
        self._fitted, self.recipe_, self.segments_ = curves, recipe, curves.layout.segments
        self.n_features_in_, self.history_, self._states = len(curves.shift), history, {}
        self.ignored_channels_ = np.setdiff1d(range(len(curves.shift)), curves.layout.channels)
        self.residual_ = float(history["residual"][history["kept"]].item())

    def _adopt(self, curves: Fitted, samples: np.ndarray, training: Training, kept: int) -> Self:
        """Take a copy of the present curves, and drop what only a finished fit has."""
        for name in {"checks_", "stop_reason_"} & set(vars(self)):
            delattr(self, name)
        curves = curves.finished(samples, training.curves.code)
        self._set_fitted(curves, training.recipe, training.history(kept))
        return self

    def _on_device(self, values: np.ndarray) -> Fitted:
        name = self.device if self.device == "auto" or devices.is_available(self.device) else "cpu"
        return self._fitted.on(devices.find_device(name, values.size))

    def _rows_and_segments(self, samples: np.ndarray) -> tuple[np.ndarray, list[list[int]]]:
        K = self.n_components
        advice = "With two sources CNAE cannot identify the curves. Use a linear method (MVES)."
        check_count(K, "n_components", 3, advice)
        check_size(samples, K, K + 10)
        varying = np.flatnonzero(~constant_channels(samples))
        segments = choose_segments(self.segments, varying, samples.shape[1], K)
        check_copies(samples, K)
        return samples[unsaturated_rows(samples, K - 1)], segments

    def _check_warm_start(self, recipe: Recipe, segments: list[list[int]]) -> None:
        changed = [name for name in _SHAPE if getattr(recipe, name) != getattr(self.recipe_, name)]
        if segments != self.segments_:
            changed.append("the segments or the constant channels")
        if changed:
            raise ValueError(
                f"A warm start keeps the networks, so it cannot change {', '.join(changed)}. "
                "Set warm_start=False to start afresh."
            )

    def _announce_torch(self, training: Training) -> None:
        recipe, seconds = training.recipe, training.rows[1]["seconds"]
        if self.engine == "auto" and recipe.optimizer != "lbfgs" and training.x.is_cpu:
            longest = min(seconds * recipe.max_updates, self.max_seconds or np.inf)
            notice = (
                "CNAE is using engine='torch', since the much faster engine='pieces' needs "
                f"{devices.obstacles(recipe, 'cpu')}. One update took {seconds:.2g} seconds, so "
                f"expect up to {longest:,.0f} seconds in all. verbose=False hides this notice."
            )
            tqdm.write(notice, file=sys.stderr)
