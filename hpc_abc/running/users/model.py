"""A user's own simulator as a model."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from copy import copy
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.inference import MAX_CASES, InferenceFile
from hpc_abc.files.jobs.jobfile import overlay, parse, read_toml, split
from hpc_abc.problem.batch import Batch, generator
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.joint import JointPrior
from hpc_abc.problem.model import LEVELS, TRAINING, Domain, Method, Model, Rehearsal, Summaries
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import Prior
from hpc_abc.running.users.data import Labels, as_compared, check_conditions
from hpc_abc.running.users.functions import Functions, distances
from hpc_abc.running.users.importing import load_function
from hpc_abc.running.users.noise import split_noise
from hpc_abc.running.users.programs.program import Program
from hpc_abc.running.users.randomness import NO_RANDOMNESS
from hpc_abc.running.users.script_values import ScriptValues
from hpc_abc.running.users.settings import InferenceSettings, Replicates, SimulatorKeys, TableLayout
from hpc_abc.running.users.shipping import Code, code_among
from hpc_abc.running.users.simulator import CaseFields, Simulator, watched
from hpc_abc.samplers.likelihood.repeats import MOST_COLUMNS
from hpc_abc.wording import listed

HELD_SIMULATORS = 64
PREDICTIVE_SHARE = 0.2  # of the budget, at most
FEW_PREDICTIVE = (10, 50)  # to check the fit, where a simulation for each draw would cost too much
MOST_EMULATED = 2_000  # values of a case


def _is_logarithmic(quantiles: np.ndarray) -> bool:
    """Whether the prior is nearer to symmetric in logs."""
    values = quantiles[[5, 99, 100, -6]]
    if not quantiles[0] > 0 or values[0] == values[-1]:
        return False
    natural, logs = (abs(x[0] + x[3] - x[1] - x[2]) / (x[3] - x[0]) for x in (values, np.log(values)))
    return bool(logs < natural)


def _axis(cohort: Cohort) -> str | None:
    """The first condition that has a number for each row of every case."""

    def runs_along(case: Case, name: str) -> bool:
        value = case.conditions[name]
        if np.ma.is_masked(value) or not (
            isinstance(value, list | tuple | range) or hasattr(value, "__array__")
        ):
            return False  # a store would not hold its numbers
        with suppress(ValueError):  # a ragged list
            values = np.asarray(value)
            return values.shape == case.observed.shape[:1] and values.dtype.kind in "iuf"
        return False

    return next(
        (name for name in cohort.cases[0].conditions if all(runs_along(case, name) for case in cohort.cases)),
        None,
    )


def _layout(cohort: Cohort, labels: Labels, outputs: Sequence[str]) -> dict[str, Any]:
    """What a store records of the data's rows and columns."""
    is_one_row = bool(outputs) and all(case.observed.size == len(outputs) for case in cohort.cases)
    axis = None if is_one_row and cohort.cases[0].observed.shape[0] > 1 else _axis(cohort)
    return {"one_row": is_one_row, "labels": labels, "outputs": outputs, "axis": axis}


def _headings(record: dict[str, Any], dimension: str) -> dict[str, str]:
    """Those of the cohort's table, by the names that they have here."""
    layout = (record.get("job") or {}).get("keys", {}).get("table") or {}
    roles = {dimension: layout.get("case"), "group": layout.get("group")}
    headings = roles | layout.get("conditions", {}) | layout.get("constants", {})
    return {name: heading for name, heading in headings.items() if heading}


@lru_cache(HELD_SIMULATORS)
def _simulator(
    code: Code, case: Case, arguments: Labels, time_limit: float | None, labels: Labels, has_noise: bool
) -> Simulator:
    fields = {
        "parameters": arguments,
        "shape": case.observed.shape,
        "time_limit": time_limit,
        "labels": labels,
        "given_shape": () if has_noise else case.given_shape,
        "conditions": case.conditions,
        "gaps": case.gaps,
    }
    return CaseFields(fields).with_code(code)


