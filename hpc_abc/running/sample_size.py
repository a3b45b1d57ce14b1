"""How many cases a design needs, going by the people and the noise of a study."""

from typing import Annotated

import pandas as pd
from pydantic import Field

from hpc_abc.analysis import design
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.analysis.power import SIZES, make_trial
from hpc_abc.analysis.trade_offs import ridge_notes
from hpc_abc.errors import InputError
from hpc_abc.files.jobs.jobfile import Integer, Section
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.result import Result
from hpc_abc.running.asking import ask
from hpc_abc.running.cohort_likelihoods import Shared
from hpc_abc.running.cohort_model import is_shared
from hpc_abc.running.planning import Question, designed_case

POWER = 0.8


class Sizing(Section):
    name: str
    effect: float  # a ratio or a difference, as `test` measures that quantity
    sizes: tuple[Annotated[Integer, Field(ge=2, le=100_000)], ...] = (8, 16, 32, 64, 128, 256)


def sample_sizes(
    pool: Pool, study: Result, question: Question, sizing: Sizing
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each size of two equal groups, and the notes."""
    model, is_as_now = study.model, not (question.times or question.outputs or question.wells > 1)
    if question.searched:
        raise InputError("a sample size is for one design: search first, then give its times and outputs")
    if not (is_as_now or is_shared(study)):
        raise InputError("for this model, a sample size is only for the study's own times, outputs and wells")
    planned = None if is_as_now else designed_case(model, study.cohort, question)
    fit = ask(pool, study, design.Question(), required=True, both_ways=False).fit
    assert fit is not None
    if fit.fault:
        raise InputError(f"the study's cohort model gives no numbers, as {fit.fault}")
    if ridge := fit.traded.get(sizing.name):
        raise InputError(
            f"a sample size needs the population of {sizing.name}, which the study cannot place. {ridge}"
        )
    cases = Shared.of(pool, model, [planned], study.emulators).likelihoods() if planned else fit.fitted.cases
    groups = fit.design.groups
    baseline = Posteriors.of(study).reference().name if len(groups) > 1 else groups[0]
    trial = make_trial(fit, cases, baseline, sizing.name, sizing.effect)
    rows = [(size, *trial.power(size)) for size in sizing.sizes]
    if size := trial.size_for(POWER):
        answer = f"About {size:,} {model.noun}s in each group are needed for a power of {POWER:.0%}."
    else:
        answer = f"Even {SIZES[-1]:,} {model.noun}s in each group are too few for a power of {POWER:.0%}."
    whose = f"group {baseline!r}" if baseline else f"{model.noun}s"
    basis = f"That is for unpaired groups like the study's {whose}, which differ in {sizing.name} alone."
    notes = [answer, basis, *fit.notes()]
    if is_as_now and (ridge := ridge_notes(Posteriors.of(study), is_pooled=True).get(sizing.name)):
        notes.append(f"{ridge} So `test` may find a trade-off, and not {sizing.name} itself, at any size.")
    return pd.DataFrame(rows, columns=["size", "power", "power_unadjusted"]), notes
