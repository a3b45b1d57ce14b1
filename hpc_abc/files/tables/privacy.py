"""What a store, which people share, may say about a person: quantities and categories, and nothing else.

Text is kept only if something shows that it is a category. Any other text becomes codes, which lose the
labels but still say which cases belong together.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from enum import Enum

from hpc_abc.files.tables import numerals
from hpc_abc.files.tables.names import likeness
from hpc_abc.wording import listed


def _vocabulary(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})s?\b")


# Words in headings, without case or accents.
_PRIVATE = _vocabulary(
    r"\w*birth(?!\W?(?:weight|length))\w* born dob yob bday geb geb[ou]r\w* \w*naissance date \w*datum"
    r" \w*phone\w* tel telefon\w* mobile fax"
    r" \w*mail \w*add?ress?e? street zip\w* post(?:al)?\W?code plz mrn ssn nhs passport"
    r" insurance note remark comment\w* \w*merkung\w* remarque"
)
_SOMEONE = _vocabulary(
    r"(?:sur|first|last|full|nick|fore|vor|nach)\W?name nom prenom initials doctor physician nurse operator"
    r" technician investigator contact kin mother father by"
)
_THE_PERSON = _vocabulary(
    r"(?:patient|pat|subject|subj|participant|volunteer|person|individual|proband|donor)(?:id|name)? name who"
    r" ^id$ pid"
)
_NUMBERING = _vocabulary("id identifier number num no nr code barcode record accession")
_ATTRIBUTE = _vocabulary(
    "age weight wt height bmi count dose level rate concentration volume pressure temperature score duration"
    " sex gender smoker smoking diagnosis disease condition status stage grade severity type class category"
    " group arm cohort treatment therapy drug medication anticoagulant route formulation diet species strain"
    " genotype visit period phase timepoint site centre center hospital lab laboratory batch lot device"
    " instrument method ethnicity race fasting meal food"
)

# Cells.
_DATE = re.compile(
    r"(?<![0-9])[0-9]{1,4}([-./])[0-9]{1,2}\1[0-9]{2,4}(?![0-9])"  # 1961-03-04, 4.3.61
    r"|\b[0-9]{1,2}[-. /]*[^\W\d_]{3,9}[-., /]*(?:19|20)?[0-9]{2}\b"  # 4 March 1961, 04MAR61
    r"|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-. ]+[0-9]{1,4}\b"  # March 4, Mar-61
    r"|^(?:(?:19|20)[0-9]{2}(?:[-/][01][0-9]|[01][0-9][0-3][0-9])|[01]?[0-9]/(?:19|20)[0-9]{2})$",
    re.IGNORECASE,
)
_CONTACT = re.compile(r"\w@\w|^(?:\+|\(?0(?![.,]))(?:[ ()./-]*[0-9]){7,}$|[0-9]{3}[-) ]+[0-9]{2,3}-[0-9]{4}")
_NO_VALUE = re.compile(r"[a-z.?]{1,7}")  # such as `n.d.` or `unknown`, among numbers
_SERIAL = re.compile(r"(?<![0-9.,])[0-9]{5,}(?![0-9.,])|^(?:19|20)[0-9]{2}$|^[0-9]{3}(?: [0-9]{3,4}){2,}$")
_ANSWER = re.compile(r"\w|[-+]+|yes|no|true|false|(?:fe)?male|low|high|pre|post|before|after", re.IGNORECASE)
_LONGEST_LABEL = 5  # words; more, and written only once, are a remark
_SHORTEST_ID = 3  # characters; visits and batches are numbered with fewer
_FEWEST_SHARING = 3  # cases for each value of a category; a person has one sample, or a pair


class Fate(Enum):
    KEPT = "kept"
    CODED = "coded"
    LEFT_OUT = "left out"


def anonymised(
    columns: Mapping[str, Sequence[str]], keep: Collection[str] = (), quantities: Collection[str] = ()
) -> tuple[dict[str, list[str]], list[str]]:
    """The columns that may be stored, and notes on those that were coded or left out.

    Args:
        columns: for each heading, a text for each case, which is empty if there is none.
        keep: headings whose columns stay as they are.
        quantities: words that mark a heading as a quantity, beyond the usual `age`, `dose` or `count`.
    """
    fates = {
        heading: Fate.KEPT if heading in keep else _fate(heading, list(filter(None, cells)), quantities)
        for heading, cells in columns.items()
    }
    stored = {
        heading: _codes(columns[heading]) if fate is Fate.CODED else list(columns[heading])
        for heading, fate in fates.items()
        if fate is not Fate.LEFT_OUT
    }
    reasons = {
        Fate.LEFT_OUT: "Left out, as dates, identifiers and free text may point to a person",
        Fate.CODED: "Replaced by anonymous codes, as the text may name a person",
    }
    notes = [
        f"{reason}: {listed(headings)}. To store a column as it is, name it under `keep`."
        for wanted, reason in reasons.items()
        if (headings := [repr(heading) for heading, fate in fates.items() if fate is wanted])
    ]
    return stored, notes


def by_case(columns: Mapping[str, Sequence[str]], cases: int) -> list[dict[str, str]]:
    """Each case's cells by their headings, without the empty ones."""
    return [{heading: cells[i] for heading, cells in columns.items() if cells[i]} for i in range(cases)]