class OwnModel(Model):
    """As it is read from a store, it has its names and settings, but neither its functions nor its prior."""

    name, kind, noun, dimension = "own", "inference", "data set", "dataset"
    Validation, most_predicted = Replicates, 50_000_000
    defaults: ClassVar[dict[str, Any]] = {}  # keys of a job file, which is all that a subclass needs

    _code: Code
    _script_values: ScriptValues
    _distance_fn: Callable[..., Any] | None
    _prior: JointPrior

    def __init__(self, record: dict[str, Any], quantiles: Mapping[str, np.ndarray]) -> None:
        self._record = record
        self.settings = settings = InferenceSettings.from_record(record)
        self.prior_quantiles = np.column_stack(list(quantiles.values()))
        quantity_fn = settings.page.quantity
        self.parameters = tuple(quantity_fn(name, _is_logarithmic(x)) for name, x in quantiles.items())
        self.outputs = tuple(map(quantity_fn, record.get("outputs", ())))
        self.axis = quantity_fn(record["axis"]) if record.get("axis") else None
        self.title = settings.page.title or f"Estimates of {listed(self.names, 4)}"
        self.headings = _headings(record, self.dimension)
        if rows := record.get("rows"):
            self.headings = {self.place: quantity_fn(rows["heading"]).heading}
            self.row_places = rows["places"]
        self.summaries = Summaries(settings.learn, settings.pilot_size) if settings.learn else None
        self.block, self.has_noise = settings.block, settings.noise is not None
        self.has_repeats = settings.iid
        self.any_order, self.is_one_row = bool(record.get("distance")), bool(record.get("one_row"))

    @classmethod
    def made(
        cls,
        functions: Functions,
        prior: Any,
        given: Cohort,
        table: dict[str, Any],
        columns: Sequence[str] = (),
        **facts: Any,
    ) -> tuple[Self, Cohort]:
        """The checked model and cases. `table` has the settings, and `facts` are recorded with them."""
        from hpc_abc.running.users.priors import make_prior, prior_quantiles

        functions.check()
        check_conditions(functions.simulator, given)
        cohort, labels = as_compared(given, functions.summary)
        outputs = labels or (() if functions.summary else columns)
        noise, scales = split_noise(table.get("noise"), outputs)
        settings = parse(InferenceSettings, table | {"noise": noise})
        functions.check_against(settings)
        prior = make_prior(prior, functions.constraint, scales)
        conditions = [case.conditions for case in cohort.cases]
        if isinstance(functions.simulator, Program):
            functions = functions._replace(simulator=functions.simulator.checked(prior.order, conditions))

        record: dict[str, Any] = {"model": cls.name, **functions.names(), **settings.model_dump(mode="json")}
        record["prior"] = dict(prior.marginals) | dict(prior.constants)
        record |= _layout(cohort, labels, outputs) | {"arguments": prior.order} | facts
        model = cls(record, dict(zip(prior.names, prior_quantiles(prior).T, strict=True)))
        places = [record["axis"], (record.get("rows") or {}).get("heading")]
        settings.page.check([*model.names, *record["outputs"], *filter(None, places)])
        model._code, model._distance_fn, model._prior = Code(*functions[:2]), functions.distance, prior
        model._script_values = ScriptValues(
            functions, prior, *chain.from_iterable(map(code_among, conditions))
        )
        if isinstance(functions.simulator, Program):
            model.failure = "crashed or gave no usable output"
        return model, cohort

    @classmethod
    def from_job(cls, table: dict[str, Any], job: InferenceFile) -> tuple[Self, Cohort | None]:
        table = overlay(cls.defaults, table)
        keys, settings = split(table, SimulatorKeys, job.path)
        # To find the code again, for new cases. The folder is from the store, so both may move together.
        assert job.out is not None
        source = keys.table and {"keys": table, "folder": os.path.relpath(job.folder, job.out.parent)}
        given = keys.cohort(job)
        facts = {"job": source, "named": keys.is_named, "rows": keys.counted_rows(job.folder)}
        return cls._from_keys(keys, settings, job.folder, given, **facts)

    @classmethod
    def _from_keys(
        cls, keys: SimulatorKeys, settings: dict[str, Any], folder: Path, given: Cohort, **facts: Any
    ) -> tuple[Self, Cohort]:
        references = (getattr(keys, role) for role in Functions._fields)
        functions = Functions(*(reference and load_function(reference, folder) for reference in references))
        if keys.program:
            functions = functions._replace(simulator=Program.of(keys.program, folder))
        if keys.table and not functions.summary:
            # A simulator may then name its outputs by the table's headings.
            facts["labels"] = keys.table.outputs if len(keys.table.outputs) > 1 else ()
        columns = keys.table.outputs if keys.table else keys.columns or ()
        return cls.made(functions, keys.priors(), given, settings, columns, **facts)

    @classmethod
    def job_keys(cls) -> set[str]:
        return {*SimulatorKeys.model_fields, *InferenceSettings.model_fields}

    @classmethod
    def from_record(cls, record: dict[str, Any], quantiles: Mapping[str, np.ndarray]) -> Self:
        return cls(record, quantiles)

    def record(self) -> dict[str, Any]:
        return self._record

    def description(self) -> str:
        return f"{super().description()} and the simulator “{self._record['simulator']}”"

    def identity(self) -> dict[str, Any]:
        from hpc_abc.files.fingerprint import fingerprint

        # Draws show what the quantiles do not, such as a correlation.
        parts: dict[str, Any] = {
            "prior": self._prior.sample(len(LEVELS), generator("identity")).astype(np.float32)
        }
        functions = Functions(
            self._code.function, self._code.reduce, self._distance_fn, self._prior.constraint_fn
        )
        parts |= {f"{role}'s code and constants": f for role, f in functions._asdict().items() if f}
        layout = ("named", "outputs", "axis", "one_row", "rows", "labels", "arguments")
        unused = ("model", "diagnosis", "page", "job", *layout)
        program = {}
        if isinstance(functions.simulator, Program):
            program = parts.pop("simulator's code and constants").identity()
        settings = {key: value for key, value in self._record.items() if key not in unused}
        settings["iid"] = settings.get("iid") or None  # as in stores that lack it
        orders = {
            "order of parameters": self._record["arguments"],
            "order of outputs": self._record["labels"] or None,
        }
        return (
            settings
            | orders
            | program
            | {f"checksum of the {name}": fingerprint(part) for name, part in parts.items()}
        )

    def _keys(self) -> tuple[SimulatorKeys, dict[str, Any], TableLayout]:
        if not self._record.get("job"):
            raise InputError(
                "new cases need a store that was made from a job file with a `[table]`, which says how "
                "to read them and where the simulator is"
            )
        keys, settings = split(self._record["job"]["keys"], SimulatorKeys, None)
        assert keys.table is not None
        return keys, settings, keys.table

    def with_cases(self, store: Path, table: Path, job: Path | None = None) -> tuple[Model, Cohort]:
        keys, settings, layout = self._keys()
        folder = store.parent / self._record["job"]["folder"]
        if job:
            keys, folder = split(overlay(self.defaults, read_toml(job)), SimulatorKeys, job)[0], job.parent
            layout = keys.table or layout
        elif keys.program:
            raise InputError(
                f"{store} was made with a program. A store may come from anyone, so no command in it is run. "
                "Name the job file again, with --job JOB.toml"
            )
        given = layout.model_copy(update={"group": None}).read(table)  # a new case need not have one
        return self._from_keys(keys, settings, folder, given)

    def simulating(self, store: Path, cohort: Cohort) -> Model:
        job = self._record.get("job")
        if not job or self._record.get("summary") or job["keys"].get("program"):  # a store runs no command
            raise InputError(
                f"the simulator cannot be run from {store}. Give its job file instead, or from Python call "
                "hpc_abc.plan with the simulator and this store as `study`"
            )
        keys, settings, _ = self._keys()
        return self._from_keys(keys, settings, store.parent / self._record["job"]["folder"], cohort)[0]

    def read_cohort(self, path: Path, keep: tuple[str, ...] = ()) -> Cohort:
        return as_compared(self._keys()[2].read(path, keep), self._code.reduce, self._record["labels"])[0]

    def check(self, cohort: Cohort, cases: int) -> None:
        if cases > MAX_CASES:
            raise InputError(f"there should be 1 to {MAX_CASES:,} data sets, not {cases:,}")
        first = cohort.cases[0]
        for case in cohort.cases:
            self.noise(case)
            if self.has_repeats and not self.has_noise and case.observed[0].size > MOST_COLUMNS:
                raise InputError(
                    f"with `iid`, the first axis holds the repeats, each of at most {MOST_COLUMNS} values. "
                    f"The data have the shape {case.observed.shape}"
                )
            if case.observed.shape != first.observed.shape and not (
                case.conditions or case.gaps or first.gaps
            ):
                raise InputError(
                    f"the data set {case.name!r} has the shape {case.observed.shape}, but the first has "
                    f"{first.observed.shape}. Write NaN for missing values, or give each its `conditions`"
                )

    def simulator(self, case: Case) -> Simulator:
        return _simulator(
            self._code,
            case,
            tuple(self._record["arguments"]),
            self.settings.time_limit,
            tuple(self._record["labels"]),
            self.has_noise,
        )

    def simulate(self, batch: Batch, case: Case) -> np.ndarray:
        return self.simulator(case)(batch.theta, batch.keys)

    def _rehearsal(self, session: Any, case: Case) -> Rehearsal:
        from hpc_abc.running.users.programs.trial import NOT_RANDOM, Trial, try_program
        from hpc_abc.running.users.randomness import Randomness, check_randomness, most_calls

        simulator, plan = self.simulator(case), (self._prior, self.settings.seed, self.settings.simulations)
        if simulator.program:
            trial = partial(try_program, session, self, simulator, case, *plan)
            calls, failed, warnings = session.remember("trial", Trial, trial)
            is_absent = NOT_RANDOM in warnings
        else:
            check = partial(
                check_randomness,
                session.pool,
                simulator,
                *plan,
                batched=self.block > 0,
                has_noise=self.has_noise,
            )
            calls, failed, is_absent = session.remember(
                "randomness", Randomness, check, lambda found: found.calls > 0
            )
            warnings = (NO_RANDOMNESS,) if is_absent else ()
        # As much is set aside whichever case was tried, so that no posterior depends on that.
        reserved = most_calls(self.settings.simulations) if calls else 0
        return Rehearsal(calls, reserved, failed, tuple(warnings), is_absent)

    @contextmanager
    def running(self, session: Any, case: Case) -> Iterator[Model]:
        program = self.simulator(case).program
        with watched(), program.running(session) if program else nullcontext():
            model = copy(self)
            model.rehearsal = self._rehearsal(session, case)
            try:
                yield model
            finally:
                _simulator.cache_clear()

    def prior(self, case: Case | None) -> Prior:
        return self._prior

    def method(self, case: Case) -> Method:
        """Every draw is simulated afresh if the budget and the memory allow; or else a few, if of use."""
        settings = self.settings
        budget, particles = settings.simulations - settings.pilot_size, settings.particles
        if settings.sampler == "emulation":  # each case counts it in full, so none depends on who shares it
            budget -= self.domain(case).simulations
        most = min(int(PREDICTIVE_SHARE * budget), self.most_predicted // max(case.observed.size, 1))
        budget -= self.rehearsal.reserved
        replicates = particles
        if particles > most:
            spare = budget - particles if settings.anneals_particles else budget
            few = min(FEW_PREDICTIVE[1], most, spare)
            replicates = few if few >= FEW_PREDICTIVE[0] else 0
        options = {"staggered": True} if settings.sampler == "tempering" else {}
        return Method(self._sampler(), particles, budget - replicates, replicates, options)

    def _sampler(self) -> str:
        if self.settings.sampler not in ("likelihood", "own-distance"):
            return self.settings.sampler
        if self.rehearsal.is_deterministic:  # so there is no likelihood to learn
            return "smc-abc"
        return "own-distance" if self._record.get("distance") else "likelihood"

    def domain(self, case: Case) -> Domain:
        if case.observed.size > MOST_EMULATED:
            raise InputError(
                f"an emulator takes at most {MOST_EMULATED:,} values, not {case.observed.size:,}"
            )
        return super().domain(case)._replace(simulations=min(TRAINING, self.settings.simulations // 4))

    def simulator_identity(self) -> dict[str, Any]:
        unused = ("seed", "particles", "simulations", "method", "noise")
        return {key: value for key, value in self.identity().items() if key not in unused}

    def noise(self, case: Case) -> Noise | None:
        return self.settings.noise and self.settings.noise.noise(case.observed.shape, self.names)

    def distance(self, case: Case, learned: Any) -> Callable[[np.ndarray], np.ndarray] | None:
        return partial(distances, self._distance_fn, case) if self._distance_fn else None
