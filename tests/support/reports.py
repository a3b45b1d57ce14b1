"""Stores for the report's tests, and what a page says."""

import html
import re
from dataclasses import replace

import numpy as np

from hpc_abc.files.stores.result import write_result
from hpc_abc.models.cardiac.definitions import Status
from hpc_abc.models.cardiac.drug_store import Trial, write_trial
from hpc_abc.models.cardiac.drug_table import Doses
from hpc_abc.populations.settings import ONLY_COHORT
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


def stored_trial(folder, drugs):
    """Two doses of each drug, on ten cells at two rates. At 2 Hz, every dose makes one cell irregular."""
    count = 2 * len(drugs)
    names, amounts = tuple(np.repeat(drugs, 2).tolist()), np.tile([1.0, 10], len(drugs))
    doses = Doses(names, amounts, "µM", ("g",), 1 / (1 + amounts[:, None]), True)
    biomarkers = np.zeros((1 + count, 10, 2, 7)) + [[300], [250]] + np.r_[0, amounts][:, None, None, None]
    status = np.zeros((1 + count, 10, 2), np.int8)
    status[1:, 0, 1], biomarkers[1:, 0, 1] = Status.IRREGULAR, np.nan
    settings = {"title": "Made-up cells", "beats": 5, "synthetic population": True}
    trial = Trial(settings, doses, np.full(10, ONLY_COHORT), np.array([1.0, 2]), biomarkers, status)
    write_trial(folder / "trial.h5", trial, {})
    return folder / "trial.h5"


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
