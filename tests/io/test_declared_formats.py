"""JCAMP-DX, ENVI plot files, SVC, workbooks, NetCDF and HDF5."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import netcdf_file

from cnae_lib.io import spectra as spectra_module

JCAMP = """##TITLE= {title}
##JCAMP-DX=4.24 $$ a remark
##XUNITS=1/CM
##YFACTOR=0.5 $$ halves
##FIRSTX=1000
##LASTX=1005
##NPOINTS=6
{data}
##END=
"""
DATA = {
    "plain": "##XYDATA= (X++(Y..Y))\n1000 10 12 14\n1003 14 13 -5",
    "pairs": "##XYPOINTS=(XY..XY)\n1000,10; 1001,12; 1002,14\n1003,14; 1004,13; 1005,-5",
    "differences": "##XYDATA=(X++(Y..Y))\n1000A0KT\n1002A4%jj8\n1005e",
}
VALUES = [5, 6, 7, 7, 6.5, -2.5]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("start", ["", "##TITLE=all\n##DATA TYPE=LINK\n##BLOCKS=3\n"])
def test_jcamp_in_each_form_under_any_name(read, start, encoding):
    blocks = [JCAMP.format(title=title, data=data) for title, data in DATA.items()]
    Path("a.txt").write_text(start + "".join(blocks), encoding, newline="\r\n")
    found = read("a.txt")
    assert found.values.tolist() == [VALUES] * 3
    assert found.sample_names == list(DATA)
    assert found.bands[1:3] == (list(range(1000, 1006)), "cm-1")


@pytest.mark.parametrize(
    ("data", "stored"),
    [
        ("1000A0JJB0JJ\n1005B2", [10, 11, 12, 20, 21, 22]),
        ("1000A0JU\n1003A3Tj", [10, 11, 12, 13, 13, 12]),
        ("1000E5Te5\n1003@U", [55, 55, -55, 0, 0, 0]),
        ("1000+1-2+3\n1003 1.5E+01,2E1 3e-01", [1, -2, 3, 15, 20, 0.3]),
        ("1000A0JJ\n1003A2JJJ\n1005@", [10, 11, 12, 13, 14, 15]),
        ("1000 1 ? 3 4 5 6", [1, np.nan, 3, 4, 5, 6]),
    ],
)
def test_jcamp_lines_may_mix_the_forms(read, data, stored):
    text = JCAMP.format(title="a", data=f"##XY DATA=(X++(Y..Y))\n{data}")
    Path("a.jdx").write_text(text.replace("YFACTOR", "y_factor").replace("NPOINTS", "N-POINTS"))
    assert_array_equal(read("a.jdx").values[0], np.multiply(stored, 0.5))


def test_a_folder_of_jcamp_files(read):
    Path("runs").mkdir()
    for name, data in DATA.items():
        Path(f"runs/{name}.jdx").write_text(JCAMP.format(title="", data=data))
    assert read("runs").values.tolist() == [VALUES] * 3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA["plain"][:-3], "own checks"),
        (DATA["differences"].replace("A4", "A5"), "own checks"),
        (DATA["plain"].replace("13", "1#"), "damaged"),
        ("##XYDATA=(X++(Y..Y))\n1000As99999999999", "own checks"),
        ("##XYDATA=(X++(Y..Y))\n1000 1 2\n1000 1 2\n1004 5 6", "1000 stands where 1002 is due"),
        ("##XYDATA=(X++(Y..Y))\n1000A0JJ\n1002@\n1003A3JJ", "own checks"),
        ("##PEAK TABLE=(XY..XY)\n1000,1", "not its peaks"),
    ],
)
def test_faulty_jcamp_is_refused(refusal, data, message):
    Path("a.jdx").write_text(JCAMP.format(title="a", data=data))
    assert message in refusal("a.jdx")


def test_jcamp_abscissas_may_be_scaled_and_rounded(read):
    data = "##XFACTOR=10\n##XYDATA=(X++(Y..Y))\n100 10 12 14\n100 14 13 -5"
    Path("a.jdx").write_text(JCAMP.format(title="a", data=data))
    assert read("a.jdx").values.tolist() == [VALUES]


@pytest.mark.parametrize("separator", [", ", " ", ";"])
def test_jcamp_pairs_with_decimal_commas(read, refusal, separator):
    pairs = "\n".join(f"{1000 + m},5{separator}{m},25" for m in range(6))
    text = JCAMP.format(title="a", data=f"##XYPOINTS=(XY..XY)\n{pairs}").replace("0.5", "0,5")
    Path("a.jdx").write_text(text)
    Path("b.jdx").write_text(text.replace("YFACTOR=0,5", "YFACTOR=5E-1"))
    assert "--decimal" in refusal("b.jdx")
    for found in (read("a.jdx"), read("b.jdx", decimal="comma")):
        assert_array_equal(found.values[0], (np.arange(6) + 0.25) / 2)
        assert_array_equal(found.bands.wavelengths, np.arange(6) + 1000.5)


def jcamp_block(title, unit):
    return JCAMP.format(title=title, data=f"##YUNITS={unit}\n{DATA['plain']}")


@pytest.mark.parametrize(
    "odd", [("DARK SPECTRUM", "COUNTS"), ("White reference", "COUNTS"), ("tea", "TRANSMITTANCE")]
)
def test_jcamp_blocks_of_another_kind_are_not_stacked(read, refusal, odd):
    samples = jcamp_block("dark chocolate", "COUNTS") + jcamp_block("white chocolate", "Counts")
    Path("a.jdx").write_text(samples)
    assert read("a.jdx").n_samples == 2
    Path("a.jdx").write_text(samples + jcamp_block(*odd))
    assert "{} ({}). Give --variable".format(*odd) in refusal("a.jdx")
    assert read("a.jdx", variable="chocolate").sample_names == ["dark chocolate", "white chocolate"]


def test_jcamp_files_in_two_units_are_not_stacked(refusal):
    Path("runs").mkdir()
    Path("runs/a.jdx").write_text(jcamp_block("a", "ABSORBANCE"))
    Path("runs/b.jdx").write_text(jcamp_block("b", "TRANSMITTANCE"))
    assert "ABSORBANCE in a.jdx, TRANSMITTANCE in b.jdx" in refusal("runs")


def test_an_envi_plot_file(read, scene):
    head = "ENVI ASCII Plot File [Mon Jan 01 10:00:00 2024]\nColumn 1: Wavelength\n"
    head += "Column 2: dry leaf~~2\nColumn 3: X:12 Y:7~~0,255,0\nColumn 4: rock"
    np.savetxt("plot.txt", np.c_[scene.wavelengths, scene.pure.T], header=head, comments="")
    found = read("plot.txt")
    assert_array_equal(found.values, scene.pure)
    assert found.sample_names == ["dry leaf", "X:12 Y:7", "rock"]


def test_svc_files_give_their_reflectance(read, scene):
    Path("runs").mkdir()
    head = "/*** Spectra Vista SIG Data ***/\nintegration= 70.0, 9.0, 7.0, 70.0, 9.0, 7.0\ndata= "
    for n, x in enumerate(scene.X[:3]):
        columns = np.c_[scene.wavelengths, np.full(12, 9), 9 * x, 100 * x]
        np.savetxt(f"runs/{n}.sig", columns, header=head, comments="")
    assert_array_equal(read("runs").values, 100 * scene.X[:3])
    assert_array_equal(read("runs/1.sig", column=3).values, 9 * scene.X[1:2])


def test_a_workbook_with_notes_and_several_sheets(read, refusal, scene):
    frame = pd.DataFrame((1e4 * scene.X[:4]).round() / 1e3, list("abcd"), range(400, 412))
    frame.iloc[2, 2] = 7
    with pd.ExcelWriter("book.xlsx") as book:
        pd.Series(["Measured on 2 May"]).to_excel(
            book, sheet_name="notes", index=False, header=False
        )
        frame.T.to_excel(book, sheet_name="May", startrow=2, startcol=1, index_label="nm")
    assert_array_equal(read("book.xlsx").values, frame)
    with pd.ExcelWriter("book.xlsx", mode="a") as book:
        (2 * frame).to_excel(book, sheet_name="June")
    assert "May, June. Give --sheet" in refusal("book.xlsx")
    assert "no sheet 'July'" in refusal("book.xlsx", "--sheet", "July")
    found = read("book.xlsx", variable="June")
    assert_array_equal(found.values, 2 * frame)
    assert found.sample_names == list("abcd")


def test_a_hidden_sheet_is_read_only_by_name(read, scene):
    frame = pd.DataFrame(scene.pure, list("abc"), scene.wavelengths)
    with pd.ExcelWriter("book.xlsx") as book:
        frame.to_excel(book, sheet_name="shown")
        (2 * frame).to_excel(book, sheet_name="old")
        book.sheets["old"].sheet_state = "hidden"
    assert_allclose(read("book.xlsx").values, frame)
    assert_allclose(read("book.xlsx", variable="old").values, 2 * frame)


@pytest.fixture
def netcdf(scene):
    def write(stored, order=("y", "x", "wavelength"), metres=False, mapping=None, **attributes):
        axes = {"y": -30 * np.arange(9), "x": 30 * np.arange(14)}
        axes["wavelength"] = scene.wavelengths * (1e-9 if metres else 1)
        with netcdf_file("a.nc", "w") as file:
            for name, values in axes.items():
                file.createDimension(name, len(values))
                file.createVariable(name, "d", (name,))[:] = values
                file.variables[name].units = "m" if metres or len(name) == 1 else "nm"
            cube = file.createVariable("rho", stored.dtype.char, order)
            cube[:] = stored.transpose([list(axes).index(name) for name in order])
            for key, value in attributes.items():
                setattr(cube, key, value)
            if mapping:
                cube.grid_mapping, crs = "crs", file.createVariable("crs", "i", ("y",))
                for key, value in mapping.items():
                    setattr(crs, key, value if isinstance(value, str) else np.float64(value))
        return "a.nc"

    return write


def test_unsigned_integers_in_a_signed_type(netcdf, read, scene):
    stored = (1e5 * scene.cube).round().astype("u2")
    stored[0, :2], scene.cube[0, :2] = [[65535], [65100]], np.nan
    marks = {"_FillValue": np.int16(-1), "valid_range": np.uint16([0, 65000]).view("i2")}
    path = netcdf(stored.view("i2"), _Unsigned="true", scale_factor=1e-5, **marks)
    assert_allclose(read(path).values, scene.cube, 1e-6)


def test_bytes_that_their_valid_range_shows_to_be_unsigned(netcdf, read, scene):
    stored = (400 * scene.cube).round().astype("u1")
    stored[0, 0] = 255
    found = read(netcdf(stored.view("i1"), valid_range=np.int16([0, 250])))
    assert_array_equal(found.values, np.where(stored > 250, np.nan, stored))


@pytest.mark.parametrize(("gain", "limits"), [(1, [0, 1e4]), (1e-4, [0, 1])])
def test_a_valid_range_in_floats_beside_integers(netcdf, read, scene, gain, limits):
    stored = (1e4 * scene.cube).round().astype("i2")
    if gain == 1:  # Beside packed integers, floats must not be taken for limits of stored values.
        stored[0, :2], scene.cube[0, :2] = [[32000], [-5]], np.nan
    path = netcdf(stored, scale_factor=np.float64(gain), valid_range=np.array(limits, float))
    assert_allclose(read(path).values, 1e4 * gain * scene.cube)


def test_a_grid_mapping_without_wkt(netcdf, read, scene, unmix, image):
    utm = {
        "grid_mapping_name": "transverse_mercator",
        "longitude_of_central_meridian": -123,
        "latitude_of_projection_origin": 0,
        "scale_factor_at_central_meridian": 0.9996,
        "false_easting": 5e5,
        "semi_major_axis": 6378137,
        "inverse_flattening": 298.257223563,
    }
    unmix(netcdf(scene.cube, mapping=utm))
    assert image().crs.to_dict().items() >= {"proj": "utm", "zone": 10}.items()
    found = read(netcdf(scene.cube, mapping={"grid_mapping_name": "unheard_of"}))
    assert found.georeference["crs"] is None
    assert "grid_mapping" in found.warnings[0]


@pytest.mark.parametrize(("dtype", "fill"), [("i2", -32767), ("f4", 9.969209968386869e36)])
def test_what_was_never_written_is_missing(netcdf, read, scene, dtype, fill):
    stored = (1e4 * scene.cube).round().astype(dtype)
    stored[0, 0], scene.cube[0, 0] = fill, np.nan
    assert_allclose(read(netcdf(stored)).values, 1e4 * scene.cube)
    assert read(netcdf(stored, _FillValue=stored.dtype.type(-1))).values[0, 0, 0] == stored[0, 0, 0]


@pytest.mark.parametrize("order", ["wavelength x y", "x wavelength y", "x y wavelength"])
def test_dimensions_in_any_order_keep_their_grid(netcdf, read, scene, monkeypatch, order):
    monkeypatch.setattr(spectra_module, "BLOCK_VALUES", 400)
    found = read(netcdf(scene.cube, tuple(order.split()), metres=True))
    assert_array_equal(found.values, scene.cube)
    assert found.georeference["transform"][:6] == (30, 0, -15, 0, -30, 15)
    assert_allclose(found.bands.in_unit("nm").wavelengths, scene.wavelengths)


def test_packed_wavelengths_and_a_signed_range(read, scene):
    stored = (1e4 * scene.cube).round().astype("u2")
    stored[0, 0], scene.cube[0, 0] = 60000, np.nan
    with h5py.File("a.h5", "w") as file:
        file["rho"], file["wavelength"] = stored, (10 * scene.wavelengths - 1000).astype("i2")
        file["rho"].attrs["valid_range"] = [0, 10000]
        file["wavelength"].attrs.update(scale_factor=0.1, add_offset=100, units=np.bytes_(b"\xb5m"))
    found = read("a.h5")
    assert_allclose(found.values, 1e4 * scene.cube)
    assert_allclose(found.bands.wavelengths, scene.wavelengths)


def test_prisma_is_scaled_or_refused_by_name(read, refusal, scene):
    stored = (65535 * (scene.cube + 0.1) / 0.9).round().astype("u2").transpose(0, 2, 1)
    with h5py.File("a.he5", "w") as file:
        file["HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/VNIR_Cube"] = stored
        file.attrs["List_Cw_Vnir"] = [0, *scene.wavelengths[1:]]
    assert "PRISMA" in refusal("a.he5")
    with h5py.File("a.he5", "a") as file:
        file.attrs.update(L2ScaleVnirMin=-0.1, L2ScaleVnirMax=0.8)
    found = read("a.he5")
    assert_allclose(found.values, scene.cube, atol=1e-5)
    assert np.flatnonzero(found.bad_bands).tolist() == [0]


def test_emits_layout_in_blocks(read, scene, monkeypatch):
    monkeypatch.setattr(spectra_module, "BLOCK_VALUES", 400)
    scene.cube[1, 2] = np.nan
    with h5py.File("emit.nc", "w") as file:
        file["reflectance"] = np.nan_to_num(scene.cube, nan=-9999)
        file["reflectance"].attrs["_FillValue"] = [-9999.0]
        file["sensor_band_parameters/wavelengths"] = scene.wavelengths
        file["sensor_band_parameters/wavelengths"].attrs["units"] = b"nm"
        file["sensor_band_parameters/fwhm"] = np.arange(12.0)
        file["sensor_band_parameters/good_wavelengths"] = 1.0 * (np.arange(12) != 3)
        file["location/glt_x"] = np.ones((50, 50))
    found = read("emit.nc")
    assert len(found.blocks) == 5
    assert_array_equal(found.values, scene.cube)
    assert found.bands[1:3] == (scene.wavelengths.tolist(), "nm")
    assert np.flatnonzero(found.bad_bands).tolist() == [3]


def test_other_layouts_need_options(read, refusal, scene):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("scan/raw", data=scene.cube.transpose(2, 0, 1), chunks=(12, 4, 4))
        file["scan/truth"] = scene.S
        file["scan/table"] = scene.X
    assert "scan/raw (12 x 9 x 14)" in refusal("a.h5")
    assert "--band-axis" in refusal("a.h5", "--variable", "raw")
    assert_array_equal(read("a.h5", variable="/scan/raw", band_axis="first").values, scene.cube)
    assert_array_equal(read("a.h5", variable="table").values, scene.X)
    with h5py.File("a.h5", "a") as file:
        file["scan/raw"].attrs["wavelength"] = scene.wavelengths
    assert_array_equal(read("a.h5", variable="raw").values, scene.cube)
    Path("a.h5").write_bytes(Path("a.h5").read_bytes()[:-500])
    assert "It is damaged" in refusal("a.h5")


def test_classic_netcdf_with_the_cf_conventions(read, scene):
    axes = {
        "time": [0],
        "wavelength": scene.wavelengths,
        "y": 90 - 2 * np.arange(9),
        "x": range(14),
    }
    with netcdf_file("a.nc", "w") as file:
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "d", (name,))[:] = values
        cube = file.createVariable("rho", "h", tuple(axes))
        cube[0] = (1e4 * scene.cube.transpose(2, 0, 1)).round() - 2000
        cube.scale_factor, cube.add_offset = 1e-4, 0.2
    found = read("a.nc")
    assert_allclose(found.values, scene.cube, 1e-6)
    assert found.bands.wavelengths == scene.wavelengths.tolist()
    assert found.georeference["transform"][:6] == (1, 0, -0.5, 0, -2, 91)


@pytest.mark.parametrize(
    "limits",
    [
        {"_FillValue": np.int16(-1), "missing_value": np.int16(32000)},
        {"valid_range": np.int16([0, 16000])},
        {"valid_min": np.int16(0), "valid_max": np.int16(16000), "valid_range": [0.0, 1.6]},
    ],
)
def test_every_mark_of_a_missing_value_and_a_scale_for_each_band(read, scene, limits):
    stored, gains = (1e4 * scene.cube).round().astype("i2"), np.arange(1, 13) / 1e4
    expected = stored * gains
    stored[0, :2, 3], expected[0, :2, 3] = (-1, 32000), np.nan
    with h5py.File("a.nc", "w") as file:
        file["rho"], file["wavelength"] = stored, scene.wavelengths
        file["rho"].attrs.update(scale_factor=gains, **limits)
    assert_allclose(read("a.nc").values, expected)


@pytest.mark.parametrize(("start", "are_wavelengths"), [(400, True), (2, False)])
def test_a_coordinate_named_band(read, scene, start, are_wavelengths):
    axes = {"y": range(9), "x": range(14), "band": list(range(start, start + 24, 2))}
    with netcdf_file("a.nc", "w") as file:
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "d", (name,))[:] = values
        file.createVariable("rho", "d", tuple(axes))[:] = scene.cube
    assert read("a.nc").bands.wavelengths == (axes["band"] if are_wavelengths else None)


def test_the_map_of_one_band_is_not_taken_for_a_table(read, refusal, scene):
    with h5py.File("a.nc", "w") as file:
        file.update({f"Rrs_{400 + m}": scene.X + m for m in range(3)})
    assert "If each is one band" in refusal("a.nc", "--variable", "Rrs_400")
    assert_array_equal(read("a.nc", variable="Rrs_400", spectra="rows").values, scene.X)
