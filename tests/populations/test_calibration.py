import itertools
import re
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import processes
from support.commands import command
from support.populations import BOX, JOBS, OUTPUTS, toy, toy_data, toy_job

import hpc_abc
from hpc_abc.errors import InputError, SimulationError
from hpc_abc.parallel.pool import Pool
from hpc_abc.populations import figures
from hpc_abc.populations import page as population
from hpc_abc.populations import tables as population_tables
from hpc_abc.populations.inputs import read_inputs
from hpc_abc.populations.run import run_populations
from hpc_abc.populations.settings import read_population_file
from hpc_abc.populations.store import read_populations
from hpc_abc.report import html
from hpc_abc.running.job import SamplingJob

pytestmark = pytest.mark.filterwarnings("ignore:The table", "ignore:The population")


def populate(data=None, function=toy, **changes):
    options = {"particles": 100, "vectorised": True, "check": False} | changes
    return hpc_abc.populate(function, BOX, toy_data(0) if data is None else data, **options)


def test_the_population_beats_ranges_on_held_out_data_and_only_on_the_right_data():
    found = populate(held_out=toy_data(1), particles=1000)
    scores = found.table("methods").set_index("method")["rho_held_out"]
    assert found.rho < found.held_out_rho == scores["population"] < 0.5 * scores["ranges"]
    np.testing.assert_array_equal(found.outputs, toy(found.theta))
    np.testing.assert_allclose(found.theta[:, :2].mean(axis=0), [2, 1.5], atol=0.06)
    np.testing.assert_allclose(found.theta[:, :2].std(axis=0), 0.25, atol=0.05)
    assert populate(held_out=toy_data(1, a=1.2)).held_out_rho > scores["ranges"]


def test_the_check_calibration_never_sees_its_held_out_rows(monkeypatch):
    seen, start = {}, SamplingJob.start

    def spy(job, name):
        run = job.build_fn(name)
        seen[name] = run.sampler.energy.data, run.subset.data
        return start(job, name)

    monkeypatch.setattr(SamplingJob, "start", spy)
    checked = populate(check=True)
    unseen = checked.result.cohorts[0].held_out
    assert len(unseen) == 100 and np.isfinite(checked.held_out_rho)
    assert not np.isin(unseen, seen["half of data"]).any() and np.isin(unseen, seen["all of data"]).all()
    np.testing.assert_array_equal(checked.theta, populate().theta)


def test_every_form_of_the_data_and_of_the_function_gives_one_result(tmp_path):
    data, expected = toy_data(0), populate().theta
    data.to_csv(tmp_path / "data.csv", index=False)
    for table in (data.to_numpy(), data.to_dict("list"), data[OUTPUTS[::-1]][::-1], tmp_path / "data.csv"):
        np.testing.assert_array_equal(populate(table, outputs=OUTPUTS).theta, expected)
    np.testing.assert_array_equal(populate(vectorised=False).theta, expected)


def swapped(theta):
    total, ratio = toy(theta).T
    return {"ratio": ratio, "total": total}


@pytest.mark.parametrize(
    ("function", "vectorised"),
    [
        (swapped, False),
        (swapped, True),
        (lambda theta: pd.Series(swapped(theta)), False),
        (lambda theta: pd.DataFrame(swapped(theta)), True),
        (lambda theta: [swapped(row) for row in theta], True),
        (lambda theta: pd.DataFrame(toy(theta)), True),
    ],
)
def test_labelled_results_are_matched_by_name(function, vectorised):
    found = populate(function=function, vectorised=vectorised, simulations=3000)
    np.testing.assert_array_equal(found.outputs, toy(found.theta))


def test_labels_do_not_matter_where_the_outputs_have_no_names():
    found = populate(toy_data(0).to_numpy(), lambda theta: pd.DataFrame(toy(theta), columns=["p", "q"]))
    np.testing.assert_array_equal(found.outputs, toy(found.theta))


def test_data_may_have_only_some_outputs():
    found = populate(toy_data(0)[["ratio"]], outputs=OUTPUTS)
    np.testing.assert_array_equal(found.outputs, toy(found.theta)[:, 1:])


