"""The checks that every posterior gets, whatever its model and sampler, and what they tell the user."""

from collections.abc import Sequence
from dataclasses import replace

from hpc_abc.analysis.fit import UNCHECKED, check_fit, fit_warnings
from hpc_abc.problem.batch import generator
from hpc_abc.problem.model import Model
from hpc_abc.problem.result import Fit, Posterior
from hpc_abc.problem.sample import STOP_REASONS, Sample
from hpc_abc.running.comparison import WIDEST

LEAST_DISTINCT = 0.25  # of the particles

POOLED = f"neighbouring outputs were pooled into {WIDEST:,} sums. A summary may do better."
UNFINISHED = (
    "the budget was too small to converge, so the draws may be too wide or off centre. Raise `simulations`"
)
NOISELESS = "or if the simulator has no noise of its own, give a noise model"


def _fit(model: Model, posterior: Posterior) -> Fit:
    case, predictions = model.measurements(posterior.case), model.predictions(posterior)
    if noise := model.noise(case):
        noise = noise.given(posterior.samples[: len(predictions)], case.observed.shape)
    rng = generator(model.settings.seed, case.name, "check")
    fit = check_fit(case.observed, predictions, noise, rng, test=model.fit_test, any_order=model.any_order)
    return model.reviewed(fit, posterior.case)


def _sampling_warnings(model: Model, posterior: Posterior) -> list[str]:
    record: Sample = posterior.record
    found = list(model.rehearsal.warnings)  # a cause that it names takes the place of the budget
    if record.stop == "unfinished":
        has_errors = model.noise(posterior.case) is not None
        found = found or [f"{UNFINISHED}." if has_errors else f"{UNFINISHED}, {NOISELESS}."]
    elif not record.converged:
        found.append(f"{STOP_REASONS[record.stop]}.")
    elif record.distinct < LEAST_DISTINCT * len(record.key):
        found.append("most of the particles are copies of others, so the sample is smaller than it looks.")
    if record.failures.total:
        late = ", or ran past the time limit" if getattr(model.settings, "time_limit", None) else ""
        found.append(f"some simulations {model.failure}{late}. They were rejected and recorded.")
    return found


def checked(model: Model, posterior: Posterior, more: Sequence[str] = (), reached: bool = True) -> Posterior:
    """With its fit, and its warnings before `more`. A sampler may know that it never `reached` the data."""
    fit = _fit(model, posterior)
    fit = fit if reached or fit.doubtful else fit._replace(misfit=True)
    about_fit = fit_warnings(fit)
    if fit.wild is not None and not fit.misfit:
        label = model.labels(model.measurements(posterior.case))[fit.wild]
        about_fit = (f"the model does not fit {label}, though it fits the rest. Is that value mistyped?",)
    warnings = (*about_fit, *_sampling_warnings(model, posterior), *more)
    return replace(posterior, fit=fit, warnings=tuple(dict.fromkeys(warnings)))


def without_fit_warnings(posterior: Posterior) -> Posterior:
    """For a fit that is judged again, or a simulated case, whose data are the model's own."""
    kept = (
        text
        for text in posterior.warnings
        if text != UNCHECKED and not text.startswith("the model does not fit")
    )
    return replace(posterior, warnings=tuple(kept))
