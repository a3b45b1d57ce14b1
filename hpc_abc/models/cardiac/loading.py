"""Read and check a model file, or recall the result of having done so."""

import importlib
import json
import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from hpc_abc.errors import InputError
from hpc_abc.files.bounded import read_bounded
from hpc_abc.models.cardiac.cache import cached
from hpc_abc.models.cardiac.cell import Cell
from hpc_abc.models.cardiac.definitions import Equations, Solver, Stimulus
from hpc_abc.user_cache import cache_root
from hpc_abc.wording import listed

MEGABYTES = 10


def _import_myokit() -> None:
    """Its import writes settings into the home folder, which a compute node may mount read-only."""
    try:
        importlib.import_module("myokit")
    except OSError:
        from unittest.mock import patch

        with patch.dict(os.environ, HOME=str(cache_root())):
            importlib.import_module("myokit")


def _study(content: bytes, scale: tuple[str, ...], constants: dict[str, float]) -> bytes:
    _import_myokit()
    from hpc_abc.models.cardiac import checking, reading

    equations, stimulus = reading.read(content, scale, constants)
    return json.dumps([stimulus, equations, checking.choose_solver(equations, stimulus, len(scale))]).encode()


def described(content: bytes, names: Sequence[str], constants: Mapping[str, float]) -> list[tuple[str, str]]:
    """As `describing.describe`, which takes a second to import Myokit and to parse."""

    def describe() -> bytes:
        _import_myokit()
        from hpc_abc.models.cardiac import describing

        return json.dumps(describing.describe(content, names, constants)).encode()

    return json.loads(cached(("meanings", content, names, constants), describe))


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def load(
    path: str | os.PathLike[str], scale: Iterable[str] = (), constants: Mapping[str, float] | None = None
) -> Cell:
    """Load a cell model, check that we can integrate it, and cache the outcome.

    path: a Myokit (.mmt) or CellML file, with a membrane potential and a periodic stimulus.
    scale: the constants that get a factor, by their qualified names, such as "ikr.gKr".
    constants: other values for constants, in the file's own units, such as {"extra.Ko": 4.0}.
    """
    names = (scale,) if isinstance(scale, str) else tuple(map(str, scale))
    values: dict[str, float] = {}
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"scale names {name} twice.")
    for name, value in sorted((constants or {}).items()):
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"the constant {name} must be a finite number, not {value!r}.")
        values[name] = float(value)
    content = read_bounded(Path(path).expanduser(), MEGABYTES, "a model")
    try:
        found = cached((content, names, values), lambda: _study(content, names, values))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: its equations are nested too deeply.") from None
    stimulus, equations, solver = _as_tuples(json.loads(found))
    cell = Cell(names, Stimulus(*stimulus), Equations(*equations), Solver(*solver))
    if inert := [name for place, name in enumerate(names) if ("factor", place) not in cell.equations.nodes]:
        reason = "is zero, is multiplied by zero, or is not used"
        warnings.warn(f"{path}: scaling {listed(inert)} changes nothing: each {reason}.", stacklevel=2)
    return cell
