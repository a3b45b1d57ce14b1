"""From a user's question to the cohort models that answer it, or to the reason why there are none."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from hpc_abc.analysis.cautions import NOISIER
from hpc_abc.analysis.checks import MEASURED_VALUES, confounding_table
from hpc_abc.analysis.design import NONE, Design, Question, make_design, pairing_columns, revisited
from hpc_abc.analysis.fit import MISFIT_LEVEL
from hpc_abc.analysis.population import CohortFit, Modelled, noise_table
from hpc_abc.analysis.posteriors import MAX_GROUPS
from hpc_abc.analysis.residuals import stays_wild
from hpc_abc.analysis.words import number
from hpc_abc.errors import InputError, SimulationError
from hpc_abc.files.tables.names import likeness
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Fit, Posterior, Result
from hpc_abc.running.cohort_likelihoods import obstacle
from hpc_abc.running.cohort_model import fit_cohort, make_scorer, members
from hpc_abc.wording import counted, listed

CASE_BY_CASE = (
    "The effects rest on each one's own posterior. A prior pulls those together, so a true effect may lie "
    "beyond its interval, and no covariate or pairing is allowed for."
)
BLAMED = (0.1, 3)  # a share and a number of doubtful cases, from which the stated noise is the first suspect
FEWEST_FOR_NOISE = 8  # cases
NOISIER_BY = 1.25  # the whole interval of a scale must lie so far above the stated one
NOISIEST = 4.0  # times the stated scale. Beyond that, the model is likelier to be wrong than the settings.


def _unmodelled(reason: str, question: Question, required: bool) -> Modelled:
    if required or question.paired or set(map(likeness, question.adjust)) - {NONE}:
        raise InputError(f"that needs a model of the whole cohort, and there is none here: {reason}")
    return Modelled(notes=(f"There is no model of the whole cohort: {reason}. {CASE_BY_CASE}",))


def _design_notes(design: Design) -> Iterator[str]:
    pairs = combinations(design.groups, 2)
    for column in sorted({name for pair in pairs for name in design.entangled(*pair)}):
        yield (
            f"Some groups share no value of {column!r}, so its effect cannot be parted from theirs. With "
            "--adjust none you get the two together."
        )
    for column in () if design.paired else pairing_columns(design):
        yield f"The column {column!r} seems to pair the {design.model.noun}s. If so, give --paired {column}."


def _wider(result: Result, design: Design, question: Question) -> tuple[Design | None, list[str]]:
    """With the other confounded columns too, as far as they can be parted from the groups."""
    table, wider, notes = confounding_table(members(result, design)), None, []
    known = {
        MEASURED_VALUES,
        design.paired,
        *(one.name for one in design.covariates),
        *pairing_columns(design),
    }
    for column in (name for name in table["setting"][table["confounded"]] if name not in known):
        asked = question._replace(adjust=(*question.adjust, column))
        try:
            wider, question = make_design(result.model, result.cohort.cases, asked), asked
        except InputError as error:
            notes.append(f"There is no result adjusted for {column!r}: {error}.")
    return wider, notes


def _fit_wider(
    pool: Pool, result: Result, design: Design, question: Question
) -> tuple[CohortFit | None, list[str]]:
    """Nobody asked for it, so its failure must not cost the answer."""
    wider, notes = _wider(result, design, question)
    if wider is None:
        return None, notes
    try:
        return fit_cohort(pool, result, wider), notes
    except (InputError, SimulationError) as error:
        return None, [*notes, f"There is no result adjusted for the other confounded columns: {error}."]


def ask(
    pool: Pool, result: Result | None, question: Question, *, required: bool = False, both_ways: bool = True
) -> Modelled:
    """If there can be no model, the notes say why; or an error does, if it is `required` or asked for."""
    if result is None:
        return _unmodelled("it needs a store, and not a table of estimates", question, required)
    if reason := obstacle(result):
        return _unmodelled(reason, question, required)
    design = make_design(result.model, result.cohort.cases, question)
    if design.is_too_small:
        return _unmodelled(f"there are too few {result.model.noun}s", question, required)
    if len(design.groups) > MAX_GROUPS:
        return _unmodelled(f"it takes at most {MAX_GROUPS} groups", question, required)
    try:
        fit = fit_cohort(pool, result, design)
    except (InputError, SimulationError) as error:
        return _unmodelled(str(error), question, required)
    notes = [*fit.notes(), *_design_notes(design)]
    if not both_ways or fit.fault:
        return Modelled(fit, None, tuple(notes))
    wider, more = _fit_wider(pool, result, design, question)
    if wider:
        more += [f"In the further results: {note}" for note in wider.notes() if note not in notes]
    return Modelled(fit, wider, (*notes, *more))


def ask_scorer(
    pool: Pool, result: Result | None, question: Question, asked: Modelled | None = None
) -> Modelled:
    """Of a person's visits in one group only the first counts, or the others would give its label away.

    `asked` is what `ask` gave for the same question, if that is at hand.
    """
    again: list[Case] = []
    if result is not None:
        again = revisited(result.model, result.cohort.cases)[1]
        result = result.with_(one for one in result.values() if one.case not in again)
    modelled = asked if asked and not again else ask(pool, result, question, both_ways=False)
    if result is None or modelled.fit is None:
        return Modelled()
    notes = modelled.fit.notes()
    if again:
        notes.append(f"Left out of the scores: {counted(len(again), 'later visit')} of the same people.")
    return Modelled(notes=tuple(notes), scorer=make_scorer(result, modelled.fit))


def _noisier(fit: CohortFit) -> str:
    """The sentence that names the noise as the cause, or nothing."""
    table, noun = noise_table(fit), fit.design.model.noun
    noisier = table[table["scale_low"] > NOISIER_BY * table["stated"]]
    if noisier.empty or (noisier["scale"] > NOISIEST * noisier["stated"]).any():
        return ""
    scales = (
        f"{row.output} {number(row.scale, 2)} (stated: {number(row.stated, 2)})"
        for row in noisier.itertuples()
    )
    return (
        f"The noise is larger than the settings say: {listed(scales)}. The cause is the laboratory, or an "
        f"error of the model that all {noun}s share, so each one's fit was judged at that noise. Their own "
        "posteriors are too narrow: run again with these scales under `noise`."
    )


def _judged_again(model: Model, posterior: Posterior, p: float, factors: np.ndarray) -> Posterior:
    """No noise excuses a value that the model knows to be implausible. And p sums over the values."""
    if not posterior.fit.doubtful or not p >= MISFIT_LEVEL or model.reviewed(Fit(p), posterior.case).doubtful:
        return posterior
    if stays_wild(model, posterior, factors):
        return posterior
    from hpc_abc.running.cautions import without_fit_warnings  # which imports the samplers

    return replace(without_fit_warnings(posterior), fit=Fit(p))


def at_inferred_noise(pool: Pool, result: Result, asked: Modelled | None = None) -> Result:
    """If many cases are blamed for a noise that they all share, they are judged again at that noise."""
    doubtful = sum(posterior.fit.doubtful for posterior in result.values())
    if len(result) < FEWEST_FOR_NOISE or doubtful < max(BLAMED[0] * len(result), BLAMED[1]):
        return result
    try:
        fit = (asked or ask(pool, result, Question(), both_ways=False)).fit
    except InputError:  # of a column that the groups are compared at, which is for `test` to name
        return result
    if fit is None or not (note := _noisier(fit)):
        return result
    p = dict(zip((case.name for case in fit.design.cases), fit.fitted.sampled.p.tolist(), strict=True))
    factors = np.exp(np.median(fit.fitted.sampled.draws.log_noise, axis=0))
    posteriors = (
        _judged_again(result.model, one, p.get(name, np.nan), factors) for name, one in result.items()
    )
    return result.with_(posteriors, identity=result.identity | {NOISIER: note})
