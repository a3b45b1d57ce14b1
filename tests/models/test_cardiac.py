import os
import pickle
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import myokit
import myokit.formats
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import solve_ivp

import hpc_abc
from hpc_abc.errors import InputError
from hpc_abc.models import atrial, cardiac
from hpc_abc.models.cardiac import cache, checking, describing, graph, machine, reading, solving
from hpc_abc.models.cardiac.definitions import VERDICTS, judge
from hpc_abc.models.cardiac.measure import measure_samples

# A made-up cell. Its inward current opens through a stiff chain, and its outward one is 0/0 at -20 mV.
TOY = """[[model]]
c.V = -80
c.shut = 1
c.open = 0
c.h = 1

[c]
t = 0 in [ms] bind time
pace = 0 bind pace
g_in = 3
g_out = 0.03
half = 20
amplitude = 30
opening = 500 / (1 + exp(-(V + 40) / 3))
dot(shut) = 200 * open - opening * shut
dot(open) = opening * shut - 200 * open
dot(h) = if(V < -60, (1 - h) / 40, -h / 60)
ramp = (V + half) / 50 / (1 - exp(-(V + half) / 50))
dot(V) = amplitude * pace - g_in * 0.3 * open * h * (V - 30) - g_out * ramp * (V + 80)
    in [mV]
    label membrane_potential

[[protocol]]
1 20 2 500 0
"""
SCALE = ["c.g_in", "c.g_out"]
TIMES = np.arange(0, 500, 5.0)


