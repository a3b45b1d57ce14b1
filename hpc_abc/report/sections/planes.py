"""What was learned: the plane of DSSL, and the projection of the MAPs (Dutta et al. 2022, Figs 6 and 8)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from hpc_abc import summaries
from hpc_abc.errors import InputError
from hpc_abc.problem.batch import generator
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Plot, Section
from hpc_abc.report.sections.tables import Group, Tables
from hpc_abc.summaries import Learned, dssl
from hpc_abc.wording import listed

Plane = tuple[np.ndarray, list[Group]]  # points (cases, components), and whose they are


def planes_section(tables: Tables, learned: Learned) -> Section:
    assert tables.model.summaries is not None
    method = tables.model.summaries.method
    introduction = f"Simulations were compared with the data through summaries that {method.upper()} learned."
    blocks: list[Block] = [" ".join([introduction, *learned.notes])]
    if method == "dssl":
        features = [
            tables.model.features(x, x.observed[None], learned.places) for x in tables.result.cohort.cases
        ]
        points = summaries.apply(learned.summary, np.vstack(features))
        caption = (
            "The measurements in the learned plane. It was fitted to part the groups, so their "
            "parting is no evidence that they differ."
        )
        blocks.append(Plot("learned plane", caption, partial(_planes, {"": (points, tables.groups)})))
        blocks += _projection(tables)
    return Section("The learned summaries", blocks)


def _projection(tables: Tables) -> Iterator[Block]:
    if not tables.pairs:
        return
    labels, planes = tables.posteriors.groups, {}
    orders = {"true": np.arange(len(labels)), "shuffled": generator("projection").permutation(len(labels))}
    for title, order in orders.items():
        try:
            points = _project(tables, labels[order].tolist())
        except InputError as error:
            yield f"There is no projection of the MAPs: {error}."
            return
        groups = [group._replace(members=group.members[order]) for group in tables.groups]
        planes[f"{title} labels: adjusted Rand index {dssl.rand_index(points, labels[order]):.2f}"] = (
            points,
            groups,
        )
    caption = (
        "The MAPs, projected by LMNN so as to part the groups. On the right is the same with the labels "
        "shuffled: what parts there is memorised."
    )
    if tables.vague:
        caption += f" The MAPs of {listed(tables.vague)} are not informed, and are mostly noise."
    yield Plot("projection of the maps", caption, partial(_planes, planes))


def _project(tables: Tables, labels: list[str]) -> np.ndarray:
    assert tables.model.summaries is not None
    maps, neighbours = tables.posteriors.maps, tables.model.summaries.tuning["neighbours"]
    return summaries.apply(dssl.learn_from_estimates(maps, labels, neighbours=neighbours).summary, maps)


def _planes(planes: dict[str, Plane]) -> Figure:
    figure, (panels,) = style.subplots(1, len(planes), 3.6)
    for axes, (title, (points, groups)) in zip(panels, planes.items(), strict=True):
        flat = points.shape[1] == 1
        x, y = points[:, 0], style.jitter(len(points)) if flat else points[:, 1]
        for group in groups:
            look = {"color": group.colour, "marker": group.marker, "label": group.label}
            style.dots(axes, x[group.members], y[group.members], len(points) // 10, **look)
        axes.set(title=title, xlabel="first component", ylabel="(spread out)" if flat else "second component")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
