"""Trains the network of SASL and TLSL. Importing it loads JAX."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from hpc_abc.summaries.summary import forward

Loss = Callable[[jax.Array, jax.Array], jax.Array]  # of a batch's summaries and its parameters

_HIDDEN = (64, 64, 64)
_BATCH = 128
_ROUNDS = 40  # after each, the network is scored on held-out runs, and the best is kept
_MOST_STEPS = 250  # in a round
_HELD_OUT = 0.1
_PEAK_RATE = 5e-3
_MARGIN = 1.0
_NEGATIVES = 4  # for each similar pair in a batch


def squared_error(summaries: jax.Array, theta: jax.Array) -> jax.Array:
    return jnp.mean(jnp.square(summaries - theta))


def triplet_loss(similar_below: float) -> Loss:
    """A run must lie nearer, by the margin, to runs with similar parameters than to others."""

    def loss(summaries: jax.Array, theta: jax.Array) -> jax.Array:
        apart, unlike = _squared_distances(summaries), _squared_distances(theta) >= similar_below
        alike = ~unlike & ~jnp.eye(len(theta), dtype=bool)
        total = count = jnp.zeros(())
        # A batch is in random order, so the runs that follow a positive are a fair sample of negatives.
        for shift in range(1, _NEGATIVES + 1):
            triplets = alike & jnp.roll(unlike, shift, axis=0)
            total += jnp.sum(triplets * jax.nn.relu(apart - jnp.roll(apart, shift, axis=0) + _MARGIN))
            count += triplets.sum()
        return total / jnp.maximum(count, 1)

    return loss


def _squared_distances(points: jax.Array) -> jax.Array:
    norms = jnp.square(points).sum(axis=1)
    return norms[:, None] + norms - 2 * points @ points.T


def train(
    loss: Loss, x: np.ndarray, theta: np.ndarray, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], float]:
    """The layers with the least loss on held-out runs, and that loss."""
    held_out, training = np.split(rng.permutation(len(x)), [int(_HELD_OUT * len(x))])
    held_out = held_out[: max(1, len(held_out) // _BATCH) * _BATCH].reshape(-1, min(_BATCH, len(held_out)))
    steps = int(np.clip(5 * len(training) // _BATCH, 25, _MOST_STEPS))
    optimiser = optax.adam(optax.cosine_onecycle_schedule(_ROUNDS * steps, _PEAK_RATE, pct_start=0.1))

    def batch_loss(layers: dict, batch: tuple) -> jax.Array:
        return loss(forward(layers, batch[0], jnp), batch[1])

    def step(state: tuple, batch: tuple) -> tuple[tuple, None]:
        layers, moments = state
        updates, moments = optimiser.update(jax.grad(batch_loss)(layers, batch), moments)
        return (optax.apply_updates(layers, updates), moments), None

    @jax.jit
    def run_round(state: tuple, batches: tuple, tests: tuple) -> tuple[tuple, jax.Array]:
        state, _ = jax.lax.scan(step, state, batches)
        return state, jax.lax.map(lambda batch: batch_loss(state[0], batch), tests).mean()

    x, theta = x.astype(np.float32), theta.astype(np.float32)
    layers = _initial_layers((x.shape[1], *_HIDDEN, theta.shape[1]), rng)
    best: tuple[float, Any] = (np.inf, layers)
    with jax.default_device(jax.devices("cpu")[0]):  # a GPU would round differently
        state = (layers, jax.jit(optimiser.init)(layers))
        for _ in range(_ROUNDS):
            rows = rng.choice(training, (steps, _BATCH))
            state, score = run_round(state, (x[rows], theta[rows]), (x[held_out], theta[held_out]))
            best = min(best, (float(score), state[0]), key=lambda scored: scored[0])
    return {name: np.asarray(values, float) for name, values in best[1].items()}, best[0]


def _initial_layers(widths: tuple[int, ...], rng: np.random.Generator) -> dict[str, np.ndarray]:
    layers = {}
    for i, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        layers[f"weights{i}"] = rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32)
        layers[f"bias{i}"] = np.zeros(outputs, np.float32)
    return layers
