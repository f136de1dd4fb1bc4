"""The regressor."""

import warnings
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cnae_lib import _archive
from cnae_lib._channel_labels import record_labels, recorded_labels
from cnae_lib._validation import atomic, check_choice, constant_channels, estimator_input
from cnae_lib.calibration.concerns import about_samples, about_standards, measured_error
from cnae_lib.calibration.fitted import Calibration, calibrate
from cnae_lib.calibration.standards import (
    SLACK,
    called,
    checked_fractions,
    names_of,
    shares_of,
    spans,
)
from cnae_lib.unmixer.wording import Concern, refusal

VERSION = 1


class Calibrator(RegressorMixin, BaseEstimator):
    """Predict compositions from spectra, given some samples of known composition (standards).

    A sample of composition s has the signal shares ``a = (s / w) / sum(s / w)``, for weights w.
    After a curve h and a filter L, its spectrum is ``L h(x) = b (a E + e)``. Here b is a
    brightness, E holds the endmembers, and e is Gaussian with covariance ``R'R + ridge D``, where R
    holds the standards' own residuals and D each band's noise. Generalised least squares gives a,
    and so s. Predictions average many choices of h, L, b, w, D and the ridge, each weighted by its
    error on left-out compositions to the power -4.

    Parameters
    ----------
    curve : "auto" or "linear"
        "auto" also tries a logarithm, Hapke's albedo and exponentials for h.
    normalize : "auto" or bool
        Whether b varies from sample to sample. "auto" tries both.

    Attributes
    ----------
    calibration_error_ : float or None
        The RMSE, as a fraction, on mixtures left out in turn. None if they are too few.
    concerns_ : list of :class:`~cnae_lib.unmixer.wording.Concern`
        Doubts about the standards, and the mixtures to prepare next. `fit` warns of each.
    components_ : list of str or None
        The materials' names, if `y` was a DataFrame.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> S = rng.dirichlet(np.ones(3), 50)
    >>> X = rng.normal(10 ** -(S @ rng.random((3, 40))), 1e-4)
    >>> Calibrator().fit(X[:12], S[:12]).score(X[12:], S[12:]) > 0.999
    True
    """

    def __init__(self, *, curve: str = "auto", normalize: bool | str = "auto") -> None:
        self.curve = curve
        self.normalize = normalize

    @atomic
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the standards.

        Parameters
        ----------
        X : (n, M) array
            One standard per row. Repeats of a composition are left out together.
        y : (n, K) or (n,) array
            Their fractions or percentages, and predictions are in the same unit. A single column
            is one material's share of the whole, and is in percent only if a value is over 1.
            Two DataFrames' rows are matched by label.

        Returns
        -------
        Calibrator
            This estimator, fitted.
        """
        check_choice(self.curve, "curve", ("auto", "linear"))
        check_choice(self.normalize, "normalize", ("auto", True, False))
        if y is None:
            raise ValueError("Calibrator requires y to be passed, but the target y is None.")
        samples = estimator_input(self, X, fitting=True)
        table = checked_fractions(y, X, len(samples))
        S, self.components_ = table.to_numpy(), names_of(table)
        if (S > 100 * (1 + SLACK)).any():
            raise ValueError(f"y holds {np.nanmax(S):g}. Give fractions or percentages.")
        self._shape = np.asarray(y).shape[1:]
        self._whole = 100 if np.nansum(S, axis=1).max() > (1 if S.shape[1] == 1 else 10) else 1
        S = shares_of(np.c_[S, self._whole - S] if S.shape[1] == 1 else S, table.index)
        samples, labels, S = (part[~np.isnan(S[:, 0])] for part in (samples, table.index, S))
        if not spans(S) or constant_channels(samples).all():
            raise refusal("no_span", n=len(S), K=S.shape[1])
        self._fitted, left_out, odd = calibrate(samples, S, self.curve, self.normalize)
        self.calibration_error_ = measured_error(S, left_out)[0]
        names = [*called(table), "the rest"][: S.shape[1]]
        raised = about_standards(S, left_out, odd, labels, names)
        self.concerns_ = [Concern(*item) for item in raised.items()]
        for concern in self.concerns_:
            warnings.warn(concern, stacklevel=3)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Estimate the compositions, and warn of samples that are unlike the standards.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        (n, K) array
            Shares that are not negative, and add up to 1 or 100 as the standards' did.
        """
        S, _, novelty = self._assess(X)
        labels = X.index if isinstance(X, pd.DataFrame) else range(len(S))
        for concern in about_samples(novelty, labels):
            warnings.warn(concern, stacklevel=2)
        return S

    def error_bars(self, X: ArrayLike) -> np.ndarray:
        """Estimate how far the compositions may be off.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        (n, K) array
            One standard deviation, which grows with the distance from the standards.
        """
        return self._assess(X)[1]

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """Measure how unlike the standards each sample is.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        (n,) array
            Above 1, a sample is further from the standards than left-out ones plausibly are.
        """
        return self._assess(X)[2]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compare the predictions with known compositions.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.
        y : (n, K) or (n,) array
            Their compositions. A DataFrame's rows and columns are matched by label.
        sample_weight : (n,) array, optional
            How much each sample counts.

        Returns
        -------
        float
            R squared, averaged over the materials.
        """
        table = checked_fractions(y, X, len(found := self.predict(X)))
        if self.components_ and names_of(table) and table.shape[1] > 1:
            table = table[self.components_]
        return float(r2_score(table, found, sample_weight=sample_weight))

    def save(self, path: str | PathLike) -> None:
        """Write the fitted model to one .npz file, which holds no pickle.

        Parameters
        ----------
        path : str or path
            The file to write, under exactly this name.
        """
        check_is_fitted(self, "concerns_")
        # These keys are format 1's, whatever the attributes are called.
        state = {
            "curve": self.curve,
            "normalize": self.normalize,
            "n_features_in_": self.n_features_in_,
            "components_": self.components_,
            "_shape": self._shape,
            "_whole": self._whole,
            "calibration_error_": self.calibration_error_,
            "concerns_": {concern.code: concern.fields for concern in self.concerns_},
        }
        if (labels := recorded_labels(self)) is not None:
            state["feature_names_in_"] = labels
        header = {"kind": "Calibrator", "version": VERSION, "state": state}
        _archive.write(path, header, self._fitted.arrays())

    @classmethod
    def load(cls, path: str | PathLike) -> Self:
        """Read a model that `save` wrote.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        Calibrator
            The fitted model.
        """

        def build(header: _archive.Header, arrays: _archive.Arrays) -> Any:  # noqa: ANN401
            state = header["state"]
            model = cls(curve=state["curve"], normalize=state["normalize"])
            model.n_features_in_, model.components_ = state["n_features_in_"], state["components_"]
            model._shape, model._whole = tuple(state["_shape"]), state["_whole"]
            model.calibration_error_ = state["calibration_error_"]
            model.concerns_ = [Concern(*item) for item in state["concerns_"].items()]
            record_labels(model, state.get("feature_names_in_"))
            model._fitted = Calibration.from_arrays(arrays, state["n_features_in_"])
            return model

        return _archive.read(path, "Calibrator", VERSION, build)

    def _assess(self, X: ArrayLike) -> tuple[np.ndarray, ...]:
        check_is_fitted(self, "concerns_")
        *shares, novelty = self._fitted.assess(estimator_input(self, X, fitting=False))
        columns = slice(self._shape[0]) if self._shape else 0
        return *(self._whole * part[:, columns] for part in shares), novelty

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.target_tags.positive_only = True
        return tags
