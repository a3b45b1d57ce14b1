from dataclasses import replace

import numpy as np
import pytest
from support.studies import made_up_study, records, with_donors

from hpc_abc.analysis.comparisons import group_tests
from hpc_abc.analysis.diagnosis import diagnosis_notes, held_out_table
from hpc_abc.analysis.posteriors import Posteriors, map_table
from hpc_abc.analysis.verdicts import verdict_table
from hpc_abc.errors import InputError

SIZES = {"Healthy": 10, "COPD": 10, "dialysis": 10}


@pytest.fixture(scope="module")
def known():
    return Posteriors.of(made_up_study(SIZES | {"": 1}))


def test_only_the_informed_parameter_is_unmarked(known):
    table = map_table(known)
    assert list(table.columns[:9]) == ["donor", "group", *known.parameters]
    assert set(table["uninformed"]) == {"pAd pAg pT pF aT vAP"}
    assert set(group_tests(known).query("not uninformed")["parameter"]) == {"vNAP"}


def test_a_doubling_is_found_and_measured(known):
    table = group_tests(known).set_index(["comparison", "parameter"]).loc["COPD vs Healthy"]
    assert list(table.index[table["p_posterior_adjusted"] < 0.05]) == ["vNAP"]
    assert table.loc["vNAP", "discriminates"]
    assert 1.7 < table.loc["vNAP", "effect_low"] < 2 < table.loc["vNAP", "effect_high"] < 2.3
    assert table.loc["pAd", "finding"] == "no information" and np.isnan(table.loc["pAd", "effect"])
    assert list(table.loc[["aT", "vNAP"], "measure"]) == ["difference", "ratio"]


def test_the_posteriors_tell_the_groups_apart_and_the_measurements_do_not(known):
    table = held_out_table(known).set_index(["group", "classifier"]).loc["COPD"]
    assert list(table["auc_low"] > 0.5) == [True, True, False]
    assert table.loc["nearest median", "parameter"] == "vNAP"


def test_the_settings_can_fix_the_rules_parameter_and_the_reference():
    study = made_up_study(SIZES, diagnosis={"reference": "dialysis", "parameters": {"copd": "pT"}})
    table = held_out_table(Posteriors.of(study)).dropna()
    assert set(table["reference"]) == {"dialysis"}
    assert list(table["parameter"]) == ["pT (uninformed)", "vNAP"]


def test_a_value_that_one_group_lacks_does_not_leak_the_label(known):
    def blank(donor):
        values = donor.values.copy()
        values[1] = np.nan if donor.group == "COPD" else values[1] * 3
        return replace(donor, values=values)

    leaky = held_out_table(Posteriors.of(with_donors(known.result, blank))).iloc[2]
    assert leaky["auc_low"] < 0.5


def test_dssl_studies_say_that_the_labels_were_seen(known):
    paper = known.result.with_(model=made_up_study({"a": 1}, protocol="paper").model)
    assert any("already seen" in note for note in diagnosis_notes(Posteriors.of(paper)))
    assert not any("already seen" in note for note in diagnosis_notes(known))


@pytest.mark.parametrize(
    ("sizes", "table", "message"),
    [
        ({"": 2}, group_tests, "no donor has a group"),
        ({"a": 3, "": 1}, held_out_table, "every labelled donor is in 'a'"),
        ({"healthy": 4, "b": 2}, held_out_table, "'b' has 2"),
        ({str(i): 1 for i in range(21)}, group_tests, "limit of 20"),
    ],
)
def test_cohorts_that_cannot_be_compared_are_refused(sizes, table, message):
    with pytest.raises(InputError, match=message):
        table(Posteriors.of(made_up_study(sizes)))


