"""A store claims no more than its run showed, says what computed it, and names nobody."""

import json
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support.commands import command
from support.small_study import contents, write_job

import hpc_abc
from hpc_abc.errors import InputError, SimulationError
from hpc_abc.models import platelet

pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job(more="", **options):
    path = write_job(Path(), particles=40, **options)
    path.write_text(f"{path.read_text()}{more}\n")
    return path


@pytest.mark.parametrize(("sweeps", "converged"), [(1, False), (25, True)])
def test_the_bare_prior_is_not_converged(sweeps, converged):
    said = command(
        "run", job(f'sampler.preset = "classic"\nsampler.simulations = {40 * sweeps}', donors=1)
    ).stderr
    assert contents("study.h5")["runs/stop"][0] == (b"budget" if converged else b"unfinished")
    assert ("too small to converge" not in said) == converged


@pytest.mark.parametrize("method", ["sabc", "sabc-multiple"])
def test_nor_is_that_of_a_users_simulator(method):
    with pytest.warns(hpc_abc.InferenceWarning, match="too small to converge"):
        posterior = hpc_abc.infer(
            lambda theta, rng: rng.normal(theta), {"a": stats.norm()}, [1], 50, 80, method=method
        )
    assert not posterior.record.converged


@pytest.mark.parametrize(("move", "budget"), [("screened", 120), ("emulated", 40)])
def test_a_run_that_ends_before_temperature_1_gives_no_evidence(move, budget):
    short = job(f'sampler.move = "{move}"\nsampler.simulations = {budget}', donors=1)
    command("run", short, "--out", "short.h5")
    command("run", job(donors=1))
    assert np.isnan(contents("short.h5")["runs/log_evidence"]).all()
    assert np.isfinite(contents("study.h5")["runs/log_evidence"]).all()


def test_nor_does_that_of_a_users_simulator():
    short, whole = (
        hpc_abc.infer(lambda theta, rng: theta, {"a": stats.norm()}, [1], 100, budget, noise=1e-3).record
        for budget in (60, 50_000)
    )
    assert np.isnan(short.log_evidence)
    assert whole.log_evidence == pytest.approx(stats.norm.logpdf(1), abs=1)


@pytest.fixture
def install(monkeypatch):
    """Call it with the version of numpy that seems to be installed from then on."""
    from hpc_abc.files.identity import package_versions

    installed = package_versions()  # so that no emulator is learned again for each version
    monkeypatch.setattr("hpc_abc.running.emulator_cache.package_versions", lambda: installed)
    real = metadata.version

    def pretend(version):
        monkeypatch.setattr(metadata, "version", lambda name: version if name == "numpy" else real(name))
        package_versions.cache_clear()

    yield pretend
    package_versions.cache_clear()


def numpy_versions(store):
    return [posterior.versions["numpy"] for posterior in hpc_abc.load(store).values()]


def test_each_case_keeps_the_versions_that_computed_it(install):
    quick = "sampler.simulations = 80\n"
    for shard in (1, 2):
        install(f"{shard}.0")
        command("run", job(quick, donors=2), "--shard", f"{shard}/2")
    install("3.0")
    command("merge", "study-1-of-2.h5", "study-2-of-2.h5")
    assert numpy_versions("study.h5") == ["1.0", "2.0"]

    command("run", job(quick + 'diagnosis.reference = "a"', donors=2))
    assert hpc_abc.load("study.h5").model.settings.diagnosis.reference == "a"
    assert numpy_versions("study.h5") == ["1.0", "2.0"]

    job(quick, donors=3)
    with Path("cohort.csv").open("a") as table:  # a new time, at which the kept donors are predicted too
        table.write("\nD2,,200,2200,60,110000,")
    command("run", "job.toml", "--reuse", "study.h5", "--out", "grown.h5")
    assert numpy_versions("grown.h5") == ["1.0", "2.0", "3.0"]


def test_also_through_a_resume(install, monkeypatch):
    simulate = platelet.simulate

    def stop_at_the_second(theta, nap0, *rest, **options):
        if np.any(nap0 == 160_100):
            raise SimulationError("stopped")
        return simulate(theta, nap0, *rest, **options)

    install("1.0")
    with monkeypatch.context() as patch, pytest.raises(SimulationError, match="stopped"):
        patch.setattr(platelet, "simulate", stop_at_the_second)
        command("run", job('sampler.simulations = 80\nstarting_counts = "exact"', donors=2))
    install("2.0")
    command("run", "job.toml")
    assert numpy_versions("study.h5") == ["1.0", "2.0"]


@pytest.mark.parametrize("kind", ["run", "validate"])
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ('donors = ["D9"]', "no donor 'D9'"),
        ('protocol = "paper"', "group"),
        ('learn_from = "x.csv"', "learn_from"),
    ],
)
def test_submit_finds_a_mistake_before_the_queue(kind, mistake, message, monkeypatch):
    monkeypatch.setattr(platelet, "simulate", lambda *args, **options: pytest.fail("it simulated"))
    with pytest.raises(InputError, match=message):
        command("submit", job(f'command = "{kind}"\n{mistake}'), "--dry-run")


def test_the_stores_page_names_all_that_its_example_needs():
    page = (Path(__file__).parents[2] / "docs" / "store.md").read_text(encoding="utf-8")
    assert "pip install arviz h5netcdf h5py" in page


OWN = """
simulator = "level:simulate"
cohort = "people.csv"
particles = 20
simulations = 300
table = { case = "donor", outputs = ["size"] }
prior.mean = { low = 0, high = 100 }
"""


@pytest.mark.parametrize("text", ['cohort = "people.csv"\nsampler = {particles = 40, simulations = 80}', OWN])
def test_no_name_reaches_a_store_unless_the_job_keeps_it(text, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("level.py").write_text("def simulate(theta, rng):\n    return rng.normal(theta[0], 5, 5)\n")
    job(donors=2)
    heading, *rows = Path("cohort.csv").read_text().splitlines()
    people = {"D0": "Ada Invented,1961-03-04", "D1": "Bo Madeup,1975-11-30"}
    Path("people.csv").write_text(
        "\n".join([f"{heading},name,born", *(f"{row},{people[row[:2]]}" for row in rows)])
    )
    secrets = ["Invented", "Madeup", "1961-03-04", "1975-11-30"]
    for keep, out, shown in (([], "plain.h5", []), (["born"], "kept.h5", secrets[2:])):
        Path("job.toml").write_text(f"keep = {json.dumps(keep)}\n{text}")
        command("run", "job.toml", "--out", out)
        assert [secret for secret in secrets if secret.encode() in Path(out).read_bytes()] == shown
    assert hpc_abc.load("kept.h5")["D0"].case.covariates["born"] == "1961-03-04"
