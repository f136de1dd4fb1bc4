"""Check what an Unmixer was asked for."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from cnae_lib._channel_labels import by_label, recorded_labels
from cnae_lib._validation import check_choice, check_count, with_columns
from cnae_lib.linearize.splines.families import FAMILIES
from cnae_lib.unmixer.wording import refusal

VERTICES = ("min_volume", "archetypes")


class Request(NamedTuple):
    """The checked settings of an Unmixer."""

    K: int
    """Zero if it is to be estimated."""
    curve: str
    vertices: str
    normalize: bool | None
    """None if it is to be chosen."""
    known: np.ndarray
    """(up to K, M): endmembers, in the data's units."""
    columns: list[int]
    """For each of those, its column in any known compositions."""
    variants: list[np.ndarray]
    """Several spectra of each known endmember that varies."""
    drop_outliers: bool


def checked_request(
    unmixer: BaseEstimator, names: list[str] | None = None, calibrated: int = 0
) -> Request:
    """`names` are the components', and `calibrated` is the number of columns of any fractions."""
    check_choice(unmixer.curve, "curve", ("auto", *FAMILIES))
    check_choice(unmixer.vertices, "vertices", ("auto", *VERTICES))
    check_choice(unmixer.normalize, "normalize", ("auto", True, False))
    check_count(unmixer.max_samples, "max_samples", 10)
    K, known, variants = unmixer.n_components, np.zeros((0, M := unmixer.n_features_in_)), []
    if calibrated and K not in ("auto", calibrated):
        raise ValueError(f"n_components is {K}, but fractions has {calibrated} columns.")
    if (K := calibrated or K) != "auto" and not calibrated:
        check_count(K, "n_components", 2, "Or use 'auto'.")
    if (given := unmixer.endmembers) is not None:
        known = with_columns(by_label(given, recorded_labels(unmixer)), "endmembers", M, "channels")
        if K == "auto":
            check_count(K := len(known), "n_components", 2, "Give it, or give more endmembers.")
        if hasattr(given, "columns") and (len(known) > K or (names and given.index.has_duplicates)):
            classes = [known[given.index == label] for label in given.index.unique()]
            known = np.array([spectra.mean(axis=0) for spectra in classes])
            variants = [spectra for spectra in classes if len(spectra) > 1]
        if len(known) > K:
            raise ValueError(f"n_components is {K}, but {len(known)} endmembers were given.")
    if K == 2 and unmixer.curve == "per_channel" and not calibrated:
        raise refusal("two_sources")
    return Request(
        K=0 if K == "auto" else int(K),
        curve=unmixer.curve,
        vertices=unmixer.vertices,
        normalize=None if unmixer.normalize == "auto" else bool(unmixer.normalize),
        known=known,
        columns=_columns(given, len(known), names),
        variants=variants,
        drop_outliers=bool(unmixer.drop_outliers),
    )


def _columns(endmembers: Any, count: int, names: list[str] | None) -> list[int]:  # noqa: ANN401
    """Endmembers are the first components, unless their labels are among the components' names."""
    labels = list(map(str, endmembers.index.unique())) if hasattr(endmembers, "columns") else []
    if not names or not set(labels) & set(names):
        return list(range(count))
    if missing := [label for label in labels if label not in names]:
        raise ValueError(f"The endmember {missing[0]!r} is not among {names}. Rename it.")
    return [names.index(label) for label in labels]
