"""Results in a notebook or at the prompt: their display and their figures."""

from __future__ import annotations

import io
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.problem.result import Posterior, Result
from hpc_abc.wording import unknown

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_DRAWN, MOST_ROWS, MOST_NAMED = 12, 30, 60  # parameters in a figure, rows of a table, names on an axis
WIDE = 10  # draws whose 99th percentile is so many times their median are better seen in logs


def as_text(headline: str, table: pd.DataFrame, warnings: Sequence[str]) -> str:
    rows = table.to_string(max_rows=MOST_ROWS, float_format="{:.4g}".format)
    return "\n".join([headline, rows, *(f"Warning: {text}" for text in warnings)])


def as_html(headline: str, table: pd.DataFrame, warnings: Sequence[str]) -> str:
    rows = table.to_html(max_rows=MOST_ROWS, float_format="{:.4g}".format)  # which escapes the names
    notes = "".join(f"<p><strong>Warning:</strong> {escape(text)}</p>" for text in warnings)
    return f"<p>{escape(headline)}</p>{notes}{rows}"


def _chosen(names: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    wanted = [wanted] if isinstance(wanted, str) else wanted
    for name in wanted or ():
        if name not in names:
            raise InputError(unknown("parameter", name, names))
    return list(wanted or names[:MOST_DRAWN])


def _is_wide(values: np.ndarray) -> bool:
    return bool(values.min() > 0 and np.quantile(values, 0.99) > WIDE * np.median(values))


def shown(figure: Figure) -> Figure:
    """A figure that pyplot did not make shows itself in a notebook only if it can give an image."""

    def png() -> bytes:
        figure.savefig(stream := io.BytesIO(), format="png", dpi=110)
        return stream.getvalue()

    figure._repr_png_ = png  # type: ignore[attr-defined]
    return figure


def posterior_figure(posterior: Posterior, parameters: Sequence[str] | None) -> Figure:
    from hpc_abc.report import style
    from hpc_abc.report.charts import Scale
    from hpc_abc.report.pairs_drawing import pairs_figure

    names = _chosen(posterior.parameters, parameters)
    samples = np.column_stack([posterior[name] for name in names])
    with style.styled():
        return shown(pairs_figure(samples, names, [Scale.around(x, _is_wide(x)) for x in samples.T]))


def result_figure(result: Result, parameters: Sequence[str] | None) -> Figure:
    from hpc_abc.report import style

    names = _chosen(result.model.names, parameters)
    groups = np.array([one.case.group for one in result.values()])
    quantiles, places = np.quantile(result.samples, [0.5, 0.05, 0.95], axis=1), np.arange(len(result))
    with style.styled():
        figure, (panels,) = style.subplots(
            1, len(names), 1.2 + 0.14 * min(len(result), MOST_NAMED), sharey=True
        )
        for axes, name in zip(panels, names, strict=True):
            column = result.model.names.index(name)
            for i, group in enumerate(dict.fromkeys(groups)):
                own = groups == group
                median, low, high = quantiles[:, own, column]
                axes.hlines(places[own], low, high, color=style.colour(i))
                axes.plot(median, places[own], "o", color=style.colour(i))
            parameter = result.model.parameters[column]
            axes.set(
                xlabel=style.label(parameter.heading, 24), xscale="log" if parameter.logarithmic else "linear"
            )
        if len(result) <= MOST_NAMED:
            panels[0].set_yticks(places, style.labels(list(result), 24))
        panels[0].invert_yaxis()
        if any(groups):
            style.legend(
                figure, list(panels[0].lines), [name or "no group" for name in dict.fromkeys(groups)]
            )
        style.label_log_axes(figure)
    return shown(figure)
