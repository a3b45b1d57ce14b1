import numpy as np
import pytest
from support.populations import crn_table

from hpc_abc.errors import InputError
from hpc_abc.models import atrial

FACTORS, BIOMARKERS = list(atrial.FACTORS), list(atrial.BIOMARKERS)


def allowed_errors(accuracy, exact):
    if accuracy == "fine":
        return np.array([0.3, 0.3, 0.3, 0.05, 0.05, 0.05, 0.5])
    return np.array([2, 2, 0, 0.2, 0.2, 0.2, 3]) + exact * [0, 0, 0.01, 0, 0, 0, 0]


@pytest.mark.parametrize("accuracy", ["production", "fine"])
@pytest.mark.parametrize(("name", "beats"), [("crn_reference", 5), ("crn_reference_100beats", 100)])
def test_biomarkers_and_statuses_match_cvodes(name, beats, accuracy):
    table = crn_table(name)
    cells = atrial.simulate(table[FACTORS], beats, accuracy=accuracy)
    np.testing.assert_array_equal(cells.statuses, table["status"])
    exact, accepted = table[BIOMARKERS].to_numpy(), table["status"] == 0
    assert np.isnan(cells.biomarkers[~accepted]).all()
    assert (abs(cells.biomarkers - exact) <= allowed_errors(accuracy, exact))[accepted].all()


def test_the_tolerances_notice_a_five_percent_change_in_a_current():
    exact = crn_table()[BIOMARKERS].to_numpy()[:1]
    changed = atrial.biomarkers(1 + 0.05 * np.eye(11)[[0, 2, 5, 6]])
    assert (abs(changed - exact) > allowed_errors("production", exact)).any(axis=1).all()


def test_the_trace_matches_cvodes():
    trace = crn_table("crn_trace")
    cells = atrial.simulate(np.ones(11), accuracy="fine", times=trace["t"])
    np.testing.assert_allclose(cells.traces[0], trace["V"], atol=0.1)


def test_a_cell_does_not_feel_its_batch():
    rng = np.random.default_rng(0)
    factors = np.vstack([crn_table()[FACTORS], rng.uniform(0.01, 100, (8, 12))])
    whole = atrial.simulate(factors, times=[1.5, 200])
    for rows in ([7], [44, 3], rng.permutation(len(factors)), rng.integers(len(factors), size=17)):
        for part, expected in zip(atrial.simulate(factors[rows], times=[1.5, 200]), whole, strict=True):
            np.testing.assert_array_equal(part, expected[rows])


def test_wild_factors_give_a_status_or_finite_biomarkers():
    cells = atrial.simulate(np.random.default_rng(1).choice([1e-3, 1, 100], (64, 12)), beats=1)
    np.testing.assert_array_equal(np.isfinite(cells.biomarkers).all(axis=1), cells.statuses == 0)
    assert len(set(cells.statuses)) > 2


def test_shapes_and_defaults():
    assert atrial.biomarkers(np.empty((0, 11))).shape == (0, 7)
    np.testing.assert_array_equal(atrial.biomarkers([1] * 11), atrial.biomarkers(np.ones((1, 12)), beats=5))


def test_rest_follows_the_potassium_outside():
    low, high = (atrial.biomarkers(np.ones(11), bath=atrial.Bath(Ko=ko))[0, 4] for ko in (4.5, 5.4))
    assert high - low == pytest.approx(26.7 * np.log(5.4 / 4.5), abs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"factors": np.ones((2, 10))}, "shape"),
        ({"factors": [[1] * 11, [1, -1] + [1] * 9]}, "s_to is -1 in row 1"),
        ({"factors": [np.nan] * 11}, "s_Na is nan"),
        ({"factors": [1] * 11 + [0]}, "s_tauh is 0"),
        ({"beats": 0}, "beats"),
        ({"beats": 2.5}, "beats"),
        ({"accuracy": "best"}, "production or fine"),
        ({"times": [1001]}, "times"),
        ({"bath": atrial.Bath(T=37)}, "250 to 350 K"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        atrial.simulate(**{"factors": np.ones(11)} | arguments)
