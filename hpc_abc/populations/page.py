"""The page of a population store."""

from functools import partial
from pathlib import Path

import pandas as pd

from hpc_abc.analysis.words import number
from hpc_abc.populations import figures, tables
from hpc_abc.populations.comparisons import SIGNIFICANT, rho
from hpc_abc.populations.store import Calibration, Populations, read_populations
from hpc_abc.report.blocks import Block, Note, Page, Plot, Section, Table
from hpc_abc.report.provenance import settings_section
from hpc_abc.wording import counted, listed

_HEADINGS = {
    "rho": "ρ, fitted",
    "rho_hat": "ρ̂, fitted",
    "rho_half": "ρ, fitted to half",
    "rho_held_out": "ρ, held out",
    "jsd": "JSD",
    "median_against": "its median",
    "rank_biserial": "rank-biserial",
}


def _table(name: str, caption: str, frame: pd.DataFrame) -> Table:
    shown = frame.drop(columns="synthetic", errors="ignore")
    is_ours = name != "block-correlations"  # whose headings hold users' names
    headings = {column: _HEADINGS.get(column, column.replace("_", " ")) for column in shown if is_ours}
    return Table(name, caption, frame, shown.rename(columns=headings))


def _headline(cohort: Calibration) -> Note:
    fitted, held_out = (rho(cohort.distance(score, "population")) for score in ("fitted", "held_out"))
    text = f"{cohort.is_member.sum():,} models stand for {len(cohort.data):,} rows, at ρ = {number(fitted)}."
    if len(cohort.held_out):
        floor = number(rho(cohort.distance("held_out", "data")))
        scored = "A second calibration, to half of the rows, scores" if cohort.check_stop else "They score"
        text += f" {scored} ρ = {number(held_out)} on {len(cohort.held_out):,} held-out rows,"
        text += f" where the fitted rows themselves score {floor}."
    return Note(f"{cohort.name}.", text)


def _overview(populations: Populations) -> Section:
    left_out = [name for name in populations.settings.rho_hat_without if name in populations.biomarkers]
    blocks: list[Block] = [*map(_headline, populations.cohorts)]
    blocks += [Note("Caution.", warning, "caution") for warning in tables.warnings(populations)]
    caption = (
        f"ρ runs from 0, for equal distributions, to {number(0.83255 * len(populations.biomarkers))}. "
        + (f"ρ̂ leaves out {listed(left_out)}. " if left_out else "")
        + "“ranges” keeps any model within the data's ranges, “smc” is all the particles, and "
        "“population” is the subset that fits best. That choice fits noise too, so judge by the held-out ρ. "
        "“data” scores the fitted rows against the held-out ones, which shows the noise of two samples."
    )
    return Section("Fit", [*blocks, _table("methods", caption, tables.methods(populations))])


def _side_by_side(populations: Populations) -> Section:
    caption = "JSD is the Jensen-Shannon distance between the two, from 0 to 0.83."
    blocks: list[Block] = [_table("summary", caption, tables.summary(populations))]
    for c in populations.cohorts:
        caption = f"{c.name}: the share of the data and of the models in each bin."
        blocks.append(Plot(f"marginals-{c.name}", caption, partial(figures.marginals, populations, c)))
        if len(populations.biomarkers) > 1:
            caption = f"{c.name}: pairs of biomarkers{_first_few(len(populations.biomarkers))}."
            blocks.append(
                Plot(f"biomarkers-{c.name}", caption, partial(figures.biomarker_pairs, populations, c))
            )
    if (model := populations.settings.built_in) and len(model.times):
        caption = f"{model.trace_caption.format(**dict(model))}, and each cohort's mean in bold."
        blocks.append(Plot("waveforms", caption, partial(figures.waveforms, populations)))
    return Section("Data and population", blocks)


def _first_few(count: int) -> str:
    return f" (the first {figures.MAX_PAIRED})" if count > figures.MAX_PAIRED else ""


def _parameters(populations: Populations) -> Section:
    caption = "The median, the middle half and the middle 90% of each parameter."
    blocks: list[Block] = [Plot("parameters", caption, partial(figures.parameter_boxes, populations))]
    if len(populations.cohorts) > 1:
        caption = (
            f"Two-sided Mann-Whitney tests, significant at p < {SIGNIFICANT}. They treat the members as "
            "independent observations, so p falls as a population grows: read the effect size. A parameter "
            "can also shift because it stands in for another with a similar effect."
        )
        blocks.append(_table("shifts", caption, tables.shifts(populations)))
    caption = f"Pairs of parameters{_first_few(len(populations.parameters))}, over the whole box."
    blocks.append(Plot("parameter-pairs", caption, partial(figures.parameter_pairs, populations)))
    members = tables.members(populations)
    caption = "The first five members. For them all: hpc-abc populate STORE.h5 --table members --format csv"
    blocks.append(
        Table("members", caption, members, members[["cohort", *populations.parameters[:12]]].head())
    )
    return Section("Parameters", blocks)


def _block(populations: Populations) -> Section:
    scaled = listed(f"{name} × {number(factor)}" for name, factor in populations.settings.block.items())
    rejected = "The share newly rejected has no outputs after the block, and is left out of the changes."
    correlations = "The rank correlation of each parameter with each change."
    blocks: list[Block] = [
        f"Every member was simulated again with {scaled}.",
        Plot("block", "The changes, without the outermost 2%.", partial(figures.block_effects, populations)),
        _table("block", rejected, tables.block(populations)),
        _table("block-correlations", correlations, tables.correlations(populations)),
    ]
    return Section("Block", blocks)


def page(store: Path) -> Page:
    populations = read_populations(store)
    settings = populations.settings
    sections = [_overview(populations), _side_by_side(populations), _parameters(populations)]
    sections += [_block(populations)] if settings.block else []
    model = settings.built_in.title if settings.built_in else settings.model
    subtitle = (
        f"{model}, calibrated to the density of the data with {counted(settings.particles, 'particle')}"
    )
    return Page("Population of models", subtitle, [*sections, settings_section(store)], populations.synthetic)
