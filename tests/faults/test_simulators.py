"""Users' simulators under time limits, with gaps in their data, and with randomness of their own."""

# ruff: noqa: NPY002
import importlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import processes
from typer.testing import CliRunner

import hpc_abc
from hpc_abc.cli import app
from hpc_abc.errors import InputError, SimulationError

pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")
PRIOR = {"mu": stats.norm(0, 5)}


def infer(simulator, observed=2.0, **options):
    options = {"particles": 50, "simulations": 400, "quiet": True} | options
    return hpc_abc.infer(simulator, PRIOR, observed, **options)


def plain(theta, rng):
    return theta + 0.5 * rng.standard_normal()


# Each defines a simulator whose result is that of `plain`.
THREADED = {
    "prange": """
import numba
@numba.njit(parallel=True)
def fill(out, value):
    for i in numba.prange(len(out)):
        out[i] = value
def simulator(theta, rng):
    fill(out := np.zeros(8), theta[0])
    return out[-1] + 0.5 * rng.standard_normal()
""",
    "threads": """
def simulator(theta, rng):
    import threads
    return threads.POOL.submit(float, theta[0]).result() + 0.5 * rng.standard_normal()
""",
    "multiprocessing": """
import multiprocessing
def same(x):
    return x
def simulator(theta, rng):
    if rng.spawn(1)[0].random() < 0.03:
        with multiprocessing.Pool(1) as pool:
            theta = pool.map(same, [theta])[0]
    return theta + 0.5 * rng.standard_normal()
""",
    "jax": """
import jax
one = jax.jit(lambda x: (x @ x).max() / 200)
def simulator(theta, rng):
    return theta * float(one(np.ones((200, 200)))) + 0.5 * rng.standard_normal()
""",
}
SCRIPT = """
import json, hpc_abc, numpy as np
from scipy import stats
{}
for seed in range(100):
    simulator(np.ones(1), np.random.default_rng(seed))
options = dict(particles=50, simulations=400, quiet=True, time_limit=5)
posterior = hpc_abc.infer(simulator, dict(mu=stats.norm(0, 5)), 2.0, **options)
print(json.dumps([posterior["mu"].tolist(), posterior.failures.total]))
"""


@pytest.mark.parametrize("kind", THREADED)
def test_a_time_limit_keeps_the_posterior_of_a_simulator_that_has_run_before(kind, tmp_path):
    if kind == "jax":
        pytest.importorskip("jax")
    (tmp_path / "threads.py").write_text("import concurrent.futures as f\nPOOL = f.ThreadPoolExecutor(1)")
    (script := tmp_path / "script.py").write_text(SCRIPT.format(THREADED[kind]))
    ours = {"PYTHONPATH": str(Path(hpc_abc.__file__).parents[1])}
    draws, failures = json.loads(processes.output_of([sys.executable, script], env=ours, timeout=60))
    assert failures == 0
    assert draws == pytest.approx(infer(plain)["mu"], abs=1e-4)


def test_setting_up_and_compiling_do_not_count_against_a_time_limit(tmp_path):
    kernel, state = numba.njit(lambda x: np.sort(x) + 0), {}
    # As when a large library loads, no other thread can run.
    (tmp_path / "large.py").write_text(
        "import ctypes, time\ntime.sleep(0.1)\nctypes.PyDLL(None).usleep(600_000)"
    )

    def simulator(theta, rng):
        if not state:
            state["ready"] = time.sleep(1)
        elif theta[0] > 8:  # compiles late in the run
            theta = kernel(theta)
        elif theta[0] < -8:
            sys.path.append(str(tmp_path))
            importlib.import_module("large")
        return plain(theta, rng)

    assert infer(simulator, time_limit=0.4).failures.total == 0


def test_a_time_limit_sees_what_the_script_set_in_its_module(tmp_path, monkeypatch):
    (tmp_path / "shifted.py").write_text("SHIFT = 0\ndef f(t, rng): return rng.normal(t + SHIFT, 0.5)")
    monkeypatch.syspath_prepend(tmp_path)
    module = __import__("shifted")
    for module.SHIFT in (3, -3):
        assert infer(module.f, time_limit=30)["mu"].mean() == pytest.approx(2 - module.SHIFT, abs=0.4)


def test_a_timed_simulator_is_no_part_of_the_mpi_job(monkeypatch):
    def simulator(theta, rng):
        assert "PMI_FD" not in os.environ
        return plain(theta, rng)

    monkeypatch.setenv("PMI_FD", "999")
    assert infer(simulator, time_limit=30).failures.total == 0


