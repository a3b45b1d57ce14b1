"""Shapes of a case's own posterior that the chains cannot cross, from its draws z (draws, q).

Both chains start near one place, so they may agree on a part of such a posterior, and pass for mixed.
"""

import numpy as np

BESIDE = (0.1, 15)  # the share of the draws on each side of a gap, and the fewest: so chance makes none
BEND = 0.15  # prior sds: the most by which a thin ridge may leave a straight line, in root mean square
THIN = 4.5  # a bend over the draws' median distance from the ridge, which a few strays do not widen


def _principal(z: np.ndarray) -> np.ndarray:
    """Along the principal axes, the longest first."""
    centred = z - z.mean(axis=0)
    return centred @ np.linalg.svd(centred, full_matrices=False)[2].T


def has_separate_modes(z: np.ndarray) -> bool:
    """Whether, along a quantity or a principal axis, a gap is wider than the draws beside it are spread."""
    z = np.unique(z, axis=0)
    count = max(int(BESIDE[0] * len(z)), BESIDE[1])
    if len(z) < 2 * count + 2:
        return False
    x = np.sort(np.hstack([z, _principal(z)]), axis=0)
    gaps, spans = np.diff(x, axis=0)[count:-count], x[count:] - x[:-count]
    return bool((gaps > (spans[: -count - 1] + spans[count + 1 :]) / 2).any())


def is_bent(z: np.ndarray) -> bool:
    """Whether the draws lie on a thin ridge that a parabola follows much better than a line."""
    along, across = np.hsplit(_principal(z), [1])
    powers = np.vander(along[:, 0], 3)
    curve = powers @ np.linalg.lstsq(powers, across)[0]
    width = np.median(np.abs(across - curve), axis=0)
    return bool((curve.std(axis=0) > np.maximum(BEND, THIN * width)).any())
