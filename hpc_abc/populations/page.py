"""The page of a population store."""

from functools import partial
from pathlib import Path

import pandas as pd

from hpc_abc.analysis.words import interval, number
from hpc_abc.populations import figures, tables
from hpc_abc.populations.comparisons import rho
from hpc_abc.populations.settings import ONLY_COHORT
from hpc_abc.populations.shifts import CERTAIN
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
}


def _table(name: str, caption: str, frame: pd.DataFrame) -> Table:
    shown = frame.drop(columns="synthetic", errors="ignore")
    if set(shown["cohort"]) == {ONLY_COHORT}:
        shown = shown.drop(columns="cohort")
    is_ours = name != "block-correlations"  # whose headings hold users' names
    headings = {column: _HEADINGS.get(column, column.replace("_", " ")) for column in shown if is_ours}
    return Table(name, caption, frame, shown.rename(columns=headings))


def _called(cohort: Calibration, otherwise: str) -> str:
    """A lone table has no name of the user's, and "data" would mislabel what is simulated."""
    return otherwise if cohort.name == ONLY_COHORT else cohort.name


def _headline(cohort: Calibration) -> Note:
    fitted, held_out = (rho(cohort.distance(score, "population")) for score in ("fitted", "held_out"))
    text = f"{cohort.is_member.sum():,} models stand for {len(cohort.data):,} rows, at ρ = {number(fitted)}."
    if len(cohort.range_theta):
        text += f" Calibration to ranges gives {number(rho(cohort.distance('fitted', 'ranges')))}."
    if len(cohort.held_out):
        floor = number(rho(cohort.distance("held_out", "data")))
        scored = "A second calibration, to half of the rows, scores" if cohort.check_stop else "They score"
        text += f" {scored} ρ = {number(held_out)} on {len(cohort.held_out):,} held-out rows,"
        text += f" where the fitted rows themselves score {floor}."
    return Note(f"{_called(cohort, 'The population')}.", text)


def _overview(populations: Populations) -> Section:
    largest = 0.83255 * len(populations.biomarkers)
    left_out = [name for name in populations.settings.rho_hat_without if name in populations.biomarkers]
    blocks: list[Block] = [*map(_headline, populations.cohorts)]
    blocks += [Note("Caution.", warning, "caution") for warning in tables.warnings(populations)]
    caption = (
        f"ρ is a distance. It runs from 0, for equal distributions, to {number(largest)}. "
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
        caption = f"{_called(c, 'Histograms')}: the share of the data and of the models in each bin."
        blocks.append(Plot(f"marginals-{c.name}", caption, partial(figures.marginals, populations, c)))
        if len(populations.biomarkers) > 1:
            caption = (
                f"{_called(c, 'Scatter')}: pairs of biomarkers{_first_few(len(populations.biomarkers))}."
            )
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
    caption = (
        "Resolution is the share of a parameter's change that the biomarkers would put down to it. Near 0, "
        "its spread is that of the box, and says nothing about the recordings. A change in a parameter "
        "that it is confounded with would look much the same."
    )
    blocks.append(_table("parameters", caption, tables.parameters(populations)))
    caption = f"Pairs of parameters{_first_few(len(populations.parameters))}, over the whole box."
    blocks.append(Plot("parameter-pairs", caption, partial(figures.parameter_pairs, populations)))
    members = tables.members(populations)
    caption = "The first five members. For them all: hpc-abc populate STORE.h5 --table members --format csv"
    blocks.append(
        Table("members", caption, members, members[["cohort", *populations.parameters[:12]]].head())
    )
    return Section("Parameters", blocks)


def _finding(cohort: str, rows: pd.DataFrame) -> Note:
    claims = [
        f"{row['parameter']} {'rises' if row['shift'] > 0 else 'falls'} by {number(abs(row['shift']), 2)}"
        for _, row in rows[rows["significant"]].iterrows()
    ]
    if claims:
        text = f"{listed(claims)}. Others may have changed unseen: read their intervals."
    elif rows["cohorts_differ"].any():
        text = "The recordings differ, but these biomarkers cannot tell which parameters are the cause."
    else:
        text = "The recordings show no shift in any parameter."
    return Note(f"From {rows['against'].iloc[0]} to {cohort}.", text)


def _comparison(populations: Populations) -> Section:
    frame = tables.shifts(populations)
    rows = frame[frame["method"] == "population"]
    blocks: list[Block] = [_finding(str(name), own) for name, own in rows.groupby("cohort", sort=False)]
    shown = rows[["cohort", "parameter"]].assign(
        shift=[
            interval(shift, low, high, partial(number, digits=2))
            for shift, low, high in rows[["shift", "shift_low", "shift_high"]].to_numpy()
        ],
        chance=rows["chance"].round(2),
        significant=rows["significant"],
        **{"confounded with": rows["confounded_with"]},
    )
    caption = (
        "The shift of each parameter's mean, with its 95% interval. The uncertainty is that of the "
        "recordings, and of which parameters explain them. A shift is significant if the recordings differ "
        f"beyond their noise, and the chance that this parameter changed is above {CERTAIN}."
    )
    return Section("Comparison of cohorts", [*blocks, Table("shifts", caption, frame, shown)])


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
    sections = [_overview(populations)]
    sections += [_comparison(populations)] if len(populations.cohorts) > 1 else []
    sections += [_side_by_side(populations), _parameters(populations)]
    sections += [_block(populations)] if settings.block else []
    model = settings.built_in.title if settings.built_in else settings.model
    subtitle = (
        f"{model}, calibrated to the density of the data with {counted(settings.particles, 'particle')}"
    )
    return Page("Population of models", subtitle, [*sections, settings_section(store)], populations.synthetic)
