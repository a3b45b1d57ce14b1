"""Stores for the report's tests, and what a page says."""

from dataclasses import replace

from hpc_abc.files.stores.samples import Samples
from hpc_abc.files.stores.study import write_study

from hpc_abc.report.blocks import Note, Plot, Section, Table, walk
from hpc_abc.report.study.page import page

AWKWARD_DONORS = [
    '<script>document.title="ran"</script>',
    "../../up",
    "$x^$ & {{ 7*7 }}",
    "=1+1",
    "李明",
    "a/b",
    "A:B",
    "w" * 200,
]
AWKWARD_GROUPS = ["_<b>bold</b>", "$\\frac$ vs </svg>"]


def renamed(study, names):
    """The first donors get these names."""
    donors = study.cohort.donors
    donors = (*(replace(d, name=name) for d, name in zip(donors, names, strict=False)), *donors[len(names) :])
    runs = dict(zip((donor.name for donor in donors), study.samples.runs.values(), strict=True))
    return replace(
        study, cohort=replace(study.cohort, donors=donors), samples=Samples(study.samples.parameters, runs)
    )


def stored(study, folder, name="study.h5"):
    write_study(folder / name, study)
    return folder / name


def page_of(study, folder):
    return page(stored(study, folder))


def opening(page):
    """The words of the first two sections."""
    blocks = [block for block in walk(page.sections[:2]) if not isinstance(block, Section)]
    return " ".join(f"{block.lead} {block.text}" if isinstance(block, Note) else block for block in blocks)


def named(page, kind):
    assert kind in (Plot, Table)
    return {block.name: block for block in walk(page.sections) if isinstance(block, kind)}
