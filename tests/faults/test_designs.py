"""Designs that laboratories really use: several wells, several visits, and the instrument's own outputs."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from support.commands import command
from support.small_study import assert_same_study
from support.studies import unfitted

import hpc_abc
from hpc_abc.analysis.copies import copies
from hpc_abc.analysis.measurements import Measurements
from hpc_abc.errors import InputError
from hpc_abc.models.platelet.donors import Donor, Donors
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.models.platelet.study import Platelets

# All donors here are synthetic.
HEADER = "donor,time,clusters,size,nap,ap,well\n"
A = [
    "A,0,,,172200,4808,1\n",
    "A,20,1689,26.8,155100,,1\n",
    "A,20,1750,25.1,151000,,2\n",
    "A,300,1938,66.2,116000,,1\n",
    "A,300,1800,60,119000,,2\n",
]
B = "B,0,,,160000,4800,\nB,20,1690,27,150000,,\nB,300,2100,70,100000,,\n"
WELLS = HEADER + "".join(A) + B
COVERAGE = (
    "donor,time,SC (%),AS (um2),nap,ap\nA,0,,,172200,4808\nA,20,4.5,25,155100,\nA,300,12.8,64,116000,\n"
)
FRACTIONS = COVERAGE.replace("4.5", "0.045").replace("12.8", "0.128")
BOTH = "donor,time,clusters,size,nap,SC\nA,0,,,172200,\nA,20,1810,25,155100,4.5\nA,300,,64,116000,12.8\n"
VISITS = "donor,visit,group,time,clusters,size,nap\n" + "".join(
    f"{name},{visit},{group},0,,,172200\n{name},{visit},{group},20,1689,26.8,155100\n"
    for name, visit, group in [("Q", 2, "after"), ("P", 1, "before"), ("P", 2, "after"), ("R", 1, "before")]
)


def table(*arguments):
    return pd.read_csv(io.StringIO(command(*arguments, "--format", "csv").stdout))


@pytest.fixture
def read(tmp_path):
    """The table as it was understood, and the notes. What is printed must read back as itself."""

    def read(text):
        (path := tmp_path / "cohort.csv").write_text(text)
        done = command("cohort", path, "--format", "csv")
        path.write_text(done.stdout)
        assert command("cohort", path, "--format", "csv").stdout == done.stdout
        return pd.read_csv(io.StringIO(done.stdout)), done.stderr

    return read


def run(folder, name, text, *options, verb="run"):
    (folder / f"{name}.csv").write_text(text)
    out = f"{name}.h5"
    (job := folder / f"{name}.toml").write_text(
        f'cohort = "{name}.csv"\nsampler.particles = 64\nvalidation.donors = 2\n'
    )
    command(verb, job, "--out", folder / out, *options)
    return folder / out


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(tmp_path_factory.mktemp("wells"), "wells", WELLS)


def test_every_well_is_stored_and_judged(study):
    with xarray.open_dataset(study, group="observed_data", engine="h5netcdf") as data:
        np.testing.assert_array_equal(data["size"].sel(time=20), [[26.8, 25.1], [27, np.nan]])
    assert hpc_abc.load(study).to_arviz().posterior_predictive["size"].shape == (1, 64, 2, 4)
    residuals = table("check", study, "--show", "residuals").query("output == 'size'")
    assert residuals["observed"].tolist() == [26.8, 25.1, 60, 66.2, 27, 70]
    assert np.isfinite(residuals["scaled"]).all()
    assert np.isfinite(table("score", study)["size"]).all()
    np.testing.assert_allclose(Measurements.of(hpc_abc.load(study)).grid[:, 1, 1], [25.95, 27])


def test_a_posterior_ignores_the_order_of_wells_and_the_wells_of_others(study, tmp_path):
    swapped = "".join(A[::-1]).replace(",,1\n", ",,3\n")
    assert_same_study(study, run(tmp_path, "swapped", HEADER + B + swapped))
    alone = run(tmp_path, "alone", HEADER + B)
    np.testing.assert_array_equal(hpc_abc.load(alone)["B"].samples, hpc_abc.load(study)["B"].samples)
    assert_same_study(study, run(tmp_path, "reused", WELLS, "--reuse", alone))


@pytest.mark.parametrize("move", ["emulated", "screened"])
@pytest.mark.parametrize("times", [[20, 20, 300], [20, 20, 20, 120, 120, 300, 300], [7, 7, 45]])
def test_each_well_is_fitted_at_its_own_time(move, times):
    values = np.arange(4.0 * len(times)).reshape(-1, 4) + 150_000
    donor = Donor("A", "", np.array(times, float), values, 160_000, 4_800)
    assert Donor.of(Platelets(make_settings(sampler={"move": move})).fitted(donor.case())) == donor


def test_a_slip_in_one_well_is_named(study, tmp_path):
    slipped = hpc_abc.load(run(tmp_path, "slip", HEADER + "".join(A).replace("25.1", "251")))
    assert not np.array_equal(slipped["A"].samples, hpc_abc.load(study)["A"].samples)
    assert "size at 20 s (highest of 2 wells)" in command("check", tmp_path / "slip.h5").stdout


def test_validation_copies_the_wells_with_errors_of_their_own(tmp_path):
    first, second = hpc_abc.load(run(tmp_path, "truths", WELLS, verb="validate")).cohort.cases
    assert (first.measured.sum(), second.measured.sum()) == (12, 6)
    assert first.observed[0, 0] != first.observed[1, 0]


def test_summaries_see_the_mean_of_the_wells(study):
    model, cohort = Platelets(make_settings()), hpc_abc.load(study).cohort
    times, features = model.lesson(cohort)
    assert times.tolist() == [20, 300]
    np.testing.assert_allclose(features[:, :3], [[1719.5, 25.95, 153050], [1690, 27, 150000]])


def test_what_is_written_for_each_well_is_one_measurement(read):
    once, _ = read(WELLS.replace("155100", "").replace("151000", "155100"))
    twice, notes = read(WELLS.replace("151000", "155100") + "A,0,,,172200,4808,2\nA,20,1689,26.8,,,3\n")
    pd.testing.assert_frame_equal(once, twice)
    assert "one measurement: A" in notes and twice["well"].max() == 2


def test_different_starting_counts_are_averaged(read):
    found, notes = read(WELLS + "B,0,,,176400,,2\n")
    assert found.query("donor == 'B' and time == 0")[["nap", "ap"]].to_numpy().tolist() == [[168000, 4800]]
    assert "averaged, and count as one: B" in notes


@given(st.lists(st.lists(st.sampled_from([np.nan, 0, 1, 2]), min_size=4, max_size=4), min_size=1, max_size=5))
def test_wells_have_one_form_whatever_their_order(rows):
    values = np.array(rows, float)
    donor, backwards = (
        Donor.from_rows("A", "", np.full(len(x), 20.0), x, {}) for x in (values, values[::-1])
    )
    assert donor == backwards == Donor.from_rows("A", "", donor.times, donor.values, {})


def test_copies_are_found_among_wells():
    times, rng = np.repeat([20.0, 120, 300], 3), np.random.default_rng(0)
    values = (np.array([1600, 27, 155e3, np.nan]) * rng.lognormal(0, 0.1, (24, 9, 4))).round(1)

    def found():
        return copies(
            unfitted(Donors(tuple(Donor.from_rows(f"D{i}", "", times, x, {}) for i, x in enumerate(values))))
        )

    assert not found()
    values[:, 3:6, 1] = values[:, :3, 1]
    assert found()[0].startswith("size at 120 s equals size at 20 s")


@pytest.mark.parametrize(
    "text",
    [
        COVERAGE,
        COVERAGE.replace("SC (%)", "Surface coverage").replace("AS (um2)", "Average size [µm²]"),
        COVERAGE.replace("SC (%)", "SC").replace("4.5", "4.5%").replace("12.8", "12.8 %"),
        FRACTIONS.replace("%", "fraction"),
    ],
)
def test_coverage_gives_clusters(read, text):
    found, notes = read(text)
    np.testing.assert_allclose(found[["clusters", "size"]][1:], [[1800, 25], [2000, 64]])
    assert "coverage in % × 10⁴ ÷ size" in notes


def test_coverage_fills_only_the_gaps_of_clusters(read):
    assert read(BOTH)[0]["clusters"].tolist()[1:] == [1810, 2000]


def test_the_same_headings_may_describe_donors(read):
    found, _ = read("donor,time,clusters,size,nap,SC,AS,well,visit\nB,20,1690,27,150000,1.1,yes,3,2\n")
    assert found.loc[0, ["donor", "sc", "as", "well", "visit"]].tolist() == ["B", 1.1, "yes", 3, 2]


def test_each_visit_is_a_case_tied_to_its_person(read, tmp_path):
    found = read(VISITS)[0].drop_duplicates("donor")
    assert found[["donor", "group", "subject"]].to_numpy().tolist() == [
        ["P_1", "before", "code 1"],
        ["P_2", "after", "code 1"],
        ["Q_2", "after", "code 2"],
        ["R_1", "before", "code 3"],
    ]
    (path := tmp_path / "visits.csv").write_text(VISITS)
    assert json.loads(command("cohort", path, "--format", "json").stdout)[2]["visit"] == "2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WELLS.replace("151000,,2", "151000,,1"), "row 4: donor 'A' at time 20 is a duplicate of row 3"),
        (WELLS.replace("well", "plate"), "duplicate of row 3. .* column 'well' or 'visit'"),
        (WELLS + "A,0,,,17220,,2\n", "nap of donor 'A' starts at both 17220 and 172200"),
        (FRACTIONS, r"at most 0.128, which looks like a fraction.*SC \(fraction\)"),
        (FRACTIONS.replace(" (%)", ""), "looks like a fraction"),
        (COVERAGE.replace("%", "fraction"), "row 3: coverage is '4.5', but must be from none to all"),
        (COVERAGE.replace(",25,", ",,"), "row 3: coverage is '4.5', but gives no clusters without a size"),
        ("donor,time,SC,nap\nA,20,4.5,155100\n", "a coverage but no column 'size' or 'AS'"),
        (BOTH.replace("1810", "900"), "row 3: coverage is '4.5', but clusters"),
        (VISITS.replace("P,2,after,20", "P,,after,20"), "row 7: visit is empty"),
        (VISITS.replace("P,2,", "P,2024-03-01,"), "'visit' would label the results"),
        (VISITS.replace("Q,2,", "P_1,,"), "would both be 'P_1'"),
        (VISITS.replace("Q,", "p,"), "differ only in case"),
    ],
)
def test_an_unclear_design_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
