"""What a case's sheet says of it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.reports import named, page_of, sheets
from support.studies import made_up_study, simulated, with_donors, with_fields

from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.usual import Spread
from hpc_abc.analysis.verdicts import verdict_table
from hpc_abc.report.blocks import Chart, Table
from hpc_abc.report.sections.page import new_cases_page
from hpc_abc.report.sections.phrases import change, roughly
from hpc_abc.report.sections.tables import Tables


@pytest.fixture(scope="module")
def study():
    return made_up_study({"healthy": 12, "ill": 12})


def test_the_ill_are_unusual_and_the_healthy_are_not(study, tmp_path):
    page = page_of(study, tmp_path)
    own, (listing,) = sheets(page), next(one.blocks for one in page.sections if one.lists_cases)
    assert listing.shown["reading"].tolist() == ["not clearly unusual"] * 12 + ["unusual"] * 12
    assert own["D0"].startswith("Nothing is clearly unusual beside the healthy group.")
    assert own["D12"].startswith("Unusual beside the healthy group. The speed of non-activated platelets")
    assert "(vNAP) is above the usual range" in own["D12"] and "The model fits." in own["D12"]
    assert "say little about the adhesion rate" in own["D0"] and "not a medical device" in own["D0"]
    known = Posteriors.of(study)
    for row in verdict_table(known, study).itertuples():
        assert (
            f"most like {row.verdict}. " in own[row.donor] and f"wrong {row.error_rate:.0%}" in own[row.donor]
        )


def test_the_list_says_where_a_verdict_is_withheld(tmp_path):
    page = page_of(made_up_study({"healthy": 3, "ill": 3}), tmp_path)
    (listing,) = next(one.blocks for one in page.sections if one.lists_cases)
    assert set(listing.shown["verdict"]) == {"withheld"}


def test_the_starting_count_of_every_output_is_drawn_with_its_fit(study, tmp_path):
    graphs = named(page_of(study, tmp_path), Chart)["fit D3"].graphs
    _, line, dots = graphs[-1].marks
    assert graphs[-1].symbol.startswith("ap") and dots.y.tolist() == [4800]
    assert line.y[0] == pytest.approx(np.median(study["D3"]["ap0"]), rel=0.15)


def new_sheet(study, new, **verdict):
    row = {"donor": "N0", "verdict": "", "withheld": "none was asked", "error_high": np.nan} | verdict
    table = pd.DataFrame([row]).assign(probability_healthy=0.1, probability_ill=0.9)
    return sheets(new_cases_page(Tables(study), new, table))["N0"]


@pytest.mark.parametrize("factor, said", [(1, "Nothing is clearly unusual"), (2, "Unusual")])
def test_measurements_far_from_the_band_are_named(study, factor, said):
    factors = np.array([1, factor, 1, 1])
    new = made_up_study({"": 1}, seed=1, prefix="N")
    new = with_fields(new, simulated=simulated(new) * factors, predictive=simulated(new) * factors)
    words = new_sheet(study, with_donors(new, lambda d: replace(d, values=d.values * factors)))
    assert words.startswith(said) and ("far outside the usual band: size at 20 s (above)" in words) == (
        factor > 1
    )
    assert "no verdict: none was asked." in words


def test_a_case_that_the_model_does_not_fit_is_not_called_usual(study):
    new = made_up_study({"": 1}, seed=1, prefix="N")
    words = new_sheet(study, with_fields(new, simulated=simulated(new) * 3))
    assert (
        words.startswith("The model does not fit this donor.") and "Nothing is clearly unusual" not in words
    )


@pytest.mark.parametrize("shear, said", [("400", "Nothing is clearly unusual"), ("800", "no shear of 800")])
def test_no_range_is_carried_to_another_setting_of_the_instrument(study, shear, said):
    study = with_donors(study, lambda d: replace(d, recorded={"shear": "400"}))
    new = with_donors(
        made_up_study({"": 1}, seed=1, prefix="N"), lambda d: replace(d, recorded={"shear": shear})
    )
    words = new_sheet(study, new)
    assert said in words and ("cannot be set beside" in words) == (shear == "800")


def test_a_group_with_no_recorded_setting_is_set_beside_nobody(tmp_path):
    study = made_up_study({"healthy": 6, "ill": 3})
    study = with_donors(
        study,
        lambda d: replace(
            d, recorded={"shear": f"{1 + int(d.name[1]) % 2}00"} if d.group == "healthy" else {}
        ),
    )
    words = sheets(page_of(study, tmp_path))["D8"]
    assert words.startswith("This donor cannot be set beside") and "missing for the whole group" in words


def test_a_large_study_says_where_to_get_a_verdict_but_gives_one_to_the_unlabelled(tmp_path, monkeypatch):
    monkeypatch.setattr("hpc_abc.running.reading.MOST_VERDICTS", 10)
    study = made_up_study({"healthy": 12, "ill": 12})
    page = page_of(with_donors(study, lambda d: replace(d, group="") if d.name == "D23" else d), tmp_path)
    assert "most like ill" in sheets(page)["D23"] and "leaves it to `hpc-abc diagnose`" in sheets(page)["D22"]
    assert named(page, Table)["checks"].names_cases


@pytest.mark.parametrize("peers", [5, 30])
def test_a_band_misses_one_new_member_in_twenty(peers):
    *sample, new = np.random.default_rng(0).normal(3, 2, (peers + 1, 20_000))
    spread = Spread.of(np.array(sample))
    low, high = spread.ends()
    assert np.mean((new < low) | (new > high)) == pytest.approx(0.05, abs=0.005)
    assert (
        np.mean(abs(new - spread.mean) > 1.96 * np.std(sample, axis=0, ddof=1)) > 0.06
    )  # the usual shortcut
    assert np.isnan(Spread.of(np.array(sample[:4])).ends()).all()


def test_a_range_at_an_age_beyond_the_peers_misses_one_new_member_in_twenty():
    ages, none = np.linspace(-3, -1, 8)[:, None], np.zeros(1)  # less the new member's
    values = np.random.default_rng(0).normal(2 * np.vstack([ages, 0]), 1, (9, 20_000))

    def missed(spread):
        low, high = spread.ends()
        return np.mean((values[-1] < low) | (values[-1] > high))

    assert missed(Spread.regressed(values[:-1], ages, none)) == pytest.approx(0.05, abs=0.005)
    assert missed(Spread.of(values[:-1])) > 0.2
    assert np.isnan(Spread.regressed(values[:-1], np.ones_like(ages), none).ends()).all()


@pytest.mark.parametrize(
    "effect, is_ratio, words",
    [
        (0.765, True, "24% lower"),
        (1.04, True, "4% higher"),
        (2.13, True, "2.1 times as high"),
        (0.002, True, "99.8% lower"),
        (-1.22, False, "1.2 /s lower"),
    ],
)
def test_effects_in_words(effect, is_ratio, words):
    assert change(effect, is_ratio, "1/s") == words


@given(st.floats(1e3, 1e9), st.floats(1.001, 1e3))
def test_rough_numbers_stay_near_and_apart(low, ratio):
    read = [float(text.replace(",", "")) for text in roughly(np.array([low, low * ratio]))]
    assert read[0] < read[1] and read == pytest.approx([low, low * ratio], rel=0.01)
