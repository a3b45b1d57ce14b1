"""A page as one HTML file, with no script and nothing to fetch."""

import base64
import re
from typing import NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from hpc_abc import __version__
from hpc_abc.analysis.words import cell
from hpc_abc.files.tables.export import printable
from hpc_abc.report import style
from hpc_abc.report.blocks import Page, Plot, Section, walk
from hpc_abc.report.panels import sheet

SIGNATURE = '<meta name="generator" content="hpc_abc report">'


class Picture(NamedTuple):
    width: float  # points
    height: float
    address: str  # of the figure as an image, which can neither run anything nor restyle the page

    @classmethod
    def of(cls, figure: Figure) -> "Picture":
        content = base64.b64encode(style.save(figure, "svg")).decode()
        width, height = (figure.get_size_inches() * 72).round(2)
        return cls(width, height, f"data:image/svg+xml;base64,{content}")


def _marks(plot: Plot, backdrop: Picture) -> Markup:
    """As elements of the page itself: a browser needs 20 ms to open each SVG image, and there may be 500."""
    assert plot.marks
    figure = sheet(backdrop.width / 72, backdrop.height / 72)
    plot.marks(figure.axes[0])
    # matplotlib escapes all text. Its other ids are hashes of what they name, so they may be repeated.
    svg = style.save(figure, "svg").decode()
    return Markup(re.sub(r'<g id="\w+">', "<g>", svg[svg.index("<g ") : svg.rindex("</svg>")]))


def _numeric(frame: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in frame.dtypes]


def render(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hpc_abc.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell, "text": printable, "kind": lambda block: type(block).__name__}
    blocks = list(walk(page.sections))
    sections = [block for block in blocks if isinstance(block, Section)]
    shared = dict.fromkeys(block.draw for block in blocks if isinstance(block, Plot) and block.marks)
    with style.styled():
        backdrops = {draw: Picture.of(draw()) for draw in shared}
        return environment.get_template("page.html").render(
            page=page,
            signature=SIGNATURE,
            version=__version__,
            anchors={section: f"section-{number}" for number, section in enumerate(sections, 1)},
            backdrops=backdrops,
            backdrop_ids={draw: f"backdrop-{number}" for number, draw in enumerate(backdrops, 1)},
            picture=Picture.of,
            marks=_marks,
            full_width=style.WIDTH * 72,
            numeric=_numeric,
        )
