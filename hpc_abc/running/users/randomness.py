"""Finds simulators whose random numbers repeat, or that have none, before any long work."""

import pickle
from collections.abc import Iterator
from functools import partial
from itertools import count, takewhile
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.fingerprint import fingerprint, reachable
from hpc_abc.files.user_code import is_users, mentions
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.priors import Prior
from hpc_abc.running.users.simulator import Simulator, Trace, own_generators

MOST_CALLS = 32
CONVINCING = 4  # different results, each of which came twice; a few counts might do so by chance
SHARE = 0.2  # of the budget, at most
SEEDING = {"seed", "default_rng", "RandomState", "Random", "random_state", "PRNGKey", "manual_seed"}

FIX = "Draw from its argument `rng`, or seed another library with rng.integers(2**32)."
SHARED = (
    "The simulator draws from a generator of its own, which starts from the same state in each {}. "
    f"So its random numbers would repeat. {FIX}"
)
SELF_SEEDED = (
    "The simulator seeds itself: at the same parameters, every call gives the same result. So the posterior "
    f"would have no spread. Take out the fixed seed. {FIX} If it should have no randomness, give `noise`."
)
NO_RANDOMNESS = (
    "the simulator has no randomness, or a fixed seed. With no noise of its own, the draws show the "
    "best fit and not the uncertainty. Give the data's errors as `noise`, or draw them from `rng`."
)


class Randomness(NamedTuple):
    calls: int  # they count against the budget
    failed: Batch  # those among them that did
    is_absent: bool = False  # if so, warn of NO_RANDOMNESS


def most_calls(budget: int) -> int:
    return min(MOST_CALLS, int(SHARE * budget))


def check_randomness(
    pool: Pool, simulator: Simulator, prior: Prior, seed: int, budget: int, *, batched: bool, has_noise: bool
) -> Randomness:
    """Refuse a simulator whose random numbers would repeat. It is called only if its code gives cause.

    The calls do not depend on the pool, so the result of a run does not either.
    """
    code = (simulator.function, simulator.reduce)
    has_own, seeds = bool(own_generators(code)), not SEEDING.isdisjoint(_names(code))
    trials = _Trials(simulator, prior, seed, batched, most_calls(budget))
    if has_own:
        _check_own_generators(pool, trials)
    is_fixed = not has_noise and (seeds or not _takes_up_rng(simulator.function)) and _is_fixed(trials)
    if is_fixed and (seeds or trials.last.global_marks):
        raise InputError(SELF_SEEDED)
    return Randomness(trials.calls, trials.failed, is_fixed)


class _Trials:
    """Calls at numbered draws from the prior, with numbered keys."""

    def __init__(self, simulator: Simulator, prior: Prior, seed: int, batched: bool, most: int) -> None:
        self.simulator, self._batched, self._most = simulator, batched, most
        self._theta = prior.theta(prior.draw(MOST_CALLS, generator(seed, "randomness")))
        self._arguments = prior.arguments
        self._keys = simulation_keys(MOST_CALLS, seed, "randomness")
        self.calls, self.failed = 0, Batch(self._theta[:0], self._keys[:0])

    def draws(self) -> Iterator[int]:
        """For as long as two more calls can be afforded."""
        return takewhile(lambda _: self.calls + 2 <= self._most, count())

    def call(self, draw: int, stream: int) -> Trace:
        theta, key = self._theta[draw], self._keys[stream]
        self.last = self.simulator.trace(self._arguments(theta[None] if self._batched else theta), int(key))
        self.calls += 1
        if not np.isfinite(self.last.result).any():
            self.failed = Batch(np.vstack([self.failed.theta, theta]), np.append(self.failed.keys, key))
        return self.last


def _names(code: Any) -> set[str]:
    """The globals, attributes and keywords in the user's functions."""
    compiled = [x.__code__ for x in reachable(code) if type(x) is FunctionType and is_users(x)]
    parts = [part for part in reachable(compiled) if type(part) is CodeType]
    keywords = [x for part in parts for x in part.co_consts if type(x) is tuple]
    return {name for names in [*keywords, *(part.co_names for part in parts)] for name in names}


def _takes_up_rng(function: Any) -> bool:
    """Whether it is a plain or compiled function that does something with its second argument."""
    function = getattr(function, "py_func", function)
    if type(function) is not FunctionType or function.__code__.co_argcount < 2:
        return False
    return function.__code__.co_varnames[1] in mentions(function.__code__)


def _origins(simulator: Simulator) -> list[str]:
    """Where each of its own generators began, or if it does not know that, where it is now."""
    own = own_generators((simulator.function, simulator.reduce))
    seeds = [getattr(getattr(each, "bit_generator", None), "seed_seq", None) or each for each in own]
    return [fingerprint(repr(x) if isinstance(x, np.random.SeedSequence) else pickle.dumps(x)) for x in seeds]


def _check_own_generators(pool: Pool, trials: _Trials) -> None:
    """One that runs on from call to call is sound in one process, or with another seed in each."""
    ours, *theirs = pool.ask_all(partial(_origins, trials.simulator))
    for draw in trials.draws():
        first = trials.call(draw, draw)
        if first.own_before == first.own_after:
            continue
        again = trials.call(draw, draw)  # a generator that is seeded from `rng` ends in the same state
        states = zip(ours, first.own_after, again.own_after, strict=False)
        running = {origin for origin, one, other in states if one != other}
        if running and trials.simulator.time_limit:
            raise InputError(SHARED.format("process that follows a late call"))
        if any(running.intersection(origins) for origins in theirs):
            raise InputError(SHARED.format("worker"))
        return


def _is_fixed(trials: _Trials) -> bool:
    """Whether the result depends on the parameters alone."""
    results: set[bytes] = set()
    for draw in trials.draws():
        one, other = trials.call(draw, 2 * draw), trials.call(draw, 2 * draw + 1)
        is_keyed = one.used_rng or one.global_marks != other.global_marks
        if is_keyed or one.own_after != other.own_after:
            return False
        if not np.array_equal(one.result, other.result, equal_nan=True):
            return False
        if np.isfinite(one.result).any():
            results.add(one.result.tobytes())
        if len(results) == CONVINCING:
            return True
    return False
