"""The job files in jobs/paper are the published method, and run."""

from pathlib import Path

import numpy as np
import pytest

from hpc_abc.analysis.scores import energy_score
from hpc_abc.files.jobs.inference import InferenceFile
from hpc_abc.files.jobs.jobfile import read_toml, split
from hpc_abc.models import platelet
from hpc_abc.models.platelet.donors import Donors
from hpc_abc.models.platelet.settings import make_settings, read_settings
from hpc_abc.running.request import read_request

JOBS = Path(__file__).parents[1] / "jobs" / "paper"


def settings_of(job):
    table = read_toml(JOBS / f"{job}.toml")
    return read_settings(split(table, InferenceFile, None)[1], None)


@pytest.mark.parametrize(
    "job, method",
    [("study", "dssl"), ("map_uncertainty", "dssl"), ("dssl", "dssl"), ("sasl", "sasl"), ("tlsl", "tlsl")],
)
def test_only_the_summaries_differ_from_the_paper_protocol(job, method):
    settings, paper = settings_of(job), make_settings("paper")
    assert settings.summaries.method == method
    assert settings.model_copy(update={"summaries": paper.summaries}) == paper


def test_our_best_settings_keep_the_published_model_and_prior():
    settings, paper = settings_of("best"), make_settings("paper")
    assert (settings.layer, settings.prior, settings.has_noise) == (paper.layer, paper.prior, True)


def test_the_true_parameters_give_the_bundled_data_set():
    cohort = Donors.of(read_request(JOBS / "best.toml", "run", {}).cohort)
    (donor,), truth = cohort.donors, read_toml(JOBS / "map_uncertainty.toml")["validation"]["truth"]
    assert cohort.synthetic and (donor.nap0, donor.ap0) == (truth["nap0"], truth["ap0"])

    def scores(layer):
        theta = np.tile([truth[name] for name in platelet.PARAMETERS], (100, 1))
        return energy_score(platelet.simulate(theta, donor.nap0, donor.ap0, layer), donor.values)[:3]

    np.testing.assert_allclose(scores("pinned"), [50, 100, 600], rtol=0.35)
    assert scores("mixed")[0] > 500
