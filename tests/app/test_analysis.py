"""Libraries, classes, ranges and maps, and what the report says of them."""

from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose, assert_array_equal

from cnae_lib.app import figures
from cnae_lib.app.known import read_known
from cnae_lib.io import spectra
from cnae_lib.io.bands import Bands, resampled
from cnae_lib.io.spectra import Hints

NAMES = ["leaf", "soil", "rock"]


def pure(nm):
    return np.array([0.2 + 0.1 * k + 0.15 * np.sin(nm / 130 + 2 * k) for k in range(3)])


def report():
    return BeautifulSoup(Path("out/report.html").read_text(encoding="utf-8"), "html.parser")


def cells(name):
    return [[cell.text for cell in row("td")] for row in report().find(id=name)("tr")[1:]]


@pytest.fixture
def cube(envi, scene):
    return envi(scene.cube, wavelength=scene.wavelengths, wavelength_units="nm")


def test_a_library_names_only_what_is_close(cube, cnae, unmix, image, scene):
    nm = np.arange(380, 1000, 5)
    library = pd.DataFrame([*(50 * pure(nm)[:2]), nm**2], ["leaf", "=soil", "ramp"], nm / 1e3)
    library.T.to_csv("lib.csv", index_label="Wavelength (µm)")
    printed = unmix(cube, "--library", "lib.csv").out
    found = image()
    for k, name in enumerate(["leaf", "=soil"]):
        assert_allclose(found.values[..., found.names.index(name)], scene.S[..., k], atol=0.01)
    assert sum(name.startswith("component") for name in found.names) == 1
    assert printed.count("is unnamed") == 1
    matches = pd.read_csv("out/matches.csv", index_col=["component", "library spectrum"])
    a, b = (x / np.linalg.norm(x) for x in scene.pure[:2])
    assert_allclose(matches.loc["leaf", "'=soil"].iloc[1], np.degrees(np.arccos(a @ b)), atol=0.5)
    assert cells("matches")[found.names.index("leaf")][1].startswith("leaf (0.")
    cnae("apply", "out/model.npz", cube, "-o", "new")
    assert image("new/abundances.tif").names == found.names


@pytest.mark.parametrize(("second", "named"), [("moss", False), ("plant", True)])
def test_a_near_tie_between_materials_gives_no_name(cube, unmix, image, scene, second, named):
    wiggle = 1 + np.outer([0.072, -0.075], np.resize([1, -1], 12))
    library = pd.DataFrame(scene.pure[0] * wiggle, ["leaf", "moss"], scene.wavelengths)
    library.assign(Class=["plant", second]).to_csv("lib.csv")
    printed = unmix(cube, "--library", "lib.csv").out
    assert ("near tie among leaf (4." in printed) != named
    assert ("leaf" in image().names) == named


def test_spectra_that_share_a_class_are_one_component(cube, unmix, image, scene):
    varied = np.vstack([1.02 * scene.pure, 0.98 * scene.pure])
    frame = pd.DataFrame(varied, [f"s{n}" for n in range(6)], scene.wavelengths)
    frame.assign(Class=NAMES * 2).to_csv("pure.csv", index_label="name")
    unmix(cube, "--endmembers", "pure.csv")
    assert image().names == tuple(NAMES)
    assert_allclose(image().values, scene.S, atol=0.02)


@pytest.mark.parametrize("layout", ["folder", "pairs"])
def test_each_endmember_is_interpolated_from_its_own_grid(scene, layout):
    grids = [np.arange(390, 990, step) for step in (2, 3, 5)]
    columns = [
        pd.DataFrame({"cm-1": 1e7 / nm, name: pure(nm)[k]})
        for k, (name, nm) in enumerate(zip(NAMES, grids, strict=True))
    ]
    pd.concat(columns, axis=1).to_csv("pairs", index=False)
    Path("folder").mkdir()
    for k, column in enumerate(columns):
        column.to_csv(f"folder/{k}.csv", index=False)
    known = read_known(Path(layout), Bands(12, scene.wavelengths.tolist(), "nm"), Hints())
    assert_allclose(known.values, scene.pure, atol=1e-4)


def test_wide_steps_are_bridged_and_gaps_are_not():
    x = [1, 2, 3, 13, 23, 33, 133, 143, 153]
    found = resampled(np.array([x], float), Bands(9, x), Bands(6, [0, 1.5, 8, 50, 133, 160]))
    assert_array_equal(found[0], [np.nan, 1.5, 8, np.nan, 133, np.nan])


def test_ranges_add_up_and_belong_to_the_model(cube, cnae, unmix, refusal, scene):
    unmix(cube, "--range", 400, 560, "--range", 800, 910)
    cnae("apply", "out/model.npz", cube, "-o", "new")
    for folder in ("out", "new"):
        kept = pd.read_csv(f"{folder}/endmembers.csv").iloc[:, 0]
        assert_array_equal(kept, scene.wavelengths[[0, 1, 2, 3, 8, 9, 10]])
    assert "each --range" in refusal(cube, "--range", 400, 900, "--range", 1, 2)


