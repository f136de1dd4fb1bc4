"""Nonlinear matrix factor recovery (Yang, Fu, Sidiropoulos and Huang, 2020)."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache, partial
from itertools import product

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from sklearn.utils import check_random_state

from cnae_lib._base import Linearizer
from cnae_lib._validation import check_count, check_positive, check_size
from cnae_lib.linearize.cnae.segments import Layout, choose_segments
from cnae_lib.linearize.splines.units import Units


@dataclass(eq=False, repr=False)
class NMFR(Linearizer):
    r"""Linearize with rising curves whose sum is constant: nonlinear matrix factor recovery.

    Each channel m gets the curve

    .. math:: f_m(z) = \sum_r \alpha_{mr} \tanh(\beta_{mr} z + \gamma_{mr}) + \delta_m,

    where z is the standardised channel. The weights :math:`\alpha` and :math:`\beta` are positive,
    so the curve rises. Gauss-Newton steps minimise the mean of :math:`(1 - \sum_m f_m)^2` over the
    samples, within each of the segments that :class:`~cnae_lib.CNAE` would choose. Nothing in that
    objective stops the curves from shrinking to constants. Follow with :class:`~cnae_lib.MVES`.
    `inverse_transform` interpolates, within the range of the training data.

    This is written from the description by Lyu and Fu, and not from the original.

    Parameters
    ----------
    n_components : int
        K, the number of sources: at least 2, and at most the number of channels.
    width : int
        Terms in each curve.
    tol : float
        Stop when the objective is under this.
    max_iter : int
        The most Gauss-Newton steps in one fit.
    sign_search : bool
        Our variant: fix the curves' total variance, and try every pattern of rising and falling
        curves. A segment of L channels then takes :math:`2^{L-1}` fits.
    random_state : int or RandomState, optional
        Seeds the first weights.

    Attributes
    ----------
    n_iter_ : int
        The most Gauss-Newton iterations that any one fit ran.

    References
    ----------
    Yang, Fu, Sidiropoulos and Huang (2020), "Learning Nonlinear Mixtures: Identifiability and
    Algorithm", IEEE Transactions on Signal Processing 68.

    Lyu and Fu (2021), "Identifiability-Guaranteed Simplex-Structured Post-Nonlinear Mixture
    Learning via Autoencoder", Sections 5.1 and 6.1, and Eq. (14).

    Examples
    --------
    >>> S = np.random.default_rng(0).dirichlet([1, 1, 1], 200)
    >>> F = NMFR(3, width=5, random_state=0).fit_transform(np.exp(2 * S))
    >>> np.allclose(F.sum(axis=1), 1, atol=0.01)
    True
    """

    n_components: int
    _: KW_ONLY
    width: int = 40
    tol: float = 1e-8
    max_iter: int = 50
    sign_search: bool = False
    random_state: int | np.random.RandomState | None = None

    def _fit(self, X: np.ndarray) -> None:
        check_count(self.n_components, "n_components", 2, "One source leaves nothing to unmix.")
        check_count(self.width, "width", 1)
        check_count(self.max_iter, "max_iter", 1)
        check_positive(self.tol, "tol")
        check_size(X, self.n_components, self.n_components)
        self._units, self._range = Units.of(X, common=False), (X.min(axis=0), X.max(axis=0))
        Z = self._units.standard(X).T
        segments = choose_segments("auto", np.arange(len(Z)), len(Z), self.n_components)
        rng = check_random_state(self.random_state)
        self.n_iter_ = 0
        fits = [self._fit_segment(Z[segment], rng) for segment in segments]
        self.weights_, self.signs_, self.offsets_ = (
            np.concatenate(part)[Layout(segments).first_slots] for part in zip(*fits, strict=True)
        )

    def _encode(self, X: np.ndarray) -> np.ndarray:
        F, channels = np.zeros_like(X), np.flatnonzero(self._units.varying)
        for j, z in enumerate(self._units.standard(X).T):
            curve = _hidden(self.weights_[[j]], z[None])[0].sum(axis=1)
            F[:, channels[j]] = self.signs_[j] * curve + self.offsets_[j]
        return F

    def _decode(self, F: np.ndarray) -> np.ndarray:
        grid = np.linspace(*self._range, 1000)
        curves, X = self._encode(grid), np.tile(self._units.shift, (len(F), 1))
        for m, sign in zip(np.flatnonzero(self._units.varying), self.signs_, strict=True):
            X[:, m] = np.interp(sign * F[:, m], sign * curves[:, m], grid[:, m])
        return X

    def _fit_segment(
        self, Z: np.ndarray, rng: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each channel's weights, sign and offset."""
        L, R = len(Z), self.width
        slopes = rng.normal(0.5, 0.5, (L, R))
        centres = np.quantile(Z, (np.arange(R) + 0.5) / R, axis=1).T
        first = np.stack([np.full((L, R), -np.log(R)), slopes, -np.exp(slopes) * centres], axis=1)
        patterns = product((1, -1), repeat=L - 1) if self.sign_search else [(1,) * (L - 1)]
        results = []
        for signs in (np.array([1, *pattern]) for pattern in patterns):
            problem = partial(residuals, Z=Z, signs=signs, fix_scale=self.sign_search)
            theta, n_iter = gauss_newton(problem, first.ravel(), self.tol, self.max_iter)
            self.n_iter_ = max(self.n_iter_, n_iter)
            results.append((np.mean(problem(theta)[0] ** 2), theta.reshape(L, 3, R), signs))
        _, weights, signs = min(results, key=lambda result: result[0])
        return weights, signs, 1 / L - signs * _hidden(weights, Z)[0].sum(axis=1).mean(axis=1)


