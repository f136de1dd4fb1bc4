"""Post-nonlinear independent subspace analysis (Szabó, Póczos, Szirtes and Lőrincz, 2007)."""

import warnings
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from cnae_lib._validation import atomic, check_count, constant_channels, estimator_input
from cnae_lib.isa.gaussianize import Curve, apply_curves, gaussianizing_curve, untied_scores
from cnae_lib.isa.grouping import (
    dimension_at_gap,
    isa,
    linked_groups,
    looks_gaussian,
    principal_axes,
)
from cnae_lib.isa.refine import SEARCH_SAMPLES, refine
from cnae_lib.linearize.warning import IdentifiabilityWarning

MIN_SAMPLES = 50

_LARGEST_REFINED = 20
_NO_VARIANCE = 1e-9  # Gaussianized channels have a variance near 1.
# The dependence that a sound fit leaves between groups. Gaussianization alone typically leaves a
# further _BIAS / D, because a sum of D sources is not quite Gaussian. Both were chosen on other
# seeds than those of the `isa_warned` experiment, which measures how often the verdict is wrong.
_LEFTOVER, _BIAS = 0.04, 0.3


class PostNonlinearISA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    r"""Separate independent groups of sources that were mixed, then bent channel by channel.

    Given samples :math:`x = g(As)`, this finds an increasing curve :math:`f_i` for each channel
    and a matrix :math:`W` such that :math:`W f(x)` falls into independent groups. They are the
    groups of :math:`s`, in any order and each up to an affine map of its own.

    The algorithm of Szabó et al. makes each channel Gaussian by its ranks, runs ICA, and groups
    the outputs that remain dependent. That is biased when few sources are mixed, so by default
    the curves and :math:`W` are then refined by maximum likelihood. Either way only the ranks of
    the samples matter. At most one group may be Gaussian, and each channel must mix several.

    Parameters
    ----------
    subspace_dim : int
        d, the number of sources in each group. 1 gives post-nonlinear ICA.
    n_components : int or "auto", optional
        D, the number of sources: a multiple of d, and at least 2d. The default is one for each
        channel. "auto" counts the eigenvalues above their steepest drop, if that is by a factor of
        5 or more. It can mistake a badly conditioned mixture for a smaller one.
    refine : "auto" or bool
        Whether to refine by likelihood. "auto" does so up to D = 20. False is the paper's
        algorithm.
    n_init : int
        Number of starts for the refinement. They are ranked on a few thousand samples, and the
        best is finished on up to 200,000.
    random_state : int or RandomState, optional
        Seeds the starts and the subsamples.

    Attributes
    ----------
    components_ : (D, channels) array
        W, which maps the output of :meth:`linearize` to the sources.
    n_components_ : int
        D.
    eigenvalues_ : (channels,) array
        The variances of the gaussianized data along their principal axes, largest first.
    n_iter_ : int
        The steps that FastICA took.

    Warns
    -----
    ConvergenceWarning
        If FastICA did not settle, and no refinement followed.
    IdentifiabilityWarning
        If two or more of the groups look Gaussian, and so cannot be told apart; if there are
        fewer than D(D-1)/2 samples; or if the groups found are not independent, as with a wrong
        `subspace_dim` or groups of unequal size. A multiple of the true size gives independent
        groups, and no warning.

    References
    ----------
    Z. Szabó, B. Póczos, G. Szirtes and A. Lőrincz (2007), "Post Nonlinear Independent Subspace
    Analysis".

    Examples
    --------
    >>> from cnae_lib.datasets import make_shapes, mix_sources
    >>> from cnae_lib.metrics import amari_index, global_matrix
    >>> data = mix_sources(make_shapes("letters", 2000, 3, random_state=0), random_state=1)
    >>> S = PostNonlinearISA(subspace_dim=2, random_state=0).fit_transform(data.X)
    >>> amari_index(global_matrix(data.S, S), 2) < 0.03
    True
    """

    def __init__(
        self,
        subspace_dim: int,
        *,
        n_components: int | Literal["auto"] | None = None,
        refine: bool | Literal["auto"] = "auto",
        n_init: int = 12,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.subspace_dim = subspace_dim
        self.n_components = n_components
        self.refine = refine
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the curves and the demixing.

        Parameters
        ----------
        X : (n, channels) array
            One sample per row.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        self.fit_transform(X)
        return self

    @atomic
    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:
        """Fit, and return the sources of `X` as :meth:`transform` would."""
        samples = np.asfortranarray(estimator_input(self, X, fitting=True))
        self._check_settings()
        _check_samples(samples)
        d, rng = self.subspace_dim, check_random_state(self.random_state)

        curves = [gaussianizing_curve(channel) for channel in samples.T]
        F = apply_curves(curves, samples)
        variances, axes = principal_axes(F)
        D = self._dimension(variances)
        W = axes / np.sqrt(np.maximum(variances, _NO_VARIANCE))[:, None]
        white = ((F - F.mean(axis=0)) @ W[:D].T).astype(np.float32)
        rotation, n_iter, settled = isa(white, d, rng)
        W[:D] = rotation @ W[:D]

        refined = D <= _LARGEST_REFINED if self.refine == "auto" else self.refine
        if refined:
            further, W = refine(untied_scores(samples, rng), W, D, d, self.n_init, rng)
            curves = [Curve(c.x, f(c.y)) for c, f in zip(curves, further, strict=True)]
            F = apply_curves(further, F)
        elif not settled:
            message = f"The grouping did not converge in {n_iter} steps. Give more samples."
            warnings.warn(ConvergenceWarning(message), stacklevel=4)

        self._curves, self._mean = curves, F.mean(axis=0)
        F -= self._mean
        self.components_ = _with_white_groups(W[:D], F.T @ F / len(F), d)
        self.eigenvalues_, self.n_components_, self._n_features_out = variances, D, D
        self.n_iter_ = n_iter
        S = F @ self.components_.T
        linked = linked_groups(S, d, _LEFTOVER + (0 if refined else _BIAS / D))
        if linked and not refined and D <= _LARGEST_REFINED:
            linked = _linked_once_refined(untied_scores(samples, rng), W, D, d, rng)
        _warn_if_doubtful(S, d, linked, "raise n_init" if refined else "set refine=True")
        return S

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Separate the sources.

        Parameters
        ----------
        X : (n, channels) array
            One sample per row.

        Returns
        -------
        (n, D) array
            The sources, group by group. On the training data each group is white.
        """
        return self.linearize(X) @ self.components_.T

    def linearize(self, X: ArrayLike) -> np.ndarray:
        """Apply the curves alone. Beyond the training range, each goes on in a line.

        Parameters
        ----------
        X : (n, channels) array
            One sample per row.

        Returns
        -------
        (n, channels) array
            f(X), centred.
        """
        check_is_fitted(self, "components_")
        return apply_curves(self._curves, estimator_input(self, X, fitting=False)) - self._mean

    def _check_settings(self) -> None:
        check_count(self.subspace_dim, "subspace_dim", 1)
        check_count(self.n_init, "n_init", 1)
        if self.n_components not in (None, "auto"):
            check_count(self.n_components, "n_components", 2, "It may also be None or 'auto'.")
        if self.refine not in (True, False, "auto"):
            raise ValueError(f"refine must be True, False or 'auto', not {self.refine!r}.")

    def _dimension(self, variances: np.ndarray) -> int:
        d, channels = self.subspace_dim, len(variances)
        if self.n_components is None:
            D, origin = channels, f"X has {channels} channels"
        elif self.n_components == "auto":
            D = dimension_at_gap(variances)
            origin = f"The eigenvalues suggest {D} sources"
        else:
            D, origin = self.n_components, f"n_components is {self.n_components}"
        if D % d or 2 * d > D:
            raise ValueError(
                f"{origin}, which cannot be split into two or more groups of subspace_dim={d}. "
                f"Set n_components to a multiple of {d} from {2 * d} up, or change subspace_dim."
            )
        rank = int((variances > _NO_VARIANCE).sum())
        if rank < D:
            raise ValueError(
                f"{origin}, but the channels span only {rank} dimensions. Lower n_components, or "
                "give more channels that are not copies of each other."
            )
        return D


def _check_samples(samples: np.ndarray) -> None:
    n, channels = samples.shape
    if n < (needed := max(MIN_SAMPLES, 5 * channels)):
        raise ValueError(
            f"{n} samples are too few for {channels} channels. Give at least {needed}, and "
            "thousands if you can. Rows of X are samples."
        )
    if constant := np.flatnonzero(constant_channels(samples)).tolist():
        raise ValueError(f"Channels {constant} are constant and cannot be gaussianized. Drop them.")


def _with_white_groups(W: np.ndarray, covariance: np.ndarray, d: int) -> np.ndarray:
    spectra = [np.linalg.eigh(rows @ covariance @ rows.T) for rows in np.split(W, len(W) // d)]
    return block_diag(*(axes / np.sqrt(variances) @ axes.T for variances, axes in spectra)) @ W


def _linked_once_refined(
    U: np.ndarray, W: np.ndarray, D: int, d: int, rng: np.random.RandomState
) -> list[int]:
    """Test a briefly refined copy of the groups: Gaussianization's own bias can link sound ones."""
    U = U[rng.permutation(len(U))[:SEARCH_SAMPLES]]
    curves, W = refine(U, W, D, d, 1, rng)
    F = apply_curves(curves, U)
    F -= F.mean(axis=0)
    return linked_groups(F @ _with_white_groups(W, F.T @ F / len(F), d).T, d, _LEFTOVER)


def _warn_if_doubtful(S: np.ndarray, d: int, linked: list[int], cure: str) -> None:
    n, D = S.shape
    groups = np.flatnonzero(looks_gaussian(S, d)).tolist()
    # With more angles than samples, ICA finds structure in anything, and no test of it can tell.
    if n < (angles := D * (D - 1) // 2):
        message = (
            f"{n} samples cannot determine the {angles} rotation angles of {D} sources, so the "
            "groups may be arbitrary. Give several samples per angle, or lower n_components."
        )
    elif len(groups) > 1:
        message = (
            f"Groups {groups} look Gaussian, so they may be mixed with each other. If the sources "
            "are not Gaussian, give more samples, and check that each channel mixes several groups."
        )
    elif linked:
        message = (
            f"Groups {linked} are not independent, so the sources are not separated. The true "
            f"groups may not all have subspace_dim={d} members, or may depend on each other. If "
            f"they do fit the model, {cure}."
        )
    else:
        return
    warnings.warn(IdentifiabilityWarning(message), stacklevel=5)
