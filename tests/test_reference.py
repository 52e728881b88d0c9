"""docs/reference.md against the code. Each section is headed by its module."""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text("utf-8")
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
ROWS = [
    (module, subject, text)
    for module, section in SECTIONS.items()
    for first, text in re.findall(r"^\| (`.*?) \| (.*) \|$", section, re.MULTILINE)
    for subject in re.findall(r"`(.*?)`", first)
]
CALLS = [(module, *call[:-1].split("(", 1)) for module, call, _ in ROWS if "(" in call]
RESULTS = [row for row in ROWS if "(" not in row[1]]


def named(module, path):
    """A dotted name's object. A field stands for the dataclass that it holds."""
    found = import_module(module)
    for name in path.split("."):
        if dataclasses.is_dataclass(found) and (hint := get_type_hints(found).get(name)):
            found = next(filter(dataclasses.is_dataclass, (hint, *get_args(hint))))
        else:
            found = getattr(found, name, None) or import_module(f"{module}.{name}")
    return found


@pytest.mark.parametrize("module", [name for name in SECTIONS if hasattr(import_module(name), "__all__")])
def test_every_public_name_is_there_and_every_function_has_its_signature(module):
    public = {name: named(module, name) for name in import_module(module).__all__}
    functions = {name for name, value in public.items() if inspect.isfunction(value)}
    assert public.keys() <= set(re.findall(r"`(\w+)", SECTIONS[module]))
    assert functions <= {name for where, name, _ in CALLS if where == module}


@pytest.mark.parametrize(("module", "name", "parameters"), CALLS, ids=[name for _, name, _ in CALLS])
def test_the_parameters_are_the_real_ones(module, name, parameters):
    stub = eval(f"lambda {parameters.replace('…', '...')}: None", dict(vars(import_module(module))))
    shown = inspect.signature(stub).parameters
    real = [
        each for each in inspect.signature(named(module, name)).parameters.values() if each.name != "self"
    ]
    assert [(each.name, each.kind) for each in shown.values()] == [(each.name, each.kind) for each in real]
    for each in real:
        default = shown[each.name].default
        assert each.default is not each.empty if default is ... else each.default == default, each.name


@pytest.mark.parametrize(("module", "name", "text"), RESULTS, ids=[name for _, name, _ in RESULTS])
def test_the_fields_are_the_real_ones(module, name, text):
    fields = dataclasses.fields(named(module, name))
    assert set(re.findall(r"`(\w+)`", text)) == {field.name for field in fields}
