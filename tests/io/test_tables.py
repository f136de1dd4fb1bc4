import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cnae_lib import read_spectra
from cnae_lib.io.readers.text import read_lines, rows_of

NAMES = ["soil a", "leaf, dry", "007", "1_2", *(f"s{n}" for n in range(11))]


def as_text(rows, delimiter=",", mark=".", **dialect):
    text = io.StringIO()
    cells = [[c if isinstance(c, str) else str(c).replace(".", mark) for c in row] for row in rows]
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **dialect).writerows(cells)
    return text.getvalue()


@pytest.fixture
def X(scene):
    return scene.X[:15] - 0.2501


@pytest.fixture(params=["rows", "columns"])
def rows(request, scene, X):
    table = [["name", *scene.wavelengths], *([name, *x] for name, x in zip(NAMES, X, strict=True))]
    if request.param == "columns":
        table = [list(row) for row in zip(*table, strict=True)]
        table[0][0] = "Wavelength (nm)"
    return table


@pytest.fixture
def table(read):
    def run(text, encoding="utf-8", **hints):
        Path("t.csv").write_bytes(text.encode(encoding))
        return read("t.csv", **hints)

    return run


@pytest.fixture
def check(table, scene, X):
    def run(text, encoding="utf-8", names=NAMES):
        found = table(text, encoding)
        assert_array_equal(found.values, X)
        assert found.bands.wavelengths == scene.wavelengths.tolist()
        assert found.sample_names == names

    return run


RESAVINGS = {
    "clean": lambda text, d: text,
    "windows": lambda text, d: text.replace("\n", "\r\n"),
    "old mac": lambda text, d: text.replace("\n", "\r"),
    "titles": lambda text, d: f"Run 4, 2024-03-01\nAverages{d}10\n\n{text}",
    "padded titles": lambda text, d: f"My data{d * 12}\nAverages{d}10{d * 11}\n{d * 12}\n{text}",
    "separator line": lambda text, d: f"sep={d}\n{text}",
    "comment sign": lambda text, d: f"# Exported today\n# {text}",
    "blank rows": lambda text, d: text.replace("\n", f"\n\n  \n{d * 3}\n"),
    "footer": lambda text, d: f"{text}>>>>>End<<<<<\n\nRows{d}15\n",
    "trailing separators": lambda text, d: text.replace("\n", f"{d}\n"),
    "long footer": lambda text, d: text + "\n" + "Collection time: 1/2/2020 10:11\n" * 60,
    "heading inside": lambda text, d: "\n".join([*(r := text.split("\n"))[:5], "Next", *r[5:]]),
    "commented row": lambda text, d: "\n".join([*(r := text.split("\n"))[:5], f"# {r[7]}", *r[5:]]),
    "header again": lambda text, d: "\n".join((r := text.split("\n"))[:5] + r[:1] + r[5:]),
}


@pytest.mark.parametrize("change", RESAVINGS)
@pytest.mark.parametrize("style", [",.", ";,", ";.", "\t,", " .", " ,", "|.", ",,"])
def test_resavings_give_the_clean_result(check, rows, style, change):
    check(RESAVINGS[change](as_text(rows, *style), style[0]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(check, rows, encoding):
    text = as_text(rows, ";", ",", quoting=csv.QUOTE_ALL).replace("soil a", "Grüner Löß")
    check(f"Messung für Böden\n{text}", encoding, ["Grüner Löß", *NAMES[1:]])


def test_the_line_says_how_it_was_read(unmix, rows):
    Path("t.csv").write_text("Title\n" + as_text(rows, ";", ","), encoding="utf-8-sig")
    side = "rows" if rows[0][0] == "name" else "columns"
    line = unmix("t.csv").out.splitlines()[0]
    assert f"semicolons and decimal commas, spectra in {side}: 15 samples of 12 bands" in line
    assert "skipped 1 line" in line


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "#NV", "Err:502", "inf", "-"])
@pytest.mark.parametrize("place", [1, 3, -1])
def test_a_missing_cell_is_missing_in_its_own_place(table, rows, X, cell, place):
    rows[place][place] = cell
    X[place - (place > 0), place - (place > 0)] = np.nan
    assert_array_equal(table(as_text(rows)).values, X)


