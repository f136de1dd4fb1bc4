"""Table 6 of Lyu and Fu: k-means on each method's representation of COIL-20 images."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, PCA
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from cnae_book.experiments.benchmark import DEFAULT, PAPER, THEIRS, briefly
from cnae_book.runner import Experiment, Row
from cnae_lib import CNAE, MVES, Unmixer
from cnae_lib.baselines import PlainAutoencoder
from cnae_lib.datasets import load_coil20

ONE_UPDATE = "CNAE (ours, one update)"
SIZES, WIDTHS = (5, 10, 20, 40, 100, 200), (32, 64, 128, 256)  # The paper's grid.


def accuracy(labels: np.ndarray, clusters: np.ndarray) -> float:
    """Return the share of correct labels, under the best one-to-one naming of the clusters.

    >>> accuracy(np.array([0, 0, 1, 1]), np.array([5, 5, 5, 2]))
    0.75
    """
    counts = contingency_matrix(labels, clusters)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels))


def split(labels: np.ndarray, classes: int, seed: int) -> list[np.ndarray]:
    """Draw objects, and deal each one's views into 42 training, 15 validation and 15 test."""
    rng = np.random.default_rng([seed, classes])
    chosen = rng.choice(np.unique(labels), classes, replace=False)
    views = np.array([rng.permutation(np.flatnonzero(labels == label)) for label in chosen])
    return [part.ravel() for part in np.split(views, [42, 57], axis=1)]


def represent(
    model: BaseEstimator | None, sizes: Sequence[int], X: np.ndarray, train: np.ndarray
) -> Iterator[tuple[str, np.ndarray, Row]]:
    """Yield every image's features at each size, with their suffix in the results, and notes."""
    if model is None:
        yield "", X, {}
        return
    variants: dict[str, np.ndarray] = {}
    for K in sizes:
        if not isinstance(model, CNAE):
            yield "", clone(model).set_params(n_components=K).fit(X[train]).transform(X), {}
            continue
        # K plays no part in one constraint on all pixels, so one fit then serves every size.
        if model.segments is not None or not variants:
            fit = clone(model).set_params(n_components=K).fit(X[train])
            variants = {"": fit.transform(X)}
            variants["_weighted"] = fit.set_params(rescale=True).transform(X)
            last = fit.history_.iloc[-1]
            notes = {"width": fit.recipe_.width, "stop_reason": fit.stop_reason_}
            notes |= {"updates": last.name, "violation": last["violation"]}
        for suffix, F in variants.items():
            yield suffix, PCA(K, svd_solver="full").fit(F[train]).transform(F), notes


def cluster(
    model: BaseEstimator | None, classes: int, sizes: Sequence[int], seed: int, pixel_step: int = 1
) -> Row:
    """Choose K among `sizes` by validation, and score that on the test images."""
    images, labels = load_coil20()
    X = images[:, ::pixel_step, ::pixel_step].reshape(len(images), -1)
    used = np.concatenate(parts := split(labels, classes, seed))
    X, labels = X[used], labels[used]
    train, validation, test = np.split(np.arange(len(used)), np.cumsum([*map(len, parts[:2])]))
    seeded = model and clone(model).set_params(random_state=seed)
    row: Row = {}
    for suffix, Z, notes in represent(seeded, sizes, X, train):
        kmeans = KMeans(classes, n_init=20, random_state=seed).fit(Z[train])
        score = accuracy(labels[validation], kmeans.predict(Z[validation]))
        if score > row.get(f"validation_acc{suffix}", -1):
            truth, found = labels[test], kmeans.predict(Z[test])
            best = {
                "K": Z.shape[1],
                "validation_acc": score,
                "acc": accuracy(truth, found),
                "nmi": normalized_mutual_info_score(truth, found),
                "ari": adjusted_rand_score(truth, found),
            }
            row |= notes | {name + suffix: value for name, value in best.items()}
    return row


# These have a cost that grows steeply with K, and so stop at 20.
_SMALL = {
    ONE_UPDATE: CNAE(5, preset=DEFAULT, max_updates=1, device="cpu", verbose=False),
    "MVES": MVES(5, n_init=2),
    "Unmixer": Unmixer(5, curve="linear", vertices="archetypes", normalize=False),
}
METHODS = {
    "raw data": None,
    "PCA": PCA(svd_solver="full"),
    "AE": PlainAutoencoder(5, steps=1000),
    "NMF": NMF(init="nndsvda", max_iter=1000),
} | _SMALL
# Each width is a trial of its own. `collected.coil_trials` chooses among them by validation.
_PAPERS = [
    (PAPER, CNAE(5, segments=None, preset=THEIRS[PAPER], width=R, device="cpu", verbose=False))
    for R in WIDTHS
]
# The paper averages five draws. With five objects that is too few to measure a lead, so CNAE and
# its cheap rivals get more.
PRINTED_DRAWS, MORE_DRAWS = 5, 20
_REDRAWN = ("raw data", "PCA", "MVES", PAPER)
_TINY = {
    "PCA": METHODS["PCA"],
    "AE": PlainAutoencoder(5, steps=20),
    PAPER: CNAE(5, segments=None, preset=briefly(THEIRS[PAPER]), device="cpu", verbose=False),
}

COIL = Experiment(
    "coil",
    cluster,
    [
        {"method": method, "model": model, "classes": classes, "seed": seed}
        | {"sizes": SIZES[:3] if method in _SMALL else SIZES}
        for method, model in [*METHODS.items(), *_PAPERS]
        for classes in (5, 10)
        for seed in range(MORE_DRAWS if classes == 5 and method in _REDRAWN else PRINTED_DRAWS)
    ],
    tiny=[
        {"method": method, "model": model, "classes": 5, "sizes": (5, 10), "seed": 0}
        | {"pixel_step": 2}
        for method, model in _TINY.items()
    ],
)