def test_validation_leaves_no_timed_process_behind(tmp_path):
    def simulator(theta, rng):
        (tmp_path / str(os.getpid())).touch()
        return plain(theta, rng)

    options = {"particles": 10, "simulations": 30, "noise": 1, "time_limit": 30, "quiet": True}
    hpc_abc.validate(simulator, PRIOR, 2.0, datasets=20, **options)
    (child,) = tmp_path.iterdir()
    assert not processes.is_alive(int(child.name))


STUCK = """
import ctypes, os, pathlib, sys, hpc_abc, scipy.stats
def simulator(theta, rng):
    pathlib.Path(sys.argv[1], str(os.getpid())).touch()
    ctypes.PyDLL(None).sleep(60)  # holds the GIL, as compiled code does
hpc_abc.infer(simulator, dict(mu=scipy.stats.norm()), 0, time_limit=100)
"""


def test_a_timed_process_does_not_outlive_a_killed_run(tmp_path):
    with subprocess.Popen([sys.executable, "-c", STUCK, tmp_path]) as run:
        started = processes.wait_for(lambda: any(tmp_path.iterdir()), 60)
        run.send_signal(signal.SIGKILL)
    assert started
    assert processes.wait_for(lambda: not processes.is_alive(int(next(tmp_path.iterdir()).name)), 10)


def hundred(theta, rng):
    return rng.normal(theta[..., :1], 1, (*theta.shape[:-1], 100))


def present(count):
    return np.where(np.arange(100) < count, 2.0, np.nan)


def spread(posterior, count):
    """Over the exact one."""
    return posterior["mu"].std() * np.sqrt(count + 1 / 25)


WIDER = {"particles": 300, "simulations": 8_000}


@pytest.mark.parametrize(
    "options",
    [
        {"summary": np.nanmean},
        {"summary": np.nanmean, "batched": True},
        {"distance": lambda x, y: abs(np.nanmean(x) - np.nanmean(y))},
    ],
)
def test_each_data_set_gives_its_gaps_to_its_simulations(options):
    found = infer(hundred, {"few": present(10), "all": present(100), "one": present(1)}, **WIDER | options)
    assert list(map(spread, found.values(), [10, 100, 1])) == pytest.approx([1, 1, 1], abs=0.17)


@pytest.mark.parametrize(
    ("form", "summary"),
    [
        (np.ma.masked_invalid, np.mean),
        (pd.Series, np.mean),
        (lambda x: pd.DataFrame({"t": 0.0, "y": x}), lambda table: table["y"].mean()),
        (lambda x: (x, [1, 2]), lambda parts: np.nanmean(parts[0])),
        (lambda x: {"y": x}, lambda parts: np.nanmean(parts["y"])),
    ],
)
def test_gaps_are_found_in_any_form_of_data(form, summary):
    def simulator(theta, rng):
        return form(hundred(theta, rng))

    found = infer(simulator, {"x": form(present(4))}, summary=summary, particles=100, simulations=1_000)
    assert spread(found["x"], 4) == pytest.approx(1, abs=0.3)


def test_gaps_that_cannot_be_given_are_explained():
    with pytest.raises(SimulationError, match="take the missing values out"):
        infer(lambda theta, rng: hundred(theta, rng)[:50], present(10), summary=np.nanmean)
    with pytest.raises(InputError, match="nanmean"):
        infer(hundred, present(10), distance=lambda x, y: abs(x.mean() - np.nanmean(y)))


def drawing_from(own):
    return lambda theta, rng: theta + 0.5 * own.normal()


@pytest.mark.parametrize("options", [{"workers": 2}, {"workers": 2, "noise": 1}, {"time_limit": 30}])
def test_a_generator_that_each_process_would_copy_is_refused(options):
    with pytest.raises(InputError, match=r"would repeat.*argument `rng`"):
        infer(drawing_from(np.random.default_rng(1)), **options)


