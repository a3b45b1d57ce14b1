"""The kernels against three other programs. `benchmarks.kernel_accuracy` does the same with more runs."""

import numpy as np
import pytest
from support import platelet_oracle
from support.platelet_agreement import SIGMAS, compare, published_scores

from benchmarks.reference import baseline
from hpc_abc.models import platelet

layers = pytest.mark.parametrize("layer", platelet.LAYERS)


@layers
def test_a_literal_walk_on_a_small_plate_agrees(layer):
    theta, counts, times = np.array((150, 15, 2, 1.2e-2, 5, 9e-3, 2e-3)), (300_000, 12_000), (2, 5, 10)
    plate = platelet.Plate(32)
    theirs = np.array([platelet_oracle.simulate(theta, *counts, layer, times, plate, s) for s in range(120)])

    def agreement(theta):
        return compare(platelet.simulate([theta] * 2000, *counts, layer, times, plate=plate), theirs)

    found = agreement(theta)
    assert found.means_agree
    assert found.spreads_agree
    assert not agreement(theta * (1, 0.5, 1, 1, 1, 1, 1)).means_agree


@layers
@pytest.mark.parametrize(
    ("theta", "counts", "runs", "detectable"),
    [
        (platelet.TYPICAL, (platelet.TYPICAL_NAP, platelet.TYPICAL_AP), 80, 1.03),
        ((10, 30, 0.6, 8e-3, 7, 1e-3, 2e-4), (1.5e6, 40_000), 40, 1.03),  # thrombocytosis
        ((1e3, 1e3, 1, 0.05, 30, 0.02, 0.02), (2e5, 5e3), 80, 1.1),  # decided in the first few steps
    ],
)
@pytest.mark.usefixtures("reference")
def test_the_baseline_agrees(layer, theta, counts, runs, detectable):
    theirs = np.array(
        [getattr(baseline(), layer)(np.array(theta), *map(float, counts), s) for s in range(runs)]
    )
    ours = platelet.simulate([theta] * 2 * runs, *counts, layer)
    assert compare(ours, theirs).means_agree
    assert compare(ours, theirs).spreads_agree
    assert not compare(ours * (1, detectable, 1, 1), theirs).means_agree
    assert not compare(2 * ours - ours.mean(0), theirs).spreads_agree


def test_pinned_agrees_with_the_authors_program_and_mixed_does_not(reference):
    scores = published_scores(reference, runs=10)
    limit = SIGMAS / np.sqrt(len(scores))
    assert abs(scores.mean(0)).max() < limit
    assert abs(scores.std(0) - 1)[:, :2].max() < limit / np.sqrt(2)  # their own `nap` is overdispersed
    assert abs(published_scores(reference, runs=3, layer="mixed").mean(0)).max() > limit
