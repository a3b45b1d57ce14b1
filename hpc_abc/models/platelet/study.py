"""The platelet study as a model: a donor is a case, whose conditions are its times and starting counts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, Self

import numpy as np

from hpc_abc import summaries
from hpc_abc.errors import InputError
from hpc_abc.files.jobs.inference import InferenceFile
from hpc_abc.models import platelet
from hpc_abc.models.platelet import starting_counts as starts
from hpc_abc.models.platelet import wells
from hpc_abc.models.platelet.donors import Donor, Donors
from hpc_abc.models.platelet.settings import LOG_FLOOR, PROTOCOLS, Settings, Validation, read_settings
from hpc_abc.problem.batch import Batch
from hpc_abc.problem.case import Case, Cohort
from hpc_abc.problem.model import LEVELS, Domain, Method, Model, Quantity, Summaries
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import Flat, Marginal, NormalisedPrior, Prior
from hpc_abc.problem.repeats import pooled
from hpc_abc.problem.result import Fit, Posterior, Result

MAX_PREDICTIVE = 100_000_000  # donors × particles × times; each takes 64 bytes, in memory and in the store
REMEMBERED = 2_000  # simulations, by the screened move
SUMMARISED = platelet.OUTPUTS[:3]
# The emulator's domain: its times in s, and the median and log sd of the starting NAP and AP counts.
KNOTS = np.array([0, 0.5, 1, 2, 5, 10, 20, 35, 60, 120, 300, 900, platelet.MAX_TIME])
COUNTS = ((170_000.0, 0.4), (4_800.0, 0.8))


def _quantity(name: str, logarithmic: bool) -> Quantity:
    return Quantity(name, platelet.UNITS[name], platelet.MEANINGS[name], logarithmic)


class Platelets(Model):
    name, noun, dimension, title = "platelet", "donor", "donor", "Platelet function study"
    outputs, axis = tuple(_quantity(name, True) for name in platelet.OUTPUTS), Quantity("time", "s")
    splits_outputs = True
    Validation, most_predicted = Validation, MAX_PREDICTIVE * len(platelet.OUTPUTS)

    def __init__(self, settings: Settings) -> None:
        self.settings: Settings = settings
        ranges, chosen = [settings.prior[name] for name in platelet.PARAMETERS], settings.summaries
        self.parameters = tuple(map(_quantity, platelet.PARAMETERS, (one.logarithmic for one in ranges)))
        self.prior_quantiles = np.column_stack([one.quantiles(LEVELS) for one in ranges])
        self.has_noise = settings.has_noise
        # Without a noise model a posterior does not try to match each value.
        self.fit_test = "matched" if settings.has_noise else "whitened"
        if chosen.method != "none":
            self.summaries = Summaries(
                chosen.method, chosen.pilot, chosen.model_dump(exclude={"method", "pilot"})
            )

    @classmethod
    def from_job(cls, table: dict[str, Any], job: InferenceFile) -> tuple[Self, Cohort | None]:
        model = cls(read_settings(table, job.path))
        return model, model.read_cohort(job.cohort, job.keep) if job.cohort else None

    @classmethod
    def job_keys(cls) -> set[str]:
        return {*Settings.model_fields, "particles"}

    @classmethod
    def from_record(cls, record: dict[str, Any], quantiles: Mapping[str, np.ndarray]) -> Self:
        return cls(Settings.model_validate(record))

    def read_cohort(self, path: Path, keep: tuple[str, ...] = ()) -> Cohort:
        from hpc_abc.models.platelet.cohort import read_cohort

        return read_cohort(path, keep).cohort()

    def named_groups(self) -> list[str]:
        usual = PROTOCOLS[self.settings.protocol].get("diagnosis", {}).get("parameters", {})
        return [
            name
            for name in super().named_groups()
            if name not in usual or name == self.settings.diagnosis.reference
        ]

    def check(self, cohort: Cohort, cases: int) -> None:
        particles, times = self.settings.sampler.particles, len(cohort.cases[0].observed)
        if cases * particles * times > MAX_PREDICTIVE:
            raise InputError(
                f"{cases:,} donors × {particles:,} particles × {times:,} times is past the limit of "
                f"{MAX_PREDICTIVE:,}. Use fewer particles, or split the cohort"
            )

    # Inference

    def simulate(self, batch: Batch, case: Case) -> np.ndarray:
        """θ is the seven parameters, then the two starting counts unless they are taken as measured."""
        theta, counts = batch.theta[:, : len(platelet.PARAMETERS)], self.extra_inputs(batch.theta, case)
        times = case.conditions["time"]
        later = platelet.simulate(
            theta, counts[:, 0], counts[:, 1], self.settings.layer, times[times > 0], keys=batch.keys
        )
        return later if times[0] else starts.after_start(later, counts)

    def warm_up(self) -> None:
        platelet.simulate(np.array([platelet.TYPICAL]), 1, 1, self.settings.layer)

    @cached_property
    def _marginals(self) -> dict[str, Marginal]:
        ranges = {name: self.settings.prior[name] for name in platelet.PARAMETERS}
        return {name: Flat(own.low, own.high, own.logarithmic) for name, own in ranges.items()}

    def prior(self, case: Case | None) -> Prior:
        if case is None:
            return Prior(self._marginals)
        settings, marginals = self.settings, dict(self._marginals)
        if settings.starting_counts == "uncertain":
            marginals |= starts.count_priors(settings, case)
        if contradicted := starts.Contradicted.of(settings, case):
            marginals["nap0"] = contradicted.prior
        kind = NormalisedPrior if settings.sampler.coordinates == "normal" else Prior
        return kind(marginals, log_weight=contradicted.log_width if contradicted else 0.0)

    def method(self, case: Case) -> Method:
        chosen = self.settings.sampler
        options: dict[str, Any] = {"move": chosen.move, "inflation": chosen.inflation}
        if self.has_noise:
            sampler = "emulation" if chosen.move == "emulated" else "tempering"
            options["move"] = "screened" if chosen.move == "emulated" else chosen.move
            options |= {"schedule": (chosen.unmoved, chosen.finally_unmoved), "remembered": REMEMBERED}
        else:
            sampler = "sabc"
            options |= {"schedule": (chosen.speed, chosen.delta, chosen.resample_after)}
        return Method(sampler, chosen.particles, chosen.budget, chosen.particles, options, counts_all=False)

    def noise(self, case: Case) -> Noise:
        scales = self.settings.noise
        later = [getattr(scales, name) for name in platelet.OUTPUTS]
        at_start = case.conditions["time"][:, None] == 0
        return Noise(np.where(at_start, [*later[:2], scales.nap0, scales.ap0], later), scales.dof, LOG_FLOOR)

    def distance(
        self, case: Case, learned: summaries.Learned | None
    ) -> Callable[[np.ndarray], np.ndarray] | None:
        """Euclidean, in the learned summaries or else in the log residuals over their noise scales."""
        if self.has_noise:
            return None

        def summarised(values: np.ndarray) -> np.ndarray:
            if learned:
                return summaries.apply(learned.summary, self.features(case, values, learned.places))
            return self.noise(case).transform(values)[:, case.measured]

        return partial(_euclidean, summarised, summarised(case.observed[None]))

    def aligned(self, cohort: Cohort) -> Cohort:
        """Every donor is predicted at all of the study's times."""
        return replace(cohort, cases=Donors.of(cohort).on_one_grid())

    def fitted(self, case: Case) -> Case:
        donor = Donor.of(case)
        if self.settings.sampler.move == "emulated":
            # With the published times, the sampler's simulations serve as most studies' predictions.
            earlier = [time for time in platelet.TIMES if time < donor.times.max(initial=0)]
            times = np.sort(np.append(donor.times, np.setdiff1d(earlier, donor.times)))  # once for each well
            donor = replace(donor, times=times, values=Donors((donor,)).grid(times)[0])
        own = donor.case()
        if starts.Contradicted.of(self.settings, case) is None:
            return own
        whole = self.measurements(own)
        whole.observed[0, platelet.OUTPUTS.index("ap")] = np.nan  # that count is in its prior already
        return whole

    def continuing(self, record: dict[str, Any]) -> Self:
        sampler = self.settings.sampler
        if "move" in sampler.model_fields_set or record.get("sampler", {}).get("move") != "screened":
            return self
        return type(self)(
            self.settings.model_copy(update={"sampler": sampler.model_copy(update={"move": "screened"})})
        )

    # Emulators

    def domain(self, case: Case) -> Domain:
        """One for all donors."""
        blank = np.ones((len(KNOTS), len(platelet.OUTPUTS)))
        return Domain(Case("emulator", blank, {"time": KNOTS}), extras=COUNTS, interpolates=True)

    def extra_inputs(self, theta: np.ndarray, case: Case) -> np.ndarray:
        """The starting counts: those in θ, unless they are taken as measured."""
        counts = theta[:, len(platelet.PARAMETERS) :]
        return counts if counts.size else np.tile(starts.starting_counts(case), (len(theta), 1))

    def simulator_identity(self) -> dict[str, Any]:
        return {"layer": self.settings.layer}

    # Learned summaries

    def lesson(self, teachers: Cohort) -> tuple[np.ndarray, np.ndarray]:
        times = reduce(np.intersect1d, [np.unique(Donor.of(case).times) for case in teachers.cases])
        observed = np.vstack([self.features(case, case.observed[None], times) for case in teachers.cases])
        # A network needs the starting counts to serve every donor; the published DSSL leaves them out.
        if np.isnan(observed[:, :-2]).any(axis=0).all() or self.settings.summaries.method == "dssl":
            observed[:, -2:] = np.nan
        return times, observed

    def features(self, case: Case, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The summarised outputs at those times (a mean of wells, or NaN), then the starting counts."""
        grid = np.full((len(values), len(places), len(SUMMARISED)), np.nan)
        times, values = pooled(case.conditions["time"], values)
        _, target, source = np.intersect1d(places, times, return_indices=True)
        grid[:, target] = values[:, source, : len(SUMMARISED)]
        return np.hstack(
            [grid.reshape(len(values), -1), np.tile(starts.starting_counts(case), (len(values), 1))]
        )

    def feature_names(self, case: Case, places: np.ndarray) -> list[str]:
        return [
            *(self.label(name, time) for time in places for name in SUMMARISED),
            "nap at 0 s",
            "ap at 0 s",
        ]

    def pilot_cases(self, teachers: Cohort, places: np.ndarray) -> tuple[Case, ...]:
        blank = np.ones((len(places), len(platelet.OUTPUTS)))
        return tuple(Case(case.name, blank, case.conditions | {"time": places}) for case in teachers.cases)

    # Validation

    def validation_design(self, validation: Any, cohort: Cohort | None) -> tuple[Model, Cohort]:
        """With no cohort or one truth: clusters, size and nap at the published times."""
        model = type(self)(
            self.settings.model_copy(update={"layer": validation.layer or self.settings.layer})
        )
        if cohort and not validation.truth:
            return model, cohort
        counts = validation.truth or {"nap0": platelet.TYPICAL_NAP, "ap0": platelet.TYPICAL_AP}
        values = np.tile([1, 1, 1, np.nan], (len(platelet.TIMES), 1))
        donor = Donor("typical", "", np.array(platelet.TIMES, float), values, counts["nap0"], counts["ap0"])
        return model, Cohort((donor.case(),))

    # Reading the results

    introduction = (
        "A donor's blood runs over a plate, where platelets stick and form clusters. A model of that process "
        "is fitted to each donor. It has seven parameters: rates and speeds that cannot be measured directly."
    )
    terms = {"shear": "a setting of the instrument: how strongly the blood flows over the plate"}  # noqa: RUF012
    finer_labels, most_compared = ("subgroup",), MAX_PREDICTIVE
    instrument_settings = ("shear",)
    usual_spread = 0.35  # the priors span up to 400-fold, for disease; this is about twofold between people
    extra_quantities = (
        Quantity("nap0", platelet.UNITS["nap"], "starting count of non-activated platelets", True),
        Quantity("ap0", platelet.UNITS["ap"], "starting count of activated platelets", True),
    )
    table_units = {name: platelet.UNITS[name] for name in platelet.PARAMETERS}  # noqa: RUF012

    def design(self, case: Case) -> dict[str, Any]:
        """None: the starting counts are measurements."""
        return {}

    def prior_text(self, name: str) -> str:
        bounds = self.settings.prior[name]
        return f"{bounds.low:g} to {bounds.high:g}, {bounds.distribution}"

    def description(self) -> str:
        return f"analysed with the “{self.settings.protocol}” protocol"

    def rival_causes(self, result: Result) -> Iterator[tuple[str, dict[str, str]]]:
        from hpc_abc.models.platelet import lookalikes

        return lookalikes.rival_causes(result)

    def rivals_of_difference(self, result: Result, parameter: str) -> str:
        from hpc_abc.models.platelet import lookalikes

        return lookalikes.rivals_of_difference(result, parameter)

    def measurements(self, case: Case) -> Case:
        """With a row for time 0."""
        counts = np.array([[case.conditions["nap0"], case.conditions["ap0"]]])
        (observed,) = starts.after_start(case.observed[None], counts, np.nan)
        return replace(
            case,
            observed=observed,
            conditions={**case.conditions, "time": np.append(0, case.conditions["time"])},
        )

    def labels(self, case: Case) -> list[str]:
        return [label + rank for label, rank in zip(super().labels(case), wells.ranks(case), strict=True)]

    def predictions(self, posterior: Posterior) -> np.ndarray:
        counts = posterior.samples[: len(posterior.simulated), len(platelet.PARAMETERS) :]
        return starts.after_start(
            posterior.simulated, counts if counts.size else starts.starting_counts(posterior.case)
        )

    def reviewed(self, fit: Fit, case: Case) -> Fit:
        return starts.reviewed(fit, case)

    def content(self, case: Case) -> Any:
        return Donor.of(case).rows().tolist()


def _euclidean(
    summarise_fn: Callable[[np.ndarray], np.ndarray], target: np.ndarray, results: np.ndarray
) -> np.ndarray:
    return np.linalg.norm(summarise_fn(results) - target, axis=1)[:, None]