@pytest.mark.parametrize(("seed", "status"), [("1", 2), ("", 0)])
def test_a_modules_generator_needs_another_seed_on_each_worker(seed, status, tmp_path):
    model = f"import numpy as np\nG = np.random.default_rng({seed})\ndef f(t, rng): return G.normal(t)"
    (tmp_path / "model.py").write_text(model)
    (job := tmp_path / "job.toml").write_text(
        'simulator = "model:f"\nobserved = 2\nparticles = 50\nsimulations = 400\nprior.mu = {low=0, high=6}'
    )
    command = [sys.executable, "-m", "hpc_abc", "run", job, "--workers", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == status and ("repeat" in done.stderr) == bool(status), done.stderr


def seeds_numpy(theta, rng):
    np.random.seed(0)
    return np.random.normal(theta)


@pytest.mark.parametrize(
    "simulator",
    [
        seeds_numpy,
        lambda theta, rng: np.random.default_rng(0).poisson(np.exp(theta / 3), 5)[0] + theta,
        lambda theta, rng: stats.norm.rvs(theta, random_state=0),
    ],
)
def test_a_simulator_that_seeds_itself_is_refused_in_its_first_calls(simulator):
    calls = []
    with pytest.raises(InputError, match=r"seeds itself.*argument `rng`"):
        infer(lambda theta, rng: calls.append(1) or simulator(theta, rng))
    assert len(calls) <= 10


def test_a_simulator_with_no_randomness_is_named_as_the_cause():
    calls = []
    posterior = infer(lambda theta, rng: calls.append(1) or theta)
    assert "no randomness" in posterior.warnings[0] and "budget" not in str(posterior.warnings)
    assert len(calls) == posterior.simulations <= 400
    assert "no randomness" not in str(infer(lambda theta, rng: theta, noise=0.5).warnings)


def reseeds_from_rng(theta, rng, own=np.random.RandomState(0)):  # noqa: B008
    own.seed(rng.integers(2**32))
    return own.normal(theta, 0.5)


@pytest.mark.parametrize(
    ("simulator", "workers"),
    [
        (drawing_from(np.random.default_rng(1)), 1),
        (lambda theta, rng: np.random.default_rng().normal(theta, 0.5), 1),
        (lambda theta, rng: np.random.default_rng(rng.integers(2**32)).normal(theta, 0.5), 1),
        (lambda theta, rng: plain(theta, rng) + 0 * np.random.default_rng(0).random(), 1),
        (lambda theta, rng: reseeds_from_rng(theta, rng), 2),
    ],
)
def test_other_sound_sources_of_randomness_still_run(simulator, workers):
    posterior = infer(simulator, workers=workers, particles=200, simulations=3_000)
    assert posterior["mu"].std() == pytest.approx(0.5, abs=0.2) and "randomness" not in str(
        posterior.warnings
    )


def test_global_generators_give_one_result_anywhere_and_are_left_as_they_were():
    frozen, normal, compiled = stats.norm(), np.random.normal, numba.njit(lambda: np.random.normal())
    gauss = random.gauss

    def simulator(theta, rng):
        return theta + (frozen.rvs() + normal() + gauss() + compiled()) / 4

    def next_numbers(work):
        np.random.seed(5), random.seed(5), np.random.normal(), random.gauss()
        return work(), (np.random.normal(), random.gauss())

    first, after = next_numbers(lambda: infer(simulator, particles=200, simulations=2_000))
    assert after == next_numbers(lambda: None)[1]
    assert first["mu"].std() == pytest.approx(0.5, rel=0.15)
    for options in ({"workers": 2}, {"time_limit": 30}):
        assert np.array_equal(
            infer(simulator, particles=200, simulations=2_000, **options).samples, first.samples
        )


def test_a_failure_that_np_random_caused_can_be_replayed():
    def simulator(theta, rng):
        return np.nan if np.random.random() < 0.1 else plain(theta, rng)

    theta, keys, *_ = infer(simulator).failures
    assert len(keys) > 20
    assert all(np.isnan(simulator(x, hpc_abc.stream(key))) for x, key in zip(theta, keys, strict=True))


def test_the_page_shows_priors_as_their_ranges(tmp_path):
    prior = {"a": stats.uniform(1, 5), "b": stats.beta(2, 3, loc=10, scale=5), "n": stats.randint(0, 10)}
    options = {
        "particles": 50,
        "simulations": 200,
        "method": "smc-abc",
        "quiet": True,
        "out": tmp_path / "x.h5",
    }
    hpc_abc.infer(lambda theta, rng: rng.normal(theta), prior, [2, 12, 3], **options)
    CliRunner().invoke(app, ["report", str(tmp_path / "x.h5"), "--out", str(tmp_path / "x.html")])
    page = (tmp_path / "x.html").read_text(encoding="utf-8")
    assert "uniform from 1 to 6" in page and "from 10 to 15" in page and "from 0 to 9" in page
    assert "uniform(1, 5)" not in page


@pytest.mark.parametrize(("batched", "hint"), [(True, "With `batched`"), (False, "Without `batched`")])
def test_a_slip_in_batched_is_named(batched, hint):
    def simulate(theta, rng):
        return rng.normal(size=3) if batched else rng.normal(theta[:, 0])

    with pytest.raises(SimulationError, match=hint):
        hpc_abc.infer(simulate, {"a": stats.norm()}, [0.0, 1, 2], batched=batched)
