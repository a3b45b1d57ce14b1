import copy
from dataclasses import replace

import numpy as np
import pytest
from support import toys

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.files.checkpoints.trees import read_tree, write_tree
from hpc_abc.samplers.sabc.annealer import STICKY
from hpc_abc.samplers.sabc.moves import Move, Proposal
from hpc_abc.samplers.sabc.state import State

PRIOR = toys.uniform("a", low=-1)


def identity(batch):
    return batch.theta


def noisy(batch):
    return batch.theta + 0.1 * toys.keyed_normal(batch)


def both(**options):
    return [toys.exact(PRIOR, [0], 0.01, **options), toys.classic(PRIOR, np.abs, **options)]


@pytest.mark.parametrize(("scale", "warnings"), [(0.015, (STICKY,)), (0.1, ())])
def test_noise_far_below_the_simulators_own_scatter_is_named(scale, warnings):
    annealer = toys.exact(PRIOR, [0], scale, particles=100)
    outcome = annealer.result(toys.finish(annealer, noisy))
    assert outcome.sample.converged and outcome.warnings == warnings


def test_records_are_only_ever_permuted_whole():
    annealer = toys.classic(PRIOR, np.abs, budget=4_000, resample_after=1e-9)
    for state in list(toys.states(annealer, identity))[1:]:
        position, theta, distance, energy, *_ = state.particles
        assert np.array_equal(theta, annealer.prior.theta(position))
        assert np.array_equal(distance, np.abs(theta))
        assert np.array_equal(energy, annealer.energy.energy(distance, state.table))
    assert len(np.unique(state.particles.ancestor)) < annealer.particles  # it did resample


@pytest.mark.parametrize("annealer", both(budget=3_000))
def test_a_step_changes_no_earlier_state(annealer):
    kept, copies = zip(
        *((state, copy.deepcopy(state)) for state in toys.states(annealer, noisy)), strict=True
    )
    np.testing.assert_equal(kept, copies)
    assert not np.array_equal(kept[1].particles.theta, kept[2].particles.theta)


@pytest.mark.parametrize("annealer", both(budget=3_000))
def test_a_checkpoint_after_any_step_holds_the_whole_state(annealer, tmp_path):
    state = annealer.start()
    while state.batch is not None:
        write_tree(tmp_path / "state", state)
        state = read_tree(tmp_path / "state", State)
        state = annealer.advance(state, noisy(state.batch))
    np.testing.assert_equal(state, toys.finish(annealer, noisy))


@pytest.mark.parametrize("budget", [100, 400, 401, 1_234])
def test_the_budget_is_exact_and_the_reason_for_stopping_is_recorded(budget):
    for annealer, reason in zip(both(budget=budget), ["unfinished", "budget"], strict=True):
        *running, last = toys.states(annealer, noisy)
        assert sum(len(state.batch.keys) for state in running) == last.history.simulations[-1] == budget
        assert (last.stop, len(last.particles.theta)) == (reason, 400)


@pytest.mark.parametrize("annealer", both(budget=5_000))
def test_no_two_simulations_share_a_key_and_a_seed_or_name_changes_all(annealer):
    runs = (annealer, replace(annealer, seed=1), replace(annealer, name="other"))
    keys = np.concatenate([s.batch.keys for run in runs for s in toys.states(run, noisy) if s.batch])
    assert len(np.unique(keys)) == len(keys)


@pytest.mark.parametrize("annealer", both(budget=6_000))
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_failed_simulations_are_recorded_and_never_become_particles(annealer, bad):
    def flaky(batch):
        return np.where(batch.keys[:, None] % 20 == 0, bad, noisy(batch))

    *running, last = toys.states(annealer, flaky)
    theta, keys = (np.concatenate([state.batch[field] for state in running]) for field in (0, 1))
    assert np.array_equal(last.failures.key, keys[keys % 20 == 0])
    assert np.array_equal(last.failures.theta, theta[keys % 20 == 0])
    assert last.failures.total == len(last.failures.key) > 100
    assert np.all(last.particles.key % 20 != 0)


@pytest.mark.parametrize("annealer", both())
@pytest.mark.parametrize("good_batches", [0, 2])
def test_a_simulator_that_always_fails_stops_the_run(annealer, good_batches):
    calls = iter(range(1000))
    with pytest.raises(SimulationError, match=r"in a row failed.*a = .* key \d+"):
        toys.finish(annealer, lambda batch: noisy(batch) * (1 if next(calls) < good_batches else np.nan))


def test_too_few_particles_are_refused_before_any_simulation():
    with pytest.raises(InputError, match="particles = 6 is too few for 7 parameters"):
        toys.classic(toys.uniform(*"abcdefg"), np.abs, particles=6).start()


def test_a_collapse_keeps_the_last_good_population_and_is_named():
    annealer = toys.classic(PRIOR, np.abs, delta=1e6, resample_after=1e-9)
    last = toys.finish(annealer, identity)
    assert last.stop == "collapsed"
    assert last.particles.distinct() == annealer.particles


def test_an_exact_match_stops_cleanly():
    last = toys.finish(toys.classic(PRIOR, np.abs, budget=10**6), lambda batch: np.round(2 * batch.theta))
    assert last.stop == "exact"
    assert np.abs(last.particles.theta).max() <= 0.25


def test_proposals_outside_the_prior_cost_nothing_and_cannot_loop_for_ever():
    class Outside(Move):
        def propose(self, situation, rng):
            return Proposal(situation.position + 5, 0.0, {})

    last = toys.finish(replace(toys.classic(PRIOR, np.abs, "abcpy", particles=20), move=Outside()), identity)
    assert (last.stop, last.simulations) == ("stuck", 20)


def test_particles_that_never_move_have_not_converged():
    class Withdrawn(Move):
        def propose(self, situation, rng):
            return Proposal(situation.position, -np.inf, {})

    annealer = toys.exact(PRIOR, [0], 0.5)
    assert toys.finish(annealer, identity).stop == "converged"
    assert toys.finish(replace(annealer, move=Withdrawn()), identity).stop == "stuck"
