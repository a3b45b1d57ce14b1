"""Names and sizes in everyday words."""

from typing import Any

import numpy as np

from hpc_abc.analysis.words import apart, number
from hpc_abc.problem.model import Model, Quantity

TIMES = 2  # from this ratio on, "3 times as high" is plainer than "200% higher"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def ended(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def sentence(phrase: str) -> str:
    return ended(capitalised(phrase)) if phrase else ""


def called(quantity: Quantity, capital: bool = False) -> str:
    """As in "the rate of growth (r)". A user's name keeps its case."""
    if not quantity.meaning:
        return quantity.name
    return f"{'The' if capital else 'the'} {quantity.meaning.removeprefix('the ')} ({quantity.name})"


def heading(model: Model, name: str) -> str:
    """Of a parameter, an output or the axis, with any unit."""
    quantities = (*model.parameters, *model.extra_quantities, *model.outputs, model.axis)
    return next((x.heading for x in quantities if x and x.name == name), name)


def titled(quantity: Quantity) -> dict[str, Any]:
    """The title and the symbol of its graph."""
    name, unit, meaning, _ = quantity
    if meaning:
        return {"title": capitalised(meaning), "symbol": f"{name}, {unit}" if unit else name}
    return {"title": name, "symbol": unit}


def only_first(drawn: int, total: int, noun: str) -> str:
    """A sentence to append, if some are left out."""
    return f" Only the first {drawn:,} of the {total:,} {noun}s are shown." if drawn < total else ""


def roughly(values: np.ndarray) -> list[str]:
    """As `apart`, but 138,296 beside 180,788 is 138,000."""
    if np.abs(values).min() >= 1000 and (spread := np.ptp(values)) > 0:
        steps = 10 ** np.floor(np.log10(np.minimum(spread / 10, np.abs(values) / 100)))
        values = (values / steps).round() * steps
    return apart(values)


def with_unit(text: str, unit: str) -> str:
    """A unit such as 1/s reads as "5 /s", and not as "5 1/s"."""
    return f"{text} {unit.removeprefix('1') if unit.startswith('1/') else unit}".strip()


def change(effect: float, is_ratio: bool, unit: str = "") -> str:
    """As in "24% lower", "2.1 times as high" or "0.3 m/s higher"."""
    if not is_ratio:
        return f"{with_unit(number(abs(effect), 2), unit)} {'higher' if effect > 0 else 'lower'}"
    if effect >= TIMES:
        return f"{number(effect, 2)} times as high"
    digits = 2 if effect > 0.01 else 4  # never "100% lower"
    size = 100 * abs(effect - 1)
    return f"{number(size, digits if size >= 10 else 1)}% {'higher' if effect > 1 else 'lower'}"


def than(phrase: str) -> str:
    """The word that follows a `change`."""
    return "as" if phrase.endswith("as high") else "than"


def change_range(low: float, high: float, is_ratio: bool, unit: str = "") -> str:
    """As in "from 35% lower to 10% lower"."""
    if is_ratio and low > 1.1 and high >= TIMES:
        return f"from {number(low, 2)} to {number(high, 2)} times as high"
    return f"from {change(low, is_ratio, unit)} to {change(high, is_ratio, unit)}"
