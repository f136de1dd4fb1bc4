import gzip
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

from cnae_lib.io import spectra as spectra_module
from cnae_lib.io.readers.rasters import gdal

ROTATED = Affine.translation(612730, 4074488) @ Affine.rotation(25) @ Affine.scale(30, -30)


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip", "Bil", "BIP"])
@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i2", ">u2"])
def test_every_interleave_and_byte_order(envi, read, scene, interleave, dtype):
    cube = (scene.cube * 1e4).round().astype(dtype)
    assert_array_equal(read(envi(cube, interleave=interleave, header_offset=7)).values, cube)


@pytest.mark.parametrize(
    ("data", "header"),
    [
        ("a.img", "a.hdr"),
        ("a.img", "a.img.hdr"),
        ("a", "a.hdr"),
        ("A.DAT", "A.HDR"),
        ("my map [2].v1.rfl", "my map [2].v1.hdr"),
    ],
)
def test_the_path_of_either_file(envi, read, scene, data, header):
    envi(scene.cube, data, header)
    assert_array_equal(read(data).values, scene.cube)
    assert_array_equal(read(header).values, scene.cube)


def test_a_quicklook_beside_the_data_is_passed_over(envi, read, refusal, scene):
    envi(scene.cube)
    Path("cube.png").write_bytes(b"picture")
    assert_array_equal(read("cube.hdr").values, scene.cube)
    Path("cube.raw").write_bytes(b"more")
    assert "cube.img, cube.raw. Give the data file's path" in refusal("cube.hdr")


@pytest.mark.parametrize(
    "quirk",
    [
        {"byte_order": None},
        {"sensor_type": "", "data_ignore_value": "", "reflectance_scale_factor": "", "bbl": "{}"},
        {"extra": "; bands = 3"},
        {"encoding": "utf-8-sig"},
        {"extra": "bbl = {1, 1, 1, 1, 1, 1,\n; The second detector\n1, 1, 1, ; gain 2\n1, 1, 1}"},
        {"description": "{Café à 20 °C}", "band_names": list("é" * 12), "encoding": "latin-1"},
        {"wavelength_units": "µm", "encoding": "latin-1"},
    ],
)
def test_header_quirks(envi, read, scene, quirk):
    scene.cube[0, 0, 0] = 0
    found = read(envi(scene.cube, wavelength=scene.wavelengths, **quirk))
    assert_array_equal(found.values, scene.cube)
    assert found.bands.wavelengths == scene.wavelengths.tolist()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"interleave": "bls"}, "interleave is not"),
        ({"interleave": None}, "interleave is not"),
        ({"data_type": None}, "no data type"),
        ({"bbl": [1, 0]}, "'bbl' should have 12"),
        ({"wavelength": [400, 500]}, "'wavelength' should have 12"),
        ({"data_ignore_value": "none"}, "'data ignore value' should have 1"),
        ({"lines": 2_000_000, "samples": 2_000_000}, "the limit is 2,000,000,000"),
        ({"bands": 150_000}, "150,000 bands, and the limit is 100,000"),
        ({"bands": 10**9}, "the limit is 100,000"),
        ({"lines": -4}, "'lines' is -4"),
        ({"data_gain_values": [2, 2]}, "'data gain values' should have 12"),
        ({"data_type": 6}, "complex or unknown"),
    ],
)
def test_a_faulty_header_is_refused(envi, refusal, scene, fault, message):
    assert message in refusal(envi(scene.cube, **fault))


@pytest.mark.parametrize("kept", [12093, 100])
def test_a_short_file_is_refused_with_both_sizes(envi, refusal, scene, kept):
    data = Path(envi(scene.cube))
    data.write_bytes(data.read_bytes()[:kept])
    assert f"calls for 12096 bytes, and cube.img has {kept}." in refusal("cube.hdr")


def test_a_long_file_gets_a_warning(envi, unmix, scene):
    assert "Check the header's sizes" in unmix(envi(scene.cube, lines=8, interleave="bip")).err


def test_a_missing_partner_is_named(envi, refusal, scene):
    envi(scene.cube, "a.img", "b.hdr")
    assert "put its .hdr file beside it" in refusal("a.img")
    assert "data file is missing" in refusal("b.hdr")


def test_integers_are_masked_and_then_scaled(envi, geotiff, read, scene):
    stored = (scene.cube * 1e4).round().astype("i2")
    stored[1, 2, 3], scene.cube[1, 2, 3] = -9999, np.nan
    envi(stored, reflectance_scale_factor=10000, data_ignore_value=-9999)
    assert_allclose(read("cube.img").values, scene.cube)
    geotiff(stored, nodata=-9999, attributes={"scales": [1e-4] * 12, "offsets": [2] * 12})
    assert_allclose(read("cube.tif").values, scene.cube + 2)
    envi(stored, reflectance_scale_factor=10000)
    for nodata in (-9999, -0.9999):
        assert_allclose(read("cube.img", nodata=nodata).values, scene.cube)


