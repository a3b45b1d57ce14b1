"""The parts of a study that the tasks of a job array infer, and the names of their stores."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hpc_abc.errors import InputError


class Shard(NamedTuple):
    """Every `total`-th case, from the case at `number` on, counting from 1."""

    number: int = 1
    total: int = 1

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """From I/N. Shard 0 is shard N, so that job arrays may count from 0 or from 1."""
        number, _, total = (part.strip() for part in text.partition("/"))
        if not (number.isdecimal() and total.isdecimal()) or int(total) < max(int(number), 1):
            raise InputError(f"the shard {text!r} should be I/N with I from 1 to N, such as 2/8")
        return cls(int(number) or int(total), int(total))

    @classmethod
    def of(cls, identity: Mapping[str, Any]) -> "Shard":
        return cls.parse(identity.get("shard", "1/1"))

    def path(self, whole: Path) -> Path:
        """This shard's store, beside that of the whole study."""
        return whole.with_stem(f"{whole.stem}-{self.number}-of-{self.total}")

    @property
    def cases(self) -> slice:
        return slice(self.number - 1, None, self.total)


def shard_paths(whole: Path) -> list[Path]:
    """The stores of all shards of a study, if any of them has begun."""
    stem, suffix = re.escape(whole.stem), re.escape(whole.suffix)
    pattern = re.compile(rf"{stem}-\d+-of-(\d{{1,4}}){suffix}(\.checkpoint)?")
    siblings = whole.parent.iterdir() if whole.parent.is_dir() else ()
    totals = sorted({int(match[1]) for path in siblings if (match := pattern.fullmatch(path.name))})
    return [Shard(number, total).path(whole) for total in totals for number in range(1, total + 1)]
