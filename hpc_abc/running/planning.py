"""From a question about a design to its answer: the grid, the simulated cases and their emulators."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from hpc_abc.analysis import planning
from hpc_abc.errors import InputError
from hpc_abc.files.jobs.jobfile import Integer, Section, Seed
from hpc_abc.parallel.pool import Pool
from hpc_abc.problem.batch import generator
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import Model
from hpc_abc.problem.repeats import occurrence
from hpc_abc.problem.result import Result
from hpc_abc.running.emulating import domain_name, learn_emulators
from hpc_abc.running.resumable import Session
from hpc_abc.samplers.emulation.emulator import normalised
from hpc_abc.samplers.emulation.likelihood import CaseEmulator
from hpc_abc.wording import counted, listed, unknown

MOST_DOMAINS = 4  # sets of conditions, each with its own emulator, that the simulated cases take in turn
MOST_VALUES = 1_000  # on the grid, and in a design
ROUND_TIMES = np.outer(10.0 ** np.arange(-12, 13), [1, 2, 5]).ravel()
EARLIEST = 1 / 200  # of the last time, for the candidates of a search
ROUGH = 0.7  # the emulator's spread, in noise scales, beyond which its normal shape matters


class Question(Section):
    times: Annotated[list[float], Field(min_length=1, max_length=MOST_VALUES)] | None = None
    outputs: Annotated[list[str], Field(min_length=1)] | None = None
    wells: Annotated[Integer, Field(ge=1, le=100)] = 1
    parameters: Annotated[list[str], Field(min_length=1)] | None = None  # that a search is for
    measurements: Annotated[Integer, Field(ge=1, le=200)] | None = None  # search for a design of so many
    add: Annotated[Integer, Field(ge=1, le=200)] | None = None  # or for so many beside the present ones
    cases: Annotated[Integer, Field(ge=2, le=2_000)] = 64  # to simulate
    seed: Seed = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.measurements and self.add:
            raise ValueError("give `measurements` for a whole new design or `add` for extra ones, not both")
        if self.parameters and not self.searched:
            raise ValueError("a search for some parameters needs a limit: give `measurements` or `add`")
        return self

    @property
    def searched(self) -> int:
        return self.measurements or self.add or 0


@dataclass(frozen=True)
class Plan:
    spreads: pd.DataFrame  # a row for each parameter
    design: pd.DataFrame  # a row for each value that is measured
    notes: tuple[str, ...]


class Grid(NamedTuple):
    """The values that a design may hold: a table, as a case's data are."""

    rows: np.ndarray
    columns: list[str]
    present: np.ndarray  # (rows, columns) wells, in the design that is in use
    asked: np.ndarray  # likewise: the design to judge, or the candidates of a search


def _commonest(model: Model, cohort: Cohort) -> Case:
    """A case with the design that most have."""
    designs = [(model.rows(case).tobytes(), case.measured.tobytes()) for case in cohort.cases]
    return cohort.cases[designs.index(Counter(designs).most_common(1)[0][0])]


def _times(model: Model, usual: Case, question: Question) -> np.ndarray:
    own = model.rows(usual)
    if question.times is None and not question.searched and _has_free_axis(model, usual):
        return own[usual.measured.reshape(len(own), -1).any(axis=1)]  # the rest are other cases' times
    if question.times is None:
        is_near = (EARLIEST * own.max() <= ROUND_TIMES) & (own.max() >= ROUND_TIMES)
        return np.union1d(own, ROUND_TIMES[is_near]) if _has_free_axis(model, usual) else own
    if not _has_free_axis(model, usual):
        raise InputError(
            "other times need a simulator with one condition, and only one, that runs along its rows"
        )
    times, domain = np.array(question.times), model.domain(usual)
    if domain.interpolates:
        times, knots = times[times != 0], model.rows(domain.case)  # the start is always measured
        low, high = knots[knots > 0][[0, -1]]
        if not len(times) or times.min() < low or times.max() > high:
            raise InputError(f"the times should be from {low:g} to {high:g}")
    return times


