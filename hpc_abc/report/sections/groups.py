"""The group tests, the populations and each case's MAP (Dutta et al. 2022, Fig 2, Tables 1 and 2)."""

import numpy as np
import pandas as pd

from hpc_abc.analysis.comparisons import comparison_name, comparison_notes, is_notable
from hpc_abc.analysis.groups import BORDERLINE, LEVEL
from hpc_abc.analysis.population import CohortFit, noise_table
from hpc_abc.analysis.trade_offs import all_ridge_notes, is_traded
from hpc_abc.analysis.words import interval
from hpc_abc.report.blocks import Block, Section, Table
from hpc_abc.report.sections.cases import maps_table
from hpc_abc.report.sections.cohort_charts import maps_chart
from hpc_abc.report.sections.phrases import heading
from hpc_abc.report.sections.tables import MARK_MEANING, Tables, long_table, marked_names
from hpc_abc.wording import listed


def groups_section(tables: Tables) -> Section:
    blocks: list[Block] = [maps_chart(tables)] if len(tables.result) > 1 else []
    if isinstance(tables.tests, str):
        return Section("The parameters", [*blocks, maps_table(tables)])
    if fit := tables.modelled.fit:
        method = (
            "The finding and its p come from the cohort model, adjusted for all rows (Benjamini-Hochberg)."
        )
    else:
        method = (
            "The test on whole posteriors shuffles the labels, and is adjusted for the number of parameters "
            f"and pairs. The intervals include each {tables.model.noun}'s own uncertainty."
        )
    reading = " ".join([*comparison_notes(tables.tests, tables.modelled), *tables.modelled.notes])
    tests = (
        f"{reading} {method} The published test is Kruskal-Wallis (H) on the MAPs, "
        f"adjusted within each comparison. {MARK_MEANING}"
    )
    differing = (
        f"The quantities with an adjusted p below {BORDERLINE[0]}, or up to {BORDERLINE[1]} as borderline. "
        f"For the published test, it is below {LEVEL}."
    )
    blocks += [
        Table("differing parameters", differing, _differing(tables)),
        long_table("group tests", tests, tables.tests, _shown_tests(tables.tests)),
    ]
    if fit and tables.populations is not None:
        blocks += _cohort_tables(tables, fit, tables.populations)
    return Section("The groups in numbers", [*blocks, maps_table(tables)])


def _notable_names(tests: pd.DataFrame) -> pd.Series:
    traded = is_traded(tests)
    remarks = np.select([traded, tests["borderline"]], [" (" + tests["finding"] + ")", " (borderline)"], "")
    return (marked_names(tests) + remarks)[is_notable(tests) | traded]


def _differing(tables: Tables) -> pd.DataFrame:
    rows = [
        (
            comparison_name(pair.group, pair.baseline),
            listed(_notable_names(pair.tests)) or "none",
            listed(marked_names(pair.tests)[pair.tests["p_adjusted"] < LEVEL]) or "none",
        )
        for pair in tables.pairs
    ]
    return pd.DataFrame(rows, columns=["comparison", "found to differ", "by MAPs (published test)"])


def _intervals(table: pd.DataFrame, name: str) -> list[str]:
    rows = table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
    return ["" if np.isnan(row[0]) else interval(*row) for row in rows]


def _shown_effects(tests: pd.DataFrame, name: str) -> list[str]:
    pairs = zip(_intervals(tests, name), tests["measure"], strict=True)
    return [f"×{text}" if text and measure == "ratio" else text for text, measure in pairs]


def _shown_tests(tests: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "comparison": tests["comparison"],
        "parameter": marked_names(tests),
        "finding": tests["finding"],
        "effect (95% interval)": _shown_effects(tests, "effect"),
        "adjusted p": tests["p_posterior_adjusted"],
    }
    if "further_effect" in tests:
        columns["further effect"] = _shown_effects(tests, "further_effect")
        columns["further finding"] = tests["further_finding"]
    return pd.DataFrame(columns | {"H": tests["H"], "adjusted p, MAPs": tests["p_adjusted"]})


def _cohort_tables(tables: Tables, fit: CohortFit, people: pd.DataFrame) -> list[Table]:
    noise = noise_table(fit)
    shown = people[["parameter", "group"]].assign(
        mean=_intervals(people, "mean"), sd=_intervals(people, "sd")
    )
    shown["parameter"] = [heading(tables.model, name) for name in people["parameter"]]
    populations = (
        f"Each group's mean and the spread between its members {fit.design.setting}".strip()
        + ", with 95% intervals. A mean is geometric where the effect is a ratio. A row is empty where the "
        "data say little."
    )
    populations = " ".join([populations, *all_ridge_notes(tables.posteriors, is_pooled=True)])
    scales = "The scale of the measurements' errors, beside the one that the posteriors were inferred with."
    return [
        long_table("populations", populations, people, shown),
        Table(
            "noise", scales, noise, noise[["output", "stated"]].assign(inferred=_intervals(noise, "scale"))
        ),
    ]
