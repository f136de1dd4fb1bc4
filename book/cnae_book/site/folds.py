"""Say what a folded cell holds, where myst-nb would say only "code cell content".

A cell tagged ``hide-cell`` or ``hide-output`` folds its output. To word the prompt yourself, give
it the metadata ``mystnb={"code_prompt_show": "Show every trial"}``.
"""

import re
from typing import Any

from docutils import nodes
from myst_nb.sphinx_ import HideCodeCellNode
from sphinx.application import Sphinx


def _contents(fold: nodes.Element) -> str:
    html = "".join(raw.astext() for raw in fold.findall(nodes.raw))
    if tables := html.count("<table") + len(list(fold.findall(nodes.table))):
        return "the table" if tables == 1 else "the tables"
    return "the figure" if fold.next_node(nodes.image) else ""


def word_prompts(app: Sphinx, doctree: nodes.document, _: str) -> None:
    for fold in doctree.findall(HideCodeCellNode):
        # myst-nb leaves the fold of a whole cell without a parent.
        if fold.parent and fold.parent["hide_mode"] == "input+output" and fold is fold.parent[0]:
            # myst-nb gives the cell's own prompt to both of its folds. Keep it for the output.
            fold["prompt_show"] = "Show code cell source"
            fold["prompt_hide"] = "Hide code cell source"
        if fold["prompt_show"].startswith("Show code cell") and (contents := _contents(fold)):
            fold["prompt_show"] = f"Show {contents}"
        if fold["prompt_hide"].startswith("Hide code cell"):
            fold["prompt_hide"] = re.sub(r"^Show\b", "Hide", fold["prompt_show"])


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("doctree-resolved", word_prompts)
    return {"parallel_read_safe": True}
