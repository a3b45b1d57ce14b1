"""The learned likelihood: its numerics, the choices that it makes for itself, and its checks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import hpc_abc
from benchmarks.hard_posteriors import PROBLEMS
from hpc_abc.errors import InputError
from hpc_abc.samplers.likelihood import calibration, density, screening
from hpc_abc.samplers.likelihood.density import Values
from hpc_abc.samplers.likelihood.learning import Fit
from hpc_abc.samplers.likelihood.lessons import NEGLIGIBLE, Lesson
from hpc_abc.samplers.likelihood.linear import fit_linear, left_over
from hpc_abc.samplers.likelihood.members import ROUGH, Ensemble, completed, first_member
from hpc_abc.samplers.likelihood.network import train
from hpc_abc.samplers.likelihood.outputs import Prepared, prepare
from hpc_abc.samplers.likelihood.reduction import summarise
from hpc_abc.samplers.likelihood.repeats import invariants
from hpc_abc.samplers.smc_abc.moments import NO_LAYOUT, table_layout

pytestmark = pytest.mark.filterwarnings("ignore::hpc_abc.InferenceWarning")
SEEDS = st.integers(0, 2**32)


def points(y):
    return Values(np.asarray(y, float).T, np.empty((2, 0, len(y))))


def random_last(rng, rows, outputs, blocks):
    return 0.4 * rng.standard_normal((rows, blocks * density.heads_per_block(outputs)))


@given(SEEDS, st.integers(1, 3), st.integers(0, 1), st.sampled_from([1, 3]))
def test_the_gradient_is_that_of_the_density(seed, outputs, cells, blocks):
    rng = np.random.default_rng(seed)
    last, step = random_last(rng, 4, outputs, blocks), 1e-6 * random_last(rng, 4, outputs, blocks)
    values = Values(rng.normal(size=(outputs, 4)), rng.uniform(0.1, 1, (2, cells, 4)) * [[[-1]], [[1]]])
    gradient = density.loss_gradient(density.heads(last, outputs), values, floor=0)
    before, after = (
        density.log_density(density.heads(x, outputs), values) for x in (last - step, last + step)
    )
    assert (gradient * step).sum(axis=1) == pytest.approx((before - after) / 2, rel=0.01, abs=1e-8)


@settings(max_examples=10)
@given(SEEDS)
def test_the_density_sums_to_one_over_values_and_cells(seed):
    heads = density.heads(random_last(np.random.default_rng(seed), 1, 2, 3), 2)
    grid, total = np.linspace(-80, 80, 16_001), 0.0
    for level, edges in ((0, (-1e4, 0.5)), (1, (-0.5, 0.5)), (2, (-0.5, 1e4))):
        values = Values(np.array([grid, 0 * grid + level]), np.tile(np.reshape(edges, (2, 1, 1)), len(grid)))
        total += np.exp(density.log_density(heads, values)).sum() * 0.01
    assert total == pytest.approx(1, abs=0.002)


@given(SEEDS, st.floats(-100, 100), st.integers(1, 30))
def test_any_outputs_become_finite_values(seed, decades, levels):
    rng = np.random.default_rng(seed)
    x, counts = rng.normal(size=(80, 2)), np.append([0, 1], rng.integers(levels, size=78))
    outputs = np.column_stack(
        [counts, 10**decades * rng.standard_cauchy(80), rng.lognormal(0, 9, 80), 7 - counts]
    )
    simulated, observed, log_jacobian = prepare(
        x, outputs, rng.normal(size=4) * 10.0 ** rng.integers(30, size=4)
    )
    assert len(simulated.y) == 3  # the last output follows from the first
    assert all(np.isfinite(part).all() for part in (*simulated, *observed, log_jacobian))


@pytest.mark.parametrize("wild", [1e9, -1e300])
def test_a_simulation_that_blew_up_does_not_make_the_outputs_copies(wild):
    x, noise = np.random.default_rng(0).normal(size=(2, 500, 2))
    outputs = x + noise
    outputs[7] = wild
    outputs = np.column_stack([outputs, 3 - outputs.mean(axis=1)])
    assert len(prepare(x, outputs, np.array([0.0, 0, 3])).simulated.y) == 2


def test_an_output_that_is_seldom_other_than_zero_is_kept():
    x, outputs = np.random.default_rng(0).normal(size=(5_000, 1)), np.zeros((5_000, 1))
    outputs[[11, 333]] = 1
    assert prepare(x, outputs, np.zeros(1)).simulated.y.shape == (1, 5_000)


@pytest.mark.parametrize(
    ("outputs_fn", "is_linear"),
    [
        (lambda x, e: 3 * x + e @ [[1, 0.5], [0, 1]], True),
        (lambda x, e: x + 0.2 * x[:, :1] * x[:, 1:] + e, False),
        (lambda x, e: x + np.exp(0.15 * x) * e, False),
        (lambda x, e: e + 0.2 * x[:, :1] * e[:, ::-1] * [0, 1], False),
        (lambda x, e: x + np.sinh(e), False),
    ],
)
def test_the_linear_model_is_kept_only_where_nothing_is_left_over(outputs_fn, is_linear):
    x, errors = np.random.default_rng(0).normal(size=(2, 4_000, 2))
    values = points(outputs_fn(x, errors))
    assert (left_over(fit_linear(x, values), x, values) < NEGLIGIBLE) == is_linear


def test_only_outputs_that_tell_nothing_are_left_out():
    rng = np.random.default_rng(0)
    x, outputs = rng.normal(size=(3_000, 2)), rng.standard_t(2, (3_000, 30))
    outputs[:, 0] += x[:, 0] + outputs[:, 1]  # so the second tells of the first one's error
    outputs[:, 2] = np.where(x[:, 1] > 0, 1, -1) * outputs[:, 3]  # θ sets their correlation alone
    assert np.flatnonzero(screening.informative(x, outputs)).tolist() == [0, 1, 2, 3]
    assert np.flatnonzero(screening.plainly_informative(x, outputs)).tolist() == [0]
    outputs[:, 4:] += 0.06 * x[:, :1]  # each too weak to be seen by itself
    assert screening.informative(x, outputs).all()


def test_summaries_of_noise_do_not_know_their_own_theta():
    rng, layout = np.random.default_rng(0), table_layout(np.ones(100, bool))
    x, noise = rng.normal(size=(60, 2)), rng.normal(size=(60, 100))
    for outputs, is_known in ((noise, False), (noise + x[:, :1], True)):
        summaries = summarise(x, outputs, noise[0], layout)[0][:-1]
        correlations = np.corrcoef(x.T, summaries.T)[:2, 2:]
        assert (np.abs(correlations).max(initial=0) > 0.7) == is_known


@given(SEEDS, st.integers(3, 60), st.integers(1, 3))
def test_the_features_of_repeats_ignore_their_order_and_the_gaps(seed, repeats, columns):
    rng = np.random.default_rng(seed)
    results, measured = rng.poisson(3, (5, repeats, columns)) * 1.0, rng.random((repeats, columns)) < 0.9
    measured[0], order = True, rng.permutation(repeats)
    shuffled = invariants(np.where(measured, results, np.nan)[:, order], measured[order])
    assert np.isfinite(shuffled).all()
    assert shuffled == pytest.approx(invariants(results, measured), abs=1e-6)


@pytest.mark.parametrize(("shift", "scale", "is_wrong"), [(0, 1, False), (0.5, 1, True), (0, 1.5, True)])
def test_held_out_simulations_show_a_likelihood_that_is_off(shift, scale, is_wrong):
    rng = np.random.default_rng(0)
    x, errors = rng.normal(size=(2, 4_000, 2))
    taught = Lesson(x[1:], Prepared.of(points(np.vstack([(x + 0.7 * errors)[1:], [0, 0]]))), "linear", None)
    ensemble = completed(first_member(taught, True, rng), rng)
    true = Prepared.of(points(np.vstack([(x + 0.7 * (scale * errors + [shift, 0]))[1:], [0, 0]])))
    fit = Fit.of([ensemble._replace(lesson=taught._replace(prepared=true))], [1.0])
    assert calibration.by_held_out(fit, x[1:], 0.7 * rng.normal(size=(2_000, 2))).are_large == is_wrong


def infer(name, **options):
    problem, own = PROBLEMS[name]
    return hpc_abc.infer(*problem[:3], **{"batched": 1_000, "quiet": True} | own | options)


def test_a_vague_prior_does_not_hide_the_posterior():
    rate = infer("vague prior", simulations=6_000)["rate"]
    assert rate.mean() == pytest.approx(4, abs=0.2 * 0.894)
    assert rate.std() == pytest.approx(0.894, rel=0.15)


def test_eight_modes_each_have_their_weight_and_width():
    samples = infer("eight modes", simulations=4_000).samples
    assert np.bincount((samples > 0) @ [1, 2, 4], minlength=8).min() > 0.6 * len(samples) / 8
    assert np.abs(samples).std(axis=0) == pytest.approx(0.1, rel=0.15)


def test_repeats_need_no_summary():
    def simulate(theta, rng):
        first, second = rng.standard_normal((2, len(theta), 600))
        return np.stack([first, theta * first + np.sqrt(1 - theta**2) * second], axis=-1)

    (observed,), grid = simulate(np.array([[0.5]]), np.random.default_rng(0)), np.linspace(0.3, 0.7, 400)
    (a, b), spread = observed.T[:, :, None], np.sqrt(1 - grid**2)
    weights = special.softmax(stats.norm.logpdf(b, grid * a, spread).sum(axis=0))
    mean, sd = weights @ grid, np.sqrt(np.cov(grid, aweights=weights, bias=True))
    arguments = simulate, {"r": stats.uniform(-0.9, 1.8)}, observed
    draws = hpc_abc.infer(*arguments, simulations=2_500, iid=True, batched=True)["r"]
    assert draws.mean() == pytest.approx(mean, abs=0.2 * sd) and draws.std() == pytest.approx(sd, rel=0.15)
    with pytest.raises(InputError, match="first axis holds the repeats"):
        hpc_abc.infer(*arguments[:2], observed.T, iid=True)


def test_no_draw_lies_where_the_simulator_fails():
    def simulate(theta, rng):
        return np.where(theta.sum(axis=1, keepdims=True) < 1, rng.normal(theta, 0.2), np.nan)

    prior = dict.fromkeys("ab", stats.uniform(0, 1))
    totals = hpc_abc.infer(simulate, prior, [0.5, 0.5], simulations=900, batched=True).samples.sum(axis=1)
    assert 0.97 < totals.max() < 1


def test_a_border_of_failures_cuts_the_posterior_where_it_lies():
    def simulate(a, rng):
        return np.where(a < 0, np.nan, rng.normal(a))

    posterior = hpc_abc.infer(simulate, {"a": stats.norm()}, [1.0], 1_000, 4_000, batched=True)
    exact = stats.truncnorm(-(0.5**0.5), np.inf, 0.5, 0.5**0.5)
    assert posterior["a"].mean() == pytest.approx(exact.mean(), abs=0.15 * exact.std())
    assert np.mean(posterior["a"] < 0.02) < 3 * exact.cdf(0.02)  # draws from beyond it would pile up there
    log_evidence = stats.norm.logpdf(1, 0, 2**0.5) + stats.norm.logcdf(0.5**0.5)
    assert posterior.record.log_evidence == pytest.approx(log_evidence, abs=0.08)


@pytest.mark.parametrize(("simulations", "is_enough"), [(300, False), (10_000, True)])
def test_a_budget_that_is_too_small_is_known(simulations, is_enough):
    prior = {f"theta{i}": stats.norm() for i in range(8)}
    posterior = hpc_abc.infer(
        lambda x, rng: rng.normal(x),
        prior,
        np.random.default_rng(0).normal(size=8),
        500,
        simulations,
        batched=True,
    )
    assert posterior.record.converged == (posterior.record.mean_error < 0.15) == is_enough
    assert bool(posterior.warnings) != is_enough


def test_the_evidence_is_that_of_the_data_in_their_own_units():
    found = {}
    for width in (1, 10):
        prior = {"a": stats.norm(0, width)}
        record = hpc_abc.infer(
            lambda a, rng: 50 * rng.normal(a, 1), prior, 75, 500, 5_000, batched=True
        ).record
        exact = stats.norm.logpdf(75, 0, 50 * np.hypot(width, 1))
        assert abs(record.log_evidence - exact) < 3 * record.log_evidence_error < 0.4
        found[width] = record.log_evidence
    assert found[1] - found[10] > 1


@pytest.mark.parametrize(("constant", "is_possible"), [(5.0, True), (6.0, False)])
def test_data_that_a_constant_output_rules_out_have_no_evidence(constant, is_possible):
    def simulate(a, rng):
        return np.hstack([rng.normal(a, 0.3), np.full_like(a, 5.0)])

    posterior = hpc_abc.infer(simulate, {"a": stats.norm()}, [1, constant], 200, 1_000, batched=True)
    assert np.isfinite(posterior.record.log_evidence) == is_possible


def test_earlier_simulations_from_anywhere_need_no_weights():
    rng = np.random.default_rng(0)
    theta = rng.normal(2, 1, (3_000, 1))  # far from the prior's centre
    options = {"simulations": 100, "reuse": (theta, rng.normal(theta, 1)), "batched": True}
    draws = hpc_abc.infer(lambda a, rng: rng.normal(a, 1), {"a": stats.norm()}, [2.0], **options)["a"]
    assert draws.mean() == pytest.approx(1, abs=0.1)  # ABC on these would give 2
    assert draws.std() == pytest.approx(0.5**0.5, rel=0.1)


def test_one_telling_output_does_not_bring_the_noise_of_many_others(monkeypatch):
    rng = np.random.default_rng(0)
    x, outputs = rng.normal(size=(1_000, 1)), rng.normal(size=(1_000, 80))
    outputs[:, 0] += x[:, 0]

    def noise():
        summaries, variance = summarise(x, outputs, rng.normal(size=80), NO_LAYOUT)
        return 1 - np.corrcoef(summaries[:-1, 0], outputs[:, 0])[0, 1] ** 2, variance

    assert max(noise()) < 0.01
    monkeypatch.setattr("hpc_abc.samplers.likelihood.reduction.STANDS_OUT", np.inf)
    assert min(noise()) > 0.02


def test_a_member_that_is_far_behind_starts_again():
    rng = np.random.default_rng(0)
    x, errors = rng.normal(size=(2, 600, 1))
    lesson = Lesson(x[:-1], Prepared.of(points(np.abs(x) + 0.1 * errors)), "network", None)
    untrained = train(x, points(errors), ROUGH._replace(steps=20), rng)
    first, *_ = completed(Ensemble(lesson, ROUGH._replace(steps=100), [untrained]), rng).members
    after, before = (
        one.log_density(lesson.x, lesson.prepared.simulated).mean() for one in (first, untrained)
    )
    assert after > before + 1