@pytest.mark.parametrize("fill", ["-0.9999", "-3.4028235e+38", "1e20"])
def test_a_fill_that_float32_rounds(envi, read, scene, fill):
    scene.cube[1, 2] = float(fill)
    found = read(envi(scene.cube.astype("f4"), data_ignore_value=fill)).values
    assert np.argwhere(np.isnan(found).any(axis=2)).tolist() == [[1, 2]]


def test_a_geotiff_mask_and_wavelengths_in_band_names(geotiff, read, scene):
    mask, names = scene.S[..., 0] < 0.8, [f"{w} nm" for w in scene.wavelengths]
    found = read(geotiff(scene.cube, mask=mask, attributes={"descriptions": names}))
    assert_array_equal(found.values, np.where(mask[..., None], scene.cube, np.nan))
    assert found.bands[1:3] == (scene.wavelengths.tolist(), "nm")


def test_four_bytes_per_pixel_are_four_bands(geotiff, read, scene):
    cube = (255 * scene.cube[..., :4]).astype("u1")  # GDAL calls the fourth one alpha.
    assert_array_equal(read(geotiff(cube)).values, cube)


def test_blocks_follow_the_tiles(geotiff, read, monkeypatch):
    monkeypatch.setattr(spectra_module, "BLOCK_VALUES", 3 * 16 * 32)
    cube = np.random.default_rng(0).random((40, 70, 3))
    found = read(geotiff(cube, tiled=True, blockxsize=16, blockysize=16, compress="deflate"))
    assert_array_equal(found.values, cube)
    assert {side.start % 16 for block in found.blocks for side in block.region} == {0}
    assert len(found.blocks) == 9


def test_a_cut_or_disguised_geotiff_is_refused(geotiff, refusal, scene):
    path = Path(geotiff(scene.cube))
    path.write_bytes(path.read_bytes()[:-3000])
    assert "cube.tif: It is damaged" in refusal(path)
    path.write_text('<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand/></VRTDataset>')
    assert "is not a GeoTIFF" in refusal(path)
    assert "complex" in refusal(geotiff(scene.cube.astype("c8")))


@pytest.mark.parametrize("name", ["abundances", "error_bars", "residuals"])
def test_a_rotated_projected_scene_keeps_its_place(geotiff, unmix, image, scene, name):
    unmix(geotiff(scene.cube, transform=ROTATED, crs="EPSG:32610"))
    result = image(f"out/{name}.tif")
    assert result.transform.almost_equals(ROTATED)
    assert result.crs == "EPSG:32610"


def test_envi_map_info_and_control_points_are_kept(envi, geotiff, unmix, image, scene):
    unmix(envi(scene.cube, map_info="{UTM, 1, 1, 6e5, 4e6, 2, 2, 10, North, WGS-84, rotation=30}"))
    assert image().crs == "EPSG:32610"
    assert_allclose(image().transform[:6], [3**0.5, 1, 6e5, 1, -(3**0.5), 4e6])
    points = [GroundControlPoint(r, c, 10 + c, 50 - r) for r, c in [(0, 0), (0, 9), (8, 0)]]
    unmix(geotiff(scene.cube, gcps=points, crs="EPSG:4326"))
    assert [(p.x, p.y) for p in image().gcps[0]] == [(10, 50), (19, 50), (10, 42)]


def test_a_pasted_line_with_no_break_spaces_counts(envi, read, scene):
    line = "reflectance scale factor = 4".replace(" ", "\N{NO-BREAK SPACE}")
    assert_array_equal(read(envi(scene.cube, extra=line, encoding="utf-8")).values, scene.cube / 4)


def test_the_header_outranks_a_stale_copy_of_it(envi, read, scene):
    Path("cube.img.aux.xml").write_text(
        '<PAMDataset><Metadata domain="ENVI"><MDI key="reflectance_scale_factor">10000</MDI>'
        "</Metadata></PAMDataset>"
    )
    assert_allclose(read(envi(100 * scene.cube, reflectance_scale_factor=100)).values, scene.cube)


@pytest.mark.parametrize("count", [3, 12])
def test_an_alpha_band_is_a_mask_and_no_band(geotiff, read, scene, count):
    cube, alpha = (255 * scene.cube[..., :count]).astype("u1"), np.full((9, 14, 1), 255, "u1")
    alpha[:, :2] = 0
    kinds = [ColorInterp.gray, *[ColorInterp.undefined] * (count - 1), ColorInterp.alpha]
    names = [*(f"{w} nm" for w in scene.wavelengths[:count]), ""]
    attributes = {"colorinterp": kinds, "descriptions": names}
    found = read(geotiff(np.dstack([cube, alpha]), attributes=attributes))
    assert_array_equal(found.values, np.where(alpha, cube, np.nan))
    assert found.bands.wavelengths == scene.wavelengths[:count].tolist()


