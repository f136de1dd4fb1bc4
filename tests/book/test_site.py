"""Open every page of the built book in Chromium. Set CHROMIUM if it has another name."""

from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.site

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build" / "html"
TOC = yaml.safe_load((ROOT / "_toc.yml").read_text())
PAGES = [TOC["root"], *(entry["file"] for part in TOC["parts"] for entry in part["chapters"])]
GENERATED = [
    "slides/index",
    "search",
    "genindex",
    "_modules/index",
    "_modules/cnae_lib/linearize/cnae/alm",
]

SCROLLING = '<div class="output" style="overflow: auto"><table><tr>{}</table></div>'

# Open every fold, and wait for the layout to settle.
UNFOLD = """async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  document.querySelectorAll("article details").forEach((fold) => (fold.open = true));
  document.querySelectorAll(".toggle-hidden").forEach((e) => e.classList.remove("toggle-hidden"));
  for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
}"""
FIND_FAULTS = r"""async () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  await Promise.allSettled(all("img").map((image) => image.decode()));
  const prose = document.body.cloneNode(true);
  prose.querySelectorAll("pre, code, script, style, mjx-container").forEach((e) => e.remove());
  // Scrolled to its end, a table shows all its row labels, and leaves room for the rest.
  const losesItsLabels = (table) => {
    const view = table.closest(".pst-scrollable-table-container, .output");
    if (!view || view.scrollWidth <= view.clientWidth + 1) return false;
    view.scrollLeft = view.scrollWidth;
    const frame = view.getBoundingClientRect();
    const labels = table.querySelector("tbody th") ? "tbody th" : "tbody td:first-child";
    return [...table.querySelectorAll(labels)].some((label) => {
      const { left, right } = label.getBoundingClientRect();
      const spills = label.scrollWidth > label.clientWidth + 1;
      return spills || left < frame.left - 1 || right > frame.left + 0.6 * frame.width;
    });
  };
  return [
    ...all("article table").filter(losesItsLabels).map((t) => `row labels: ${t.innerText}`),
    ...all("article img:not([role=button], a > img)").map((i) => `not enlargeable: ${i.src}`),
    ...all("mjx-merror, merror, [mathcolor=red]").map((e) => `bad TeX: ${e.textContent}`),
    ...(prose.textContent.match(/\\[a-zA-Z(\[]+|\$[^$\n]+\$/g) ?? []).map((t) => `raw TeX: ${t}`),
    ...all("img").filter((i) => !i.naturalWidth).map((i) => `broken image: ${i.src}`),
    ...(document.documentElement.scrollWidth > innerWidth + 1 ? ["wider than the screen"] : []),
  ];
}"""
# A glyph's ink can pass its formula's box by a pixel or two.
CLIPPED_FORMULAS = """() => [...document.querySelectorAll("article mjx-math")].filter((formula) => {
  const { top, bottom, height } = formula.getBoundingClientRect();
  const boxes = [formula.parentElement, formula.closest(".math") ?? formula.parentElement];
  return height > 0 && boxes.some((box) => {
    const frame = box.getBoundingClientRect();
    const clips = getComputedStyle(box).overflowY !== "visible";
    return clips && (top < frame.top + 2 || bottom > frame.bottom - 2);
  });
}).map((formula) => `clipped formula: ${formula.parentElement.textContent}`)"""
CUT_TABLES = """() => [...document.querySelectorAll("article table")].filter((table) => {
  const view = table.closest(".pst-scrollable-table-container, .output, article");
  return table.getBoundingClientRect().width > view.clientWidth + 1;
}).map((table) => `cut off at 1280 px: ${table.innerText}`)"""


