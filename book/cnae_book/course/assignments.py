"""Make an assignment's two notebooks, the starter and the solution, from one script.

The script marks each answer as nbgrader does, between ``# BEGIN SOLUTION`` and ``# END SOLUTION``.
A written task's model answer and its marks lie between ``# BEGIN ANSWER`` and ``# END ANSWER``,
which may span several cells.
"""

import re
from pathlib import Path

import jupytext
import nbformat

_WRITTEN = re.compile(r"^# BEGIN ANSWER\n(.*?)^# END ANSWER\n", re.MULTILINE | re.DOTALL)
_CODE = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION\n", re.MULTILINE | re.DOTALL)


def script(path: Path, solved: bool) -> str:
    blank = r"\1raise NotImplementedError  # Your code goes here.\n"
    text = _CODE.sub(r"\2" if solved else blank, path.read_text(encoding="utf-8"))
    return _WRITTEN.sub(r"\1" if solved else "# *Your answer.*\n", text)


def notebooks(root: Path) -> dict[str, str]:
    """Return the text of each notebook, by its file's name."""
    texts = {}
    for path in sorted((root / "book" / "assignments").glob("*.py")):
        for suffix, solved in [("", False), ("_solution", True)]:
            notebook = jupytext.reads(script(path, solved), "py:percent")
            kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
            notebook.metadata = {"kernelspec": kernel}
            for number, cell in enumerate(notebook.cells):
                cell.id, cell.metadata = f"cell-{number}", {}
            texts[f"{path.stem}{suffix}.ipynb"] = nbformat.writes(notebook) + "\n"
    return texts
