"""`populate`."""

import pandas as pd

from hpc_abc.cli.output import print_answer
from hpc_abc.populations import findings
from hpc_abc.populations.store import Populations


def print_populations(populations: Populations, name: str, table: pd.DataFrame) -> None:
    """`table` is the one of that name."""
    said: list[tuple[str, str]] = []
    if name == "methods":
        said, shown = list(findings.opening(populations)), findings.methods_in_words(table)
    elif name == "shifts":
        said, shown = list(findings.shifts(populations, table)), findings.shifts_in_words(table)
    elif name == "drivers":
        shown = findings.drivers_in_words(table)
    else:
        shown = findings.labelled(table)
    print_answer(map(" ".join, said), shown, synthetic=populations.synthetic)
