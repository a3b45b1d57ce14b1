"""How far to trust what was found, in plain words."""

from collections.abc import Iterator

import numpy as np

from hpc_abc.analysis.cautions import SAW_LABELS, share
from hpc_abc.analysis.residuals import verdict_on_fit
from hpc_abc.report.blocks import Block, Note, Section, Table
from hpc_abc.report.sections.tables import MARK, Tables
from hpc_abc.wording import counted, listed

SMALL_GROUP = 50  # cases; the 95% interval of a sensitivity is then still wider than ±0.1


def trust_section(tables: Tables) -> Section:
    parts = (_fit, _cautions, _information, _computation, _design, _method)
    return Section("How far to trust it", [note for part in parts for note in part(tables)])


def estimates_section(tables: Tables) -> Section:
    """The opening for one data set with no name."""
    blocks: list[Block] = list(_cautions(tables))
    if not blocks and verdict_on_fit(tables.result.first) == "ok":
        text = "The run showed no sign of trouble. To test the posterior's claims, use `hpc-abc validate`."
        blocks.append(Note("No warnings.", text, "good"))
    if tables.vague:
        blocks.append(
            Note(f"The data say little about {listed(tables.vague)}.", "Most of the prior remains.")
        )
    table = tables.result.first.summary().loc[list(tables.model.names)].reset_index()
    caption = "“spread” is the posterior's over the prior's: near 1, the data say little."
    blocks.append(
        Table("estimates", caption, table.assign(MAP=tables.posteriors.maps[0], spread=tables.spread[0]))
    )
    return Section("Findings", [*blocks, *(tables.result.learned.notes if tables.result.learned else ())])


def _cautions(tables: Tables) -> Iterator[Note]:
    """Those with one headline make one note."""
    texts: dict[str, list[str]] = {}
    for headline, text in tables.cautions:
        texts.setdefault(headline, []).append(text)
    return (Note(headline, " ".join(own), "caution") for headline, own in texts.items())


def _fit(tables: Tables) -> Iterator[Note]:
    """Only good news: `_cautions` has the rest."""
    verdicts = set(map(verdict_on_fit, tables.result.values()))
    if verdicts - {"ok", "suspect value"}:
        return
    apart = ", apart from the values that may be mistyped" if "suspect value" in verdicts else ""
    if not tables.model.has_noise:
        text = f"The measurements lie among the simulations, which may spread widely{apart}."
        yield Note("No misfit was found.", text)
        return
    lead = f"The model fits {share(len(tables.result), tables.result)}"
    text = f"Its simulations match the measurements within their noise{apart}."
    if tables.cautions and len(tables.result) > 1:
        lead += ", taken one at a time"
    yield Note(f"{lead}.", text, "plain" if tables.cautions else "good")


def _information(tables: Tables) -> Iterator[Note]:
    whom = f"this {tables.model.noun}" if len(tables.result) == 1 else f"most {tables.model.noun}s"
    left = sorted(zip(np.median(tables.spread, axis=0), tables.model.names, strict=True))
    shares = listed(f"{part:.0%} for {name}" for part, name in left if name not in tables.vague and part >= 0)
    narrowed = f"Taking the uncertainty before the data as 100%, it is now about {shares}." if shares else ""
    if tables.vague:
        noise = f"The likeliest value (MAP) of such a parameter is mostly noise, and is marked {MARK}."
        lead = f"For {whom}, the data say little about {listed(tables.vague)}."
        yield Note(lead, f"{noise} {narrowed}".strip(), "caution")
    elif shares:
        yield Note(
            f"The data inform every parameter for {whom}.", narrowed, "plain" if tables.cautions else "good"
        )


def _computation(tables: Tables) -> Iterator[Note]:
    if failed := int(tables.convergence["failed"].sum()):
        yield Note(f"{counted(failed, 'simulation')} failed,", "and they were left out.", "caution")


def _design(tables: Tables) -> Iterator[Note]:
    if not tables.pairs:
        return
    smallest = min(int((tables.posteriors.groups == name).sum()) for name in tables.posteriors.group_names)
    if smallest < SMALL_GROUP:
        text = (
            f"With {counted(smallest, tables.model.noun)} in the smallest group, read the intervals and not "
            f"the single figures. New {tables.model.noun}s must confirm any finding."
        )
        yield Note("The study is small.", text, "caution")


def _method(tables: Tables) -> Iterator[Note]:
    if tables.posteriors.saw_labels and tables.pairs:
        yield Note("The group labels shaped the estimates.", SAW_LABELS, "caution")
    if not tables.model.has_noise:
        text = "With no noise model, simulations only come near the data, as far as the budget allows."
        yield Note("The intervals are approximate.", text, "caution")
