"""The plain form of the chapters' markup, the reader's copies, and the archive."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from base64 import b64decode
from importlib.metadata import packages_distributions
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import nbformat
import numpy as np
import pytest
from packaging.requirements import Requirement
from PIL import Image

from cnae_book.reader.archive import FOLDER, source_files, write_archive
from cnae_book.reader.copies import FETCH, INSTALL, readers_copy
from cnae_book.reader.outline import Outline, needs_data
from cnae_book.reader.pictures import with_palette
from cnae_book.reader.plain import PlainText

ROOT = Path(__file__).parents[2]
CHAPTERS = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))
RAW = re.compile(
    r"\{[\w:-]+\}`|(```|:::)\{|^[> ]*:[\w-]+:|\$\$ *\([\w:-]+\) *$|^\(.*\)=$", re.MULTILINE
)


@pytest.fixture(scope="module")
def book():
    return Outline(ROOT)


@pytest.fixture(scope="module")
def small_book(tmp_path_factory):
    """A page with a figure, two chapters, and one that is listed but not yet written."""
    root, v4 = tmp_path_factory.mktemp("book"), nbformat.v4
    (root / "book").mkdir()
    (root / "_toc.yml").write_text("root: book/index\nchapters: [file: one, file: two, file: new]")
    (root / "book" / "index.md").write_text("# Home\n\n```{figure} a.png\nA caption.\n```\n")
    (root / "book" / "references.bib").write_text(
        r"@misc{a, author={Szab{\'o}, Z. and B, C. and D, E.}, title={On {ISA}}, year=2007}"
    )
    (root / "code.py").write_text("class A:\n    def f(self):\n        return 1\n\n    x = 2\n")
    quoted = v4.new_output(
        "display_data",
        {"application/papermill.record/text/plain": "'0.25'"},
        metadata={"scrapbook": {"name": "share"}},
    )
    figure = {"mystnb": {"figure": {"name": "fig-a", "caption": "Of $x$."}}}
    one = [
        v4.new_markdown_cell("# One\n\n$$\na\n$$ (eq-a)\n\n## Why, then?\n\n$$\nb\n$$"),
        v4.new_code_cell(metadata=figure),
        v4.new_markdown_cell("```{prf:lemma} Lemma 2 of Lyu and Fu\n$$\nc\n$$ (eq-c)\n```"),
    ]
    two = [v4.new_markdown_cell("# Two\n\n$$ d $$ (eq-d)"), v4.new_code_cell(outputs=[quoted])]
    for name, cells in {"one": one, "two": two}.items():
        nbformat.write(v4.new_notebook(cells=cells), root / f"{name}.ipynb")
    return Outline(root)


@pytest.mark.parametrize(
    ("myst", "plain"),
    [
        ("It is {glue:text}`share`.", "It is 0.25."),
        ("{class}`~a.B` and {func}`a.f`", "`B` and `a.f`"),
        ("{cite:t}`a`", '<abbr title="On ISA">Szabó et al. (2007)</abbr>'),
        ("{cite:p}`a`", '(<abbr title="On ISA">Szabó et al., 2007</abbr>)'),
        ("$$\nd\n$$ (eq-d)\n\nBy {eq}`eq-d`", "$$d \\tag{3}$$\n\nBy (3)"),
        ("{eq}`eq-a`", "[(1)](one.ipynb#One)"),
        ("{numref}`fig-a`", "[Figure 2](one.ipynb#Why,-then%3F)"),
        ("{ref}`it <lyu-fu-lemma-2>`", "[it](one.ipynb#Why,-then%3F)"),
        ("[$[0, 1]$](one.ipynb#why-then)", "[$[0, 1]$](one.ipynb#Why,-then%3F)"),
        ("[home](book/index.md)", '<abbr title="In the book: Home">home</abbr>'),
        ("$[a](b)$, `[a](b)` and [a](https://example.org)",) * 2,
        ("```python\n{eq}`eq-a`\n```",) * 2,
        (
            "```{literalinclude} code.py\n:pyobject: A.f\n:dedent: 4\n```",
            "```python\n# From code.py\ndef f(self):\n    return 1\n```",
        ),
        (
            "```{prf:theorem} Ours\n:nonumber:\n\nSo\n\n$$\nx\n> 0\n$$\n```",
            "> **Theorem (Ours)**\n> \n> So\n> \n> $$x > 0$$\n",
        ),
        (
            "::::{admonition} Proof\n:class: dropdown\n\n:::{note}\n{eq}`eq-d`\n:::\n::::",
            "<details><summary><b>Proof</b></summary>\n\n> **Note**\n> \n> (3)\n\n\n</details>\n",
        ),
    ],
)
def test_markup_becomes_plain_markdown(small_book, myst, plain):
    assert PlainText(small_book, small_book.pages["two"])(myst) == plain


def test_with_an_address_links_lead_to_the_site(small_book):
    plain = PlainText(small_book, small_book.pages["two"], "https://example.org/b/")
    assert plain("{numref}`fig-a`") == "[Figure 2](https://example.org/b/one.html#why-then)"
    assert plain("[a](book/index.md)") == "[a](https://example.org/b/book/index.html)"


@pytest.mark.parametrize("myst", ["{new}`role`", "```{new}\n```", "{eq}`lost`", "[a](lost.md)"])
def test_markup_with_no_plain_form_is_kept_with_a_warning(small_book, myst):
    with pytest.warns(UserWarning, match="no plain form"):
        assert PlainText(small_book, small_book.pages["two"])(myst) == myst


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_copy_has_the_chapters_code_and_no_raw_markup(book, name):
    page = book.pages[f"notebooks/{name}"]
    original, copy = nbformat.read(page.path, 4), nbformat.reads(readers_copy(book, page), 4)
    assert [c.source for c in copy.cells if c.cell_type == "code"] == [
        c.source for c in original.cells if c.cell_type == "code"
    ]
    prose = "\n".join(c.source for c in copy.cells if c.cell_type == "markdown")
    assert not RAW.search(prose)
    assert INSTALL in prose
    assert FETCH in prose or not needs_data(page.path)
    captions = re.findall(r"^\*\*Figure \d+\.\*\* ", prose, re.MULTILINE)
    assert len(captions) == sum("figure" in c.metadata.get("mystnb", {}) for c in original.cells)


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_students_copy_has_every_question_a_cell_to_answer_in_and_no_solution(book, name):
    page = book.pages[f"notebooks/{name}"]
    original = nbformat.read(page.path, 4).cells
    full, student = (
        nbformat.reads(readers_copy(book, page, solved=solved), 4).cells for solved in (True, False)
    )
    solutions = [c.source for c in full if "solution" in c.metadata.get("tags", [])]
    code = [c.source for c in original if "solution" in c.metadata.get("tags", [])]
    exercises = sum(c.source.count(":class: dropdown solution") for c in original)
    assert set(code) <= set(solutions)
    assert sum(text.startswith("<details><summary><b>Solution") for text in solutions) == exercises

    assert not re.search(r"\]\(\w+(?<!_student)\.ipynb", "".join(c.source for c in student))
    texts = [c.source.replace("_student.ipynb", ".ipynb") for c in student]
    starters = [i for i, text in enumerate(texts) if text.startswith(("# Your code", "*Your ans"))]
    assert len(starters) == exercises
    assert [text for i, text in enumerate(texts) if i not in starters] == [
        c.source for c in full if c.source not in solutions
    ]
    assert "<b>Solution" not in "".join(texts)


def test_a_copys_figures_look_the_same_in_half_the_space(book):
    page = book.pages["notebooks/first_recovery"]
    originals, copies = (
        [b64decode(png) for png in re.findall(r'"image/png": "([^"\\]+)', text)]
        for text in (page.path.read_text(encoding="utf-8"), readers_copy(book, page))
    )
    assert sum(map(len, copies)) < sum(map(len, originals)) / 2
    for pair in zip(originals, copies, strict=True):
        before, after = (np.array(Image.open(BytesIO(png)).convert("RGB"), int) for png in pair)
        assert np.abs(after - before).mean() < 2
        on_the_page = Image.open(BytesIO(with_palette(pair[0]))).convert("RGB")
        assert np.abs(np.array(on_the_page) - before).mean() < 1


@pytest.mark.parametrize("fault", ["many colours", "transparent"])
def test_a_picture_that_a_palette_would_spoil_is_kept(fault):
    pixels = np.random.default_rng(0).integers(256, size=(200, 200, 4), dtype=np.uint8)
    png = BytesIO()
    Image.fromarray(pixels[..., :3] if fault == "many colours" else pixels // 64).save(png, "png")
    assert with_palette(png.getvalue()) == png.getvalue()


def test_a_starter_cell_names_what_the_solution_takes_from_the_chapter(book):
    copy = readers_copy(book, book.pages["notebooks/pieces"], solved=False)
    assert "These may help: np, pd, pieces, random_network." in copy


def test_a_copy_for_colab_installs_the_package_and_fetches_its_data(book):
    copy = readers_copy(book, book.pages["notebooks/coil"], package="git+address")
    first = next(c for c in nbformat.reads(copy, 4).cells if c.cell_type == "code")
    assert first.source == f'%pip install -q "git+address"\n!{FETCH}'


def test_chapters_import_only_what_colab_has_after_installing_the_library():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    # torch brings sympy.
    allowed = {Requirement(r).name for r in project["dependencies"]} | {"ipython", "sympy"}
    modules = {
        module
        for module, distributions in packages_distributions().items()
        if allowed & {name.lower() for name in distributions}
    } | {*sys.stdlib_module_names, "cnae_book", "cnae_lib", "PIL"}
    for path in [*ROOT.glob("notebooks/*.py"), *ROOT.glob("book/cnae_book/**/*.py")]:
        if path.parent.name in ("reader", "site") or path.name == "assignments.py":
            continue
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", node.names[0].name)
                assert name.split(".")[0] in modules, path


def test_the_archive_holds_a_checkouts_tracked_files_and_can_pack_itself_again(tmp_path):
    root, names = tmp_path / "checkout", [".ci/run", ".gitignore", "book/Szabó.md"]
    for name in [*names, "private.csv"]:
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        (root / name).write_text(name)
    (root / ".ci" / "run").chmod(0o755)
    shutil.copy(ROOT / ".gitignore", root)
    for command in (["init", "-q"], ["add", *names]):
        subprocess.run(["git", *command], cwd=root, check=True)
    write_archive(root, {"one.ipynb": "{}"}, tmp_path / "source.zip")
    with ZipFile(tmp_path / "source.zip") as archive:
        assert archive.namelist() == [f"{FOLDER}/{n}" for n in (*names, "chapters/one.ipynb")]
        assert archive.getinfo(f"{FOLDER}/.ci/run").external_attr >> 16 & 0o100
        archive.extractall(tmp_path)

    unpacked = tmp_path / FOLDER
    for name in ("_build/index.html", "env/pyvenv.cfg", "book/__pycache__/a.pyc", "a.egg-info/b"):
        (unpacked / name).parent.mkdir()
        (unpacked / name).touch()
    assert source_files(unpacked) == [unpacked / name for name in names]
