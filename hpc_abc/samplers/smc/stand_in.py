"""Draws from the surrogate, where the budget gave too few from the simulator and the two agree."""

import numpy as np

from hpc_abc.samplers.smc.chains import AMPLE, WARM_UP, Chains
from hpc_abc.samplers.smc.moves import Guide
from hpc_abc.samplers.smc.screening import Walkers
from hpc_abc.samplers.smc.state import State
from hpc_abc.samplers.smc.surrogate import Surrogate

FAITHFUL = 0.1  # rms error in energy. It bounds the shift of a mean, in standard deviations.
TESTS = (30, 100)  # the fewest simulations that the surrogate must have foretold, and how many count
SLOWEST = 8  # sweeps for each independent draw: slower chains may have left a region untested
WALKERS = (500, 20_000)  # the fewest and the most
SWEEPS = (12, 40)  # likewise
STRAY = (10, 0.002)  # a doubt over the real chains' largest, and the share of the draws that may have it
BLUNDER = 5.0  # of energy, by which the surrogate flatters a simulation


def _is_faithful(state: State, surrogate: Surrogate) -> bool:
    """Both where it sends the particles, and where the simulator keeps them."""
    if len(state.errors) < TESTS[0] or not (state.polynomial and state.chains):
        return False
    position, energy, *_ = state.chains.settled()
    kept = energy - [surrogate(state.polynomial, snapshot) for snapshot in position]
    return all(np.mean(errors**2) <= FAITHFUL**2 for errors in (state.errors, kept))


def _has_strayed(chains: Chains, state: State, surrogate: Surrogate) -> bool:
    """Away from its simulations, a polynomial has valleys of its own, which the real chains never test."""
    assert state.polynomial and state.chains
    known = state.memory, state.particles.energy, state.polynomial
    real, own = (surrogate.doubt(*known, one.pooled()) for one in (state.chains, chains))
    return bool(np.mean(own > max(STRAY[0] * real.max(), FAITHFUL**2)) > STRAY[1])


def _is_refuted(chains: Chains, state: State, surrogate: Surrogate) -> bool:
    """Whether a simulation among the chains failed, or fits far worse: a polynomial runs over a cliff."""
    assert state.polynomial
    draws = chains.pooled()
    position = np.vstack([state.memory.position, state.failed])
    energy = np.append(state.memory.energy, np.full(len(state.failed), np.inf))
    expected = surrogate(state.polynomial, position)
    among = ((position >= draws.min(axis=0)) & (position <= draws.max(axis=0))).all(axis=1)
    among &= expected <= np.quantile(chains.settled().energy, 1 - STRAY[1])
    return bool((among & (energy > expected + BLUNDER)).any())


@np.errstate(all="ignore")
def surrogate_chains(
    state: State, surrogate: Surrogate, draws: int, rng: np.random.Generator
) -> Chains | None:
    """None unless the surrogate is faithful, and they mix. No simulation lies behind their keys."""
    if not _is_faithful(state, surrogate):
        return None
    assert state.polynomial and state.chains
    mixing = state.chains.mixing()
    is_slow = mixing.memory * (1 - WARM_UP) * state.chains.sweeps > SLOWEST
    if is_slow or mixing.effective >= max(draws, WALKERS[0]):
        return None
    count = int(np.clip(draws // 4, *WALKERS))
    position, energy, key = state.particles.rows(np.arange(count) % len(state.particles.key))
    chains, partners = Chains.starting(position, energy, key), [state.chains.pooled()] * 2
    halves = [Walkers(surrogate, state.polynomial, 1.0, half, rng) for half in np.array_split(position, 2)]
    is_first = np.arange(count) < len(halves[0].position)
    while chains.sweeps < SWEEPS[1]:
        guides = [
            Guide.of(points, surrogate, state.polynomial, 1.0, state.tuning, rng) for points in partners
        ]
        for _ in range(SWEEPS[0] // 3):
            for walkers, (_, mixture, metric) in zip(halves, guides, strict=True):
                if metric is None:
                    return None
                walkers.travel(mixture, metric, state.tuning.step)
            position = np.vstack([walkers.position for walkers in halves])
            energy, key = surrogate(state.polynomial, position), rng.bit_generator.random_raw(count)
            chains = chains.after_sweep(position, energy, key)
        if chains.sweeps >= SWEEPS[0] and chains.mixing().is_within(AMPLE):
            is_wrong = _has_strayed(chains, state, surrogate) or _is_refuted(chains, state, surrogate)
            return None if is_wrong else chains
        partners = [chains.pooled(~is_first), chains.pooled(is_first)]
    return None