def test_rho_hat_leaves_a_biomarker_out_of_the_choice():
    data = toy_data(0)
    data["ratio"] += 2.7  # the model reaches this only with too high a total, so the two goals conflict
    options = {"rho_hat_without": ["ratio"], "particles": 400}
    full, partial = (populate(data, minimise=goal, **options) for goal in ("rho", "rho_hat"))
    scores = [found.table("methods").set_index("method").loc["population"] for found in (full, partial)]
    assert scores[1]["rho_hat"] < scores[0]["rho_hat"] and scores[0]["rho"] < scores[1]["rho"]


def test_data_in_a_far_corner_are_not_mistaken_for_unreachable():
    box, data = dict.fromkeys("abcdefgh", (0, 1)), np.random.default_rng(0).normal(7.5, 0.02, 50)
    found = hpc_abc.populate(lambda theta: theta.sum(axis=1), box, data, particles=100, vectorised=True)
    assert found.outputs.mean() == pytest.approx(7.5, abs=0.02)


@pytest.mark.parametrize(
    ("columns", "message"),
    [(["APA", "RMP", "V20"], "APA, RMP, V20 .* volts"), (["APD90"], "none of the values of APD90")],
)
def test_volts_and_seconds_are_refused_early_and_leave_nothing_behind(tmp_path, columns, message):
    data = pd.read_csv(JOBS / "data" / "synthetic_sr.csv").rename(columns=lambda name: name.split()[0])
    data[columns] /= 1000
    with pytest.raises(InputError, match=message):
        hpc_abc.populate("atrial", {}, data, out=tmp_path / "p.h5", atrial={"beats": 1})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"function": lambda x: toy(x) + np.random.default_rng().random()}, InputError, "deterministic"),
        ({"function": lambda x: toy(x) * np.nan}, SimulationError, "failed"),
        ({"function": lambda x: {"total": x, "rate": x}}, SimulationError, "rate, but the outputs are total"),
        ({"function": lambda x: swapped(x) | {"total": 1}}, SimulationError, "different shapes"),
        ({"function": swapped, "data": toy_data(0).to_numpy()}, SimulationError, "no names to match"),
        ({"function": lambda x: x}, SimulationError, "shape"),
        ({"function": lambda x: 1 / 0, "vectorised": False}, SimulationError, r"(?s)at a = .*ZeroDivision"),
        ({"data": toy_data(0).assign(total=1)}, InputError, "total is constant"),
        ({"data": toy_data(0).head(5)}, InputError, "too few rows"),
        ({"data": toy_data(0).shift(fill_value=np.inf)}, InputError, "total is not a number"),
        ({"outputs": ["total", "ratios"]}, InputError, "unknown column 'ratio'"),
        ({"held_out": toy_data(1)[["total"]]}, InputError, "differs in ratio"),
        ({"particle": 5}, InputError, "Did you mean 'particles'"),
        ({"block": {"c": 0.5}}, InputError, "block: unknown name 'c'"),
    ],
)
def test_failures_name_their_cause(changes, error, message):
    with pytest.raises(error, match=message):
        populate(**changes)


@pytest.mark.parametrize("slip", [400.0, -400.0])
def test_a_value_that_would_blur_the_others_is_named(slip):
    data = np.array(toy_data(0))
    data[7, 0] = slip
    with pytest.raises(InputError, match=f"is {slip:g} in a row of 'data'"):
        populate(data)


def test_a_wild_value_that_the_model_can_give_is_named_and_blurs_no_other():
    data = np.append(np.random.default_rng(0).normal(1, 0.02, 99), 9)
    with pytest.warns(UserWarning, match="outliers.*: y1 = 9 "):
        found = hpc_abc.populate(lambda theta: theta, {"a": (0, 10)}, data, particles=200, check=False)
    assert found.result.cohorts[0].data.max() == 9
    assert found.outputs[found.outputs < 8].std() == pytest.approx(0.02, rel=0.25)


