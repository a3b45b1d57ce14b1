"""Reads drugs: a row for each drug and current, with its IC50, Hill coefficient and concentrations."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.tables import names, numerals
from hpc_abc.files.tables.table import Column, Table, read_table

MAX_ROWS, MAX_DOSES, MAX_CURRENTS = 10_000, 10_000, 30
MOLAR = ("M", "mM", "µM", "nM", "pM")
STEEPEST = 10  # Hill coefficient; a larger number is something else in its column
_LAYOUT = "It needs the columns drug, current, IC50 and Hill, with a row for each drug and current"
_SPELLINGS = {"IC50": ("IC50",), "concentration": ("concentration", "concentrations", "conc")}


class Doses(NamedTuple):
    """Each drug at each of its concentrations."""

    drugs: tuple[str, ...]  # (doses,)
    concentrations: np.ndarray  # (doses,), rising for each drug
    unit: str  # empty if the table gives none
    currents: tuple[str, ...]  # constants of the model
    remaining: np.ndarray  # (doses, currents): the share of each current that is not blocked
    synthetic: bool


def unblocked(concentration: np.ndarray, ic50: np.ndarray, hill: np.ndarray) -> np.ndarray:
    """Hill's equation for a pore block: 1 / (1 + (c / IC50)^h)."""
    with np.errstate(over="ignore"):
        return 1 / (1 + (concentration / ic50) ** hill)


