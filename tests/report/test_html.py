import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpc_abc.analysis import words
from hpc_abc.files.tables.export import printable
from hpc_abc.report import charts, html, reflow, style, svg
from hpc_abc.report.blocks import Chart, Glossary, Note, Page, Plot, Section, Sheet, Table
from hpc_abc.report.charts import Axis, Band, Dots, Graph, Key, Line, Scale
from hpc_abc.report.prose import Prose
from hpc_abc.report.provenance import recorded_section
from hpc_abc.wording import listed


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes if name != "class"]))

    def handle_data(self, text):
        self.texts.append(text)


def page_with(name):
    axis = Axis(Scale(0, 1), name)
    strip = Graph(name, axis, None, [], name, remark=name, details=[name])
    blocks = [name, Note(name, name), Table(name, name, pd.DataFrame({name: [name]}), names_cases=True)]
    blocks += [Chart(name, name, [one], [Key(name, "red")]) for one in (strip, strip._replace(y=axis))]
    sections = [Section(name, [Section(name, blocks, folded=True), Glossary({"term": name})])]
    return Page(name, name, sections, sheets=[Sheet(name, name, blocks)], source=name)


def line_named(name):
    figure, ((axes,),) = style.subplots(1, 1, 2)
    style.legend(figure, axes.semilogy([0, 1], [1e-3, 1e5]), [name])
    return figure


def texts_of_figure(name):
    text = html.render(Page("", "", [Section("", [Plot(name, name, lambda: line_named(name))])]))
    content, _ = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", text)
    root = ElementTree.fromstring(base64.b64decode(content))
    return [element.text.strip() for element in root.iter("{http://www.w3.org/2000/svg}text")]


PIECES = ["<b>", "</table>", "<!--", '"', "'", "&amp;", "{{ 7 }}", "\0", "\u202e", "é", "</title>"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join))
def test_a_name_is_text_wherever_it_stands(name):
    plain, awkward = Parsed(html.render(page_with("xyz"))), Parsed(html.render(page_with(name)))
    assert awkward.tags == plain.tags
    assert awkward.texts == [text.replace("xyz", printable(name)) for text in plain.texts]


def test_a_name_is_text_in_a_figure_whatever_the_users_own_style():
    with matplotlib.rc_context({"text.usetex": True}):
        for name in ("$x^$", "_first", "</text><b>", "李明", "a\x01b"):
            assert printable(name) in texts_of_figure(name)


def test_logarithmic_axes_have_plain_labels():
    assert {"0.001", "10", "100k"} <= set(texts_of_figure("x"))


def test_only_a_synthetic_page_says_so():
    assert "Synthetic data" in html.render(Page("t", "s", [], synthetic=True))
    assert "Synthetic data" not in html.render(Page("t", "s", []))


@given(
    st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300, allow_subnormal=False)
)
def test_numbers_keep_three_digits(value):
    read = float(words.number(value).replace("−", "-").replace(",", ""))
    np.testing.assert_allclose(read, value, rtol=5.01e-3)


def test_lists_are_cut_short():
    assert [listed(names, 3) for names in ("", "a", "abc", "abcde")] == [
        "",
        "a",
        "a, b and c",
        "a, b and 3 others",
    ]


@given(st.floats(1e-8, 1e8), st.floats(1.001, 1e9), st.booleans(), st.integers(3, 8))
def test_an_axis_has_a_few_ticks_inside_it(low, ratio, logarithmic, most):
    ticks = style.round_values(low, low * ratio, logarithmic, most)
    assert 1 <= len(ticks) <= most
    assert low * (1 - 1e-8) <= ticks.min() and ticks.max() <= low * ratio * (1 + 1e-8)


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e7), st.integers(12, 40))
def test_labels_side_by_side_leave_each_other_room(low, width, room):
    scale = Scale(low, low + width)
    places, labels = zip(*charts.ticks(Axis(scale), room, stacked=False), strict=True)
    assert (room * np.diff(scale.share(places)) > max(map(len, labels))).all()


def test_marks_lie_where_their_values_do_and_break_at_gaps():
    marks = [Line([1, 10, np.nan, 100], [0, 1, 1, 2]), Band([1, 100], 0, [1, 9]), Dots(10, 2, shape="s")]
    drawn = svg.marks(Graph("", Axis(Scale(1, 100, logarithmic=True)), Axis(Scale(0, 4)), marks))
    line, band, _ = re.findall(r' d="([^"]*)"', drawn)
    assert (line, band) == ("M0 1000 500 750M1000 500", "M0 1000 1000 1000 1000 0 0 750")
    assert 'x="50.0%" y="50.0%"' in drawn


@pytest.mark.parametrize(
    "text, linked",
    [
        ("It does not fit 3 of the 12 donors, so they mean little: 3, 12 and D5-.", ["3", "12", "D5-"]),
        ("In 3 (low by 12%), D5+ and 12 others, the value at 3 s is 3.12, in 3 donors.", ["3", "D5+"]),
        ("Possibly mistyped: D5 size at 12 s. D5- and 3 have the same row.", ["D5", "D5-", "3"]),
    ],
)
def test_listed_cases_are_links_and_numbers_are_not(text, linked):
    prose = Prose({}, dict.fromkeys(("3", "12", "D5", "D5-", "D5+"), "here"), "donor")
    assert re.findall('<a href="#here">(.*?)</a>', prose(text, names_cases=True)) == linked
    assert "".join(Parsed(prose(text, names_cases=True)).texts) == text == prose(text)


def test_a_term_links_to_its_meaning_once_and_code_loses_its_backticks():
    text = Prose({"prior": "t", "a": "u"}, {}, "case")("a priority of priors, a prior: use `run <x>`")
    assert (
        text == 'a priority of <a class="term" href="#t">priors</a>, a prior: use <code>run &lt;x&gt;</code>'
    )


def test_a_greek_letter_is_a_term():
    assert Prose({"ρ": "t"}, {}, "case")("the ρ of it") == 'the <a class="term" href="#t">ρ</a> of it'


def test_the_settings_show_what_is_set_and_keep_dotted_names_whole():
    record = {"seed": 0, "check": False, "limit": None, "page": {"title": ""}, "box": {"ikr.gKr": [1, 2]}}
    table, _ = recorded_section(record, {"": {}}).blocks
    assert dict(table.shown.to_numpy()) == {"general": "seed = 0, check = false", "box": "ikr.gKr = [1, 2]"}
    assert len(table.frame) == 5


def test_on_a_phone_each_panel_has_a_row_and_its_own_labels():
    with style.styled():
        figure, grid = style.subplots(2, 2, 3, sharey=True)
        grid[0, 0].set_ylabel("height")
        grid[1, 1].set_axis_off()
        wide, narrow = reflow.pictures(figure)
    assert narrow.width <= 358 < wide.width <= 896
    assert [axes.get_ylabel() for axes in figure.axes] == ["height"] * 3
    assert len({axes.get_position().y0 for axes in figure.axes}) == 3
