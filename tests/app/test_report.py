"""Open reports in Chromium."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.site
NAMES = ["<b>soil</b> & $x^2$", "<img src=x onerror=alert(1)>", "草地" + "_long" * 30]


@pytest.mark.parametrize("width", [390, 1200])
@pytest.mark.parametrize("source", ["cube.img", "table.csv"])
def test_a_report_stands_alone_and_fits_the_screen(browser, unmix, envi, scene, source, width):
    envi(scene.cube, wavelength=scene.wavelengths)
    pd.DataFrame(scene.X, NAMES * 42, scene.wavelengths).to_csv("table.csv")
    pd.DataFrame(scene.pure, NAMES, scene.wavelengths).to_csv("pure.csv")
    unmix(source, "--endmembers", "pure.csv")
    address, requested = Path("out/report.html").resolve().as_uri(), []
    with browser.new_page(viewport={"width": width, "height": 800}, offline=True) as page:
        page.on("request", lambda request: requested.append(request.url))
        page.goto(address)
        widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
        assert len(widths) >= 4
        assert all(widths)
        assert [url for url in requested if not url.startswith("data:")] == [address]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#verdict").bounding_box()["y"] < 200
        assert all(name in page.inner_text("body") for name in NAMES)


def test_a_long_name_stays_beside_its_shares_on_a_phone(browser, unmix, cnae, scene):
    names = [f"2024_03_batch_seven_powder_{n:05}.asd.rts" for n in range(126)]
    pd.DataFrame(scene.X, names, scene.wavelengths).to_csv("table.csv")
    truth = pd.DataFrame(scene.S.reshape(-1, 3), names, ["clay", "sulfate", "basalt"])
    truth[:8].to_csv("known.csv")
    truth.to_csv("truth.csv")
    unmix("table.csv", "--fractions", "known.csv")
    cnae("apply", "out/model.npz", "table.csv", "--fractions", "truth.csv", "-o", "new")
    with browser.new_page(viewport={"width": 390, "height": 800}, offline=True) as page:
        page.goto(Path("new/report.html").resolve().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        name, last = (page.locator(f"#samples td:nth-child({n})").first for n in (2, 5))
        assert last.evaluate("e => e.getBoundingClientRect().right") <= 390
        page.eval_on_selector(".wide:has(#samples)", "e => e.scrollLeft = 1000")
        assert name.bounding_box()["x"] >= 15


def test_the_table_sorts_keeps_its_header_and_prints_whole(browser, unmix, scene):
    scene.X[40, ::2] += 0.002
    scene.X[7] = np.nan
    pd.DataFrame(scene.X, [f"s{n}" for n in range(126)], scene.wavelengths).to_csv("table.csv")
    unmix("table.csv", "--vertices", "min_volume")
    with browser.new_page(viewport={"width": 420, "height": 600}, offline=True) as page:
        page.goto(Path("out/report.html").resolve().as_uri())
        names, last = (page.locator(f"#samples td:{c}") for c in ("nth-child(2)", "last-child"))
        page.click("#samples th:last-child button")
        assert names.all_inner_texts()[::125] == ["s40", "s7"]
        residuals = [float(text) for text in last.all_inner_texts()[:-1]]
        assert residuals == sorted(residuals, reverse=True)
        page.click("#samples th:nth-child(2) button")
        assert names.all_inner_texts() == [f"s{n}" for n in range(126)]
        names.last.scroll_into_view_if_needed()
        box, heading = (page.locator(s).first for s in (".wide:has(#samples)", "#samples th"))
        assert box.evaluate("e => e.scrollTop") > 1000
        assert heading.bounding_box()["y"] == pytest.approx(box.bounding_box()["y"], abs=1)
        heading.click()
        assert box.evaluate("e => e.scrollTop") == 0
        page.emulate_media(media="print")
        assert (
            page.eval_on_selector(".wide:has(#samples)", "e => e.scrollHeight - e.clientHeight") < 2
        )
        lines = page.eval_on_selector_all("pre span", "all => all.map(e => e.offsetHeight)")
        assert len(set(lines)) == 1
