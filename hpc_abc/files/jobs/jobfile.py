"""Job files: TOML, checked against a model, with errors that name the key and suggest the nearest one."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from hpc_abc.errors import InputError
from hpc_abc.wording import unknown

MAX_BYTES = 1_000_000
Model = TypeVar("Model", bound=BaseModel)


class Section(BaseModel):
    """A table of a job file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return table

    def narrowed(self, base: type[Model]) -> Model:
        """Without the keys that `base` lacks."""
        return base.model_validate(self.model_dump(include=set(base.model_fields)))


def _refuse_truth_values(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def file_path(name: str | Path) -> Path:
    """A file's name as a user typed it, with `~` expanded."""
    if not isinstance(name, str | os.PathLike) or "\0" in str(name) or not Path(name).name:
        raise InputError(f"should name a file, not {str(name)!r:.60}")
    return Path(os.path.expanduser(name))  # noqa: PTH111  (Path's own raises for an unknown user)


FilePath = Annotated[Path, AfterValidator(file_path)]
Integer = Annotated[int, BeforeValidator(_refuse_truth_values)]
Seed = Annotated[Integer, Field(ge=0, lt=2**63)]
Positive = Annotated[float, BeforeValidator(_refuse_truth_values), Field(gt=0)]


def read_toml(path: Path | None) -> dict[str, Any]:
    """The file's table, which is empty if there is no file."""
    if path is None:
        return {}
    if path.suffix.lower() in (".h5", ".hdf5"):
        raise InputError(f"{path} is a store. This command takes the job file that it was made from.")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the job file {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        is_table = path.suffix.lower() in (".csv", ".tsv", ".xlsx")
        cause = "a table goes after --cohort, or for `populate` after --data" if is_table else error
        raise InputError(f"{path} is not a job file in TOML: {cause}") from None


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table. None is no change."""
    merged = dict(base)
    for key, change in changes.items():
        if isinstance(change, Mapping) and isinstance(merged.setdefault(key, {}), Mapping):
            merged[key] = overlay(merged[key], change)
        elif change is not None:
            merged[key] = change
    return merged


def with_options(table: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """As `overlay`, but a value where a table belongs stays, so that `parse` names it."""
    spoilt = [
        key
        for key, x in options.items()
        if isinstance(x, Mapping) and not isinstance(table.get(key, {}), Mapping)
    ]
    return overlay(table, {key: x for key, x in options.items() if key not in spoilt})


def parse(model: type[Model], table: Mapping[str, Any], source: Path | str | None = None) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if error["type"] in ("model_type", "dict_type"):
            problem = "should be a table of keys and values"
        if error["type"] not in ("value_error", "missing"):
            problem += f", not {error['input']!r:.60}"
        places = [str(source or ""), ".".join(map(str, error["loc"])), problem]
        raise InputError(": ".join(filter(None, places))) from None


def split(table: Mapping[str, Any], model: type[Model], source: Path | None) -> tuple[Model, dict[str, Any]]:
    """The keys that `model` knows, parsed, and all the others."""
    own = {key: value for key, value in table.items() if key in model.model_fields}
    return parse(model, own, source), {key: value for key, value in table.items() if key not in own}


def flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys."""
    result: dict[str, Any] = {}
    for key, value in table.items():
        result |= flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return result
