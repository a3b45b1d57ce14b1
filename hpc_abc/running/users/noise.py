"""A user's `noise`: errors that the simulator leaves out, whose scales are known or are inferred."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.distributions import distribution
from hpc_abc.files.jobs.jobfile import Positive, Section
from hpc_abc.problem.noise import KNOWN, Noise
from hpc_abc.wording import listed

NAME = "noise"


class NoiseModel(Section):
    scale: Any  # a number, or one for each output; in place of a number, the name of the parameter that it is
    dof: Annotated[Positive, Field(ge=1)] | None = None  # of a Student-t; None is normal
    log_floor: Positive | None = None  # if set, errors are on logs, and smaller values count as this

    @model_validator(mode="after")
    def _check_scale(self) -> "NoiseModel":
        known = [x for x in np.array(self.scale, object).flat if not str(x).startswith(NAME)]
        if not all(isinstance(x, float) and 0 < x < np.inf for x in known):
            raise ValueError(
                "scale should be given, and above 0: a number or a distribution, or one for each output"
            )
        return self

    def noise(self, shape: tuple[int, ...], parameters: Sequence[str]) -> Noise:
        entries = np.array(self.scale, object)
        places = [parameters.index(x) if isinstance(x, str) else KNOWN for x in entries.flat]
        column = np.array(places, int).reshape(entries.shape)
        try:
            scale = np.broadcast_to(np.where(column == KNOWN, entries, 1.0).astype(float), shape)
        except ValueError:
            raise InputError(f"noise has the shape {entries.shape}, but the data have {shape}") from None
        return Noise(scale, self.dof or np.inf, self.log_floor, column)


def _is_prior(entry: Any) -> bool:
    return hasattr(entry, "support") or (isinstance(entry, Mapping) and "distribution" in entry)


def _known_scale(value: Any) -> Any:
    if not isinstance(value, bool):
        with suppress(TypeError, ValueError, OverflowError):
            return np.asarray(value, float).tolist()
    raise InputError(f"noise: a scale should be a number or a distribution, not {value!r:.60}")


def _scale_prior(value: Any, name: str) -> Any:
    prior = distribution(name, dict(value)) if isinstance(value, Mapping) else value
    if callable(prior):
        raise InputError(f"the prior of {name!r} lacks its arguments, as in stats.halfnorm(0, 5)")
    if not np.min(prior.support()[0]) >= 0:
        raise InputError(
            f"the prior of {name!r} should allow no negative scale, as halfnorm and loguniform do"
        )
    return prior


def _has_names(scale: Any) -> bool:
    """A Series with row numbers or dates has a scale for each row, as an array does."""
    if isinstance(scale, Mapping):
        return True
    return hasattr(scale, "items") and all(isinstance(name, str) for name, _ in scale.items())


def _by_output(scale: Any, outputs: Sequence[str]) -> Any:
    """Along the last axis, in the outputs' order."""
    given = {str(name): value for name, value in scale.items()}
    if sorted(given) != sorted(outputs):
        known = f"the outputs are {listed(outputs)}" if outputs else "the data's outputs have no names"
        raise InputError(
            f"noise is given for {listed(given)}, but {known}. Its other keys are scale, dof and log_floor"
        )
    columns = [given[name] for name in outputs]
    if any(map(_is_prior, columns)):
        return columns
    try:
        return np.stack(np.broadcast_arrays(*columns), axis=-1)
    except ValueError:
        raise InputError("noise: the outputs' scales should be numbers, or arrays of one length") from None


def split_noise(given: Any, outputs: Sequence[str]) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    """The keys of a `NoiseModel`, and the priors of the scales that are inferred, by their names."""
    if given is None:
        return None, {}
    is_table = (
        isinstance(given, Mapping)
        and not NoiseModel.model_fields.keys().isdisjoint(given)
        and not _is_prior(given)
    )
    table, priors = dict(given) if is_table else {"scale": given}, {}

    def entry(value: Any, name: str) -> Any:
        if not _is_prior(value):
            return _known_scale(value)
        priors[name] = _scale_prior(value, name)
        return name

    scale: Any = table.get("scale")
    if _has_names(scale) and not _is_prior(scale):
        scale = _by_output(scale, outputs)
    if isinstance(scale, list | tuple) and any(map(_is_prior, scale)):
        labels = outputs if len(outputs) == len(scale) else range(len(scale))
        names = (f"{NAME}_{label}".replace("/", " per ") for label in labels)  # HDF5 parts names at a slash
        return table | {"scale": list(map(entry, scale, names))}, priors
    return table | {"scale": entry(scale, NAME)}, priors