def _length(condition: Any) -> int | None:
    if isinstance(condition, list | tuple):  # which may be ragged
        return len(condition)
    return np.shape(condition)[0] if np.ndim(condition) else None


def _has_free_axis(model: Model, case: Case) -> bool:
    return model.axis is not None and len(case.observed) not in map(_length, model.design(case).values())


def _grid(model: Model, usual: Case, question: Question) -> Grid:
    own, columns, times = model.rows(usual), model.columns(usual), _times(model, usual, question)
    for name in question.outputs or ():
        if name not in columns:
            raise InputError(unknown("output", name, columns))
    measured = usual.measured.reshape(len(own), len(columns)).astype(int)
    if _has_free_axis(model, usual):
        rows = np.union1d(own, times)
        present, repeats = (rows[:, None] == own) @ measured, (rows[:, None] == times).sum(axis=1)
    else:
        rows, present, repeats = own, measured, np.ones(len(own), int)
    if question.outputs:
        chosen = np.isin(columns, question.outputs)
    else:
        chosen = (measured.sum(axis=0) > 0) | bool(question.searched)
    is_as_now = not (question.times or question.outputs or question.searched)
    asked = question.wells * (present if is_as_now else np.outer(repeats, chosen))
    if max(asked.size, asked.sum()) > MOST_VALUES:
        raise InputError(f"a design may have at most {MOST_VALUES:,} values, and as many wells")
    return Grid(rows, columns, present, asked)


def _on_grid(model: Model, case: Case, usual: Case, grid: Grid) -> Case:
    """With its own conditions but the grid's times, and every value measured."""
    if not _has_free_axis(model, usual):
        return replace(usual, observed=np.ones(usual.observed.shape))
    assert model.axis is not None
    blank = np.ones((len(grid.rows), *usual.observed.shape[1:]))
    return replace(case, observed=blank, conditions=case.conditions | {model.axis.name: grid.rows}, gaps=None)


def _patterns(model: Model, cases: Sequence[Case]) -> list[Case]:
    """Each case, or if it would need yet another emulator, one of those that have one."""
    names = [domain_name(model.domain(case)) for case in cases]
    kept = list(dict(zip(names, cases, strict=True)).items())[:MOST_DOMAINS]
    known, others = {name for name, _ in kept}, cycle(case for _, case in kept)
    return [case if name in known else next(others) for name, case in zip(names, cases, strict=True)]


def _subjects(
    pool: Pool, model: Model, cohort: Cohort, study: Result | None, grid: Grid, question: Question
) -> list[planning.Subject]:
    """A study's cases in turn, each at a draw from its posterior; or else draws from the prior."""
    rng, usual = generator(question.seed, "plan"), _commonest(model, cohort)
    order = np.resize(rng.permutation(len(cohort.cases)), question.cases)
    originals = [cohort.cases[i] for i in order]
    patterns = _patterns(model, [_on_grid(model, case, usual, grid) for case in originals])
    # A user's code may have changed since the study. Only the cache would notice.
    known = study.emulators if study and study.model is model else {}
    with Session(pool, None, {}) as session, model.running(session, patterns[0]) as model:
        emulators = learn_emulators(session, model, patterns, known)
    subjects = []
    for original, case in zip(originals, patterns, strict=True):
        prior = normalised(model.prior(replace(case, observed=case.observed * np.nan)))
        if study:
            (position,) = planning.positions_of(prior, rng.choice(study[original.name].samples, 1))
        else:
            (position,) = prior.draw(1, rng)
        emulator = CaseEmulator.of(emulators[domain_name(model.domain(case))], model, case, prior)
        noise = model.noise(case)
        assert noise is not None
        subjects.append(planning.Subject(emulator, prior, noise.at(case.measured), position))
    return subjects


