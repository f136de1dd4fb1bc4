"""What the built site hands to a reader: the archive, the chapters, and the launch buttons."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from bs4 import BeautifulSoup

from cnae_book.reader.archive import ARCHIVE, FOLDER
from cnae_book.reader.copies import FETCH, INSTALL, readers_copy
from cnae_book.reader.outline import Outline, needs_data

pytestmark = pytest.mark.site

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build" / "html"


@pytest.fixture(scope="module")
def book():
    return Outline(ROOT)


def built(name, site=SITE):
    return BeautifulSoup((site / f"{name}.html").read_bytes(), "html.parser")


def download(page, selector):
    with page.expect_download() as started:
        page.click(selector)
    return started.value.suggested_filename, started.value.path()


@pytest.mark.parametrize("from_disk", [True, False])
def test_the_archive_and_a_chapter_download(browser, serve, book, from_disk):
    origin = f"{SITE.as_uri()}/" if from_disk else serve(SITE)
    copy = readers_copy(book, book.pages["notebooks/coil"], os.environ.get("SITE_URL", ""))
    with browser.new_page() as page:
        for name in ("book/index", "notebooks/coil"):
            page.goto(f"{origin}{name}.html")
            assert INSTALL in page.inner_text("article")
            saved, path = download(page, f"article a[href$='{ARCHIVE}']")
            assert saved == ARCHIVE
            with ZipFile(path) as archive:
                assert f"{FOLDER}/chapters/coil.ipynb" in archive.namelist()
        for link in (".run-this a[href$='.ipynb']", ".btn-download-source-button"):
            page.hover(".dropdown-download-buttons")
            saved, path = download(page, link)
            assert (saved, path.read_text(encoding="utf-8")) == ("coil.ipynb", copy)


@pytest.mark.parametrize("from_disk", [True, False])
def test_a_students_copy_and_the_full_one_download_under_two_names(browser, serve, from_disk):
    origin = f"{SITE.as_uri()}/" if from_disk else serve(SITE)
    with browser.new_page() as page:
        for name, files in {
            "notebooks/one_page": ["one_page.ipynb", "students/one_page_student.ipynb"],
            "book/teaching": ["assignments/idea.ipynb", "assignments/idea_solution.ipynb"],
        }.items():
            page.goto(f"{origin}{name}.html")
            for file in (SITE / "_sources" / "notebooks" / each for each in files):
                saved, path = download(page, f"article a[href$='/{file.name}']")
                assert (saved, path.read_bytes()) == (file.name, file.read_bytes())


def test_no_two_notebooks_to_download_have_one_name():
    names = [path.name for path in (SITE / "_sources").rglob("*.ipynb")]
    assert len(set(names)) == len(names) > 50


def test_each_chapter_says_how_to_run_it(book):
    for page in book.chapters:
        note = built(page.name).select_one(".run-this").text
        assert f"{INSTALL}, then jupyter lab chapters/{page.path.name}" in note
        assert (FETCH in note) == needs_data(page.path)


def test_figures_and_equations_have_the_same_numbers_in_copies_as_on_the_site(book):
    numbers = {}
    for page in book.chapters:
        html = built(page.name)
        numbers |= {f["id"]: f.select_one(".caption-number").text for f in html("figure", id=True)}
        numbers |= {n.parent["id"].removeprefix("equation-"): n.text for n in html(class_="eqno")}
    assert len(numbers) > 50
    for label, number in numbers.items():
        assert book.targets[label].text == number.strip("()# "), label


def test_buttons_lead_to_the_branch_that_the_workflow_pushes(tmp_path):
    """Build one chapter from the archive, which is no checkout, for a repository on disk."""
    shutil.unpack_archive(SITE / ARCHIVE, tmp_path)
    source, remote = tmp_path / FOLDER, tmp_path / "owner" / "name"
    chapters = "[file: notebooks/coil, file: book/numbered]"  # The search page reads the second.
    contents = f"format: jb-book\nroot: book/index\nchapters: {chapters}"
    (source / "_toc.yml").write_text(contents)
    settings = {"GITHUB_SERVER_URL": tmp_path.as_uri(), "GITHUB_REPOSITORY": "owner/name"}
    for command in (
        [Path(sys.executable).with_name("jupyter-book"), "build", "."],
        ["git", "init", "--bare", remote],
        ["bash", ".ci/push-chapters", remote],
    ):
        subprocess.run(command, cwd=source, env=os.environ | settings, check=True)

    html = built("notebooks/coil", source / "_build" / "html")
    assert html.select_one(".btn-source-repository-button")["href"] == remote.as_uri()
    binder, colab = (link["href"] for link in html.select(".dropdown-launch-buttons a"))

    def pushed(pattern, address):
        branch, path = re.fullmatch(pattern, address).groups()
        cells = json.loads(subprocess.check_output(["git", "show", f"{branch}:{path}"], cwd=remote))
        return branch, "".join(line for cell in cells["cells"] for line in cell["source"])

    branch, text = pushed(r"https://.*/v2/gh/owner/name/(\w+)\?urlpath=lab/tree/(.*)", binder)
    assert "load_coil20()" in text
    subprocess.run(["git", "cat-file", "-e", f"{branch}:environment.yml"], cwd=remote, check=True)
    branch, text = pushed(r"https://.*/github/owner/name/blob/(\w+)/(.*)", colab)
    assert f'%pip install -q "git+{remote.as_uri()}@{branch}"' in text


def test_there_are_launch_buttons_only_with_a_repository():
    buttons = built("notebooks/coil").select(".dropdown-launch-buttons a")
    assert len(buttons) == (2 if os.environ.get("GITHUB_REPOSITORY") else 0)
