"""What every page shares. Users' text is escaped, and never goes into a figure."""

import base64
import io
from functools import cache

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def render(template: str, **values: object) -> str:
    page = environment().get_template(template).render(**values)
    return page.encode(errors="backslashreplace").decode()  # a file's name need not be valid Unicode


@cache
def environment() -> Environment:
    pages = Environment(
        loader=PackageLoader("eigentilt.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals["colour"] = colour
    return pages


def chart(width: float, height: float) -> tuple[Figure, Axes]:
    """Sizes are in inches."""
    figure = Figure((width, height), layout="tight")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return figure, axes


def figure_uri(figure: Figure) -> str:
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "eigentilt"}):  # the same results give the same page
        figure.savefig(file, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", file.getvalue())


def data_uri(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(contents).decode()}"