def test_a_header_is_read_past_a_very_long_line(envi, read):
    cube, wavelengths = np.arange(3600).reshape(2, 3, 600).astype(">i2"), 400 + np.arange(600) / 3
    place = "{UTM, 1, 1, 6e5, 4e6, 2, 2, 10, North, WGS-84}"
    lines = [f"wavelength = {{{' , '.join(f'{w:.15f}' for w in wavelengths)}}}", "byte order = 1"]
    extra = "\n".join([*lines, "data ignore value = 7", f"map info = {place}"])
    found = read(envi(cube, byte_order=None, extra=extra))
    assert_array_equal(found.values, np.where(cube == 7, np.nan, cube))
    assert_allclose(found.bands.wavelengths, wavelengths)
    assert found.georeference["crs"] == "EPSG:32610"


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("values", [5, 400])
def test_envi_in_blocks_of_lines_or_parts_of_one(
    envi, read, scene, monkeypatch, interleave, values
):
    monkeypatch.setattr(spectra_module, "BLOCK_VALUES", values)
    found = read(envi(scene.cube, interleave=interleave, header_offset=3))
    assert len(found.blocks) > 4
    assert_array_equal(found.values, scene.cube)


def test_bytes_around_each_line_are_skipped(envi, read, scene):
    data = Path(envi(scene.cube, interleave="bil", major_frame_offsets=[3, 2]))
    data.write_bytes(b"".join(b"abc" + line.T.tobytes() + b"de" for line in scene.cube))
    assert_array_equal(read(data).values, scene.cube)


def test_a_gzipped_image_is_read_only_if_it_is_whole(envi, read, refusal, scene):
    data = Path(envi(scene.cube, file_compression=1))
    plain = data.read_bytes()
    data.write_bytes(gzip.compress(plain))
    assert_array_equal(read(data).values, scene.cube)
    data.write_bytes(gzip.compress(plain)[:-200])
    assert "not a whole gzip file" in refusal(data)
    data.write_bytes(gzip.compress(plain[:-8]))
    assert "calls for 12096 bytes" in refusal(data)


def test_gains_for_reflectance_and_a_plural_are_understood(envi, read, scene):
    gains = 1 + np.arange(12)
    fields = {"data_reflectance_gain_values": gains, "data_reflectance_offset_values": -gains}
    found = read(envi(scene.cube, wavelengths=scene.wavelengths, **fields))
    assert_allclose(found.values, (scene.cube - 1) * gains)
    assert found.bands.wavelengths == scene.wavelengths.tolist()


@pytest.mark.parametrize("path", ["lib.sli", "lib.hdr"])
def test_a_spectral_library(envi, read, scene, path):
    fields = {"file_type": "ENVI Spectral Library", "spectra_names": ["dry leaf", "soil", "rock"]}
    envi(scene.pure[..., None], "lib.sli", "lib.hdr", wavelength=scene.wavelengths, **fields)
    found = read(path)
    assert_array_equal(found.values, scene.pure)
    assert found.sample_names == fields["spectra_names"]
    assert found.bands.wavelengths == scene.wavelengths.tolist()


@pytest.mark.parametrize("path", ["cube.tif", "cube.hdr"])
@pytest.mark.parametrize("kind", ["TIFF", "ENVI Standard", None])
def test_a_header_that_describes_a_tiff(envi, geotiff, read, scene, path, kind):
    bbl = [0, *[1] * 11]
    Path(envi(scene.cube, file_type=kind, wavelength=scene.wavelengths, bbl=bbl)).unlink()
    geotiff(scene.cube, compress="deflate")
    found = read(path)
    assert_array_equal(found.values, scene.cube)
    assert found.bands[1:3] == (scene.wavelengths.tolist(), "")
    assert_array_equal(~found.bad_bands, bbl)


def test_the_header_of_another_image_is_not_a_tiffs(envi, geotiff, read, scene):
    envi(scene.cube, reflectance_scale_factor=10)
    assert_array_equal(read(geotiff(scene.cube)).values, scene.cube)
    Path("cube.img").unlink()
    assert_array_equal(read(geotiff(scene.cube[1:])).values, scene.cube[1:])


