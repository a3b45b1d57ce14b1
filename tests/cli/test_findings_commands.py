import io
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len
from scipy import stats
from support.cohorts import made_up_result, normal_cases
from support.studies import made_up_study
from typer.testing import CliRunner

import hpc_abc
from hpc_abc.cli import app
from hpc_abc.errors import InputError
from hpc_abc.files.stores.result import write_result
from hpc_abc.problem.result import Fit


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("findings") / "study.h5"
    write_result(path, made_up_study({"healthy": 5, "=ill": 5}))
    return path


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def table(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments, "--format", "csv").stdout))


def test_a_table_of_our_maps_tests_like_its_store(store, tmp_path):
    (tmp_path / "maps.csv").write_text(run("map", store, "--format", "csv").stdout)
    whole, maps = table("test", store), table("test", tmp_path / "maps.csv")
    assert list(whole.columns[:5]) == ["parameter", "comparison", "H", "p", "p_adjusted"]
    assert set(whole["comparison"]) == {"'=ill vs healthy"}  # escaped for spreadsheets
    shared = [*whole.columns[:6], "uninformed"]
    pd.testing.assert_frame_equal(whole[shared], maps[shared])
    assert "p_posterior" not in maps


@pytest.mark.parametrize("command", ["map", "test", "check", "diagnose"])
def test_results_are_json_and_notes_stay_apart(store, command):
    result = run(command, store, "--format", "json")
    assert len(json.loads(result.stdout)) == {"map": 10, "test": 7, "check": 10, "diagnose": 3}[command]
    assert "synthetic" in result.stderr
    assert result.stderr.count("not a medical device") == (command == "diagnose")


@pytest.mark.parametrize("command", ["map", "test", "check", "diagnose"])
def test_the_default_leads_with_the_answer_and_fits_a_terminal(store, command):
    answer, _, tables = run(command, store).stdout.partition("\n\n")
    opening = {
        "map": "These results are from synthetic data.\nThe data inform",
        "check": "The model fits",
        "diagnose": "=ill vs healthy: the test",
    }
    assert answer.startswith(
        opening.get(command, "No difference is shown in =ill vs healthy")
    ) and answer.endswith(".")
    assert max(map(len, f"{answer}\n{tables}".splitlines())) <= 100


def test_long_and_odd_names_fit_and_stay_text_and_an_estimate_keeps_its_remark_beside_it(tmp_path):
    groups = ["healthy", "血小板" * 30, "stage_" * 30, "rare\x1b[31m"]
    cases = normal_cases([3] * 11, groups)
    cases = [replace(case, name=f"University Hospital, cohort B, patient {case.name}") for case in cases]
    write_result(path := tmp_path / "s.h5", made_up_result(cases))
    printed = {name: run(name, path) for name in ("map", "check", "test", "diagnose", "score")}
    for done in printed.values():
        assert max(map(cell_len, done.stdout.splitlines())) <= 100 and "\x1b" not in done.output
    block = r"^dataset University.* c0, group healthy\nparameter .*\na +\S+ +\S+ +\S+ to \S+ +uninformed$"
    assert re.search(block, printed["map"].stdout, re.M)


def test_a_users_name_that_is_also_one_of_our_headings_loses_no_row_or_column(tmp_path):
    cases = [replace(case, conditions={"p": np.array([1.0, 2, 3])}) for case in normal_cases([3] * 10)]
    prior = dict.fromkeys(["error", "error_q50", "group"], stats.norm())
    write_result(path := tmp_path / "s.h5", made_up_result(cases, prior))
    assert len(table("check", path)["spread_error"].dropna()) == 10
    first = json.loads(run("map", path, "--format", "json").stdout)[0]
    assert first["group"] == "a" and {"group_", "error_q50", "error_q50_"} <= set(first)
    shared = json.loads(run("check", path, "--show", "systematic", "--format", "json").stdout)
    assert [row["p"] for row in shared] == [1, 2, 3] and "p_" in shared[0]

    cases = [replace(case, conditions={"output": case.conditions["p"]}) for case in cases]
    write_result(
        path := tmp_path / "t.h5", made_up_result(cases, dict.fromkeys(["a", "uninformed"], stats.norm()))
    )
    assert table("map", path)["uninformed"].dtype == float
    assert list(table("check", path, "--show", "residuals")["output_"][:3]) == [1, 2, 3]
    bands = table("score", path, "--bands", "--out", tmp_path / "bands.html")
    assert list(bands["output_"][:3]) == [1, 2, 3] and bands["output"].nunique() == 1
    assert run("report", path, "--out", tmp_path / "page.html").exit_code == 0


