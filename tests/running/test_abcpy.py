"""Against the real ABCpy 0.6.3."""

# ruff: noqa: E402

import numpy as np
import pytest
from scipy import stats
from support import processes

import hpc_abc
from hpc_abc.errors import InputError
from hpc_abc.models import platelet
from hpc_abc.running.users.abcpy_graph import Graph, evaluate

pytest.importorskip("abcpy", reason="needs ABCpy, which `make peers` installs")
pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")

from abcpy import continuousmodels as continuous
from abcpy import discretemodels as discrete
from abcpy.backends import BackendDummy
from abcpy.continuousmodels import Normal, Uniform
from abcpy.distances import Euclidean
from abcpy.inferences import SABC, DrawFromPrior, RejectionABC
from abcpy.output import Journal
from abcpy.statistics import Identity

SMALL = {"particles": 300, "simulations": 6_000, "quiet": True}


@pytest.fixture(autouse=True)
def _names_that_numpy_has_dropped(monkeypatch):
    for name, value in {"float": float, "int": int, "product": np.prod, "infty": np.inf}.items():
        monkeypatch.setitem(vars(np), name, value)


def gaussian():
    """For one observation of 3, the posterior is N(2.4, 0.8)."""
    return Normal([Normal([0, 2], "mu"), 1], "x")


@pytest.mark.parametrize(
    "compared", [{"distance": Euclidean(Identity(degree=2))}, {"statistics": Identity()}, {}]
)
def test_an_abcpy_model_gives_the_known_posterior(compared):
    posterior = hpc_abc.infer_abcpy(gaussian(), [3.0], **SMALL, **compared)
    assert posterior["mu"].mean() == pytest.approx(2.4, abs=0.2)
    assert posterior["mu"].std() == pytest.approx(0.8**0.5, rel=0.15)


def test_several_observations_and_several_workers():
    observations = [np.array([x]) for x in (2.0, 3.0, 3.5, 3.5)]
    one, two = (
        hpc_abc.infer_abcpy(gaussian(), observations, None, Identity(), workers=n, **SMALL) for n in (1, 2)
    )
    assert np.array_equal(one.samples, two.samples)
    assert one["mu"].std() == pytest.approx((1 / 4.25) ** 0.5, rel=0.15)


def test_other_statistics_are_another_problem(tmp_path):
    options = SMALL | {"simulations": 300, "out": tmp_path / "x.h5"}
    distance = Euclidean(Identity(degree=1))
    for _ in range(2):
        hpc_abc.infer_abcpy(gaussian(), [3.0], distance, **options)
    with pytest.raises(InputError, match="distance"):
        hpc_abc.infer_abcpy(gaussian(), [3.0], Euclidean(Identity(degree=2)), **options)


def test_our_prior_draws_what_abcpy_draws():
    box, top = Uniform([[0, 1], [1, 3]], "box"), continuous.Exponential([2], "top")
    variables = [
        Normal([top, box[1]], "child"),
        continuous.LogNormal([0, 0.5], "log"),
        continuous.StudentT([1, 5], "t"),
        continuous.MultivariateNormal([[0, 1], [[1, 0.8], [0.8, 2]]], "pair"),
        discrete.Bernoulli([0.3], "coin"),
        discrete.Binomial([5, 0.4], "heads"),
        discrete.Poisson([3], "count"),
        discrete.DiscreteUniform([2, 4], "die"),
    ]
    model = Uniform([[-1000] * 9, [*variables[:3], variables[3][0], variables[3][1], *variables[4:]]], "root")
    prior = Graph(model).prior
    ours = prior.theta(prior.draw(4_000, np.random.default_rng(0)))
    journal = DrawFromPrior([model], BackendDummy(), seed=1).sample(800)
    theirs = {n: np.reshape(x, (800, -1)) for n, x in journal.get_parameters().items()}
    assert list(prior.marginals)[:4] == ["top", "box_0", "box_1", "child"]
    for name, column in zip(prior.marginals, ours.T, strict=True):
        stem, _, index = name.partition("_")
        assert stats.ks_2samp(column, theirs[stem][:, int(index or 0)]).pvalue > 0.002, name
    assert stats.ks_2samp(ours[:, 3] - ours[:, 0], theirs["child"][:, 0]).pvalue < 0.002


def test_arithmetic_on_parameters_and_shared_names():
    first, second = Uniform([[0], [1]]), Uniform([[1], [2]])
    graph = Graph(Normal([2 * first - second / 4, second**2 + 1]))
    assert list(graph.prior.marginals) == ["Uniform", "Uniform2"]
    assert [evaluate(term, np.array([0.5, 2.0])) for term in graph.inputs] == [0.5, 5]


def test_inputs_that_the_model_refuses_are_failed_simulations():
    posterior = hpc_abc.infer_abcpy(Normal([0, Uniform([[-1], [1]], "sd")]), [0.1], **SMALL)
    assert posterior["sd"].min() > 0 and posterior.failures.theta.max() <= 0 < posterior.failures.total


def test_a_prior_of_ones_own_is_refused_by_name():
    class Odd(Normal):
        pass

    with pytest.raises(InputError, match="'mu' is a Odd"):
        hpc_abc.infer_abcpy(Normal([Odd([0, 1], "mu"), 1]), [1.0])


def test_abcpy_samples_the_platelet_model():
    model = hpc_abc.abcpy_platelets([*platelet.TYPICAL[:-1], Uniform([[1e-5], [2e-3]], "vNAP")], times=(20,))
    observed = model.forward_simulate(list(platelet.TYPICAL), 1, np.random.RandomState(0))
    direct = platelet.simulate(
        np.array([platelet.TYPICAL]), platelet.TYPICAL_NAP, platelet.TYPICAL_AP, times=(20,)
    )
    assert np.allclose(observed[0], direct[0, 0, :3], rtol=0.15)
    sampler = SABC([model], [Euclidean(Identity())], BackendDummy(), seed=1)
    draws = np.ravel(sampler.sample([observed], 12, 1e5, 40, ar_cutoff=0).get_parameters()["vNAP"])
    assert 0.5 < np.median(draws) / platelet.TYPICAL[-1] < 2  # the prior's median is 3.3 times the truth


def test_journals_go_to_stores_and_back(tmp_path):
    model = continuous.MultivariateNormal([Uniform([[0, 5], [1, 6]], "mu"), [[0.1, 0], [0, 0.1]]], "x")
    sampler = RejectionABC([model], [Euclidean(Identity())], BackendDummy(), seed=1)
    journal = sampler.sample([[np.array([0.5, 5.5])]], 30, 1, 0.5)
    journal.save(tmp_path / "theirs.jnl")
    processes.output_of([*processes.PROGRAM, "journal", "theirs.jnl", "--out", "x.h5"], cwd=tmp_path)
    processes.output_of([*processes.PROGRAM, "journal", "x.h5", "--out", "ours.jnl"], cwd=tmp_path)
    posterior, back = hpc_abc.load(tmp_path / "x.h5"), Journal.fromFile(tmp_path / "ours.jnl")
    assert posterior.parameters == ("mu_0", "mu_1")
    assert np.array_equal(posterior.samples, np.reshape(journal.get_accepted_parameters(), (30, 2)))
    assert np.allclose(list(back.posterior_mean().values()), journal.posterior_mean()["mu"])
    assert np.allclose(back.posterior_cov()[0], journal.posterior_cov()[0])
    assert np.array_equal(back.get_distances(), np.ravel(journal.get_distances()))
    assert back.number_of_simulations == journal.number_of_simulations
