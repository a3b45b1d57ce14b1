import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpc_abc.files.tables.units import conversion


@pytest.mark.parametrize(
    ("ours", "factor", "spellings"),
    [
        ("s", 1, ["s", "Sec", "seconds", "sec."]),
        ("s", 60, ["min", "MINUTES"]),
        ("1/µl", 1, ["/µl", "/μL", "per ul", "µl⁻¹", "cells/mm³", "plt/mcL", "#/uL", "/cumm", "10^6/L"]),
        ("1/µl", 1000, ["10⁹/L", "×10⁹/L", "x10^9/l", "x 10^9 / L", "10*9/L", "10E9/L", "1e9/L", "109/L"]),
        ("1/µl", 1000, ["G/L", "K/µl", "10³/µl", "x10^3/mm3", "/nl", "x1000/ul", "10^9 L-1"]),
        ("1/mm²", 1, ["/mm2", "per mm^2", "mm-2", "clusters/mm²"]),
        ("1/mm²", 0.01, ["/cm2"]),
        ("µm²", 1e6, ["mm²"]),
        ("mV/ms", 1, ["V/s", "mV ms-1"]),
        ("m/s", 1e-3, ["mm/s"]),
        ("", 1, ["-", "1", "dimensionless"]),
    ],
)
def test_spellings_convert(ours, factor, spellings):
    factors = {written: conversion(written, ours, ("plt", "clusters")) for written in spellings}
    assert factors == dict.fromkeys(spellings, factor)


@pytest.mark.parametrize(
    ("written", "ours"),
    [("%", "1/µl"), ("10^9", "1/µl"), ("µm", "µm²"), ("m", "s"), ("log10 /µl", "1/µl"), ("days", "s")],
)
def test_other_units_do_not(written, ours):
    assert conversion(written, ours) is None


@given(st.text("0123456789e^*/x -+mlsukg", max_size=60))
def test_any_text_gives_a_positive_factor_or_none(written):
    factor = conversion(written, "1/µl")
    assert factor is None or 0 < factor < float("inf")
