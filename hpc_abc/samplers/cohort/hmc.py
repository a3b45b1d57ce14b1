"""One chain of BlackJAX's Hamiltonian Monte Carlo, with trajectories of random length (Neal 2011).

Its NUTS is slower here: the cases' many fast coordinates make a U-turn before the spreads and the
groups' means have moved far. JAX is imported when a chain first moves.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.samplers.cohort import metric
from hpc_abc.samplers.cohort.coordinates import Hierarchy, Position, Quadratic, make_guide
from hpc_abc.samplers.cohort.hierarchy import Draws, thinned
from hpc_abc.samplers.cohort.start import Start

WINDOWS = (10, 15, 25, 50, 100)  # warm-up transitions between new preconditioners and guides
ACCEPTANCE = 0.8
SHORT, LONG = (15, 60), (30, 120)  # leapfrog steps of a trajectory, in those windows and afterwards
GUIDING = 10  # draws of a window, about which the cases' likelihoods are linearised for the next
LARGE = 100  # cases. Hundreds move a fifth faster without two of XLA's defaults:
IF_LARGE = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_experimental_ynn_fusion_type": ""}


class Chain(NamedTuple):
    position: Position
    roots: Position  # for each row of the position, L (d, d): the chain moves in u, where x = x₀ + L u
    guide: Quadratic
    step_size: float


class Stretch(NamedTuple):
    """Consecutive transitions of a chain."""

    chain: Chain  # after them
    draws: Draws
    moments: Position  # of each of its parts
    divergences: int
    gradients: int  # that were computed


def _is_known(option: tuple[str, Any]) -> bool:
    """XLA's options come and go with its releases, and it refuses any that it lacks."""
    import jax

    try:
        jax.jit(lambda: 0).lower().compile(dict([option]))
    except jax.errors.JaxRuntimeError:
        return False
    return True


@cache
def _transition(is_large: bool) -> Callable[..., Any]:
    """Compiled once for each shape of model, as all else is an argument."""
    import jax
    import jax.numpy as jnp
    from blackjax.mcmc import hmc
    from jax.flatten_util import ravel_pytree

    from hpc_abc.samplers.cohort.density import log_density, unpack

    def transition(
        model: Hierarchy, chain: Chain, height: Any, slope: Position, seed: Any, steps: Any
    ) -> Any:
        """The log density and its gradient in u are those at the chain's position, before and after."""
        flat, unravel_fn = ravel_pytree(slope)

        def position(u: Any) -> Position:
            parts = zip(chain.position, chain.roots, unravel_fn(u), strict=True)
            return Position(*(x + (root * row[:, None]).sum(axis=-1) for x, root, row in parts))

        def density(u: Any) -> Any:
            return log_density(model, chain.guide, position(u))

        state, key = hmc.HMCState(jnp.zeros_like(flat), height, flat), jax.random.wrap_key_data(seed)
        state, info = hmc.build_kernel()(key, state, density, chain.step_size, jnp.ones_like(flat), steps)
        x, facts = position(state.position), (info.acceptance_rate, info.is_divergent)
        return x, state.logdensity, unravel_fn(state.logdensity_grad), unpack(model, chain.guide, x)[0], facts

    options = dict(filter(_is_known, IF_LARGE.items())) if is_large else None
    return jax.jit(transition, compiler_options=options)


def _stacked(kind: Any, rows: Iterable[Any]) -> Any:
    return kind(*(np.array(part, float) for part in zip(*rows, strict=True)))


def _moments(roots: Position, positions: Position, slopes: Position) -> Position:
    gradients = (
        (np.linalg.inv(root).mT @ x[..., None])[..., 0] for root, x in zip(roots, slopes, strict=True)
    )
    return Position(*map(metric.Moments.of, positions, gradients))


def _run(
    model: Hierarchy,
    chain: Chain,
    count: int,
    lengths: tuple[int, int],
    rng: np.random.Generator,
    adapts: bool,
) -> Stretch:
    """If it `adapts`, the log step size does so by Robbins-Monro. It always takes one step at the end."""
    import jax

    on_device, fixed = jax.device_put((model, chain))
    transition_fn = _transition(len(model.matrix) >= LARGE)

    def move(x: Position, height: Any, slope: Position, step_size: float, steps: int) -> Any:
        now = fixed._replace(position=x, step_size=float(step_size))
        seed = rng.integers(2**32, size=2, dtype=np.uint32)
        return jax.tree.map(np.asarray, transition_fn(on_device, now, height, slope, seed, steps))

    # A step of no length, which is sure to be accepted, gives the first gradient with no second compilation.
    x = Position(*(part.astype(np.float32) for part in chain.position))
    x, height, slope, *_ = move(x, np.float32(-1e30), x, 0.0, 1)
    log_steps, steps, rows = [np.log(chain.step_size)], rng.integers(*lengths, count).tolist(), []
    for i, length in enumerate(steps):
        x, height, slope, draw, (acceptance, diverged) = move(x, height, slope, np.exp(log_steps[-1]), length)
        rows.append((x, slope, draw, np.nan_to_num(acceptance), diverged))
        if adapts:
            log_steps.append(log_steps[-1] + 2 * (np.nan_to_num(acceptance) - ACCEPTANCE) / (i + 2) ** 0.6)
    positions, slopes, draws, rates, divergences = zip(*rows, strict=True)
    log_step = np.mean(log_steps[len(log_steps) // 2 :]) + np.mean(rates[count // 2 :]) - ACCEPTANCE
    return Stretch(
        chain._replace(position=x, step_size=float(np.exp(log_step))),
        _stacked(Draws, draws),
        _moments(chain.roots, _stacked(Position, positions), _stacked(Position, slopes)),
        int(np.sum(divergences)),
        sum(steps),
    )


def pooled(moments: Iterable[Position]) -> Position:
    return Position(*map(metric.pooled, *moments))


def _tuned(chain: Chain, moments: Position) -> Chain:
    return chain._replace(roots=Position(*map(metric.improved, chain.roots, moments)))


def _scattered(rows: np.ndarray, root: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rows + (root @ rng.standard_normal(rows.shape)[..., None])[..., 0]


def warm_up(model: Hierarchy, start: Start, rng: np.random.Generator) -> Stretch:
    """From a point near the start. All but the gradients' count is of its last window."""
    position = Position(*(_scattered(*part, rng) for part in zip(start.position, start.roots, strict=True)))
    stretch = _run(model, Chain(position, start.roots, start.guide, 0.1), WINDOWS[0], SHORT, rng, adapts=True)
    for count in WINDOWS[1:]:
        few = thinned(stretch.draws, GUIDING)
        guide = make_guide(model, few.z.swapaxes(0, 1), few.log_noise)
        chain = _tuned(stretch.chain._replace(guide=guide), stretch.moments)
        later = _run(model, chain, count, SHORT, rng, adapts=True)
        stretch = later._replace(gradients=stretch.gradients + later.gradients)
    return stretch


def sample(
    model: Hierarchy, chain: Chain, moments: Position, count: int, rng: np.random.Generator
) -> Stretch:
    """The kernel is tuned with the moments of earlier draws, and is fixed during these."""
    return _run(model, _tuned(chain, moments), count, LONG, rng, adapts=False)
