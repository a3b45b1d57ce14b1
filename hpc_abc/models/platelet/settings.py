"""The settings of a platelet study. A protocol is a named set of them, and a job file may change any."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.inference import (
    MAX_CASES,
    MAX_PARTICLES,
    MAX_SIMULATIONS,
    DiagnosisSettings,
    ValidationSettings,
)
from hpc_abc.files.jobs.jobfile import (
    Integer,
    Positive,
    Section,
    Seed,
    flat,
    overlay,
    parse,
    read_toml,
    with_options,
)
from hpc_abc.models import platelet
from hpc_abc.wording import unknown

LOG_FLOOR = 1.0  # an output of 0 counts as one cluster, µm² or platelet, so that its log is finite
SWEEPS_ALLOWED = 200  # the budget, where none is set; annealing to temperature 1 needs far fewer


_LIMITS = dict(zip(platelet.PARAMETERS, platelet.MAX_THETA, strict=True))
_LIMITS |= {"nap0": platelet.MAX_NAP, "ap0": platelet.MAX_AP}


class Range(Section):
    distribution: Literal["uniform", "log-uniform"]
    low: Annotated[float, Field(ge=0)]
    high: Positive

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low = {self.low:g} must be below high = {self.high:g}")
        if self.low == 0 and self.logarithmic:
            raise ValueError("a log-uniform range must start above 0")
        return self

    @property
    def logarithmic(self) -> bool:
        return self.distribution == "log-uniform"

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        if self.logarithmic:
            return self.low * (self.high / self.low) ** levels
        return self.low + (self.high - self.low) * levels


Scale = Annotated[Positive, Field(ge=1e-4, le=10)]


class NoiseSettings(Section):
    """The scales of the Student-t errors in the logs of the measurements."""

    clusters: Scale = 0.10
    size: Scale = 0.09
    nap: Scale = 0.05
    ap: Scale = 0.4
    nap0: Scale = 0.056
    ap0: Scale = 0.4
    dof: Annotated[Positive, Field(ge=1, le=1000)] = 4


class SummarySettings(Section):
    method: Literal["none", "dssl", "sasl", "tlsl"] = "none"
    neighbours: Annotated[Integer, Field(ge=1)] = 6
    components: Annotated[Integer, Field(ge=1)] = 2
    regularisation: Annotated[Positive, Field(lt=1)] = 0.5
    tune: bool = False
    pilot: Annotated[Integer, Field(ge=1)] = 20_000


class SamplerSettings(Section):
    particles: Annotated[Integer, Field(ge=1, le=MAX_PARTICLES)] = 510
    simulations: Annotated[Integer, Field(ge=1, le=MAX_SIMULATIONS)] | None = None
    energy: Literal["noise", "rank"] = "noise"
    move: Literal["emulated", "screened", "mixture", "differential", "gaussian"] = "emulated"
    coordinates: Literal["normal", "natural"] = "normal"
    inflation: Annotated[Positive, Field(le=100)] = 0.8
    # The schedule that goes with the noise energy
    unmoved: Annotated[Positive, Field(lt=1)] = 0.35
    finally_unmoved: Annotated[Positive, Field(lt=1)] = 0.1
    # The schedule that goes with the rank energy
    speed: Annotated[Positive, Field(ge=1e-3, le=1e3)] = 1.0
    delta: Annotated[Positive, Field(le=10)] = 0.1
    resample_after: Positive = 2.0

    @model_validator(mode="before")
    @classmethod
    def _expand_preset(cls, table: Any) -> Any:
        return with_preset(table) if isinstance(table, dict) else table

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.budget < self.particles:
            raise ValueError(f"simulations = {self.budget} is fewer than particles = {self.particles}")
        if self.move in ("emulated", "screened") and (self.energy, self.coordinates) != ("noise", "normal"):
            raise ValueError(f'the {self.move} move needs energy = "noise" and coordinates = "normal"')
        return self

    @property
    def budget(self) -> int:
        return self.simulations or SWEEPS_ALLOWED * self.particles


class Settings(Section):
    protocol: str
    seed: Seed = 0
    layer: Literal["mixed", "pinned"]
    starting_counts: Literal["uncertain", "exact"]
    prior: dict[str, Range]
    noise: NoiseSettings = Field(default_factory=NoiseSettings)
    summaries: SummarySettings = Field(default_factory=SummarySettings)
    sampler: SamplerSettings = Field(default_factory=SamplerSettings)
    diagnosis: DiagnosisSettings = Field(default_factory=DiagnosisSettings)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, bounds in self.prior.items():
            if bounds.high > (limit := _LIMITS[name]):
                raise ValueError(f"prior.{name}: high = {bounds.high:g} is past the limit of {limit:g}")
        if self.has_noise and self.summaries.method != "none":
            raise ValueError(
                'learned summaries need sampler.energy = "rank", as in sampler.preset = "classic"'
            )
        return self

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_parameters(cls, table: Any) -> Any:
        prior = table.get("prior")
        for name in prior if isinstance(prior, dict) else ():
            if name not in platelet.PARAMETERS:
                raise ValueError(unknown("parameter", str(name), platelet.PARAMETERS))
        return table

    @property
    def has_noise(self) -> bool:
        """Whether the posteriors allow for measurement noise."""
        return self.sampler.energy == "noise"


def _ranges(distribution: str, **bounds: tuple[float, float]) -> dict[str, Any]:
    return {
        name: {"distribution": distribution, "low": low, "high": high} for name, (low, high) in bounds.items()
    }


PRESETS: dict[str, dict[str, Any]] = {
    "exact": {"energy": "noise", "move": "screened", "coordinates": "normal"},
    "classic": {"energy": "rank", "move": "differential", "coordinates": "normal"}
    | {"speed": 1.0, "delta": 0.1, "resample_after": 2.0},
    "abcpy": {"energy": "rank", "move": "gaussian", "coordinates": "natural", "inflation": 2.0}
    | {"speed": 0.3, "delta": 0.2, "resample_after": 1.0},
}

PROTOCOLS: dict[str, dict[str, Any]] = {
    "calibrated": {
        "layer": "mixed",
        "starting_counts": "uncertain",
        "prior": _ranges("log-uniform", pAd=(2, 200), pAg=(2, 200), pT=(0.05, 20), pF=(1e-4, 1.5e-2))
        | _ranges("uniform", aT=(0, 11))
        | _ranges("log-uniform", vAP=(3e-4, 9e-3), vNAP=(7e-5, 9e-4)),
    },
    "paper": {
        "layer": "pinned",
        "starting_counts": "exact",
        "prior": _ranges("uniform", pAd=(5, 150), pAg=(5, 150), pT=(0.1, 10), pF=(1e-4, 9e-3), aT=(0, 10))
        | _ranges("uniform", vAP=(1e-3, 9e-3), vNAP=(1e-4, 9e-4)),
        "summaries": {"method": "dssl"},
        "sampler": {"preset": "abcpy", "simulations": 10_220},
        "diagnosis": {"parameters": {"COPD": "pAg", "dialysis": "aT"}},
    },
}


def _named(kind: str, name: Any, known: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    if str(name) not in known:
        raise InputError(unknown(kind, str(name), known))
    return known[name]


def with_preset(sampler: dict[str, Any]) -> dict[str, Any]:
    rest = {key: value for key, value in sampler.items() if key != "preset"}
    return _named("preset", sampler["preset"], PRESETS) | rest if "preset" in sampler else rest


def _with_protocol(table: Mapping[str, Any]) -> dict[str, Any]:
    protocol = table.get("protocol", "calibrated")
    return overlay(_named("protocol", protocol, PROTOCOLS) | {"protocol": protocol}, table)


def make_settings(protocol: str = "calibrated", **changes: Any) -> Settings:
    """A protocol with changes, as in `make_settings("paper", sampler={"particles": 100})`."""
    return parse(Settings, _with_protocol({"protocol": protocol, **changes}))


class Validation(ValidationSettings):
    donors: Annotated[Integer, Field(ge=2, le=MAX_CASES)] = 300
    layer: Literal["mixed", "pinned"] | None = None  # a control: simulate the donors with this layer

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.truth is not None:
            super().check_truth(list(_LIMITS))
        for name, value in (self.truth or {}).items():
            if not 0 < value <= _LIMITS[name]:
                raise ValueError(
                    f"truth: {name} = {value:g} is not above 0, or is past the limit of {_LIMITS[name]:g}"
                )
        return self

    @property
    def cases(self) -> int:
        return self.donors

    def name(self, number: int) -> str:
        return f"sim{number}"

    def check_truth(self, names: Sequence[str]) -> None:
        """It always has the starting counts, though they may not be inferred."""


# Keys that take effect only where another key has one of these values.
_NEEDS = {
    ("sampler.unmoved", "sampler.finally_unmoved"): ("sampler.energy", "noise"),
    ("sampler.speed", "sampler.delta", "sampler.resample_after"): ("sampler.energy", "rank"),
    ("sampler.inflation",): ("sampler.move", "gaussian"),
    ("summaries.neighbours", "summaries.components"): ("summaries.method", "dssl"),
    ("summaries.regularisation", "summaries.tune"): ("summaries.method", "dssl"),
    ("summaries.pilot",): ("summaries.method", "sasl", "tlsl"),
}


def _refuse_idle_keys(settings: Settings, given: Mapping[str, Any]) -> None:
    """A key may repeat its default, so that a store's settings make a job file."""
    values, defaults = flat(settings.model_dump()), flat(make_settings().model_dump())
    for keys, (switch, *choices) in _NEEDS.items():
        for key in keys:
            if key in given and values[key] != defaults.get(key) and values[switch] not in choices:
                needed = " or ".join(f'"{choice}"' for choice in choices)
                raise InputError(f'{key} needs {switch} = {needed}: with "{values[switch]}" it does nothing')


def read_settings(table: Mapping[str, Any], source: Path | None) -> Settings:
    """From a job file's keys. `particles`, which every model takes, stands for `sampler.particles`."""
    if {"particles", "sampler.particles"} <= flat(read_toml(source)).keys():  # an option may override either
        raise InputError(f"{source}: particles and sampler.particles are one setting. Keep one of them")
    rest = {key: value for key, value in table.items() if key != "particles"}
    table = with_options(rest, {"sampler": {"particles": table.get("particles")}})
    settings = parse(Settings, _with_protocol(table), source)
    _refuse_idle_keys(settings, flat(table))
    return settings
