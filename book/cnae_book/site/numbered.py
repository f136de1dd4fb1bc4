"""Make numbered results easy to find, both the papers' and ours.

A box titled "Theorems 4 and 5 of Lyu and Fu" shows that title as it is, and gets the labels
``lyu-fu-theorem-4`` and ``lyu-fu-theorem-5``. Our own results are numbered by hand from 101, so
that their numbers never move: "Theorem 101 (The plane)" gets ``book-theorem-101``.

A result that a theorem, a proof or another box names becomes a link. So does one of ours in the
prose, where a smaller number might be that of any paper.

The page `INDEX` links to such labels, so Sphinx warns when one is lost. Its rows also go to the
search page, since Sphinx's search drops numbers.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.nodes import make_refnode
from sphinx_proof.nodes import unenumerable_node

INDEX = "book/numbered"
PAPERS = {"Lyu and Fu": "lyu-fu", "Szabó et al.": "szabo"}

_KIND = "Assumption|Corollary|Definition|Fact|Lemma|Proposition|Theorem"
_RESULTS = re.compile(rf"({_KIND})s? (\d+(?:(?:,| and| to) \d+)*)")
_OURS = re.compile(rf"({_KIND}) (1\d\d)\b(?! of )")
# "Lemma 26.9" is a textbook's, and "their Theorem 2" is that of the last work cited.
_MENTION = re.compile(rf"(?<![Tt]heir ){_RESULTS.pattern}(?!\.?\d)".replace(" ", r"\s"))


def labels(title: str) -> list[str]:
    """Return a label for each result that a box's title names.

    >>> labels("Assumptions 2 to 4 of Lyu and Fu")
    ['lyu-fu-assumption-2', 'lyu-fu-assumption-3', 'lyu-fu-assumption-4']
    >>> labels("Definition 1 and Theorems 4 and 6 of Szabó et al., unlike Lemma 2")
    ['szabo-definition-1', 'szabo-theorem-4', 'szabo-theorem-6']
    >>> labels("A converse to Theorem 3 of Lyu and Fu")
    []
    >>> labels("Corollary 106 (Any number of channels)")
    ['book-corollary-106']
    """
    if ours := _OURS.match(title):
        return [f"book-{ours[1].lower()}-{ours[2]}"]
    results, _, rest = title.partition(" of ")
    paper = next((key for name, key in PAPERS.items() if rest.startswith(name)), None)
    if not (paper and _RESULTS.match(results)):
        return []
    return [
        f"{paper}-{kind.lower()}-{number}"
        for kind, numbers in _RESULTS.findall(results)
        for first, last in re.findall(r"(\d+)(?: to (\d+))?", numbers)
        for number in range(int(first), int(last or first) + 1)
    ]


def title_boxes(app: Sphinx, doctree: nodes.document) -> None:
    """Title and label the boxes that sphinx-proof does not number."""
    domain = app.env.domains["std"]
    for box in list(doctree.findall(unenumerable_node)):
        title, body = box.children
        if not re.match(rf"({_KIND})s?\b", title.astext()):
            kind = box["realtype"].title()
            title[:] = (
                [nodes.Text(f"{kind} ("), *title, nodes.Text(")")]
                if len(title)
                else [nodes.Text(kind)]
            )
        names = labels(title.astext())
        for name in names:
            if name in domain.labels:
                logging.getLogger(__name__).warning("two boxes state %s", name, location=box)
            domain.note_hyperlink_target(name, app.env.docname, name, title.astext())
        # sphinx-proof would print the kind before the title, and repeat its ids.
        title["ids"] = []
        ids = list(dict.fromkeys(names + box["ids"]))
        box.parent.replace(box, nodes.admonition("", title, *body, classes=box["classes"]))
        title.parent["ids"] = ids


def _label_of(app: Sphinx, page: str, mention: re.Match[str], number: str, boxed: bool) -> str:
    """Return the label of the result that a mention means, or "" if that is in doubt."""
    known = app.env.domains["std"].labels
    ending = f"{mention[1].lower()}-{number}"
    sources = ["book", *PAPERS.values()] if boxed else ["book"]
    if credit := re.match(r"\sof\s(.*)", mention.string[mention.end() :], re.DOTALL):
        sources = [key for name, key in PAPERS.items() if credit[1].startswith(name)]
    found = [f"{source}-{ending}" for source in sources if f"{source}-{ending}" in known]
    if len(found) > 1:  # Both papers have a Theorem 1.
        found = [name for name in found if known[name][0] == page]
    return found[0] if len(found) == 1 else ""


def _linked(app: Sphinx, page: str, text: str, boxes: list[nodes.Element]) -> Iterator[nodes.Node]:
    """Yield a text in parts, with a link for each result that it names, except the box's own."""
    done = 0
    for mention in _MENTION.finditer(text):
        for number in re.compile(r"\d+").finditer(text, *mention.span()):
            name = _label_of(app, page, mention, number[0], bool(boxes))
            if name and not any(name in box["ids"] for box in boxes):
                start = mention.start() if number.start() == mention.start(2) else number.start()
                home, anchor, _ = app.env.domains["std"].labels[name]
                words = nodes.Text(text[start : number.end()])
                yield nodes.Text(text[done:start])
                yield make_refnode(app.builder, page, home, anchor, words)
                done = number.end()
    yield nodes.Text(text[done:])


