"""What a model file says of its constants, in its own words."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import myokit

from hpc_abc.models.cardiac import reading

LONGEST = 100  # characters


def _brief(text: str) -> str:
    return textwrap.shorten(text, LONGEST, placeholder="…").removesuffix(".")


def _heading(component: Any, lines: list[str]) -> str:
    """Published files seldom give a component a `desc`. They name it in the comment above it."""
    if "desc" in component.meta:
        return component.meta["desc"]
    header = next((i for i, line in enumerate(lines) if line.startswith(f"[{component.name()}]")), 0)
    comment = list(takewhile(lambda line: line.startswith("#"), reversed(lines[:header])))
    texts = (line.strip("#-=* \t") for line in reversed(comment))
    return next((text for text in texts if text and "=" not in text), "")


def _words(variable: Any, lines: list[str]) -> str:
    """Its `desc`, its CellML annotation, or else the heading of its component."""
    if own := variable.meta.get("desc") or variable.meta.get("oxmeta", "").replace("_", " "):
        return _brief(own)
    heading = _heading(variable.parent(myokit.Component), lines)
    return f"part of “{_brief(heading)}”" if heading else ""


def _value(variable: Any) -> str:
    unit = variable.unit() or variable.rhs().eval_unit()
    value = f"{variable.eval():.4g}"
    return value if unit in (None, myokit.units.dimensionless) else f"{value} {unit}"


def describe(content: bytes, names: Sequence[str], constants: Mapping[str, float]) -> list[tuple[str, str]]:
    """Each constant's meaning, which may be empty, and its value with its unit."""
    model, _ = reading.parse(content, constants)
    lines = reading.decoded(content).splitlines()
    return [(_words(variable, lines), _value(variable)) for variable in map(model.get, names)]
