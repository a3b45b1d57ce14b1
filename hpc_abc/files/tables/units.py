"""Units as laboratories write them, such as `min`, `×10⁹/L`, `K/µl` or `mm s-1`."""

import functools
import re
import unicodedata
from typing import NamedTuple


class Unit(NamedTuple):
    scale: float  # in metres, seconds and volts
    length: int = 0
    time: int = 0
    voltage: int = 0


_SPELLINGS = {
    "1 - # n x count counts cell cells dimensionless": Unit(1),
    "k thousand thousands": Unit(1e3),
    "g": Unit(1e9),  # G/L, as French and Swiss blood counts have it
    "s sec secs second seconds": Unit(1, time=1),
    "ms msec millisecond milliseconds": Unit(1e-3, time=1),
    "min mins minute minutes": Unit(60, time=1),
    "h hr hrs hour hours": Unit(3600, time=1),
    "m": Unit(1, length=1),
    "cm": Unit(1e-2, length=1),
    "mm": Unit(1e-3, length=1),
    "um micron microns": Unit(1e-6, length=1),
    "l litre liter": Unit(1e-3, length=3),
    "ml": Unit(1e-6, length=3),
    "ul mcl cmm cumm microlitre microliter": Unit(1e-9, length=3),
    "nl": Unit(1e-12, length=3),
    "v volt volts": Unit(1, voltage=1),
    "mv millivolt millivolts": Unit(1e-3, voltage=1),
}
_UNITS = {word: unit for words, unit in _SPELLINGS.items() for word in words.split()}
_FACTOR = re.compile(
    r"[ .*·×_]*(?:"
    r"(?P<per>/|per(?![a-z]))"
    r"|(?:10(?:\^|\*\*?|e)?(?=[1-9-])|1e)\+?(?P<decades>-?\d\d?)"  # 10^9, 10*9, 10E9, 1e9, and a pasted 109
    r"|(?P<thousand>1000)"
    r"|(?P<word>x(?=1)|[a-z]+|[1#-])(?:(?<!x)\^?(?P<power>-?[1-3]))?"
    r")"
)
_PER_CENTS = {"%": 1.0, "percent": 1.0, "per cent": 1.0, "pct": 1.0, "fraction": 100.0}
_LONGEST = 40  # characters


def _parse(text: str, counted: tuple[str, ...] = ()) -> Unit | None:
    text = unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").replace("−", "-").strip(" .")
    scale, dimensions, sign, position = 1.0, [0, 0, 0], 1, 0
    while position < len(text):
        if len(text) > _LONGEST or not (match := _FACTOR.match(text, position)):
            return None
        position = match.end()
        if match["per"]:
            sign = -1
        elif match["decades"] or match["thousand"]:
            if abs(decades := int(match["decades"] or 3)) > 12:
                return None
            scale *= 10.0 ** (sign * decades)
        elif match["word"] in counted:
            continue
        elif unit := _UNITS.get(match["word"]):
            power = sign * int(match["power"] or 1)
            scale *= unit.scale**power
            dimensions = [total + power * own for total, own in zip(dimensions, unit[1:], strict=True)]
        else:
            return None
    return Unit(scale, *dimensions)


def is_unit(text: str) -> bool:
    """Whether this is a unit, if only one that cannot be converted, such as `mg/dl` or `[IU]`."""
    return bool(re.fullmatch(r"[(\[].+[)\]]|%|[^0-9]*/\D.*", text) or (text.isalpha() and _parse(text)))


@functools.lru_cache(maxsize=256)
def conversion(written: str, ours: str, counted: tuple[str, ...] = ()) -> float | None:
    """What a value in the `written` unit is multiplied by to be in `ours`; None if nothing does that.

    `counted` has further words for the things counted, as `colonies` is in `colonies/ml`.
    """
    if written == ours:
        return 1.0
    if ours == "%":
        return _PER_CENTS.get(written.casefold())
    source, target = _parse(written, counted), _parse(ours)
    if source is None or target is None or source[1:] != target[1:]:
        return None
    return float(f"{source.scale / target.scale:.12g}")
