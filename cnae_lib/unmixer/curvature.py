"""The objective's Gauss-Newton matrix, in a form that is solved in time linear in the data's size.

A change of the curves or the loadings moves every sample, and the factors follow to make up for it.
Their response is nearly a polynomial in the abundances, called a *warp* here. With the warp's
coefficients as further unknowns, bands meet only through them and through a shared curve. So each
band's own unknowns are eliminated, and one small dense system is left.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import block_diag, lapack

from cnae_lib.unmixer.objective import Evaluation, Objective, weighted_sums


def warp_basis(factors: np.ndarray, K: int, bends: bool, brightness: float = 0) -> np.ndarray:
    """Return the (K + J, n) factors, then products of abundances if the warp may bend.

    With a brightness, a bend may also move the point of darkness, or grow with the brightness.
    """
    total = np.maximum(factors[:K].sum(axis=0), 1e-3)
    steps = (factors[: K - 1] / total).clip(-1, 2) - 1 / K
    degree = {2: 5, 3: 4, 4: 3, 5: 2, 6: 2}.get(K, 1) if bends else 1
    terms = [
        total * steps[list(which)].prod(axis=0)
        for power in range(2, degree + 1)
        for which in combinations_with_replacement(range(K - 1), power)
    ]
    if bends and brightness:
        terms += [1 - total, *(1 - total) * factors[: K * (degree > 1)]]
    return np.vstack([factors, *terms])


def _inverse_root(H: np.ndarray) -> np.ndarray:
    """Return R with ``R R' = inv(H)``. Where rounding made H indefinite, that of ``|H|``."""
    try:
        return lapack.dtrtri(np.linalg.cholesky(H + 1e-14 * np.eye(len(H))).T)[0]
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(H)
        return vectors / np.sqrt(np.maximum(np.abs(values), 1e-14))


class Curvature:
    """Call it on a gradient for the Newton step."""

    def __init__(self, objective: Objective, at: Evaluation) -> None:
        self.objective, self.diagonal = objective, at.curvatures
        model, found, W = at.model, at.found, at.W
        (c, n), K, M = found.mean.shape, len(model.corners), W.shape[1]
        known, lift = len(objective.known), model.lift
        self.edges = edges = (lift.T @ model.loadings).T
        basis = warp_basis(found.mean, K, not objective.fixed.curves, model.brightness)
        q, p = len(basis), objective.first.log_slopes.shape[1] * (not objective.fixed.curves)
        products = basis[:, None] * basis
        # Each band's weighted Gram matrix, over its log-slopes and then the warp's terms.
        gram = np.empty((M, p + q, p + q))
        gram[:, p:, p:] = weighted_sums(products, W).transpose(2, 0, 1)
        if p:
            values = objective.values
            if known:
                values = values - found.mean[:known].T @ objective.at_known
            slopes = model.curves.slopes[..., None]
            weighted = (values * W.T[..., None]).mT
            gram[:, :p, :p] = weighted @ values * slopes * slopes.mT
            gram[:, :p, p:] = -(weighted @ basis.T) * slopes
            gram[:, p:, :p] = gram[:, :p, p:].mT

        self.shared = p if len(model.curves.knots) == 1 else 0
        local = np.r_[: p - self.shared, p + known : p + c]
        common = np.r_[: self.shared, p : p + q]
        A, own = gram[:, local][:, :, local], p - self.shared
        A[:, own:, own:] += weighted_sums(found.covariance[known:, known:], W).transpose(2, 0, 1)
        if own:
            A[:, :own, :own] += objective.bending + objective.scale_penalty
        A += (1e-13 * A.diagonal(0, 1, 2) + 1e-6)[..., None] * np.eye(len(local))
        cross = gram[:, local][:, :, common]
        both = np.concatenate([cross, np.broadcast_to(np.eye(len(local)), A.shape)], axis=2)
        self.follow, self.inverse = np.split(np.linalg.solve(A, both), [len(common)], axis=2)
        left = gram[:, common][:, :, common] - cross.mT @ self.follow

        # Each Gaussian term of the prior adds its precision, less what the posterior absorbs.
        s, d = self.shared, lift.shape[1]
        rows = np.vstack([lift, lift[:K].sum(axis=0)])
        total = found.covariance[:K, :K].sum(axis=(0, 1))
        variances = np.vstack([np.einsum("kkn->kn", found.covariance), total])
        of_total = np.full(n, model.brightness and model.brightness**-2)
        stiffness = np.vstack([found.precision, np.ones((c - K, n)), of_total])
        stiffness = (stiffness * (1 - stiffness * variances)).clip(0)
        weights = np.vstack([left[:, s:, s:].reshape(M, -1), stiffness @ products.reshape(-1, n).T])
        along = np.vstack([edges, rows])
        warps = weights.T @ (along[:, :, None] * along[:, None]).reshape(len(along), -1)
        warps = warps.reshape(q, q, d, d).transpose(0, 2, 1, 3).reshape(q * d, -1)
        prior = objective.bending + objective.scale_penalty[0] if s else 0
        curve = left[:, :s, :s].sum(axis=0) + prior
        H = block_diag(curve, warps + 1e-2 * np.eye(q * d))
        H[:s, s:] = np.einsum("msq,md->sqd", left[:, :s, s:], edges).reshape(s, q * d)
        H[s:, :s] = H[:s, s:].T
        scale = np.abs(H.diagonal()) ** -0.5
        self.root = scale[:, None] * _inverse_root(H * scale * scale[:, None])
        """Times its transpose, the covariance of the shared log-slopes and the warp."""
        self.warps = self.root[s:].reshape(q, d, -1)

    def __call__(self, gradient: np.ndarray, coupled: bool = True) -> np.ndarray:
        """Unless `coupled`, only each band's own curve and loadings move."""
        given, s, edges = self.objective.split(gradient), self.shared, self.edges
        own = len(given.log_slopes) > 1
        local = np.hstack([given.log_slopes, given.loadings.T]) if own else given.loadings.T
        passed = (local[:, None] @ self.follow)[:, 0]
        right = -np.append(passed[:, :s].sum(axis=0), passed[:, s:].T @ edges)
        right[:s] += given.log_slopes.ravel()[:s]
        common = self.root @ (right @ self.root) * coupled
        warp = edges @ common[s:].reshape(-1, edges.shape[1]).T
        seen = np.hstack([np.tile(common[:s], (len(edges), 1)), warp])
        steps = (self.inverse @ local[..., None] - self.follow @ seen[..., None])[..., 0]
        slopes, loadings = np.split(steps, [steps.shape[1] - len(given.loadings)], axis=1)
        rest = np.concatenate(given[2:]) / self.diagonal * coupled
        return np.concatenate([slopes if own else common[:s], loadings.T, rest], axis=None)

    def largest_log_step(self, step: np.ndarray) -> float:
        given = self.objective.split(step)
        logs = [given.log_slopes, given.log_variance / 4, given.alpha, given.log_brightness]
        return float(np.abs(np.concatenate(logs, axis=None)).max(initial=0))
