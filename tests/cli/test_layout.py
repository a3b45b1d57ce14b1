from collections import Counter

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from hpc_abc.cli.layout import fitted
from hpc_abc.cli.views.cells import estimate, probability
from hpc_abc.files.tables.export import to_text


def test_a_narrow_table_is_printed_as_it_is_less_its_blank_columns():
    table = pd.DataFrame({"donor": ["a", "b"], "size": [1.5, 20.0], "remark": "", "gap": float("nan")})
    assert fitted(table) == to_text(table[["donor", "size"]])


def test_each_block_of_a_wide_table_names_its_rows():
    numbers = {f"quantity_{i}": [i + 0.25, i + 0.5] for i in range(20)}
    blocks = fitted(pd.DataFrame({"drug": "x", "dose": [1, 2]} | numbers)).split("\n\n")
    assert len(blocks) > 1 and all(block.startswith("drug  dose  quantity_") for block in blocks)
    assert [word for block in blocks for word in block.split() if word in numbers] == list(numbers)


@given(st.lists(st.lists(st.text("ab 血é", max_size=150), min_size=2, max_size=2), min_size=1, max_size=6))
def test_any_text_fits_and_none_is_lost(columns):
    text = fitted(pd.DataFrame({"row": [1, 2]} | {f"c{i}": cells for i, cells in enumerate(columns)}))
    assert max(map(cell_len, text.splitlines())) <= 100
    given_text = Counter("".join(cell for cells in columns for cell in cells))
    assert all(text.count(letter) == given_text[letter] for letter in "ab血é")


def test_a_probability_is_not_rounded_to_certainty():
    assert list(map(probability, [0.61, 0.994, 0.996, float("nan")])) == ["0.61", "0.99", ">0.99", ""]


def test_a_narrow_interval_keeps_its_digits():
    assert estimate(2.00013, 2.00011, 2.00016) == "2.00013 (2.00011 to 2.00016)"
    assert estimate(0.76543, 0.5, 0.98765) == "0.765 (0.5 to 0.988)"
