from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

NAMES = [f"mix {n:02}.asd" for n in range(10)]
INSTRUMENT = (
    "Data File\r\nSpectra Averaged: 15\r\nTime (usec):\t70000\r\n>>>Begin<<<\r\n{}>>>End<<<\r\n"
)


@pytest.fixture
def export(scene):
    """Write ten spectra, each as the text that `layout` makes of a two-column frame."""

    def write(layout=lambda frame: frame.to_csv()):
        Path("runs").mkdir(exist_ok=True)
        for name, x in zip(NAMES, scene.X, strict=False):
            frame = pd.DataFrame({"value": x}, pd.Index(scene.wavelengths, name="nm"))
            Path(f"runs/{name}.txt").write_bytes(layout(frame).encode())
        return "runs"

    return write


@pytest.mark.parametrize(
    "layout",
    [
        lambda frame: frame.to_csv(header=False),
        lambda frame: frame.to_csv(sep=";", decimal=","),
        lambda frame: frame.to_csv(sep=" ", decimal=",", header=False),
        lambda frame: frame.to_string(),
        lambda frame: frame.reset_index().to_csv(),
        lambda frame: frame.T.to_csv(index=False),
        lambda frame: INSTRUMENT.format(frame.to_csv(sep="\t", decimal=",", header=False)),
    ],
)
def test_one_table_with_samples_named_after_the_files(export, read, scene, layout):
    found = read(export(layout))
    assert_array_equal(found.values, scene.X[:10])
    assert found.sample_names == NAMES
    assert found.bands.wavelengths == scene.wavelengths.tolist()


def test_most_files_decide_which_way_the_wavelengths_run(export, read, scene):
    odd = Path(export()) / "mix 00.asd.txt"
    rising = odd.read_text()
    export(lambda frame: frame[::-1].to_csv())
    odd.write_text(rising)
    found = read("runs")
    assert_array_equal(found.values, scene.X[:10, ::-1])
    assert found.bands.wavelengths == scene.wavelengths[::-1].tolist()


def test_spectra_in_an_inner_folder_are_not_passed_over_in_silence(export, read, refusal):
    Path(export(), "day 2").mkdir()
    Path("runs/mix 00.asd.txt").rename("runs/day 2/a.txt")
    (warning,) = read("runs").warnings
    assert "not read: day 2" in warning
    assert "Give one of its folders: runs" in refusal(".")


def test_other_files_are_skipped_and_named(export, read, scene):
    folder = Path(export())
    (folder / "README.txt").write_text("On 2024-03-02 by us\nTime 100 ms\nAverages 10\nBoxcar 5\n")
    (folder / "failed.txt").touch()
    (folder / "._mix 00.asd.txt").write_bytes(b"\0\5\26\7")
    (folder / "Thumbs.db").write_bytes(b"\0")
    (folder / "old").mkdir()
    found = read(folder)
    assert_array_equal(found.values, scene.X[:10])
    assert found.warnings == ["Skipped 2 files with no spectrum: README.txt, failed.txt."]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("400.0,", "390.0,"), "band 1 is at 390 against 400"),
        (lambda text: text.rsplit("\n", 3)[0], "10 bands against 12"),
        (lambda text: text.replace("501.0,", "501.0,x"), "Line 4 has 'x0."),
    ],
)
def test_the_odd_file_is_named(export, refusal, change, message):
    path = Path(export()) / "mix 00.asd.txt"
    path.write_text(change(path.read_text()))
    line = refusal("runs")
    assert line.startswith(f"cnae: {path}: ")
    assert message in line


def test_more_columns_need_the_option(export, read, refusal, scene):
    export(lambda frame: frame.assign(dark=np.arange(12)).to_csv())
    assert "--column N" in refusal("runs")
    assert "Give a lower --column" in refusal("runs", "--column", 4)
    assert_array_equal(read("runs", column=2).values, scene.X[:10])


def test_a_table_of_named_samples_in_a_folder_is_not_called_a_matrix(export, refusal, scene):
    table = pd.DataFrame(scene.X[:5], [*"abcde"], scene.wavelengths)
    export(lambda _: table.to_csv(index_label="sample"))
    assert "It holds several spectra" in refusal("runs")


@pytest.mark.parametrize("corner", ["", "0", "Em/Ex"])
def test_excitation_emission_matrices_are_called_that(export, read, refusal, scene, corner):
    export(
        lambda frame: (
            frame @ pd.DataFrame([[1, 2, 8, 4, 2, 1]], ["value"], range(250, 310, 10))
        ).to_csv(index_label=corner)
    )
    assert "excitation-emission matrix" in refusal("runs")
    assert_array_equal(read("runs", column=3).values, 2 * scene.X[:10])


@pytest.mark.parametrize(
    "title", ["[Spectrum]\nTitle = mix {0}\nSize = 12\n\n", "mix {0}\tcounts\n", ""]
)
@pytest.mark.parametrize("shift", [0, 0.3])
def test_blocks_of_spectra_are_never_joined(read, title, shift):
    nm = np.arange(400, 700, 5)
    X = np.sin(nm / np.c_[[40, 50, 60]]).round(3)
    blocks = (pd.Series(x, nm + n * shift).to_csv(sep="\t", header=False) for n, x in enumerate(X))
    Path("runs").mkdir()
    Path("runs/a.txt").write_text(
        "".join(title.format(n) + block for n, block in enumerate(blocks))
    )
    with pytest.raises(ValueError, match="3 spectra in blocks"):
        read("runs")
    if title or shift:
        with pytest.raises(ValueError, match="3 spectra in blocks"):
            read("runs/a.txt")
    else:
        assert_array_equal(read("runs/a.txt").values, X)


def test_folders_with_no_spectra(envi, refusal, scene):
    Path("runs").mkdir()
    assert "No file in it" in refusal("runs")
    envi(scene.cube, "runs/a.img", "runs/a.hdr")
    assert "It holds images: a.hdr" in refusal("runs")


def test_a_file_that_lost_its_values_is_not_taken_for_a_spectrum(export, refusal, scene):
    path = Path(export()) / "mix 03.asd.txt"
    path.write_text("".join(f"{wavelength},\n" for wavelength in scene.wavelengths))
    assert "one column alone in mix 03.asd.txt" in refusal("runs")


def test_wavelengths_in_a_file_of_their_own(read, scene):
    Path("usgs").mkdir()
    files = {"Wavelengths microns": scene.wavelengths / 1e3, "Bandpass FWHM": np.full(12, 0.01)}
    for n, (title, values) in enumerate((files | {"leaf": scene.X[0], "soil": scene.X[1]}).items()):
        np.savetxt(f"usgs/{n}.txt", values, header=f" splib Record={n}: {title}", comments="")
    found = read("usgs")
    assert_array_equal(found.values, scene.X[:2])
    assert found.bands.in_unit("nm").wavelengths == scene.wavelengths.tolist()


def test_a_folder_of_binary_spectra_says_what_to_export(refusal):
    Path("runs").mkdir()
    Path("runs/a.asd").write_bytes(b"as7" + bytes(500))
    assert "a.asd: It is an ASD file" in refusal("runs")


def test_notes_with_numbers_above_and_below_and_a_unit_among_them(export, read, scene):
    notes = "X Units: Wavelength (micrometers)\nFrom 0.4 to 0.96 in steps\n\n{}\nAngles: i 30 e 0\n"
    found = read(export(lambda frame: notes.format(frame.to_csv(sep=" ", header=False))))
    assert_array_equal(found.values, scene.X[:10])
    assert found.bands.unit == "µm"
