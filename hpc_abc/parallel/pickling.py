"""Copies that keep NumPy's and Python's global generators shared.

scipy's distributions hold one. With a copy of it, every call or worker would draw the same numbers.
"""

import copy
import io
import random
import sys
from typing import Any

import cloudpickle
import numpy as np


def global_generator(module: str) -> Any:
    """The object behind the functions of `random` or `numpy.random`."""
    return sys.modules[module].random.__self__


GLOBAL_GENERATORS = {id(global_generator(m.__name__)): m.__name__ for m in (random, np.random)}


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if id(thing) in GLOBAL_GENERATORS:
            return global_generator, (GLOBAL_GENERATORS[id(thing)],)
        return super().reducer_override(thing)


def dumps(thing: Any) -> bytes:
    Pickler(file := io.BytesIO()).dump(thing)
    return file.getvalue()


def deep_copy(thing: Any) -> Any:
    return copy.deepcopy(thing, {key: global_generator(module) for key, module in GLOBAL_GENERATORS.items()})
