"""The affine map between a user's amounts, in any unit, and the shares that the models work on."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cnae_lib._validation import constant_channels
from cnae_lib.calibration.ensemble import on_simplex
from cnae_lib.calibration.standards import SLACK, spans, whole_of
from cnae_lib.unmixer.wording import refusal


class Scale(NamedTuple):
    """A row of y is ``s @ gain + offset``, where s sums to one. Constant columns are offsets.

    K amounts with no fixed total have K + 1 shares. The last is one where every amount is lowest.
    """

    gain: np.ndarray
    offset: np.ndarray
    floor: np.ndarray
    """The least that each share can be. An amount is negative only if a standard's was."""

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        low, spread, varying = y.min(axis=0), np.ptp(y, axis=0), ~constant_channels(y)
        axes, totals = np.eye(len(low))[varying], y[:, varying].sum(axis=1)
        if len(axes) > 1 and low.min() >= 0 and np.ptp(totals) < 1e-9 * totals.max():
            # The last share is found by subtraction, so it must not be a trace.
            axes = axes[np.argsort(spread[varying], kind="stable")]
            scale = cls(totals.mean() * axes, low * ~varying, np.zeros(len(axes)))
        else:
            gain = len(axes) * spread[varying]
            floor = np.append(np.where(low[varying] < 0, -np.inf, -low[varying] / gain), -np.inf)
            scale = cls(np.vstack([gain[:, None] * axes, 0 * low]), low, floor)
        if len(y) < max(len(low), 2) or not len(axes) or not spans(scale.shares(y)):
            raise refusal("no_span", n=len(y), K=len(low))
        return scale

    @property
    def closed(self) -> bool:
        """Whether the amounts are parts of a fixed total."""
        return bool(self.gain[-1].any())

    @property
    def fractions(self) -> bool:
        return self.closed and bool(np.isclose(self.gain[0].sum() + self.offset.sum(), 1))

    def amounts(self, S: np.ndarray) -> np.ndarray:
        return np.maximum(S @ self.gain + self.offset, np.where(self.offset < 0, -np.inf, 0))

    def shares(self, y: np.ndarray) -> np.ndarray:
        S = (y - self.offset) @ np.sign(self.gain[:-1].T) / self.gain[:-1].sum(axis=1)
        return np.column_stack([S, 1 - S.sum(axis=1)]).clip(0 if self.closed else -np.inf)

    def endmembers(self, usual: np.ndarray) -> np.ndarray:
        """Return the y of each component alone. A constant one gets that of the `usual` shares."""
        steps = np.diag(self.gain.sum(axis=0)) / (1 if self.closed else len(self.gain) - 1)
        return np.where(steps.any(axis=1)[:, None], self.offset + steps, self.amounts(usual))

    def feasible(self, S: np.ndarray) -> np.ndarray:
        return on_simplex(S) if self.closed else self.shares(self.amounts(S))


def checked_amounts(table: pd.DataFrame) -> tuple[np.ndarray, int]:
    """Return the rows, and their total if it is 1 or 100, or else 0. Those become fractions."""
    whole, y, known = whole_of(table), table.to_numpy(), table.dropna().to_numpy()
    # Rounding must not make an independent amount of the last part of a fixed total.
    sums = known[:, varying := ~constant_channels(known)].sum(axis=1)
    slack = 2.1 * sums.max() if whole else np.ptp(known[:, varying], axis=0).min(initial=np.inf)
    if varying.sum() < 2 or np.ptp(sums) > SLACK * slack or not (whole or known.min() >= 0):
        return y, 0
    y, total = y.clip(0), whole - known[0, ~varying].sum() if whole else sums.mean()
    y[:, varying] *= total / y[:, varying].sum(axis=1, keepdims=True)
    return y / (whole or 1), whole
