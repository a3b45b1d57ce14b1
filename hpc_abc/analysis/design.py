"""What the cohort model is asked: whose groups are compared, at equal values of what, and who is paired."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis.checks import recorded_settings
from hpc_abc.analysis.confounding import FEW_LEVELS
from hpc_abc.analysis.words import NAMED, number, some_names
from hpc_abc.errors import InputError
from hpc_abc.files.identity import to_json
from hpc_abc.files.tables.export import printable
from hpc_abc.files.tables.names import is_genotype, likeness, natural_order
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.samplers.cohort.hierarchy import Layout
from hpc_abc.wording import listed, unknown

NONE = "none"  # among the columns to adjust for, it drops the instrument's settings
PERSON = ("subject", "person")  # the columns that tie the visits of one person
SPARE = 2  # cases beyond the number of coefficients, to learn a spread from


class Question(NamedTuple):
    adjust: tuple[str, ...] = ()  # beside the instrument's settings
    paired: str | None = None  # the column that names each case's person


def _cell(model: Model, case: Case, column: str) -> str | float | None:
    """So that "400" is "400.0", and "Male" is "male", but "Aa" is not "aa"."""
    cells = {likeness(name): x for name, x in recorded_settings(model, case).items()}
    if (cell := cells.get(likeness(column))) is None:
        return None
    value, text = float(pd.to_numeric(str(cell), errors="coerce")), str(cell).strip()
    if np.isfinite(value):
        return value
    return text if is_genotype(text) else text.casefold()


def conditions_key(model: Model, case: Case) -> str:
    """Equal for cases with the same chosen conditions, such as the dose."""
    return to_json(model.design(case), sort_keys=True)


def _text(value: str | float) -> str:
    return printable(value) if isinstance(value, str) else number(value, 6)


class Covariate(NamedTuple):
    """A category, whose effects are against its commonest value; or else a quantity, with a linear effect."""

    name: str
    values: tuple[str | float, ...]  # of the study's cases

    @property
    def levels(self) -> list[str | float]:
        counts = Counter(self.values)
        return sorted(counts, key=lambda level: (-counts[level], str(level)))

    @property
    def is_quantity(self) -> bool:
        return len(set(self.values)) > FEW_LEVELS and all(isinstance(x, float) for x in self.values)

    def columns(self, values: Sequence[str | float | None]) -> np.ndarray:
        """(values, columns). A quantity is in units of two standard deviations, as is an even category."""
        if self.is_quantity:
            known = np.array(self.values, float)
            return (np.array(values, float)[:, None] - known.mean()) / (2 * known.std())
        others = self.levels[1:]
        return np.array([[x == level for level in others] for x in values], float).reshape(len(values), -1)

    def blocks(self, codes: np.ndarray) -> np.ndarray:
        """(cases, columns) that mark the sets of groups whose ranges of a quantity do not meet.

        Across such a gap, only the belief in a straight line would part the quantity from the groups.
        """
        if not self.is_quantity:
            return np.zeros((len(codes), 0))
        ranges = pd.Series(self.values).groupby(codes).agg(["min", "max"]).sort_values("min")
        block = (ranges["min"] > ranges["max"].cummax().shift()).cumsum()
        return np.eye(block.max() + 1)[block[codes]][:, 1:]

    @property
    def setting(self) -> str:
        """Where the groups are compared."""
        if self.is_quantity:
            return f"{printable(self.name)} {number(float(np.array(self.values, float).mean()))}"
        return f"{printable(self.name)} {_text(self.levels[0])}"

    def lacks(self, value: str | float | None) -> str:
        """Why the study says nothing of a case with this value, or nothing."""
        name = printable(self.name)
        if value is None:
            return f"its {name} is not given" if len(self.levels) > 1 else ""
        if not self.is_quantity:
            known = listed(sorted(map(_text, self.levels), key=natural_order))
            return "" if value in self.levels else f"the study has no {name} of {_text(value)}, only {known}"
        low, high = np.quantile(np.array(self.values, float), [0, 1])
        if isinstance(value, float) and low <= value <= high:
            return ""
        return f"its {name} of {_text(value)} is outside the study's {number(low)} to {number(high)}"


@dataclass(frozen=True)
class Design:
    model: Model
    cases: tuple[Case, ...]  # those that take part
    covariates: tuple[Covariate, ...] = ()
    paired: str | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def groups(self) -> list[str]:
        """In an order that does not depend on the reference."""
        return sorted({case.group for case in self.cases}, key=natural_order)

    @cached_property
    def codes(self) -> np.ndarray:
        return np.array([self.groups.index(case.group) for case in self.cases])

    @property
    def adjusted(self) -> list[Covariate]:
        """An instrument's setting may be the same throughout."""
        return [one for one in self.covariates if len(one.levels) > 1]

    def columns(self, cases: Sequence[Case]) -> np.ndarray:
        parts = (one.columns([_cell(self.model, case, one.name) for case in cases]) for one in self.adjusted)
        return np.hstack([np.zeros((len(cases), 0)), *parts])

    def lacks(self, case: Case) -> str:
        reasons = (one.lacks(_cell(self.model, case, one.name)) for one in self.covariates)
        return "; ".join(filter(None, reasons))

    def unmatched(self, case: Case, groups: Sequence[str]) -> str:
        """Which of these groups has nobody of the case's category, so that no verdict was tested there."""
        for one in (one for one in self.adjusted if not one.is_quantity):
            value = _cell(self.model, case, one.name)
            present = {other.group for other, x in zip(self.cases, one.values, strict=True) if x == value}
            if value is not None and (absent := [name for name in groups if name not in present]):
                return f"the study has nobody of {listed(absent)} at {printable(one.name)} {_text(value)}"
        return ""

    @cached_property
    def layout(self) -> Layout:
        persons = None if self.paired is None else _persons(self.model, self.cases, self.paired)
        return Layout(np.eye(len(self.groups))[self.codes], self.columns(self.cases), persons)

    def entangled(self, group: str, baseline: str) -> list[str]:
        """The covariates from which the difference of two groups cannot be parted at all."""

        def is_lost(covariates: Sequence[Covariate]) -> bool:
            parts = (x for one in covariates for x in (one.columns(one.values), one.blocks(self.codes)))
            matrix = np.hstack([self.layout.groups, *parts])
            contrast = np.zeros(matrix.shape[1])
            contrast[[self.groups.index(group), self.groups.index(baseline)]] = 1, -1
            return bool(np.linalg.matrix_rank(np.vstack([matrix, contrast])) > np.linalg.matrix_rank(matrix))

        if not is_lost(self.adjusted):
            return []
        singly = [one for one in self.adjusted if is_lost([one])]
        return [one.name for one in singly or self.adjusted]

    def comparable(self, groups: Sequence[str]) -> np.ndarray:
        """Marks the cases of these groups whose categories occur in all of them."""
        labels = np.array([case.group for case in self.cases])
        marks = np.isin(labels, groups)
        for values in (one.values for one in self.adjusted if not one.is_quantity):
            own = ({x for x, label in zip(values, labels, strict=True) if label == name} for name in groups)
            common = set.intersection(*own)
            marks &= [value in common for value in values]
        return marks

    @property
    def setting(self) -> str:
        """As in "at dose 400", or nothing."""
        return f"at {listed(one.setting for one in self.adjusted)}" if self.adjusted else ""

    @property
    def is_too_small(self) -> bool:
        return len(self.cases) < self.layout.matrix.shape[1] + SPARE


