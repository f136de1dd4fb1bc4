"""Spare channels, coarse or straight microphones, groups of any size, and the way back."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import zscore
from sklearn.decomposition import FastICA
from sklearn.exceptions import NotFittedError

from cnae_book.experiments.pnl_isa import draw_groups
from cnae_book.party import record, sung_voices
from cnae_lib import PostNonlinearISA
from cnae_lib.datasets import make_shapes, mix_sources
from cnae_lib.isa.grouping import dimension_at_gap
from cnae_lib.linearize import IdentifiabilityWarning
from cnae_lib.metrics import amari_index, global_matrix, si_sdr


def model(d=1, **settings):
    return PostNonlinearISA(d, **{"n_init": 2, "random_state": 0} | settings)


def scalars(rng, n=2000):
    return zscore(np.hstack([rng.laplace(size=(n, 2)), rng.uniform(size=(n, 2))]))


def party(seed, microphones, bits=16, saturate=True):
    rng = np.random.default_rng(seed)
    S = sung_voices(1.5, rng)
    return S, record(S, microphones, bits, saturate, rng)[0]


def decibels(S, X, **settings):
    return si_sdr(S, model(**{"n_components": 4} | settings).fit_transform(X)).mean()


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize("seed", range(2))
def test_spare_channels_help(seed, noise):
    rng = np.random.default_rng(seed)
    S = scalars(rng)
    X = np.tanh(rng.normal(zscore(S @ rng.normal(size=(4, 10))), noise))
    assert decibels(S, X) > max(22, decibels(S, X, refine=False) + 3)


@pytest.mark.parametrize("curved", [False, True])
def test_average_referenced_channels(curved):
    rng = np.random.default_rng(0)
    S = scalars(rng, 4000)
    Y = S @ rng.normal(size=(4, 5))
    Y -= Y.mean(axis=1, keepdims=True)
    X = np.tanh(zscore(Y)) if curved else Y
    found = model(n_components="auto" if curved else None).fit(X)
    assert (found.n_components_, found.curved_) == (4, curved)
    assert si_sdr(S, found.transform(X)).mean() > 20


@pytest.mark.parametrize(("microphones", "bits"), [(4, 16), (6, 8)])
def test_saturated_voices(microphones, bits):
    S, X = party(0, microphones, bits)
    assert decibels(S, X) > max(22, decibels(S, X, refine=False) + 8)


def test_a_clipped_spare_channel_gets_little_weight():
    rng = np.random.default_rng(0)
    S = scalars(rng, 4000)
    X = np.tanh(zscore(S @ np.linalg.qr(rng.normal(size=(6, 4)))[0].T))
    X[:, 0] = X[:, 0].clip(-0.5, 0.5)
    weights = np.linalg.norm(model(n_components=4).fit(X).components_, axis=0)
    assert weights[0] < 0.1 * weights[1:].min()


@pytest.mark.parametrize(("microphones", "bits"), [(4, 16), (6, 8)])
def test_straight_microphones_get_straight_curves(microphones, bits):
    S, X = party(1, microphones, bits, saturate=False)
    found = model(n_components=4).fit(X)
    assert not found.curved_
    assert_allclose(zscore(found.linearize(X)), zscore(X), atol=1e-9)
    rival = FastICA(4, random_state=0).fit_transform(X)
    assert si_sdr(S, found.transform(X)).mean() > si_sdr(S, rival).mean()


@pytest.mark.parametrize("channels", [4, 5])
def test_a_source_below_the_steepest_drop_is_counted(channels):
    rng = np.random.default_rng(0)
    axes = [np.linalg.qr(rng.normal(size=(size, 4)))[0] for size in (4, channels)]
    X = np.tanh(zscore(scalars(rng, 4000) @ axes[0] * [1, 1, 1, 0.15] @ axes[1].T))
    found = model(n_components="auto").fit(X)
    assert (dimension_at_gap(found.eigenvalues_), found.n_components_) == (3, 4)


def unequal(n):
    solid, letter = (
        make_shapes(name, n, 1, random_state=k) for k, name in enumerate(["3D-geom", "letters"])
    )
    lone = zscore(np.random.default_rng(2).laplace(size=(n, 1)))
    return mix_sources(np.hstack([solid, letter, lone]), random_state=3)


@pytest.mark.parametrize(
    ("sizes", "refine", "limit"),
    [
        ([3, 2, 1], True, 0.01),
        ((1, 3, 2), True, 0.01),
        ([3, 2, 1], False, 0.08),
        ("auto", True, 0.01),
    ],
)
def test_groups_of_unequal_size(sizes, refine, limit):
    data = unequal(4000)
    found = model(sizes, refine=refine).fit(data.X)
    expected = [3, 2, 1] if sizes == "auto" else list(sizes)
    assert_array_equal(found.groups_, np.repeat([0, 1, 2], expected))
    largest_first = np.argsort(-np.repeat(expected, expected), kind="stable")
    S = found.transform(data.X)[:, largest_first]
    assert amari_index(global_matrix(data.S, S), [3, 2, 1]) < limit


def test_independent_outputs_of_a_fit_are_not_merged():
    for seed in range(5):
        X = mix_sources(scalars(np.random.default_rng(seed)), random_state=seed).X
        assert model("auto").fit(X).groups_.tolist() == [0, 1, 2, 3]


def test_data_with_no_independent_groups_get_a_warning():
    sphere = np.random.default_rng(0).standard_normal((2000, 3))
    with pytest.warns(IdentifiabilityWarning, match="not independent.*'auto'"):
        model("auto").fit(sphere / np.linalg.norm(sphere, axis=1, keepdims=True))


def test_channels_are_rebuilt_with_or_without_a_source():
    S = scalars(np.random.default_rng(0), 4000)
    data = mix_sources(S, random_state=1)
    found = model().fit(data.X)
    outside = 3 * data.X[:50]
    assert_allclose(found.inverse_transform(found.transform(outside)), outside, atol=1e-6)
    assert_allclose(found.components_ @ found.mixing_, np.eye(4), atol=1e-9)

    estimate = found.transform(data.X)
    estimate[:, np.abs(S[:, 0] @ estimate).argmax()] = 0
    without = data.g(S[:, 1:] @ data.A[:, 1:].T)
    assert np.std(found.inverse_transform(estimate) - without) < 0.25 * np.std(data.X - without)
    with pytest.raises(ValueError, match=r"3 columns\. Give all 4 components"):
        found.inverse_transform(estimate[:, :3])


def test_spare_channels_are_rebuilt():
    X = mix_sources(scalars(np.random.default_rng(0)), 7, random_state=1).X
    found = model(n_components=4).fit(X)
    assert found.mixing_.shape == (7, 4)
    assert np.std(found.inverse_transform(found.transform(X)) - X) < 0.03 * X.std(axis=0).mean()


@pytest.mark.parametrize("labels", [list("abcdef"), [400.0 + m for m in range(6)]])
def test_a_saved_model_opens_whole(labels, tmp_path):
    X, path = pd.DataFrame(unequal(1000).X, columns=labels), tmp_path / "model"
    seed = np.random.RandomState(0)
    saved = model(np.array([3, 2, 1]), random_state=seed).fit(X)
    saved.save(path)
    opened = PostNonlinearISA.load(path)

    assert vars(opened).keys() == vars(saved).keys()
    assert opened.get_params() == saved.get_params() | {
        "subspace_dim": [3, 2, 1],
        "random_state": None,
    }
    for name in (name for name in vars(saved) if name.endswith("_")):
        assert_array_equal(getattr(opened, name), getattr(saved, name))
    assert_array_equal(opened.transform(X), S := saved.transform(X))
    assert_array_equal(opened.inverse_transform(S), saved.inverse_transform(S))
    with pytest.raises(ValueError, match=r"same order"):
        opened.transform(X.iloc[:, ::-1])


def test_the_file_has_format_1_and_other_files_are_refused(tmp_path):
    with pytest.raises(NotFittedError):
        model().save(path := tmp_path / "model.npz")
    model(refine=False).fit(mix_sources(scalars(np.random.default_rng(0)), random_state=1).X).save(
        path
    )
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").item())
    assert (header["kind"], header["version"]) == ("PostNonlinearISA", 1)
    curves = {f"curve/{m}" for m in range(4)}
    assert set(arrays) == {"components", "mixing", "groups", "eigenvalues", "mean"} | curves

    for change, message in [({"version": 2}, "Upgrade"), ({"kind": "CNAE"}, "CNAE.load")]:
        np.savez(path, header=json.dumps(header | change), **arrays)
        with pytest.raises(ValueError, match=message):
            PostNonlinearISA.load(path)
    np.savez(path, header=json.dumps(header))
    with pytest.raises(ValueError, match="damaged"):
        PostNonlinearISA.load(path)


def test_one_wild_row_does_not_hide_the_rank():
    S = scalars(np.random.default_rng(0))
    X = mix_sources(S, random_state=1).X
    X[0] = [1e9, 1e9, -1e9, X[0, 3]]
    assert si_sdr(S[1:], model().fit_transform(X)[1:]).mean() > 15


def test_a_solid_that_is_nearly_a_product_is_kept_whole():
    rng, sizes = np.random.default_rng(3001), [3, 2, 2, 1]
    data = mix_sources(draw_groups(sizes, 3000, rng), random_state=rng)
    G = global_matrix(data.S, model(sizes, n_init=12).fit_transform(data.X))
    assert amari_index(G, sizes) < 0.02


def test_lines_that_end_at_the_bent_channels_are_not_chosen():
    rng = np.random.default_rng([1, 20_000])
    data = mix_sources(draw_groups([1] * 4, 20_000, rng, with_square=False), random_state=rng)
    found = model().fit(data.X)
    assert found.curved_
    assert amari_index(global_matrix(data.S, found.transform(data.X)), 1) < 0.02
