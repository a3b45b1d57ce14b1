"""`hpc_abc.Program`."""

import os
import shlex
import signal
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hpc_abc.errors import InputError, SimulationError
from hpc_abc.files.fingerprint import fingerprint
from hpc_abc.parallel.signals import STOP_SIGNALS
from hpc_abc.running.users.programs import failures
from hpc_abc.running.users.programs.failures import Request
from hpc_abc.running.users.programs.outputs import STDOUT, Unreadable, read_output, shaped
from hpc_abc.running.users.programs.processes import RUNNERS, Owner
from hpc_abc.running.users.programs.sources import Sources
from hpc_abc.running.users.programs.templates import as_plain, fill, fill_word, names_in
from hpc_abc.wording import listed, unknown

if TYPE_CHECKING:
    from hpc_abc.running.users.programs.settings import ProgramKeys

SEED = "seed"
MAX_OUTPUT = 100_000_000  # bytes
SHOWN_BYTES = 2_000  # of each stream, in a message
# As the program's own status, or as a shell passes it on.
FROM_OUTSIDE = {status for n in (*STOP_SIGNALS, signal.SIGKILL) for status in (-n, 128 + n)}
CANNOT_START = (126, 127)  # a shell's and the loader's statuses for a missing program or library


class Call(NamedTuple):
    words: list[str]
    folder: Path
    status: int | None  # None if it was late
    result: np.ndarray | None
    problem: str = ""  # why it counts as failed


def _ending(status: int | None, time_limit: float | None) -> str:
    if status is None:
        return f"it ran past the time limit of {time_limit:g} s"
    if status < 0:
        return f"it died of signal {-status} ({signal.strsignal(-status)})"
    return f"it exited with status {status}"


