"""The family of densities p(y | θ), whose coefficients (its heads) a network gives for each θ.

It is a mixture. In each component, output j has a mean μ, a scale s, tails τ and slopes B on earlier ones:

    w = (y − μ) ÷ s,    eⱼ = wⱼ + Σ_{l<j} Bⱼₗ wₗ,    asinh(τ eⱼ) ÷ τ ~ N(0, 1).

So one component with small τ is any normal distribution. An output with ties, such as a count, is known only
to lie in a cell around its value, and has that cell's probability. Arrays have their n rows last.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

LOG_ROOT = 0.5 * float(np.log(2 * np.pi))
LIGHT_TAILS = -2.5  # log τ, where its head is 0
LIMIT = 14.0  # of log s and log τ, so that nothing overflows in single precision
PROBIT = 1.5976, 0.070566  # Φ(g) is the sigmoid of these times g and g³, within 0.0002 (Bowling et al. 2009)
SIDES = np.array([-1, 1], np.float32).reshape(2, 1, 1, 1)  # of a cell
FLOOR = 0.3  # of a scale's typical size: no θ with a smaller one pulls harder on the mean


class Values(NamedTuple):
    """Those with cells come last."""

    y: np.ndarray  # (outputs, n)
    edges: np.ndarray  # (2, outputs with cells, n) from y to the lower and upper edge

    def rows(self, index: slice | np.ndarray) -> "Values":
        return Values(self.y[..., index], self.edges[..., index])


class Heads(NamedTuple):
    logit: np.ndarray  # (components, 1, n)
    mean: np.ndarray  # (components, outputs, n)
    log_scale: np.ndarray
    log_tails: np.ndarray
    slopes: np.ndarray  # (components, pairs, n) row after row of B


def heads_per_block(outputs: int) -> int:
    return 1 + 3 * outputs + outputs * (outputs - 1) // 2


def split(blocks: np.ndarray, outputs: int) -> Heads:
    """Views of an array (blocks, heads, ...)."""
    ends = 1, 1 + outputs, 1 + 2 * outputs, 1 + 3 * outputs
    return Heads(*(blocks[:, a:b] for a, b in zip((0, *ends), (*ends, None), strict=True)))


def heads(last: np.ndarray, outputs: int) -> Heads:
    """From a network's last layer (n, blocks × heads). The first of several blocks is added to the rest."""
    blocks = np.ascontiguousarray(last.T).reshape(-1, heads_per_block(outputs), len(last))
    return split(blocks if len(blocks) == 1 else blocks[1:] + blocks[0], outputs)