def _persons(model: Model, cases: Sequence[Case], column: str) -> np.ndarray:
    cells = [_cell(model, case, column) for case in cases]
    return pd.factorize(pd.Series([f"case {i}" if x is None else repr(x) for i, x in enumerate(cells)]))[0]


def _names(cases: Sequence[Case]) -> str:
    return some_names(case.name for case in cases)


def _headings(model: Model, cases: Sequence[Case]) -> dict[str, str]:
    return {likeness(name): name for case in cases for name in recorded_settings(model, case)}


def _heading(model: Model, cases: Sequence[Case], wanted: str) -> str:
    if likeness(wanted) in (headings := _headings(model, cases)):
        return headings[likeness(wanted)]
    if likeness(wanted) == "group":
        raise InputError(f"the column {wanted!r} is the groups themselves")
    problem = unknown("column", wanted, headings.values()) if headings else f"unknown column {wanted!r}."
    raise InputError(f"{problem} A store leaves out dates and identifiers, unless its job says `keep`")


def _known_cells(model: Model, cases: Sequence[Case], column: str) -> list[str | float]:
    return [cell for case in cases if (cell := _cell(model, case, column)) is not None]


def _is_mostly_missing(model: Model, cases: Sequence[Case], column: str) -> bool:
    return len(_known_cells(model, cases, column)) <= len(cases) / 2


def _fault(model: Model, cases: Sequence[Case], column: str) -> str:
    """Why the column cannot serve, or nothing."""
    known = _known_cells(model, cases, column)
    if _is_mostly_missing(model, cases, column):
        lacking = len(cases) - len(known)
        return f"the column {column!r} is missing for {lacking} of the {len(cases)} {model.noun}s"
    return f"the column {column!r} is the same for all {model.noun}s" if len(set(known)) == 1 else ""


def _check_numbers(model: Model, cases: Sequence[Case], column: str) -> None:
    """One cell such as ">90" would make a category of every age."""
    cells = {case.name: _cell(model, case, column) for case in cases}
    numbers = [x for x in cells.values() if isinstance(x, float)]
    texts = {name: x for name, x in cells.items() if isinstance(x, str)}
    if len(set(numbers)) > FEW_LEVELS and 0 < len(texts) < len(numbers):
        found = listed((f"{printable(name)} has {x!r}" for name, x in texts.items()), NAMED)
        raise InputError(f"the column {column!r} holds numbers, but {found}. Give a number there, or nothing")


