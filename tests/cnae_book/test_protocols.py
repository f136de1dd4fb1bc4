import numpy as np
import pytest
from sklearn.decomposition import NMF, PCA

from cnae_book.cyclic_mves import best_side, cyclic_mves
from cnae_book.experiments import coil, runtime, snr, weights
from cnae_lib import CNAE
from cnae_lib.baselines.oracle import invert
from cnae_lib.datasets import make_demo

LABELS = np.repeat(np.arange(20), 72)


def test_the_coil_split_is_disjoint_and_balanced():
    parts = coil.split(LABELS, 5, seed=0)
    assert len(set(np.concatenate(parts))) == 5 * 72
    for part, views in zip(parts, (42, 15, 15), strict=True):
        assert np.unique(LABELS[part], return_counts=True)[1].tolist() == [views] * 5


@pytest.mark.parametrize(
    "model", [None, PCA(), NMF(init="nndsvda", tol=1e-2), coil.METHODS["MVES"]]
)
def test_planted_objects_are_found_and_test_images_choose_nothing(monkeypatch, model):
    rng = np.random.default_rng(0)
    images = rng.random((20, 6, 6))[LABELS] + 0.05 * rng.random((1440, 6, 6))
    monkeypatch.setattr(coil, "load_coil20", lambda: (images, LABELS))
    clean = coil.cluster(model, 5, (2, 5), seed=0)
    assert [clean[name] for name in ("acc", "nmi", "ari")] == pytest.approx([1, 1, 1])

    images[coil.split(LABELS, 5, seed=0)[2]] = 0.5
    spoiled = coil.cluster(model, 5, (2, 5), seed=0)
    assert (spoiled["K"], spoiled["validation_acc"], spoiled["acc"]) == (clean["K"], 1, 0.2)


def test_the_random_curves_of_figure_8_are_invertible():
    rng, y = np.random.default_rng(0), np.linspace(-6, 6, 200)
    for _ in range(100):
        assert len(set(np.sign(np.diff(runtime.random_curve(rng)(y))))) == 1


def planted_triangle():
    rng = np.random.default_rng(0)
    corners = rng.standard_normal((3, 5))
    return np.vstack([np.eye(3), rng.dirichlet(np.ones(3), 200)]) @ corners, corners


def area(corners):
    edges = corners[1:] - corners[0]
    return np.sqrt(np.linalg.det(edges @ edges.T))


def test_the_cyclic_solver_encloses_the_samples_and_at_best_finds_the_planted_triangle():
    X, planted = planted_triangle()
    found = [cyclic_mves(X, 3, seed) for seed in range(10)]
    for corners in found:
        S = np.linalg.lstsq(corners.T, X.T)[0]
        assert S.min() > -1e-6
        assert S.sum(axis=0) == pytest.approx(1)
    assert min(map(area, found)) == pytest.approx(area(planted))


def test_one_step_of_the_cyclic_solver_moves_a_side_as_far_as_the_samples_allow():
    # With the unit triangle's corners as samples, and s_2 = z_2, the best s_1 is z_1.
    Z = np.array([[0.0, 0, 1], [1, 0, 1], [0, 1, 1]])
    sides = np.array([[0.1, 0, 0], [0, 1, 0]])
    assert best_side(sides, 0, Z, -1) == pytest.approx([1, 0, 0])
    # The other sign gives 1 - z_1 - z_2, which is the same triangle's third abundance.
    assert best_side(sides, 0, Z, 1) == pytest.approx([-1, -1, 1])


@pytest.mark.parametrize("noise", ["after", "before"])
def test_each_definition_of_snr_gives_its_own_ratio(monkeypatch, noise):
    monkeypatch.setattr(snr, "compete", lambda data, *_: data)
    by_variance, by_power = (
        snr.trial(definition, noise, 20, 20_000, None, seed=0)
        for definition in ("variance", "power")
    )

    def signal_and_noise(data):
        Y = data.S @ data.A.T
        signal = data.g(Y) if noise == "after" else Y
        return signal, (data.X if noise == "after" else invert(data.g, data.X)) - signal

    signal, added = signal_and_noise(by_variance)
    assert signal.var(axis=0) / added.var(axis=0) == pytest.approx(100, rel=0.05)
    signal, added = signal_and_noise(by_power)
    assert np.mean(signal**2) / added.var(axis=0) == pytest.approx(100, rel=0.05)


@pytest.mark.filterwarnings("ignore")
def test_the_bound_on_the_weights_is_the_largest_norm_of_one_networks_layer():
    model = CNAE(3, preset="paper", max_updates=1, device="cpu", random_state=0)
    decoder = model.fit(make_demo(50, random_state=0).X)._fitted.model.decoder
    decoder.output.data[1:] = 10
    assert weights.weight_bound(model) == pytest.approx(10 * np.sqrt(64))
