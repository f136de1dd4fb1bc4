"""The regressor."""

import warnings
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from cnae_lib._archive import Arrays, Header, Saveable
from cnae_lib._base import Assessor
from cnae_lib._channel_labels import record_labels, recorded_labels
from cnae_lib._validation import atomic, check_choice, estimator_input
from cnae_lib.calibration.concerns import about_samples, about_standards, measured_errors
from cnae_lib.calibration.fitted import Calibration, calibrate
from cnae_lib.calibration.scale import checked_amounts
from cnae_lib.calibration.standards import called, checked_fractions, label_of, names_of, records
from cnae_lib.linearize.splines.families import FAMILIES
from cnae_lib.unmixer.wording import Concern


class Calibrator(RegressorMixin, Assessor, Saveable):
    """Predict shares or amounts, given some samples of known composition (standards).

    Two models are weighted by their errors on left-out standards. One is an average of many
    generalised least-squares regressions, each with one curve for all channels. The other fits a
    curve to each channel, and learns it from samples of unknown composition too.

    Parameters
    ----------
    curve : "auto", "linear", "shared" or "per_channel"
        Regressions with no curve, regressions with one, or a curve for each channel.
    normalize : "auto" or bool
        Whether brightness varies from sample to sample, which only the regressions allow for.

    Attributes
    ----------
    calibration_error_ : float or None
        The RMSE on mixtures left out in turn: as a fraction for shares, and otherwise in the unit
        of `y`. None if they are too few.
    component_errors_ : dict
        The same for each column of `y`, by name.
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

    _kind, _version = "Calibrator", 2

    def __init__(self, *, curve: str = "auto", normalize: bool | str = "auto") -> None:
        self.curve = curve
        self.normalize = normalize

    @atomic
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from the standards, and from any other readings.

        Parameters
        ----------
        X : (n, M) array
            One sample per row. Repeats of a composition are left out together.
        y : (n, K) or (n,) array
            Their amounts, in any unit, with a row of NaN for each sample that is not a standard.
            Rows that all add up to 1 or 100 are shares. Two DataFrames' rows are matched by label.

        Returns
        -------
        Calibrator
            This estimator, fitted.
        """
        check_choice(self.curve, "curve", ("auto", *FAMILIES))
        check_choice(self.normalize, "normalize", ("auto", True, False))
        if y is None:
            raise ValueError("Calibrator requires y to be passed, but the target y is None.")
        samples = estimator_input(self, X, fitting=True)
        table = checked_fractions(y, X, len(samples))
        self.components_, self._shape = names_of(table), np.asarray(y).shape[1:]
        amounts, whole = checked_amounts(table)
        self._fitted, left_out, odd = calibrate(samples, amounts, self.curve, self.normalize)
        self._whole, scale = whole or 1, self._fitted.units
        S = scale.shares(amounts[rows := np.flatnonzero(~np.isnan(amounts[:, 0]))])
        self._constants = samples[rows[0]].tolist()
        fitted = self._fitted.assess(samples[rows])[0]
        self._standards = records(table.index[rows], amounts[rows], fitted, scale.amounts(left_out))
        self.calibration_error_, self.component_errors_ = None, {}
        if (errors := measured_errors(S[~odd], left_out[~odd])[0]) is not None:
            self.calibration_error_ = float(np.sqrt(np.mean((errors := errors @ scale.gain) ** 2)))
            self.component_errors_ = dict(zip(called(table), errors.tolist(), strict=True))
        odd_ones = [label_of(table.index, row) for row in rows[odd]]
        raised = about_standards(S[~odd], left_out[~odd], odd_ones, scale, called(table))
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
            In the unit of `y`. No value is negative, unless a standard's was.
        """
        S, _, novelty = self._assess(estimator_input(self, X, fitting=False))
        labels = X.index if isinstance(X, pd.DataFrame) else range(len(S))
        for concern in about_samples(novelty, labels):
            warnings.warn(concern, stacklevel=2)
        return S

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

    def _contents(self) -> tuple[Header, Arrays]:
        # These keys are the format's, whatever the attributes are called.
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
        if self._standards:  # A model of format 1 has none, and keeps its format.
            state |= {"standards": self._standards, "constants": self._constants}
            state["component_errors"] = self.component_errors_
        version = self._version if self._standards else 1
        return {"kind": self._kind, "version": version, "state": state}, self._fitted.arrays()

    @classmethod
    def _restored(cls, header: Header, arrays: Arrays) -> Self:
        state = header["state"]
        model = cls(curve=state["curve"], normalize=state["normalize"])
        model.n_features_in_, model.components_ = state["n_features_in_"], state["components_"]
        model._shape, model._whole = tuple(state["_shape"]), state["_whole"]
        model.calibration_error_ = state["calibration_error_"]
        model.concerns_ = [Concern(*item) for item in state["concerns_"].items()]
        if header["version"] == 1:
            state |= {"standards": [], "constants": [], "component_errors": {}}
        model._standards, model._constants = state["standards"], state["constants"]
        model.component_errors_ = state["component_errors"]
        record_labels(model, state.get("feature_names_in_"))
        model._fitted = Calibration.from_arrays(arrays, state["n_features_in_"])
        return model

    @property
    def ignored_channels_(self) -> np.ndarray:
        """The channels that are constant among the standards, and play no part."""
        return np.delete(np.arange(self.n_features_in_), self._fitted.channels)

    def _assess(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        *shares, novelty = self._fitted.assess(X)
        columns = slice(self._shape[0]) if self._shape else 0
        return *(self._whole * part[:, columns] for part in shares), novelty

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