def link_mentions(app: Sphinx, doctree: nodes.document, page: str) -> None:
    def visit(element: nodes.Element, boxes: list[nodes.Element]) -> None:
        if isinstance(element, nodes.reference | nodes.title):
            return
        if isinstance(element, nodes.Admonition):
            boxes = [*boxes, element]
        for child in element.children:
            if isinstance(child, nodes.Element):
                visit(child, boxes)
        if isinstance(element, nodes.paragraph | nodes.strong | nodes.emphasis):
            # Each line of the source is a text of its own, and a mention may run over two.
            parts: list[nodes.Node] = []
            for is_text, group in groupby(element.children, lambda n: isinstance(n, nodes.Text)):
                run = list(group)
                parts += _linked(app, page, "".join(map(str, run)), boxes) if is_text else run
            element[:] = parts

    visit(doctree, [])


def papers_results(app: Sphinx) -> Iterator[dict[str, str]]:
    """Read the index: a section for each paper, and a row of a link and a gist for each result."""
    doctree = app.env.get_and_resolve_doctree(INDEX, app.builder)
    for paper in doctree.next_node(nodes.section).findall(nodes.section, include_self=False):
        for body in paper.findall(nodes.tbody):
            for result, gist in body.children:
                link = result.next_node(nodes.reference)
                # Sphinx has warned of a link that leads nowhere.
                path, _, anchor = link.get("refuri", "").partition("#") if link else ("", "", "")
                page = posixpath.normpath(posixpath.join(posixpath.dirname(INDEX), path))
                yield {
                    "name": result.astext(),
                    "source": paper[0].astext().replace("This book", "this book"),
                    "gist": gist.astext(),
                    "page": page.removesuffix(".html"),
                    "anchor": anchor,
                }


def our_figures(app: Sphinx) -> Iterator[dict[str, str]]:
    for page, anchor, caption in app.env.domains["std"].labels.values():
        if number := app.env.toc_fignumbers.get(page, {}).get("figure", {}).get(anchor):
            yield {
                "name": f"Figure {number[0]}",
                "source": "this book",
                "gist": caption,
                "page": page,
                "anchor": anchor,
            }


def our_equations(app: Sphinx) -> Iterator[dict[str, str]]:
    for page, numbers in app.env.toc_fignumbers.items():
        for anchor, (number,) in numbers.get("displaymath", {}).items():
            gist = app.env.titles[page].astext()
            place = {"page": page, "anchor": anchor}
            yield {"name": f"Equation {number}", "source": "this book", "gist": gist} | place


def extend_search(app: Sphinx, pagename: str, *_: object) -> None:
    if pagename == "search":
        found = [*papers_results(app), *our_figures(app), *our_equations(app)]
        results = json.dumps(found).replace("<", r"\u003c")
        app.add_js_file(None, body=f"var NUMBERED_RESULTS = {results};")
        app.add_js_file("search.js", loading_method="defer")


def setup(app: Sphinx) -> dict[str, Any]:
    app.setup_extension("sphinx_proof")
    app.connect("doctree-read", title_boxes)
    app.connect("doctree-resolved", link_mentions)
    app.connect("html-page-context", extend_search)
    return {"parallel_read_safe": True}
