import json
import shutil
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.models.platelet.settings import make_settings
from hpc_abc.running.request import read_request

EXAMPLE = Path(str(files("hpc_abc.models.platelet") / "example.csv"))


def request(folder, text, **options):
    (folder / "job.toml").write_text(text, encoding="utf-8")
    return read_request(folder / "job.toml", "run", options)


def read(folder, text, **options):
    """The settings, for the bundled cohort unless the job names one."""
    return request(folder, text, **options, cohort=None if "cohort" in text else EXAMPLE).model.settings


def test_options_override_the_file_which_overrides_the_protocol(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "donors.csv")
    text = '\ufeffprotocol = "paper"\r\nseed = 3\ncohort = "donors.csv"\n'
    text += "prior.aT.high = 5\nsampler.particles = 64"
    job = read(tmp_path, text, seed=4, out=None, sampler={"particles": None})
    assert (job.seed, job.layer) == (4, "pinned")
    assert (job.prior["aT"].low, job.prior["aT"].high, job.prior["pAd"].high) == (0, 5, 150)
    assert (job.sampler.particles, job.sampler.budget, job.sampler.speed) == (64, 10_220, 0.3)
    assert make_settings("paper").prior["aT"].high == 10
    with pytest.raises(
        InputError, match=r"read here\.csv"
    ):  # an option's file is not sought beside the job's
        request(tmp_path, text, cohort=Path("here.csv"))


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    for folder in (home, tmp_path / "~no such user"):
        folder.mkdir()
        shutil.copy(EXAMPLE, folder / "donors.csv")
    job = request(tmp_path, "cohort = '~/donors.csv'\nout = '~/study.h5'")
    assert (len(job.cohort.cases), job.out) == (16, home / "study.h5")
    assert len(request(tmp_path, "cohort = '~no such user/donors.csv'").cohort.cases) == 16


@pytest.mark.parametrize("protocol", ["calibrated", "paper"])
def test_a_stores_settings_make_a_job_file(protocol, tmp_path):
    stored = make_settings(protocol)
    keys = flat(stored.model_dump(exclude_none=True))
    text = "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())
    assert read(tmp_path, text) == stored


def test_a_preset_replaces_the_protocols_own():
    sampler = make_settings("paper", sampler={"preset": "classic", "delta": 0.5}).sampler
    assert (sampler.move, sampler.speed, sampler.delta) == ("differential", 1, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "unknown key 'sead'. Did you mean 'seed'"),
        ("sampler.particle = 1", "sampler: unknown key 'particle'. Did you mean 'particles'"),
        ("slurm.ntask = 1", "slurm: unknown key 'ntask'. Did you mean 'ntasks'"),
        ("prior.pad.low = 1", "unknown parameter 'pad'. Did you mean 'pAd'"),
        ("diagnosis.parameters.patient = 'pag'", "Did you mean 'pAg'"),
        ("prior.pAd.low = 300", "prior.pAd: low = 300 must be below high = 200"),
        ("prior.pAd.low = 0", "must start above 0"),
        ("prior.aT.low = -1", "prior.aT.low: should be greater than or equal to 0"),
        ("prior.vAP.high = 1e9", "prior.vAP: high = 1e\\+09 is past the limit"),
        ("layer = 'stirred'", "layer: should be 'mixed' or 'pinned', not 'stirred'"),
        ("seed = true", "seed: should be a number"),
        ("noise.nap = nan", "noise.nap"),
        ("sampler.particles = 1e9", "sampler.particles: should be less than or equal to 100000"),
        ("sampler.simulations = 5", "fewer than particles"),
        ("sampler.preset = 'clasic'", "Did you mean 'classic'"),
        ("summaries.method = 'dssl'", "need sampler.energy"),
        ("sampler.speed = 3", 'sampler.speed needs sampler.energy = "rank": with "noise" it does nothing'),
        ("sampler = {preset = 'classic', inflation = 3}", 'needs sampler.move = "gaussian"'),
        ("protocol = 'paper'\nsummaries.pilot = 500", 'needs summaries.method = "sasl" or "tlsl"'),
        ("learn_from = 'other.csv'", "learn_from needs learned summaries"),
        ("command = 'populate'\ndata = 'cells.csv'", "a job for `hpc-abc populate`"),
        ("particles = 40\nsampler.particles = 80", "particles and sampler.particles are one setting"),
        ("out = ''", "out: should name a file"),
        ('cohort = "~a\\u0000"', "cohort: should name a file"),
        ("seed = ", "not a job file in TOML"),
        ("a = " + "[" * 10_000, "not a job file in TOML"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_table_in_place_of_the_job_file_is_sent_to_its_option(tmp_path):
    (tmp_path / "donors.CSV").write_text("donor,time\n")
    with pytest.raises(InputError, match="a table goes after --cohort"):
        read_request(tmp_path / "donors.CSV", "run", {})


KEYS = [*flat(make_settings().model_dump()), "prior", "prior.pAd", "sampler", "sampler.preset", "diagnosis"]
KEYS += ["diagnosis.parameters.x", "cohort", "out", "donors", "slurm", "validation.donors", "command"]
SCALARS = (
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5)
)


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(KEYS), SCALARS | st.lists(SCALARS, max_size=2), max_size=2))
def test_any_job_file_gives_settings_or_a_message(tmp_path_factory, table):
    text = "\n".join(f"{key} = {json.dumps(value)}" for key, value in table.items())
    with suppress(InputError):
        job = read(tmp_path_factory.getbasetemp(), text)
        assert job.sampler.budget >= job.sampler.particles > 0
        assert all(0 <= bounds.low < bounds.high for bounds in job.prior.values())
