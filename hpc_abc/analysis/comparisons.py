"""Which parameters differ between the groups (Dutta et al. 2022, Tables 1 and 2), and by how much."""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress

import numpy as np
import pandas as pd

from hpc_abc.analysis import groups as statistics
from hpc_abc.analysis.coordinates import from_coordinates
from hpc_abc.analysis.population import NO_INFORMATION, CohortFit, Modelled
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.trade_offs import TRADED, is_traded, ridge_notes, with_trade_offs
from hpc_abc.problem.batch import generator
from hpc_abc.wording import listed

ORDER = "In “a vs b”, the effect is a's mean over b's (a ratio, ×) or a's mean less b's (a difference)."
ALL = "all"  # the comparison of more than two groups
UNCLEAR, NOT_SHOWN = "unclear", "not shown"
EFFECT = ["effect", "effect_low", "effect_high"]
COLUMNS = [
    *("parameter", "comparison", "H", "p", "p_adjusted", "discriminates"),
    *("p_posterior", "p_posterior_adjusted", "borderline", "measure", *EFFECT, "uninformed", "finding"),
]


def compared_pairs(posteriors: Posteriors) -> list[tuple[str, str]]:
    """Each group, then the baseline that it is measured against. Pairs with the reference come first."""
    return [(group, baseline) for baseline, group in combinations(posteriors.compared_groups(), 2)]


def comparison_name(group: str, baseline: str) -> str:
    return f"{group} vs {baseline}"


def is_notable(tests: pd.DataFrame) -> pd.Series:
    """Which rows differ, clearly or as a borderline case."""
    return tests["discriminates"] | tests.get("borderline", False)


def group_tests(posteriors: Posteriors, modelled: Modelled | None = None) -> pd.DataFrame:
    """A row for each quantity and comparison: `all` the groups if there are over two, then each `a vs b`.

    H, p and p_adjusted are Kruskal-Wallis on the MAPs. `finding` is the answer. With a cohort model, that
    gives the answer and the effect. Without one, each case's own posterior does.
    """
    pairs, names = compared_pairs(posteriors), tuple(posteriors.compared_groups())
    compared: list[tuple[str, ...]] = [names, *pairs] if len(names) > 2 else list(pairs)
    published = [_published(posteriors, groups) for groups in compared]
    fit = modelled.fit if modelled else None
    if modelled and fit:
        answers = cohort_effects(fit, pairs)
        if modelled.wider:
            answers = list(map(_both_ways, answers, cohort_effects(modelled.wider, pairs)))
        answers = [_overall(answers), *answers] if len(names) > 2 else answers
        tables = [own.merge(h, "left", "parameter") for own, h in zip(answers, published, strict=True)]
    else:
        tested = published if posteriors.are_maps else _permuted(posteriors, compared, published)
        tables = [_case_by_case(posteriors, *own) for own in zip(compared, tested, strict=True)]
    if not (posteriors.are_maps or posteriors.saw_labels or (fit and fit.fault)):
        tables = with_trade_offs(tables, pairs, posteriors, fit)
    for groups, own in zip(compared, tables, strict=True):
        own["comparison"] = ALL if len(groups) > 2 else comparison_name(*groups)
    table = pd.concat(tables, ignore_index=True)
    if traded := fit.traded if fit else ridge_notes(posteriors, is_pooled=False):
        table = _unbounded(table, table["parameter"].isin(traded) & ~is_notable(table))
    return table[[*(name for name in COLUMNS if name in table), *table.filter(like="further_")]]


def _unbounded(table: pd.DataFrame, rows: pd.Series) -> pd.DataFrame:
    """Without these rows' intervals, which would rule out differences that the data cannot show."""
    table = table.copy()
    table.loc[rows, table.columns.str.contains("effect")] = np.nan
    for column in table.columns.intersection(["finding", "further_finding"]):
        table.loc[rows & (table[column] == UNCLEAR), column] = NOT_SHOWN
    return table


def _published(posteriors: Posteriors, names: tuple[str, ...]) -> pd.DataFrame:
    members = np.isin(posteriors.groups, names)
    statistic, p = statistics.kruskal_wallis(posteriors.maps[members], posteriors.groups[members])
    table = pd.DataFrame({"parameter": posteriors.parameters, "H": statistic, "p": p})
    return table.assign(p_adjusted=statistics.benjamini_hochberg(p))


