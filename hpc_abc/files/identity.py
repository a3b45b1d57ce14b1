"""What must match for two runs to count as the same. Stores and checkpoints both record it."""

import json
import platform
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from typing import Any

from hpc_abc import __version__

Identity = dict[str, Any]  # flat: everything that the results depend on


def differences(recorded: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[tuple[str, Any, Any]]:
    """Each name that differs, with its recorded and its wanted value, as JSON keeps them."""
    wanted = json.loads(json.dumps(dict(wanted)))
    values = ((name, recorded.get(name), wanted.get(name)) for name in {**wanted, **recorded})
    return [(name, old, new) for name, old, new in values if old != new]


@cache
def package_versions() -> dict[str, str]:
    versions = {"hpc_abc": __version__, "python": platform.python_version()}
    return versions | {
        name: metadata.version(name) for name in ("numpy", "scipy", "numba", "h5py", "scikit-learn")
    }


def _plain(thing: Any) -> Any:
    import numpy as np

    from hpc_abc.files.fingerprint import fingerprint

    if isinstance(thing, np.generic) and thing.dtype.kind in "biuf":
        return thing.item()
    if (
        hasattr(thing, "__array__")
        and not hasattr(thing, "columns")
        and np.asarray(thing).dtype.kind in "biufU"
    ):
        return {"array": np.asarray(thing).tolist()}
    return {"type": type(thing).__name__, "checksum": fingerprint(thing)}


def to_json(thing: Any, sort_keys: bool = False) -> str:
    """With arrays as {"array": lists}, and any other object as its type and a checksum."""
    return json.dumps(thing, default=_plain, sort_keys=sort_keys)
