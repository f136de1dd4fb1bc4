"""The simulated mixtures of Section 6.1 of Lyu and Fu (2021)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from cnae_lib._validation import as_samples, check_count

Curve = Callable[[np.ndarray], np.ndarray]
Seed = int | np.random.Generator | None

# The paper prints the fifth curve with -0.3 y, which turns back at |y| = 2.085.
PAPER_CURVES: tuple[Curve, ...] = (
    lambda y: 5 * expit(y) + 0.3 * y,
    lambda y: -3 * np.tanh(y) - 0.2 * y,
    lambda y: 0.4 * np.exp(y),
    lambda y: -4 * expit(y) - 0.2 * y,
    lambda y: 5 * np.tanh(y) + 0.3 * y,
)

# The mixing matrix of the demonstration that Lyu and Fu published with their paper.
DEMO_A = ((0.456, -6.9317, 8.6392), (4.3651, -9.186, 8.8182), (-1.947, 2.4098, 0.7948))


@dataclass(frozen=True)
class Mixture:
    """Observations with the truth behind them: ``X = g(S @ A.T)``, plus any noise.

    Each parameter is also an attribute.

    Parameters
    ----------
    X : (n, M) array
        The observations.
    S : (n, K) array
        The sources.
    A : (M, K) array
        The mixing matrix.
    curves : tuple of functions
        The curve of each channel.
    noise_std : float
        The standard deviation of the noise.
    """

    X: np.ndarray
    S: np.ndarray
    A: np.ndarray
    curves: tuple[Curve, ...]
    noise_std: float

    def g(self, Y: ArrayLike) -> np.ndarray:
        """Bend each column by its channel's curve.

        Parameters
        ----------
        Y : (n, M) array
            Linear mixtures, such as ``S @ A.T``.

        Returns
        -------
        (n, M) array
            The bent mixtures, without noise.
        """
        return _bend(np.asarray(Y, dtype=float), self.curves)


def make_mixture(
    n_samples: int = 5000,
    n_channels: int = 3,
    n_components: int = 3,
    *,
    A: ArrayLike | None = None,
    curves: Sequence[Curve] = PAPER_CURVES,
    snr_db: float | None = None,
    noise: Literal["after", "before"] = "after",
    random_state: Seed = None,
) -> Mixture:
    """Draw sources uniformly on the simplex, mix them, and bend each channel.

    Parameters
    ----------
    n_samples, n_channels, n_components : int
        N, M and K.
    A : (M, K) array, optional
        The mixing matrix, whose shape then sets M and K. The default is standard Gaussian.
    curves : sequence of functions
        Given to the channels in turn. The default is the paper's five.
    snr_db : float, optional
        Add white Gaussian noise at this ratio of total signal power to total noise power.
    noise : "after" or "before"
        Whether the noise enters after the curves (the paper's SNR 1) or before them (SNR 2).
    random_state : int or Generator, optional
        One seed gives the same `A` at every N, and the same `S` at every noise level.

    Returns
    -------
    Mixture
        The observations, with the truth behind them.

    References
    ----------
    Lyu and Fu (2021), "Identifiability-Guaranteed Simplex-Structured Post-Nonlinear Mixture
    Learning via Autoencoder", Section 6.1.

    Examples
    --------
    >>> data = make_mixture(100, 5, 4, snr_db=30, random_state=0)
    >>> data.X.shape, data.S.shape
    ((100, 5), (100, 4))
    """
    check_count(n_samples, "n_samples", 1)
    check_count(n_channels, "n_channels", 1)
    check_count(n_components, "n_components", 1)
    rng = np.random.default_rng(random_state)
    mixing = rng.standard_normal((n_channels, n_components)) if A is None else as_samples(A, "A")
    S = rng.dirichlet(np.ones(mixing.shape[1]), n_samples)
    return observe(S, mixing, curves, snr_db, noise, rng)


def make_demo(
    n_samples: int = 5000,
    *,
    snr_db: float | None = None,
    noise: Literal["after", "before"] = "after",
    random_state: Seed = None,
) -> Mixture:
    """Draw the demo instance: M = K = 3, with the fixed matrix of the authors' demonstration.

    Each source vector is three uniform numbers divided by their sum, so samples are scarce near
    the corners. The curves are the first three of the paper's five.

    Parameters
    ----------
    n_samples : int
        N.
    snr_db : float, optional
        Add white Gaussian noise at this ratio of total signal power to total noise power.
    noise : "after" or "before"
        Whether the noise enters after the curves or before them.
    random_state : int or Generator, optional
        Seeds the sources and the noise.

    Returns
    -------
    Mixture
        The observations, with the truth behind them.

    References
    ----------
    Lyu and Fu (2021), "Identifiability-Guaranteed Simplex-Structured Post-Nonlinear Mixture
    Learning via Autoencoder", Section 6.1.
    """
    check_count(n_samples, "n_samples", 1)
    rng = np.random.default_rng(random_state)
    S = rng.random((n_samples, 3))
    S /= S.sum(axis=1, keepdims=True)
    return observe(S, np.array(DEMO_A), PAPER_CURVES, snr_db, noise, rng)


def observe(
    S: np.ndarray,
    A: np.ndarray,
    curves: Sequence[Curve],
    snr_db: float | None,
    noise: str,
    rng: np.random.Generator,
) -> Mixture:
    if noise not in ("after", "before"):
        raise ValueError(f"noise must be 'after' or 'before' the curves, not {noise!r}.")
    if not curves:
        raise ValueError("curves is empty. Give at least one function.")
    assigned = tuple(curves[m % len(curves)] for m in range(len(A)))
    signal = S @ A.T if noise == "before" else _bend(S @ A.T, assigned)
    sigma = 0.0 if snr_db is None else float(np.sqrt(np.mean(signal**2) / 10 ** (snr_db / 10)))
    signal = signal + sigma * rng.standard_normal(signal.shape)
    return Mixture(_bend(signal, assigned) if noise == "before" else signal, S, A, assigned, sigma)


def _bend(Y: np.ndarray, curves: Sequence[Curve]) -> np.ndarray:
    return np.column_stack([curve(y) for curve, y in zip(curves, Y.T, strict=True)])
