import base64
import io

import numpy as np
import pytest
from PIL import Image

from hpc_abc.report import pairs, style
from hpc_abc.report.blocks import ScatterPairs
from hpc_abc.report.charts import Key, Scale
from hpc_abc.report.pairs_drawing import MARGIN, Pairs, pairs_figure


def shades_at(figure, points):
    """0 outside the regions, 1 in the light one and 2 in the dark one."""
    (image,) = figure.axes[0].images
    alpha = np.asarray(image.get_array())[..., 3]
    left, right, bottom, _ = image.get_extent()
    column, row = ((points - (left, bottom)) / (right - left) * len(alpha)).astype(int).T
    return np.searchsorted(np.unique(alpha), alpha[row, column])


@pytest.fixture(scope="module")
def drawn():
    rng = np.random.default_rng(0)
    normal = rng.multivariate_normal([0, 1, -1], [[1, 0, 0.8], [0, 0.3, 0], [0.8, 0, 1]], 3000)
    samples = np.column_stack([np.exp(normal[:, 0]), normal[:, 1:]])
    scales = [Scale(np.exp(-5), np.exp(5), logarithmic=True), Scale(-5, 5), Scale(-6, 6)]
    with style.styled():
        figure = pairs_figure(samples, "abc", scales, point=np.array([1, 1, -1]))
    return samples, figure, Pairs("abc", scales, figure.get_figwidth() - MARGIN)


@pytest.mark.parametrize("column, row", [(0, 1), (0, 2), (1, 2)])
def test_the_regions_hold_their_share_of_the_draws(drawn, column, row):
    samples, figure, layout = drawn
    panel = layout.panel(column, row)
    shades = shades_at(figure, panel.place(samples[:, column], samples[:, row]))
    # Smoothing widens the regions a little.
    assert 0.48 < (shades == 2).mean() < 0.6 and 0.89 < (shades >= 1).mean() < 0.95
    mirrored = shades_at(figure, panel.place(samples[:, column], -samples[:, row]))
    assert (mirrored == 2).mean() < 0.3


def test_the_point_lies_in_the_dark_region_of_every_pair(drawn):
    _, figure, _ = drawn
    assert shades_at(figure, figure.axes[0].lines[0].get_xydata()).tolist() == [2, 2, 2]


def test_separate_modes_stay_separate():
    rng = np.random.default_rng(0)
    samples = rng.choice([-1, 1], (500, 1)) + rng.normal(0, 0.05, (500, 2))
    scales = [Scale(-2, 2)] * 2
    figure = pairs_figure(samples, "ab", scales)
    panel = Pairs("ab", scales, figure.get_figwidth() - MARGIN).panel(0, 1)
    assert shades_at(figure, panel.place([-1, -0.7, 0, 1], [-1, -0.7, 0, 1])).tolist() == [2, 0, 0, 2]


@pytest.mark.parametrize("samples", [np.ones((50, 2)), np.zeros((1, 3)), np.arange(9.0)[:, None]])
def test_collapsed_posteriors_and_one_parameter_are_drawn(samples):
    with style.styled():
        svg = style.save(pairs_figure(samples, "abc"[: samples.shape[1]], point=samples[0]), "svg")
    assert b"<path" in svg and b" nan" not in svg


def image_at(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGBA"))


def test_the_pages_images_have_each_pair_in_its_own_panel_and_the_right_way_up():
    points = np.tile([0.2, 0.5, 0.9], (50, 1))
    plot = ScatterPairs(
        "", "", "abc", [Scale(0, 1)] * 3, [Key("", "#000000")], [np.r_[points, points * np.nan]]
    )
    scatter = image_at(pairs.scatter_address(plot, 90, 100))[..., 0] < 100
    shaded = image_at(pairs.regions_address(pairs.regions(points.T, 90, 100)))[..., 3] > 0
    for image in (scatter, shaded):
        assert image[145, 18] and image[209, 18] and image[209, 145] and image.sum() < 150