def toy_by_scipy(g_in, g_out, beats=2, period=500, half=1.0):
    def rates(_, y, pace):
        v, shut, open_, h = y
        flow = 500 / (1 + np.exp(-(v + 40) / 3)) * shut - 200 * open_
        x = (v + 20 * half) / 50
        current = g_in * 0.9 * open_ * h * (v - 30) + g_out * 0.03 * x / -np.expm1(-x) * (v + 80)
        return [30 * pace - current, -flow, flow, (1 - h) / 40 if v < -60 else -h / 60]

    y, pieces = [-80, 1, 0, 1], []
    for start, end, pace in [(0, 20, 0), (20, 22, 1), (22, period, 0)] * beats:
        piece = solve_ivp(
            rates, (start, end), y, "LSODA", args=(pace,), rtol=1e-8, atol=1e-10, dense_output=True
        )
        y = piece.y[:, -1]
        pieces += [piece.sol(t)[0] for t in TIMES if start <= t < end]
    return np.array(pieces[-len(pieces) // beats :])


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def write(text, *changes):
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path_factory.mktemp("cell") / "toy.mmt"
        path.write_bytes(text.encode())
        return path

    return write


@pytest.fixture(scope="module")
def cell(write):
    return cardiac.load(write(TOY), SCALE)


def test_traces_match_scipy_and_the_bound_notices_a_small_change(cell):
    traces = cell.simulate([[1, 1], [0.7, 1.3], [1, 1.03]], 2, TIMES).traces
    np.testing.assert_allclose(traces[:2], [toy_by_scipy(1, 1), toy_by_scipy(0.7, 1.3)], atol=0.2)
    assert abs(traces[2] - toy_by_scipy(1, 1)).max() > 1


@pytest.mark.parametrize("beats", [1, 3])
def test_another_period_keeps_the_start_of_the_stimulus(cell, beats):
    trace = cell.simulate([1, 1], beats, TIMES[:80], period=400).traces[0]
    np.testing.assert_allclose(trace, toy_by_scipy(1, 1, beats, 400), atol=0.2)


def test_a_singularity_that_moves_with_a_factor_is_crossed(write):
    moved = cardiac.load(write(TOY), ["c.half"])
    np.testing.assert_allclose(
        moved.simulate([0.5], 2, TIMES).traces[0], toy_by_scipy(1, 1, half=0.5), atol=0.2
    )


def test_a_cell_may_start_on_a_singularity(write):
    cell = cardiac.load(write(TOY, ("c.V = -80", "c.V = -20")), SCALE)
    assert cell.equations.singularities == (-20,)
    assert cell.simulate([1, 1]).status == 0


def test_seconds_and_volts_give_the_same_cell(cell, write):
    model = myokit.parse(TOY)[0]
    model.get("c.V").convert_unit("V")
    model.get("c.t").convert_unit("s")
    other = cardiac.load(write(model.code() + "\n[[protocol]]\n1 0.02 0.002 0.5 0\n"), SCALE)
    assert other.period == 500
    ours, theirs = (c.simulate([1, 1], 2, TIMES) for c in (cell, other))
    np.testing.assert_allclose(theirs.traces, ours.traces, atol=0.2)
    np.testing.assert_allclose(theirs.biomarkers, ours.biomarkers, rtol=0.003, atol=0.05)


EMBEDDED = (
    ("pace = 0 bind pace", "stim_period = 500\nstim_duration = 2\nstim_start = 20"),
    (
        "amplitude = 30",
        "amplitude = 30\ni_stim = if((t - stim_start) % stim_period < stim_duration, amplitude, 0)",
    ),
    ("amplitude * pace", "i_stim"),
    ("[[protocol]]\n1 20 2 500 0", ""),
)


def test_cellml_with_the_stimulus_in_its_equations(cell, write, tmp_path):
    path = tmp_path / "toy.cellml"
    myokit.formats.exporter("cellml1").model(str(path), myokit.load_model(str(write(TOY, *EMBEDDED))))
    other = cardiac.load(path, SCALE)
    assert other.stimulus == cell.stimulus
    np.testing.assert_allclose(*(c.simulate([1, 1], 2, TIMES).traces for c in (cell, other)), atol=0.2)
    with pytest.raises(InputError, match=r"c\.stim_period times the stimulus"):
        cardiac.load(path, ["c.stim_period"])


@given(st.integers(0, 3000), st.integers(1, 100), st.integers(100, 5000))
@settings(max_examples=10)
def test_pulses_are_found_by_their_values(start, tenths, period):
    text = TOY.split("[[protocol]]")[0].replace("amplitude * pace", "if(t < a or (t - a) % p > d, 0, 30)")
    text += f"a = {start}\nd = {tenths / 10}\np = {period}\n"
    assert reading.read(text.encode(), [], {})[1] == (start, tenths / 10, period, 1)


def test_how_a_file_is_saved_and_what_its_script_says_change_nothing(cell, write, tmp_path):
    script = f"[[script]]\nopen({str(tmp_path / 'ran')!r}, 'w')\n"
    text = "\ufeff" + (TOY + script).replace("g_in = 3", "g_in = 3  # µS").replace("\n", "\r\n")
    assert cardiac.load(write(text), SCALE).checksum == cell.checksum
    assert not (tmp_path / "ran").exists()
    assert cardiac.load(write(TOY), SCALE[::-1]).checksum != cell.checksum


def test_a_constant_may_be_set_and_reaches_the_initial_state(write):
    path = write(TOY, ("c.h = 1", "c.h = c.g_in / 3"))
    scaled = cardiac.load(path, ["c.g_in"]).simulate([0.5], 1, TIMES).traces
    fixed = cardiac.load(path, constants={"c.g_in": 1.5}).simulate([[]], 1, TIMES).traces
    np.testing.assert_allclose(scaled, fixed, atol=0.2)
    assert abs(scaled - toy_by_scipy(0.5, 1, beats=1)).max() > 5


@pytest.mark.parametrize(
    ("old", "new", "words", "value"),
    [
        ("", "", "", "0.03"),
        (
            "0.03",
            "0.03 [mS/uF] : Largest outward conductance.",
            "Largest outward conductance",
            "0.03 [mS/uF]",
        ),
        ("[c]", "[c]\ndesc: A made-up cell", "part of “A made-up cell”", "0.03"),
        (
            "[c]",
            "#\n# ====\n# IK: potassium current\n# Page 9\n#\n[c]",
            "part of “IK: potassium current”",
            "0.03",
        ),
        ("[c]", "# c.x = 1\n[c]", "", "0.03"),
    ],
)
def test_a_constant_is_described_in_the_files_own_words(old, new, words, value):
    assert describing.describe(TOY.replace(old, new).encode(), ["c.g_out"], {}) == [(words, value)]


def test_a_constant_without_effect_is_named(write):
    with pytest.warns(UserWarning, match=r"scaling c\.spare changes nothing"):
        cardiac.load(write(TOY, ("half = 20", "half = 20\nspare = 1")), ["c.g_in", "c.spare"])


def test_a_cell_does_not_feel_its_batch(cell):
    rng = np.random.default_rng(0)
    factors = rng.choice([0, 0.3, 1, 2, 100], (40, 2))
    whole = cell.simulate(factors, 2, TIMES)
    assert len(set(whole.status)) > 1
    np.testing.assert_array_equal(np.isfinite(whole.biomarkers).all(axis=1), whole.status == 0)
    for rows in ([7], rng.permutation(40), rng.integers(40, size=17)):
        for part, expected in zip(cell.simulate(factors[rows], 2, TIMES), whole, strict=True):
            np.testing.assert_array_equal(part, expected[rows])


def test_columns_of_a_table_are_matched_by_name(cell):
    table = pd.DataFrame({"c.g_out": [1.3], "c.g_in": [0.7]})
    np.testing.assert_array_equal(cell.simulate(table).biomarkers, cell.simulate([0.7, 1.3]).biomarkers)


@pytest.mark.parametrize(
    ("status", "corners"),
    [
        ("normal", [(2, 30), (300, -80)]),
        ("normal", [(2, 30), (60, -5), (140, 10), (300, -80)]),  # a late dome
        ("not excited", [(2, -50), (20, -80)]),
        ("failed to repolarise", [(2, 30), (1000, -20)]),
        ("failed to repolarise", [(2, 30), (300, -95), (1000, -95)]),  # it began on the tail of a beat
        ("failed to repolarise", [(0, -60), (2, 30), (1000, -60)]),  # each beat ends on its own tail
        ("normal", [(0, -60), (2, 30), (300, -60)]),  # it merely rests higher
        ("failed to repolarise", [(0, -35), (2, 30), (300, -35)]),
        ("early afterdepolarisation", [(2, 30), (300, -20), (350, -15), (500, -80)]),
        ("early afterdepolarisation", [(2, 30), (300, -50), (350, -40), (500, -80)]),
        ("spontaneous", [(2, 30), (300, -80), (600, -80), (602, 30), (900, -80)]),
    ],
)
def test_statuses_of_drawn_beats(status, corners):
    t, biomarkers = np.arange(0, 1000, 0.25), np.empty((1, 7))
    v = np.interp(t, *zip(*({0: -80} | dict(corners)).items(), strict=True))
    flaws = np.array([measure_samples(t, v, np.gradient(v, t), -80.0, biomarkers[0])])
    assert cardiac.STATUS[judge(biomarkers, flaws, v, VERDICTS).status[0]] == status


@pytest.mark.parametrize("beats", [19, 20])
def test_a_cell_that_alternates_is_not_normal_on_either_beat(beats):
    cell = cardiac.load(atrial.FILE, ["cell.s_Kr"])
    fast, stimulus = cell.simulate([1], beats, period=300), cell.stimulus._replace(period=300.0)
    assert fast.status == cardiac.Status.IRREGULAR and np.isnan(fast.biomarkers).all()
    task = cell.equations, cell.solver, stimulus, np.ones((1, 1))
    alone = (solving.solve(*task, count, np.empty(0)) for count in (19, 20))
    short, long = sorted(judge(*beat, VERDICTS).biomarkers[0, 2] for beat in alone)
    assert long > 1.05 * short  # though each passes for normal
    assert cell.simulate([1], beats, period=500).status == cardiac.Status.NORMAL


def test_more_block_never_shortens_a_beat_that_has_run_into_the_next(reference):
    cell = cardiac.load(reference / "cardiac/ohara-2011.mmt", ["ikr.gKr"])
    beats = cell.simulate([[1], [0.5], [0.3], [0.05], [0.02]], 20, period=400)
    assert (np.diff(beats.biomarkers[:3, 2]) > 0).all()
    assert (beats.status[3:] == cardiac.Status.FAILED_TO_REPOLARISE).all()


def test_a_cell_that_diverges_has_failed_and_has_no_trace(write):
    cell = cardiac.load(write(TOY, ("amplitude * pace", "amplitude * pace * g_in / 3")), SCALE)
    beats = cell.simulate([[100, 0], [1, 1]], times=[100])
    assert [cardiac.STATUS[status] for status in beats.status] == ["numerically failed", "normal"]
    np.testing.assert_array_equal(np.isnan(beats.traces[:, 0]), [True, False])


def test_a_small_growing_mode_is_not_damped_by_long_steps(write):
    # x grows from far below any tolerance, and passes 1/2 at 400 ms.
    changes = (
        ("c.h = 1", "c.h = 1\nc.x = 1 / (1 + exp(40))"),
        ("half = 20", "half = 20\ndot(x) = 0.1 * x * (1 - x)"),
        ("amplitude * pace", "amplitude * pace + 0.1 * x"),
    )
    cell = cardiac.load(write(TOY, *changes), SCALE)
    assert cell.solver[1:] == checking.SETTINGS[0]
    before, after = cell.simulate([0, 1], 1, [350, 500]).traces[0]
    assert before < -79.5 and after > -76


def test_what_single_precision_cannot_hold_runs_in_double(write):
    path = write(
        TOY, ("c.h = 1", "c.h = 1e-50"), ("(1 - h) / 40", "(1e-50 - h) / 40"), ("open * h", "open * h * 1e50")
    )
    cell = cardiac.load(path, SCALE)
    assert not cell.solver.single
    np.testing.assert_allclose(cell.simulate([1, 1], 2, TIMES).traces[0], toy_by_scipy(1, 1), atol=0.2)


def test_a_rare_failure_in_single_precision_is_found(write):
    # Single precision overflows only for factors above 1.38, which no trial cell has.
    assert checking.candidates(1)[: checking.CELLS].max() < 1.38
    huge = "amplitude * pace + (if(g_in > 4.14, 1e30, 0) * (V + 1e12)) * 1e-20 * (1e-20 * open)^2"
    assert not cardiac.load(write(TOY, ("amplitude * pace", huge)), ["c.g_in"]).solver.single


def test_a_chaotic_model_is_refused(write):
    lorenz = "dot(x) = y - x\ndot(y) = 0.1 * (x * (28 - z) - y)\ndot(z) = 0.1 * (x * y - 8 / 3 * z)"
    changes = (
        ("c.h = 1", "c.h = 1\nc.x = 1\nc.y = 1\nc.z = 1"),
        ("half = 20", f"half = 20\n{lorenz}"),
        ("amplitude * pace", "amplitude * pace + 0.02 * x"),
    )
    with pytest.raises(InputError, match="cannot be integrated accurately"):
        cardiac.load(write(TOY, *changes))


@pytest.mark.parametrize(
    ("changes", "scale", "message"),
    [
        ([], ["c.gin"], r"unknown constant 'c\.gin'.*c\.g_in"),
        ([], ["g_out"], r"unknown constant 'g_out'.*c\.g_out"),
        ([], ["c.ramp"], r"not a constant.*beside it are c\.g_in, c\.g_out"),
        ([], ["Ramp"], r"unknown constant 'Ramp'.*beside it are c\.g_in, c\.g_out"),
        ([], ["hERG"], "The components are c"),
        ([], ["c.g_in", "c.g_in"], "twice"),
        ([("    in [mV]\n    label membrane_potential\n", ""), ("V", "U")], [], "no membrane potential"),
        ([("    in [mV]\n", ""), ("c.V = -80", "c.V = -0.08")], [], "has no unit and starts at -0.08"),
        ([("in [mV]", "in [mM]")], [], r"c\.V is in \[mM\]"),
        ([("[[protocol]]\n1 20 2 500 0", "")], [], "no stimulus"),
        ([("pace = 0 bind pace", "pace = 0")], [], "no stimulus"),
        ([("amplitude = 30", "amplitude = 0")], [], "no stimulus"),
        ([("500 0", "0 0")], [], "one periodic event"),
        ([(" in [ms]", ""), ("20 2 500", "0.02 0.002 0.5")], [], "time has no unit"),
        ([("half = 20", "half = 20 + t")], [], "depend on time"),
        ([*EMBEDDED, ("amplitude, 0)", "t, 0)")], [], "other than through a train of equal square pulses"),
        ([*EMBEDDED, ("% stim_period", "% (stim_period + t / 9)")], [], "train of equal square pulses"),
        ([*EMBEDDED, ("stim_duration = 2", "stim_duration = 0")], [], "no stimulus"),
        ([("c.h = 1", "c.h = -1"), ("open * h", "open * sqrt(h)")], [], "NaN or diverge"),
        ([("g_in = 3", "g_in = 3 +* 2")], [], "line 10"),
        ([(TOY, "<html></html>")], [], "CellML"),
        ([(TOY, "")], [], "cannot be read"),
    ],
)
def test_a_bad_file_or_name_is_refused_with_the_cause(write, changes, scale, message):
    with pytest.raises(InputError, match=message):
        cardiac.load(write(TOY, *changes), scale)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"factors": [1, 1, 1]}, r"shape \(cells, 2\)"),
        ({"factors": [[1, 1], [1, -1]]}, r"c\.g_out is -1 in row 1"),
        ({"period": 1}, "period must be in ms"),
        ({"times": [501]}, "between 0 and 500 ms"),
    ],
)
def test_bad_arguments_are_named(cell, arguments, message):
    with pytest.raises(InputError, match=message):
        cell.simulate(**{"factors": [1, 1]} | arguments)


