"""What must match for two runs to count as the same. Stores and checkpoints both record it."""

import hashlib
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

    if thing is None or isinstance(thing, str | int | float):
        return thing
    if isinstance(thing, list | tuple | range):
        return list(map(_plain, thing))
    if isinstance(thing, dict) and set(map(type, thing)) in ({str}, {int}, set()):  # keys that JSON can sort
        return {key: _plain(value) for key, value in thing.items()}
    if isinstance(thing, np.generic) and thing.dtype.kind in "biuf":
        return thing.item()
    is_array = hasattr(thing, "__array__") and not hasattr(thing, "columns") and not np.ma.is_masked(thing)
    if not is_array or np.asarray(thing).dtype.kind not in "biufU":
        return {"type": type(thing).__name__, "checksum": fingerprint(thing)}
    plain = {"array": np.asarray(thing).tolist()}
    # A simulator may look a Series' values up by their labels. Row numbers change as a table grows.
    is_labelled = hasattr(thing, "iloc") and thing.index.dtype.kind not in "iu"
    return plain | {"labels": list(map(str, thing.index))} if is_labelled else plain


def to_json(thing: Any, sort_keys: bool = False) -> str:
    """With arrays as {"array": lists}, and any other object as its type and a checksum."""
    return json.dumps(_plain(thing), sort_keys=sort_keys)


def checksum_of(thing: Any) -> str:
    """Of all that `to_json` holds of it."""
    return hashlib.sha256(to_json(thing, sort_keys=True).encode()).hexdigest()[:16]
