"""What was learned: the plane of DSSL, and the projection of the MAPs (Dutta et al. 2022, Figs 6 and 8)."""

from collections.abc import Iterator

import numpy as np

from hpc_abc import summaries
from hpc_abc.errors import InputError
from hpc_abc.problem.batch import generator
from hpc_abc.report import charts, style
from hpc_abc.report.blocks import Block, Chart, Section
from hpc_abc.report.charts import Axis, Dots, Graph, Scale
from hpc_abc.report.sections.cohort_charts import group_keys
from hpc_abc.report.sections.tables import Group, Tables
from hpc_abc.summaries import Learned, dssl
from hpc_abc.wording import listed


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
        graph = _plane("The learned plane", points, tables.groups)
        blocks.append(Chart("learned plane", caption, [graph], group_keys(tables)))
        blocks += _projection(tables)
    return Section("The learned summaries", blocks)


def _projection(tables: Tables) -> Iterator[Block]:
    if not tables.pairs:
        return
    labels, planes = tables.posteriors.groups, []
    orders = {"true": np.arange(len(labels)), "shuffled": generator("projection").permutation(len(labels))}
    for title, order in orders.items():
        try:
            points = _project(tables, labels[order].tolist())
        except InputError as error:
            yield f"There is no projection of the MAPs: {error}."
            return
        groups = [group._replace(members=group.members[order]) for group in tables.groups]
        agreement = dssl.rand_index(points, labels[order])
        planes.append(_plane(f"{title} labels: adjusted Rand index {agreement:.2f}", points, groups))
    caption = (
        "The MAPs, projected by LMNN so as to part the groups. Beside it is the same with the labels "
        "shuffled: what parts there is memorised."
    )
    if tables.vague:
        caption += f" The MAPs of {listed(tables.vague)} are not informed, and are mostly noise."
    yield Chart("projection of the maps", caption, planes, group_keys(tables))


def _project(tables: Tables, labels: list[str]) -> np.ndarray:
    assert tables.model.summaries is not None
    maps, neighbours = tables.posteriors.maps, tables.model.summaries.tuning["neighbours"]
    return summaries.apply(dssl.learn_from_estimates(maps, labels, neighbours=neighbours).summary, maps)


def _plane(title: str, points: np.ndarray, groups: list[Group]) -> Graph:
    """Of points (cases, components). Those with one component are spread out."""
    x = points[:, 0]
    y = style.jitter(len(points)) if points.shape[1] == 1 else points[:, 1]
    size = 2 + charts.dot_size(len(points) // 10)
    marks = [Dots(x[one.members], y[one.members], one.colour, size, 0.8, one.marker) for one in groups]
    return Graph(title, Axis(Scale.around(x), "first component"), Axis(Scale.around(y)), marks)