@pytest.mark.parametrize("place", [0, 4, -1])
def test_an_empty_sample_keeps_its_row(table, scene, X, place):
    X[place] = np.nan
    frame = pd.DataFrame(X, NAMES, scene.wavelengths)
    for text in (frame.to_csv(), frame.T.to_csv()):
        assert_array_equal(table(text).values, X)


@pytest.mark.parametrize("line", [2, 5])
def test_a_word_among_the_numbers_is_refused_with_its_line(refusal, rows, line):
    rows[line - 1][2] = "ca. 0.2"
    Path("t.csv").write_text(as_text(rows))
    assert f"t.csv: Line {line} has 'ca. 0.2'" in refusal("t.csv")


@pytest.mark.parametrize("place", [0, 7, 14])
def test_a_sample_that_overflowed_in_every_band_is_refused_wherever_it_is(refusal, scene, X, place):
    frame = pd.DataFrame(X, [f"well {n}" for n in range(15)], scene.wavelengths, object)
    frame.iloc[place] = "OVRFLW"
    frame.to_csv("t.csv")
    assert f"Line {place + 2} has 'OVRFLW'" in refusal("t.csv")


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("ditto", ['"', '""""'], ids=["typed", "as a spreadsheet saves it"])
def test_a_ditto_mark_repeats_the_class_above_it(table, scene, X, delimiter, ditto):
    classes = [name for name in ("clay", "sand", "silt") for _ in range(5)]
    rows = [[f"s{n}", ditto if n % 5 else classes[n], *x] for n, x in enumerate(X)]
    lines = [["name", "class", *scene.wavelengths], *rows]
    found = table("\n".join(delimiter.join(map(str, line)) for line in lines))
    assert_array_equal(found.values, X)
    assert found.classes == classes


def test_a_row_with_a_cell_too_many_is_refused(refusal, rows):
    rows[3].insert(1, 0.5)
    Path("t.csv").write_text(as_text(rows))
    assert f"Line 4 has {len(rows[3])} cells" in refusal("t.csv")


def test_what_pandas_and_r_write(check, table, scene, X):
    frame = pd.DataFrame(X, NAMES, scene.wavelengths)
    numbers = [str(n) for n in range(15)]
    check(frame.to_csv(index=False), names=None)
    check(frame.reset_index(drop=True).to_csv(), names=numbers)
    check(frame.rename_axis("sample").reset_index().to_csv())
    check(frame.T.rename_axis("wl").reset_index().to_csv())
    check(frame.T.to_csv(header=False), names=None)
    check(frame.T.set_axis(numbers, axis=1).rename_axis("nm").to_csv(), names=numbers)
    check(frame.to_csv(sep=" ", index_label=False))
    check(frame.add_prefix("X").to_csv())
    check(frame.add_suffix(" nm").to_csv())
    for text in (pd.DataFrame(scene.X).to_csv(), pd.DataFrame(scene.X).to_csv(index=False)):
        assert_array_equal(table(text).values, scene.X)


def test_other_columns_are_left_out_and_named(check, table, scene, X):
    frame = pd.DataFrame(X, pd.Index(NAMES, name="id"), scene.wavelengths)
    frame.insert(0, "depth", np.arange(15.0) * 3)
    frame["site"] = "north"
    check(frame.to_csv())
    assert table(frame.to_csv()).notes == ["left out site"]
    assert "Left out the numbers in depth," in table(frame.to_csv()).warnings[0]


def test_units_and_totals_are_not_data(check, scene, X):
    frame = pd.DataFrame(X, NAMES, scene.wavelengths)
    for label in ("Total", "Summe"):
        check(pd.concat([frame, frame.sum().to_frame(label).T]).to_csv())
    head, body = frame.T.to_csv(index_label="wavelength").split("\n", 1)
    check(f"{head}\nnm{',%' * 15}\n{body}")


@pytest.mark.parametrize("first", ["", "-", "unit"])
@pytest.mark.parametrize("dash", ["-", "---", "[-]", "\N{EN DASH}"])
def test_a_row_of_dashes_for_units_is_not_data(check, rows, first, dash):
    check(as_text([rows[0], [first, *[dash] * (len(rows[0]) - 1)], *rows[1:]]))


def test_micrometres_among_values_of_their_own_size(table, X):
    wavelengths = np.linspace(0.02, 0.13, 12).round(2)
    found = table(pd.DataFrame(X, NAMES, wavelengths).to_csv(index_label="Probe"))
    assert found.bands.wavelengths == wavelengths.tolist()