def test_a_model_of_reflectance_asks_for_the_white_scan(cube, cnae, envi, unmix):
    white = envi(np.full((1, 14, 12), 2.0), "w.img", "w.hdr")
    unmix(cube, "--white", white)
    assert "give its own --white" in cnae("apply", "out/model.npz", cube, "-o", "a").err
    assert cnae("apply", "out/model.npz", cube, "--white", white, "-o", "b").err == ""


def test_a_table_with_a_grid_gives_maps_too(geotiff, unmix, image, scene):
    places = pd.MultiIndex.from_product([range(9), range(14)], names=["y", "x"])
    pd.DataFrame(scene.X, places, scene.wavelengths).iloc[np.r_[0, 125:0:-1]].to_csv("t.csv")
    pd.DataFrame(scene.pure, NAMES, scene.wavelengths).to_csv("pure.csv")
    keep = np.arange(126).reshape(9, 14, 1) != 17
    unmix("t.csv", "--endmembers", "pure.csv", "--mask", geotiff(keep.astype("u1")))
    assert_allclose(image().values, np.where(keep, scene.S, np.nan), atol=1e-3)
    assert_allclose(pd.read_csv("out/abundances.csv").iloc[1, 1:], scene.S[-1, -1], atol=1e-3)
    assert [title.text for title in report()("h3")] == ["The scene", *NAMES, "Residuals"]


def test_the_report_points_to_the_purest_and_the_worst_pixels(envi, unmix, scene, monkeypatch):
    monkeypatch.setattr(spectra, "BLOCK_VALUES", 100)
    scene.cube[7, 11, ::2] += 0.01
    pd.DataFrame(scene.pure, NAMES, scene.wavelengths).to_csv("pure.csv")
    unmix(envi(scene.cube, wavelength=scene.wavelengths), "--endmembers", "pure.csv")
    assert [row[3] for row in cells("components")] == [f"row 4, column {c}" for c in (4, 5, 6)]
    assert cells("worst")[0][1] == "row 7, column 11"
    page = report()
    assert page.find(class_="mark", string="1")["style"] == "left: 32.14%; top: 50.0%"
    assert {a["href"] for a in page.select("#files a")} == {p.name for p in Path("out").iterdir()}
    assert "Red is 652.5, green 551.5 and blue 450.5" in page.text
    assert "fitted response" not in page.text


def test_neighbours_among_the_worst_share_a_ring(envi, unmix, scene):
    cube = np.tile(scene.cube, (4, 3, 1))
    cube[[10, 10, 11, 11, 30], [20, 21, 20, 21, 5], ::2] += np.c_[[0.05, 0.04, 0.03, 0.02, 0.01]]
    pd.DataFrame(scene.pure, NAMES, scene.wavelengths).to_csv("pure.csv")
    unmix(envi(cube, wavelength=scene.wavelengths), "--endmembers", "pure.csv")
    assert [mark.text for mark in report()(class_="map")[-1](class_="mark")] == ["5", "1"]


def test_one_bad_sample_in_thousands_shows_in_the_histogram():
    figure = figures.residuals(np.append(np.geomspace(2, 4, 10_000), 40), 3.0)
    figure.draw_without_rendering()
    (ax,) = figure.axes
    assert (ax.transData + ax.transAxes.inverted()).transform((40, 1))[1] > 0.05
    assert {"3", "10", "30"} <= {label.get_text() for label in ax.get_xticklabels()}


@pytest.mark.pictures
@pytest.mark.parametrize("flag", ["--normalize", "--no-normalize"])
def test_rescaled_endmembers_are_called_so(cube, unmix, flag):
    unmix(cube, flag)
    chart = report().select_one("img[alt^='The endmembers']")
    drawing = b64decode(chart["src"].partition(",")[2]).decode()
    rescaled = flag == "--normalize"
    assert ("rescaled" in drawing, "rescaled" in chart["alt"]) == (rescaled, rescaled)
    assert ("input's units" in drawing) != rescaled


def test_pixels_that_are_as_pure_are_counted(envi, unmix, scene, monkeypatch):
    monkeypatch.setattr(spectra, "BLOCK_VALUES", 100)
    scene.cube[[0, 0, 8], [0, 1, 13]] = 1.1 * scene.pure[0] - 0.1 * scene.pure.mean(axis=0)
    pd.DataFrame(scene.pure, NAMES, scene.wavelengths).to_csv("pure.csv")
    unmix(envi(scene.cube, wavelength=scene.wavelengths), "--endmembers", "pure.csv")
    assert cells("components")[0][3] == "row 4, column 4, and 3 more"


def test_a_scene_that_looks_grey_is_shown_in_false_colours(envi, unmix, scene):
    scene.cube[..., :6] = scene.cube[..., :1]
    unmix(envi(scene.cube, wavelength=scene.wavelengths))
    assert "Red is 905, green 703 and blue 501" in report().text


def test_the_report_names_and_numbers_samples_alike(unmix, scene):
    scene.X[40, ::2] += 0.01
    pd.DataFrame(scene.X, [f"s{n}" for n in range(126)], scene.wavelengths).to_csv("t.csv")
    unmix("t.csv")
    rows = cells("samples")
    assert cells("worst")[0][1:3] == ["s40 (no. 41)", rows[40][-1]]
    assert rows[40][:2] == ["41", "s40"]
    assert len({len(row[-1]) for row in rows}) == 1
