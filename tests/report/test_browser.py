"""Pages in real browsers, from local files. `make test-browsers` names the browsers, and runs these."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.browsers import ENTER, started
from support.reports import AWKWARD_DONORS, AWKWARD_GROUPS, renamed, stored, stored_trial
from support.studies import made_up_study, with_donors

from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.verdicts import verdict_table
from hpc_abc.report import style
from hpc_abc.report.blocks import Page, Plot, Section, Table
from hpc_abc.report.writing import write_page, write_report
from hpc_abc.running.api import infer
from hpc_abc.running.reading import write_sheets

BROWSERS = os.environ.get("HPC_ABC_BROWSERS", "").split()
pytestmark = pytest.mark.skipif(not BROWSERS, reason="`make test-browsers` runs these")
LAYOUT = Path(__file__).with_name("layout.js").read_text(encoding="utf-8")
SHOWN = "[...document.querySelectorAll('{}')].filter((e) => e.checkVisibility()).map((e) => e.textContent)"
DONORS = 18
DRUGS = ["First", "Second", "Third"]


def grid_of_panels():
    figure, grid = style.subplots(2, 3, 4, sharey=True)
    for axes in grid.flat:
        axes.plot([0, 1], [0, 1], label="a series with a long name")
        axes.set(title="change in a biomarker (ms)", xlabel="concentration (µM)")
    style.legend(figure, *grid[0, 0].get_legend_handles_labels())
    return figure


def wholly_informed(posterior):
    """The longest sheet: it has a row for every parameter."""
    theta = posterior.samples
    return replace(posterior, record=posterior.record._replace(theta=theta[:1] * (theta / theta[:1]) ** 0.1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    study = made_up_study(dict.fromkeys(["healthy", *AWKWARD_GROUPS], DONORS // 3))
    study["D17"] = wholly_informed(study["D17"])
    study = renamed(with_donors(study, lambda d: replace(d, recorded={"site": d.group})), AWKWARD_DONORS)
    write_report(store := stored(study, folder), folder / "study.html")
    text = (folder / "study.html").read_text(encoding="utf-8")
    (folder / "plain.html").write_text(re.sub("<script>.*</script>", "", text, flags=re.S), encoding="utf-8")

    known, new = Posteriors.of(study), made_up_study({"": 2}, seed=1, prefix="N")
    new["N1"] = wholly_informed(new["N1"])
    write_sheets(known, None, new, verdict_table(known, new), [store], folder / "new.html")

    def line(theta, rng):
        return theta[0] + theta[1] * np.arange(9.0)

    prior = {"intercept_at_the_start": stats.norm(), "slope": stats.norm(), "idle": stats.norm()}
    infer(line, prior, np.arange(9.0), 100, 8000, noise=0.5, out=folder / "own.h5", quiet=True)
    write_report(folder / "own.h5", folder / "own.html")
    write_report(Path(__file__).parents[1] / "data/format1/populations/atrial.h5", folder / "cells.html")
    write_report(stored_trial(folder, DRUGS), folder / "trial.html")
    write_page(Page("A plot", "", [Section("", [Plot("", "Panels.", grid_of_panels)])]), folder / "plot.html")
    table = Table("", "", pd.DataFrame({"its heading": range(90)}))
    write_page(Page("A table", "", [Section("", [table])]), folder / "long.html")
    return folder


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, tmp_path_factory):
    with started(request.param, tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize(
    "page", ["study", "study#sheet-8", "study#sheet-18", "plain", "new", "own", "plot", "cells", "trial"]
)
def test_no_text_is_small_cut_off_or_overlapping(browser, folder, page, width):
    name, mark, anchor = page.partition("#")
    browser.open(folder / f"{name}.html", width, mark + anchor)
    browser.value("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    assert browser.value("innerWidth") == width and browser.value(LAYOUT) == []


@pytest.mark.parametrize(
    "page, spoiled, complaint",
    [
        ("study", "document.querySelector('.x').style.fontSize = '10px'", "small"),
        ("study", "document.querySelector('td').style.marginLeft = '400px'", "cut off"),
        ("study", "document.querySelectorAll('.x i').forEach((e) => (e.style.left = 0))", "overlap"),
        ("plot", "document.querySelector('img').style = 'min-width: 0; width: 300px'", "small"),
    ],
)
def test_such_faults_would_be_seen(browser, folder, page, spoiled, complaint):
    browser.open(folder / f"{page}.html", 390)
    browser.value(spoiled)
    assert any(found.startswith(complaint) for found in browser.value(LAYOUT))


def test_names_are_text_and_every_link_leads_somewhere_on_the_page(browser, folder):
    browser.open(folder / "study.html")
    assert browser.value("document.title") == "Platelet function study (synthetic data)"
    assert browser.value("[document.scripts.length, document.querySelectorAll('b').length]") == [1, 0]
    for names in (".sheet > h2", "datalist option"):
        texts = f"[...document.querySelectorAll('{names}')].map((e) => e.value ?? e.textContent)"
        assert browser.value(texts)[: len(AWKWARD_DONORS)] == AWKWARD_DONORS
    addresses = """[...document.querySelectorAll("[href], [src]")].map((e) => e.getAttribute("href"))
        .filter((to) => !to.startsWith("data:") && !document.getElementById(to.slice(1)))"""
    assert browser.value(addresses) == []


@pytest.mark.parametrize("width", [390, 1280])
def test_two_clicks_lead_to_a_sheet_without_scripts_and_one_leads_back(browser, folder, width):
    browser.open(folder / "plain.html", width)
    browser.click("header a", "Each donor")
    browser.click("td a", "D12")
    assert browser.value(SHOWN.format("h1, h2")) == ["D12"]
    assert 0 <= browser.value("document.querySelector(':target h2').getBoundingClientRect().top") < 200
    assert not browser.value(SHOWN.format(".pairs"))
    browser.click("summary")
    assert browser.value(SHOWN.format(".pairs"))
    browser.click(".sheet a", "← All donors")
    assert browser.value("document.querySelector(':target h2').textContent") == "Each donor"
    assert abs(browser.value("document.querySelector(':target h2').getBoundingClientRect().top")) < 100


def test_the_browsers_own_way_back_leads_to_the_name_that_was_clicked(browser, folder):
    browser.open(folder / "study.html", 390)
    browser.click("header a", "Each donor")
    browser.click("td a", "D17")
    browser.value("new Promise((done) => (addEventListener('hashchange', () => done()), history.back()))")
    top = browser.value("document.querySelector('td [href=\"#sheet-18\"]').getBoundingClientRect().top")
    assert 0 < top < 800


@pytest.mark.parametrize("typed, opened", [("d12", "D12"), ("D1", "Platelet function study"), ("a/b", "a/b")])
def test_a_whole_name_opens_its_sheet_and_a_part_of_one_does_not(browser, folder, typed, opened):
    browser.open(folder / "study.html")
    browser.click("header input")
    browser.type(typed + ENTER)
    assert browser.value(SHOWN.format("h1, h2"))[0] == opened


def test_a_table_is_sorted_by_its_numbers_and_searched(browser, folder):
    browser.open(folder / "study.html")
    tables = "[...document.querySelectorAll('.table')]"
    browser.value(f"{tables}.find((e) => e.textContent.includes('likeliest values')).id = 'maps'")
    speeds = SHOWN.format("#maps td:last-child")
    before = list(map(float, browser.value(speeds)))
    for is_descending in (False, True):
        browser.click("#maps th button", "vNAP (m/s)")
        assert list(map(float, browser.value(speeds))) == sorted(before, reverse=is_descending) != before
    browser.click("#maps input")
    browser.type("SVG d1")
    assert sorted(browser.value(SHOWN.format("#maps td:first-child"))) == [f"D{i}" for i in range(12, 18)]


def test_the_marks_are_painted(browser, folder):
    browser.open(folder / "study.html", anchor="#sheet-10")
    browser.click("summary")
    browser.screenshot(folder / "sheet.png")
    pixels = (matplotlib.image.imread(folder / "sheet.png")[..., :3] * 255).round()
    for shade in ((199, 234, 224), (185, 216, 234)):  # over white: the usual band, and a pair's light region
        assert (abs(pixels - shade).max(axis=-1) <= 2).sum() > 10_000


def printed(browser, path, anchor=""):
    """The text of each sheet of A4, and the box of every word."""
    browser.open(path, anchor=anchor)
    browser.print(pdf := path.with_suffix(".pdf"))
    text, boxes = (
        subprocess.run(["pdftotext", *options, pdf, "-"], capture_output=True, text=True, check=True).stdout
        for options in ([], ["-bbox"])
    )
    return text.split("\f")[:-1], np.array(re.findall(r'xMin="(.*?)".*?xMax="(.*?)"', boxes), float)


def test_a_table_that_runs_over_a_page_repeats_its_headings(browser, folder):
    pages, _ = printed(browser, folder / "long.html")
    assert len(pages) > 1 and all("its heading" in page for page in pages)


def test_the_study_prints_with_its_contents_and_a_page_for_each_donor(browser, folder):
    pages, boxes = printed(browser, folder / "plain.html")
    assert all(words in pages[0] for words in ("Contents:", "From study.h5 (", "Synthetic data"))
    for page in pages[-DONORS:]:  # each has a whole sheet, from its first line to its last
        assert all(words in page for words in ("Synthetic data", "group:", "From study.h5 ("))
    assert boxes.min() > 25 and boxes.max() < 595 - 25  # points


@pytest.mark.parametrize("page, anchor, names", [("study", "#sheet-18", ["D17"]), ("new", "", ["N0", "N1"])])
def test_a_sheet_prints_alone_on_one_page(browser, folder, page, anchor, names):
    pages, _ = printed(browser, folder / f"{page}.html", anchor)
    assert [re.search(r"^[DN]\d+$", text, re.M)[0] for text in pages] == names


@pytest.mark.parametrize("page", ["own", "cells", "trial"])
def test_a_printed_page_is_whole_and_none_ends_on_a_heading(browser, folder, page):
    pages, boxes = printed(browser, folder / f"{page}.html")
    assert "Contents:" in pages[0] and "Made by hpc_abc" in pages[-1]
    assert boxes.min() > 25 and boxes.max() < 595 - 25
    for text in pages:  # nor on a heading with one line under it
        lines = [line for line in text.splitlines() if line.strip() not in ("", "Synthetic data")]
        assert not re.search(r"^\d\. [A-Z]", "\n".join(lines[-3:]), re.M)


def test_each_drug_prints_with_its_own_curves_and_numbers(browser, folder):
    pages, _ = printed(browser, folder / "trial.html")
    for drug in DRUGS:
        (text,) = (text for text in pages if re.search(rf"^\d\. {drug}\s+The highest", text, re.M))
        assert f"{drug}. Changes are" in text and "10 µM" in text.partition(f"{drug}. APD90")[2]