@pytest.mark.parametrize("pattern", ["scattered", "never together"])
def test_recordings_that_lack_values_still_give_their_population(pattern):
    data, rng = toy_data(0, rows=400), np.random.default_rng(0)
    lacking = (
        rng.random(data.shape) < 0.3 if pattern == "scattered" else np.tile(np.eye(2, dtype=bool), (200, 1))
    )
    found = populate(data.mask(lacking), particles=500, check=True)
    np.testing.assert_allclose(found.outputs.mean(axis=0), data.mean(), rtol=0.03)
    np.testing.assert_allclose(found.outputs.std(axis=0), data.std(), rtol=0.15)
    assert np.isfinite(found.held_out_rho) and found.table("summary").notna().all(axis=None)


def test_a_short_budget_warns():
    with pytest.warns(UserWarning, match="stopped early"):
        populate(simulations=300)


def test_a_store_is_reused_but_never_replaced(tmp_path):
    first = populate(out=tmp_path / "p.h5")
    np.testing.assert_equal(populate(out=tmp_path / "p.h5").result.cohorts, first.result.cohorts)
    for changes in ({"seed": 1}, {"data": toy_data(1)}, {"function": lambda x: toy(x) + 0.1}):
        with pytest.raises(InputError, match="other results"):
            populate(out=tmp_path / "p.h5", **changes)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    job = read_population_file(toy_job(folder, ("$\\x$ <b>", "=a/b"), "vectorised = true"))
    run_populations(Pool(), read_inputs(job), folder / "p.h5")
    return folder / "p.h5"


def test_a_planted_fall_is_found_and_an_idle_parameter_is_not(store):
    shifts = population_tables.shifts(read_populations(store)).set_index(["method", "parameter"])
    assert shifts.loc["population", "significant"].to_dict() == {"a": True, "b": False, "idle": False}
    assert (shifts.loc["population", "p"] < 0.05).tolist() == [True, False, False]
    assert shifts.loc[("population", "a"), "shift"] == pytest.approx(-0.8, abs=0.1)


def test_a_block_simulates_each_member_again(store):
    populations = read_populations(store)
    for cohort in populations.cohorts:
        np.testing.assert_array_equal(cohort.blocked, toy(cohort.member_theta * [1, 0, 1]))
    correlations = population_tables.correlations(populations).set_index("parameter")
    np.testing.assert_allclose(correlations.loc["b", "change in total"], -1)


def test_xarray_opens_the_store(store):
    xarray = pytest.importorskip("xarray")
    expected = read_populations(store).cohorts[1].theta[:, 1]
    with xarray.open_dataset(store, group="cohort1", engine="h5netcdf") as cohort:
        np.testing.assert_array_equal(cohort["theta"].sel(parameter="b"), expected)


def test_the_page_keeps_names_as_text(store):
    text = html.render(population.page(store))
    assert "$\\x$ &lt;b&gt;" in text and "$\\x$ <b>" not in text
    assert "ρ, held out" in text and "synthetic" in text.lower()


def test_a_legend_tells_long_names_apart(store):
    populations = read_populations(store)
    names = [f"Wild type, {when} the heat shock treatment" for when in ("before", "after")]
    cohorts = tuple(one._replace(name=name) for one, name in zip(populations.cohorts, names, strict=True))
    (legend,) = figures.parameter_ranges(replace(populations, cohorts=cohorts)).legends
    assert len({text.get_text() for text in legend.get_texts()}) == 4


def test_a_population_shows_itself_in_the_users_names_and_units():
    population = populate(units={"total": "mg/L", "a": "1/h"})
    frame = population.to_dataframe()
    np.testing.assert_array_equal(toy(frame[list(BOX)].to_numpy()), frame[OUTPUTS])
    assert [axes.get_xlabel() for axes in population.plot().axes] == ["total (mg/L)", "ratio"]
    assert [axes.get_title() for axes in population.plot("parameters").axes] == ["a (1/h)", "b", "idle"]
    assert [axes.get_title() for axes in population.plot("drivers").axes] == OUTPUTS
    assert "mg/L" in repr(population) and "mg/L" in population._repr_html_()
    with pytest.raises(InputError, match="Did you mean 'total'"):
        populate(units={"totl": "mg/L"})


