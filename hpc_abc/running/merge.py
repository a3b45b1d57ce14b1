"""Joins the shards of a job array into the store that a single job would have written."""

from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import chain, zip_longest
from pathlib import Path

from hpc_abc.errors import InputError
from hpc_abc.files.checkpoints.checkpoint import Checkpoint
from hpc_abc.files.stores import hdf5
from hpc_abc.files.stores.result import write_result
from hpc_abc.files.stores.shards import Shard
from hpc_abc.problem.result import Result
from hpc_abc.running import format1
from hpc_abc.running.changes import raises_budget
from hpc_abc.running.loading import open_result
from hpc_abc.running.request import SHARD


def _in_order(paths: Sequence[Path]) -> list[Result]:
    """Each shard of one study, exactly once."""
    first, found = open_result(paths[0]), dict[int, tuple[Path, Result]]()
    total = Shard.of(first.identity).total
    for path in paths:
        result = open_result(path) if found else first
        shard = Shard.of(result.identity)
        theirs, expected = (
            one.identity | {SHARD: None, "number of shards": Shard.of(one.identity).total}
            for one in (result, first)
        )
        if difference := hdf5.first_difference(theirs, expected):
            raise InputError(f"{path} is not from the same study as {paths[0]}: {difference}")
        if result.learned and first.learned and not result.learned.equals(first.learned):
            raise InputError(
                f"{path} learned other summaries than {paths[0]}. Run all shards on one kind of CPU"
            )
        if shard.number in found:
            raise InputError(f"{found[shard.number][0]} and {path} are both shard {shard}")
        found[shard.number] = path, result
    numbers = range(1, total + 1)
    if missing := [str(Shard(number, total)) for number in numbers if number not in found]:
        raise InputError(f"missing shards: {', '.join(missing)}. Finish each with `hpc-abc run --shard`")
    return [found[number][1] for number in numbers]


def merge(paths: Sequence[Path], out: Path) -> tuple[Result, list[str]]:
    """The whole study, and notes on any columns that were left out of it."""
    shards = _in_order(paths)
    # The cases were dealt out like cards, so they are gathered in turn.
    gathered = chain.from_iterable(zip_longest(*(shard.values() for shard in shards)))
    identity = shards[0].identity | {SHARD: str(Shard())}
    emulators = {name: one for shard in reversed(shards) for name, one in shard.emulators.items()}
    result = shards[0].with_(filter(None, gathered), identity=identity, emulators=emulators)
    with suppress(InputError):
        if hdf5.holds(out, result.identity):
            return result, []
    result, notes = format1.without_names(result) if result.format == 1 else (result, [])
    # It may have been merged from these shards before they were extended.
    is_outgrown = raises_budget(hdf5.peek(out, "identity"), result.identity)
    if is_outgrown or not hdf5.holds(out, result.identity):
        with closing(Checkpoint(out, result.identity)):  # refuses a missing folder, or another run's output
            write_result(out, result)
    return result, notes