def _sides(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Whether each interval lies above no effect, and whether below."""
    no_effect = np.where(table["measure"] == "ratio", 1, 0)
    return table["effect_low"] > no_effect, table["effect_high"] < no_effect


def _judged(table: pd.DataFrame, adjusted: pd.Series) -> pd.DataFrame:
    """With one answer in each row. A row with an obstacle loses its numbers."""
    table, has_obstacle = table.copy(), table["obstacle"] != ""
    numbers = table.columns.intersection([*EFFECT, "p_posterior", "p_posterior_adjusted"])
    table.loc[has_obstacle, numbers] = np.nan
    above, below = _sides(table)
    found = (adjusted < statistics.LEVEL) & (above | below)
    choices = [table["obstacle"], "higher", "lower", UNCLEAR]
    finding = np.select([has_obstacle, found & above, found & below, above | below], choices, NOT_SHOWN)
    table = table.assign(discriminates=found, finding=finding)
    return table.assign(borderline=statistics.is_borderline(adjusted.to_numpy()) & (above | below))


def cohort_effects(fit: CohortFit, pairs: Sequence[tuple[str, str]]) -> list[pd.DataFrame]:
    """A table for each pair. The p-values are adjusted for all the quantities of all pairs together."""
    table = pd.concat([fit.effects(*pair) for pair in pairs], ignore_index=True)
    adjusted, given = np.full(len(table), np.nan), table["obstacle"] == ""
    adjusted[given] = statistics.benjamini_hochberg(table["p_posterior"][given].to_numpy())
    table = _judged(table.assign(p_posterior_adjusted=adjusted), pd.Series(adjusted))
    table["uninformed"] = table["obstacle"] == NO_INFORMATION
    return [own.reset_index(drop=True) for _, own in table.groupby(table.index // len(fit.names))]


def _both_ways(table: pd.DataFrame, wider: pd.DataFrame) -> pd.DataFrame:
    return table.join(wider[[*EFFECT, "finding"]].add_prefix("further_"))


def _overall(pairs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The groups differ if some pair does."""
    rows = pd.concat(pairs).groupby("parameter", sort=False)
    rules = {"p_posterior": "min", "p_posterior_adjusted": "min", "discriminates": "any", "uninformed": "all"}
    table = rows.agg(rules | {"borderline": "any"}).reset_index().assign(measure="")
    table["p_posterior"] = (len(pairs) * table["p_posterior"]).clip(upper=1)
    table["borderline"] &= statistics.is_borderline(table["p_posterior_adjusted"].to_numpy())
    obstacle = rows["obstacle"].agg(lambda own: own.iloc[0] if (own != "").all() else NOT_SHOWN)
    is_unclear = rows["finding"].agg(lambda own: (own == UNCLEAR).any()).to_numpy(bool)
    return table.assign(
        finding=np.select([table["discriminates"], is_unclear], ["differs", UNCLEAR], obstacle)
    )


def _permuted(
    posteriors: Posteriors, compared: list[tuple[str, ...]], tables: list[pd.DataFrame]
) -> list[pd.DataFrame]:
    """With the test of whole posteriors. As in `cohort_effects`, all pairs are adjusted together."""
    ranks, labelled = np.full_like(posteriors.means, np.nan), posteriors.groups != ""
    ranks[labelled] = statistics.mean_ranks(list(compress(posteriors.samples, labelled)))
    members = [np.isin(posteriors.groups, names) for names in compared]
    scored = [(ranks[own], posteriors.groups[own]) for own in members]
    families = filter(None, (scored[:1], scored[1:]))  # all the groups, and then any pairs among them
    p = [statistics.settled_p(family, generator("permutations")) for family in families]
    adjusted = np.vstack(list(map(statistics.benjamini_hochberg, p)))
    return [
        table.assign(p_posterior=own, p_posterior_adjusted=q, borderline=statistics.is_borderline(q))
        for table, own, q in zip(tables, np.vstack(p), adjusted, strict=True)
    ]


def _case_by_case(posteriors: Posteriors, names: tuple[str, ...], table: pd.DataFrame) -> pd.DataFrame:
    members = np.isin(posteriors.groups, names)
    adjusted = table["p_adjusted" if posteriors.are_maps else "p_posterior_adjusted"]
    table, vague = table.assign(**_effect(posteriors, names)), posteriors.vague(members)
    if posteriors.uninformed is not None:
        table["uninformed"] = vague
    if posteriors.are_maps or posteriors.saw_labels:  # the published method, whose answer is its own test's
        found = table["p_adjusted"] < statistics.LEVEL
    elif len(names) > 2:
        p = statistics.unequal_spreads_p(posteriors.means[members], posteriors.groups[members])
        is_shift = statistics.benjamini_hochberg(p) < statistics.BORDERLINE[1]
        found, table["borderline"] = (adjusted < statistics.LEVEL) & is_shift, table["borderline"] & is_shift
    else:  # where most of the prior remains, so does its pull towards no effect
        return _judged(table.assign(obstacle=np.where(vague, NO_INFORMATION, "")), adjusted)
    return table.assign(discriminates=found, finding=np.where(found, "differs", NOT_SHOWN))


def _effect(posteriors: Posteriors, names: tuple[str, ...]) -> dict[str, object]:
    if len(names) > 2:
        return {"measure": ""} | dict.fromkeys(EFFECT, np.nan)
    group, baseline = (list(compress(posteriors.coordinates, posteriors.groups == name)) for name in names)
    effect = np.array(statistics.mean_difference(baseline, group))
    with np.errstate(over="ignore"):
        effect = from_coordinates(effect, posteriors.logarithmic)
    measure = np.where(posteriors.logarithmic, "ratio", "difference")
    return {"measure": measure} | dict(zip(EFFECT, effect, strict=True))


def comparison_notes(tests: pd.DataFrame, modelled: Modelled, brief: bool = False) -> Iterator[str]:
    """How to read the table. A `brief` one has no Kruskal-Wallis test beside the cohort model."""
    yield ORDER
    if modelled.fit and modelled.fit.design.setting and not brief:
        yield f"The groups are compared {modelled.fit.design.setting}, except by the Kruskal-Wallis test."
    if modelled.fit and modelled.wider:
        names = [{one.name for one in fit.design.adjusted} for fit in (modelled.wider, modelled.fit)]
        yield f"The further results are also adjusted for {listed(sorted(names[0] - names[1]))}."
    if (tests["finding"] == UNCLEAR).any():
        yield f"“{UNCLEAR}”: the interval lies to one side of no effect, as chance may give in so many rows."
    if is_traded(tests).any():
        yield (
            f"“{TRADED}”: the data show only a combination of these parameters, so a change in one passes "
            "for a change in another. Fix one of them, or measure something that parts them."
        )
    unbounded = tests[(tests["finding"] == NOT_SHOWN) & (tests["comparison"] != ALL) & tests["effect"].isna()]
    if len(unbounded):
        yield (
            f"“{NOT_SHOWN}” has no interval for {listed(unbounded['parameter'].unique())}: changes that "
            "cancel in a combination of parameters would go unseen."
        )