def faults(browser, origin, address):
    """Load a page at a phone's width, then a laptop's. Stop and report requests to other hosts."""
    found = []
    with browser.new_page(viewport={"width": 360, "height": 800}) as page:

        def screen(route):
            if route.request.url.startswith(origin):
                route.continue_()
            else:
                found.append(f"other host: {route.request.url}")
                route.abort()

        page.route("**/*", screen)
        page.on("response", lambda r: r.status >= 400 and found.append(f"missing file: {r.url}"))
        page.on("pageerror", lambda error: found.append(f"error: {error}"))
        page.on("console", lambda m: m.type == "error" and found.append(f"error: {m.text}"))
        # On a busy machine the network can fall idle before a long page is parsed.
        page.goto(origin + address, wait_until="load", timeout=120_000)
        page.wait_for_load_state("networkidle")
        page.evaluate(UNFOLD)
        found += page.evaluate(FIND_FAULTS) + page.evaluate(CLIPPED_FORMULAS)
        page.set_viewport_size({"width": 1280, "height": 800})
        page.evaluate(UNFOLD)
        for _ in range(3):  # A table is fitted in the frame after the one that sees its new room.
            page.evaluate("() => new Promise(requestAnimationFrame)")
        return found + page.evaluate(CUT_TABLES) + page.evaluate(CLIPPED_FORMULAS)


@pytest.mark.parametrize("name", [*PAGES, *GENERATED])
def test_page_renders_offline(browser, serve, name):
    assert faults(browser, serve(SITE), f"{name}.html") == []


def test_the_site_weighs_under_60_megabytes():
    assert sum(path.stat().st_size for path in SITE.rglob("*") if path.is_file()) < 60e6


def test_mathjax_keeps_what_it_loads_on_demand(browser, serve):
    """Its menu offers speech and another renderer, and a formula can ask for an extension."""
    with browser.new_page() as page:
        missing = []
        page.on("response", lambda r: r.status >= 400 and missing.append(r.url))
        page.goto(f"{serve(SITE)}book/playground.html")
        page.evaluate("MathJax.startup.promise")
        page.evaluate(r"async () => { await MathJax.tex2chtmlPromise('\\cancel{x}') }")
        choose = "([k, v]) => MathJax.startup.document.menu.menu.pool.lookup(k).setValue(v)"
        page.evaluate(choose, ["renderer", "SVG"])
        page.locator("mjx-container[jax=SVG]").first.wait_for()
        page.evaluate(choose, ["explorer", True])
        page.reload()  # MathJax 3.2 starts to speak only on the next visit.
        page.locator("mjx-container [data-semantic-speech]").first.wait_for(state="attached")
        assert missing == []


@pytest.mark.parametrize("address", ["notebooks/noise.html", "search.html?q=Table+3"])
def test_page_renders_from_disk(browser, address):
    assert faults(browser, f"{SITE.as_uri()}/", address) == []


@pytest.mark.parametrize(
    ("markup", "fault"),
    [
        (r'<span class="math">\(\nosuchmacro x\)</span>', "bad TeX"),
        (r'<span class="math">\(\frac{1}\)</span>', "bad TeX"),
        (r"<p>$x_m$</p>", "raw TeX"),
        ('<img src="nothing.png">', "broken image"),
        ('<script src="http://localhost:8/script.js"></script>', "other host"),
        ('<div style="position: absolute; width: 900px">wide</div>', "wider than the screen"),
        ("<script>noSuchFunction()</script>", "error"),
        ("<script>console.error('logged')</script>", "error"),
        ('<img src="../_images/clouds.png">', "not enlargeable"),
        (SCROLLING.format(f'<th>a<th style="position: static">b<td>{"m" * 30}'), "row labels"),
        (SCROLLING.format(f"<td>a<td>{'m' * 49}<td>{'m' * 49}"), "cut off"),
        (r'<span class="math" style="overflow: hidden">\(R^\top\)</span>', "clipped formula"),
    ],
)
def test_a_planted_fault_is_found(browser, serve, tmp_path, markup, fault):
    for folder in ("_static", "_images", "_sphinx_design_static"):
        (tmp_path / folder).symlink_to(SITE / folder)
    (tmp_path / "book").mkdir()
    html = (SITE / "book" / "index.html").read_text(encoding="utf-8")
    planted = html.replace("</h1>", f"</h1>{markup}").replace("</body>", f"{markup}</body>")
    (tmp_path / "book" / "index.html").write_text(planted, encoding="utf-8")
    found = faults(browser, serve(tmp_path), "book/index.html")
    assert any(each.startswith(fault) for each in found)
