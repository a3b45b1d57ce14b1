"""How far to trust what was found, in plain words."""

from collections.abc import Iterator

import numpy as np

from hpc_abc.analysis.cautions import SAW_LABELS, share
from hpc_abc.analysis.residuals import verdict_on_fit
from hpc_abc.analysis.words import number
from hpc_abc.report.blocks import Note, Section
from hpc_abc.report.sections.differences import published_note
from hpc_abc.report.sections.phrases import called
from hpc_abc.report.sections.tables import INFERRED_NOISE, Tables
from hpc_abc.wording import counted, listed

WORST = 3  # fits that are named
SMALL_GROUP = 50  # cases; the 95% interval of a sensitivity is then still wider than ±0.1


def trust_section(tables: Tables, title: str = "How far to trust it") -> Section:
    introduction = (
        "Before the data, each parameter may lie anywhere in its allowed range (its prior). The values that "
        f"still agree with a {tables.model.noun}'s measurements are its posterior."
    )
    parts = (_fit, _information, _design, _method, caution_notes, _computation, published_note)
    notes = [note for part in parts for note in part(tables)]
    return Section(title, [introduction, *notes])


def caution_notes(tables: Tables) -> Iterator[Note]:
    """Those with one headline make one note."""
    texts: dict[str, list[str]] = {}
    for headline, text in tables.cautions:
        texts.setdefault(headline, []).append(text)
    return (Note(headline, " ".join(own), "caution", names_cases=True) for headline, own in texts.items())


def _fit(tables: Tables) -> Iterator[Note]:
    """Only good news: `caution_notes` has the rest."""
    verdicts = set(map(verdict_on_fit, tables.result.values()))
    if verdicts - {"ok", "suspect value"}:
        return
    apart = ", apart from the values that may be mistyped" if "suspect value" in verdicts else ""
    if not tables.model.has_noise or tables.infers_noise:
        text = f"The measurements lie among the simulations, which may spread widely{apart}."
        text += f" {INFERRED_NOISE}" if tables.infers_noise else ""
        yield Note("No misfit was found.", text + _worst(tables), names_cases=True)
        return
    lead = f"The model fits {share(len(tables.result), tables.result)}"
    text = f"Its simulations match the measurements within their noise{apart}."
    if tables.cautions and len(tables.result) > 1:
        lead += ", taken one at a time"
    is_good = not tables.cautions and not tables.vague
    yield Note(f"{lead}.", text + _worst(tables), "good" if is_good else "plain", names_cases=True)


def _worst(tables: Tables) -> str:
    """A sentence to append."""
    if len(tables.result) <= WORST:
        return ""
    rows = tables.fits.nsmallest(WORST, "p_value")
    cases = (f"{name} (p = {number(p, 2)})" for name, p in zip(rows.iloc[:, 0], rows["p_value"], strict=True))
    return f" It fits worst in {listed(cases)}, where p is how often chance alone gives a worse fit."


def _information(tables: Tables) -> Iterator[Note]:
    whom = f"this {tables.model.noun}" if len(tables.result) == 1 else f"most {tables.model.noun}s"
    spreads, parameters = np.median(tables.spread, axis=0), tables.model.parameters
    best = ""
    if len(parameters) > max(len(tables.vague), 1) and np.isfinite(spreads).all():
        best = (
            f"They say most about {called(parameters[spreads.argmin()])}, and remove {1 - spreads.min():.0%} "
            "of the doubt about it."
        )
    if tables.vague:
        vague = listed(called(one) for one in parameters if one.name in tables.vague)
        text = f"They say little about {vague}, so a difference there could go unseen. {best}"
        yield Note(
            f"For {whom}, the data leave {counted(len(tables.vague), 'parameter')} open.",
            text.strip(),
            "caution",
        )
    elif np.isfinite(spreads).any():
        yield Note(
            f"The data inform every parameter for {whom}.", best, "plain" if tables.cautions else "good"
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
