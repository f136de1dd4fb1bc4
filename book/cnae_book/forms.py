"""The forms of dist: three for the book's experiments, and two that ignore offsets for users."""

import numpy as np
from scipy.linalg import subspace_angles

from cnae_lib.metrics import subspace_distance

# Each form's column in the stored results.
FORMS = {"centred": "dist", "paper": "dist_uncentred", "authors": "dist_authors"}


def dist(S: np.ndarray, F: np.ndarray, form: str) -> float:
    """Return the sine of the largest angle from the sources `S` to the output `F`.

    "centred" takes the top K - 1 directions of both after centring, and "paper" the top K as they
    are. "authors" takes all columns of `F`, as their code does, which differs if there are over K.

    The uncentred forms count the constant direction, since the sources sum to one. An output with
    a mean of zero leaves it out by design, and gets it back, which makes "paper" equal "centred".

    >>> S = np.eye(4)[:, :2]
    >>> F = np.column_stack([S, [0, 0, 9, 0]])
    >>> round(dist(S, F, "authors"), 9), dist(S, F, "paper")
    (0.0, 1.0)
    """
    if form != "centred" and np.all(np.abs(F.mean(axis=0)) <= 1e-6 * F.std(axis=0)):
        F = np.column_stack([F, np.full(len(F), np.linalg.norm(F.std(axis=0)))])
    if form == "authors" and F.shape[1] > S.shape[1]:
        return float(np.sin(subspace_angles(S, F)[0]))
    return subspace_distance(S, F, center=form == "centred")


def offset_free_dist(S: np.ndarray, F: np.ndarray, form: str) -> float:
    """Return `dist` in a form, after granting the constant direction to the output `F`.

    The model cannot identify a constant added to a column of `F`, and this score ignores it. The
    sources sum to one, so their range is the constant direction plus K - 1 centred ones. Once the
    first is granted, only the others are left to compare: "paper" is then exactly "centred".
    "authors" still searches all columns of `F`, if there are over K.

    >>> S = np.array([[1, 0], [0, 1], [0.5, 0.5]])
    >>> round(offset_free_dist(S, S + [5, -6], "paper"), 9)
    0.0
    """
    if form == "authors" and F.shape[1] > S.shape[1]:
        # The angle from the sources to a subspace is the angle to their projection onto it.
        F = F - F.mean(axis=0)
        F = F @ np.linalg.lstsq(F, S - S.mean(axis=0))[0]
    return subspace_distance(S, F)
