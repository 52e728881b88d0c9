"""The site that `make docs` builds, and the notebooks on it."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
MODULES = ["eigentilt", "eigentilt.vision", "eigentilt.vision.attacks"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", folder], cwd=ROOT, check=True)
    return folder


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_is_in_the_reference(site, module):
    anchors = set(re.findall(r' id="([\w.]+)"', (site / "docs" / "reference.html").read_text("utf-8")))
    public = {f"{module}.{name}" for name in import_module(module).__all__}
    assert public - anchors - set(MODULES) == set()


def test_no_page_loads_anything_from_another_site(site):
    pages = [path.read_text("utf-8") for path in site.rglob("*") if path.suffix in (".html", ".css")]
    elsewhere = r"""(?:\bsrc=|<link[^>]*href=|url\(|@import )["']?((?:https?:)?//[^"') ]*)"""
    assert len(pages) > 10
    assert {address for page in pages for address in re.findall(elsewhere, page)} == set()


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/tutorials/*.ipynb")), ids=lambda path: path.name)
def test_the_tutorial_runs_and_shows_no_path_of_its_authors_machine(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not re.search(r'[\s"\'(]/(home|Users|root|tmp|work)/', path.read_text("utf-8"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
