"""The reader's copy of a chapter: its code and outputs, with prose that needs no Sphinx."""

import ast
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from itertools import groupby
from textwrap import fill

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from cnae_book.figures.tables import QUOTED
from cnae_book.reader.archive import ARCHIVE
from cnae_book.reader.markup import MARKUP, Directive
from cnae_book.reader.outline import Outline, Page, needs_data
from cnae_book.reader.pictures import with_palette
from cnae_book.reader.plain import PlainText

INSTALL = 'pip install -c constraints.txt ".[book]"'
FETCH = 'python -c "from cnae_lib.datasets import fetch_data; fetch_data()"'
STUDENT = "_student"  # Ends the name of a student's copy, so that it never replaces the full one.


def readers_copy(
    book: Outline, page: Page, site: str = "", package: str = "", *, solved: bool = True
) -> str:
    """Return the text of a chapter's notebook, with its markup resolved.

    Parameters
    ----------
    book, page : Outline and Page
        The book, and the chapter to copy.
    site : str
        The book's address, for links. Without it, they lead to the copies beside this one.
    package : str
        What pip should install. If given, the first cell installs it, as Colab needs.
    solved : bool
        False gives the student's copy, which has a starter cell in place of each solution.

    Returns
    -------
    str
        The contents of an ``.ipynb`` file.
    """
    notebook = nbformat.read(page.path, as_version=4)
    plain = PlainText(book, page, site, "" if solved else STUDENT)
    title, *rest = (copy for cell in notebook.cells for copy in _copies(cell, plain))
    cells = [title, *_setup(page, site, package), *rest]
    notebook.cells = cells if solved else list(_unsolved(cells))
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python"},
    }
    return nbformat.writes(notebook) + "\n"


def _setup(page: Page, site: str, package: str) -> list[NotebookNode]:
    """Return the cells that say how to run the chapter."""
    archive = f"[`{ARCHIVE}`]({site.rstrip('/')}/{ARCHIVE})" if site else f"`{ARCHIVE}`"
    steps = f"Unpack the book's {archive}, and run `{INSTALL}` in its folder, once."
    if package:
        steps = "Run the next cell first. It installs the book's code."
    elif needs_data(page.path):
        steps += f" This chapter also needs real data, which `{FETCH}` downloads."
    stored = "Numbers in the prose are the book's, and do not change when you rerun a cell."
    note = new_markdown_cell(f"> **To run this chapter.** {steps} {stored}")
    code = f'%pip install -q "{package}"' + (f"\n!{FETCH}" if needs_data(page.path) else "")
    return [note, new_code_cell(code)] if package else [note]


def _copies(cell: NotebookNode, plain: PlainText) -> Iterator[NotebookNode]:
    """Yield a cell's copy, and then its figure's caption if it has one."""
    if cell.cell_type != "code":
        for text, tags in _apart(cell.source):
            yield new_markdown_cell(plain(text), metadata={"tags": tags} if tags else {})
        return
    outputs = [output for output in cell.outputs if QUOTED not in output.get("data", {})]
    for output in outputs:
        if "text/markdown" in output.get("data", {}):
            output.data["text/markdown"] = plain(output.data["text/markdown"])
        if png := output.get("data", {}).get("image/png"):
            # Looser than on the pages: the site holds five of these, and a run redraws them.
            smaller = with_palette(b64decode(png), mean_error=2)
            output.data["image/png"] = b64encode(smaller).decode()
    copy = new_code_cell(cell.source, execution_count=cell.execution_count, outputs=outputs)
    tags = cell.metadata.get("tags", [])
    if "solution" in tags:
        copy.metadata.tags = ["solution"]
        copy.metadata.jupyter = {"source_hidden": True, "outputs_hidden": True}
    elif "remove-cell" in tags:
        copy.metadata.jupyter = {"source_hidden": True}
    yield copy
    if figure := cell.metadata.get("mystnb", {}).get("figure"):
        caption = new_markdown_cell(plain.caption(figure))
        caption.metadata = {"tags": ["solution"]} if "solution" in tags else {}
        yield caption


def _apart(text: str) -> Iterator[tuple[str, list[str]]]:
    """Split a Markdown cell so that each solution stands alone. Yield each part with its tags."""
    start = 0
    for match in MARKUP.finditer(text):
        if match["directive"] and "solution" in Directive.parse(match).options.get("class", ""):
            if before := text[start : match.start()].strip():
                yield before, []
            yield match[0], ["solution"]
            start = match.end()
    if rest := text[start:].strip():
        yield rest, []


def _unsolved(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    """Replace each solution by a cell to write in, which names what the solution builds on."""
    known: set[str] = set()
    for solution, group in groupby(cells, lambda cell: "solution" in cell.metadata.get("tags", [])):
        run = list(group)
        code = "\n".join(cell.source for cell in run if cell.cell_type == "code")
        if not solution:
            known |= _names(code, defined=True)
            yield from run
        elif code:
            used = sorted((_names(code, defined=False) - _names(code, defined=True)) & known)
            hint = fill(f"These may help: {', '.join(used)}.", 96, subsequent_indent="# ")
            yield new_code_cell("# Your code goes here." + f"\n# {hint}" * bool(used))
        else:
            yield new_markdown_cell("*Your answer.*")


def _names(code: str, defined: bool) -> set[str]:
    """Return the names that some code defines or imports, or else those that it reads."""
    nodes = list(ast.walk(ast.parse(re.sub(r"(?m)^[!%].*", "", code))))  # Without shell commands.
    names = [node for node in nodes if isinstance(node, ast.Name)]
    found = {node.id for node in names if isinstance(node.ctx, ast.Store) == defined}
    if defined:
        found |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        found |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    return found
