import contextlib

import numpy as np
import pytest
from hypothesis import given
from support.edits import edited

from hpc_abc.errors import InputError
from hpc_abc.populations.biomarkers import read_biomarkers

UNITS = {"APD90": "ms", "RMP": "mV", "dVdt_max": "mV/ms"}
CLEAN = "APD90,RMP,dVdt_max\n300,-74.5,220\n250,-80,180\n410,-70,200\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("biomarkers") / "cells.csv"

    def read(text):
        path.write_text(text, encoding="utf-8")
        return read_biomarkers(path, UNITS, min_rows=3)

    return read


def test_an_untidy_table_reads_as_the_clean_one(read):
    untidy = read(
        "Synthetic cells\nCell;dV/dt max (V/s);rmp [mV];APD 90 (s);Remarks\n"
        "3;200;−70;0,41;noisy\n\n1;220;-74,5;0,3;\n2;180;-80;0,25;\n"
    )
    assert untidy.names == tuple(UNITS) and untidy.synthetic and not read(CLEAN).synthetic
    assert (
        untidy.values.tolist()
        == read(CLEAN).values.tolist()
        == [[250, -80, 180], [410, -70, 200], [300, -74.5, 220]]
    )


def test_a_table_may_have_only_some_biomarkers(read):
    assert read("RMP\n-70\n-71\n-72\n").names == ("RMP",)


def test_a_recording_may_lack_some_and_an_empty_column_is_no_biomarker(read):
    found = read("cell,APD90,RMP,dVdt_max\na,300,,\nb,250,-80,\nc,,-70,\nd,410,-75,\ne,,,\n")
    assert found.names == ("APD90", "RMP")
    np.testing.assert_array_equal(found.values, [[250, -80], [410, -75], [np.nan, -70], [300, np.nan]])


def test_a_models_own_outputs_may_have_any_distinct_names(tmp_path):
    path = tmp_path / "outputs.csv"
    path.write_text("cell,group,r²\n1,4,0.5\n2,3,0.7\n", encoding="utf-8")
    outputs = dict.fromkeys(["Cell", "group", "r²"], "")
    assert read_biomarkers(path, outputs, min_rows=2).values.tolist() == [[1, 4, 0.5], [2, 3, 0.7]]
    with pytest.raises(InputError, match="'v' and 'V' differ only in case"):
        read_biomarkers(path, {"v": "", "V": ""})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("APD90", "APD95"), "'APD95' is not a biomarker"),
        (CLEAN.replace("-80", "NA"), "RMP has a value in only 2 of the rows"),
        ("APD90,RMP\n300,-70\n250,-70\n410,-70\n", "RMP is constant"),
        ("APD90,RMP\n300,-70\n250,-71\n", "too few rows: 2"),
        ("group,RMP\nSR,-70\ncAF,-71\nsr,-72\n", "mixes the groups"),
    ],
)
def test_bad_tables_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(edited(CLEAN))
def test_any_edit_gives_varying_biomarkers_or_a_message(read, text):
    with contextlib.suppress(InputError):
        assert (np.nanstd(read(text).values, axis=0) > 0).all()
