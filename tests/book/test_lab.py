"""Chapters in a real JupyterLab server, started as `make lab` starts it, on a copy of them."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import jupytext
import pytest
import requests

from cnae_book.reader.copies import readers_copy
from cnae_book.reader.outline import Outline

ROOT = Path(__file__).parents[2]
ALL_DRAWN = """() => {
  const cells = document.querySelectorAll(".jp-MarkdownCell");
  const prose = [...document.querySelectorAll(".jp-Notebook .jp-RenderedMarkdown")];
  const drawn = (node) => node.childElementCount && !node.textContent.includes("$");
  return cells.length > 5 && prose.length >= cells.length && prose.every(drawn);
}"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("book", "cnae_lib", "notebooks"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("_toc.yml", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    # JupyterLab then draws every cell, and not only those on the screen.
    settings = folder / "settings" / "@jupyterlab" / "notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    return folder


@pytest.fixture(scope="module")
def lab(checkout, tmp_path_factory):
    """Return the server's address and token."""
    home = tmp_path_factory.mktemp("jupyter")
    places = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")}
    places["JUPYTERLAB_SETTINGS_DIR"] = str(checkout / "settings")
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    # JupyterLab would otherwise look online for news and extensions.
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command = [sys.executable, "-m", "cnae_book.reader.lab", *options]
    with subprocess.Popen(command, cwd=checkout, env=os.environ | places) as server:
        try:
            while not list(home.glob("jpserver-*-open.html")):
                assert server.poll() is None, "The server stopped."
                time.sleep(0.1)
            info = json.loads(next(home.glob("jpserver-*.json")).read_text())
            yield info["url"], {"token": info["token"]}
        finally:
            server.terminate()


def test_a_save_writes_both_files_and_changes_only_the_edit(lab, checkout):
    url, token = lab
    address, script = f"{url}api/contents/noise.ipynb", checkout / "notebooks" / "noise.py"
    before = script.read_text(encoding="utf-8")
    model = requests.get(address, token).json()
    model["content"]["cells"][-1]["source"] += "\nmore = 1"
    model["content"]["cells"][1]["metadata"] |= {"scrolled": True, "editable": True}
    requests.put(address, params=token, json=model).raise_for_status()

    assert script.read_text(encoding="utf-8") == before + "more = 1\n"
    saved = jupytext.read(script.with_suffix(".ipynb"))
    assert saved.cells[-1].source.endswith("more = 1")
    assert saved.metadata.kernelspec.name == "python3"
    assert any(cell.get("outputs") for cell in saved.cells)


@pytest.mark.parametrize("newer", [".py", ".ipynb"])
def test_a_chapter_opens_whichever_of_its_files_was_written_last(lab, checkout, newer):
    url, token = lab
    for path in (checkout / "notebooks").glob("coil.*"):
        os.utime(path, (time.time() - 100 * (path.suffix != newer),) * 2)
    assert requests.get(f"{url}api/contents/coil.ipynb", token).status_code == 200


def test_sync_carries_an_edit_of_the_twin_into_the_notebook(checkout):
    script = checkout / "notebooks" / "runtime.py"
    script.write_text(script.read_text(encoding="utf-8") + "# 3. One more.\n", encoding="utf-8")
    command = [sys.executable, "-m", "jupytext", "--sync", "notebooks/runtime.py"]
    subprocess.run(command, cwd=checkout, check=True)
    cells = jupytext.read(script.with_suffix(".ipynb")).cells
    assert cells[-1].source.endswith("3. One more.")
    assert any(cell.get("outputs") for cell in cells)


def test_the_view_is_resolved_only_for_a_chapter_and_its_own_user(lab):
    url, token = lab

    def post(path, params):
        cell = {"path": path, "text": "{class}`~cnae_lib.CNAE`"}
        return requests.post(f"{url}cnae-book/plain", params=params, json=cell)

    assert post("noise.ipynb", token).json() == {"text": "`CNAE`"}
    assert post("Untitled.ipynb", token).json() == {"text": "{class}`~cnae_lib.CNAE`"}
    assert post("noise.ipynb", {}).status_code == 403


@pytest.mark.site
@pytest.mark.parametrize("downloaded", [False, True])
def test_a_chapter_reads_properly_in_the_browser(lab, checkout, browser, downloaded):
    (url, token), book, name = lab, Outline(checkout), "identifiability"
    chapter = book.pages[f"notebooks/{name}"]
    if downloaded:
        name = "download"
        copy = checkout / "notebooks" / f"{name}.ipynb"
        copy.write_text(readers_copy(book, chapter), encoding="utf-8")
    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        page.goto(f"{url}doc/tree/{name}.ipynb?token={token['token']}")
        page.wait_for_function(ALL_DRAWN)
        prose = page.locator(".jp-Notebook:visible .jp-RenderedMarkdown")
        text = " ".join(prose.all_text_contents())
        assert not re.findall(r"\{[a-z:]+\}|:[a-z-]+:|\(eq-|\$", text)
        assert not prose.locator("mjx-merror").count()
        assert "Theorem 2 of Lyu and Fu" in " ".join(prose.locator("blockquote").all_inner_texts())
        assert "def edge_products(" in " ".join(prose.locator("pre").all_inner_texts())
        assert f"{book.targets['fig-ridges'].text}. A quadratic term" in text
        assert all(value in text for value in chapter.quoted.values())