@pytest.mark.parametrize(
    ("domain", "key", "unit"),
    [(None, "wavelength", ""), ("IMAGERY", "CENTRAL_WAVELENGTH_UM", "µm")],
)
def test_the_tags_of_each_band(geotiff, read, scene, domain, key, unit):
    with gdal(), rasterio.open(geotiff(scene.cube), "r+") as image:
        for m, wavelength in enumerate(scene.wavelengths, 1):
            image.update_tags(m, domain, **{key: wavelength})
            image.update_tags(m, bbl=int(m != 5))
    found = read("cube.tif")
    assert found.bands[1:3] == (scene.wavelengths.tolist(), unit)
    assert np.flatnonzero(found.bad_bands).tolist() == [4]


def test_wavelengths_inside_the_names_that_gdal_gives(geotiff, read, scene):
    names = [f"Band {m} ({w:f} Nanometers)" for m, w in enumerate(scene.wavelengths[::-1], 1)]
    found = read(geotiff(scene.cube, attributes={"descriptions": names}))
    assert found.bands[1:3] == (scene.wavelengths[::-1].tolist(), "nm")


@pytest.mark.parametrize("name", ["{w:f} Unknown", "Band {m} ({w:f} Unknown)"])
def test_wavelengths_of_an_unknown_unit_are_kept(geotiff, read, scene, name):
    names = [name.format(m=m, w=w) for m, w in enumerate(scene.wavelengths, 1)]
    found = read(geotiff(scene.cube, attributes={"descriptions": names}))
    assert found.bands[1:3] == (scene.wavelengths.tolist(), "")


def test_a_count_in_brackets_is_no_wavelength(geotiff, read, scene):
    names = [f"dye ({m})" for m in (1, 2, 3)]
    found = read(geotiff(scene.cube[..., :3], attributes={"descriptions": names}))
    assert (found.bands.wavelengths, found.bands.names) == (None, names)


def test_a_band_of_quality_flags_is_left_out(geotiff, read, scene):
    names = ["SR_B2", "SR_B3", "QA_PIXEL", "SR_B4"]
    found = read(geotiff(scene.cube[..., :4], attributes={"descriptions": names}))
    assert_array_equal(found.values, scene.cube[..., [0, 1, 3]])
    assert "Left out QA_PIXEL" in found.warnings[0]
    assert read("cube.tif", n_bands=4).bands.names == names


def test_a_page_for_each_band(read, refusal, scene):
    first, *rest = (Image.fromarray(band) for band in scene.cube.astype("f4").transpose(2, 0, 1))
    first.save("stack.tif", save_all=True, append_images=rest)
    assert_array_equal(read("stack.tif").values, scene.cube.astype("f4"))
    first.save("stack.tif", save_all=True, append_images=rest, description="channels=6\nframes=2")
    assert "also depths or times" in refusal("stack.tif")


def test_an_image_for_each_band(geotiff, read, refusal, scene):
    Path("bands").mkdir()
    Path("bands/scene_MTL.txt").write_text("GROUP = META\n  CLOUD_COVER = 3.5\n  WRS_ROW = 24\n")
    names, place = ["B2", "B8", "B8A", "B11", "B12"], {"transform": ROTATED, "crs": "EPSG:32610"}
    scene.cube[2, 3, 1] = -1
    for m, name in enumerate([*names, "SCL", "TCI"]):
        geotiff(scene.cube[..., [m]], f"bands/T33_2024_{name}.TIF", nodata=-1, **place)
    found = read("bands")
    assert_array_equal(found.values, np.where(scene.cube < 0, np.nan, scene.cube)[..., :5])
    assert (found.bands.names, found.georeference["crs"]) == (names, "EPSG:32610")
    assert "T33_2024_SCL.TIF, T33_2024_TCI.TIF" in found.warnings[0]
    geotiff(scene.cube[::2, ::2, :1], "bands/T33_2024_B9.TIF", **place)
    assert "'B9' has another size or place than 'B2'" in refusal("bands")


def test_pictures_named_by_their_wavelengths(read, scene):
    Path("bands").mkdir()
    cube = (6e4 * scene.cube[..., :3]).astype("u2")
    for m, wavelength in enumerate([450, 950, 1050]):
        Image.fromarray(cube[..., m]).save(f"bands/leaf{wavelength}nm.png")
    found = read("bands")
    assert_array_equal(found.values, cube)
    assert found.bands[1:3] == ([450, 950, 1050], "nm")


def test_a_thermal_band_among_reflectances_is_skipped(geotiff, read, scene):
    Path("bands").mkdir()
    for m, name in enumerate(["SR_B1", "SR_B2", "SR_B3", "SR_B4", "ST_B10"]):
        geotiff(scene.cube[..., m : m + 1], f"bands/LC08_T1_{name}.tif")
    found = read("bands")
    assert_array_equal(found.values, scene.cube[..., :4])
    assert "ST_B10" in found.warnings[0]
