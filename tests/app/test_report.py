"""Open reports in Chromium."""

from pathlib import Path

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
        if source == "table.csv":
            page.click("summary")
        widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
        assert len(widths) >= 5
        assert all(widths)
        assert [url for url in requested if not url.startswith("data:")] == [address]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#verdict").bounding_box()["y"] < 200
        assert all(name in page.inner_text("body") for name in NAMES)