def test_a_pickled_cell_runs_without_myokit(cell):
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).simulate([1, 1]).biomarkers[0, 2])"
    code += "; assert 'myokit' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(cell), capture_output=True, check=True
    )
    assert float(done.stdout) == cell.simulate([1, 1]).biomarkers[0, 2]
    assert len(pickle.dumps(cell)) < 5000


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors have one vector width")
def test_a_processor_without_wide_vectors_gives_the_same_beat(cell, monkeypatch):
    expected = cell.simulate([1, 1], 2, TIMES).traces
    oldest = machine.host()[0], "x86-64", ""
    monkeypatch.setattr(machine, "host", lambda: oldest)
    monkeypatch.setattr(solving, "_compiled", solving._compiled.__wrapped__)
    traces = cell.simulate([1, 1], 2, TIMES).traces
    np.testing.assert_allclose(traces, expected, atol=0.05)


def test_myokit_is_imported_without_a_usable_home(tmp_path):
    (tmp_path / "home").touch()
    code = "from hpc_abc.models.cardiac import loading; loading._import_myokit()"
    environment = os.environ | {"HOME": str(tmp_path / "home"), "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


def test_the_cache_does_work_once_and_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr("hpc_abc.models.cardiac.cache.cache_root", lambda: tmp_path)
    calls = []

    def ask(_=None):
        return cache.cached("key", lambda: calls.append(os.urandom(10**6)) or b"code")

    with ThreadPoolExecutor(4) as pool:
        assert (set(pool.map(ask, range(4))), len(calls)) == ({b"code"}, 1)
    path = tmp_path / "cells" / cache.checksum("key")
    path.write_bytes(path.read_bytes()[:-1])
    assert (ask(), len(calls)) == (b"code", 2)


def test_a_cell_is_a_simulator_for_infer(cell):
    simulator = cell.simulator(times=TIMES[5:60:3], beats=1)
    assert np.isnan(simulator([[1, 1], [-0.1, 1]])).any(axis=1).tolist() == [False, True]
    np.testing.assert_array_equal(cell.simulator()([1, 1]), cell.simulate([1, 1]).biomarkers[0])
    observed = simulator([0.8, 1.2]) + np.random.default_rng(0).normal(0, 1, 19)
    prior = {name: stats.uniform(0.5, 1) for name in cell.scale}
    posterior = hpc_abc.infer(
        simulator, prior, observed, noise=1.0, batched=True, particles=100, simulations=6000, quiet=True
    )
    assert (abs(posterior.samples.mean(axis=0) - [0.8, 1.2]) < 3 * posterior.samples.std(axis=0)).all()
    assert (posterior.samples.std(axis=0) < 0.1).all()  # the prior's is 0.29


SMOOTH = ["-({})", "exp(({}) / 9)", "sin({})", "cos({})", "atan({})", "tan(atan({}) / 2)", "({})^3"]
SMOOTH += ["asin(sin({}) / 2)", "acos(cos({}) / 2)", "sqrt(1 + ({})^2)", "log(2 + sin({}), 3)"]
SMOOTH += ["log10(2 + sin({}))", "(2 + cos({}))^-1.5", "(2 + cos({}))^0.7"]
PAIRS = ["({}) + ({})", "({}) - ({})", "({}) * ({})", "({}) / (2 + sin({}))", "(2 + sin({}))^cos({})"]
PAIRS += ["if(x >= 0.31 and not (y > 0.52), {}, {})", "piecewise(x <= -0.23 or y == 7, {}, y != 8, {}, 0)"]
STEPPED = [
    "abs(x - 0.013)",
    "floor(x + 0.013)",
    "ceil(y + 0.013)",
    "(x + 0.013) % 0.7",
    "(y + 0.013) // -0.3",
]
FORMULAS = st.recursive(
    st.sampled_from(["x", "y", "0", "1", "2.5", *STEPPED]),
    lambda inner: st.builds(str.format, st.sampled_from(SMOOTH + PAIRS), inner, inner),
    max_leaves=6,
)


@given(FORMULAS, st.integers(-8, 8), st.integers(-8, 8))
def test_formulas_and_their_slopes_match_myokit(formula, x, y):
    model = myokit.parse_model(
        f"[[model]]\nc.x = 0\nc.y = 0\n[c]\nt = 0 bind time\ndot(y) = 0\ndot(x) = {formula}"
    )
    point, nodes = np.array([x, y]) / 8, graph.Graph()
    inputs = [nodes.input("state", place) for place in range(2)]
    node = reading._Translator(nodes, dict(zip(model.states(), inputs, strict=True)))(model.get("c.x").rhs())
    (slopes,) = graph.jacobian([node], inputs)
    outputs = [node, *(slopes.get(place, nodes.number(0)) for place in range(2))]
    value, *gradient = graph.evaluate(outputs, dict(zip(inputs, point, strict=True)))

    def exact(at):
        return model.evaluate_derivatives(list(at))[0]

    assert value == pytest.approx(exact(point), rel=1e-9, abs=1e-9)
    differences = [(exact(point + step) - exact(point - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(gradient, differences, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("single", [True, False])
def test_every_operation_compiles(write, single):
    # The sum of these is 0. The last are a ratio of huge numbers, and two sigmoids far out on their tails.
    zero = "sin(h)^2 + cos(h)^2 - 1 + tan(atan(h)) - h + (1 + h)^(1 + h) - exp((1 + h) * log(1 + h))"
    zero += (
        " + floor(h / 2 + 1.25) - 1 + abs(h - 2) + h - 2 + if(h == 5 or h > 6, 1, 0) + sqrt(1 + h)^2 - 1 - h"
    )
    zero += " + exp(70 + h) / (1 + exp(60 + h)) / exp(10) - 1 + 1 / (1 + exp((V + 200) / 0.001))"
    zero += " + 1 / (1 + (1e5 + h)^9)"
    cell = cardiac.load(write(TOY, ("amplitude * pace", f"amplitude * pace + {zero}")), SCALE)
    assert cell.solver.single
    cell = replace(cell, solver=cell.solver._replace(single=single))
    np.testing.assert_allclose(cell.simulate([1, 1], 2, TIMES).traces[0], toy_by_scipy(1, 1), atol=0.2)


def test_the_atrial_file_loads_like_any_other():
    cell = cardiac.load(atrial.FILE, ["cell.s_Kr"])
    expected = atrial.biomarkers([1, 1, 1, 0.5] + [1] * 7)
    np.testing.assert_allclose(cell.simulate([0.5]).biomarkers, expected, rtol=0.003, atol=0.05)


def test_one_published_model_is_the_same_cell_in_both_formats(reference):
    mmt = cardiac.load(reference / "cardiac/tentusscher-2006.mmt", ["ikr.gKr"], {"cell.type": 0})
    name = "rapid_time_dependent_potassium_current.g_Kr"
    cellml = cardiac.load(reference / "cardiac/ten_tusscher_model_2006_endo.cellml", [name])
    ours, theirs = (cell.simulate([[1], [0]], 200).biomarkers[:, 2] for cell in (mmt, cellml))
    np.testing.assert_allclose(ours, theirs, rtol=0.01)  # their stimuli and first states differ
    assert ours[1] > 1.1 * ours[0]
