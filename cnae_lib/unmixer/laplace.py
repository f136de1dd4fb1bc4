"""How much the errors in a model's curves and endmembers add to its error bars."""

import numpy as np
from scipy.optimize import nnls

from cnae_lib.unmixer.curvature import Curvature, warp_basis
from cnae_lib.unmixer.fit import Fit
from cnae_lib.unmixer.infer import share_variance
from cnae_lib.unmixer.model import Model
from cnae_lib.unmixer.objective import Evaluation, Objective

MOST_SAMPLES = 300
SETTLED = 1e-3  # Errors in settled curves bend the abundances by less than this.


def parameter_variance(model: Model, last: Fit, curved: Fit, unit_length: bool) -> np.ndarray:
    """Return `Model.parameter_variance`, by Laplace's approximation to the parameters' posterior.

    `last` fitted the corners, and `curved` the curves, perhaps to fewer samples.
    """
    K = len(model.corners)
    factors = last.end.found.mean[:, :MOST_SAMPLES]
    S = model.shares(factors[:K].T)
    variance = _variance(model, last.objective, last.end, factors, unit_length)
    if curved is not last and not curved.objective.fixed.curves:
        free = curved.objective
        fixed = Objective(curved.model, free.view, free.fixed._replace(curves=True))
        with_curves = _variance(model, free, curved.end, factors, unit_length)
        without = _variance(model, fixed, fixed(fixed.start), factors, unit_length)
        variance += (with_curves - without).clip(0)
    terms = np.column_stack([np.ones(len(S)), S**2])
    coefficients = model.variance_inflation * np.array([nnls(terms, v)[0] for v in variance.T]).T
    # With little noise the likelihood has an edge and no curvature. A side is then free to move by
    # about half of the way to the first sample past the K that touch it.
    everyone = np.sort(model.shares(last.end.found.mean[:K].T), axis=0)
    if len(last.objective.known) < K:
        coefficients[0] += np.mean(everyone[min(K, len(everyone) // 4)] ** 2) / 4
    return coefficients


def curves_settled(plane: Fit) -> bool:
    """Whether to keep the curves as the plane has them, and not refit them under the sides.

    On exact data that refit is six times slower, and gains nothing. With a brightness and a curve
    on each band, the offsets f(0) are poorly identified, so the curves are kept too.
    """
    if plane.objective.fixed.curves or (
        plane.model.brightness and len(plane.model.curves.knots) > 1
    ):
        return True
    factors, K = plane.end.found.mean[:, :MOST_SAMPLES], len(plane.model.corners)
    terms = warp_basis(factors, K, True, plane.model.brightness).T
    terms -= factors.T @ np.linalg.lstsq(factors.T, terms)[0]
    warps = plane.model.lift[:K] @ Curvature(plane.objective, plane.end).warps
    return bool(np.sum(np.tensordot(terms, warps, 1) ** 2) / (len(terms) * K) < SETTLED**2)


def _variance(
    model: Model, objective: Objective, at: Evaluation, factors: np.ndarray, unit_length: bool
) -> np.ndarray:
    """Return the (n, K) variance that the uncertain warp gives the abundances of these factors."""
    K, bends = len(model.corners), not objective.fixed.curves
    warps = model.lift[:K] @ Curvature(objective, at).warps
    moves = np.tensordot(warp_basis(factors, K, bends, model.brightness).T, warps, 1)
    if unit_length:
        # A longer corner lowers its amount and raises its weight alike.
        at_corners = np.tensordot(
            warp_basis(np.eye(len(factors), K), K, bends, model.brightness).T, warps, 1
        )
        gram = model.corners @ model.corners.T
        moves -= factors[:K].T[..., None] * np.einsum(
            "kj,kjr->kr", gram / gram.diagonal()[:, None], at_corners
        )
    return share_variance(model, factors[:K].T, (moves @ moves.mT).transpose(1, 2, 0))
