"""Answers that once were wrong and unwarned, through the command line. All donors are synthetic."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.reports import stored, text_of
from support.studies import made_up_study, rechecked, records, with_donors
from typer.testing import CliRunner

from hpc_abc.cli import app

HEADER = "donor,group,time,clusters,size,nap,ap\n"
TIMES = (20, 120, 300)


def rows(name, start, clusters, size, nap, times=TIMES, ap=("", "", "")):
    later = (",".join(map(str, row)) for row in zip(times, clusters, size, nap, ap, strict=True))
    return "".join(f"{name},,{row}\n" for row in (f"0,,,{start[0]},{start[1]}", *later))


USUAL, STEADY = (200_000, 4800), (199_000, 197_000, 196_000)
NO_ADHESION = (
    "no_adhesion",
    (169_075, 4397),
    (488, 782, 754),
    (97.1, 110.6, 115.7),
    (154_684, 129_789, 108_724),
)
NEW = [
    rows("ordinary", (172_000, 4800), (1600, 1300, 1400), (27, 60, 90), (155_000, 130_000, 100_000)),
    rows("few", USUAL, (40, 60, 70), (7, 8, 8), STEADY),
    rows("empty", USUAL, (0, 0, 0), (0, 0, 0), STEADY),
    rows("few_at_other_times", USUAL, (200, 260, 300), (10, 12, 12), STEADY, times=(45, 200, 600)),
    rows("30k", (30_293, 907), (543, 633, 629), (16.7, 25.5, 28.5), (26_687, 23_381, 18_601)),
    rows("900k", (952_899, 32_611), (1912, 434, 350), (186.7, 1141.7, 1441.2), (829_495, 686_615, 607_428)),
    rows("slip", (172_000, 4800), (1600, 1300, 1400), (27, 60, 90), (155_000, 1_300_000, 100_000)),
    rows(
        "late",
        (172_000, 4800),
        (1400, 1400, 1400),
        (90, 92, 93),
        (95_000, 88_000, 80_000),
        times=(320, 400, 500),
    ),
]


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def table(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments, "--format", "csv").stdout), keep_default_na=False)


def page(store):
    run("report", store, "--out", store.with_suffix(".html"))
    return text_of(store.with_suffix(".html"))


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    study = made_up_study({"healthy": 6, "ill": 6}, sampler={"particles": 100})
    (folder / "new.csv").write_text(HEADER + "".join(NEW))
    return table("diagnose", stored(study, folder), folder / "new.csv", "--workers", 1).set_index("donor")


@pytest.mark.parametrize(
    ("donor", "value"),
    [
        ("few", "clusters at 20 s is 40 (study: 1,"),
        ("empty", "clusters at 20 s is 0 (study: 1,"),
        ("few_at_other_times", "clusters at 45 s is 200 (study: 1,"),
        ("30k", "nap at 0 s is 30,293 (study: 172,000"),
        ("900k", "nap at 0 s is 952,899 (study: 172,000"),
    ],
)
def test_a_donor_unlike_the_study_gets_no_verdict_but_the_values_that_make_it_so(verdicts, donor, value):
    row = verdicts.loc[donor]
    assert row["verdict"] == row["probability_healthy"] == ""
    assert row["withheld"].startswith("unlike anyone in the study: ")
    assert value in row["withheld"]
    assert "mistyped" not in row["withheld"]


def test_an_ordinary_donor_is_judged_a_slip_is_still_named_and_other_times_are_not_guessed_at(verdicts):
    assert verdicts.loc["ordinary", "probability_healthy"] != ""
    assert verdicts.loc["slip", "withheld"].startswith("nap at 120 s may be mistyped")
    assert "before or after the times of the study's donors" in verdicts.loc["late", "withheld"]


def test_a_low_vap_may_be_a_defect_of_adhesion(tmp_path):
    (tmp_path / "cohort.csv").write_text(HEADER + NEW[0] + rows(*NO_ADHESION))
    run(
        "run",
        "--cohort",
        tmp_path / "cohort.csv",
        "--out",
        tmp_path / "study.h5",
        "--particles",
        200,
        "--workers",
        1,
    )
    doubt = "In no_adhesion (low vAP), a defect of adhesion (pAd below its prior) would look the same."
    assert doubt in run("check", tmp_path / "study.h5").stderr
    text = page(tmp_path / "study.h5")
    assert doubt in text and text.count("The fit has low vAP, but a defect of adhesion") == 1


def test_other_causes_are_named_unless_a_measurement_rules_them_out(tmp_path):
    study = made_up_study({"": 3})
    study["D0"].samples[:, 5], study["D1"].samples[:, 3] = 5e-4, 0.0149
    notes = run("map", stored(study, tmp_path)).stderr
    assert "In D0 (low vAP), a defect of adhesion" in notes
    assert "In D1 (high pF), a defect of aggregation" in notes
    assert "beyond the edge of the prior in D1 (pF high)" in notes
    assert "D2" not in notes
    with_ap = with_donors(study, lambda donor: replace(donor, values=np.nan_to_num(donor.values, nan=900)))
    assert "adhesion" not in run("map", stored(with_ap, tmp_path, "with_ap.h5")).stderr
    with_ap["D2"].samples[:, -1] /= 3
    notes = run("map", stored(with_ap, tmp_path, "few_ap.h5")).stderr
    assert "In D2 (low AP for the count at 0 s), a defect of adhesion" in notes


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    """vNAP doubles from group to group, the dialysis donors' vAP is low, and some sizes were copied."""
    study = made_up_study({"healthy": 5, "COPD": 5, "dialysis": 5})
    for case in study.cohort.cases[:4]:
        case.observed[1, 1] = case.observed[0, 1]
    study["D9"].observed[:] = study["D8"].observed
    for sample in records(study)[10:]:
        sample.theta[:, 5] = 3e-4 * (sample.theta[:, 5] / 3e-4) ** 0.2
    store = stored(rechecked(study), tmp_path_factory.mktemp("flawed"))
    return store, page(store)


def test_copies_are_named(flawed):
    store, text = flawed
    for output in (run("check", store).stderr, text):
        assert "size at 120 s equals size at 20 s in D0, D1, D2 and D3" in output
        assert "D8 and D9 have the same measurements" in output


def test_a_difference_in_vap_may_be_one_in_adhesion(flawed):
    store, text = flawed
    for output in (run("test", store).stderr, text):
        assert "Where vAP is lower, a defect of adhesion" in output


def test_every_comparison_names_first_the_group_that_the_effect_is_of(flawed):
    store, text = flawed
    effects = table("test", store).query("parameter == 'vNAP' and comparison != 'all'")
    ratios = dict(zip(effects["comparison"], effects["effect"].astype(float), strict=True))
    expected = {"COPD vs healthy": 2, "dialysis vs healthy": 4, "dialysis vs COPD": 2}
    assert ratios == pytest.approx(expected, rel=0.15)
    group = "(healthy|COPD|dialysis)"
    named = re.findall(f"{group} (?:vs|against|than in|from) {group}", text)
    assert {" vs ".join(pair) for pair in named} == set(expected)
    assert "higher in dialysis than in COPD" in text and "second group" not in text
