"""Priors as people have them, and noise whose scale is inferred."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import hpc_abc
from benchmarks import real_priors
from hpc_abc.errors import InputError
from hpc_abc.running.users.priors import make_prior

COVARIANCE = [[1, 0.8], [0.8, 2]]


def drawn(prior, constraint=None, count=4_000):
    return make_prior(prior, constraint, {}).sample(count, np.random.default_rng(0))


def never(theta, rng):
    raise AssertionError("it was simulated")


@pytest.mark.parametrize(
    ("joint", "other"),
    [
        (stats.multivariate_normal([1, -2], COVARIANCE), stats.multivariate_normal([1, -2], [1, 2])),
        (stats.multivariate_t([1, -2], COVARIANCE, df=2), stats.multivariate_normal([1, -2], COVARIANCE)),
        (stats.dirichlet([0.5, 2, 3]), stats.dirichlet([1, 2, 3])),
    ],
)
def test_a_joint_prior_is_scipys(joint, other):
    theirs, wrong = (one.rvs(4_000, random_state=1) for one in (joint, other))
    ours = drawn({tuple("abc"[: theirs.shape[1]]): joint})

    def p(first, second):
        views = ([1, 0], [0, 1], [1, -1])
        return min(stats.ks_2samp(first[:, :2] @ view, second[:, :2] @ view).pvalue for view in views)

    assert p(ours, theirs) > 0.001 > p(ours, wrong)


def test_a_conditional_prior_follows_its_parents_and_constants():
    a, b = drawn({"a": stats.uniform(1, 2), "k": 3, "b": lambda a, k: stats.norm(k * a, a / 10)}).T
    assert stats.kstest((b - 3 * a) / (a / 10), "norm").pvalue > 0.001
    assert stats.kstest((b - 3 * a) / 0.1, "norm").pvalue < 0.001


def test_a_conditional_prior_cannot_change_its_parents():
    def in_place(a):
        a *= 10
        return stats.norm(a)

    assert drawn({"a": stats.uniform(0, 1), "b": in_place})[:, 0].max() < 1


@pytest.mark.skipif(not hasattr(stats, "truncate"), reason="needs scipy 1.15")
def test_scipys_newer_objects_are_priors_too():
    new = {"a": stats.Normal(mu=1, sigma=2), "b": stats.truncate(stats.Normal(), lb=0)}
    assert np.allclose(drawn(new, count=50), drawn({"a": stats.norm(1, 2), "b": stats.halfnorm()}, count=50))


@given(st.lists(st.one_of(st.none(), st.floats(-9, 9)), min_size=1, max_size=6).filter(lambda x: None in x))
def test_constants_keep_their_places_in_theta(entries):
    prior = make_prior(
        {f"p{i}": stats.uniform(10, 1) if x is None else x for i, x in enumerate(entries)}, None, {}
    )
    (theta,) = prior.arguments(prior.sample(1, np.random.default_rng(0)))
    assert [None if x >= 10 else x for x in theta] == entries


def test_a_constant_is_not_inferred_and_a_failure_replays_with_it():
    def simulate(theta, rng):
        return np.nan if theta[1] > 2 else rng.normal(theta[0] * theta[1], 0.1)

    with pytest.warns(hpc_abc.InferenceWarning, match="NaN"):
        posterior = hpc_abc.infer(simulate, {"k": 4.0, "a": stats.norm(0, 2)}, 2.0, simulations=8_000)
    assert posterior.parameters == ("a",) and "k" not in posterior
    assert posterior["a"].mean() == pytest.approx(0.5, abs=0.01)
    assert np.isnan(simulate(posterior.failures.theta[0], hpc_abc.stream(posterior.failures.key[0])))


@pytest.mark.parametrize("options", [{}, {"method": "sabc"}, {"noise": 0.5}])
def test_no_simulation_and_no_draw_breaks_a_constraint(options):
    def simulate(theta, rng):
        assert (theta[:, 0] < theta[:, 2]).all()
        return theta[:, ::2] + (0 if "noise" in options else 0.5 * rng.standard_normal((len(theta), 2)))

    prior = {"a": stats.norm(), "k": 2.0, "b": stats.norm()}
    posterior = hpc_abc.infer(
        simulate, prior, [0.3, 0], constraint=lambda t: t[0] < t[2], batched=500, **options
    )
    free = np.random.default_rng(0).normal([0.24, 0], 0.2**0.5, (100_000, 2))
    assert (posterior["a"] < posterior["b"]).all()
    assert max(real_priors.errors(posterior.samples, free[free[:, 0] < free[:, 1]])) < (
        0.3 if "method" in options else 0.15
    )
    assert real_priors.errors(posterior.samples, free)[0] > 0.5


@pytest.mark.parametrize(
    ("name", "seed"), [("ODE, one noise scale", 0), ("correlated prior", 1), ("MA(2)", 1)]
)
def test_posteriors_agree_with_exact_mcmc(name, seed):
    problem = real_priors.PROBLEMS[name](rng := np.random.default_rng(seed))
    posterior, exact = hpc_abc.infer(**problem.arguments, seed=seed), real_priors.metropolis(problem, rng)
    assert max(real_priors.errors(posterior.samples, exact)) < 0.15
    assert max(real_priors.errors(posterior.samples, 1.3 * exact - 0.3 * exact.mean(axis=0))) > 0.15


def test_each_named_output_has_its_own_noise_scale(tmp_path):
    pd = pytest.importorskip("pandas")
    data = pd.DataFrame(
        np.random.default_rng(0).normal(1, [0.1, 2, 0.5], (60, 3)), columns=["fine", "rough", "known"]
    )
    noise = {"rough": stats.halfnorm(0, 5), "known": 0.5, "fine": stats.loguniform(0.01, 10)}
    arguments = lambda theta, rng: np.full((60, 3), theta), {"level": stats.norm()}, data
    posterior = hpc_abc.infer(*arguments, particles=200, noise=noise, out=tmp_path / "a.h5")
    assert (
        posterior.parameters
        == hpc_abc.load(tmp_path / "a.h5").parameters
        == ("level", "noise_fine", "noise_rough")
    )
    assert posterior.samples.mean(axis=0)[1:] == pytest.approx(data.std()[:2].to_numpy(), rel=0.1)
    assert posterior.predictive.std(axis=(0, 1)) == pytest.approx([*data.std()[:2], 0.5], rel=0.1)


@pytest.mark.filterwarnings("error::hpc_abc.InferenceWarning")
def test_zeros_under_log_errors_neither_shrink_the_noise_nor_spoil_the_fit():
    def run(data, scale):
        def decay(theta, rng):
            return theta[0] * np.exp(-np.arange(len(data)) / 2)

        prior, noise = {"start": stats.lognorm(1, scale=1e4)}, {"scale": scale, "log_floor": 1}
        return hpc_abc.infer(decay, prior, data, noise=noise)

    counts = np.round(1e4 * np.exp(-np.arange(12) / 2) * np.random.default_rng(0).lognormal(0, 0.3, 12))
    padded = np.concatenate([counts, np.full(12, np.nan), np.zeros(24)])
    alone, with_zeros = (run(data, stats.halfnorm())["noise"].mean() for data in (counts, padded))
    assert with_zeros == pytest.approx(alone, rel=0.05)
    assert run(padded, 0.3).fit.p > 0.05
    padded[-1] = 50
    with pytest.warns(hpc_abc.InferenceWarning, match="fit"):
        run(padded, 0.3)


def test_scales_in_a_table_stay_with_their_rows_and_columns(tmp_path):
    pd = pytest.importorskip("pandas")
    data = pd.DataFrame({"mg/l": [1.0, 2], "b": [3.0, 4]})
    errors = pd.DataFrame({"b": [0.1, 9], "mg/l": [5, 0.2]})

    def run(data, noise, **files):
        arguments = lambda theta, rng: np.full(data.shape, theta), {"a": stats.norm(0, 5)}, data
        return hpc_abc.infer(*arguments, particles=50, simulations=1_000, noise=noise, **files)

    for labelled in (errors, errors.to_dict("list")):
        assert np.array_equal(run(data, labelled).samples, run(data, [[5, 0.1], [0.2, 9]]).samples)
    assert np.array_equal(run(data["b"], errors["b"]).samples, run(data["b"], [0.1, 9]).samples)
    inferred = run(data, {"mg/l": stats.halfnorm(0, 5), "b": 1}, out=tmp_path / "a.h5")
    assert inferred.parameters == ("a", "noise_mg per l")


def test_another_correlation_is_another_problem(tmp_path):
    def run(rho):
        prior = {("a", "b"): stats.multivariate_normal([0, 0], [[1, rho], [rho, 1]])}
        return hpc_abc.infer(lambda t, rng: t, prior, [0, 0], 50, noise=1, out=tmp_path / "a.h5")

    assert np.array_equal(run(0.5).samples, run(0.5).samples)
    with pytest.raises(InputError, match="prior"):
        run(-0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"constraint": lambda t: t[0] > 5}, "constraint excludes nearly all of the prior: it allows 0 of"),
        ({"constraint": lambda t: t[0] - 1}, "should return True or False"),
        ({"prior": {"k": 1.0}}, "besides any constants"),
        (
            {"prior": {"b": lambda a: stats.norm(a), "a": stats.norm()}},
            "function of the parameters before it",
        ),
        ({"prior": {"a": stats.norm(), "b": lambda a: stats.norm(0, a)}}, "'b' is not valid for some values"),
        ({"prior": {"a": stats.norm(), "b": lambda a: 2 * a}}, "should return one scipy.stats distribution"),
        ({"prior": {("a", "b", "c"): stats.multivariate_normal([0, 0])}}, "2 dimensions, not 3"),
        ({"prior": {("a", "b"): stats.norm()}}, "Write any other as conditionals"),
        ({"prior": {"a": stats.multivariate_normal([0, 0])}}, "tuple of names"),
        ({"prior": {"noise": stats.norm()}, "noise": stats.halfnorm()}, "'noise' has two priors"),
        ({"prior": {"a": max}}, "should name its parents"),
        (
            {"prior": {"a": stats.norm(), "b": stats.norm(), "c": lambda a, b: stats.norm(np.mean([a, b]))}},
            "'c' mixes different draws",
        ),
        ({"noise": True}, "a number or a distribution, not True"),
        ({"noise": stats.gamma}, "lacks its arguments"),
        ({"noise": stats.norm()}, "no negative scale"),
        ({"noise": [stats.halfnorm()] * 3}, r"shape \(3,\), but the data have \(2,\)"),
        ({"noise": {"prey": 1}}, "outputs have no names"),
    ],
)
def test_a_bad_prior_is_refused_before_any_simulation(changes, message):
    with pytest.raises(InputError, match=message):
        hpc_abc.infer(**{"simulator": never, "prior": {"a": stats.norm()}, "observed": [1, 2]} | changes)