def test_named_bands(table, scene):
    for names in (["B2", "B3", "B4", "B8"], ["blue", "green", "red", "nir"]):
        frame = pd.DataFrame(scene.X[:, :4], columns=names)
        for text in (frame.to_csv(index=False), frame.to_csv(index_label="id")):
            found = table(text)
            assert_array_equal(found.values, scene.X[:, :4])
            assert found.bands.names == names


def test_a_bare_matrix_is_read_only_if_its_shape_tells(table, refusal, scene):
    for stored in (scene.X, scene.X.T):
        assert_array_equal(table(as_text(stored)).values, scene.X)
    assert_array_equal(table(as_text(scene.X[:15].T), spectra="columns").values, scene.X[:15])
    assert "12 spectra in rows or 15 in columns. Give --spectra" in refusal("t.csv")


def test_numbers_along_both_edges_need_the_option(table, refusal, scene, X):
    text = pd.DataFrame(X, 30 * np.arange(15), scene.wavelengths).to_csv()
    assert_array_equal(table(text, spectra="rows").values, X)
    assert "--spectra" in refusal("t.csv")


def test_the_expected_number_of_bands_settles_numbers_along_both_edges(table, scene, X):
    frame = pd.DataFrame(X, 30 * np.arange(15), scene.wavelengths)
    for text in (frame.to_csv(), frame.T.to_csv()):
        assert_array_equal(table(text, n_bands=12).values, X)


@pytest.mark.parametrize("marks", [",.", ".,", "\N{NO-BREAK SPACE},", "'."])
def test_separators_of_thousands(table, scene, X, marks):
    swap = str.maketrans(",.", marks)
    rows = [["name", *map(str, scene.wavelengths)]]
    rows += [
        [name, *(f"{2e4 * v:,.1f}".translate(swap) for v in x)]
        for name, x in zip(NAMES, X, strict=True)
    ]
    found = table(as_text(rows, ";"))
    assert_allclose(found.values, 2e4 * X)
    assert found.bands.wavelengths == scene.wavelengths.tolist()


def test_a_mark_that_could_be_either_needs_the_option(table, refusal):
    text = "name;400;500;600\na;987;1.234;2.500\nb;1.100;875;1.020\n"
    assert table(text, decimal="comma").values.tolist() == [[987, 1234, 2500], [1100, 875, 1020]]
    assert table(text, decimal="point").values[0].tolist() == [987, 1.234, 2.5]
    assert "--decimal point or --decimal comma" in refusal("t.csv")
    assert table("name;400;500\na;1,234;2,500\nb;1,100;1,020\n").values[0].tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", b"name,a,b\n", "no table of numbers"),
        ("t.csv", b"name,400,500\n", "complete sample"),
        ("t.txt", bytes(range(256)) * 9, "no table of numbers"),
        ("t.xlsx", b"PK", "not a workbook"),
        ("t.zip", b"PK", "Unpack it"),
        ("leaf.007", b"as7" + bytes(500), "an ASD file, which is binary and is not read. Export"),
        ("leaf.0", b"\n\n\xfe\xfe" + bytes(500), "Bruker OPUS"),
        ("leaf.SPC", b"\0K" + bytes(500), "an SPC file"),
        ("leaf.spa", b"Spectral Data File" + bytes(500), "OMNIC SPA"),
        ("leaf.wdf", b"WDF1" + bytes(500), "Renishaw WDF"),
    ],
)
def test_files_with_no_table(refusal, name, content, message):
    Path(name).write_bytes(content)
    assert message in refusal(name)


def test_wavelengths_may_follow_the_spectra(table, scene, X):
    found = table(
        pd.DataFrame(X.T).add_prefix("s").assign(nm=scene.wavelengths).to_csv(index=False)
    )
    assert_array_equal(found.values, X)
    assert found.bands.wavelengths == scene.wavelengths.tolist()


