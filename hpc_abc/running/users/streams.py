"""A random stream for each key: in `rng`, and in the global generators for simulators that use those."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

_SPREAD = 0x2360ED051FC65DA44385DF649FCCF645  # odd, so it spreads a key over all 128 bits of the state
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
FIRST_CALLS = 32  # in which a simulator shows which of the global generators it uses


class Streams(ISpawnableSeedSequence):
    """One generator, set to the stream of any key in a tenth of the time that a new one would take."""

    def __init__(self) -> None:
        self._key = self._children = 0
        self._bits = np.random.PCG64(self)  # type: ignore[arg-type]
        self._state: Any = self._bits.state
        self._rng = np.random.Generator(self._bits)

    def of(self, key: int) -> np.random.Generator:
        self._key, self._children = key, 0
        self._state["state"] = {"state": key * _SPREAD % 2**128, "inc": 2 * key + 1}
        self._bits.state = self._state
        return self._rng

    @property
    def were_drawn_from(self) -> bool:
        """Since the last `of`."""
        return bool(self._children) or self._bits.state != self._state

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> np.ndarray:
        return np.random.SeedSequence(self._key).generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        """So that `rng.spawn` too depends on the key alone."""
        parent = np.random.SeedSequence(self._key, n_children_spawned=self._children)
        self._children += n_children
        return parent.spawn(n_children)


class GlobalGenerator(NamedTuple):
    """All are Mersenne Twisters, so each gets a seed of its own, lest they give the same numbers."""

    salt: int
    seed_fn: Callable[[int], Any]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]
    mark: Callable[[], Any]  # a value that tells how far it has got

    def seed(self, key: int) -> None:
        self.seed_fn((key + self.salt) % 2**32)

    def mark_if_used(self, key: int) -> Any:
        """None if it is as `seed(key)` left it."""
        mark = self.mark()
        self.seed(key)
        return None if mark == self.mark() else mark


_PLAIN = (
    GlobalGenerator(0, np.random.seed, np.random.get_state, np.random.set_state, np.random.random),
    GlobalGenerator(1, random.seed, random.getstate, random.setstate, random.random),
)


@cache
def _compiled(helpers: Any) -> tuple[GlobalGenerator, ...]:
    """numba keeps its own `np.random` and `random` for each thread, and has no public way to save them."""

    def generator(salt: int, pointer_fn: Callable[[], int]) -> GlobalGenerator:
        def at_pointer(function: Callable[..., Any], *arguments: Any) -> Any:
            return function(pointer_fn(), *arguments)

        get_state = partial(at_pointer, helpers.rnd_get_state)
        seed, set_state = partial(at_pointer, helpers.rnd_seed), partial(at_pointer, helpers.rnd_set_state)
        return GlobalGenerator(salt, seed, get_state, set_state, get_state)

    return generator(2, helpers.rnd_get_np_state_ptr), generator(3, helpers.rnd_get_py_state_ptr)


def global_generators() -> tuple[GlobalGenerator, ...]:
    helpers = sys.modules.get("numba._helperlib")
    return _PLAIN + _compiled(helpers) if helpers else _PLAIN


@contextmanager
def borrowed_generators() -> Iterator[tuple[GlobalGenerator, ...]]:
    """The global generators, which the caller's program gets back as they were."""
    generators = global_generators()
    states = [generator.get_state() for generator in generators]
    try:
        yield generators
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)


class Seeder:
    """Seeds the global generators for one simulator's calls.

    That costs more than a cheap simulation. So after the first calls, a generator that was never used is
    seeded only once for many calls, until it turns out to be used after all.
    """

    def __init__(self) -> None:
        self._used: set[GlobalGenerator] = set()
        self._calls = 0

    def run(self, call: Callable[[int, int], None], keys: list[int]) -> None:
        """`call(row, key)` for each key."""
        first = min(len(keys), max(0, FIRST_CALLS - self._calls))
        spans = [range(row, row + 1) for row in range(first)] + [range(first, len(keys))]
        self._calls += len(keys)
        with borrowed_generators() as generators:
            for rows in filter(None, spans):
                used = [generator for generator in generators if generator in self._used]
                idle = [generator for generator in generators if generator not in self._used]
                for generator in idle:
                    generator.seed(keys[rows.start])
                for row in rows:
                    for generator in used:
                        generator.seed(keys[row])
                    call(row, keys[row])
                self._used.update(each for each in idle if each.mark_if_used(keys[rows.start]) is not None)


def stream(key: int) -> np.random.Generator:
    """The generator of the simulation with this key: `simulator(theta, stream(key))` replays it.

    It also seeds `np.random` and `random`, as they were for that simulation.
    """
    for generator in global_generators():
        generator.seed(int(key))
    return Streams().of(int(key))
