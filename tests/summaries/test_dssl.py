import numpy as np
import pytest

from hpc_abc.errors import InputError
from hpc_abc.models.platelet.cohort import read_cohort
from hpc_abc.summaries import apply, dssl
from hpc_abc.summaries.summary import expand


def cohort(sizes=(10, 10), seed=0, gap=8):
    """The groups differ in one of four features, which is by far the smallest."""
    codes = np.repeat(range(len(sizes)), sizes)
    x = np.random.default_rng(seed).normal(50, 1, (len(codes), 4))
    x[:, 0] += gap * codes
    return x * [1e-3, 1e3, 1, 1e5], ["abc"[code] for code in codes]


def test_real_differences_carry_over_to_new_donors_and_shuffled_labels_do_not():
    (x, groups), (new, new_groups) = cohort((15, 15), gap=5), cohort((50, 50), seed=1, gap=5)
    x[:, 2], new[:, 2] = x[:, 3] + x[:, 2], new[:, 3] + new[:, 2]  # shared noise outweighs the signal

    def score(labels):
        return dssl.rand_index(apply(dssl.learn(x, labels, components=1).summary, new), new_groups)

    assert score(groups) > 0.8
    assert score(["a", "b"] * 15) < 0.3


def test_constant_and_unshared_features_are_left_out():
    x, groups = cohort()
    x[:, 1], x[3, 2] = 172_200, np.nan
    summary, notes = dssl.learn(x, groups, names=["size", "nap at 0 s", "nap at 60 s", "clusters"])
    assert summary.features.columns.tolist() == [0, 3]
    assert "constant: nap at 0 s" in notes[0]
    assert np.isfinite(apply(summary, x)).all() and apply(summary, x).shape == (20, 2)


def test_neither_order_nor_ungrouped_donors_change_the_projection():
    x, groups = cohort()
    other = dssl.learn(np.vstack([x[::-1], 2 * x[:1]]), [*groups[::-1], ""])
    np.testing.assert_array_equal(apply(other.summary, x), apply(dssl.learn(x, groups).summary, x))


def test_tuning_finds_a_setting_with_a_better_rand_index():
    x, groups = cohort((7, 7), gap=0.5)
    plain, tuned = (dssl.learn(x, groups, neighbours=1, powers=1, tune=tune) for tune in (False, True))
    assert dssl.rand_index(apply(tuned.summary, x), groups) > dssl.rand_index(apply(plain.summary, x), groups)
    assert plain.notes != tuned.notes


def test_estimates_are_expanded_to_the_fourth_power():
    x, groups = cohort()
    assert dssl.learn_from_estimates(x, groups).summary.layers["weights0"].shape == (4 * 4 + 6, 2)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((16,), "only the group 'a'"),
        ((16, 3, 16), "group 'b' has 3 donor.*needs 4.*Use 2 neighbours"),
        ((16, 16, 1), "group 'c' has 1 donor"),
        ((1001, 1000), "limited to 2,000 donors"),
    ],
)
def test_unusable_groups_are_refused(sizes, message):
    for step in (dssl.check, dssl.learn):
        with pytest.raises(InputError, match=message):
            step(*cohort(sizes), neighbours=3)


def test_the_smallest_usable_group_is_accepted():
    x, groups = cohort((4, 4))
    assert dssl.rand_index(apply(dssl.learn(x, groups, neighbours=3).summary, x), groups) == 1


def test_unusable_features_are_refused():
    x, groups = cohort()
    with pytest.raises(InputError, match="no group labels"):
        dssl.check(x, [""] * 20)
    with pytest.raises(InputError, match="constant"):
        dssl.check(np.ones_like(x), groups)
    with pytest.raises(InputError, match="at most 3 components"):
        dssl.learn(x[:, :1], groups, components=4)
    np.fill_diagonal(x, np.nan)
    with pytest.raises(InputError, match="share no features"):
        dssl.check(x, groups)


def test_the_published_projection_separates_the_published_cohort(reference):
    donors = read_cohort(reference / "data/cohort48.csv")
    x, groups = donors.grid()[..., :3].reshape(48, -1), [donor.group for donor in donors.donors]
    projection = np.loadtxt(reference / "data/published_projection.csv", delimiter=",")
    points = expand(x[:, np.isfinite(x).all(axis=0)], 3) @ projection.T
    assert dssl.rand_index(points, groups) == 1
    assert dssl.rand_index(points, np.random.default_rng(0).permutation(groups)) < 0.2
