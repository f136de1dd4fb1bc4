"""The slides, the students' copies and the assignments, as the built site hands them out."""

import re
from pathlib import Path

import pytest
import yaml
from bs4 import BeautifulSoup
from playwright.sync_api import expect
from sphinx.errors import ExtensionError

from cnae_book.site.slides import part_of

pytestmark = pytest.mark.site

ROOT = Path(__file__).parents[2]
SITE = (ROOT / "_build" / "html").as_uri()


def test_the_slides_turn_from_disk_and_each_fits_the_screen(browser):
    outline = yaml.safe_load((ROOT / "book" / "slides.yml").read_text(encoding="utf-8"))
    with browser.new_page(viewport={"width": 1280, "height": 720}, offline=True) as page:
        page.goto(f"{SITE}/slides/index.html")
        page.evaluate("MathJax.startup.promise")
        for slide in outline:
            page.keyboard.press("ArrowRight")
            shown = page.locator("section.present")
            expect(shown.locator("h2")).to_have_text(slide["title"])
            box = shown.bounding_box()
            assert 0 <= box["y"] < box["y"] + box["height"] <= 720, slide["title"]
            wanted = [name.split("-")[0] for name in slide.get("show", [])]
            assert shown.locator("figure img").count() == wanted.count("fig")
            assert shown.locator("div.math[id] mjx-container").count() == wanted.count("eq")


def letters(tex):
    """Return the Latin and Greek letters of a formula, apart from its words and indices."""
    tex = re.sub(r"\\(text|operatorname\*?|begin|end)\{.*?\}", "", tex)
    greek = "alpha|beta|gamma|delta|zeta|theta|kappa|lambda|mu|nu|xi|rho|sigma|tau|phi"
    tokens = re.findall(r"\\[A-Za-z]+|[A-Za-z]", tex)
    return {t for t in tokens if re.fullmatch(rf"\w|\\({greek})", t, re.I)} - set("ijkm")


def test_each_symbol_is_introduced_on_or_before_the_slide_that_shows_it():
    outline = yaml.safe_load((ROOT / "book" / "slides.yml").read_text(encoding="utf-8"))
    page = (ROOT / "_build" / "html" / "slides" / "index.html").read_bytes()
    known, seen = set(), set()
    for slide, shown in zip(
        outline, BeautifulSoup(page, "html.parser")("section")[1:], strict=True
    ):
        for symbol, meaning in slide.get("symbols", {}).items():
            assert rf"\({symbol}\): {meaning}" in shown.text
            known |= letters(symbol.split("=")[0])
        for _, tex in re.findall(r"\\([(\[])(.*?)\\[)\]]", shown.text, re.DOTALL):
            seen |= letters(tex)
        for caption in shown.select(".caption-text"):  # "A" may be the article.
            seen |= set(re.findall(r"\b[B-Z\u03b1-\u03c9]\b", caption.text))
        assert seen <= known, slide["title"]
    assert seen == known


def test_a_slide_whose_source_is_gone_stops_the_build():
    with pytest.raises(ExtensionError, match="'fig-gone', which one_page does not have"):
        part_of(BeautifulSoup("<figure id='fig-a'>", "html.parser"), "one_page", "fig-gone")


@pytest.mark.parametrize(
    ("name", "link", "present", "absent"),
    [
        (
            "notebooks/one_page",
            "The student's copy",
            "Your code goes here",
            "spread_after_training",
        ),
        ("book/teaching", "starter", "def ideal_outputs", "np.linalg.solve"),
    ],
)
def test_what_students_download_has_no_solution(browser, name, link, present, absent):
    with browser.new_page() as page:
        page.goto(f"{SITE}/{name}.html")
        with page.expect_download() as started:
            page.get_by_role("link", name=link).first.click()
        text = started.value.path().read_text(encoding="utf-8")
    assert present in text
    assert absent not in text


def test_a_printed_chapter_has_its_exercises_and_no_solution(browser):
    with browser.new_page() as page:
        page.goto(f"{SITE}/notebooks/one_page.html")
        expect(page.locator(".admonition.solution").first).to_be_visible()
        page.emulate_media(media="print")
        expect(page.get_by_text("Remove the decoder")).to_be_visible()
        expect(page.locator(".admonition.solution:visible")).to_have_count(0)
