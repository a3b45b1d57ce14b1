"""Takes up a user's own simulations, once fresh ones have shown that they came from this simulator."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.problem.archive import Earlier, Given
from hpc_abc.problem.batch import Batch, generator, simulation_keys
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.sample import Bank, Failures
from hpc_abc.running.agreement import Verdict, agreement
from hpc_abc.running.banks import design
from hpc_abc.running.blocks import Blocks
from hpc_abc.running.comparison import WIDEST, Comparison
from hpc_abc.running.resumable import Session
from hpc_abc.running.table import simulate_cases
from hpc_abc.summaries import Learned

# Of the given θ, each of which is simulated twice: a few at first, and then as many as the share pays for.
FIRST_TRIED, MOST_TRIED, SHARE = 30, 500, 0.04
LEVEL = 0.002  # the chance that the right simulations are refused, at each of those two looks


def _refusal(verdict: Verdict, labels: np.ndarray, calls: int) -> InputError:
    where = "their values" if verdict.value is None else labels[verdict.value]
    cause = f"they differ most in the {verdict.sign} of {where}"
    if verdict.sign == "failures":
        cause = "they differ in how often they fail. Keep each failed simulation, as a row of NaN"
    return InputError(
        f"reuse: the simulations are not from this simulator. {calls} fresh ones at the same theta disagree "
        f"with x (p = {verdict.p:.1g}): {cause}. They may come from other code or other conditions, be in "
        "another order, or have been selected by their results"
    )


def _looks(given: Given, budget: int) -> list[int]:
    """How many θ have been tried at each."""
    first = min(FIRST_TRIED, len(given.theta))
    if (lacking := 2 * first - budget) > 0:
        raise InputError(
            f"reuse: {2 * first} fresh simulations must test that x came from this simulator, but the "
            f"budget is {lacking} short of that. Raise `simulations`"
        )
    last = min(MOST_TRIED, len(given.theta), int(SHARE * budget / 2))
    return [first, last] if last > first else [first]


def tested(session: Session, model: Model, given: Given, case: Case) -> tuple[Batch, np.ndarray]:
    """Two fresh simulations at each of the first θ, and their results. The given ones must agree."""
    looks, seed = _looks(given, model.method(case).budget), model.settings.seed
    keys = simulation_keys(2 * looks[-1], seed, "agreement", given.checksum)
    batch = Batch(np.repeat(given.theta[: looks[-1]], 2, axis=0), keys)
    blocks, fresh = Blocks(model.block, model.prior(case).arguments), np.empty((0, *case.observed.shape))
    values = np.flatnonzero(case.measured)[:: math.ceil(case.measured.sum() / WIDEST)]
    for count in looks:
        more = {case: batch.rows(slice(len(fresh), 2 * count))}
        results = simulate_cases(session, model, blocks, more, f"tests at {count} reused rows")[case]
        fresh, own = np.concatenate([fresh, results]), given.results[design(case)][:count]
        triples = np.concatenate([own.reshape(count, 1, -1), fresh.reshape(count, 2, -1)], axis=1)
        verdict = agreement(triples[:, :, values], generator(seed, "agreement", count))
        if verdict.p <= LEVEL:
            raise _refusal(verdict, np.array(model.labels(case))[values], len(fresh))
    return batch, fresh


def from_arrays(
    given: Given,
    trial: tuple[Case, Batch, np.ndarray],
    model: Model,
    cases: Sequence[Case],
    learned: Learned | None,
) -> dict[str, Earlier]:
    """The `trial` is the case that `tested` was given, with what it returned. Each case pays for that."""
    tried, batch, fresh = trial
    failed = batch.rows(~tried.succeeded(fresh))
    failures = Failures(model.prior(tried).arguments(failed.theta), failed.keys, len(failed.keys))

    @cache  # so that cases share one copy
    def whole(key: str) -> Bank:
        if key != design(tried):
            return Bank(given.position, given.results[key])
        again = np.repeat(given.position[: len(fresh) // 2], 2, axis=0)
        return Bank(np.concatenate([given.position, again]), np.concatenate([given.results[key], fresh]))

    reduced: dict[tuple[str, bytes], np.ndarray] = {}

    def earlier(case: Case) -> Earlier:
        (position, results), comparison = whole(design(case)), Comparison(model, case, learned)
        if comparison.is_plain:
            outputs, columns = results.reshape(len(results), -1), case.measured.ravel()
        else:
            if (key := (design(case), case.measured.tobytes())) not in reduced:
                reduced[key] = comparison(results)
            outputs, columns = reduced[key], None
        return Earlier(Bank(position, outputs), columns, len(fresh), failures, given.checksum)

    return {case.name: earlier(case) for case in cases}
