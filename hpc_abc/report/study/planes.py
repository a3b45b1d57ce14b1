"""What was learned: the plane of DSSL, and the projection of the MAPs (Dutta et al. 2022, Figs 6 and 8)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from hpc_abc import summaries
from hpc_abc.errors import InputError
from hpc_abc.files.stores.learned import Learned
from hpc_abc.problem.batch import generator
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Plot, Section
from hpc_abc.report.study.results import Group, Results
from hpc_abc.summaries import dssl
from hpc_abc.wording import listed

Plane = tuple[np.ndarray, list[Group]]  # points (donors, components), and whose they are


def planes_section(results: Results, learned: Learned) -> Section:
    method = results.study.settings.summaries.method
    introduction = f"Simulations were compared with the data through summaries that {method.upper()} learned."
    blocks: list[Block] = [" ".join([introduction, *learned.notes])]
    if method == "dssl":
        # DSSL leaves out the starting counts.
        points = learned.summarise(results.study.observed, results.study.times, np.full(2, np.nan))
        caption = (
            "The donors' measurements in the learned plane. It was fitted to part the groups, so their "
            "parting is no evidence that they differ."
        )
        blocks.append(Plot("learned plane", caption, partial(_planes, {"": (points, results.groups)})))
        blocks += _projection(results)
    return Section("The learned summaries", blocks)


def _projection(results: Results) -> Iterator[Block]:
    if not results.pairs:
        return
    labels, planes = results.posteriors.groups, {}
    orders = {"true": np.arange(len(labels)), "shuffled": generator("projection").permutation(len(labels))}
    for title, order in orders.items():
        try:
            points = _project(results, labels[order].tolist())
        except InputError as error:
            yield f"There is no projection of the MAPs: {error}."
            return
        groups = [group._replace(members=group.members[order]) for group in results.groups]
        planes[f"{title} labels: adjusted Rand index {dssl.rand_index(points, labels[order]):.2f}"] = (
            points,
            groups,
        )
    caption = (
        "The MAPs, projected by LMNN so as to part the groups. On the right is the same with the labels "
        "shuffled: what parts there is memorised."
    )
    if results.vague:
        caption += f" The MAPs of {listed(results.vague)} are not informed, and are mostly noise."
    yield Plot("projection of the maps", caption, partial(_planes, planes))


def _project(results: Results, labels: list[str]) -> np.ndarray:
    maps, neighbours = results.posteriors.maps, results.study.settings.summaries.neighbours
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
