import hashlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from cnae_book.datasets import load_cell_lines, load_doughs
from cnae_lib.datasets import fetch_data, load_coil20, load_moffett, real
from cnae_lib.datasets.real import Source

NAME = "Moffett_vca.mat"
BANDS = np.arange(2 * 2500.0).reshape(2, 2500)


@pytest.fixture
def published(tmp_path, monkeypatch, serve):
    """A small stand-in for the scene on a loopback server, and an empty data folder."""
    path = tmp_path / NAME
    savemat(path, {"Y": BANDS})
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    source = Source(serve(tmp_path) + NAME, digest, "A credit")
    monkeypatch.setattr(real, "SOURCES", {NAME: source})
    monkeypatch.setenv("CNAE_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return path


def test_loading_never_downloads_and_says_what_to_do(published):
    with pytest.raises(FileNotFoundError, match="make data"):
        load_moffett()


def test_fetch_downloads_once_and_credits(published, capsys):
    fetch_data()
    published.unlink()
    fetch_data()
    assert "A credit" in capsys.readouterr().out
    assert_array_equal(load_moffett()[1, 2], BANDS[:, 52])


def test_a_damaged_file_is_named_and_fetched_again(published):
    (fetch_data() / NAME).write_bytes(b"cut short")
    with pytest.raises(ValueError, match="damaged"):
        load_moffett()
    fetch_data()
    assert load_moffett().shape == (50, 50, 2)


def test_a_download_with_another_hash_is_not_kept(published):
    published.write_bytes(b"something else")
    with pytest.raises(ValueError, match="SHA256"):
        fetch_data()
    assert not (real.data_folder() / NAME).exists()


@pytest.mark.data
def test_moffett_has_its_lake_at_the_top():
    cube = load_moffett()
    brightness = cube[..., 45:100].mean(axis=2)
    assert cube.shape == (50, 50, 189)
    assert brightness[:14].max() < 0.04 < 0.3 < np.median(brightness[45:])


@pytest.mark.data
def test_coil_is_upright_with_72_views_of_each_object():
    images, labels = load_coil20()
    assert images.shape == (1440, 32, 32)
    assert np.bincount(labels).tolist() == [72] * 20
    # The first object is a duck: a narrow head above a body that spans the picture.
    widths = (images[0] > 0.2).sum(axis=1)
    assert widths[6] < 15 < 25 < widths[20]


@pytest.mark.data
@pytest.mark.parametrize(
    ("load", "shape", "compositions"),
    [
        (load_doughs, (72, 700), 72),
        (real.load_oxides, (393, 1500), 42),
        (load_cell_lines, (340, 2000), 7),
    ],
)
def test_each_measured_sample_has_its_own_composition(load, shape, compositions):
    """Most of the compositions' variance is linear in the spectra only if rows are paired well."""
    X, S = load()
    assert (X.shape, len(np.unique(S, axis=0))) == (shape, compositions)
    scores = np.linalg.svd(X / X.mean(axis=1, keepdims=True), full_matrices=False)[0][:, :10]
    assert np.var(S - scores @ (scores.T @ S), axis=0).sum() < 0.2 * S.var(axis=0).sum()
