"""How far to trust what was found, in plain words."""

from collections.abc import Iterator

import numpy as np

from hpc_abc.models.platelet import PARAMETERS
from hpc_abc.problem.sample import STOP_REASONS
from hpc_abc.report.blocks import Note, Section
from hpc_abc.report.findings.checks import NAMED, copied_values, is_rough, piled_donors, systematic_errors
from hpc_abc.report.findings.lookalikes import study_doubts
from hpc_abc.report.study.results import MARK, Results
from hpc_abc.wording import counted, listed

SMALL_GROUP = 50  # donors; the 95% interval of a sensitivity is then still wider than ±0.1


def trust_section(results: Results) -> Section:
    parts = (_fit, _copies, _information, _lookalikes, _computation, _design, _method)
    return Section("How far to trust it", [note for part in parts for note in part(results)])


def _share(count: int, total: int) -> str:
    if total == 1:
        return "the donor"
    return f"all {total:,} donors" if count == total else f"{count:,} of the {total:,} donors"


def _fit(results: Results) -> Iterator[Note]:
    fit, total = results.fit, len(results.fit)
    misfit, suspects = fit["donor"][results.misfit], fit[fit["suspect"] != ""]
    shared = systematic_errors(results.study)
    if len(misfit):
        lead = f"The model does not fit {_share(len(misfit), total).replace('all', 'any of the')}."
        yield Note(lead, f"The parameters mean little for {listed(misfit, NAMED)}.", "caution")
    elif not results.study.settings.has_noise:
        yield Note(
            "No misfit was found.", "The measurements lie among the simulations, which may spread widely."
        )
    else:
        lead = f"The model fits {_share(total, total)}{', taken one at a time' * bool(shared)}."
        apart = ", apart from the values that may be mistyped" * bool(len(suspects))
        text = f"Its simulations match the measurements within their noise{apart}."
        yield Note(lead, text, "plain" if shared else "good")
    if shared:
        text = f"These measurements tend to lie to one side of its fit: {listed(shared, NAMED)}."
        yield Note("The model has errors that the donors share.", text, "caution")
    if len(suspects):
        values = listed(suspects["donor"] + " (" + suspects["suspect"] + ")", NAMED)
        yield Note(f"{counted(len(suspects), 'value')} may be mistyped.", f"Check {values}.", "caution")


def _copies(results: Results) -> Iterator[Note]:
    if copied := copied_values(results.study):
        text = f"They agree too exactly for chance: {copied}. Compare them with the laboratory's record."
        yield Note("Some values may have been copied, and not measured.", text, "caution")


def _lookalikes(results: Results) -> Iterator[Note]:
    if doubts := study_doubts(results.study):
        yield Note("A good fit can name the wrong cause.", " ".join(doubts), "caution")


def _information(results: Results) -> Iterator[Note]:
    whom = "this donor" if len(results.fit) == 1 else "most donors"
    left = sorted(zip(np.median(results.spread, axis=0), PARAMETERS, strict=True))
    shares = listed(f"{share:.0%} for {name}" for share, name in left if name not in results.vague)
    narrowed = f"Taking the uncertainty before the test as 100%, it is now about {shares}."
    if not results.vague:
        yield Note(f"The data inform every parameter for {whom}.", narrowed, "good")
        return
    noise = f"The likeliest value (MAP) of such a parameter is mostly noise, and is marked {MARK}."
    lead = f"For {whom}, the data say little about {listed(results.vague)}."
    yield Note(lead, f"{noise} {narrowed}" if shares else noise, "caution")


def _computation(results: Results) -> Iterator[Note]:
    table = results.convergence
    for stop, rows in table[~table["converged"]].groupby("stop"):
        lead = f"The computation did not finish for {_share(len(rows), len(table))}."
        yield Note(lead, f"For {listed(rows['donor'], NAMED)}, {STOP_REASONS[str(stop)]}.", "caution")
    if len(rough := table["donor"][is_rough(table)]):
        text = f"The data may seem to say more than they do. Run again with more: {listed(rough, NAMED)}."
        yield Note(f"There were too few particles for {_share(len(rough), len(table))}.", text, "caution")
    if piled := piled_donors(table):
        lead = (
            f"A parameter presses against the edge of its allowed range in {_share(len(piled), len(table))}."
        )
        yield Note(lead, f"Its true value may lie beyond that edge: {listed(piled, NAMED)}.", "caution")
    if failed := int(table["failed"].sum()):
        yield Note(f"{counted(failed, 'simulation')} failed,", "and they were left out.", "caution")
    if results.study.shard.total > 1:
        yield Note(
            "This is only part of a study:",
            f"shard {results.study.shard}. Merge the shards first.",
            "caution",
        )


def _design(results: Results) -> Iterator[Note]:
    if len(settings := results.confounding["setting"][results.confounding["confounded"]]):
        names = listed(f"“{name}”" for name in settings)
        text = f"They also differ in {names}, which could cause any difference."
        yield Note("The groups differ in more than their label.", text, "caution")
    if results.pairs:
        sizes = [
            int((results.posteriors.groups == name).sum()) for name in results.posteriors.compared_groups()
        ]
        if min(sizes) < SMALL_GROUP:
            text = (
                f"With {counted(min(sizes), 'donor')} in the smallest group, read the intervals and not the "
            )
            yield Note(
                "The study is small.",
                text + "single figures. New donors must confirm any finding.",
                "caution",
            )


def _method(results: Results) -> Iterator[Note]:
    if results.posteriors.saw_labels and results.pairs:
        text = (
            "The summaries (DSSL) were learned from them, and they can separate almost any labelling. So the "
            "p-values are too small, and no score from the parameters is truly held out."
        )
        yield Note("The group labels shaped the estimates.", text, "caution")
    if not results.study.settings.has_noise:
        text = "These settings leave out measurement noise, and stop at a budget, not at the exact posterior."
        yield Note("The intervals are approximate.", text, "caution")