def _unit(text: str) -> str:
    """One spelling for each unit, however `µmol/l` is typed."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").replace(" ", "")
    plain = re.sub(r"mol(?:ar|/l)$", "m", plain).replace("micro", "u").replace("nano", "n")
    return {unit.casefold().replace("μ", "u"): unit for unit in MOLAR}.get(plain, plain)


def _columns() -> list[Column]:
    """A heading such as `IC50_nM` is a column of its own, so that two units cannot hide behind one name."""
    columns = [
        Column("drug", aliases=("compound",)),
        Column("current", aliases=("channel", "constant")),
        Column("Hill", "", ("Hill coefficient", "Hill slope", "h", "nH")),
        Column("unit", aliases=("units",)),
        names.SYNTHETIC,
    ]
    for name, spellings in _SPELLINGS.items():
        columns.append(Column(name, aliases=spellings))
        for unit in MOLAR:
            aliases = [f"{word} {typed}" for word in spellings for typed in (unit, unit.replace("µ", "u"))]
            columns.append(Column(f"{name} ({unit})", aliases=tuple(aliases)))
    return columns


class _Amount(NamedTuple):
    value: float
    row: int
    units: dict[str, str]  # each that is given for it, and where


def _decimal_mark(table: Table) -> str:
    """The mark that the single numbers prove, or empty. A list cannot: `1,5` may be two numbers."""
    headings = [name for name in (column.name for column in _columns()) if name.startswith(("IC50", "Hill"))]
    marks = numerals.decimal_marks([cell for name in headings for cell in table.text(name)])
    if len(marks) > 1:
        raise InputError(f"{table.source} mixes decimal points and decimal commas")
    return next(iter(marks), "")


def _listed(text: str, mark: str) -> Iterator[str]:
    """The numbers of a list such as `0.1, 1, 10 nM`, each with the unit that follows it."""
    for item in re.split(r"[;|]|,\s|\s(?=[\s\d.,+-])", text):
        has_commas = mark != "," and ("." in item or item.count(",") > 1)
        yield from filter(None, map(str.strip, item.split(",") if has_commas else [item]))


def _number(item: str, mark: str) -> tuple[float, str]:
    reading = numerals.parse(item, mark or ".")
    if "," in item and mark != ",":
        raise ValueError("in which the comma is ambiguous. Use decimal points, and spaces between numbers")
    if reading is None and mark == "," and "." in item:
        raise ValueError("with a decimal point, though the IC50s or Hill coefficients have decimal commas")
    if reading is None or not 0 <= reading[0] < np.inf or re.match(r"0\d", item):
        raise ValueError("not a number of 0 or more")
    return reading


def _amounts(table: Table, quantity: str, mark: str) -> Iterator[_Amount]:
    row_units = table.text("unit")
    headings = {f"{quantity} ({unit})": unit for unit in MOLAR}
    headings[quantity] = table.written_units.get(quantity, "")
    for name, heading_unit in headings.items():
        for row, cell in enumerate(table.text(name)):
            if numerals.is_missing(cell):
                continue
            items = [cell] if quantity == "IC50" else _listed(cell, mark)
            try:
                readings = [_number(item, mark) for item in items]
            except ValueError as error:
                raise table.error(row, f"{quantity} is {cell[:60]!r}, {error}") from None
            place = f"{quantity} in row {table.row_numbers[row]}"
            units = {_unit(unit): place for unit in (row_units[row], *(unit for _, unit in readings))}
            units[_unit(heading_unit)] = f"the column {quantity}"
            units.pop("", None)
            yield from (_Amount(value, row, units) for value, _ in readings)


def _one_unit(table: Table, amounts: list[_Amount]) -> str:
    places = {unit: place for amount in reversed(amounts) for unit, place in amount.units.items()}
    if len(places) > 1:
        (first, here), (second, there), *_ = sorted(places.items())
        raise InputError(
            f"{table.source} has mixed units: {here} is in {first}, but {there} is in {second}. "
            "Give every IC50 and concentration in one unit"
        )
    for unit, place in places.items():
        if "log" in unit:
            raise InputError(f"{table.source}: {place} is in {unit}. Give the numbers, not their logarithms")
        if bare := [amount for amount in amounts if not amount.units]:
            raise table.error(
                bare[0].row,
                f"{bare[0].value:g} has no unit, but {place} is in {unit}, so the units may be mixed. "
                f"Put the unit in both headings, as in 'IC50 ({unit})' and 'concentration ({unit})'",
            )
    return next(iter(places), "")


def _potencies(
    table: Table, drugs: list[str], ic50s: list[_Amount]
) -> dict[tuple[str, str], tuple[float, float]]:
    """The IC50 and Hill coefficient of each drug and current. A row may hold concentrations alone."""
    ic50, hill = np.full(len(table), np.nan), table.numbers("Hill")
    for amount in ic50s:
        ic50[amount.row] = amount.value
    found: dict[tuple[str, str], tuple[float, float]] = {}
    for row, (drug, current) in enumerate(zip(drugs, table.text("current"), strict=True)):
        pair = float(ic50[row]), float(hill[row])
        if not current and np.isnan(pair).all():
            continue
        if not (current and pair[0] > 0):
            raise table.error(
                row, "a block needs a current and an IC50 above 0. If there is none, delete the row"
            )
        if not 0 < pair[1] <= STEEPEST:
            raise table.error(
                row, f"Hill should be above 0 and at most {STEEPEST}. If it is not known, put 1"
            )
        if found.setdefault((drug, current), pair) != pair:
            raise table.error(row, f"{drug!r} already has another IC50 or Hill coefficient for {current!r}")
    return found


def _drug_names(table: Table) -> list[str]:
    """Each drug as it is first spelt."""
    typed, first = names.labels(table, "drug"), dict[str, str]()
    table.refuse(np.array([not name for name in typed]), "drug", "but every row needs its drug's name")
    table.refuse(np.array(["\0" in name for name in typed]), "drug", "which has a NUL character in it")
    return [first.setdefault(names.likeness(name), name) for name in typed]


def _option(text: str) -> list[float]:
    try:
        readings = [_number(item, ".") for item in re.split(r"[,;\s]+", text.strip())]
    except ValueError:
        readings = []
    if not readings or any(unit for _, unit in readings):
        raise InputError(
            f"--concentrations should be like 0.1,1,10, in the unit of the IC50s, not {text[:60]!r}"
        )
    return [value for value, _ in readings]


def read_doses(path: Path, concentrations: str | None = None) -> Doses:
    """`concentrations` is a list for every drug, which replaces the table's."""
    table = read_table(path, _columns(), max_rows=MAX_ROWS)
    mark = _decimal_mark(table)
    ic50s = sorted(_amounts(table, "IC50", mark), key=lambda amount: amount.row)
    absent = [name for name in ("drug", "current", "Hill") if name not in table] + ([] if ic50s else ["IC50"])
    if absent:
        raise InputError(f"{table.source} has no column {absent[0]!r}. {_LAYOUT}")
    own = [] if concentrations is not None else list(_amounts(table, "concentration", mark))
    unit, drugs = _one_unit(table, ic50s + own), _drug_names(table)
    potencies = _potencies(table, drugs, ic50s)
    currents = tuple(sorted({current for _, current in potencies}))

    shared = [] if concentrations is None else _option(concentrations)
    levels = {drug: set(shared) for drug in drugs}
    for amount in own:
        levels[drugs[amount.row]].add(amount.value)
    blockers = {drug for drug, _ in potencies}
    for drug, values in levels.items():
        values.discard(0)  # the control is always run
        if drug not in blockers:
            raise InputError(f"{table.source}: {drug!r} has no IC50 for any current")
        if not values:
            raise InputError(
                f"{table.source}: {drug!r} has no concentration above 0. Add a column `concentration`, "
                "or give --concentrations"
            )
    if sum(map(len, levels.values())) > MAX_DOSES or len(currents) > MAX_CURRENTS:
        raise InputError(
            f"{table.source} is past the limit of {MAX_DOSES:,} doses or {MAX_CURRENTS} currents"
        )
    dosed, amounts = zip(*((drug, value) for drug in levels for value in sorted(levels[drug])), strict=True)
    pairs = np.array(
        [[potencies.get((drug, current), (np.inf, 1)) for current in currents] for drug in dosed]
    )
    remaining = unblocked(np.array(amounts)[:, None], pairs[..., 0], pairs[..., 1])
    return Doses(dosed, np.array(amounts), unit, currents, remaining, table.synthetic)
