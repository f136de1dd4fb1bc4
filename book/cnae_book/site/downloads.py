"""Offer the source archive, and each chapter as a notebook that reads and runs on its own.

A note under each chapter's title says how to run it. ``SITE_URL``, if set, is the address at
which the book will be published, and the downloaded chapters link to it.
"""

import html
import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from cnae_book.course import assignments
from cnae_book.reader.archive import ARCHIVE, COPIES, write_archive
from cnae_book.reader.copies import FETCH, INSTALL, STUDENT, readers_copy
from cnae_book.reader.outline import Outline, needs_data


def add_note(app: Sphinx, name: str, _: str, context: dict[str, Any], doctree: object) -> None:
    """Put the note into the finished HTML, which keeps it out of the search index."""
    if name == "book/teaching":  # It offers the assignments.
        app.add_js_file("downloads.js", loading_method="defer")
    if context.get("page_source_suffix") != ".ipynb":
        return
    path, address = Path(app.env.doc2path(name)), context["pathto"]
    students = address(f"_sources/notebooks/students/{path.stem}{STUDENT}.ipynb", 1)
    steps = [
        f'Unpack <a href="{address(ARCHIVE, 1)}" download>the source</a>, and in its folder '
        f"run {_code(INSTALL)}, then {_code(f'jupyter lab {COPIES}/{path.name}')}.",
        f'After that one install, <a href="{address(f"_sources/{name}.ipynb", 1)}" download>'
        "this notebook</a> runs from any folder.",
        f'<a href="{students}" download>'
        "The student's copy</a> has no solutions, and nor does this page in print."
        if b"dropdown solution" in path.read_bytes()
        else "",
        f"It needs real data, which {_code(FETCH)} downloads." if needs_data(path) else "",
        f'<a href="{address("book/running")}#running-a-chapter">More on installing</a>.',
    ]
    note = f'<p class="run-this"><strong>Run this chapter.</strong> {" ".join(steps)}</p>'
    context["body"] = context["body"].replace("</h1>", f"</h1>\n{note}", 1)
    app.add_css_file("downloads.css")
    app.add_js_file("downloads.js", loading_method="defer")


def _code(command: str) -> str:
    return f"<code>{html.escape(command)}</code>"


def write_downloads(app: Sphinx, error: Exception | None) -> None:
    """Write the archive, and put each chapter's copy where the theme's download button points.

    The students' copies and the assignments go into folders beside those.
    """
    if error or app.builder.format != "html":
        return
    root, site = Path(app.srcdir), Path(app.outdir)
    book = Outline(root)

    def notebooks(address: str) -> dict[str, str]:
        chapters = {
            name.format(page.path.stem): readers_copy(book, page, address, solved=solved)
            for page in book.chapters
            for name, solved in [("{}.ipynb", True), (f"students/{{}}{STUDENT}.ipynb", False)]
        }
        return chapters | {f"assignments/{k}": v for k, v in assignments.notebooks(root).items()}

    write_archive(root, notebooks(""), site / ARCHIVE)
    twins: dict[str, dict[str, str]] = defaultdict(dict)
    for name, text in notebooks(os.environ.get("SITE_URL", "")).items():
        path = site / "_sources" / "notebooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        twins[name.removeprefix("students/").replace(f"{STUDENT}.", ".")][path.name] = text
    for name, texts in twins.items():
        (site / "_sources" / "notebooks" / f"{name}.js").write_text(_twin(texts), encoding="utf-8")


def _twin(texts: dict[str, str]) -> str:
    """Return the script from which a page opened from disk saves these notebooks: see downloads.js.

    Each is a list of indices into their distinct lines, so a figure that they share is stored once.
    """
    index: dict[str, int] = {}
    notebooks = {
        name: [index.setdefault(line, len(index)) for line in text.split("\n")]
        for name, text in texts.items()
    }
    return f"saveNotebook({json.dumps(list(index))}, {json.dumps(notebooks)});\n"


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("html-page-context", add_note)
    app.connect("build-finished", write_downloads)
    return {"parallel_read_safe": True}
