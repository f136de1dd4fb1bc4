"""Files as instruments and agencies wrote them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cnae_lib.datasets.real import CLAY, data_folder, load_clay, load_jasper, load_samson
from cnae_lib.metrics import abundance_rmse

pytestmark = pytest.mark.data
DATA = data_folder().absolute()
FORMATS = DATA / "formats"


def test_jasper_ridge_is_the_same_scene_as_envi_and_as_matlab(read):
    envi, matlab = read(FORMATS / "jasperRidge2_R198.hdr"), read(DATA / "jasperRidge2_R198.mat")
    assert_allclose(matlab.values, 5000 * load_jasper()[0])
    assert_allclose(10_000 * abs(envi.values), matlab.values)


def test_samson_gives_its_reference_maps_in_its_own_place(cnae, image):
    cnae("unmix", FORMATS / "samson_1.img.hdr", "-k", 3, "--normalize", "-o", "out")
    result, source = image(), image(FORMATS / "samson_1.img")
    assert abundance_rmse(load_samson()[1].reshape(-1, 3), result.values.reshape(-1, 3)) < 0.043
    assert result.transform == source.transform
    assert result.crs == source.crs


def test_landsat_keeps_its_projection(unmix, image):
    unmix(FORMATS / "L7_ETMs.tif")
    result, source = image(), image(FORMATS / "L7_ETMs.tif")
    assert result.values.shape == (352, 349, 3)
    assert (result.crs, result.transform) == (source.crs, source.transform)


def test_emit_has_no_extension_and_41_bad_bands(read):
    spectra = read(FORMATS / "emit20250324t221005_jpl_unmix_ex")
    assert spectra.bad_bands.sum() == 41
    assert_allclose(spectra.values[..., spectra.bad_bands], -0.01)


@pytest.mark.parametrize(
    ("name", "hints", "shape", "first"),
    [
        ("bundles.mat", {"spectra": "columns"}, (50, 144), 1),
        ("basic_endmember_library.csv", {}, (5, 224), 366),
        ("official.csv", {}, (12, 1898), 145),
        ("OO_comma.txt", {}, (1, 2048), 179),
    ],
)
def test_tables(read, name, hints, shape, first):
    spectra = read(FORMATS / name, **hints)
    assert spectra.values.shape == shape
    assert np.isfinite(spectra.values).all()
    assert spectra.bands.positions[0] == pytest.approx(first, abs=1)


def test_the_folder_of_powders_shows_its_curve_despite_noisy_ends(cnae):
    printed = cnae("unmix", DATA / "clay_sulfate_basalt", "-k", 3, "-o", "out").out
    names = [name.split("/")[1].removesuffix(".txt") for name in CLAY]
    assert "curve, shared by all channels" in printed
    assert pd.read_csv("out/endmembers.csv", index_col=0).max(axis=None) < 0.82  # As in the files.
    found = pd.read_csv("out/abundances.csv", index_col=0).loc[names]
    assert abundance_rmse(load_clay()[1], found) < 0.17  # With no curve it is over 0.3.
