"""`read_spectra`, and with it masks and reference scans."""

import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

from cnae_lib import read_spectra


def test_an_image_and_a_table(envi, scene):
    data = read_spectra(envi(scene.cube, wavelength=scene.wavelengths, bbl=[0, *[1] * 11]))
    assert np.isnan(data.values[:, 0]).all()
    assert_array_equal(data.values[:, 1:], scene.X[:, 1:])
    assert_array_equal(data.wavelengths, scene.wavelengths)
    assert (data.shape, data.names) == ((9, 14), None)
    pd.DataFrame(scene.pure, list("abc"), scene.wavelengths).assign(pH=7.5).to_csv("t.csv")
    with pytest.warns(UserWarning, match="Left out the numbers in pH"):
        data = read_spectra("t.csv")
    assert (data.names.tolist(), data.shape) == (list("abc"), None)


def test_faults_are_pythons_usual_errors(scene):
    np.savetxt("t.txt", scene.X[:15])
    with pytest.raises(ValueError, match="--spectra rows"):
        read_spectra("t.txt")
    with pytest.raises(ValueError, match="spectra must be one of"):
        read_spectra("t.txt", spectra="row")
    with pytest.raises(FileNotFoundError):
        read_spectra("no.txt")
    assert read_spectra("t.txt", spectra="rows").wavelengths is None


def test_no_formats_library_is_loaded_for_another(scene):
    np.save("x.npy", scene.X)
    program = "import sys, cnae_lib; cnae_lib.read_spectra('x.npy'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"h5py", "pymatreader", "python_calamine", "rasterio", "scipy", "xarray"} & {*loaded}


def test_a_table_is_held_without_an_object_for_each_cell(read, tmp_path):
    X = np.random.default_rng(0).random((600, 200)).round(6)
    pd.DataFrame(X, columns=range(400, 600)).to_csv("t.csv")
    read("t.csv")
    tracemalloc.start()
    read_spectra("t.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * (tmp_path / "t.csv").stat().st_size


def test_a_mask_in_any_format(geotiff, scene):
    keep = (scene.S[..., 0] < 0.6).astype("u1")
    np.save("mask.npy", keep.astype(bool))
    for mask in (geotiff(255 * keep[..., None], "mask.tif"), "mask.npy"):
        found = read_spectra(geotiff(scene.cube), mask=mask).values
        assert_array_equal(found, np.where(keep.reshape(-1, 1), scene.X, np.nan))


def test_unfit_masks_are_refused(geotiff, refusal, scene):
    cube, ones = geotiff(scene.cube, transform=Affine.scale(2, -2)), np.ones((9, 14, 1))
    Path("area.geojson").write_text('{"type": "Polygon", "coordinates": [[[0, 1], [2, 3]]]}')
    assert "a mask is a raster. Rasterize" in refusal(cube, "--mask", "area.geojson")
    for values, settings, message in [
        (ones[1:], {}, "8 x 14 pixels, and the input has 9 x 14"),
        (0 * ones, {}, "zero everywhere"),
        (ones, {"transform": Affine(2, 0, 4, 0, -2, 0)}, "a different area"),
    ]:
        assert message in refusal(cube, "--mask", geotiff(values, "mask.tif", **settings))


@pytest.mark.parametrize(("lines", "varying"), [(4, (1, 14)), (9, (9, 14)), (0, (1, 1))])
def test_white_and_dark_scans_give_reflectance(envi, scene, lines, varying):
    rng = np.random.default_rng(0)
    dark, lamp = rng.uniform(90, 110, (*varying, 12)), rng.uniform(1e3, 3e3, (*varying, 12))
    scans = {}
    for name, values in {"white": dark + lamp, "dark": dark}.items():
        if lines:
            scans[name] = envi(
                np.broadcast_to(values, (lines, 14, 12)), f"{name}.img", f"{name}.hdr"
            )
        else:
            scans[name] = f"{name}.txt"
            np.savetxt(scans[name], np.c_[scene.wavelengths, values[0, 0]])
    assert_allclose(read_spectra(envi(dark + lamp * scene.cube), **scans).values, scene.X)


def test_scans_beside_the_input_are_mentioned_and_checked(envi, refusal, scene):
    white = envi(np.ones((1, 14, 12)), "WHITEREF_a.img", "WHITEREF_a.hdr")
    with pytest.warns(UserWarning, match="WHITEREF_a.img. If it is a raw scan, give --white"):
        read_spectra(cube := envi(scene.cube))
    assert "no brighter" in refusal(cube, "--white", cube, "--dark", white)
    assert "same width" in refusal(cube, "--white", envi(np.ones((1, 9, 12)), "w.img", "w.hdr"))
    assert "11 bands" in refusal(cube, "--white", envi(np.ones((1, 14, 11)), "w.img", "w.hdr"))