def test_the_terminal_names_the_drivers_within_its_width(store):
    printed = {name: command("populate", store, "--table", name).stdout for name in population_tables.TABLES}
    assert max(len(line) for text in printed.values() for line in text.splitlines()) <= 100
    assert "drivers are a and b for total" in printed["methods"]  # whose effects are equal
    assert re.search(r"a falls by 0\.\d+ \(95% interval: 0\.\d+ to \S+\), from about 2", printed["methods"])
    assert "idle" not in printed["drivers"]
    assert re.search(r"ratio +a \+0\.\d +b -0\.\d", printed["drivers"])


def test_the_atrial_cell_from_job_to_page(tmp_path):
    changes = {"particles": 48, "range_samples": 100, "atrial": {"beats": 1}, "data": None}
    job = read_population_file(JOBS / "known_truth.toml", block={"s_Kr": 0.5}, **changes)
    populations = run_populations(Pool(), read_inputs(job), tmp_path / "p.h5")
    (cohort,) = populations.cohorts
    assert cohort.synthetic and cohort.stop == "converged"
    np.testing.assert_allclose(cohort.traces[:, 0], cohort.member_outputs[:, 4], rtol=1e-6)  # at rest
    assert population_tables.block(populations).set_index("biomarker").loc["APD90", "change_median"] > 10
    assert "Beat 1 of every model" in html.render(population.page(tmp_path / "p.h5"))


THIRD_MODEL = """
import numpy as np
from hpc_abc.populations.built_in import BuiltIn

class Spring(BuiltIn):
    mass: float = 1.0
    title = property(lambda self: "A spring")
    units = property(lambda self: {"period": "s"})

    def function(self, parameters, source):
        return lambda theta: 2 * np.pi * np.sqrt(self.mass / theta)
"""
USE_IT = """
import hpc_abc, hpc_abc.registry, numpy as np
hpc_abc.registry.POPULATION_MODELS["spring"] = "spring:Spring"
periods = np.random.default_rng(0).normal(2 * np.pi, 0.1, 50)
print(hpc_abc.populate("spring", {"k": (1, 9)}, periods, particles=100, spring={"mass": 4}).theta.mean())
"""


def test_another_built_in_model_is_one_module_and_one_line(tmp_path):
    (tmp_path / "spring.py").write_text(THIRD_MODEL)
    (tmp_path / "use.py").write_text(USE_IT)
    printed = processes.output_of(
        [sys.executable, tmp_path / "use.py"], env={"PYTHONPATH": str(JOBS.parents[1])}
    )
    assert float(printed) == pytest.approx(4, abs=0.1)


def test_every_bundled_job_reads_and_says_that_it_is_synthetic():
    inputs = [read_inputs(read_population_file(path)) for path in JOBS.glob("*.toml")]
    tables = list(itertools.chain.from_iterable((*i.cohorts.values(), *i.held_out.values()) for i in inputs))
    assert len(inputs) == 6 and all(table.synthetic for table in tables)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data"),
        ("dat = 'x.csv'", "Did you mean 'data'"),
        ("data = 'x.csv'\n[held_out]\nSR = 'y.csv'", "unknown cohort 'SR'"),
        ("[box]\ns_na = [0, 1]", "Did you mean 's_Na'"),
        ("[box]\ns_Na = [1, 1]", "box.s_Na.*low below high"),
        ("[box]\ns_tauh = [0, 1]", "s_tauh above 0"),
        ("data = ''", "should name a file"),
        ("vectorised = true", "for your own model"),
        ("model = 'm:f'\n[atrial]\nbeats = 2", 'needs model = "atrial"'),
        ("model = 'm:f'", "needs `box` and `outputs`"),
        ("model = 'cell.mmt'", "unknown model 'cell.mmt'. Use atrial, cardiac"),
        ("model = 'cardiac'", "needs a Myokit or CellML model"),
        ("particles = 1000000", "particles"),
        ("[atrial]\nbeats = 0", "atrial.beats"),
    ],
)
def test_bad_job_files_name_the_key(tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_population_file(tmp_path / "job.toml")
