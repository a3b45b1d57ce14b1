"""What a page is made of. Every string here is plain text, so users' names can go anywhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    from hpc_abc.report.charts import Graph, Key, Scale


@dataclass(frozen=True)
class Note:
    """A statement that stands out, after a lead in bold."""

    lead: str
    text: str
    tone: Literal["plain", "good", "caution"] = "plain"
    names_cases: bool = False  # the text lists cases, whose names then link to their sheets


@dataclass(frozen=True)
class Table:
    name: str  # of the exported file; "" is not exported
    caption: str
    frame: pd.DataFrame  # exported at full precision
    shown: pd.DataFrame | None = None  # on the page instead, where a reader needs fewer columns or words
    names_cases: bool = False  # in its first column


@dataclass(frozen=True)
class Chart:
    """Graphs side by side, or strips one below the other."""

    name: str  # of the exported file; "" is not exported
    caption: str
    graphs: Sequence[Graph]
    keys: Sequence[Key] = ()


@dataclass(frozen=True)
class Plot:
    """Any matplotlib figure, drawn only when it is needed, and in the page's style.

    On a phone the panels of `style.subplots` stand in one column.
    """

    name: str  # of the exported file
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class PairsPlot:
    """Of one posterior."""

    name: str  # of the exported file
    caption: str
    samples: np.ndarray  # (draws, parameters)
    names: Sequence[str]
    scales: Sequence[Scale]
    point: np.ndarray  # the MAP
    truth: np.ndarray | None = None
    grey: Sequence[int] = ()  # the parameters that the data do not inform


@dataclass(frozen=True)
class ScatterPairs:
    """Of several sets of points."""

    name: str  # of the exported file
    caption: str
    names: Sequence[str]
    scales: Sequence[Scale]
    keys: Sequence[Key]
    points: Sequence[np.ndarray]  # for each key: (points, at least the names), NaN where missing


@dataclass(frozen=True)
class Glossary:
    """Each term and its meaning. Wherever the page uses one, it links here."""

    terms: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False  # until it is clicked
    lists_cases: bool = False  # each sheet leads back to it

    @property
    def opening(self) -> int:
        """How many blocks stay with the title in print: any paragraphs, and what they introduce."""
        return 1 + next((i for i, block in enumerate(self.blocks) if not isinstance(block, str)), 0)


Block = str | Note | Table | Chart | Plot | PairsPlot | ScatterPairs | Glossary | Section  # str: a paragraph


@dataclass(frozen=True, eq=False)
class Sheet:
    """One case. It is shown alone, and printed on a page of its own."""

    name: str
    subtitle: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]
    synthetic: bool = False  # labels the page, each printed sheet and each exported file
    sheets: Sequence[Sheet] = ()
    noun: str = "case"  # for what has a sheet
    source: str = ""  # the files that it was made from, with their dates
    shows_sheets: bool = False  # all of them, and before the sections

    @property
    def blocks(self) -> list[Block]:
        """Every one, at any depth."""
        return list(walk([*self.sections, *(block for sheet in self.sheets for block in sheet.blocks)]))


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """Every block, at any depth, in reading order."""
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)
