"""Keep the built site small: delete the files that no page can load, and shrink the figures."""

import shutil
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from cnae_book.reader.pictures import with_palette

UNUSED = (
    # Source maps, for debugging the theme.
    "scripts/*.map",
    "styles/*.map",
    # The theme lists a WOFF2 font before each of these.
    "vendor/fontawesome/**/*.ttf",
    # Sphinx reads the theme's translations from the package.
    "locales",
    # The pages' one MathJax bundle includes these. What its menu loads on demand stays.
    "mathjax/input/asciimath.js",
    "mathjax/input/tex*.js",
    "mathjax/output/chtml.js",
    "mathjax/ui/menu.js",
)
# The rules by which MathJax reads formulas aloud in English, and writes them in Braille.
SPEECH = {"base", "en", "nemeth"}


def lighten(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html":
        return
    static = Path(app.outdir, "_static")
    unused = [path for pattern in UNUSED for path in static.glob(pattern)]
    unused += set(static.glob("mathjax/*.js")) - {static / app.config.mathjax_path}
    unused += [path for path in static.glob("mathjax/sre/mathmaps/*") if path.stem not in SPEECH]
    for path in unused:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for path in Path(app.outdir, "_images").glob("*.png"):
        path.write_bytes(with_palette(path.read_bytes()))


def setup(app: Sphinx) -> dict[str, Any]:
    # After MathJax has been copied.
    app.connect("build-finished", lighten, priority=900)
    return {"parallel_read_safe": True}
