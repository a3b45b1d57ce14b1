"""A heart cell from a user's model file, paced at one or more rates, as a model of `hpc-abc populate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from hpc_abc.files.jobs.jobfile import FilePath, Integer
from hpc_abc.models import cardiac
from hpc_abc.models.cardiac import loading
from hpc_abc.models.cardiac.definitions import MAX_BEATS, MAX_FACTOR, MEANINGS, VERDICTS
from hpc_abc.populations.built_in import Box, BuiltIn, Dotted, Meaning

MAX_RATES = 4  # of seven biomarkers each
LOWEST_RATE, HIGHEST_RATE = 0.01, 20.0  # Hz
TRACE_TIMES = np.r_[0:10:0.25, 10:40:2, 40:600:5, 600:1001:20]  # ms after the stimulus
BeatCount = Annotated[Integer, Field(ge=1, le=MAX_BEATS)]


@dataclass(frozen=True)
class Paced:
    """Each rate starts from the model's initial state."""

    cell: cardiac.Cell
    beats: int
    periods: tuple[float, ...]  # ms
    accuracy: str

    def warm_up(self) -> None:
        self.cell.warm_up()

    def last_beats(self, factors: np.ndarray) -> list[cardiac.Beats]:
        return [
            self.cell.simulate(factors, self.beats, (), period, accuracy=self.accuracy)
            for period in self.periods
        ]

    def __call__(self, theta: np.ndarray, *, traces: bool = False) -> np.ndarray:
        if not traces:
            return np.hstack([beat.biomarkers for beat in self.last_beats(theta)])
        stimulus = self.cell.stimulus._replace(period=self.periods[0])
        times = TRACE_TIMES.clip(max=stimulus.period)
        beat = self.cell.pace(theta, self.beats, times, stimulus, 0.0, self.accuracy, VERDICTS)
        return np.where(times == TRACE_TIMES, beat.traces, np.nan)


class HeartCell(BuiltIn):
    """What `hpc-abc drug` needs of a population's model."""

    times = TRACE_TIMES
    trace_axes = ("time after the stimulus (ms)", "membrane potential (mV)")
    about_parameters = (
        "Each parameter is a factor on the model's own value: 1 leaves it as it is, and 0.5 halves it."
    )
    accuracy_of_outputs = 0.02

    beats: BeatCount = 5
    accuracy: Literal["production", "fine"] = "production"

    @property
    def suffixes(self) -> dict[str, str]:
        """For each rate: that of the biomarkers' names, and that of their meanings."""
        return {"": ""}

    @property
    def units(self) -> dict[str, str]:
        return {name + suffix: unit for suffix in self.suffixes for name, unit in cardiac.UNITS.items()}

    def check(self, box: Box, block: Mapping[str, float]) -> None:
        for name, (low, high) in box.items():
            if low < 0 or high * max(block.get(name, 1), 1) > MAX_FACTOR:
                raise ValueError(f"{name}: this is a factor on the model's value, from 0 to {MAX_FACTOR:g}")

    def meanings(self, parameters: tuple[str, ...], source: bytes) -> dict[str, Meaning]:
        meanings = {
            name + suffix: Meaning(words + rate)
            for suffix, rate in self.suffixes.items()
            for name, words in MEANINGS.items()
        }
        for name, (words, value) in zip(parameters, self.described(parameters, source), strict=True):
            meanings[name] = Meaning(words, "" if value == "1" else f"A factor of 1 stands for {value}.")
        return meanings

    def described(self, parameters: tuple[str, ...], source: bytes) -> list[tuple[str, str]]:
        """Each one's meaning and value, in the model's file."""
        raise NotImplementedError

    def paced(self, parameters: tuple[str, ...], source: Path | None) -> Paced:
        raise NotImplementedError


def _in_hertz(rates: tuple[float, ...]) -> tuple[float, ...]:
    if odd := [rate for rate in rates if not LOWEST_RATE <= rate <= HIGHEST_RATE]:
        raise ValueError(f"should be in Hz, from {LOWEST_RATE:g} to {HIGHEST_RATE:g}, not {odd[0]:g}")
    if len({f"{rate:g}" for rate in rates}) < len(rates):
        raise ValueError("has a rate twice")
    return rates


Rates = Annotated[
    tuple[float, ...],
    BeforeValidator(lambda rates: [rates] if isinstance(rates, int | float) else rates),
    Field(max_length=MAX_RATES),
    AfterValidator(_in_hertz),
]


class Cardiac(HeartCell):
    trace_caption = "Beat {beats} of every model at the first rate"

    beats: BeatCount = 20
    file: FilePath | None = None
    rates: Rates = ()  # none is the file's own
    constants: Dotted[dict[str, float]] = Field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"The cell model {self.file and self.file.name}"

    @property
    def suffixes(self) -> dict[str, str]:
        if len(self.rates) < 2:
            return super().suffixes
        return {f"_{rate:g}Hz": f", when paced at {rate:g} Hz" for rate in self.rates}

    def check(self, box: Box, block: Mapping[str, float]) -> None:
        if self.file is None:
            raise ValueError('[cardiac] needs a Myokit or CellML model, as in file = "cell.mmt"')
        if not box:
            raise ValueError("[box] needs the constants to vary and their factors, as in ikr.gKr = [0.5, 2]")
        super().check(box, block)

    def source(self, folder: Path) -> Path | None:
        return self.file and folder / self.file

    def described(self, parameters: tuple[str, ...], source: bytes) -> list[tuple[str, str]]:
        return loading.described(source, parameters, self.constants)

    def paced(self, parameters: tuple[str, ...], source: Path | None) -> Paced:
        assert source is not None
        cell = cardiac.load(source, parameters, self.constants)
        periods = tuple(1000 / rate for rate in self.rates) or (cell.period,)
        return Paced(cell, self.beats, periods, self.accuracy)

    def function(self, parameters: tuple[str, ...], source: Path | None) -> Paced:
        return self.paced(parameters, source)
