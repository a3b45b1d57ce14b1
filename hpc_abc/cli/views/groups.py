"""`test`."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from hpc_abc.analysis.comparisons import ALL, NOT_SHOWN, compared_pairs, comparison_name
from hpc_abc.analysis.population import NO_INFORMATION, Modelled
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.trade_offs import is_traded, trade_offs
from hpc_abc.cli.output import print_answer
from hpc_abc.cli.views.cells import estimate, short, span, with_intervals
from hpc_abc.wording import counted, listed

SAID = 5  # differences, each in a sentence


def _difference(row: Any, meanings: dict[str, str], pairs: dict[str, tuple[str, str]]) -> str:
    name = row.parameter + (f" ({meanings[row.parameter]})" if meanings.get(row.parameter) else "")
    is_borderline = getattr(row, "borderline", False)
    differs = "may differ" if is_borderline else "differs"
    if row.comparison == ALL:
        return f"{name} {differs} among the groups, though no one pair shows it."
    group, baseline = pairs[row.comparison]
    if row.finding == "differs":  # by its ranks, which the means need not follow
        text = f"{name} {differs} between {group} and {baseline}"
    else:
        text = f"{name} {'may be' if is_borderline else 'is'} {row.finding} in {group} than in {baseline}"
    size = estimate(row.effect, row.effect_low, row.effect_high)
    text += f": the {row.measure} is {size}." if size else "."
    if is_borderline:
        text += " This is borderline."
    if getattr(row, "further_finding", row.finding) != row.finding:
        text += f" With the other confounded columns allowed for, the finding is “{row.further_finding}”."
    return text


def findings(tests: pd.DataFrame, posteriors: Posteriors, modelled: Modelled) -> Iterator[str]:
    """Each difference with its size, then the comparisons that show none, and those that were not made."""
    model = posteriors.result.model if posteriors.result else None
    quantities = (*model.parameters, *model.extra_quantities) if model else ()
    rows = _rows(tests)
    pairs = {comparison_name(*pair): pair for pair in compared_pairs(posteriors)}
    found = rows[rows["discriminates"]]
    for row in found.head(SAID).itertuples():
        yield _difference(row, {quantity.name: quantity.meaning for quantity in quantities}, pairs)
    if len(found) > SAID:
        yield f"The table has {counted(len(found) - SAID, 'more difference')}."
    if traded := trade_offs(rows[rows["comparison"] == ALL]):
        yield f"There is a difference among the groups that the data cannot place: {traded}."
    quiet = []
    for comparison, own in rows[rows["comparison"] != ALL].groupby("comparison", sort=False):
        if traded := trade_offs(own):
            between = listed(pairs[str(comparison)])
            yield f"There is a difference between {between} that the data cannot place: {traded}."
        elif own["effect"].isna().all() and NOT_SHOWN not in set(own["finding"]):
            yield f"There is no answer for {comparison}: {listed(own['finding'].unique())}."
        elif not own["discriminates"].any():
            quiet.append(str(comparison))
    if quiet:
        yield f"No difference is shown in {listed(quiet)}. That does not rule one out."
    if vague := [name for name, own in rows.groupby("parameter")["finding"] if (own == NO_INFORMATION).all()]:
        yield f"The data say too little about {listed(map(str, vague))} to compare."
    if modelled.fit and modelled.fit.design.setting:
        yield f"The groups are compared {modelled.fit.design.setting}."


def _rows(tests: pd.DataFrame) -> pd.DataFrame:
    """Those of pairs, and those of all groups that say more."""
    overall = tests["comparison"] == ALL
    in_pairs = tests["parameter"].isin(tests["parameter"][tests["discriminates"] & ~overall])
    unpaired = is_traded(tests) & (not is_traded(tests[~overall]).any())
    return tests[~overall | (tests["discriminates"] & ~in_pairs) | unpaired]


def _effects(rows: pd.DataFrame, name: str) -> list[str]:
    """A ratio is marked as a factor."""
    cells = zip(with_intervals(rows, name), rows["measure"], strict=True)
    return [f"×{text}" if text and measure == "ratio" else text for text, measure in cells]


def print_tests(tests: pd.DataFrame, posteriors: Posteriors, modelled: Modelled) -> None:
    """The differences come first. The p-value is the one that decided."""
    is_published = not modelled.fit and (posteriors.are_maps or posteriors.saw_labels)
    rows = tests if is_published else _rows(tests)
    table = rows[["parameter", "comparison", "finding"]].copy()
    table["effect (95% interval)"] = _effects(rows, "effect")
    if is_published:
        table["H"] = rows["H"]
    table["adjusted p"] = [
        short(p, 2) for p in rows["p_adjusted" if is_published else "p_posterior_adjusted"]
    ]
    if "further_finding" in rows:
        table["further finding"] = rows["further_finding"]
        table["further effect"] = _effects(rows, "further_effect")
    order = rows.assign(unanswered=rows["effect"].isna(), quiet=rows["finding"] == NOT_SHOWN).sort_values(
        ["discriminates", "unanswered", "quiet"], ascending=[False, True, True]
    )
    print_answer(findings(tests, posteriors, modelled), table.loc[order.index])


def print_populations(populations: pd.DataFrame) -> None:
    table = populations[["parameter", "group"]].copy()
    table["mean (95% interval)"] = with_intervals(populations, "mean")
    table["95% of members"] = list(map(span, populations["range_low"], populations["range_high"]))
    table["sd"] = list(map(short, populations["sd"]))
    table["remark"] = populations["geometric"].map({True: "geometric", False: ""})
    table.loc[populations["uninformed"], "remark"] = "uninformed"
    print_answer([], table.iloc[populations["uninformed"].argsort(kind="stable")])
