"""Stores for the report's tests, and what a page says."""

import html
import re
from dataclasses import replace

from hpc_abc.files.stores.result import write_result
from hpc_abc.report.blocks import Note, walk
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


def text_of(path):
    """Of a written page, without its links."""
    return html.unescape(re.sub(r"</?a\b[^>]*>", "", path.read_text(encoding="utf-8")))


def words_of(blocks):
    """Of their notes and paragraphs."""
    texts = (f"{x.lead} {x.text}" if isinstance(x, Note) else x for x in walk(blocks))
    return " ".join(text for text in texts if isinstance(text, str))


def opening(page):
    """The words of the first two sections."""
    return words_of(page.sections[:2])


def sheets(page):
    """The words of each, by its name."""
    return {sheet.name: words_of(sheet.blocks) for sheet in page.sheets}


def named(page, kind):
    return {block.name: block for block in page.blocks if isinstance(block, kind)}
