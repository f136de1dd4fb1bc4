"""The public methods that estimators share. Each estimator supplies the private ones."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from cnae_lib._validation import atomic, estimator_input, with_columns


class _Transformer(TransformerMixin, BaseEstimator, ABC):
    """A subclass supplies `_fit`, unless it has a `fit` with further arguments."""

    @atomic
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit the model to the samples alone.

        Parameters
        ----------
        X : (n, M) array
            One sample per row, and one channel per column.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(estimator_input(self, X, fitting=True))
        return self

    @abstractmethod
    def _encode(self, X: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _decode(self, values: np.ndarray, /) -> np.ndarray: ...


class Linearizer(OneToOneFeatureMixin, _Transformer):
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Apply the curves.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        (n, M) array
            F = f(X), a linear mixture. A channel that was constant is zero.
        """
        return self._encode(estimator_input(self, X, fitting=False))

    def inverse_transform(self, F: ArrayLike) -> np.ndarray:
        """Undo `transform`.

        Parameters
        ----------
        F : (n, M) array
            Values in the units of `transform`.

        Returns
        -------
        (n, M) array
            The values in the data's units.
        """
        check_is_fitted(self)
        return self._decode(with_columns(F, "F", self.n_features_in_, "channels"))


class Demixer(ClassNamePrefixFeaturesOutMixin, _Transformer):
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Estimate the sources.

        Parameters
        ----------
        X : (n, M) array
            One sample per row, on the channels of the fit.

        Returns
        -------
        (n, K) array
            Each sample's value of each component.
        """
        return self._encode(estimator_input(self, X, fitting=False))

    def inverse_transform(self, S: ArrayLike) -> np.ndarray:
        """Mix sources, as the fitted model would.

        Parameters
        ----------
        S : (n, K) array
            Sources, as `transform` gives them.

        Returns
        -------
        (n, M) array
            The samples that they would give, in the data's units.
        """
        check_is_fitted(self)
        return self._decode(with_columns(S, "S", self._n_features_out, "components"))


class Assessor(ABC):
    def error_bars(self, X: ArrayLike) -> np.ndarray:
        """Estimate how far each sample's composition may be off.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        (n, K) array
            One standard deviation of each value. It grows with the distance from any standards.
        """
        return self._assess(estimator_input(self, X, fitting=False))[1]

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """Measure how unlike the standards each sample is.

        Parameters
        ----------
        X : (n, M) array
            One sample per row.

        Returns
        -------
        (n,) array
            Above 1, a sample is further from the standards than left-out ones plausibly are, and
            its estimated composition means little.
        """
        return self._assess(estimator_input(self, X, fitting=False))[-1]

    @abstractmethod
    def _assess(self, X: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the compositions, their error bars and, last of all, the novelty."""
