import re
from io import StringIO

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat import v4
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from cnae_book.site import sources
from cnae_lib import MVES

BOX = "```{{prf:theorem}} {}\n:nonumber:\n\nIt holds.\n```\n"
INDEX = "# Index\n\n## Lyu and Fu\n\n|a|b|\n|-|-|\n|[Theorem 5](#lyu-fu-theorem-5)|The gist|\n"


@pytest.fixture
def build(tmp_path):
    """Build a chapter with the given boxes, and an index. Return the chapter and the warnings."""

    def run(*titles, more=""):
        (tmp_path / "book").mkdir()
        (tmp_path / "book" / "numbered.md").write_text(INDEX)
        boxes = "".join(map(BOX.format, titles)) + more
        (tmp_path / "index.md").write_text(f"# A\n{boxes}```{{toctree}}\nbook/numbered\n```\n")
        settings = {
            "extensions": ["myst_parser", "cnae_book.site.numbered"],
            "html_theme": "basic",
            "proof_title_format": "%t",
        }
        out, warnings = tmp_path / "out", StringIO()
        with docutils_namespace():
            Sphinx(tmp_path, None, out, out / ".trees", "html", settings, None, warnings).build()
        return (out / "index.html").read_text(encoding="utf-8"), warnings.getvalue()

    return run


class TestNumbered:
    def test_a_box_shows_its_kind_once(self, build):
        html, warnings = build("Theorems 4 and 5 of Lyu and Fu", "Planes", "")
        assert warnings == ""
        for title in ["Theorems 4 and 5 of Lyu and Fu", "Theorem (Planes)", "Theorem"]:
            assert f'"admonition-title">{title}</p>' in html

    def test_a_result_of_ours_keeps_its_title_and_gets_a_label(self, build):
        html, warnings = build("Theorem 5 of Lyu and Fu", "Theorem 105 (A count of samples)")
        assert warnings == ""
        assert '"admonition-title">Theorem 105 (A count of samples)</p>' in html
        assert 'id="book-theorem-105"' in html

    def test_a_result_that_the_index_loses_is_a_warning(self, build):
        assert "not found: 'lyu-fu-theorem-5'" in build("Theorem 4 of Lyu and Fu")[1]

    def test_a_result_stated_twice_is_a_warning(self, build):
        _, warnings = build("Theorem 5 of Lyu and Fu", "Theorems 4 to 6 of Lyu and Fu")
        assert "two boxes state lyu-fu-theorem-5" in warnings

    @pytest.mark.parametrize(
        ("text", "links"),
        [
            ("By Theorem 105.", {"Theorem 105": "book-theorem-105"}),
            ("Theorems 5 and\n105", {"Theorems 5": "lyu-fu-theorem-5", "105": "book-theorem-105"}),
            ("Theorem 1 of Szabó et al.", {"Theorem 1": "szabo-theorem-1"}),
            ("[As in Theorem 5](#book-theorem-105)", {"As in Theorem 5": "book-theorem-105"}),
            ("Theorem 1, Theorem 106, Theorem 9 and `Theorem 5`", {}),
            ("Theorem 5.3, their Theorem 5, and Theorem 5 of Mohri", {}),
        ],
    )
    def test_a_result_named_in_a_box_is_a_link_unless_in_doubt(self, build, text, links):
        papers = ["Theorems 1 and 5 of Lyu and Fu", "Theorem 1 of Szabó et al.", "Theorem 105"]
        html, warnings = build(*papers, more=BOX.format("Theorem 106").replace("It holds.", text))
        body = BeautifulSoup(html, "html.parser").select("#book-theorem-106 p")[-1]
        assert warnings == ""
        assert {link.text: link["href"][1:] for link in body("a")} == links
        assert body.text == re.sub(r"[][`]|\(#.*", "", text)

    def test_in_prose_only_a_result_of_ours_is_a_link(self, build):
        html, _ = build("Theorem 5 of Lyu and Fu", "Theorem 105", more="Theorem 5, Theorem 105.\n")
        assert 'Theorem 5, <a class="reference internal" href="#book-theorem-105">' in html


def test_a_folded_cell_says_what_it_holds(tmp_path):
    own = {"mystnb": {"code_prompt_show": "Show every trial"}}
    cases = [
        (["hide-cell"], {}, ["the table"]),
        (["hide-cell"], own, ["every trial"]),
        (["hide-input"], {}, ["code cell source"]),
        (["remove-input", "hide-output"], {}, ["the table"]),
        (["hide-input", "hide-output"], own, ["code cell source", "every trial"]),
    ]
    table = v4.new_output("display_data", {"text/html": "<table></table>"})
    cells = [v4.new_code_cell("t", outputs=[table], metadata=m | {"tags": t}) for t, m, _ in cases]
    nbformat.write(v4.new_notebook(cells=cells), tmp_path / "index.ipynb")
    settings = {"extensions": ["myst_nb", "cnae_book.site.folds"], "nb_execution_mode": "off"}
    out = tmp_path / "out"
    with docutils_namespace():
        Sphinx(tmp_path, None, out, out / ".trees", "html", settings, None, StringIO()).build()
    html = BeautifulSoup((out / "index.html").read_bytes(), "html.parser")
    for cell, (_, _, contents) in zip(html.select("div.cell"), cases, strict=True):
        prompts = [prompt.text for prompt in cell.select("summary p")]
        assert prompts == [f"{verb} {each}" for each in contents for verb in ("Show", "Hide")]


@pytest.mark.parametrize(
    ("module", "name", "opening"),
    [
        ("cnae_lib", "MVES", "class MVES("),
        ("cnae_lib", "MVES.fit", "def fit("),
        ("cnae_lib", "MVES.get_params", "class MVES("),
        ("cnae_lib.linearize", "Recipe.width", "width: int"),
        ("cnae_lib.demix", "vca", "def vca("),
    ],
)
def test_a_name_is_traced_to_its_definition(module, name, opening):
    home, line = sources.locate(module, name)
    code = sources.files()[home].read_text(encoding="utf-8")
    assert code.splitlines()[line - 1].strip().startswith(opening)


def test_an_inherited_method_is_traced_to_its_base(monkeypatch):
    monkeypatch.setattr(sources, "Child", type("Child", (MVES,), {}), raising=False)
    assert sources.locate(sources.__name__, "Child.fit") == sources.locate("cnae_lib", "MVES.fit")
