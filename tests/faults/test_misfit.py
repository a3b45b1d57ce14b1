"""A model that cannot give the data is named under every method, and a sound count is never blamed."""

import warnings
from dataclasses import replace

import h5py
import numpy as np
import pytest
from scipy import special, stats
from support.commands import command
from support.studies import made_up_study, rechecked

import hpc_abc
from hpc_abc.analysis.residuals import fit_table
from hpc_abc.models.platelet.donors import Donor

TIMES = np.linspace(-1, 1, 20)
PRIOR = {"a": stats.uniform(0, 2), "b": stats.uniform(0, 2)}
SMALL = {"particles": 100, "simulations": 2_000, "batched": 1_000, "quiet": True}
METHODS = {
    "default": {},
    "sabc": {"method": "sabc"},
    "sabc-multiple": {"method": "sabc-multiple"},
    "noise": {"noise": 0.1},
    "distance": {"distance": lambda x, y: np.nansum(np.abs(x - y))},
    "summary": {"summary": lambda x: x[::2], "method": "smc-abc"},
}
ERRORS = np.where(np.arange(20) == 3, np.nan, np.random.default_rng(1).normal(0, 0.1, 20))
LINE, LOGISTIC = 1 + TIMES + ERRORS, 3 * special.expit(12 * TIMES) + ERRORS


def line(theta, rng):
    return theta[:, :1] + theta[:, 1:] * TIMES


def noisy_line(theta, rng):
    return rng.normal(line(theta, rng), 0.1)


def counts(theta, rng):
    return 15 + rng.poisson(theta[:, :1], (len(theta), 6))


def warnings_of(simulator, observed, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        hpc_abc.infer(simulator, PRIOR, observed, **SMALL | options)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("method", METHODS)
def test_a_wrong_shape_or_too_little_noise_is_a_misfit(method, request):
    if method != "default":
        request.getfixturevalue("brief_training")
    simulator = line if method == "noise" else noisy_line
    assert "fit" not in warnings_of(simulator, LINE, **METHODS[method])
    assert "does not fit" in warnings_of(simulator, LOGISTIC, **METHODS[method])
    assert "does not fit" in warnings_of(simulator, LINE + 3 * ERRORS, **METHODS[method])


@pytest.mark.parametrize("simulations", [2_000, 200])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usefixtures("brief_training")
def test_counts_out_of_reach_are_a_misfit_on_any_budget(method, simulations):
    options = METHODS[method] | {"simulations": simulations}
    assert "does not fit" in warnings_of(counts, [1, 3, 2, 1, 2, 3], **options)
    assert "fit" not in warnings_of(counts, [16, 15, 17, 16, 15, 16], **options)


@pytest.mark.usefixtures("brief_training")
def test_learned_summaries_hide_no_misfit():
    pytest.importorskip("jax")
    assert "does not fit" in warnings_of(noisy_line, LOGISTIC, learn="sasl")


def test_a_run_with_no_simulation_to_spare_says_that_it_was_not_checked():
    assert "to check the model" in warnings_of(noisy_line, LINE, method="sabc", simulations=100)


def test_sorted_data_are_no_misfit_for_a_distance_that_ignores_order():
    def sample(theta, rng):
        return rng.normal(theta[:, :1], theta[:, 1:], (len(theta), 50))

    data = np.sort(np.random.default_rng(0).normal(1, 1, 50))
    options = {"distance": lambda x, y: np.abs(np.sort(x) - np.sort(y)).mean(), "method": "smc-abc"}
    assert "fit" not in warnings_of(sample, data, **options)
    assert "does not fit" in warnings_of(sample, data + 20, **options)


@pytest.mark.parametrize(("observed", "misfit"), [(LINE, False), (LOGISTIC, True)])
def test_the_page_names_a_misfit_that_the_store_did_not_record(observed, misfit, tmp_path):
    warnings_of(line, observed, noise=0.1, simulations=20_000, out=tmp_path / "x.h5")
    with h5py.File(tmp_path / "x.h5", "r+") as file:
        file["warnings/text"][0] = ""
    command("report", tmp_path / "x.h5", "--out", tmp_path / "x.html")
    page = (tmp_path / "x.html").read_text()
    assert ("does not fit" in page, "showed no sign of trouble" in page) == (misfit, not misfit)


def judged(true=1.0, typed=(1.0, 1.0), fitted=(1.0, 1.0), **changes):
    """A donor with `true` times the usual counts. The starts are `typed` and `fitted` as multiples."""
    study = made_up_study({"": 1}, **changes)
    donor, factors = Donor.of(study.first.case), np.array([1, 1, true, true])
    values = donor.rows()[:, 1:] * factors
    values[0, 2:] *= typed
    study.first.samples[:, -2:] *= true * np.array(fitted)
    case = Donor.from_rows(donor.name, "", donor.rows()[:, 0], values, {}).case()
    table = fit_table(
        rechecked(study.with_([replace(study.first, case=case, simulated=study.first.simulated * factors)]))
    )
    return tuple(table.loc[0, ["fit", "suspect"]])


@pytest.mark.parametrize("protocol", ["calibrated", "paper"])
@pytest.mark.parametrize("true", [30 / 172, 900 / 172])
def test_a_starting_count_that_the_later_ones_bear_out_is_accepted(true, protocol):
    assert judged(true, protocol=protocol) == ("ok", "")


@pytest.mark.parametrize(
    ("true", "slip"), [(30 / 172, 0.1), (30 / 172, 10), (900 / 172, 0.1), (900 / 172, 10)]
)
def test_a_slip_in_an_extreme_donor_is_still_named(true, slip):
    assert judged(true, typed=(slip, 1)) == ("suspect value", "nap at 0 s")


@pytest.mark.parametrize(("true", "slip"), [(30 / 172, 0.1), (900 / 172, 10)])
def test_an_ap_count_out_of_all_proportion_is_named(true, slip):
    assert judged(true, typed=(1, slip), fitted=(1, slip)) == ("suspect value", "ap at 0 s")


@pytest.mark.parametrize("fitted", [(1, 1e-3), (0.1, 1)])
def test_a_sound_starting_count_is_not_blamed_when_the_fit_has_to_bend_it(fitted):
    assert judged(fitted=fitted) == ("misfit", "")
