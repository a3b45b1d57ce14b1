"""A sheet for each case: is it unusual, does the model fit it, and what does the test make of it?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import pandas as pd

from hpc_abc.analysis.cautions import other_warnings
from hpc_abc.analysis.checks import recorded_settings
from hpc_abc.analysis.diagnosis import DISCLAIMER
from hpc_abc.analysis.fit import MISFIT_LEVEL
from hpc_abc.analysis.residuals import is_misfit, suspect_value, verdict_on_fit
from hpc_abc.analysis.trade_offs import ridge_notes
from hpc_abc.analysis.usual import Measured, Outlier, Standing, Usual
from hpc_abc.problem.result import Posterior
from hpc_abc.problem.sample import STOP_REASONS
from hpc_abc.report import style
from hpc_abc.report.blocks import Block, Note, Section, Sheet
from hpc_abc.report.sections.case_charts import MOST_PARAMETERS, CaseCharts
from hpc_abc.report.sections.phrases import called, capitalised, ended, sentence
from hpc_abc.report.sections.tables import INFERRED_NOISE, Tables
from hpc_abc.wording import counted, first_few, listed

NAMED = 4  # values or quantities, in one sentence
MOST_SETTINGS = 6  # in a subtitle
UNUSUAL, PERHAPS, ORDINARY = "unusual", "perhaps unusual", "not clearly unusual"


@dataclass(frozen=True)
class Reading:
    """Of one case, beside the reference group."""

    posterior: Posterior
    measured: Measured | None
    standings: list[Standing]  # of the quantities that its data inform
    uninformed: list[str]

    @property
    def is_sound(self) -> bool:
        """Whether its estimates can be judged."""
        return verdict_on_fit(self.posterior) in ("ok", "unchecked") and self.posterior.record.converged

    @property
    def outliers(self) -> list[Outlier]:
        return self.measured.outliers if self.measured else []

    @property
    def far(self) -> list[Outlier]:
        return [one for one in self.outliers if one.is_far]

    @property
    def outside(self) -> list[Standing]:
        return [one for one in self.standings if one.side and self.is_sound]

    @property
    def is_compared(self) -> bool:
        has_range = any(one.has_range for one in self.standings)
        return self.is_sound and (has_range or bool(self.measured and self.measured.judged))

    @property
    def answer(self) -> str:
        """In one word, or nothing."""
        if self.far or any(one.is_clear for one in self.outside):
            return UNUSUAL
        if not self.is_compared:
            return ""
        return PERHAPS if self.outside else ORDINARY


@dataclass(frozen=True, eq=False)
class Sheets:
    cases: Tables  # that get a sheet: those of the study, or new ones
    study: Tables
    verdicts: pd.DataFrame | None  # `verdict_table`, for some of the cases or all
    no_verdict: str  # why the others have none; nothing if the study has no test to speak of

    @cached_property
    def usual(self) -> Usual:
        return Usual(self.study.posteriors, self.study.modelled.fit)

    @cached_property
    def others(self) -> str:
        """Those that a case is set beside."""
        if self.usual.group:
            return f"the {style.label(self.usual.group)} group"
        return f"the other {self.cases.model.noun}s"

    @cached_property
    def readings(self) -> dict[int, Reading]:
        return {index: self._reading(index) for index in self.cases.with_sheets}

    def _reading(self, index: int) -> Reading:
        cases = self.cases
        posterior = cases.result[cases.posteriors.cases[index]]
        uninformed = list(compress(cases.model.names, cases.uninformed[index]))
        quantities = [one for one in cases.estimated if one.name not in uninformed]
        measured = self.usual.measured(posterior.case, cases.data.series[index])
        return Reading(posterior, measured, self.usual.standings(posterior, quantities), uninformed)

    @cached_property
    def _charts(self) -> CaseCharts:
        return CaseCharts(self.cases, self.study, self.others)

    @cached_property
    def _rivals(self) -> list[tuple[str, dict[str, str]]]:
        return list(self.cases.model.rival_causes(self.cases.result))

    @cached_property
    def _ridges(self) -> dict[str, str]:
        return ridge_notes(self.study.posteriors, is_pooled=False)

    @cached_property
    def _verdicts(self) -> dict[str, dict]:
        rows = [] if self.verdicts is None else self.verdicts.to_dict("records")
        return {row[self.cases.model.dimension]: row for row in rows}

    def verdict_on(self, name: str) -> str:
        return (self._verdicts[name]["verdict"] or "withheld") if name in self._verdicts else ""

    def all(self) -> list[Sheet]:
        return [self._sheet(index, reading) for index, reading in self.readings.items()]

    def _sheet(self, index: int, reading: Reading) -> Sheet:
        posterior, charts = reading.posterior, self._charts
        blocks: list[Block] = [*self._answer(reading), *self._fit(posterior), *self._verdict(posterior)]
        blocks += charts.fit(index, reading.measured)
        blocks += charts.estimates(index, reading.standings, reading.is_sound)
        blocks += [*self._limits(reading), Section("Show the pairs plot", [charts.pairs(index)], folded=True)]
        return Sheet(posterior.case.name, self._subtitle(posterior), blocks)

    def _subtitle(self, posterior: Posterior) -> str:
        model, case = self.study.model, posterior.case
        facts = {"group": case.group} if case.group else {}
        settings = [
            f"{style.label(model.headings.get(name, name))}: {style.label(str(value))}"
            for name, value in (facts | recorded_settings(model, case)).items()
        ]
        return first_few(settings, MOST_SETTINGS)

    def _values(self, outliers: list[Outlier]) -> str:
        return listed((f"{self.cases.label(x.output, x.place)} ({x.side})" for x in outliers), NAMED)

    def _answer(self, reading: Reading) -> Iterator[Note]:
        """The first thing to know."""
        posterior, noun = reading.posterior, self.cases.model.noun
        text = " ".join(self._grounds(reading))
        if is_misfit(posterior):
            yield Note(
                f"The model does not fit this {noun}.", f"So its estimates mean little. {text}", "caution"
            )
        elif suspect := suspect_value(self.cases.model, posterior):
            yield Note(f"The value of {suspect} may be mistyped.", f"Check it first. {text}", "caution")
        elif not posterior.record.converged:
            reason = sentence(STOP_REASONS[posterior.record.stop])
            yield Note("The computation did not finish.", f"{reason} {text}", "caution")
        elif reading.answer == UNUSUAL:
            text += " This proves no fault: among so many values, chance can put one outside."
            yield Note(f"Unusual beside {self.others}.", text, "caution")
        elif reading.answer == PERHAPS:
            yield Note(f"Perhaps unusual beside {self.others}, but not clearly.", text)
        elif reading.answer == ORDINARY:
            yield Note(f"Nothing is clearly unusual beside {self.others}.", text)
        elif len(self.study.result) > 1:
            reason = self.usual.obstacle(posterior.case) or "too few are like it, or the data say too little"
            yield Note(f"This {noun} cannot be set beside {self.others}.", sentence(reason))

    def _grounds(self, reading: Reading) -> Iterator[str]:
        for one in sorted(reading.outside, key=lambda one: not one.is_clear)[:NAMED]:
            verb = "is" if one.is_clear else "is probably"
            yield f"{called(one.quantity, capital=True)} {verb} {one.side} the usual range."
        yield from dict.fromkeys(filter(None, (self._ridges.get(x.quantity.name) for x in reading.outside)))
        if reading.answer == ORDINARY and (rough := [one for one in reading.standings if one.is_rough]):
            names = listed((called(one.quantity) for one in rough), NAMED)
            yield f"Outside the usual range, but too roughly known to judge: {names}."
        elif reading.answer == ORDINARY and any(one.has_range for one in reading.standings):
            yield "No estimate lies outside its usual range."
        lacking = [called(one.quantity) for one in reading.standings if not one.has_range]
        if reading.answer == ORDINARY and lacking:
            yield f"There is no usual range for {listed(lacking, NAMED)}, so a fault there could go unseen."
        if reading.far:
            yield f"Measured far outside the usual band: {self._values(reading.far)}."
        elif reading.outliers:
            yield f"Just outside the usual band: {self._values(reading.outliers)}."
            if reading.answer != UNUSUAL:  # which has its own word on chance
                yield "Chance puts 1 value in 20 there."
        elif reading.measured and reading.measured.judged:
            yield "No measurement lies outside the usual band."

    def _fit(self, posterior: Posterior) -> Iterator[Note]:
        """`_answer` has the bad news."""
        verdict = verdict_on_fit(posterior)
        if verdict == "unchecked":
            yield Note("The fit was not checked:", "there were too few simulations.", "caution")
        elif verdict == "ok":
            is_sharp = self.cases.model.has_noise and not self.cases.infers_noise
            share = min(max(posterior.fit.p, 0.01), 0.99)
            text = f"Chance gives a worse fit {share:.0%} of the time. Under {MISFIT_LEVEL:.0%} is a misfit."
            text += f" {INFERRED_NOISE}" if self.cases.infers_noise else ""
            yield Note("The model fits." if is_sharp else "No misfit was found.", text)

    def _verdict(self, posterior: Posterior) -> Iterator[Note]:
        noun, row = self.cases.model.noun, self._verdicts.get(posterior.case.name)
        if row is None or not row["verdict"]:
            if reason := (row["withheld"] if row else self.no_verdict):
                yield Note("The test gives no verdict:", ended(reason))
            return
        verdict, rate, low, high = (row[key] for key in ("verdict", "error_rate", "error_low", "error_high"))
        text = f"Tried on the study's {noun}s, that verdict was wrong {rate:.0%} of the time"
        text += f" (95% interval: {low:.0%} to {high:.0%})."
        text += " That takes all groups as equally common."
        if self.cases is self.study:
            text += f" The test did not learn from this {noun}."
        yield Note(f"The test's verdict: most like {verdict}.", text)

    def _limits(self, reading: Reading) -> Iterator[Block]:
        posterior, model = reading.posterior, self.cases.model
        if reading.uninformed:
            vague = (called(one) for one in model.parameters if one.name in reading.uninformed)
            text = f"The data say little about {listed(vague, MOST_PARAMETERS)}. A fault could go unseen."
            yield Note("Not judged.", text)
        name = posterior.case.name
        faults = list(map(capitalised, other_warnings(posterior)))
        faults += [
            f"The fit has {signs[name]}, but {causes}" for causes, signs in self._rivals if name in signs
        ]
        faults += self.cases.remarks.get(name, [])
        if self.usual.group and self.study.posteriors.reference().guessed:
            faults.append(self.study.posteriors.reference_note())
        if self.cases is not self.study and (count := len(self.study.cautions)):
            faults.append(f"The study itself has {counted(count, 'caution')}: see its report.")
        if faults:
            yield Note("Caution.", " ".join(faults), "caution")
        if self.usual.group or model.introduction:
            yield f"{DISCLAIMER} It must not decide anyone's care."
