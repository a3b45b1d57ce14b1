"""Stores for the report's tests, and what a page says."""

from dataclasses import replace

from hpc_abc.files.stores.result import write_result
from hpc_abc.report.blocks import Note, Plot, Section, Table, walk
from hpc_abc.running.reading import page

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
    names = [*names, *list(study)[len(names) :]]
    pairs = zip(study.values(), names, strict=True)
    return study.with_(replace(one, case=replace(one.case, name=name)) for one, name in pairs)


def stored(study, folder, name="study.h5"):
    write_result(folder / name, study)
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
