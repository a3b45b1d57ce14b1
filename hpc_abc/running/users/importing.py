"""Finds a user's function by its name, and shows its errors without our own frames."""

import importlib
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hpc_abc.errors import InputError


def load_function(reference: str, folder: Path | None = None) -> Callable[..., Any]:
    """The function named by "module:function". The module may lie in `folder` or in the working folder."""
    module, _, name = reference.partition(":")
    if not (module and name) or module.startswith("."):
        raise InputError(f'{reference!r} should be "module:function", such as "epidemic:simulate"')
    places = [str(place.resolve()) for place in (folder, Path.cwd()) if place]
    sys.path[:] = dict.fromkeys(places + sys.path)  # workers are given the same path
    try:
        function: Any = importlib.import_module(module.removesuffix(".py"))
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise InputError(f"there is no module {module!r} in {places[0]}, and none is installed") from None
        raise InputError(f"importing {module!r} failed.\n{own_traceback(error)}") from None
    source = getattr(function, "__file__", "Python itself")  # shows a name that another module has taken
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise InputError(f"the module {module!r} has no function {name!r}. It was loaded from {source}")
    return function


def own_traceback(error: BaseException) -> str:
    """The traceback of the user's code, without our frames or those of the import system."""
    report = traceback.TracebackException.from_exception(error)
    ours = (f"{Path(__file__).parents[1]}{os.sep}", "<frozen importlib", importlib.__file__)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()