@pytest.mark.parametrize(
    ("names", "reference", "guessed"),
    [
        (["COPD", "Healthy volunteers"], "Healthy volunteers", False),
        (["COPD", "HealthyControls_2"], "HealthyControls_2", False),
        (["Not healthy", "healthy"], "healthy", False),
        (["non-control", "normal"], "normal", False),
        (["abnormal", "normal"], "normal", False),
        (["not healthy", "well"], "well", True),
        (["control", "healthy"], "healthy", True),
        (["healthy smokers", "reference"], "reference", True),
        (["diabetes", "poor control"], "poor control", True),
        (["COPD", "well"], "COPD", True),
    ],
)
def test_the_reference_is_found_by_word_and_a_guess_is_called_one(names, reference, guessed):
    posteriors = Posteriors.of(made_up_study(dict.fromkeys(names, 3)))
    assert posteriors.compared_groups()[0] == reference
    assert ("only a guess" in diagnosis_notes(posteriors)[0]) == guessed
    assert "guess" not in diagnosis_notes(posteriors.against(reference))[0]


def test_an_unknown_reference_is_refused(known):
    with pytest.raises(InputError, match="Did you mean 'Healthy'"):
        held_out_table(known.against("helthy"))


def test_a_verdict_that_is_not_shown_to_beat_a_guess_is_withheld_with_its_probability():
    """Two of the groups are one population. The third is still told from both."""
    study = made_up_study({"healthy": 40, "ill": 12})
    halves = with_donors(study, lambda d: replace(d, group="other") if int(d.name[1:]) < 8 else d)
    table = verdict_table(Posteriors.of(halves), study)
    unproven = table[table["withheld"].str.contains("not shown to beat a guess between healthy and other")]
    assert len(unproven) and unproven.filter(like="probability_").isna().all(axis=None)
    assert set(table["verdict"]) == {"", "ill"}


def test_verdicts(known):
    table = verdict_table(known, made_up_study({"a": 1, "b": 1, "c": 1}, seed=1, prefix="N"))
    assert list(table["verdict"][[0, 2]]) == ["Healthy", "dialysis"]
    np.testing.assert_allclose(table.filter(like="probability_").sum(axis=1), 1)
    assert table["drivers"][0].startswith("vNAP +")
    assert 0 < table["percentile_vNAP"][0] < 100 == table["percentile_vNAP"][2]
    assert ((table["error_low"] <= table["error_rate"]) & (table["error_rate"] < table["error_high"])).all()


def copies(speed, spread=0.05):
    """Donors who share one posterior, with vNAP about this, and differ only in their draws from it."""
    study, rng = made_up_study({"": 12}, seed=1, prefix="N"), np.random.default_rng(0)
    for run in records(study):
        run.theta[:, 6] = speed * np.exp(rng.normal(0, spread, len(run.theta)))
    return study


def test_the_same_posterior_gets_the_same_answer_whatever_its_draws(known):
    table = verdict_table(known, copies(1.3e-4))
    assert set(table["verdict"]) == {"Healthy"}
    assert np.ptp(table["probability_Healthy"]) < 0.03
    assert not table["drivers"].str.contains("uninformed").any()
    assert list(table.filter(like="percentile_").dropna(axis=1, how="all")) == ["percentile_vNAP"]


def test_a_donor_between_two_groups_is_too_close_to_call(known):
    table = verdict_table(known, copies(1.3e-4 * 2**0.5))
    assert set(table["verdict"]) == {""}
    assert set(table["withheld"]) == {"too close to call between Healthy and COPD"}
    assert table["probability_COPD"].between(0.35, 0.65).all() and table["error_rate"].isna().all()


def test_a_percentile_that_monte_carlo_error_could_move_far_is_left_out():
    known = Posteriors.of(made_up_study({"healthy": 40, "ill": 5}))
    known.means[:40, -1] = np.log(1.3e-4) + np.linspace(-0.02, 0.02, 40)
    sharp, rough = (verdict_table(known, copies(1.3e-4, spread)) for spread in (0.01, 0.2))
    assert set(rough["uninformed"]) == set(sharp["uninformed"])
    assert sharp["percentile_vNAP"].notna().all() and rough["percentile_vNAP"].isna().mean() > 0.6


