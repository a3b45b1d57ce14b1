"""Which parameters differ between the groups (Dutta et al. 2022, Tables 1 and 2), and by how much."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import combinations, compress
from operator import or_

import numpy as np
import pandas as pd

from hpc_abc.analysis import groups as statistics
from hpc_abc.analysis import ridges
from hpc_abc.analysis.coordinates import from_coordinates
from hpc_abc.analysis.population import NO_INFORMATION, CohortFit, Modelled
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.problem.batch import generator
from hpc_abc.wording import first_few, listed

ORDER = "In “a vs b”, the effect is a's mean over b's (a ratio, ×) or a's mean less b's (a difference)."
ALL = "all"  # the comparison of more than two groups
UNCLEAR, NOT_SHOWN = "unclear", "not shown"
TRADED = "trades off with"  # the groups differ, in this parameter or in those named
JOINT = 0.01  # the level of a test of such parameters together, which comes on top of their own
MOST_TRADED = 3  # in one sentence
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


def is_traded(tests: pd.DataFrame) -> pd.Series:
    return tests["finding"].str.startswith(TRADED)


def trade_offs(tests: pd.DataFrame) -> str:
    """As in "a trades off with b", or nothing. Two that name each other are said once."""
    said: list[str] = []
    for name, finding in tests.loc[is_traded(tests), ["parameter", "finding"]].to_numpy():
        if f"{finding.removeprefix(f'{TRADED} ')} {TRADED} {name}" not in said:
            said.append(f"{name} {finding}")
    return first_few(dict.fromkeys(said), MOST_TRADED)


def group_tests(posteriors: Posteriors, modelled: Modelled | None = None) -> pd.DataFrame:
    """A row for each quantity and comparison: `all` the groups if there are over two, then each `a vs b`.

    H, p and p_adjusted are Kruskal-Wallis on the MAPs. `finding` is the answer. With a cohort model, that
    gives the answer and the effect. Without one, each case's own posterior does.
    """
    pairs, names = compared_pairs(posteriors), tuple(posteriors.compared_groups())
    compared: list[tuple[str, ...]] = [names, *pairs] if len(names) > 2 else list(pairs)
    published = [_published(posteriors, groups) for groups in compared]
    if modelled and modelled.fit:
        answers = cohort_effects(modelled.fit, pairs)
        if modelled.wider:
            answers = list(map(_both_ways, answers, cohort_effects(modelled.wider, pairs)))
        answers = [_overall(answers), *answers] if len(names) > 2 else answers
        tables = [own.merge(h, "left", "parameter") for own, h in zip(answers, published, strict=True)]
    else:
        ranks, labelled = np.full_like(posteriors.means, np.nan), posteriors.groups != ""
        ranks[labelled] = statistics.mean_ranks(list(compress(posteriors.samples, labelled)))
        tables = [_case_by_case(posteriors, ranks, *own) for own in zip(compared, published, strict=True)]
    if posteriors.result and not (posteriors.are_maps or posteriors.saw_labels):
        tables = _beside_ridges(posteriors, modelled.fit if modelled else None, compared, tables)
    for groups, own in zip(compared, tables, strict=True):
        own["comparison"] = ALL if len(groups) > 2 else comparison_name(*groups)
    table = pd.concat(tables, ignore_index=True)
    return table[[*(name for name in COLUMNS if name in table), *table.filter(like="further_")]]


def _rivals(
    posteriors: Posteriors, pair: tuple[str, ...], table: pd.DataFrame, is_pooled: bool
) -> pd.DataFrame:
    """Marks each row's, by name. A model that knows a parameter's rivals names them itself."""
    result, members = posteriors.result, np.isin(posteriors.groups, pair)
    assert result is not None
    names, known = table["parameter"], list(posteriors.parameters)
    samples = list(compress(posteriors.coordinates, members))
    marks = pd.DataFrame(ridges.rivals(samples, posteriors.groups[members], is_pooled), known, known)
    marks = marks.reindex(index=names, columns=names, fill_value=False)
    for name in marks.index[marks.any(axis=1)]:
        if result.model.rivals_of_difference(result, name):
            marks.loc[name] = False
    return marks


def _findings(rivals: pd.DataFrame) -> pd.Series:
    return pd.Series([f"{TRADED} {listed(rivals.columns[row])}" for row in rivals.to_numpy()])


def _withdrawn(table: pd.DataFrame, rivals: pd.DataFrame, rows: np.ndarray | bool = True) -> pd.DataFrame:
    """Without the differences, among these rows, that may be a rival's. Their p still tells of the groups."""
    table, doubted = table.copy(), rivals.any(axis=1).to_numpy() & rows
    found = doubted & table["discriminates"]
    table.loc[found, table.columns.str.contains("effect")] = np.nan
    table["finding"] = table["finding"].mask(found, _findings(rivals))
    if "further_finding" in table:
        further = doubted & table["further_finding"].isin(["higher", "lower"])
        table.loc[further, table.columns.str.contains("further_effect")] = np.nan
        table["further_finding"] = table["further_finding"].mask(further, _findings(rivals))
    table.loc[doubted, ["discriminates", "borderline"]] = False
    return table


