"""Placeholders such as <<rate>>. Braces and dollars are plain text, as JSON, shell and LaTeX need."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np

from hpc_abc.errors import InputError

Values = Mapping[str, Any]  # numbers, texts and lists of them

# A name neither begins nor ends with a space, so `cat <<END >>log` and `cout << x` are no placeholders.
PLACEHOLDER = re.compile(r"<<(?P<escape>!?)(?P<name>[^\W\d][^<>:\n]*(?<!\s))(?::(?P<form>[^<>\n]+))?>>")
SEPARATORS = {None: " ", "commas": ", ", "lines": "\n"}
QUOTING = {"text": str, "json": json.dumps, "shell": shlex.quote}
PLAIN_TEXT = re.compile(r"[\w.+-]+")  # which no shell or reader takes for anything else


def names_in(template: str) -> list[str]:
    return [match["name"] for match in PLACEHOLDER.finditer(template) if not match["escape"]]


def as_plain(name: str, value: Any) -> Any:
    """A number, a text, or a list of them, as JSON holds it."""
    array = np.asarray(value, object if isinstance(value, list | tuple | str) else None)
    items = [x.item() if isinstance(x, np.generic) else x for x in array.ravel().tolist()]
    if array.ndim > 1 or not all(isinstance(x, int | float | str) and "\0" not in str(x) for x in items):
        raise InputError(f"a program takes numbers, text and lists of them, but {name!r} is {value!r:.60}")
    return items if array.ndim else items[0]


def _number(value: float, form: str | None) -> str:
    if form is None:  # the shortest digits that give the same double; YAML needs the point in 1.0e-05
        text = repr(value + 0)
        return text if "." in text else text.replace("e", ".0e")
    text = format(int(value) if form.endswith("d") else value, form)
    if float(text) != value:
        raise ValueError(f"{text.strip()} would lose some of its digits")
    return text


def _text(value: str, form: str | None) -> str:
    if form in QUOTING:
        return QUOTING[form](value)  # type: ignore[operator]
    if form is None and PLAIN_TEXT.fullmatch(value):
        return value
    raise ValueError("say how to quote such text, by ending the placeholder in :json>>, :shell>> or :text>>")


def _written(value: Any, form: str | None) -> str:
    items = value if isinstance(value, list) else [value]
    if form == "count":
        return str(len(items))
    separator, form = (SEPARATORS[form], None) if form in SEPARATORS else (" ", form)
    return separator.join(_text(x, form) if isinstance(x, str) else _number(x, form) for x in items)


def fill(template: str, values: Values) -> str:
    """In one pass, so a value that looks like a placeholder stays as it is."""

    def replacement(match: re.Match[str]) -> str:
        if match["escape"]:
            return match[0].replace("!", "", 1)
        value = values[match["name"]]
        try:
            return _written(value, match["form"])
        except (ValueError, OverflowError) as error:
            raise InputError(f"{match[0]} cannot take {value!r:.60}: {error}") from None

    return PLACEHOLDER.sub(replacement, template)


def fill_word(word: str, values: Values) -> list[str]:
    """A word of a command that is one bare placeholder takes any text, and a list as several words."""
    match = PLACEHOLDER.fullmatch(word)
    if not match or match["escape"] or match["form"]:
        return [fill(word, values)]
    value = values[match["name"]]
    items = value if isinstance(value, list) else [value]
    return [x if isinstance(x, str) else _number(x, None) for x in items]
