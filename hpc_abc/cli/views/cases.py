"""`map` and `check`."""

from itertools import compress

import numpy as np
import pandas as pd

from hpc_abc.analysis.cautions import share
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.residuals import fit_table, is_misfit
from hpc_abc.cli.output import print_answer
from hpc_abc.cli.views.cells import span, within
from hpc_abc.wording import first_few, listed


def _information(posteriors: Posteriors) -> list[str]:
    if posteriors.uninformed is None:
        return []
    counts, total = (~posteriors.uninformed).sum(axis=0), len(posteriors.cases)
    clauses: list[str] = []
    for count in sorted(set(counts.tolist()) - {0}, reverse=True):
        names = listed(compress(posteriors.parameters, counts == count))
        among = f" of the {total:,} {posteriors.noun}s" if not clauses else ""
        clauses.append(f"{names} in {count:,}{among}" if total > 1 else names)
    sentences = [f"The data inform {first_few(clauses, 8) or 'no parameter'}."]
    if clauses and (never := listed(compress(posteriors.parameters, counts == 0))):
        sentences.append(f"They say little about {never}.")
    return [" ".join(sentences)]


def _doubts(posteriors: Posteriors) -> list[str]:
    """For each case, why none of its estimates can be trusted, or nothing."""
    if posteriors.result is None:
        return [""] * len(posteriors.cases)
    cases = posteriors.result.values()
    doubts = [list(map(is_misfit, cases)), [not one.record.converged for one in cases]]
    return np.select(doubts, ["misfit", "not converged"], "").tolist()


def print_estimates(posteriors: Posteriors) -> None:
    """A row for each case and parameter. The parameters that are most often informed come first."""
    vague = np.zeros(posteriors.maps.shape, bool) if posteriors.uninformed is None else posteriors.uninformed
    order = np.argsort(vague.mean(axis=0), kind="stable")
    low, median, high = (x[:, order].ravel().tolist() for x in posteriors.quantiles)
    units = [x.unit for x in posteriors.result.model.parameters] if posteriors.result else [""] * len(order)
    columns = {
        "group": posteriors.groups.repeat(len(order)),
        "parameter": np.tile(np.array(posteriors.parameters)[order], len(vague)),
        "MAP": list(map(within, posteriors.maps[:, order].ravel().tolist(), low, high)),
        "median": list(map(within, median, low, high)),
        "90% interval": list(map(span, low, high)),
        "unit": np.tile(np.array(units)[order], len(vague)),
        "remark": [
            doubt or ("uninformed" if mark else "")
            for doubt, marks in zip(_doubts(posteriors), vague[:, order].tolist(), strict=True)
            for mark in marks
        ],
    }
    table = pd.DataFrame(columns)
    if posteriors.result is None or posteriors.result.is_named:
        table.insert(0, posteriors.dimension, np.repeat(posteriors.cases, len(order)), allow_duplicates=True)
    titles = [posteriors.dimension, "group"]  # long names must not part an estimate from its remark
    print_answer(_information(posteriors), table, synthetic=posteriors.synthetic, titles=titles)


def print_checks(posteriors: Posteriors) -> None:
    """A row for each case. Those that fail a check come first."""
    result = posteriors.result
    assert result is not None
    table = fit_table(result).drop(columns="rms_residual")
    table["converged"] = [posterior.record.converged for posterior in result.values()]
    if posteriors.uninformed is not None:
        table["informed"] = [
            " ".join(compress(posteriors.parameters, ~x)) or "-" for x in posteriors.uninformed
        ]
    fits, unchecked = table["fit"] == "ok", table["fit"] == "unchecked"
    doubtful, unfinished = (~fits & ~unchecked).sum(), (~table["converged"]).sum()
    found = [
        (doubtful, "The fit is in doubt for {}."),
        (unchecked.sum(), "The fit could not be checked for {}."),
        (unfinished, "The sampler did not converge for {}."),
    ]
    sentences = [text.format(share(count, result)) for count, text in found if count]
    all_well = f"The model fits {share(len(result), result)}, and the sampler converged."
    order = np.argsort(fits & table["converged"], kind="stable")
    print_answer([*(sentences or [all_well]), *_information(posteriors)], table.iloc[order])