def gauss_newton(
    problem: Callable, start: np.ndarray, tol: float, max_iter: int
) -> tuple[np.ndarray, int]:
    """Lower the mean squared residual in Powell's dog-leg trust region. Count the Jacobians."""

    evaluate = lru_cache(maxsize=1)(lambda theta: problem(np.array(theta)))

    @lru_cache(maxsize=1)
    def derivatives(theta: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        residual, jacobian = evaluate(theta)
        H = (J := jacobian()).T @ J
        # Hidden units are nearly redundant, so H is singular without a little damping.
        H += 1e-7 * np.trace(H) * np.eye(len(H))
        return 2 * J.T @ residual / len(J), 2 * H / len(J)

    def stop(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun < tol or derivatives.cache_info().misses >= max_iter:
            raise StopIteration

    found = minimize(
        lambda theta: np.mean(evaluate(tuple(theta))[0] ** 2),
        start,
        method="dogleg",
        jac=lambda theta: derivatives(tuple(theta))[0],
        hess=lambda theta: derivatives(tuple(theta))[1],
        callback=stop,
        options={"maxiter": 10 * max_iter, "gtol": 0},
    )
    return found.x, derivatives.cache_info().misses


def residuals(
    theta: np.ndarray, Z: np.ndarray, signs: np.ndarray, fix_scale: bool
) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
    """Return the sum of f at each sample, less its mean: the best bias is already applied."""
    weights = theta.reshape(len(Z), 3, -1)
    units, tanh = _hidden(weights, Z)
    f = signs[:, None] * units.sum(axis=1)
    f -= f.mean(axis=1, keepdims=True)
    scale = np.sqrt(f.var(axis=1).sum()) if fix_scale else 1.0
    residual = f.sum(axis=0) / scale

    def jacobian() -> np.ndarray:
        alpha, beta = np.exp(weights[:, 0, :, None]), np.exp(weights[:, 1, :, None])
        slope = alpha * (1 - tanh**2)
        J = np.concatenate([units, slope * beta * Z[:, None], slope], axis=1)
        J -= J.mean(axis=2, keepdims=True)
        J *= signs[:, None, None] / scale
        if fix_scale:
            J -= (J @ f[..., None]) / (Z.shape[1] * scale) * residual
        return J.reshape(theta.size, -1).T

    return residual, jacobian


def _hidden(weights: np.ndarray, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each unit's contribution and its activation, both (channels, width, n)."""
    log_alpha, log_beta, gamma = weights.transpose(1, 0, 2)[..., None]
    tanh = np.tanh(np.exp(log_beta) * Z[:, None] + gamma)
    return np.exp(log_alpha) * tanh, tanh
