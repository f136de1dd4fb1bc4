"""Rebuild notebooks from their .py twins and execute them: ``make notebooks [ONLY=name]``."""

import sys
from base64 import b64decode
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"
# The figure of the cell tagged "cover", for the README and the landing page.
COVER = NOTEBOOKS.parent / "book" / "static" / "clouds.png"
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def execute(script: Path) -> None:
    notebook, target = jupytext.read(script), script.with_suffix(".ipynb")
    if target.exists() and target.stat().st_mtime > script.stat().st_mtime:
        stored = [cell.source for cell in jupytext.read(target).cells]
        if stored != [cell.source for cell in notebook.cells]:
            sys.exit(
                f"{target.name} has edits that {script.name} lacks. To keep them, run "
                f"`jupytext --sync` on it; to drop them, touch {script.name}."
            )
    # Fixed ids and no timings keep an unchanged notebook byte for byte the same.
    notebook.metadata = {"kernelspec": KERNEL}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
    place = {"metadata": {"path": NOTEBOOKS}}
    NotebookClient(notebook, resources=place, record_timing=False, coalesce_streams=True).execute()
    nbformat.write(notebook, target)
    for cell in notebook.cells:
        if "cover" in cell.metadata.get("tags", []):
            COVER.write_bytes(b64decode(cell.outputs[0].data["image/png"]))


def main(names: list[str]) -> int:
    scripts = {script.stem: script for script in sorted(NOTEBOOKS.glob("*.py"))}
    if unknown := sorted(set(names) - set(scripts)):
        sys.exit(f"No notebook is named {unknown[0]!r}. Choose from {', '.join(scripts)}.")
    failed = False
    for name in names or scripts:
        print(f"Executing {name}", flush=True)
        try:
            execute(scripts[name])
        except CellExecutionError as error:
            print(f"{error}\n{name} failed, and keeps its stored outputs.", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