def test_score_says_which_store_predicts_best(tmp_path):
    near = made_up_result(normal_cases([3] * 4))
    far = near.with_([replace(one, predictive=one.predictive + 10) for one in list(near.values())[:3]])
    for name, result in (("near", near), ("far", far)):
        write_result(tmp_path / f"{name}.h5", result)
    said = " ".join(run("score", tmp_path / "far.h5", tmp_path / "near.h5").stdout.split())
    assert re.search(r"of 3 data sets in every store: the lowest is \S*far.h5 in 0 and \S*near.h5 in 3", said)
    assert "lowest" not in run("score", tmp_path / "far.h5").stdout


def test_each_map_has_the_interval_of_its_draws(store):
    name, posterior = next(iter(hpc_abc.load(store).items()))
    expected = np.quantile(posterior["vNAP"], [0.05, 0.5, 0.95])
    np.testing.assert_allclose(table("map", store).filter(like="vNAP_q").iloc[0], expected)
    row = re.search(rf"^{name} .* vNAP +\S+ +(\S+) +(\S+) to (\S+) +m/s$", run("map", store).stdout, re.M)
    np.testing.assert_allclose(np.array(row.group(2, 1, 3), float), expected, rtol=0.005)


def test_a_case_that_the_model_misses_is_marked_in_its_own_rows(tmp_path):
    study = made_up_study({"": 3})
    write_result(
        path := tmp_path / "s.h5", study.with_([study["D0"], replace(study["D2"], fit=Fit(0, True))])
    )
    rows = [line for line in run("map", path).stdout.splitlines() if line.endswith("misfit")]
    assert [row.split()[0] for row in rows] == ["D2"] * 7
    answer, _, rows = run("check", path).stdout.partition("\n\n")
    assert answer.startswith("The fit is in doubt for 1 of the 2") and rows.splitlines()[1].startswith("D2")


def test_check_prints_each_part(store):
    titles = [part.split()[0] for part in run("check", store, "--format", "wide").stdout.split("\n\n")]
    assert titles == ["Fit", "Information", "Convergence", "Systematic"]
    assert np.isfinite(table("check", store, "--show", "residuals")["scaled"]).sum() == 10 * 11


def test_one_donor_has_a_map_and_a_check_but_no_test(tmp_path):
    write_result(tmp_path / "one.h5", made_up_study({"": 1}))
    assert len(table("map", tmp_path / "one.h5")) == len(table("check", tmp_path / "one.h5")) == 1
    with pytest.raises(InputError, match="needs two groups"):
        run("test", tmp_path / "one.h5")


@pytest.mark.parametrize("command", ["map", "test", "check", "diagnose"])
@pytest.mark.parametrize("name", ["missing.h5", "missing.csv", "."])
def test_a_wrong_path_is_bad_input(tmp_path, command, name):
    with pytest.raises(InputError):
        run(command, tmp_path / name)


def test_reading_a_store_loads_nothing_heavy(tmp_path):
    """But for the cohort model, which this store cannot have."""
    write_result(store := tmp_path / "study.h5", made_up_study({"healthy": 5, "ill": 5}, protocol="paper"))
    script = (
        "import sys; from hpc_abc.cli import app\n"
        "for name in ('map', 'check', 'diagnose'): app([name, sys.argv[1]], standalone_mode=False)\n"
        "assert not {'scipy.stats', 'scipy.optimize', 'scipy.interpolate', 'scipy.linalg'} & {*sys.modules}\n"
        "app(['test', sys.argv[1]], standalone_mode=False)\n"
        "print({'numba', 'jax', 'mpi4py', 'matplotlib', 'sklearn'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script, store], capture_output=True, text=True, check=True)
    assert result.stdout.endswith("set()\n")


def test_measurements_do_not_pass_for_samples_of_unknown_parameters(tmp_path):
    rng = np.random.default_rng(0)
    long = pd.DataFrame({"subject": np.repeat([*"abcd"], 25), "group": np.repeat([*"xy"], 50)})
    long.assign(slope=rng.normal(size=100)).to_csv(tmp_path / "samples.csv", index=False)
    maps = table("map", tmp_path / "samples.csv")
    assert list(maps) == ["subject", "group", "slope", "slope_q05", "slope_q50", "slope_q95"]
    maps.to_csv(tmp_path / "maps.csv", index=False)
    assert list(table("test", tmp_path / "maps.csv")["parameter"]) == ["slope"]
    long.assign(time=[*range(25)] * 4, conc=rng.random(100)).to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(InputError, match="'time' rises from row to row"):
        run("test", tmp_path / "data.csv")
