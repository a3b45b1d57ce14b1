"""How the groups differ, in everyday words: with a size, a baseline and what could explain it away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hpc_abc.analysis.comparisons import is_notable
from hpc_abc.analysis.groups import LEVEL
from hpc_abc.analysis.trade_offs import is_traded, trade_offs
from hpc_abc.analysis.words import number
from hpc_abc.problem.model import Quantity
from hpc_abc.report.blocks import Note
from hpc_abc.report.sections.phrases import called, change, change_range, roughly, than, with_unit
from hpc_abc.report.sections.tables import Pair, Tables, marked_names
from hpc_abc.wording import counted, first_few, listed

MAX_PAIRS = 3  # that are spelled out in one note
MAX_GROUPS = 4  # likewise
MAX_FINDINGS = 6  # quantities with a note of their own

Found = tuple[Pair, pd.Series]  # and its row for one quantity


def _range(row: pd.Series, quantity: Quantity, effect: str = "effect") -> str:
    return change_range(row[f"{effect}_low"], row[f"{effect}_high"], row["measure"] == "ratio", quantity.unit)


def _size(found: Found, quantity: Quantity) -> str:
    """As in "24% lower in a than in b"."""
    pair, row = found
    size = change(row["effect"], row["measure"] == "ratio", quantity.unit)
    return f"{size} in {pair.group} {than(size)} in {pair.baseline}"


def _baseline(tables: Tables, pair: Pair, index: int) -> str:
    means = np.array([tables.group_means[name][index] for name in (pair.group, pair.baseline)])
    if np.isnan(means).any():
        return ""
    own, baseline = (with_unit(text, tables.quantities[index].unit) for text in roughly(means))
    return f"It is typically {own}, against {baseline}."


def _chance(tables: Tables, row: pd.Series, is_borderline: bool) -> str:
    p = number(row["p_adjusted" if tables.posteriors.saw_labels else "p_posterior_adjusted"], 2)
    if is_borderline:
        return f"The evidence is borderline: chance could still explain it (adjusted p = {p})."
    return f"Chance is an unlikely cause (adjusted p = {p})."


def _rivals(tables: Tables, row: pd.Series, quantity: Quantity) -> Iterator[str]:
    """Beside chance."""
    if "further_effect" in row and not np.isnan(row["further_effect"]):
        size = change(row["further_effect"], row["measure"] == "ratio", quantity.unit)
        yield (
            f"Allowing for what else differs between the groups, it is {size} "
            f"({_range(row, quantity, 'further_effect')})."
        )
    elif others := [name for name in tables.confounded if name not in tables.allowed_for]:
        yield f"The groups also differ in {listed(others, MAX_GROUPS)}, which could be the cause."
    yield tables.model.rivals_of_difference(tables.result, quantity.name)


def _finding(tables: Tables, overall: pd.Series, index: int) -> Note:
    quantity = tables.quantities[index]
    subject = called(quantity, capital=True)
    found = [(pair, pair.tests.iloc[index]) for pair in tables.pairs if is_notable(pair.tests).iloc[index]]
    found = [one for one in found if np.isfinite(one[1]["effect"])]
    found.sort(key=lambda one: one[1]["p_posterior_adjusted"])
    if not found:
        lead = f"{subject} {'may differ' if overall['borderline'] else 'differs'} between the groups."
        text = [_chance(tables, overall, overall["borderline"]), "No one pair of groups stands out."]
        return Note(lead, " ".join([*text, *_rivals(tables, overall, quantity)]).strip())
    pair, row = found[0]
    is_sure = not row["borderline"]
    if tables.posteriors.saw_labels:  # the published test does not allow for the number of pairs
        is_sure = is_sure and overall["discriminates"] and not overall["borderline"]
    text = [
        _baseline(tables, pair, index),
        f"The data allow anything {_range(row, quantity)} (the 95% interval).",
        _chance(tables, row, not is_sure),
    ]
    if tables.posteriors.saw_labels and not overall["discriminates"] and not overall["borderline"]:
        text.append(
            "It shows only in pairs, and that does not allow for the number of pairs that were tried."
        )
    if others := [
        _size(one, quantity) + (" (borderline)" if one[1]["borderline"] else "") for one in found[1:]
    ]:
        text.append(f"It is also about {first_few(others, MAX_PAIRS - 1)}.")
    lead = f"{subject} {'is' if is_sure else 'may be'} about {_size(found[0], quantity)}."
    return Note(lead, " ".join(filter(None, [*text, *_rivals(tables, row, quantity)])))


def _alike(tables: Tables, pairs: list[Pair]) -> Note:
    """With the size of what could have been missed."""
    if len(pairs) == len(tables.pairs) > 1:
        lead = "Nothing differs clearly between the groups."
    else:
        between = [f"between {pair.group} and {pair.baseline}" for pair in pairs]
        if len(between) > MAX_PAIRS:
            between[MAX_PAIRS - 1 :] = [f"in {len(between) - MAX_PAIRS + 1} other pairs"]
        lead = f"Nothing differs clearly {', or '.join(between)}."
    text = "That does not show that they are alike."
    spreads = np.median(tables.spread, axis=0)
    best = int(np.nan_to_num(spreads, nan=np.inf).argmin())
    names = [one.name for one in tables.quantities]
    if (name := tables.model.names[best]) in names:
        quantity = tables.quantities[index := names.index(name)]
        rows = [(pair, pair.tests.iloc[index]) for pair in pairs[:MAX_PAIRS]]
        limits = [
            f"{_range(row, quantity)} in {pair.group} {than(_range(row, quantity))} in {pair.baseline}"
            for pair, row in rows
            if np.isfinite(row["effect_low"])
        ]
        if limits:
            text += f" The best-measured parameter, {called(quantity)}, could be anything {listed(limits)}."
    return Note(lead, text)


def difference_notes(tables: Tables) -> Iterator[Note]:
    if isinstance(tables.tests, str):
        if tables.result.truth is None and len(tables.result) > 1:
            yield Note("No groups were compared:", f"{tables.tests}.")
        return
    overall, fit = tables.tests.iloc[: len(tables.quantities)], tables.modelled.fit
    if fit and fit.fault:
        yield Note("No groups were compared:", f"the cohort model failed, as {fit.fault}.", "caution")
        return
    in_a_pair = np.any([is_notable(pair.tests) for pair in tables.pairs], axis=0)
    anywhere = is_notable(overall).to_numpy() | in_a_pair
    order = np.argsort(overall["p_posterior_adjusted"].to_numpy(), kind="stable")
    notable = order[anywhere[order]]
    for index in notable[:MAX_FINDINGS]:
        yield _finding(tables, overall.iloc[index], index)
    if len(notable) > MAX_FINDINGS:
        more = counted(len(notable) - MAX_FINDINGS, "more parameter")
        yield Note(f"{more} may differ:", "see “The groups in numbers”.")
    traded = [
        (f"between {pair.group} and {pair.baseline}", pair.tests)
        for pair in tables.pairs
        if is_traded(pair.tests).any()
    ]
    if is_unpaired := not traded and is_traded(overall).any():
        traded = [("among the groups", overall)]
    for where, tests in traded[:MAX_PAIRS]:
        yield Note(
            f"There is a difference {where} that the data cannot place:",
            f"{trade_offs(tests)}. A change in one of them would look like a change in another.",
        )
    compared = [
        pair for pair in tables.pairs if not (fit and fit.design.entangled(pair.group, pair.baseline))
    ]
    alike = [pair for pair in compared if not (is_notable(pair.tests) | is_traded(pair.tests)).any()]
    if alike and (len(alike) < len(tables.pairs) or not (len(notable) or is_unpaired)):
        yield _alike(tables, alike)


def _is_disputed(tests: pd.DataFrame) -> pd.Series:
    """A borderline result, or a trade-off, is at odds with neither answer."""
    is_open = tests["borderline"] | is_traded(tests)
    return ((tests["p_adjusted"] < LEVEL) != is_notable(tests)) & ~is_open & tests["H"].notna()


def published_note(tables: Tables) -> Iterator[Note]:
    if isinstance(tables.tests, str) or (tables.modelled.fit and tables.modelled.fit.fault):
        return
    overall, text = tables.tests.iloc[: len(tables.quantities)], "It sees only the likeliest values (MAPs)."
    if _is_disputed(overall).any():
        found = listed(marked_names(overall)[overall["p_adjusted"] < LEVEL]) or "no parameter"
        yield Note("The published test disagrees.", f"{text} Over all groups, it singles out {found}.")
    elif in_pairs := [
        f"{name} between {pair.group} and {pair.baseline}"
        for pair in tables.pairs
        for name in marked_names(pair.tests)[_is_disputed(pair.tests) & ~is_notable(pair.tests)]
    ]:
        text += f" Taking each pair of groups alone, it singles out {first_few(in_pairs, MAX_PAIRS)}."
        yield Note("The published test disagrees.", text)
