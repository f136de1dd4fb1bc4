"""The change of units that lets the solvers work on numbers near one."""

from typing import NamedTuple, Self

import numpy as np

from cnae_lib._validation import constant_channels


class Units(NamedTuple):
    varying: np.ndarray
    """(M,): which channels take part."""
    shift: np.ndarray
    """(M,). A constant channel's shift is its value."""
    scale: np.ndarray
    """(M,)"""

    @classmethod
    def of(cls, X: np.ndarray, common: bool, brightness: bool = False) -> Self:
        """With `common`, all channels share one shift and scale, as a shared curve needs."""
        varying = ~constant_channels(X)
        # Dividing by the range first keeps the squares from overflowing or vanishing.
        span = np.where(varying, np.ptp(X, axis=0), 1)
        shift, scale = X.mean(axis=0), span * ((X - X[0]) / span).std(axis=0)
        if common:
            largest = scale.max()
            shift[:] = 0 if brightness else shift[varying].mean()
            scale[:] = largest * np.sqrt(np.mean((scale[varying] / largest) ** 2))
        return cls(varying, np.where(varying, shift, X[0]), np.where(varying, scale, 1))

    def standard(self, X: np.ndarray) -> np.ndarray:
        used = X if self.varying.all() else X.compress(self.varying, axis=1)
        Z = np.subtract(used, self.shift[self.varying], order="C")
        return np.divide(Z, self.scale[self.varying], out=Z)

    def original(self, Z: np.ndarray) -> np.ndarray:
        X = np.tile(self.shift, (len(Z), 1))
        X[:, self.varying] += Z * self.scale[self.varying]
        return X
