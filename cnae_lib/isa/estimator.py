"""Post-nonlinear independent subspace analysis (Szabó, Póczos, Szirtes and Lőrincz, 2007)."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Self

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from scipy.stats import iqr
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from cnae_lib._archive import Arrays, Header, Saveable
from cnae_lib._base import Demixer
from cnae_lib._channel_labels import record_labels, recorded_labels
from cnae_lib._validation import check_choice, check_count, constant_channels, estimator_input
from cnae_lib.isa import grouping, select
from cnae_lib.isa.gaussianize import (
    Curve,
    apply_curves,
    gaussianizing_curve,
    standardizing_line,
    untied_scores,
)
from cnae_lib.isa.independence import links
from cnae_lib.isa.refine import LARGEST_REFINED, SEARCH_SAMPLES, refine
from cnae_lib.linearize import IdentifiabilityWarning

MIN_SAMPLES = 50

# A file's arrays are these, and each channel's curve as "curve/0", "curve/1"..., with rows x and y.
_ARRAYS = ("components_", "mixing_", "groups_", "eigenvalues_", "_mean")


@dataclass(eq=False, repr=False)
class PostNonlinearISA(Demixer, Saveable):
    r"""Separate independent groups of sources that were mixed, then bent channel by channel.

    Given samples :math:`x = g(As)`, this finds an increasing curve :math:`f_i` for each channel
    and a matrix :math:`W` such that :math:`W f(x)` falls into independent groups. They are the
    groups of :math:`s`, in any order and each up to an affine map of its own. `transform` gives
    them group by group, each white on the training data. To remove a source from the channels,
    set its column to 0 and call `inverse_transform`.

    The algorithm of Szabó et al. makes each channel Gaussian by its ranks, runs ICA, and groups
    the outputs that remain dependent. That is biased when few sources are mixed, so by default
    the curves and :math:`W` are then refined by maximum likelihood, with straight lines as a
    candidate. At most one group may be Gaussian, and each channel must mix several.

    Parameters
    ----------
    subspace_dim : int, list of int or "auto"
        The number of sources in every group, or in each. 1 gives post-nonlinear ICA. "auto" merges
        outputs until a test at the level 0.001 finds no dependence, and puts larger groups first.
    n_components : int or "auto", optional
        D, the number of sources: enough for two or more groups. The default is the sum of the sizes
        listed, or else the rank of X. "auto" counts the eigenvalues above their steepest drop, if
        that is by a factor of 5 or more. Unless `refine` is False, it then tries one and two groups
        more, and keeps them if they are independent and not Gaussian.
    refine : "auto" or bool
        Whether to refine by likelihood. "auto" does so up to D = 20. False is the paper's
        algorithm, to which only the ranks of the samples matter.
    n_init : int
        Number of starts for the refinement. They are ranked on a few thousand samples, and the
        best is finished on up to 200,000.
    random_state : int or RandomState, optional
        Seeds the starts and the subsamples.

    Attributes
    ----------
    components_ : (D, channels) array
        W, which maps the output of :meth:`linearize` to the sources.
    mixing_ : (channels, D) array
        The least-squares map back from the sources to the output of :meth:`linearize`.
    groups_ : (D,) array of int
        The group of each source, counted from 0.
    curved_ : bool
        False if the refinement chose straight lines, as curves did not help on held-out samples.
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
        fewer than D(D-1)/2 samples; or if the groups found fail the test of independence, as with
        a wrong `subspace_dim`. The test allows for correlation in time if the rows are in order.
        A multiple of the true size gives independent groups, and no warning.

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

    subspace_dim: int | list[int] | Literal["auto"]
    _: KW_ONLY
    n_components: int | Literal["auto"] | None = None
    refine: bool | Literal["auto"] = "auto"
    n_init: int = 12
    random_state: int | RandomState | None = None

    _kind, _version = "PostNonlinearISA", 1

    def _fit(self, X: np.ndarray) -> None:
        samples = np.asfortranarray(X)
        self._check_settings()
        _check_samples(samples)
        rng = check_random_state(self.random_state)

        curves = [gaussianizing_curve(channel) for channel in samples.T]
        F = apply_curves(curves, samples)
        self.eigenvalues_ = grouping.principal_axes(F)[0]
        sizes = self._sizes(samples, _affine_rank(samples, curves, F), rng)
        W, (_, self.n_iter_, settled) = grouping.separate(F, sizes, rng)

        D, self.curved_ = sum(sizes), True
        refined = D <= LARGEST_REFINED if self.refine == "auto" else self.refine
        if refined:
            curves, W = self._refine(samples, curves, W, sizes, rng)
            F = apply_curves(curves, samples)
        elif not settled:
            message = f"The grouping did not converge in {self.n_iter_} steps. Give more samples."
            warnings.warn(ConvergenceWarning(message), stacklevel=4)

        self._curves, self._mean = curves, F.mean(axis=0)
        F -= self._mean
        covariance = F.T @ F / len(F)
        self.components_ = _with_white_groups(W[:D], covariance, sizes)
        overlap = self.components_ @ covariance
        self.mixing_ = np.linalg.solve(overlap @ self.components_.T, overlap).T
        self.n_components_, self._n_features_out, self.groups_ = D, D, grouping.group_labels(sizes)
        S = F @ self.components_.T
        tested = min(len(S), SEARCH_SAMPLES) // 2  # More would reveal a sound fit's own errors.
        scores = links(select.evenly_spaced(S, tested), self.groups_)
        if scores.any() and not refined and D <= LARGEST_REFINED:
            # Gaussianization's own bias can link sound groups, so test a refined copy.
            U = untied_scores(select.evenly_spaced(samples, 2 * SEARCH_SAMPLES), rng)
            Y = select.brief_fit(U, W, sizes, rng)[0]
            scores = links(select.evenly_spaced(Y, tested), self.groups_)
        self._warn_if_doubtful(S, scores, "raise n_init" if refined else "set refine=True")

    def _encode(self, X: np.ndarray) -> np.ndarray:
        return (apply_curves(self._curves, X) - self._mean) @ self.components_.T

    def _decode(self, S: np.ndarray) -> np.ndarray:
        F = S @ self.mixing_.T + self._mean
        return apply_curves([Curve(curve.y, curve.x) for curve in self._curves], F)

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
        samples = estimator_input(self, X, fitting=False)
        return apply_curves(self._curves, samples) - self._mean

    def _contents(self) -> tuple[Header, Arrays]:
        header: Header = {"kind": self._kind, "channel_names": recorded_labels(self)}
        header |= {"n_iter": self.n_iter_, "curved": self.curved_}
        header["settings"] = self._saved_settings()
        arrays = {name.strip("_"): getattr(self, name) for name in _ARRAYS}
        arrays |= {f"curve/{m}": [curve.x, curve.y] for m, curve in enumerate(self._curves)}
        return header, arrays

    @classmethod
    def _restored(cls, header: Header, arrays: Arrays) -> Self:
        model = cls(**header["settings"])
        for name in _ARRAYS:
            setattr(model, name, arrays[name.strip("_")])
        model.n_features_in_, model.n_components_ = model.mixing_.shape
        model._n_features_out = model.n_components_
        model.n_iter_, model.curved_ = header["n_iter"], header["curved"]
        model._curves = [Curve(*arrays[f"curve/{m}"]) for m in range(model.n_features_in_)]
        record_labels(model, header["channel_names"])
        return model

    def _check_settings(self) -> None:
        if not np.array_equal(self.subspace_dim, "auto"):
            for size in np.array(self.subspace_dim, dtype=object).flat:
                check_count(size, "subspace_dim", 1, "It may also be a list of such, or 'auto'.")
        check_count(self.n_init, "n_init", 1)
        if self.n_components not in (None, "auto"):
            check_count(self.n_components, "n_components", 2, "It may also be None or 'auto'.")
        check_choice(self.refine, "refine", ("auto", True, False))

    def _sizes(self, samples: np.ndarray, raw_rank: int, rng: RandomState) -> list[int]:
        unknown, listed = isinstance(self.subspace_dim, str), np.ndim(self.subspace_dim) > 0
        given = [1] if unknown else np.ravel(self.subspace_dim).tolist()
        d, rank = sum(given), min(raw_rank, int((self.eigenvalues_ > grouping.NO_VARIANCE).sum()))
        if self.n_components not in (None, "auto"):
            D, origin = int(self.n_components), f"n_components is {self.n_components}"
        elif listed:
            D, origin = d, f"subspace_dim lists {d} sources"
        elif self.n_components is None:
            D, origin = raw_rank, f"X has {samples.shape[1]} channels of rank {raw_rank}"
        else:
            D = grouping.dimension_at_gap(self.eigenvalues_)
            if self.refine:  # A weak source's eigenvalue can lie below the drop.
                more = range(max(2, D // d + 1), min(rank, LARGEST_REFINED) // d + 1)[:2]
                U = untied_scores(samples, rng)
                D = max((d * k for k in more if select.separable(U, given * k, rng)), default=D)
            origin = f"The eigenvalues suggest {D} sources"
        sizes = given if listed else given * (D // d)
        if sum(sizes) != D or len(sizes) < 2:
            raise ValueError(
                f"{origin}, which cannot be split into two or more groups of subspace_dim="
                f"{self.subspace_dim}. Change that, or set n_components to the sum of the sizes."
            )
        if rank < D:
            raise ValueError(
                f"{origin}, but the channels span only {rank} dimensions. Lower n_components, or "
                "give more channels that are not copies of each other."
            )
        return select.find_sizes(untied_scores(samples, rng), D, rng) if unknown else sizes

    def _refine(
        self, X: np.ndarray, curves: list[Curve], W: np.ndarray, sizes: list[int], rng: RandomState
    ) -> tuple[list[Curve], np.ndarray]:
        U, D = untied_scores(X, rng), sum(sizes)
        lines = [standardizing_line(channel) for channel in X.T]
        Z = apply_curves([Curve(c.y, f(c.x)) for c, f in zip(curves, lines, strict=True)], U)
        self.curved_ = select.curves_help(Z, U @ W[:D].T, sizes)
        if not self.curved_:
            curves, U, W = lines, Z, grouping.separate(Z, sizes, rng)[0]
        further, W = refine(U, W, sizes, self.n_init, rng, self.curved_)
        curves = [Curve(c.x, f(c.y)) for c, f in zip(curves, further, strict=True)]
        if len(W) > D:  # Generalised least squares trusts clipped or coarse channels less.
            F, N = apply_curves(curves, X), W[D:]
            noise = (apply_curves(further, U) - F).var(axis=0) + 1e-4 * F.var(axis=0)
            W = W[:D] - W[:D] * noise @ N.T @ np.linalg.solve(N * noise @ N.T, N)
        return curves, W

    def _warn_if_doubtful(self, S: np.ndarray, scores: np.ndarray, cure: str) -> None:
        n, D = S.shape
        gaussian = np.setdiff1d(self.groups_, self.groups_[~grouping.looks_gaussian(S)]).tolist()
        # With more angles than samples, ICA finds structure in anything, and no test can tell.
        if n < (angles := D * (D - 1) // 2):
            message = (
                f"{n} samples cannot determine the {angles} rotation angles of {D} sources, so the "
                "groups may be arbitrary. Give several samples per angle, or lower n_components."
            )
        elif len(gaussian) > 1:
            message = (
                f"Groups {gaussian} look Gaussian, so they may be mixed with each other. If they "
                "are not, give more samples, and check that each channel mixes several groups."
            )
        elif scores.any():
            linked = self.groups_[list(np.unravel_index(scores.argmax(), scores.shape))].tolist()
            message = (
                f"Groups {linked} are not independent, so the sources may not be separated. The "
                f"true groups may not fit subspace_dim={self.subspace_dim!r}, or may depend on "
                f"each other. If they do fit the model, {cure}."
            )
        else:
            return
        warnings.warn(IdentifiabilityWarning(message), stacklevel=5)


def _check_samples(samples: np.ndarray) -> None:
    n, channels = samples.shape
    if n < (needed := max(MIN_SAMPLES, 5 * channels)):
        raise ValueError(
            f"{n} samples are too few for {channels} channels. Give at least {needed}, and "
            "thousands if you can. Rows of X are samples."
        )
    if constant := np.flatnonzero(constant_channels(samples)).tolist():
        raise ValueError(f"Channels {constant} are constant and cannot be gaussianized. Drop them.")


def _affine_rank(X: np.ndarray, curves: list[Curve], F: np.ndarray) -> int:
    """Count the dimensions that `X` spans. Rows are shrunk so that no outlier hides the others."""
    offsets = (X - X[np.abs(F).sum(axis=1).argmin()]) / [iqr(curve.x) for curve in curves]
    offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True), 1)
    return int(np.linalg.matrix_rank(offsets.T @ offsets / len(X), grouping.NO_VARIANCE))


def _with_white_groups(W: np.ndarray, covariance: np.ndarray, sizes: list[int]) -> np.ndarray:
    groups = np.split(W, np.cumsum(sizes)[:-1])
    spectra = [np.linalg.eigh(rows @ covariance @ rows.T) for rows in groups]
    return block_diag(*(axes / np.sqrt(variances) @ axes.T for variances, axes in spectra)) @ W
