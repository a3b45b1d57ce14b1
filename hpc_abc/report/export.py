"""A page's figures and tables as separate files."""

import re
from collections.abc import Iterator

from matplotlib.figure import Figure

from hpc_abc.files.tables.export import to_csv
from hpc_abc.report import style
from hpc_abc.report.blocks import Chart, Page, PairsPlot, Plot, ScatterPairs, Table
from hpc_abc.report.drawing import chart_figure
from hpc_abc.report.pairs_drawing import pairs_figure, scatter_figure

MAX_STEM = 50  # characters, of up to 4 bytes each; a file's name may have 255 bytes


def file_name(name: str, suffix: str, taken: set[str]) -> str:
    """Letters, digits and hyphens, and not yet `taken` even where case is ignored. Adds itself to those."""
    stem = re.sub(r"\W+", "-", name)[:MAX_STEM].strip("-")
    candidate, copies = f"{stem}.{suffix}", 1
    while candidate.casefold() in taken:
        copies += 1
        candidate = f"{stem}-{copies}.{suffix}"
    taken.add(candidate.casefold())
    return candidate


def _figure(block: Chart | Plot | PairsPlot | ScatterPairs, synthetic: bool) -> Figure:
    if isinstance(block, Chart):
        figure = chart_figure(block)
    elif isinstance(block, PairsPlot):
        figure = pairs_figure(block.samples, block.names, block.scales, block.point, block.truth, block.grey)
    elif isinstance(block, ScatterPairs):
        figure = scatter_figure(block)
    else:
        figure = block.draw()
    if synthetic:
        figure.text(0.998, 0.002, "synthetic data", ha="right", va="bottom", size=6, color=style.ORANGE)
    return figure


def files(page: Page, format: str) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content: figures in this format, and tables as CSV."""
    taken: set[str] = set()
    for block in page.blocks:
        if isinstance(block, Chart | Plot | PairsPlot | ScatterPairs) and block.name:
            with style.styled():
                content = style.save(_figure(block, page.synthetic), format)
            yield file_name(block.name, format, taken), content
        elif isinstance(block, Table) and block.name:
            unlabelled = page.synthetic and "synthetic" not in block.frame
            frame = block.frame.assign(synthetic="yes") if unlabelled else block.frame
            # Without the byte order mark, Excel garbles names that are not ASCII.
            text = to_csv(frame)
            yield file_name(block.name, "csv", taken), text.encode("utf-8" if text.isascii() else "utf-8-sig")
