"""Use the built site on a phone, and print it."""

from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.site

SITE = Path(__file__).parents[2] / "_build" / "html"
BRIGHTNESS = """(element) => {
  const [r, g, b] = getComputedStyle(element).color.match(/[\\d.]+/g).map(Number);
  return (r + g + b) / 3 / 255;
}"""

# Return the pieces of an element's text that match a pattern, and that run over two lines.
BROKEN = """(element, pattern) => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), broken = [];
  while (walker.nextNode()) {
    for (const { 0: text, index } of walker.currentNode.data.matchAll(new RegExp(pattern, "g"))) {
      const range = new Range();
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + text.length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(text);
    }
  }
  return broken;
}"""


@pytest.fixture
def phone(browser, serve):
    with browser.new_page(
        base_url=serve(SITE), viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True
    ) as page:
        yield page


@pytest.mark.parametrize("name", ["book/index", "notebooks/moffett"])
def test_a_tap_enlarges_each_figure_and_another_closes_it(phone, name):
    phone.goto(f"{name}.html")
    figures = phone.locator("article figure img").all()
    assert figures
    for figure in figures:
        figure.tap()
        enlarged = phone.locator("dialog[open] img")
        assert enlarged.get_attribute("src") == figure.evaluate("(image) => image.src")
        assert enlarged.bounding_box()["width"] > 2.5 * figure.bounding_box()["width"]
        phone.touchscreen.tap(200, 400)
        expect(enlarged).to_have_count(0)


def test_the_keyboard_enlarges_a_figure_too(phone):
    phone.goto("book/index.html")
    phone.locator("article figure img").first.press("Enter")
    expect(phone.locator("dialog[open] img")).to_be_visible()
    phone.keyboard.press("Escape")
    expect(phone.locator("dialog[open]")).to_have_count(0)


def test_the_drawer_closes_on_the_section_picked(phone):
    phone.goto("notebooks/noise.html")
    phone.locator(".secondary-toggle:visible").tap()
    phone.locator("dialog[open]").get_by_text("Try this").tap()
    expect(phone.locator("dialog[open]")).to_have_count(0)
    expect(phone.locator("#try-this h2")).to_be_in_viewport()


@pytest.mark.parametrize("chosen", ["auto", "dark"])
def test_a_dark_page_prints_dark_on_white_and_then_is_dark_again(phone, chosen):
    phone.add_init_script(f"localStorage.mode = '{chosen}'")
    phone.emulate_media(color_scheme="dark" if chosen == "auto" else "light")
    phone.goto("notebooks/noise.html")
    text = phone.locator("article p:not(.run-this)").first
    assert text.evaluate(BRIGHTNESS) > 0.7
    text.evaluate(f"(p) => addEventListener('beforeprint', () => window.ink = ({BRIGHTNESS})(p))")
    phone.pdf(page_ranges="1")
    assert phone.evaluate("window.ink") < 0.3
    expect(phone.locator("html")).to_have_attribute("data-theme", "dark")


@pytest.fixture
def showing(phone):
    """Return a function that opens the landing page with some markup in it, 360 px wide."""

    def show(markup):
        html = (SITE / "book" / "index.html").read_text(encoding="utf-8")
        body = html.replace("</h1>", f"</h1><div id='planted'>{markup}</div>")
        phone.route(
            "**/index.html", lambda route: route.fulfill(body=body, content_type="text/html")
        )
        phone.set_viewport_size({"width": 360, "height": 640})
        phone.goto("book/index.html")
        return phone.locator("article #planted")

    return show


def as_output(frame):
    return f"<div class='cell_output'><div class='output text_html'>{frame.to_html()}</div></div>"


def scores(*levels):
    return as_output(pd.DataFrame("9.2e-2 ± 6.8e-3", pd.MultiIndex.from_product(levels), range(8)))


@pytest.mark.parametrize(
    "levels",
    [
        [["CNAE (paper, width 128), printed", "MVES"]],
        [["CNAE", "SplineLinearizer"], ["printed", "authors_demo"]],
        [["SplineLinearizer"], ["authors_demo"], ["normalised", "printed"]],
    ],
)
def test_a_swiped_table_keeps_every_row_label_beside_its_last_column(showing, levels):
    view = showing(scores(*levels)).locator(".output")
    assert view.evaluate("(view) => (view.scrollLeft = 9999, view.scrollLeft)") > 100
    frame, last = view.bounding_box(), view.locator("td").last.bounding_box()
    for label in view.locator("tbody th").all():
        box = label.bounding_box()
        assert frame["x"] - 1 <= box["x"] < box["x"] + box["width"] <= last["x"]


def test_a_table_of_sentences_is_a_list_on_a_phone_and_a_table_on_a_laptop(phone, showing):
    row = {"Result": "Table 1", "Verdict": "reproduced", "Printed": "0.010", "Why": "Because. " * 9}
    table = pd.DataFrame([row]).to_html(index=False).replace("dataframe", "table")
    cells = showing(f"<div class='pst-scrollable-table-container'>{table}</div>").locator("td")
    expect(cells.nth(2)).to_have_text("Printed0.010", use_inner_text=True)
    assert all(
        cell.bounding_box()["x"] + cell.bounding_box()["width"] < 360 for cell in cells.all()
    )
    phone.set_viewport_size({"width": 1280, "height": 800})
    expect(cells.nth(2)).to_have_text("0.010", use_inner_text=True)
    assert len({cell.bounding_box()["y"] for cell in cells.all()}) == 1


@pytest.mark.parametrize("media", ["screen", "print"])
def test_no_line_breaks_inside_a_number(phone, showing, media):
    planted = showing(scores(["a"], ["b"]) + "<p style='width: 1em'>at 1.2e-4, well-known</p>")
    phone.emulate_media(media=media)
    assert planted.evaluate(BROKEN, "well-known") == ["well-known"]
    assert planted.evaluate(BROKEN, r"(± )?\d\.\de-\d") == []


def test_a_printed_chapter_has_no_folding_bars(phone):
    phone.goto("notebooks/first_recovery.html")
    bars = phone.locator("details.hide:visible, .toggle-button:visible")
    expect(bars.first).to_be_visible()
    phone.emulate_media(media="print")
    expect(bars).to_have_count(0)


def test_a_folded_table_is_printed_without_its_code_and_then_folds_again(phone, showing):
    parts = f"<summary>Show</summary><div class='cell_input'>code</div>{scores(['a'])}"
    fold = showing(f"<div class='cell container'><details class='hide'>{parts}</details></div>")
    expect(fold.locator("table")).to_be_hidden()
    phone.emulate_media(media="print")
    expect(fold.locator("table")).to_be_visible()
    expect(fold.locator("summary:visible, .cell_input:visible")).to_have_count(0)
    phone.emulate_media(media="screen")
    expect(fold.locator("table")).to_be_hidden()
