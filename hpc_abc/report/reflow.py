"""A matplotlib figure as images for the page: as it was drawn, and in one column for a phone."""

import base64
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from hpc_abc.report import style

NARROW = 3.0  # inches: on a screen of 390 px with a scroll bar, type of 7 points then has 11 px
SMALLEST = 11.05  # px, of any text on a screen
ROW = (1.5, 3.0)  # inches: the least and the most for a panel


class Picture(NamedTuple):
    address: str  # of an image, which can neither run anything nor restyle the page
    width: int  # px, at which its smallest text can just be read
    height: int
    share: float  # of the page's width

    @classmethod
    def of(cls, figure: Figure) -> "Picture":
        content = base64.b64encode(style.save(figure, "svg")).decode()
        sizes = (float(text.get_fontsize()) for text in figure.findobj(Text) if text.get_text())
        width, height = figure.get_size_inches() * 72 * SMALLEST / min(sizes, default=SMALLEST)
        share = figure.get_figwidth() / style.WIDTH
        return cls(f"data:image/svg+xml;base64,{content}", int(width) + 1, int(height), share)


def pictures(figure: Figure) -> tuple[Picture, Picture]:
    """The wide one and the narrow one, of a figure from `style.subplots`. The figure is changed."""
    wide = Picture.of(figure)
    _stack(figure)
    return wide, Picture.of(figure)


def _is_empty(axes: Axes) -> bool:
    return not axes.get_visible() or not (axes.axison or axes.texts or axes.get_legend())


def _label_alone(axes: Axes) -> None:
    """Panels that share an axis may have left its labels to a neighbour."""
    for axis, shared in ((axes.xaxis, axes.get_shared_x_axes()), (axes.yaxis, axes.get_shared_y_axes())):
        if len(siblings := shared.get_siblings(axes)) > 1:
            titles = {getattr(other, f"get_{axis.axis_name}label")() for other in siblings} - {""}
            axis.set_tick_params(label1On=True)
            if len(titles) == 1:
                axis.set_label_text(*titles)
    for text in (axes.title, axes.xaxis.label):
        text.set_wrap(True)


def _stack(figure: Figure) -> None:
    placed = [(axes, place) for axes in figure.axes if (place := axes.get_subplotspec())]
    panels = [axes for axes, _ in placed if not _is_empty(axes)]
    if not panels:
        return
    row = min(max(figure.get_figheight() / placed[0][1].get_gridspec().nrows, ROW[0]), ROW[1])
    for axes in (axes for axes, _ in placed if axes not in panels):
        axes.remove()
    for axes, place in zip(panels, figure.add_gridspec(len(panels), 1), strict=False):  # type: ignore[call-overload]
        axes.set_subplotspec(place)
        _label_alone(axes)
    figure.set_size_inches(NARROW, row * len(panels))
    for legend in list(figure.legends):
        names = [text.get_text().replace("\n", " ") for text in legend.get_texts()]
        legend.remove()
        style.legend(figure, list(filter(None, legend.legend_handles)), names)