def _joint_p(posteriors: Posteriors, fit: CohortFit | None, pair: tuple[str, ...], rows: np.ndarray) -> float:
    """Of the parameters in these rows together."""
    members = [posteriors.groups == name for name in pair]
    freedom = int(np.sum(members)) - 2
    if fit:
        shifts = np.subtract(*(fit.distribution(name)[0][:, rows] for name in pair))
        return ridges.joint_p(shifts.mean(axis=0), np.cov(shifts.T), freedom)
    first, second = (posteriors.means[own][:, rows] for own in members)
    if (fewest := min(len(first), len(second))) < 2:
        return 1.0
    covariance = np.cov(first.T) / len(first) + np.cov(second.T) / len(second)
    return ridges.joint_p(first.mean(axis=0) - second.mean(axis=0), covariance, fewest - 1)


def _unplaced(
    table: pd.DataFrame, rivals: pd.DataFrame, p_fn: Callable[[np.ndarray], float], level: float
) -> pd.DataFrame:
    """Groups may lie far apart across a ridge, though no parameter alone shows it."""
    tied = rivals.any(axis=1).to_numpy() & table["finding"].isin([NOT_SHOWN, UNCLEAR, NO_INFORMATION])
    together = (tied | rivals[tied.to_numpy()].any(axis=0).to_numpy()).to_numpy()
    if (
        not tied.any()
        or (table["discriminates"] | is_traded(table))[together].any()
        or p_fn(together) > level
    ):
        return table
    table = table.assign(finding=table["finding"].mask(tied, _findings(rivals)))
    table.loc[tied, table.columns.str.contains("effect|p_posterior")] = np.nan
    return table


def _beside_ridges(
    posteriors: Posteriors, fit: CohortFit | None, compared: list[tuple[str, ...]], tables: list[pd.DataFrame]
) -> list[pd.DataFrame]:
    """On a ridge it is the priors that share a difference out, and more cases only make that look surer."""
    first = int(len(tables) > 1)
    rivals = [_rivals(posteriors, pair, tables[-1], is_pooled=bool(fit)) for pair in compared[first:]]
    pairs = [
        _unplaced(_withdrawn(table, own), own, partial(_joint_p, posteriors, fit, pair), JOINT / len(rivals))
        for table, own, pair in zip(tables[first:], rivals, compared[first:], strict=True)
    ]
    stands = np.any([own["discriminates"] for own in pairs], axis=0)
    return [*(_withdrawn(own, reduce(or_, rivals), ~stands) for own in tables[:first]), *pairs]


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


def _case_by_case(
    posteriors: Posteriors, ranks: np.ndarray, names: tuple[str, ...], table: pd.DataFrame
) -> pd.DataFrame:
    members, adjusted = np.isin(posteriors.groups, names), table["p_adjusted"]
    if not posteriors.are_maps:
        p = statistics.settled_p(ranks[members], posteriors.groups[members], generator("permutations"))
        table = table.assign(p_posterior=p, p_posterior_adjusted=statistics.benjamini_hochberg(p))
        adjusted = table["p_posterior_adjusted"]
        table["borderline"] = statistics.is_borderline(adjusted.to_numpy())
    table, vague = table.assign(**_effect(posteriors, names)), posteriors.vague(members)
    if posteriors.uninformed is not None:
        table["uninformed"] = vague
    if posteriors.are_maps or posteriors.saw_labels:  # the published method, whose answer is its own test's
        found = table["p_adjusted"] < statistics.LEVEL
    elif len(names) > 2:
        found = adjusted < statistics.LEVEL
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
