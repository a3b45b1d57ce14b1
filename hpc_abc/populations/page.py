"""The page of a population store."""

import math
from functools import partial
from pathlib import Path

import pandas as pd

from hpc_abc.analysis.words import interval, number
from hpc_abc.populations import figures, findings, tables
from hpc_abc.populations.built_in import Meaning
from hpc_abc.populations.cautions import cautions
from hpc_abc.populations.drivers import NOTABLE
from hpc_abc.populations.settings import ONLY_COHORT
from hpc_abc.populations.shifts import CERTAIN
from hpc_abc.populations.store import Populations, read_populations
from hpc_abc.report.blocks import Block, Glossary, Note, Page, Plot, Section, Table
from hpc_abc.report.provenance import settings_section
from hpc_abc.report.sections.phrases import sentence
from hpc_abc.wording import counted, listed

FURTHEST = math.sqrt(math.log(2))  # of the Jensen-Shannon distance


def _of(name: str, caption: str) -> str:
    """A lone table has no name of the user's."""
    return caption if name == ONLY_COHORT else f"{name}. {caption}"


def _findings(populations: Populations, shifts: pd.DataFrame | None) -> Section:
    blocks: list[Block] = [Note(lead, text) for lead, text in findings.opening(populations, shifts)]
    blocks += [Note("Caution.", warning, "caution") for warning in cautions(populations)]
    blocks.append(
        "Each model is the same set of equations with other values of the parameters. The population is a "
        "set of models whose biomarkers are spread like those of the recordings. Many other populations "
        "would match them as well, so a model is no estimate of any one recording."
    )
    return Section("Findings", blocks)


def _drivers(populations: Populations) -> Section:
    frame = tables.drivers(populations)
    strongest = f" Only the {figures.MAX_PAIRED} strongest parameters are drawn."
    caption = "The effect of each parameter on each biomarker, with the other parameters held fixed."
    caption += strongest if len(populations.parameters) > figures.MAX_PAIRED else ""
    blocks: list[Block] = [
        Plot(f"drivers-{c.name}", _of(c.name, caption), partial(figures.drivers, populations.only(c.name)))
        for c in populations.cohorts
    ]
    caption = (
        "Each driver with its effect. “Explained” is the share of the biomarker's variation that a straight "
        "line through all the parameters accounts for. This describes the model, and not the recordings."
    )
    blocks.append(Table("drivers", caption, frame, findings.drivers_in_words(frame)))
    return Section("Which parameters drive which biomarker", blocks)


def _summary(populations: Populations) -> Table:
    frame = tables.summary(populations)
    shown = frame[["cohort"]].assign(biomarker=frame["biomarker"].map(populations.settings.heading))
    for source, title in (("data", figures.RECORDINGS), ("population", "population")):
        pairs = frame[[f"{source}_mean", f"{source}_sd"]].to_numpy()
        shown[title] = [f"{number(mean)} ± {number(sd, 2)}" for mean, sd in pairs]
    caption = "Each biomarker's mean ± standard deviation, and the JSD between the two."
    return Table("summary", caption, frame, findings.labelled(shown.assign(JSD=frame["jsd"].round(2))))


def _fit(populations: Populations) -> Section:
    blocks: list[Block] = []
    for c in populations.cohorts:
        caption = _of(c.name, "The share of the recordings and of the models at each value.")
        blocks.append(
            Plot(f"marginals-{c.name}", caption, partial(figures.marginals, populations.only(c.name)))
        )
    left_out = [name for name in populations.settings.rho_hat_without if name in populations.biomarkers]
    caption = (
        "The distance ρ of each set from the recordings; lower is better. The population is the part of all "
        "calibrated models that fits best. That choice fits noise too, so judge by the held-out ρ."
        + (f" ρ̂ leaves out {listed(left_out)}." if left_out else "")
    )
    methods = tables.methods(populations)
    blocks += [_summary(populations), Table("methods", caption, methods, findings.methods_in_words(methods))]
    if (model := populations.settings.built_in) and len(model.times):
        caption = f"{model.trace_caption.format(**dict(model))}, as simulated, with the mean in bold."
        blocks.append(Plot("waveforms", caption, partial(figures.waveforms, populations, model)))
    if (count := len(populations.biomarkers)) > 1:
        caption = f"Pairs of biomarkers{_first_few(count)}."
        pairs = [
            figures.biomarker_pairs(populations.only(c.name), f"biomarkers-{c.name}", _of(c.name, caption))
            for c in populations.cohorts
        ]
        blocks.append(Section("Pairs of biomarkers", pairs, folded=True))
    return Section("How well it fits", blocks)


def _first_few(count: int) -> str:
    return f" (the first {figures.MAX_PAIRED})" if count > figures.MAX_PAIRED else ""