def test_the_held_out_scores_do_not_rest_on_the_noise_of_uninformed_parameters():
    known = Posteriors.of(made_up_study({"healthy": 10, "ill": 10}))
    known.means[:, -1] = np.random.default_rng(0).normal(size=20) + (known.groups == "ill")
    alone = replace(known, parameters=("vNAP",), samples=list(known.means[:, None, -1:]), result=None)
    alone = replace(alone, logarithmic=np.array([False]), uninformed=None)
    assert held_out_table(known)["auc"][1] == pytest.approx(held_out_table(alone)["auc"][1], abs=0.03)


def test_a_donor_of_the_study_does_not_learn_from_itself(known):
    relabelled = with_donors(known.result, lambda d: replace(d, group="COPD") if d.name == "D0" else d)
    tables = [verdict_table(Posteriors.of(study), known.result) for study in (known.result, relabelled)]
    first, second = (table.filter(like="probability_").to_numpy() for table in tables)
    np.testing.assert_allclose(first[0], second[0], atol=1e-6)
    assert not np.allclose(first[1], second[1], atol=1e-3)


@pytest.mark.parametrize(
    ("factors", "reason"),
    [
        ([[1, 10, 1, 1], [1] * 4, [1] * 4], "size at 20 s may be mistyped"),
        ([[2, 0.5, 1, 1]] * 3, "does not fit this donor"),
        ([[1, 1, np.nan, 1]] * 3, "too few measurements"),
        ([[1] * 4, [np.nan] * 4, [np.nan] * 4], "too few measurements"),
    ],
)
def test_no_verdict_without_a_sound_fit(known, factors, reason):
    new = with_donors(
        made_up_study({"": 1}, seed=1), lambda donor: replace(donor, values=donor.values * factors)
    )
    (row,) = verdict_table(known, new).to_dict("records")
    assert row["verdict"] == ""
    assert reason in row["withheld"]
    assert np.isnan(row["probability_Healthy"])


@pytest.mark.parametrize("speed", [2e-5, 3e-3])
def test_a_parameter_far_from_every_donors_gets_no_verdict_though_the_measurements_are_usual(known, speed):
    table = verdict_table(known, copies(speed))
    assert set(table["verdict"]) == {""}
    assert table["withheld"].str.startswith("unlike anyone in the study: vNAP is").all()


def test_parameters_that_are_each_in_range_get_no_verdict_where_their_sum_is_not():
    def with_means(study, means):
        for run, mean in zip(records(study), means, strict=True):
            run.theta[:, :7] = np.array([20, 20, 1, 1e-3, 5, 2e-3, 3e-4]) * (1 + 0.05 * mean)
            run.theta[:, :7] *= rng.normal(1, 0.001, (len(run.theta), 7))
        return study

    rng = np.random.default_rng(0)
    means = rng.normal(size=(40, 7)) + np.repeat([-0.2, 0.2], 20)[:, None]
    known = Posteriors.of(with_means(made_up_study({"healthy": 20, "ill": 20}), means))
    new = with_means(made_up_study({"": 2}, seed=1), [means.max(axis=0), np.full(7, 0.5)])
    table = verdict_table(known, new)
    assert table["verdict"][0] == "" and "unlike" not in table["withheld"][1]
    assert "unlike anyone in the study: the chance of ill over that of healthy" in table["withheld"][0]


def test_a_donor_of_the_study_is_known_again_with_one_value_changed(known):
    def corrected(donor):
        return replace(donor, values=donor.values * [[1.01, 1, 1, 1], [1] * 4, [1] * 4])

    tables = [verdict_table(known, study) for study in (known.result, with_donors(known.result, corrected))]
    np.testing.assert_array_equal(*(table.filter(like="probability_") for table in tables))
