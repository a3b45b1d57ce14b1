import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from hpc_abc.analysis import words
from hpc_abc.files.tables.export import printable
from hpc_abc.report import html, style
from hpc_abc.report.blocks import Links, Note, Page, Plot, Section, Table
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
    inner = Section(name, [name, Note(name, name), Table(name, name, pd.DataFrame({name: [name]}))])
    return Page(name, name, [Section(name, [Links([inner]), inner])])


def line_named(name):
    figure, ((axes,),) = style.subplots(1, 1, 2)
    axes.semilogy([0, 1], [1e-3, 1e5], label=style.label(name))
    axes.legend()
    return figure


def texts_of_figure(name):
    text = html.render(Page("", "", [Section("", [Plot(name, name, lambda: line_named(name))])]))
    (content,) = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", text)
    root = ElementTree.fromstring(base64.b64decode(content))
    return [element.text.strip() for element in root.iter("{http://www.w3.org/2000/svg}text")]


PIECES = ["<b>", "</table>", "<!--", '"', "'", "&amp;", "{{ 7 }}", "\0", "\u202e", "é", "</title>"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join))
def test_a_name_is_text_wherever_it_stands(name):
    plain, awkward = Parsed(html.render(page_with("x"))), Parsed(html.render(page_with(name)))
    assert awkward.tags == plain.tags
    assert awkward.texts == [
        re.sub(r"^( ?)x$", lambda m: m[1] + printable(name), text) for text in plain.texts
    ]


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