@cache
def _pairs(outputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """j and l of each slope, and the matrices that sum over the slopes with the same j, and the same l."""
    later, earlier = np.tril_indices(outputs, -1)
    unit = np.eye(outputs, dtype=np.float32)
    return later, earlier, unit[:, later], unit[:, earlier]


class _Terms(NamedTuple):
    """Each output's log density given its e, and the slopes of that."""

    value: np.ndarray
    by_e: np.ndarray
    by_log_tails: np.ndarray
    by_log_scale: np.ndarray  # with e held


def _at_points(e: np.ndarray, tails: np.ndarray, log_scale: np.ndarray) -> _Terms:
    t = tails * e
    g, square = np.arcsinh(t) / tails, 1 + t * t
    root = np.sqrt(square)
    value = -0.5 * g * g - np.log(root) - log_scale - LOG_ROOT
    return _Terms(
        value, -g / root - tails * t / square, g * (g - e / root) - t * t / square, -np.ones_like(e)
    )


def _in_cells(e: np.ndarray, tails: np.ndarray, gaps: np.ndarray) -> _Terms:
    """log(Φ(g(e + upper gap)) − Φ(g(e + lower gap))), with Φ(g) as a sigmoid of a cubic in g.

    For logits a < b, σ(b) − σ(a) = σ(b) σ(−a) (1 − exp(a − b)), which keeps its digits in both tails.
    """
    ends = e + gaps
    t = np.clip(tails * ends, -1e15, 1e15)
    g, root = np.arcsinh(t) / tails, np.sqrt(1 + t * t)
    g = np.clip(g, -1e3, 1e3)
    logits = g * (PROBIT[0] + PROBIT[1] * g * g)
    signed = SIDES * logits
    log_sigmoids = np.minimum(signed, 0) - np.log(1 + np.exp(-np.minimum(np.abs(signed), 30)))
    inside = -np.expm1(-np.clip(logits[1] - logits[0], 1e-6, 30))
    by_logit = SIDES * (1 / inside - np.exp(np.maximum(log_sigmoids, -30)))
    by_g = by_logit * (PROBIT[0] + 3 * PROBIT[1] * g * g)
    by_end = by_g / root
    parts = log_sigmoids, by_end, by_g * (ends / root - g), -by_end * gaps
    value, *slopes = (part[0] + part[1] for part in parts)
    return _Terms(value + np.log(inside), *slopes)


def _evaluate(given: Heads, values: Values) -> tuple[np.ndarray, np.ndarray, _Terms, np.ndarray]:
    """s, w, the terms, and the log of each component's weight times its density."""
    _, earlier, by_later, _ = _pairs(len(values.y))
    log_scale = np.clip(given.log_scale, -LIMIT, LIMIT)
    scale, tails = np.exp(log_scale), np.exp(np.clip(given.log_tails + LIGHT_TAILS, -LIMIT, 2))
    w = (values.y - given.mean) / scale
    e = w + by_later @ (given.slopes * w[:, earlier])
    points = len(values.y) - values.edges.shape[1]
    terms = _at_points(e[:, :points], tails[:, :points], log_scale[:, :points])
    if points < len(values.y):
        cells = _in_cells(e[:, points:], tails[:, points:], values.edges[:, None] / scale[:, points:])
        terms = _Terms(*(np.concatenate(pair, axis=1) for pair in zip(terms, cells, strict=True)))
    return scale, w, terms, given.logit[:, 0] - _log_sum(given.logit[:, 0]) + terms.value.sum(axis=1)


def _log_sum(logs: np.ndarray) -> np.ndarray:
    if len(logs) == 1:  # most networks have one component, and training asks three times a step
        return logs[0]
    peak = logs.max(axis=0)
    return peak + np.log(np.exp(np.maximum(logs - peak, -30)).sum(axis=0))


def log_density(given: Heads, values: Values) -> np.ndarray:
    """(n,), where either argument may have one row for all."""
    return _log_sum(_evaluate(given, values)[-1])


def loss_gradient(given: Heads, values: Values, floor: float = FLOOR) -> np.ndarray:
    """Of each row's −log density in the last layer (n, blocks × heads).

    The mean's part is damped where s is far below its typical size. That depends on θ alone, so adds no bias.
    """
    later, earlier, _, by_earlier = _pairs(len(values.y))
    scale, w, terms, joint = _evaluate(given, values)
    shares = np.exp(np.maximum(joint - _log_sum(joint), -20))[:, None]  # tiny numbers are slow
    by_e = terms.by_e[:, later]
    by_w = terms.by_e + by_earlier @ (by_e * given.slopes)
    least = floor * np.exp(np.log(scale).mean(axis=-1, keepdims=True))
    parts = (
        np.exp(given.logit - _log_sum(given.logit)) - shares,
        shares * by_w * scale / (scale * scale + least * least),
        shares * (by_w * w - terms.by_log_scale),
        -shares * terms.by_log_tails,
        -shares * by_e * w[:, earlier],
    )
    blocks = np.concatenate(parts, axis=1)
    if len(blocks) > 1:
        blocks = np.concatenate([blocks.sum(axis=0, keepdims=True), blocks])
    return blocks.reshape(-1, blocks.shape[-1]).T
