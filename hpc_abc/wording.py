"""Phrases that messages and pages share."""

import difflib
from collections.abc import Iterable


def suggestion(name: str, known: Iterable[str]) -> str:
    """A question that offers the nearest known name, or nothing if none is near."""
    spellings = {spelling.lower(): spelling for spelling in known}
    near = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f"Did you mean {spellings[near[0]]!r}?" if near else ""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not among the known ones."""
    known = list(known)
    hint = suggestion(name, known) or f"Use {', '.join(known)}."
    return f"unknown {kind} {name!r}. {hint}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Iterable[str], most: int = 12) -> str:
    """As in "a, b and c", or "a, b and 20 others"."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def first_few(clauses: Iterable[str], most: int) -> str:
    """As in "a; b; and 20 more"."""
    items = list(clauses)
    if len(items) > most:
        items[most:] = [f"and {len(items) - most:,} more"]
    return "; ".join(items)
