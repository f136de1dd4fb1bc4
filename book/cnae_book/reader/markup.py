"""Find the pieces of MyST markup in a page's text.

A copy replaces each piece in place, and keeps the rest as it was written. MyST's own parser cannot
serve: it gives no position for a role or a link, and does not write Markdown.
"""

import re
from dataclasses import dataclass
from textwrap import dedent

# One pattern, so that nothing inside code or mathematics is taken for markup.
MARKUP = re.compile(
    r"""
      (?P<block>^(?P<indent>[ ]*)(?P<fence>`{3,}|:{3,})(?:\{(?P<directive>[\w:-]+)\})?
          (?P<argument>[^\n]*)\n(?P<body>.*?)^(?P=indent)(?P=fence)[ ]*$)
    | (?P<equation>\$\$(?P<tex>.*?)\$\$(?:[ ]*\((?P<tag>[\w:-]+)\))?)
    | (?P<target>^\((?P<name>[\w:-]+)\)=$)
    | (?P<role>\{(?P<kind>[\w:-]+)\}`(?P<content>[^`]*)`)
    | (?P<link>(?<!!)\[(?P<text>(?:[^][$]|\$[^$]*\$)*)\]\((?P<address>[^)\s]+)\))
    | (?P<verbatim>`[^`]+`|\$[^$]+\$)
    | (?P<heading>^\#+(?=[ ](?P<title>[^\n]+)))
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_OPTION = re.compile(r":([\w-]+):[ ]*(.*)\n")


@dataclass(frozen=True)
class Directive:
    """A fenced block that names a directive, such as a theorem or quoted source."""

    kind: str
    argument: str
    options: dict[str, str]
    body: str

    @classmethod
    def parse(cls, match: re.Match[str]) -> "Directive":
        """Part the options of a matched block from its body."""
        body, options = dedent(match["body"]), {}
        while option := _OPTION.match(body):
            options[option[1]] = option[2].strip().strip('"')
            body = body[option.end() :]
        return cls(match["directive"], match["argument"].strip(), options, body.strip("\n"))

    @property
    def label(self) -> str | None:
        return self.options.get("name") or self.options.get("label")
