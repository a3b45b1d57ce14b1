import os
import pickle
import subprocess
import sys
import time
import types

import cloudpickle
import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import processes

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.problem.batch import Batch, simulation_keys
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.users.importing import load_function
from hpc_abc.running.users.simulator import Simulator, watched
from hpc_abc.running.users.streams import Streams, stream

THETA, KEYS = np.arange(12.0).reshape(6, 2), simulation_keys(6, "test")


def in_blocks(simulator, batch, size):
    return Blocks(size).unwrap(simulator(*Blocks(size).wrap(batch)[:2]), batch)


def simulate(function, shape=(2,), **options):
    simulator = Simulator(function, ("a", "b"), shape, **options)
    with watched():
        return simulator(THETA, KEYS)


def test_a_row_depends_on_its_key_alone():
    def greedy(theta, rng):  # leaves half a word in the generator, and spawns
        return [rng.random(int(theta[0]) + 1, np.float32)[-1], rng.spawn(1)[0].random()]

    expected = [greedy(theta, stream(key)) for theta, key in zip(THETA, KEYS, strict=True)]
    assert np.array_equal(simulate(greedy), expected)
    assert len(np.unique(expected)) == 12


def test_streams_are_uniform_and_unrelated():
    streams = Streams()
    first = np.array([streams.of(key).random(2) for key in simulation_keys(5_000, "many").tolist()])
    assert stats.kstest(first[:, 0], "uniform").pvalue > 0.01
    assert abs(np.corrcoef(first.T)[0, 1]) < 0.05
    assert stats.kstest(first[:, 0] ** 1.2, "uniform").pvalue < 0.01


def test_a_simulator_may_reuse_its_buffer_and_spoil_theta():
    buffer = np.empty(2)

    def thrifty(theta, rng):
        buffer[:], theta[:] = theta, -1
        return buffer

    assert np.array_equal(simulate(thrifty), np.arange(12.0).reshape(6, 2))


@pytest.mark.parametrize("result", [[1, 2], (1.0, 2.0), np.array([[1], [2]]), np.array([1, 2], np.int8)])
def test_results_come_in_many_forms(result):
    assert simulate(lambda theta, rng: result).tolist() == [[1, 2]] * 6


@pytest.mark.parametrize("result", [np.nan, np.ma.array([1, 2], mask=[1, 1])])
def test_a_bare_nan_or_a_masked_value_is_a_failure(result):
    assert np.isnan(simulate(lambda theta, rng: result)).all()


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (1.0, r"shape \(\), but the data need \(2,\)"),
        ([1, 2, 3], r"\(3,\)"),
        (None, "None"),
        ([1j, 2], "real"),
    ],
)
def test_a_wrong_result_is_named(result, message):
    with pytest.raises(SimulationError, match=f"a = 0.0, b = 1.0, with key {KEYS[0]}.*{message}"):
        simulate(lambda theta, rng: result)


@pytest.mark.parametrize("time_limit", [None, 30])
def test_an_exception_shows_the_users_frames_only(time_limit):
    def fragile(theta, rng):
        return [1 / int(theta[0] - 4), 0]

    with pytest.raises(
        SimulationError, match=r"(?s)a = 4\.0, b = 5\.0.*in fragile.*ZeroDivisionError"
    ) as caught:
        simulate(fragile, time_limit=time_limit)
    assert "hpc_abc/running" not in str(caught.value)


def test_a_summary_cannot_hide_a_failure():
    outputs = simulate(lambda theta, rng: np.where(theta == 4, np.nan, theta), (1,), reduce=np.nanmax)
    assert np.isnan(outputs[:, 0]).tolist() == [False, False, True, False, False, False]


def test_the_time_limit_ends_compiled_code():
    @numba.njit
    def endless(theta, rng):
        while theta[0] == 4:
            theta[1] = rng.random()
        return theta

    outputs = simulate(endless, time_limit=1)
    assert np.isnan(outputs[2]).all()
    assert np.array_equal(np.delete(outputs, 2, 0), np.delete(THETA, 2, 0))


