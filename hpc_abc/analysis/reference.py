"""Which group the others are compared with, going by the groups' names."""

import re
from typing import NamedTuple

USUAL = ("healthy", "control", "controls", "ctrl", "normal", "reference")  # the likeliest first
NEGATIONS = {"not", "non", "no", "un"}
# Any other word beside a usual one may describe patients, as in "poor control" or "asthma, normal weight".
NEUTRAL = {"adult", "cohort", "donor", "group", "individual", "participant", "subject", "volunteer"}


class Reference(NamedTuple):
    name: str
    guessed: bool


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def _is_plain(name: str) -> bool:
    return all(word in USUAL or word.removesuffix("s") in NEUTRAL for word in _words(name))


def _preference(name: str) -> tuple[bool, int]:
    return not _is_plain(name), min(USUAL.index(word) for word in _words(name) if word in USUAL)


def usual_reference(names: list[str]) -> Reference:
    """The group with a usual word in its name. It is a guess unless one group alone is plainly named so."""
    usual = [name for name in names if _words(name).intersection(USUAL)]
    if matches := [name for name in usual if not _words(name) & NEGATIONS]:
        best = min(matches, key=_preference)
        return Reference(best, guessed=len(matches) > 1 or not _is_plain(best))
    others = [name for name in names if name not in usual]  # anything before "not healthy"
    return Reference((others or names)[0], guessed=True)