def _parameters(populations: Populations) -> Section:
    count, frame = len(populations.parameters), tables.parameters(populations)
    caption = "The median, the middle half and the middle 90% of each parameter, on its whole allowed range."
    caption += f" The first {figures.MOST_PANELS} are drawn." if count > figures.MOST_PANELS else ""
    blocks: list[Block] = [Plot("parameters", caption, partial(figures.parameter_ranges, populations))]
    if populations.settings.built_in:
        blocks.insert(0, populations.settings.built_in.about_parameters)
    shown = frame[["cohort"]].assign(parameter=frame["parameter"].map(populations.settings.heading))
    shown["median (middle 90%)"] = list(map(interval, frame["median"], frame["5%"], frame["95%"]))
    shown["resolution"], shown["confounded with"] = frame["resolution"].round(2), frame["confounded_with"]
    caption = "Where the resolution is near 0, a parameter's spread says nothing about the recordings."
    blocks.append(Table("parameters", caption, frame, findings.labelled(shown)))
    pairs = figures.parameter_pairs(
        populations, "parameter-pairs", f"Pairs of parameters{_first_few(count)}."
    )
    members = tables.members(populations)
    caption = "The first five. For them all: `hpc-abc populate STORE.h5 --table members --format csv`"
    first = findings.labelled(members[["cohort", *populations.parameters[:12]]].head())
    first.insert(0, "", [f"Model {i + 1}" for i in range(len(first))], allow_duplicates=True)
    blocks.append(Section("Single models", [pairs, Table("members", caption, members, first)], folded=True))
    return Section("Parameters", blocks)


def _comparison(populations: Populations, frame: pd.DataFrame) -> Section:
    caption = (
        f"The shift of each parameter's mean from {populations.cohorts[0].name}, with its 95% interval. The "
        "uncertainty is that of the recordings, and of which parameters explain them. A shift is significant "
        "if the recordings differ beyond their noise, and the chance that this parameter changed is above "
        f"{CERTAIN}."
    )
    shown = findings.shifts_in_words(frame)
    shown["parameter"] = shown["parameter"].map(populations.settings.heading)
    return Section("Comparison of cohorts", [Table("shifts", caption, frame, shown)])


def _terms(populations: Populations) -> Section:
    count = len(populations.biomarkers)
    terms = {
        "biomarker": "A quantity that is measured in each recording, and that each model predicts.",
        "ρ": "A distance between two sets, over every biomarker and every pair of them. It runs from 0, "
        f"if they are spread alike, to {number(FURTHEST * count)}.",
        "JSD": f"The Jensen-Shannon distance, which is the same for one biomarker: from 0 to {FURTHEST:.2f}.",
        "held-out": "Of recordings that the calibration never saw.",
        "effect": "How far a biomarker moves when a parameter rises by its standard deviation among the "
        "models. It is in the biomarker's own standard deviations.",
        "driver": f"A parameter whose effect on a biomarker is above {NOTABLE} in size, and is no chance.",
        "within the ranges": "The usual, simpler way: to keep every random model whose biomarkers all lie "
        "between the lowest and the highest recording.",
        "resolution": "The share of a change in a parameter that the biomarkers would put down to it.",
        "confounded": "A change in either parameter would look much the same.",
    }
    for name in (*populations.biomarkers, *populations.parameters):
        words, detail = populations.meanings.get(name, Meaning(""))
        if words or detail:
            terms[name] = f"{sentence(words)} {detail}".strip()
    return Section("Terms", [Glossary(terms)])


def _block(populations: Populations) -> Section:
    scaled = listed(f"{name} × {number(factor)}" for name, factor in populations.settings.block.items())
    rejected = "The share newly rejected has no outputs after the block, and is left out of the changes."
    changes, frame = tables.block(populations), tables.correlations(populations)
    shown = findings.labelled(changes).rename(columns=lambda heading: heading.replace("_", " "))
    shown["biomarker"] = shown["biomarker"].map(populations.settings.heading)
    correlations = "The rank correlation of each parameter with each change."
    blocks: list[Block] = [
        f"Every member was simulated again with {scaled}.",
        Plot("block", "The changes, without the outermost 2%.", partial(figures.block_effects, populations)),
        Table("block", rejected, changes, shown),
        Table("block-correlations", correlations, frame, findings.labelled(frame).round(2)),
    ]
    return Section("Block", blocks)


def page(store: Path) -> Page:
    populations = read_populations(store)
    settings = populations.settings
    shifts = tables.shifts(populations) if len(populations.cohorts) > 1 else None
    sections = [_findings(populations, shifts)]
    sections += [] if shifts is None else [_comparison(populations, shifts)]
    sections += [_drivers(populations), _fit(populations), _parameters(populations)]
    sections += [_block(populations)] if settings.block else []
    model = settings.built_in.title if settings.built_in else settings.model
    subtitle = f"{model}, calibrated to {counted(sum(len(c.data) for c in populations.cohorts), 'recording')}"
    return Page(
        "Population of models",
        subtitle,
        [*sections, _terms(populations), settings_section(store)],
        populations.synthetic,
    )
