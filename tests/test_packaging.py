"""What an installation gets. The other tests run on the checkout, with every extra present."""

import ast
import re
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PROVIDERS = packages_distributions()


def normalised(requirement):
    return re.sub(r"[._]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


def declared(extras):
    requirements = [each for extra in extras for each in PROJECT["optional-dependencies"][extra]]
    names = set(map(normalised, PROJECT["dependencies"] + requirements))
    for nested in re.findall(r"eigentilt\[(.*?)\]", " ".join(requirements)):
        names |= declared(nested.split(","))
    return names


def imported(folder):
    for file in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_wheel_holds_every_file_of_the_package(tmp_path, monkeypatch):
    backend = pytest.importorskip("hatchling.build")
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / backend.build_wheel(str(tmp_path))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "src").rglob("*") if path.suffix in (".html", ".json", ".py"))
    assert packed == {path.relative_to(ROOT / "src").as_posix() for path in files} | {"eigentilt/py.typed"}


@pytest.mark.parametrize(
    ("folder", "extras"),
    [
        ("src", ["cluster", "onnx", "opencv", "serve", "transformers"]),
        ("src/eigentilt/io", ["vision"]),
        ("src/eigentilt/io/tables", []),
        ("src/eigentilt/vision", ["onnx", "opencv", "transformers"]),
        ("tests", ["dev"]),
    ],
)
def test_what_is_imported_is_declared(folder, extras):
    own = {"eigentilt", *(path.stem for path in (ROOT / "tests").glob("*.py"))}
    names = declared(extras)
    foreign = set(imported(ROOT / folder)) - own - sys.stdlib_module_names
    # Imports for another version of Python have no provider here.
    found = {name: set(map(normalised, PROVIDERS[name])) for name in foreign & PROVIDERS.keys()}
    assert "numpy" in found
    assert {name for name, sources in found.items() if not sources & names} == set()
