"""Blind unmixing in one step, with its choices made from the data."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, gen_batches

from cnae_lib._archive import Arrays, Header, Saveable
from cnae_lib._base import Assessor, Demixer
from cnae_lib._validation import atomic, estimator_input
from cnae_lib.calibration.concerns import about_samples
from cnae_lib.calibration.estimator import Calibrator
from cnae_lib.calibration.fitted import Calibration
from cnae_lib.calibration.standards import checked_fractions, names_of, whole_of
from cnae_lib.linearize import IdentifiabilityWarning
from cnae_lib.linearize.splines.families import LEAST_SAMPLES
from cnae_lib.linearize.splines.units import Units
from cnae_lib.unmixer import storage
from cnae_lib.unmixer.blind import unmix
from cnae_lib.unmixer.calibrated import adopted, assess_calibrated, calibrate
from cnae_lib.unmixer.diagnostics import Diagnostics
from cnae_lib.unmixer.format_1 import FirstModel
from cnae_lib.unmixer.infer import assess
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.problem import sample_of
from cnae_lib.unmixer.request import checked_request
from cnae_lib.unmixer.table import Table
from cnae_lib.unmixer.wording import Concern

BLOCK_VALUES = 2**19


@dataclass(eq=False, repr=False)
class Unmixer(Demixer, Assessor, Saveable):
    """Find the pure components of a mixture, and their proportions in each sample.

    The model is ``x = g(A s)`` plus noise, with s on the simplex. With the default settings, the
    curves g and the way to find the endmembers are chosen from the data. Print `diagnostics_` to
    see what was chosen, and whether to trust the result.

    `transform` gives the abundances' posterior means, which are not negative and sum to one, or
    else calibrated amounts. `error_bars` cover a sample's noise and misfit, and errors in the
    curves and the endmembers. They cover faults of the model itself only if it was calibrated on
    enough standards. With fewer, `novelty` is a sample's misfit over five times the noise.

    Parameters
    ----------
    n_components : int or "auto"
        K, at least 2. "auto" takes the number of `endmembers` if they are given, and otherwise the
        number that the data support: at most 30, half the samples, and M (M - 1 with `normalize`).
    curve : "auto", "linear", "shared" or "per_channel"
        No curve, one for all channels, or one for each. "auto" takes the simplest that no other
        clearly beats on held-out samples. "per_channel" needs K >= 3.
    vertices : "auto", "min_volume" or "archetypes"
        "min_volume" needs no pure samples, but trusts the model. "archetypes" needs nearly pure
        samples, and tolerates variable materials. If no model leaves only noise, and there are 200
        samples or more, "auto" takes the one under which the samples are more likely.
    normalize : "auto" or bool
        Allow each sample a positive brightness, which acts before the curve: ``x = g(b A s)``.
        Abundances then refer to endmembers of unit length, and zero must mean darkness. "auto"
        does so if it clearly helps on held-out samples, and keeps the scale of known endmembers.
    endmembers : array of up to K rows and M columns, optional
        Known pure spectra, in the data's units. They come first, and the rest are found. A
        DataFrame's columns are matched to the data's by name or wavelength. If it has more than K
        rows, those with one label are one component that varies.
    max_samples : int
        Fit on a random choice of at most this many samples, counting repeated ones once.
    drop_outliers : bool
        From 200 samples up, leave out of the fit any that lie far from the bulk, unless one of the
        K components would be missing without them.
    random_state : int or RandomState, optional
        Seeds that choice, the held-out samples and the starts.

    Attributes
    ----------
    endmembers_ : (K, M) array
        The pure spectra, in the data's units. Those of unit length are at the median brightness.
        With amounts, each has one component at its highest standard and the others at their lowest.
    n_components_ : int
        The number of components. Any beyond the exact rank of the data have zero abundance.
    diagnostics_ : :class:`~cnae_lib.unmixer.diagnostics.Diagnostics`
        The choices made, and any reasons for doubt.
    ignored_channels_ : array of int
        Constant channels, which play no part.
    metadata_ : dict
        Empty after `fit`. Whatever you put in it, and JSON can hold, is saved with the model. The
        command line keeps the wavelengths and the components' names there.

    Warns
    -----
    IdentifiabilityWarning
        If the data support fewer components than were asked for, or the standards leave a weight
        free.

    Examples
    --------
    >>> from cnae_lib.datasets import make_demo
    >>> from cnae_lib.metrics import abundance_rmse
    >>> data = make_demo(2000, random_state=0)
    >>> model = Unmixer(n_components=3, random_state=0).fit(data.X)
    >>> model.diagnostics_.curve, abundance_rmse(data.S, model.transform(data.X)) < 0.005
    ('per_channel', True)
    """

    n_components: int | str = "auto"
    _: KW_ONLY
    curve: str = "auto"
    vertices: str = "auto"
    normalize: bool | str = "auto"
    endmembers: ArrayLike | None = None
    max_samples: int = 5000
    drop_outliers: bool = True
    random_state: int | np.random.RandomState | None = None

    _kind, _version = "Unmixer", storage.VERSION

    @atomic
    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, *, fractions: ArrayLike | None = None
    ) -> Self:
        """Learn the curves and the endmembers.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.
        y : array, optional
            Ignored, since a `Pipeline` passes its target here. Give compositions as `fractions`.
        fractions : (n, K) array, optional
            The shares or amounts of some samples, called standards, with NaN in the other rows.
            The abundances are then :class:`Calibrator`'s, with percentages as fractions. If fewer
            than two mixtures can be left out, they instead weigh the components of a blind fit. A
            DataFrame names the components, and its rows are matched to those of a DataFrame X by
            label, so it may list the standards alone. `endmembers` count as pure standards. They
            are the first components, unless their labels are these names.

        Returns
        -------
        Unmixer
            This estimator, fitted.
        """
        samples = estimator_input(self, X, fitting=True)
        rng = check_random_state(self.random_state)
        if fractions is None:
            _warn_if_fractions(y)
            self._names, request = None, checked_request(self)
            samples = sample_of(samples, self.max_samples, rng)
            self._adopt(*unmix(samples, request, rng))
        else:
            self._names = names_of(given := checked_fractions(fractions, X, len(samples)))
            request = checked_request(self, self._names, given.shape[1])
            self._adopt(*calibrate(samples, given, request, self.max_samples, rng))
        found = self.diagnostics_
        spare = found.supported_components < found.n_components
        grave = [c for c in found.concerns if c.code in ("unweighed", "components" * spare)]
        if self.curve == "per_channel" and len(samples) < LEAST_SAMPLES["per_channel"]:
            grave.append(Concern("few_for_curves", {"n": len(samples)}))
        for concern in grave:
            warnings.warn(IdentifiabilityWarning(concern), stacklevel=3)
        return self

    def residuals(self, X: ArrayLike) -> np.ndarray:
        """Measure how well the model rebuilds each sample.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        (n,) array
            The root mean square misfit over the varying channels, in the data's units.
        """
        return self.assess(X)[2]

    def assess(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Do the work of `transform`, `error_bars` and `residuals` at once.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        tuple of three arrays
            The abundances, the error bars and the residuals.
        """
        return self._assess_and_warn(estimator_input(self, X, fitting=False))

    def _encode(self, X: np.ndarray) -> np.ndarray:
        return self._assess_and_warn(X)[0]

    def _assess_and_warn(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        S, bars, residuals, novelty = self._assess(X)
        if self.diagnostics_.calibrated:
            for concern in about_samples(novelty, range(len(S))):
                warnings.warn(concern, stacklevel=3)
        return S, bars, residuals

    def _assess(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        parts: list[tuple[np.ndarray, ...]] = []
        dark = False
        for block in self._blocks(X):
            Z = self._units.standard(block)
            if self._calibration:
                parts.append(assess_calibrated(self._calibration, self._record, self._units, block))
            elif isinstance(self._model, FirstModel):
                parts.append(self._model.assess(Z))
            else:
                parts.append(assess(self._record, Z, self._table))
            dark |= self.diagnostics_.normalized and (Z.max(axis=1) <= 0).any()
        if dark and self.endmembers_.max() > 0:
            message = "Some samples have no positive value, so their abundances are meaningless."
            warnings.warn(f"{message} Mask rows that are zero or negative.", stacklevel=3)
        S, bars, residuals, novelty = (np.concatenate(p) for p in zip(*parts, strict=True))
        empty = [(0, 0), (0, self.n_components_ - S.shape[1])]
        unit = self._units.scale[self._units.varying][0]
        return np.pad(S, empty), np.pad(bars, empty), residuals * unit, novelty

    def linearize(self, X: ArrayLike) -> np.ndarray:
        """Undo the curves.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        (n, M) array
            The values f(X), on an arbitrary scale.
        """
        blocks = map(self._units.standard, self._blocks(estimator_input(self, X, fitting=False)))
        values = np.concatenate([self._record.curves(Z) for Z in blocks])
        F = np.zeros((len(values), self.n_features_in_))
        F[:, self._units.varying] = values
        return F

    def _decode(self, abundances: np.ndarray) -> np.ndarray:
        if self._calibration and self._calibration.scale:
            abundances = self._calibration.scale.shares(abundances)
        # An empty component stands for an even blend of the others.
        used, empty = np.split(abundances, [len(self._record.corners)], axis=1)
        blend = used + empty.sum(axis=1, keepdims=True) / used.shape[1]
        return self._units.original(self._model.mix(blend))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        numbered = super().get_feature_names_out(input_features)
        return np.array(self._names, dtype=object) if self._names else numbered

    def _contents(self) -> tuple[Header, Arrays]:
        return storage.contents(self)

    @classmethod
    def _restored(cls, header: Header, arrays: Arrays) -> Self:
        return storage.restored(cls, *storage.migrated(header, arrays))

    @classmethod
    def _of(cls, calibrator: Calibrator, X: np.ndarray) -> Self:
        """Wrap a fitted Calibrator, which is about to be applied to samples such as X."""
        model, names = cls(**calibrator.get_params()), calibrator.components_
        model._adopt(*adopted(calibrator, X))
        # Format 1 took a single column for one of two shares.
        model._names = names and [*names, "the rest"][: model.n_components_]
        return model

    def _adopt(
        self,
        units: Units,
        model: Model | FirstModel,
        diagnostics: Diagnostics,
        calibration: Calibration | None = None,
    ) -> None:
        self._units, self._model, self._calibration = units, model, calibration
        self._record = model.model if isinstance(model, FirstModel) else model
        self.diagnostics_ = diagnostics
        self.metadata_: dict[str, Any] = {}
        self.n_features_in_ = len(self._units.varying)
        self.n_components_ = self._n_features_out = self.diagnostics_.n_components
        self.ignored_channels_ = np.flatnonzero(~self._units.varying)
        pure = np.eye(self.n_components_)
        if self._calibration:
            pure = self._calibration.units.endmembers(self._calibration.compositions.mean(axis=0))
        self.endmembers_ = self.inverse_transform(pure)
        curves, M = self._record.curves, len(self._record.variance)
        self._table = None if curves.straight else Table(curves, M)

    def _blocks(self, X: np.ndarray) -> Iterator[np.ndarray]:
        size = max(1, BLOCK_VALUES // max(X.shape[1], len(self._record.loadings) ** 2))
        return (X[rows] for rows in gen_batches(len(X), size))


def _warn_if_fractions(y: ArrayLike | None) -> None:
    """A table of nothing but zeros and ones is taken for class labels."""
    with suppress(ValueError, TypeError):
        S = np.asarray(y, dtype=float)
        if S.ndim == 2 and not np.isin(S, (0, 1)).all() and whole_of(pd.DataFrame(S)):
            warnings.warn(Concern("ignored_y"), stacklevel=4)
