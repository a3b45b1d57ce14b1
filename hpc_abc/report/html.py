"""A page as one HTML file, with nothing to fetch. It has one fixed script, and can do without."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup

from hpc_abc import __version__
from hpc_abc.analysis.words import cell
from hpc_abc.files.tables.export import printable
from hpc_abc.report import charts, reflow, style, svg
from hpc_abc.report.blocks import Glossary, Page, Section, Table
from hpc_abc.report.prose import Prose

SIGNATURE = '<meta name="generator" content="hpc_abc report">'
LONG = 24  # characters in a cell, beyond which it may break anywhere
# A table that needs more than so many characters in a row becomes a list of cards: on a phone, in a narrow
# window, or everywhere. The style sheet has the widths.
CARDS = {"cards-always": 108, "cards-narrow": 72, "cards-phone": 42}


class Laid(NamedTuple):
    """A table as text."""

    headings: list[str]
    rows: list[tuple[str, ...]]
    numeric: list[bool]
    cards: str

    @classmethod
    def of(cls, table: Table) -> "Laid":
        frame: pd.DataFrame = table.frame if table.shown is None else table.shown
        headings = list(map(cell, frame.columns))
        columns = [list(map(cell, values)) for _, values in frame.items()]
        needed = sum(_width(heading, cells) for heading, cells in zip(headings, columns, strict=True))
        cards = next((name for name, most in CARDS.items() if needed > most), "")
        numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
        return cls(headings, list(zip(*columns, strict=True)), numeric, cards)


def _width(heading: str, cells: list[str]) -> int:
    """Of a column whose text breaks at each space, with its padding. A heading is bold, and has an arrow."""
    words = [word for text in cells if len(text) <= LONG for word in text.split()]
    needed = [*map(len, words), *(len(word) + 2 for word in heading.split())]
    if any(len(text) > LONG for text in cells):
        needed.append(16)
    return 2 + max(needed, default=0)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hpc_abc.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": printable, "kind": lambda block: type(block).__name__}
    script = files("hpc_abc.report").joinpath("templates/page.js").read_text(encoding="utf-8")
    environment.globals |= {
        "signature": Markup(SIGNATURE),
        "version": __version__,
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "laid": Laid.of,
        "LONG": LONG,
        "pictures": reflow.pictures,
        "short": style.labels,
        "charts": charts,
        "svg": svg,
    }
    return environment.get_template("page.html")


def render(page: Page) -> str:
    blocks = page.blocks
    sections = [block for block in blocks if isinstance(block, Section)]
    terms = [term for block in blocks if isinstance(block, Glossary) for term in block.terms]
    term_anchors = {term: f"term-{number}" for number, term in enumerate(terms, 1)}
    sheet_anchors = {sheet.name: f"sheet-{number}" for number, sheet in enumerate(page.sheets, 1)}
    with style.styled():
        text = _template().render(
            page=page,
            anchors={section: f"section-{number}" for number, section in enumerate(sections, 1)},
            term_anchors=term_anchors,
            index=next((section for section in sections if section.lists_cases), None),
            prose=Prose(term_anchors, sheet_anchors, page.noun),
        )
    # The templates' indentation would be a twentieth of a large page. No user's text has a line break.
    return re.sub(r">\n\s*<", ">\n<", text)
