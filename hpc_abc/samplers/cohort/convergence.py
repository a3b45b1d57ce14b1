"""Have the chains mixed? Split R̂ and the effective sample size, on normal scores (Vehtari et al. 2021)."""

import numpy as np
from scipy import special


def _split_scores(draws: np.ndarray) -> np.ndarray:
    """(2 · chains, length ÷ 2, quantities), from (chains, length, quantities)."""
    flat = draws.reshape(-1, draws.shape[-1])
    ranks = flat.argsort(axis=0, kind="stable").argsort(axis=0)
    return special.ndtri((ranks + 0.5) / len(flat)).reshape(2 * len(draws), -1, draws.shape[-1])


def mixing(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """R̂ and the effective size of each quantity, for draws (chains, an even length, quantities)."""
    halves = _split_scores(draws)
    chains, length, _ = halves.shape
    spectrum = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length, axis=1)
    autocovariance = np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, :length].mean(axis=0) / length
    within = autocovariance[0] * length / (length - 1)
    total = autocovariance[0] + halves.mean(axis=1).var(axis=0, ddof=1)
    correlation = 1 - (within - autocovariance) / total
    # Geyer's initial monotone sequence, of the sums of neighbouring lags.
    pairs = correlation[: length // 2 * 2].reshape(length // 2, 2, -1).sum(axis=1)
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=0).sum(axis=0) - 1
    return np.sqrt(total / within), chains * length / np.maximum(time, 0.5)
