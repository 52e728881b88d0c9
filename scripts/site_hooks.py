"""MkDocs hooks. The site mirrors the repository, so that one relative link works in both."""

import re
from os.path import normpath
from pathlib import Path

import griffe
from mkdocs.structure.files import File, Files
from nbconvert import MarkdownExporter

ROOT = Path(__file__).parents[1]
# The theme keeps each cell of a table on one line.
STYLE = ".wy-nav-content { max-width: 62em } .wy-table-responsive table td { white-space: normal }"


class FunctionsFirst(griffe.Extension):
    """Where a package exports a function under the name of its file, as each attack is, show the function."""

    def on_module(self, *, mod, **_):
        for name in map(str, mod.exports or ()):
            if isinstance(file := mod.members.get(name), griffe.Module) and name in file.members:
                mod.members[name] = griffe.Alias(name, file.members[name], parent=mod)


class Notebook(File):
    def is_documentation_page(self):
        return True


def linked_from(page):
    """The files that a page's relative links lead to, in order."""
    links = re.findall(r"\]\((?!\w+:)([^)\s#]+)", page.read_text("utf-8"))
    return [path for link in links if (path := Path(normpath(page.parent / link))).is_file()]


def on_files(files, config):
    site = Files(file for file in files if file.src_dir != config.docs_dir)  # the theme's
    site.append(File.generated(config, "site.css", content=STYLE))
    pages = [ROOT / "README.md", *sorted(path for path in ROOT.glob("docs/**/*") if is_page(path))]
    for path in dict.fromkeys([*pages, *(target for page in pages for target in linked_from(page))]):
        name = path.relative_to(ROOT).as_posix()
        if path.suffix != ".ipynb":
            site.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
            continue
        text, resources = MarkdownExporter().from_filename(str(path), {"unique_key": path.stem})
        site.append(Notebook.generated(config, name, content=text))
        for figure, content in resources["outputs"].items():
            site.append(File.generated(config, Path(name).with_name(figure).as_posix(), content=content))

    # The menu follows the README's table of pages. Any others come after those.
    listed = reversed(dict.fromkeys(reversed(linked_from(ROOT / "README.md"))))
    menu = dict.fromkeys(filter(is_page, [pages[0], *listed, *pages]))
    config.nav = [path.relative_to(ROOT).as_posix() for path in menu]
    return site


def is_page(path):
    return path.suffix in (".md", ".ipynb") and ".ipynb_checkpoints" not in path.parts