def _spreads(
    model: Model, subjects: Sequence[planning.Subject], design: np.ndarray, seed: int
) -> pd.DataFrame:
    draws = [
        planning.posterior_draws(subject, design.ravel(), generator(seed, "plan", number))
        for number, subject in enumerate(subjects)
    ]
    return planning.spread_table(model, np.array(draws))


def _wanted(model: Model, usual: Case, question: Question) -> list[int]:
    noise = model.noise(usual)
    assert noise is not None
    for name in question.parameters or ():
        if name not in model.names:
            raise InputError(unknown("parameter", name, model.names))
        if np.any(noise.column == model.names.index(name)):
            raise InputError(
                f"a search cannot serve {name!r}: any measurement tells as much of a noise scale"
            )
    return [model.names.index(name) for name in question.parameters or model.names]


def plan(pool: Pool, model: Model, cohort: Cohort, study: Result | None, question: Question) -> Plan:
    """The cohort gives the present design and the conditions. `model` must be able to simulate."""
    if not model.has_noise:
        raise InputError("a plan needs a noise model, which says how exact each measurement is")
    if study and (study.model.names != model.names or not study.keys() >= {x.name for x in cohort.cases}):
        raise InputError(f"the study has other parameters than the model, or lacks some {model.noun}s")
    usual = _commonest(model, cohort)
    grid, wanted = _grid(model, usual, question), _wanted(model, usual, question)
    fixed = grid.present if question.add else np.zeros_like(grid.present)
    room = (grid.asked - fixed).clip(0)
    if question.searched > room.sum():
        raise InputError(
            f"there are only {room.sum()} measurements to choose from. Allow more times or wells"
        )
    subjects = _subjects(pool, model, cohort, study, grid, question)
    design = grid.asked
    if question.searched:
        added = planning.search(subjects, fixed.ravel(), room.ravel(), question.searched, wanted)
        design = fixed + added.reshape(fixed.shape)
    spreads = _spreads(model, subjects, design, question.seed)
    if question.searched:
        spreads["spread_now"] = _spreads(model, subjects, grid.present, question.seed)["spread"]

    rows, columns = np.nonzero(design)
    names, places = np.array(grid.columns)[columns], grid.rows[rows]
    wells = {"wells": design[rows, columns], "wells_now": grid.present[rows, columns]}
    labels, source = np.array(list(map(model.label, names, places))), "the study" if study else "the prior"
    notes = [f"From {counted(len(subjects), f'simulated {model.noun}')}, drawn from {source}."]
    if question.searched:
        new = np.repeat(labels, (design - fixed)[rows, columns])
        notes.append(f"{'Add' if question.add else 'Measure'} {listed(new, len(new))}.")
    if question.times:  # as they were read, since 0,5 may have meant a half
        times = [f"{time:g}" for time in np.sort(question.times)]
        notes.append(f"The times asked for: {listed(times, 12)}.")
    if len(rough := labels[planning.scatter_over_noise(subjects)[design.ravel() > 0] > ROUGH]):
        notes.append(
            "The spreads may be too wide: the simulator's scatter or the emulator's error rivals the "
            f"noise of {listed(rough, 4)}."
        )
    return Plan(spreads, pd.DataFrame({model.place: places, "output": names} | wells), tuple(notes))


def designed_case(model: Model, cohort: Cohort, question: Question) -> Case:
    """With a row for each well of the design that is asked about. Its values mean nothing."""
    usual = _commonest(model, cohort)
    grid = _grid(model, usual, question)
    wells = grid.asked.max(axis=1)
    rows = np.repeat(np.arange(len(wells)), wells)
    is_measured = occurrence(rows)[:, None] < grid.asked[rows]
    case = _on_grid(model, usual, usual, grid._replace(rows=grid.rows[rows]))
    return replace(case, observed=np.where(is_measured, 2.0, np.nan))