def _pairing_notes(design: Design) -> Iterator[str]:
    """Refuses a column that pairs nothing."""
    persons, column, noun = design.layout.persons, design.paired, design.model.noun
    assert persons is not None
    sizes = np.bincount(persons)
    if sizes.max() == 1:
        raise InputError(f"the column {column!r} pairs nothing: no two {noun}s share a value")
    if len(sizes) <= len(design.groups) and len(set(zip(persons, design.codes, strict=True))) == len(sizes):
        raise InputError(f"the column {column!r} is the same as the groups, so it pairs nothing")
    if alone := [case for case, person in zip(design.cases, persons, strict=True) if sizes[person] == 1]:
        yield f"With no partner in {column!r}, and so taken as unpaired: {_names(alone)}."


def pairing_columns(design: Design) -> list[str]:
    """Those whose values each belong to a few cases, as a person's code does."""
    found = []
    for column in _headings(design.model, design.cases).values():
        persons = _persons(design.model, design.cases, column)
        sizes = np.bincount(persons)
        is_repeated = len(sizes) >= 3 and (sizes[persons] > 1).mean() >= 0.75
        is_crossed = len(set(zip(persons, design.codes, strict=True))) == len(persons)
        is_code = all(isinstance(_cell(design.model, case, column), str) for case in design.cases)
        if is_repeated and (is_crossed or (is_code and len(sizes) > FEW_LEVELS and np.median(sizes) <= 4)):
            found.append(column)
    return found


def revisited(model: Model, cases: Sequence[Case]) -> tuple[str | None, list[Case]]:
    """The column by which a person is in one group several times, if any, and the cases after the first."""
    for column in (name for name in _headings(model, cases).values() if likeness(name) in PERSON):
        visits = zip(_persons(model, cases, column), (case.group for case in cases), strict=True)
        again = pd.Series(visits).duplicated()
        if again.any() and not _fault(model, cases, column):
            return column, list(compress(cases, again))
    return None, []


def make_design(model: Model, cases: Sequence[Case], question: Question) -> Design:
    """Cases with no group take part only if none has one."""
    cases = [case for case in cases if case.group] or cases
    asked = [_heading(model, cases, name) for name in question.adjust if likeness(name) != NONE]
    paired = None if question.paired is None else _heading(model, cases, question.paired)
    for name in filter(None, [*asked, paired]):
        if fault := _fault(model, cases, name):
            raise InputError(fault)
    notes = []
    if paired is None and (column := revisited(model, cases)[0]) not in (None, *asked):
        paired = column  # or each visit would count as one more person
        notes.append(f"Paired by {column!r}, as some people are in one group several times.")
    if paired in asked:
        raise InputError(f"the column {paired!r} cannot both pair the {model.noun}s and be adjusted for")

    unasked = [] if NONE in map(likeness, question.adjust) else _instrument_settings(model, cases, asked)
    sparse = [column for column in unasked if _is_mostly_missing(model, cases, column)]
    notes += [f"Not adjusted for {column}: {_fault(model, cases, column)}." for column in sparse]
    columns = [column for column in dict.fromkeys([*asked, *unasked]) if column not in sparse]
    cases, left_out = _complete_cases(model, cases, columns, asked)

    covariates = tuple(Covariate(name, tuple(_known_cells(model, cases, name))) for name in sorted(columns))
    design = Design(model, tuple(cases), covariates, paired)
    _check_adjustable(design, asked)
    notes += left_out
    if paired:
        notes += _pairing_notes(design)
    return replace(design, notes=tuple(notes))


def _instrument_settings(model: Model, cases: Sequence[Case], asked: Sequence[str]) -> list[str]:
    """Those that the cases record, and that were not asked for."""
    recorded = _headings(model, cases).values()
    return [name for name in model.instrument_settings if name in recorded and name not in asked]


def _complete_cases(
    model: Model, cases: Sequence[Case], columns: Sequence[str], asked: Sequence[str]
) -> tuple[Sequence[Case], list[str]]:
    """Those with a value in each column, and notes that name the others.

    A setting that is the same wherever it was recorded leaves nobody out.
    """
    groups, notes = {case.group for case in cases}, []
    for column in columns:
        _check_numbers(model, cases, column)
        lacking = [case for case in cases if _cell(model, case, column) is None]
        if lacking and (column in asked or not _fault(model, cases, column)):
            notes.append(f"Left out, with no value of {column!r}: {_names(lacking)}.")
            cases = [case for case in cases if case not in lacking]
            if lost := groups - {case.group for case in cases}:
                raise InputError(f"the column {column!r} is missing for the whole group {min(lost)!r}")
    return cases, notes


def _check_adjustable(design: Design, asked: Sequence[str]) -> None:
    """Refuses the columns that were asked for, if they leave no two groups to compare."""
    if asked and design.is_too_small:
        cases = f"{len(design.cases)} {design.model.noun}s"
        raise InputError(f"{cases} are too few to adjust for each value of {listed(map(repr, asked))}")
    pairs = list(combinations(design.groups, 2))
    for one in design.covariates:
        alone = replace(design, covariates=(one,))
        if one.name in asked and pairs and all(alone.entangled(*pair) for pair in pairs):
            how = (
                "has ranges in the groups that do not meet"
                if one.is_quantity
                else "follows the groups exactly"
            )
            raise InputError(f"the column {one.name!r} {how}, so it cannot be parted from them")
