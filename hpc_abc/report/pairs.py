"""What a pairs plot shows: a histogram of each variable on the diagonal, and an image of each pair below."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from PIL import Image, ImageDraw

from hpc_abc.report.blocks import ScatterPairs
from hpc_abc.report.style import COLOURS

SCATTER_BINS = 22  # so that bins end where the 5% margins of a scale do
MAX_POINTS = 600  # of one set
MASSES = (0.9, 0.5)
TRUTH = COLOURS[2]
SHADES = np.array([(0, 114, 178, 0), (0, 114, 178, 70), (0, 114, 178, 175)], np.uint8)
CAPTION = (
    "The diagonal shows each parameter alone. Below it, the dark and light regions hold 50% and 90% of the "
    "posterior of each pair."
)


def _kernels(shares: np.ndarray, pixels: int) -> np.ndarray:
    """(pixels, pixels): a Gaussian around each pixel, reflected at the edges so that they do not fade."""
    # Scott's width, or less where the draws form separate modes, which it would merge.
    deciles = np.sort(shares)[(np.linspace(0.05, 0.95, 10) * len(shares)).astype(int)]
    step = np.sort(np.diff(deciles))[4]
    width = max(min(shares.std(), 5 * step) * len(shares) ** (-1 / 6) * pixels, 0.7)
    bell = np.exp(-0.5 * np.minimum((np.arange(2 * pixels) / width) ** 2, 60)).astype(np.float32)
    i, j = np.ogrid[:pixels, :pixels]
    return bell[abs(i - j)] + bell[i + j + 1] + bell[2 * pixels - 1 - i - j]


def density_regions(density: np.ndarray) -> np.ndarray:
    """For each pixel, how many of the highest-density regions of MASSES hold it."""
    descending = np.sort(density, axis=None)[::-1]
    levels = descending[np.searchsorted(descending.cumsum() / descending.sum(), MASSES)]
    return np.searchsorted(levels, density, side="right")


def regions(shares: Sequence[np.ndarray], side: int, pitch: float) -> np.ndarray:
    """`density_regions` of all pairs as one image, from the bottom left. A panel's `side` is in pixels."""
    count = len(shares)
    image = np.zeros((round(pitch * (count - 1)) + side,) * 2, np.uint8)
    kernels = [_kernels(values, side) for values in shares]
    pixels = [np.minimum(values * side, side - 1).astype(int) for values in shares]
    for column, row in combinations(range(count), 2):
        counts = np.bincount(pixels[row] * side + pixels[column], minlength=side**2).astype(np.float32)
        density = kernels[row] @ counts.reshape(side, side) @ kernels[column]
        x, y = round(pitch * column), round(pitch * (count - 1 - row))
        image[y : y + side, x : x + side] = density_regions(density)
    return image


def _address(picture: Image.Image) -> str:
    picture.save(stream := io.BytesIO(), "png")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


def regions_address(image: np.ndarray) -> str:
    """Of a PNG file of `regions`."""
    picture = Image.fromarray(image[::-1])
    picture.putpalette(SHADES.tobytes(), "RGBA")
    return _address(picture)


def clouds(plot: ScatterPairs) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each set's colour, and for each variable the places of the points that are drawn, from 0 to 1."""
    for key, points in zip(plot.keys, plot.points, strict=True):
        shown = points[:: math.ceil(len(points) / MAX_POINTS)]
        yield key.colour, [scale.share(values) for scale, values in zip(plot.scales, shown.T, strict=False)]


def scatter_address(plot: ScatterPairs, side: int, pitch: int) -> str:
    """Of a PNG file of the points, laid out as `regions` are."""
    count, radius = len(plot.names), side / 90 + 0.7
    picture = Image.new("RGB", (pitch * (count - 1) + side,) * 2, "white")
    pen = ImageDraw.Draw(picture, "RGBA")
    for colour, shares in clouds(plot):
        for column, row in combinations(range(count), 2):
            places = np.c_[pitch * column + side * shares[column], pitch * row + side * (1 - shares[row])]
            for x, y in places[np.isfinite(places).all(axis=1)].tolist():
                pen.ellipse((x - radius, y - radius, x + radius, y + radius), f"{colour}99")
    return _address(picture.quantize(32))


def scatter_heights(plot: ScatterPairs, variable: int) -> np.ndarray:
    """(sets, bins), from 0 to 1: each set's share in each bin."""
    columns = (points[np.isfinite(points[:, variable]), variable] for points in plot.points)
    shares = [np.histogram(plot.scales[variable].share(x), SCATTER_BINS, (0, 1))[0] / len(x) for x in columns]
    return np.array(shares) / (1.1 * np.max(shares))


def heights(shares: np.ndarray, bins: int) -> np.ndarray:
    """Of a histogram's bars, from 0 to 1."""
    counts = np.bincount(np.minimum(shares * bins, bins - 1).astype(int), minlength=bins)
    return counts / max(1.1 * counts.max(), 3 * counts.mean())