class Program:
    """A separate program, to give `infer`, `validate` or `populate` as the simulator.

    In the command and the templates, <<name>> stands for a parameter or a condition, and <<seed>> for a seed.

    Args:
        command: A list of words. No shell reads them.
        folder: Where the program, its templates and its files are. By default the working folder.
        keys: Those of a job file's [program]: inputs, stdin, files, output, after, skip, columns and
            kept_failures.
    """

    def __init__(self, command: Sequence[Any], *, folder: str | Path = ".", **keys: Any) -> None:
        from hpc_abc.files.jobs.jobfile import parse
        from hpc_abc.running.users.programs.settings import ProgramKeys

        self.keys = parse(ProgramKeys, _with_paths_as_text(keys | {"command": command}), "program")
        self._folder = Path(folder).absolute()
        self._owner = Owner.of(None)
        self._failures: Path | None = None  # while there is room in it

    @classmethod
    def of(cls, keys: "ProgramKeys", folder: Path) -> "Program":
        return cls(**keys.model_dump(), folder=folder)

    @property
    def name(self) -> str:
        return shlex.join(self.keys.command)

    def __repr__(self) -> str:
        return f"Program({self.keys.command!r})"

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self.keys, self._folder)

    @cached_property
    def _placeholders(self) -> dict[str, str]:
        """Each name, and a place where it stands."""
        texts = [("the command", word) for word in self.keys.command]
        texts += [(self.keys.inputs[name], text) for name, text in self._sources.templates.items()]
        return {name: place for place, text in texts for name in names_in(text)}

    @property
    def takes_seed(self) -> bool:
        return SEED in self._placeholders

    def identity(self) -> dict[str, Any]:
        """All that its results depend on, as far as we can see. Its place on the disk does not count."""
        keys = self.keys.model_dump(mode="json", exclude={"inputs", "kept_failures"})
        identity = {f"program's {key}": value for key, value in keys.items()}
        templates = {name: fingerprint(text) for name, text in self._sources.templates.items()}
        identity |= {f"checksum of the template for {name}": x for name, x in templates.items()}
        return identity | {f"checksum of the file {name}": x for name, x in self._sources.checksums.items()}

    def checked(
        self, parameters: Sequence[str], conditions: Iterable[Mapping[str, Any]] = ({},)
    ) -> "Program":
        """A copy for one run, with its files as they are now, if it fits these names and each case."""
        program = Program.of(self.keys, self._folder)
        for own in conditions:
            names = [*parameters, *own, SEED]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise InputError(
                    f"<<{repeated[0]}>> would have two meanings. Rename the parameter or condition"
                )
            program._check_names(names)
            values = dict.fromkeys(parameters, 1.0) | {name: as_plain(name, x) for name, x in own.items()}
            program._filled(values | {SEED: 1})
        return program

    def _check_names(self, names: Sequence[str]) -> None:
        for name, place in self._placeholders.items():
            if name not in names:
                raise InputError(
                    f"{place}: {unknown('placeholder', name, names)} "
                    f"For the text <<{name}>>, write <<!{name}>>"
                )
        if unused := [f"<<{name}>>" for name in names if name not in {*self._placeholders, SEED}]:
            raise InputError(
                f"the program would never get {listed(unused)}: neither its command nor a template has that"
            )

    @contextmanager
    def running(self, session: Any) -> Iterator[None]:
        """Around a run. Its scratch folders are known as its own, and logs are kept beside its store."""
        out = session.out and Path(session.out).resolve()
        self._owner, self._failures = Owner.of(out), out and failures.failures_folder(out)
        self._owner.clear_stale()
        if out and session.is_new:
            failures.clear(failures.failures_folder(out))
        try:
            yield
            self._owner.clear()
        finally:
            RUNNERS.close()
            if out and (kept := failures.kept_in(failures.failures_folder(out))):
                session.say(f"The logs of {len(kept)} of the program's failed calls are in {kept[0].parent}.")

    def __call__(self, theta: Mapping[str, float], rng: np.random.Generator, /, **conditions: Any) -> Any:
        """One call, to try it. `theta` is a dict here, and a failure is raised with its log."""
        if not isinstance(theta, Mapping):
            raise InputError("give a Program itself as the simulator, or call it with a dict of parameters")
        program = self.checked(list(theta), [conditions])
        try:
            return program.insist(self.request({**theta, **conditions}, rng))
        finally:
            RUNNERS.close()

    @staticmethod
    def request(values: Mapping[str, Any], rng: np.random.Generator, *limits: Any) -> Request:
        seed = int(rng.integers(1, 2**31 - 1))  # fits a signed 32-bit integer; 0 often means "use the clock"
        return Request({name: as_plain(name, x) for name, x in values.items()} | {SEED: seed}, *limits)

    def simulate(self, request: Request) -> Any:
        """The result, or NaN."""
        with self._called(request) as call:
            if call.problem and self._failures:
                is_kept = failures.keep(self._failures, self.keys.kept_failures, request, self._report(call))
                self._failures = self._failures if is_kept else None
            return np.nan if call.result is None else call.result

    def insist(self, request: Request) -> Any:
        """The result, or an error that shows the log."""
        with self._called(request) as call:
            if call.problem:
                raise SimulationError(self._report(call, SHOWN_BYTES))
            return call.result

    def replay(self, failure: str | Path) -> Call:
        """Make a kept call again, in a new `folder` that is left for inspection.

        Args:
            failure: Its folder, such as "study.h5.failures/1".
        """
        request = failures.read_call(Path(failure))
        request = request._replace(values={name: as_plain(name, x) for name, x in request.values.items()})
        self._check_names(list(request.values))
        try:
            return self._call(request, Path(tempfile.mkdtemp(prefix="hpc-abc-replay-")))
        finally:
            RUNNERS.close()

    def _report(self, call: Call, size: int = failures.KEPT_BYTES) -> str:
        log = failures.log_of(call.folder, self.keys.output, size)
        return f"The program failed: {call.problem}.\nThe command was: {shlex.join(call.words)}\n{log}"

    @contextmanager
    def _called(self, request: Request) -> Iterator[Call]:
        """Slurm signals the program too. That says nothing of its parameters, so the call is made again."""
        for is_last in (False, True):
            with RUNNERS.of(self._owner).scratch() as folder:
                call = self._call(request, folder)
                if call.status in CANNOT_START:
                    raise SimulationError(self._report(call, SHOWN_BYTES))
                if is_last or call.status not in FROM_OUTSIDE:
                    yield call
                    return

    def _filled(self, values: Mapping[str, Any]) -> tuple[list[str], dict[str, str]]:
        """The command, and the text of each input."""
        paths, words = self._sources.paths, []
        for word in self.keys.command:
            words += [paths[word]] if word in paths else fill_word(word, values)
        return words, {name: fill(text, values) for name, text in self._sources.templates.items()}

    def _furnish(self, folder: Path, inputs: Mapping[str, str]) -> None:
        for name in [*inputs, *self._sources.linked]:
            if "/" in name:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, text in inputs.items():
            (folder / name).write_bytes(text.encode(errors="surrogateescape"))
            if name == os.path.normpath(self.keys.command[0]):
                (folder / name).chmod(0o700)
        for name, source in self._sources.linked.items():
            (folder / name).symlink_to(source)

    def _call(self, request: Request, folder: Path) -> Call:
        words, inputs = self._filled(request.values)
        try:
            self._furnish(folder, inputs)
            status = RUNNERS.of(self._owner).run(words, folder, self.keys.stdin, request.time_limit)
        except OSError as error:  # a full disk, or a script without #!, would fail at any parameters
            raise SimulationError(f"cannot start {words[0]} in {folder}: {error}") from None
        self._sources.check_unchanged()
        if status != 0:
            return Call(words, folder, status, None, _ending(status, request.time_limit))
        try:
            result = self._read(folder / (self.keys.output or STDOUT), request.shape)
        except Unreadable as error:
            return Call(words, folder, status, None, f"its output is unreadable, as {str(error).rstrip('.')}")
        return Call(
            words, folder, status, result, "" if np.isfinite(result).all() else "it gave NaN or infinity"
        )

    def _read(self, path: Path, shape: tuple[int, ...] | None) -> np.ndarray:
        if not path.is_file():
            raise Unreadable(f"there is no file {self.keys.output}")
        if path.stat().st_size > MAX_OUTPUT:
            raise Unreadable(f"it is larger than the limit of {MAX_OUTPUT:,} bytes")
        text = path.read_text("utf-8-sig", errors="replace")
        values = read_output(text, self.keys.columns, self.keys.after, self.keys.skip)
        return values if shape is None else shaped(values, shape)

    def by_name(self, result: Any, labels: Sequence[str]) -> Any:
        """Columns that are named as the data's are matched to them, whatever their order."""
        columns = list(self.keys.columns)
        if len(labels) < 2 or set(labels) != set(columns) or np.shape(result)[-1:] != (len(columns),):
            return result
        return result[..., list(map(columns.index, labels))]


def _with_paths_as_text(thing: Any) -> Any:
    if isinstance(thing, Mapping):
        return {key: _with_paths_as_text(value) for key, value in thing.items()}
    if isinstance(thing, list | tuple):
        return list(map(_with_paths_as_text, thing))
    return os.fspath(thing) if isinstance(thing, os.PathLike) else thing
