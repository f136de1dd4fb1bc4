"""Turn a chapter's MyST into the plain Markdown that any notebook viewer renders."""

import html
import posixpath
import re
import warnings
from dataclasses import dataclass
from textwrap import indent
from typing import Any
from urllib.parse import quote, urlsplit

from pybtex.richtext import Text
from sphinx.config import Config
from sphinx.directives.code import LiteralIncludeReader

from cnae_book.reader.markup import MARKUP, Directive
from cnae_book.reader.outline import Outline, Page

_API_ROLES = {"attr", "class", "data", "exc", "func", "meth", "mod", "obj"}
_BOXES = {"admonition", "dropdown", "hint", "important", "note", "seealso", "tip", "warning"}


@dataclass(frozen=True)
class PlainText:
    """Resolve the markup of one page.

    Links to other pages lead to `site`, the book's address. Without one, a link to a chapter
    leads to the notebook beside this one, and a link to any other page only names it.
    `suffix` ends the names of those notebooks, before ``.ipynb``.
    """

    book: Outline
    page: Page
    site: str = ""
    suffix: str = ""

    def __call__(self, text: str) -> str:
        """Return `text` as plain Markdown. Markup that cannot be resolved stays, with a warning."""
        return MARKUP.sub(self._resolve, text)

    def caption(self, figure: dict[str, str]) -> str:
        """Return the numbered caption of a cell's figure."""
        return self(f"**{{numref}}`{figure['name']}`.** {figure['caption']}")

    def _resolve(self, match: re.Match[str]) -> str:
        try:
            if match["directive"]:
                return indent(self._directive(Directive.parse(match)), match["indent"])
            if match["equation"]:
                return self._equation(match["tex"], match["tag"])
            if match["role"]:
                return self._role(match["kind"], match["content"])
            if match["link"] and not urlsplit(match["address"]).scheme:
                return self._reference(self(match["text"]), match["address"])
        except (KeyError, OSError, ValueError) as error:
            message = f"{self.page.name}: no plain form for {match[0]!r}: {error!r}"
            warnings.warn(message, stacklevel=2)
        return "" if match["target"] else match[0]

    def _equation(self, tex: str, label: str | None) -> str:
        # On one line, or the ">" of a box around it would be read as mathematics.
        tag = rf" \tag{{{self.book.targets[label].text}}}" if label else ""
        return f"$${' '.join(tex.split())}{tag}$$"

    def _directive(self, directive: Directive) -> str:
        if directive.kind == "literalinclude":
            return self._source(directive)
        if directive.kind == "math":
            return self._equation(directive.body, directive.label)
        if directive.kind in _BOXES or directive.kind.startswith("prf:"):
            return self._box(directive)
        raise KeyError(directive.kind)

    def _source(self, directive: Directive) -> str:
        path = (self.page.path.parent / directive.argument).resolve()
        options: dict[str, Any] = dict(directive.options)
        if "dedent" in options:
            options["dedent"] = int(options["dedent"]) if options["dedent"] else None
        code, _ = LiteralIncludeReader(str(path), options, Config()).read()
        name = path.relative_to(self.book.root.resolve()).as_posix()
        return f"```{options.get('language', 'python')}\n# From {name}\n{code.rstrip()}\n```"

    def _box(self, directive: Directive) -> str:
        kind, title = directive.kind.removeprefix("prf:").title(), self(directive.argument)
        # A paper's result carries its own name, such as "Theorem 3 of Lyu and Fu".
        if directive.kind.startswith("prf:") and title and not re.match(r"\w+ \d", title):
            title = f"{kind} ({title})"
        title, body = title or kind, self(directive.body)
        if "dropdown" in (directive.kind, *directive.options.get("class", "").split()):
            title = re.sub(r"`(.*?)`", r"<code>\1</code>", title)
            return f"<details><summary><b>{title}</b></summary>\n\n{body}\n\n</details>\n"
        return indent(f"**{title}**\n\n{body}", "> ", lambda _: True) + "\n"

    def _role(self, kind: str, content: str) -> str:
        titled = re.fullmatch(r"(.+?)\s*<(.+)>", content, re.DOTALL)
        text, name = titled.groups() if titled else ("", content)
        if kind == "glue:text":
            return self.page.quoted[name]
        if kind.removeprefix("py:") in _API_ROLES:
            return f"`{text or (name.rpartition('.')[2] if name.startswith('~') else name)}`"
        if kind == "cite:t":
            return ", ".join(self._citation(key, "{} ({})") for key in name.split(","))
        if kind == "cite:p":
            return f"({'; '.join(self._citation(key, '{}, {}') for key in name.split(','))})"
        if kind == "eq":
            return self._reference(f"({self.book.targets[name].text})", name)
        if kind in ("numref", "ref", "prf:ref", "doc"):
            return self._reference(text, name)
        raise KeyError(kind)

    def _citation(self, key: str, form: str) -> str:
        entry = self.book.bibliography[key.strip()]
        names = [" ".join(p.prelast_names + p.last_names) for p in entry.persons["author"]]
        authors = f"{names[0]} et al." if len(names) > 2 else " and ".join(names)
        text = form.format(_unicode(authors), entry.fields["year"])
        return _with_tip(text, _unicode(entry.fields["title"]))

    def _reference(self, text: str, address: str) -> str:
        """Link to a label, or to a page or one of its headings."""
        path, _, section = address.partition("#")
        if target := self.book.targets.get(address.removeprefix("#")):
            text = text or self(target.text)
            return (
                text if target.page is self.page else self._link(text, target.page, target.section)
            )
        name = posixpath.join(posixpath.dirname(self.page.name), posixpath.splitext(path)[0])
        page = self.book.pages[posixpath.normpath(name)] if path else self.page
        if section in self.book.targets and section not in page.headings:
            section = self.book.targets[section].section
        return self._link(text or page.title, page, section)

    def _link(self, text: str, page: Page, section: str) -> str:
        if self.site and page is not self.page:
            anchor = f"#{section}" if section else ""
            return f"[{text}]({self.site.rstrip('/')}/{page.name}.html{anchor})"
        if not page.is_chapter:
            return _with_tip(text, f"In the book: {page.title}")
        # JupyterLab's anchors keep a heading's capitals and punctuation.
        anchor = f"#{quote(page.headings[section].replace(' ', '-'), safe=':,')}" if section else ""
        name = "" if page is self.page and anchor else f"{page.path.stem}{self.suffix}.ipynb"
        return f"[{text}]({name}{anchor})"


def _with_tip(text: str, tip: str) -> str:
    return f'<abbr title="{html.escape(tip)}">{text}</abbr>'


def _unicode(tex: str) -> str:
    return str(Text.from_latex(tex))
