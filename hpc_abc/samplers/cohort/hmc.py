"""One chain of BlackJAX's Hamiltonian Monte Carlo, with trajectories of random length (Neal 2011).

Its NUTS needs several times the gradients here: the cases' many fast coordinates make a U-turn long before
the spreads and the groups' means have moved. JAX is imported when a chain first moves.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.samplers.cohort.hierarchy import Draws, Hierarchy, Position, log_density, unpack

WINDOWS = (10, 15, 25, 50, 100)  # warm-up transitions between new preconditioners
SETTLING = 30  # then these find the step size
ACCEPTANCE = 0.8
SHORT, LONG = (15, 60), (30, 120)  # leapfrog steps of a trajectory, in those windows and afterwards
KEPT_WEIGHT = 3.0  # draws that the last preconditioner counts as


class Chain(NamedTuple):
    position: Position
    roots: Position  # for each row of the position, L (d, d): the chain moves in u, where x = x₀ + L u
    step_size: float


class Stretch(NamedTuple):
    """Consecutive transitions of a chain."""

    chain: Chain  # after them
    draws: Draws
    divergences: int
    gradients: int  # that were computed


@cache
def _transition() -> Callable[..., Any]:
    """Compiled once for each shape of model, as all else is an argument."""
    import jax
    import jax.numpy as jnp
    from blackjax.mcmc import hmc
    from jax.flatten_util import ravel_pytree

    def transition(model: Hierarchy, chain: Chain, seed: Any, length: Any) -> Any:
        flat, unravel_fn = ravel_pytree(chain.position)

        def position(u: Any) -> Position:
            parts = zip(chain.position, chain.roots, unravel_fn(u), strict=True)
            return Position(*(x + (root * row[:, None]).sum(axis=-1) for x, root, row in parts))

        def density(u: Any) -> Any:
            return log_density(model, position(u), jnp)

        state, key = hmc.init(jnp.zeros_like(flat), density), jax.random.wrap_key_data(seed)
        state, info = hmc.build_kernel()(key, state, density, chain.step_size, jnp.ones_like(flat), length)
        facts = info.acceptance_rate, info.is_divergent
        return position(state.position), unravel_fn(state.logdensity_grad), facts

    return jax.jit(transition)


def _stacked(kind: Any, rows: list[Any]) -> Any:
    return kind(*map(np.array, zip(*rows, strict=True)))


def _run(
    model: Hierarchy,
    chain: Chain,
    count: int,
    lengths: tuple[int, int],
    rng: np.random.Generator,
    adapts: bool,
) -> tuple[Stretch, Position, Position]:
    """With the positions, and the gradients in u. The log step size adapts by Robbins-Monro."""
    import jax

    on_device, roots = jax.device_put((model, chain.roots))
    position, log_steps = chain.position, [np.log(chain.step_size)]
    positions, gradients, divergences, steps = [], [], 0, 0
    for i, seed in enumerate(rng.integers(2**32, size=(count, 2), dtype=np.uint32)):
        length = int(rng.integers(*lengths))
        moved = _transition()(on_device, Chain(position, roots, float(np.exp(log_steps[-1]))), seed, length)
        position, gradient, (acceptance, diverged) = jax.tree.map(np.asarray, moved)
        positions.append(position)
        gradients.append(gradient)
        divergences, steps = divergences + int(diverged), steps + length
        if adapts:
            log_steps.append(log_steps[-1] + 2 * (np.nan_to_num(acceptance) - ACCEPTANCE) / (i + 2) ** 0.6)
    chain = Chain(position, chain.roots, float(np.exp(np.mean(log_steps[len(log_steps) // 2 :]))))
    draws = _stacked(Draws, [unpack(model, x)[0] for x in positions])
    return (
        Stretch(chain, draws, divergences, steps),
        _stacked(Position, positions),
        _stacked(Position, gradients),
    )


def _power(matrices: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return vectors * values[..., None, :] ** exponent @ vectors.mT


def _covariance(rows: np.ndarray) -> np.ndarray:
    """(rows, d, d) of draws (count, rows, d), drawn towards the identity."""
    centred = (rows - rows.mean(axis=0)).swapaxes(0, 1).astype(float)
    return (centred.mT @ centred + KEPT_WEIGHT * np.eye(rows.shape[-1])) / (len(rows) + KEPT_WEIGHT)


def _improved(root: np.ndarray, positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """The metric M with M Cov(∇) M = Cov(u), which minimises Fisher's divergence from a standard normal.

    Gradients show the scales long before the draws have covered them (Seyboldt et al., nutpie).
    """
    u = (np.linalg.inv(root) @ (positions - positions[0])[..., None])[..., 0]
    half, inverse_half = (_power(_covariance(gradients), exponent) for exponent in (0.5, -0.5))
    metric = inverse_half @ _power(half @ _covariance(u) @ half, 0.5) @ inverse_half
    return root @ _power(metric, 0.5)


def warm_up(model: Hierarchy, start: Position, rough: Position, rng: np.random.Generator) -> Stretch:
    """From a point near `start`. The draws are those of its last transitions."""
    position = Position(*(x + sd * rng.standard_normal(x.shape) for x, sd in zip(start, rough, strict=True)))
    chain = Chain(position, Position(*(sd[..., None] * np.eye(sd.shape[1]) for sd in rough)), 0.2)
    for count in WINDOWS:
        stretch, positions, gradients = _run(model, chain, count, SHORT, rng, adapts=True)
        chain = stretch.chain._replace(roots=Position(*map(_improved, chain.roots, positions, gradients)))
    return _run(model, chain, SETTLING, LONG, rng, adapts=True)[0]


def sample(model: Hierarchy, chain: Chain, count: int, rng: np.random.Generator) -> Stretch:
    """The kernel is fixed during these draws. Then it is tuned with them, in case more are needed."""
    stretch, positions, gradients = _run(model, chain, count, LONG, rng, adapts=False)
    chain = stretch.chain._replace(roots=Position(*map(_improved, chain.roots, positions, gradients)))
    return stretch._replace(chain=_run(model, chain, SETTLING, SHORT, rng, adapts=True)[0].chain)