def test_the_time_limit_ends_a_program_that_the_simulator_started(tmp_path):
    def external(theta, rng):
        if theta[0] == 4:
            child = subprocess.Popen(["sleep", "3600"])
            (tmp_path / "pid").write_text(str(child.pid))
            child.wait()
        return [os.getpid(), 0]

    helpers = simulate(external, time_limit=1)[:, 0]
    left = [int((tmp_path / "pid").read_text()), int(helpers[0]), int(helpers[-1])]
    assert processes.wait_for(lambda: not any(map(processes.is_alive, left)), 10)


def test_a_crash_under_a_time_limit_is_an_error():
    began = time.monotonic()
    with pytest.raises(SimulationError, match="died, with status 3"):
        simulate(lambda theta, rng: os._exit(3), time_limit=100)
    assert time.monotonic() - began < 50


def test_a_used_simulator_can_still_be_sent():
    simulator = Simulator(np.minimum, ("a", "b"), (2,))
    assert simulator._streams
    assert pickle.loads(pickle.dumps(simulator)) == simulator


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 40), st.integers(1, 50))
def test_blocks_keep_their_rows_and_hide_their_padding(rows, size):
    theta, seen = np.arange(2.0 * rows).reshape(rows, 2), []
    simulator = Simulator(lambda block, rng: seen.append(len(block)) or block, ("a", "b"), (2,))
    outputs = in_blocks(simulator, Batch(theta, simulation_keys(rows)), size)
    assert np.array_equal(outputs, theta)
    assert sum(seen) == rows and max(seen) <= size


def test_functions_are_loaded_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "a_sound_model.py").write_text("def run(): return 7\nSIZE = 3\n")
    (tmp_path / "a_broken_model.py").write_text("import a_missing_library\n")
    assert load_function("a_sound_model:run", tmp_path)() == 7
    for reference, message in [
        ("a_sound_model", "module:function"),
        ("a_sound_model:SIZE", "no function 'SIZE'"),
        ("random:run", r"loaded from .*random.py"),
        ("an_absent_model:run", "no module 'an_absent_model'"),
        ("a_broken_model:run", r"(?s)a_broken_model.py.*a_missing_library"),
    ]:
        with pytest.raises(InputError, match=message):
            load_function(reference, tmp_path)


def dosed(theta, rng, times, dose):
    times *= dose
    return times + theta[0]


@pytest.mark.parametrize("time_limit", [None, 30])
@pytest.mark.parametrize("compiled", [False, True])
def test_each_case_has_its_own_conditions_and_shape(compiled, time_limit):
    function = numba.njit(dosed) if compiled else types.FunctionType(dosed.__code__, {})
    with watched():
        for size in (1, 3, 2):
            conditions = {"times": np.arange(1.0, size + 1), "dose": 10.0 * size}
            case = Simulator(function, ("a", "b"), (size,), time_limit=time_limit, conditions=conditions)
            assert np.array_equal(case(THETA, KEYS), THETA[:, :1] + 10 * size * np.arange(1, size + 1))
            assert conditions["times"][0] == 1


def test_a_batched_simulator_gets_its_conditions():
    case = Simulator(
        lambda block, rng, doses: block * doses.pop(), ("a", "b"), (2,), conditions={"doses": [3]}
    )
    assert np.array_equal(in_blocks(case, Batch(THETA, KEYS), 4), 3 * THETA)


def test_many_cases_share_one_copy_of_the_code_and_one_timed_process():
    table = np.arange(100_000.0)

    def function(theta, rng, place):
        return table[place], os.getpid()

    with watched():
        cases = [
            Simulator(function, "ab", (2,), time_limit=30, conditions={"place": i}) for i in range(1_000)
        ]
        sent = cloudpickle.dumps(cases)
        assert len(sent) < 1.5 * table.nbytes
        outputs = np.vstack([case(THETA[:1], KEYS[:1]) for case in pickle.loads(sent)])
    assert outputs[:, 0].tolist() == list(range(1_000)) and len(set(outputs[:, 1])) == 1