def is_full_name(text: str) -> bool:
    """As in `Anna Meier`, `MEIER, Anna` or `A. Meier`."""
    words = re.findall(r"[^\W\d_]+", text)
    return sum(word[0].isupper() for word in words) > 1 and any(word[1:].islower() for word in words)


def _codes(cells: Sequence[str]) -> list[str]:
    """Numbered in the order of the cases. Unlike a hash, that cannot be checked against a guessed name."""
    numbers: dict[str, int] = {}
    return [cell and f"code {numbers.setdefault(likeness(cell), len(numbers) + 1)}" for cell in cells]


def _words(heading: str) -> str:
    """`PatientID_2` as `patient id`."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", heading) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", plain))).casefold()


def _fate(heading: str, cells: list[str], quantities: Collection[str]) -> Fate:
    if not cells:
        return Fate.KEPT
    words, distinct = _words(heading), set(cells)
    has_unit = bool(re.search(r"[(\[].*[/%].*[)\]]", heading))
    is_measured = has_unit or not set(quantities).isdisjoint(words.split())
    is_attribute = bool(_ATTRIBUTE.search(words)) or (is_measured and _are_numbers(distinct))
    has_names = any(map(is_full_name, distinct))
    if _PRIVATE.search(words):
        return Fate.LEFT_OUT
    # `patient age` and `drug name` name nobody.
    if _SOMEONE.search(words) or (_THE_PERSON.search(words) and (has_names or not is_attribute)):
        return Fate.CODED
    if any(_DATE.search(cell) or _CONTACT.search(cell) or _is_remark(cell, cells) for cell in distinct):
        return Fate.LEFT_OUT
    is_measured |= any(re.fullmatch(r"[0-9]+[.,][0-9]{1,2}", cell) for cell in distinct)
    if _NUMBERING.search(words) and not is_measured and max(map(len, distinct)) >= _SHORTEST_ID:
        return Fate.CODED if len(distinct) < len(cells) else Fate.LEFT_OUT
    if _are_numbers(distinct):
        return Fate.LEFT_OUT if _are_serials(distinct) and not is_attribute else Fate.KEPT
    if _are_serials(distinct):
        return Fate.LEFT_OUT
    return Fate.KEPT if is_attribute or (_is_category(cells) and not has_names) else Fate.CODED


def _is_remark(cell: str, cells: list[str]) -> bool:
    return len(cell.split()) > _LONGEST_LABEL and cells.count(cell) == 1


def _is_quantity(cell: str) -> bool:
    """A number, perhaps with a bound or a unit of one word, as in `<5` or `20 mg`."""
    return any(" " not in unit for _, unit in numerals.readings(cell.lstrip("<>≤≥~ ")))


def _are_numbers(cells: set[str]) -> bool:
    others = [cell for cell in cells if not _is_quantity(cell)]
    return 2 * len(others) < len(cells) and all(map(_NO_VALUE.fullmatch, others))


def _are_serials(cells: set[str]) -> bool:
    """Mostly years, a spreadsheet's day numbers or other long whole numbers, and not all rounded."""
    serials = [cell for cell in cells if _SERIAL.search(cell)]
    return 2 * len(serials) > len(cells) and not all(cell.endswith("00") for cell in serials)


def _is_category(cells: list[str]) -> bool:
    """Plain answers, or few values with many cases each. People are many, with few samples each."""
    values = len(set(map(likeness, cells)))
    return all(map(_ANSWER.fullmatch, cells)) or len(cells) >= values * max(values, _FEWEST_SHARING)
