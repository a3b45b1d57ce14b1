"""Each statement of the opening appears when it is true, and only then."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.reports import named, opening, page_of, sheets
from support.studies import made_up_study, rechecked, records, simulated, with_donors, with_fields

from hpc_abc.analysis.comparisons import group_tests
from hpc_abc.analysis.posteriors import Posteriors, map_table
from hpc_abc.models.platelet import PARAMETERS
from hpc_abc.models.platelet.donors import Donor
from hpc_abc.report import html
from hpc_abc.report.blocks import Chart, Note, PairsPlot, Table
from hpc_abc.running.api import infer
from hpc_abc.running.reading import page as page_of_store
from hpc_abc.summaries import Learned, apply, dssl

TWO_GROUPS = {"healthy": 12, "ill": 12}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    study = made_up_study(TWO_GROUPS)
    return study, page_of(study, tmp_path_factory.mktemp("planted"))


def test_a_planted_difference_is_named_with_its_direction_and_size(planted):
    words = opening(planted[1])
    lead = r"The speed of non-activated platelets \(vNAP\) is about (\S+)% higher in ill than in healthy"
    assert float(re.match(lead, words)[1]) == pytest.approx(100, abs=20) and words.count("is about") == 1
    typical = re.search(r"typically (\S+) m/s, against (\S+) m/s", words).groups()
    assert list(map(float, typical)) == pytest.approx([2.6e-4, 1.3e-4], rel=0.1)
    assert "tell ill from healthy better than chance" in words and "raw measurements" in words
    (strip,) = named(planted[1], Chart)["effect sizes"].graphs
    assert (strip.symbol, strip.remark, strip.marks[-1].x) == ("vNAP", "differs", pytest.approx(2, rel=0.1))
    assert "The model fits all 24 donors" in words and "not a medical device" in words
    assert not any(
        fault in words for fault in ("Do not rely", "mistyped", "did not finish", "labels shaped", "shear")
    )
    assert "The comparison includes" not in words


def test_labels_that_mean_nothing_find_nothing(tmp_path):
    study = with_donors(made_up_study({"": 24}), lambda d: replace(d, group="ab"[int(d.name[1:]) % 2]))
    words = opening(page_of(study, tmp_path))
    assert "Nothing differs clearly between b and a." in words
    assert "The best-measured parameter, the speed of non-activated platelets (vNAP), could be" in words
    assert "not proven that the model's test can tell b from a" in words


def page_with_p(monkeypatch, folder, overall, pairs):
    """Of three groups that the published test tells apart by vNAP, with these adjusted p-values for it."""

    def chosen_p(comparisons, rng):
        return np.array([[1] * 6 + [(overall if len(comparisons) == 1 else pairs) / 7] for _ in comparisons])

    monkeypatch.setattr("hpc_abc.analysis.groups.settled_p", chosen_p)
    return page_of(made_up_study({"healthy": 6, "b": 6, "c": 6}), folder)


@pytest.mark.parametrize("p", [0.044, 0.051])
def test_either_side_of_the_level_reads_as_borderline(monkeypatch, tmp_path, p):
    page = page_with_p(monkeypatch, tmp_path, p, p)
    words = opening(page)
    assert re.match(r"The speed of non-activated platelets \(vNAP\) may be about \S+ times as high", words)
    assert "The evidence is borderline" in words
    assert "Nothing differs" not in words and "disagrees" not in words
    assert set(named(page, Table)["differing parameters"].frame.iloc[:, 1]) == {"vNAP (borderline)"}


@pytest.mark.parametrize("pairs", [0.01, 0.5])
def test_a_pair_that_differs_is_named_though_all_groups_do_not(monkeypatch, tmp_path, pairs):
    words = opening(page_with_p(monkeypatch, tmp_path, 0.2, pairs))
    assert ("Nothing differs clearly" in words) == (pairs > 0.05) and "The published test disagrees" in words
    is_named = bool(re.search(r"about \S+ times as high in c as in healthy", words))
    assert is_named == (pairs < 0.05)
    assert "number of pairs" not in words  # their p allows for it


@pytest.mark.parametrize("overall", [0.2, 0.001])
def test_the_published_test_says_when_a_difference_shows_only_in_pairs(monkeypatch, tmp_path, overall):
    def chosen_p(estimates, groups):
        p = np.append(np.ones(6), (overall if len(set(groups)) == 3 else 0.01) / 7)
        return np.ones(7), p

    monkeypatch.setattr("hpc_abc.analysis.groups.kruskal_wallis", chosen_p)
    words = opening(page_of(made_up_study({"healthy": 6, "b": 6, "c": 6}, protocol="paper"), tmp_path))
    assert ("number of pairs" in words) == ("(vNAP) may be about" in words) == (overall > 0.05)


def test_a_difference_between_two_of_many_groups_is_drawn_under_names_that_differ(monkeypatch, tmp_path):
    def chosen_p(comparisons, rng):
        return np.array([[1.0] * 6 + [next(p_values)] for _ in comparisons])

    p_values = iter([1] * 6 + [1e-4])  # all the groups, and then each pair
    monkeypatch.setattr("hpc_abc.analysis.groups.settled_p", chosen_p)
    high, low = (
        f"{'given an ointment ' * 2}in a {dose} dose{' under a dressing' * 2}" for dose in ("high", "low")
    )
    page = page_of(made_up_study({"healthy": 3, "b": 3, high: 3, low: 3}), tmp_path)
    chart = named(page, Chart)["effect sizes"]
    assert [graph.remark for graph in chart.graphs] == [
        "differs"
    ] and "Only 4 of the 6 pairs" in chart.caption
    assert chart.keys[-1].label == f"{low} against {high}" and not chart.graphs[0].marks[-1].hollow
    assert "or in 3 other pairs." in opening(page)
    assert high in page.subtitle and low in page.subtitle


def test_the_range_of_a_few_estimates_holds_them_all(tmp_path):
    study = with_donors(made_up_study(dict.fromkeys("abcd", 1)), lambda d: replace(d, group=""))
    ends = re.search(
        r"\((\S+) to (\S+)\)\. The ranges run from the lowest", opening(page_of(study, tmp_path))
    )
    estimates = [np.median(one["vNAP"]) for one in study.values()]
    assert list(map(float, ends.groups())) == pytest.approx([min(estimates), max(estimates)], rel=0.04)


def test_the_tables_are_those_of_the_commands(planted):
    tables, posteriors = named(planted[1], Table), Posteriors.of(planted[0])
    assert tables["maps"].frame.equals(map_table(posteriors))
    assert tables["group tests"].frame.equals(group_tests(posteriors))


def test_uninformed_parameters_are_marked_beside_every_map(planted):
    page, expected = planted[1], [True] * 6 + [False]
    assert "the data leave 6 parameters open. They say little about the adhesion rate" in opening(page)
    tables = named(page, Table)
    assert ["†" in name for name in tables["group tests"].shown["parameter"]] == expected
    assert ["†" in value for value in tables["maps"].shown.iloc[0, 2:]] == expected
    assert ["†" in graph.symbol for graph in named(page, Chart)["box plots"].graphs] == expected
    assert named(page, PairsPlot)["donor D0"].grey == [0, 1, 2, 3, 4, 5]


def test_a_narrow_posterior_fills_its_pairs_plot_wherever_the_others_lie(planted):
    plot = named(planted[1], PairsPlot)["donor D0"]
    assert np.ptp(plot.scales[-1].share(plot.samples[:, -1])) > 0.8


def test_misfits_are_ranked_by_the_error_that_is_expected_of_them(tmp_path):
    study = made_up_study({"": 4})
    study["D1"].observed[0, 2] *= 1.4  # a count with a small expected error
    study["D2"].observed[0, 0] *= 1.5
    page = page_of(rechecked(study), tmp_path)
    (table,) = (x.frame for x in page.blocks if isinstance(x, Table) and "gap" in x.frame)
    assert table["donor"].tolist()[:2] == ["D1", "D2"] and table["gap"].abs().is_monotonic_decreasing


@pytest.mark.parametrize("error, shown", [(np.nan, ["MC error"]), (0.1, ["mean error", "spread error"])])
def test_the_checks_give_the_samplers_own_errors_in_a_table_that_fits(tmp_path, error, shown):
    study = made_up_study({"": 2})
    runs = [run._replace(mean_error=error, spread_error=error) for run in records(study)]
    table = named(page_of(with_fields(study, record=runs), tmp_path), Table)["checks"]
    assert [name for name in table.shown if "error" in name] == shown
    assert html.Laid.of(table).cards != "cards-always"


def test_a_model_that_does_not_fit_is_the_first_thing_said(tmp_path):
    study = made_up_study({"": 3})
    words = opening(page_of(with_fields(study, simulated=simulated(study) * 3), tmp_path))
    assert words.startswith("Do not rely on these results: the model does not fit most")
    assert "does not fit any of the 3 donors" in words


def test_a_slip_an_unfinished_run_and_a_confounder_are_named(tmp_path):
    study = with_donors(made_up_study({"a": 6, "b": 6}), lambda d: replace(d, recorded={"shear": d.group}))
    study["D1"].observed[0, 1] *= 10
    study["D2"] = replace(study["D2"], record=study["D2"].record._replace(stop="unfinished"))
    page = page_of(rechecked(study), tmp_path)
    words = opening(page)
    assert "mistyped in the study: D1 size at 20 s" in words and "D2: the budget" in words
    assert "a possible cause of any difference: shear" in words
    assert "The groups are not alike in shear." in words and "a has 6 with a; b has 6 with b" in words
    assert re.search(
        r"The comparison includes 2 donors whose estimates mean little\. .* in D1 and D2\.", words
    )
    own = sheets(page)
    assert "true value should lie" in str(page.sheets[0].blocks)
    assert "true value should lie" not in str(page.sheets[1].blocks)
    assert own["D1"].startswith("The value of size at 20 s may be mistyped")
    assert own["D2"].startswith("The computation did not finish")
    assert "mistyped" not in own["D0"] and "finish" not in own["D0"]
    assert '<a href="#sheet-2">D1</a> ' in html.render(page)


def test_dssl_shows_its_plane_and_says_that_it_saw_the_labels(tmp_path):
    study = made_up_study({"healthy": 4, "ill": 4}, protocol="paper", summaries={"neighbours": 2})
    times, x = study.model.lesson(study.cohort)
    learned = Learned(*dssl.learn(x, [case.group for case in study.cohort.cases], neighbours=2), times)
    page = page_of(study.with_(learned=learned), tmp_path)
    assert opening(page).startswith("Do not rely") and "cannot be scored fairly" in opening(page)
    plots = named(page, Chart)
    points = np.vstack([np.c_[dots.x, dots.y] for dots in plots["learned plane"].graphs[0].marks])
    np.testing.assert_allclose(points, apply(learned.summary, x))
    assert [one.title.split()[0] for one in plots["projection of the maps"].graphs] == ["true", "shuffled"]
    assert all("no verdict: its group's label has shaped" in words for words in sheets(page).values())


@pytest.mark.parametrize(
    "draw, verdict", [(lambda x: x[:, 0], "No sign of"), (lambda x: x.max(axis=1), "Not calib")]
)
def test_a_store_with_a_truth_has_rank_plots(tmp_path, draw, verdict):
    study = made_up_study({"": 30})
    truth = draw(np.array([run.theta for run in records(study)]))
    page = page_of(with_fields(study, truth=truth), tmp_path)
    assert verdict in opening(page)
    assert "Calibration" in [section.title for section in page.sections]
    assert len(named(page, Chart)["ranks"].graphs) == len(PARAMETERS) + 1


def test_one_truth_shows_repeatability_instead(tmp_path):
    study = made_up_study({"": 3})
    page = page_of(with_fields(study, truth=[study.first.samples[0]] * 3), tmp_path)
    assert "repeatability" in named(page, Table) and "ranks" not in named(page, Chart)
    assert "how repeatable" in html.render(page)


def sparse(study):
    """One time, one output, a measured zero, no starting counts, and a donor whose simulations all failed."""
    blank = {
        "times": np.array([20.0]),
        "nap0": np.nan,
        "ap0": np.nan,
        "values": np.array([[np.nan, np.nan, 0, np.nan]]),
    }
    cases = [replace(Donor.of(case), **blank).case() for case in study.cohort.cases]
    draws = simulated(study)[:, :, :1]
    draws[0] = np.nan
    return with_fields(study, case=cases, simulated=draws, predictive=draws)


def collapsed(study):
    return with_fields(
        study, record=[run._replace(theta=run.theta[[0] * len(run.theta)]) for run in records(study)]
    )


@pytest.mark.parametrize(
    "study, said",
    [
        (made_up_study({"": 1}), "What the data say"),
        (made_up_study({"only": 2}), "every labelled donor is in 'only'"),
        (made_up_study({"a": 1, "b": 1, "": 1}), "No test for a new donor could be scored"),
        (with_donors(made_up_study({"": 21}), lambda d: replace(d, group=d.name)), "past the limit of 20"),
        (sparse(made_up_study({"": 2})), "does not fit"),
        (sparse(made_up_study({"": 1})), "does not fit the donor"),
        (collapsed(made_up_study({"": 1})), "What the data say"),
    ],
    ids=["one donor", "one group", "tiny groups", "too many groups", "sparse", "all failed", "collapsed"],
)
def test_unusual_studies_get_a_whole_page(tmp_path, study, said):
    page = page_of(study, tmp_path)
    assert said in opening(page) and "nan" not in opening(page)
    assert html.render(page).count('class="sheet"') == len(study)


@pytest.mark.parametrize("days, axis", [([2, 4, 8], "day"), ([8, 2, 4], "number of the value")])
def test_a_series_names_the_fit_and_its_axis(tmp_path, days, axis):
    data = pd.Series([1.0, 2, 3], pd.Index(days, name="day"), name="cases")
    options = {"noise": 1, "page": {"units": {"cases": "pupils"}}, "out": tmp_path / "own.h5", "quiet": True}
    infer(lambda theta, rng: theta[0] * np.arange(1, 4), {"slope": stats.norm()}, data, 50, 3000, **options)
    (fit,) = (x for x in page_of_store(options["out"]).blocks if isinstance(x, Chart) and x.graphs[0].y)
    assert (fit.graphs[0].title, fit.graphs[0].symbol, fit.graphs[0].x.title) == ("cases", "pupils", axis)


def test_a_wrong_model_that_passes_as_noise_gets_no_green_light(tmp_path):
    x, options = np.arange(12.0), {"noise": stats.halfnorm(0, 20), "out": tmp_path / "own.h5", "quiet": True}
    infer(lambda theta, rng: theta[0] + 0 * x, {"a": stats.norm(0, 20)}, (x - 6) ** 2, 100, 4000, **options)
    note = next(x for x in page_of_store(options["out"]).blocks if isinstance(x, Note) and "misfit" in x.lead)
    assert note.tone == "plain" and "a wrong model could pass" in note.text