@pytest.mark.parametrize("name", ["año", "0 °C 5 µl", "forêt", "Ångström", "cœur à 5 €"])
def test_names_in_the_plain_csv_of_excel(check, scene, X, name):
    names = [f"{name} {n}" for n in range(15)]
    check(pd.DataFrame(X, names, scene.wavelengths).to_csv(), "cp1252", names)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("windows-1251", "почва"),
        ("cp1250", "Łódź"),
        ("gbk", "土壤"),
        ("shift_jis", "土の粉"),
        ("koi8-u", "ґрунт"),
        ("cp874", "ดิน"),
        ("mac-roman", "forêt"),
    ],
)
def test_another_code_page_needs_the_option(table, scene, X, encoding, name):
    text = pd.DataFrame(X, [name] * 15, scene.wavelengths).to_csv()
    found = table(text, encoding)
    assert_array_equal(found.values, X)
    assert "--encoding" in found.warnings[0]
    for written in (encoding, "utf-8", "utf-8-sig", "utf-16"):
        Path("t.csv").write_text(text, written)
        assert read_spectra("t.csv", encoding=encoding).names.tolist() == [name] * 15


def test_utf8_is_read_whatever_code_page_it_mentions(tmp_path):
    lines = ["encoding: cp1252 é,1,2\n", "x,0.5,0.25\n"]
    (path := tmp_path / "t.csv").write_text("".join(lines), "utf-8")
    assert read_lines(path, None) == (lines, "")


def test_an_encoding_that_does_not_fit_is_refused(refusal, cnae):
    Path("t.csv").write_text("name,400,500\nпыль,1,2\n", "cp1251")
    assert "neither Unicode nor utf-8" in refusal("t.csv", "--encoding", "utf8")
    assert "not rus" in cnae("unmix", "t.csv", "-o", "out", "--encoding", "rus", status=2).err
    with pytest.raises(ValueError, match="rus"):
        read_spectra("t.csv", encoding="rus")


def test_values_formatted_as_percentages(table, scene, X):
    frame = pd.DataFrame(X, NAMES, scene.wavelengths).map("{:.2%}".format)
    assert_allclose(table(frame.to_csv()).values, 100 * X)
    names = [f"{5 * n}%" for n in range(15)]
    assert table(pd.DataFrame(X, names, scene.wavelengths).to_csv()).sample_names == names


@pytest.mark.parametrize("space", [" ", "\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}"])
def test_french_thousands_in_every_cell(table, scene, space):
    values = 2e4 * scene.X[:15]
    cells = pd.DataFrame(values, NAMES, range(400, 1000, 50)).map("{:,.1f}".format)
    text = cells.map(lambda cell: cell.replace(",", space).replace(".", ",")).to_csv(sep=";")
    assert_allclose(table(text).values, values)


@pytest.mark.parametrize("line", [2, 16])
def test_a_row_of_mostly_words_is_no_title_or_footer(refusal, scene, X, line):
    frame = pd.DataFrame(X, NAMES, scene.wavelengths).astype(object)
    frame.iloc[line - 2, :8] = "OVRFLW"
    frame.to_csv("t.csv")
    assert f"Line {line} has 'OVRFLW'" in refusal("t.csv")


def test_spaces_that_could_shift_the_columns_are_refused(check, refusal, scene, X):
    frame = pd.DataFrame(X, [f"soil {n}" for n in range(15)], scene.wavelengths)
    Path("t.txt").write_text(frame.to_string())
    assert "If names hold spaces" in refusal("t.txt")
    names = [f"soil_{n}" for n in range(15)]
    check(frame.set_axis(names).rename_axis("sample").to_string(float_format=str), names=names)


@pytest.mark.parametrize("dark", [0, 7, -1])
def test_thousands_beside_any_one_dark_sample_need_the_option(table, refusal, dark):
    counts = np.random.default_rng(0).integers(1000, 9000, (200, 4))
    counts[dark] //= 10
    text = pd.DataFrame(counts, columns=["B1", "B2", "B3", "B4"]).map("{:,}".format).to_csv()
    assert_array_equal(table(text, decimal="point").values, counts)
    assert "--decimal point or --decimal comma" in refusal("t.csv")


@pytest.mark.parametrize("place", [0, -1])
@pytest.mark.parametrize("end", ["\n", "\r\r\n"])
def test_a_first_or_last_band_that_most_samples_lack(table, scene, X, place, end):
    X[2:, place] = np.nan
    text = pd.DataFrame(X.T, scene.wavelengths, NAMES).to_csv(index_label="nm", lineterminator=end)
    found = table(text)
    assert_array_equal(found.values, X)
    assert found.sample_names == NAMES


def test_names_that_end_in_a_number_before_one_value():
    rows = rows_of(["sample,CO\n", "std 1,20\n", "std 2,350\n"])
    assert [rows[1], rows[2]] == [["std 1", "20"], ["std 2", "350"]]
