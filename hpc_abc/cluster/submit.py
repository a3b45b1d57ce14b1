"""From a job file to Slurm's queue."""

import os
import shlex
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpc_abc import registry
from hpc_abc.cluster.commands import sbatch
from hpc_abc.cluster.memory import merge_memory, merged_megabytes
from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.files.jobs.common import JobFile
from hpc_abc.files.jobs.jobfile import read_toml, split
from hpc_abc.files.jobs.slurm import SlurmSettings, batch_script, options_of
from hpc_abc.files.stores.shards import Shard
from hpc_abc.user_cache import cache_root

PROGRAM = shlex.join([sys.executable, "-P", "-m", "hpc_abc"])
ONE_TASK = {"nodes": False, "ntasks-per-node": False, "ntasks": 1, "exclusive": False}


def _check_population(path: Path) -> Path:
    from hpc_abc.populations.inputs import read_inputs
    from hpc_abc.populations.settings import read_population_file

    job = read_population_file(path)
    read_inputs(job)
    return job.out


def _refuse_population(path: Path, command: str) -> None:
    """`hpc-abc populate` needs no `command`, so a job that runs there may still lack it."""
    from hpc_abc.populations.settings import PopulationSettings

    table = read_toml(path)
    shared = {"seed", "particles", "simulations", "time_limit", "program"}
    telling = {*PopulationSettings.model_fields, "data", "held_out"} - shared
    if table.get("model") in registry.MODELS:
        telling.remove("model")
    if key := next((key for key in table if key in telling), None):
        raise InputError(
            f"{path}: {key!r} is a key of a population job, but this would be submitted as "
            f'`hpc-abc {command}`. Begin the file with command = "populate"'
        )


def _check_job(path: Path, command: str, shards: int) -> Path:
    """A mistake should not wait in the queue to be found. Returns the job's output."""
    if command != "run" and shards > 1:
        raise InputError(f'{path}: slurm.shards needs command = "run"')
    if command == "populate":
        out = _check_population(path).absolute()
    elif command in registry.JOB_CHECKS:
        out = registry.resolve(registry.JOB_CHECKS[command])(path).absolute()
    else:
        from hpc_abc.running.request import read_request

        _refuse_population(path, command)
        request = read_request(path, command, {})
        replace(request, shard=Shard(1, shards))  # it checks itself
        assert request.out is not None
        out = request.out.absolute()
    if not os.access(out.parent, os.W_OK):
        raise InputError(f"{path}: out: the folder {out.parent} is missing, or cannot be written")
    return out


def _launcher(settings: SlurmSettings) -> str:
    """An MPI wheel needs its own mpirun. For a site's MPI, `requeue` finds the plugin that srun needs."""
    if settings.launcher:
        return shlex.join(shlex.split(settings.launcher))
    wheel = Path(sys.prefix, "bin", "mpirun")
    is_wheel = sys.prefix != "/usr" and wheel.exists()
    return shlex.quote(str(wheel)) if is_wheel else "srun --kill-on-bad-exit"


def _preamble(settings: SlurmSettings, out: Path) -> list[str]:
    lines = [f"cd {shlex.quote(str(Path.cwd()))}", *settings.setup]
    if cache_root().parent == Path(tempfile.gettempdir()):
        lines.append("# The home folder is read-only, and all nodes must see the compiled kernels.")
        lines.append(f"export NUMBA_CACHE_DIR={shlex.quote(str(out.parent))}")
    return lines


def _shard_path(out: Path, number: str, total: int) -> str:
    """`number` is left for the shell to expand, and the rest is not."""
    return shlex.quote(f"{out.with_suffix('')}-") + number + shlex.quote(f"-of-{total}{out.suffix}")


def make_scripts(path: Path) -> list[str]:
    """The job's batch script, and for a job array also that of the merge."""
    job, _ = split(read_toml(path), JobFile, path)
    settings = job.slurm
    requeue = settings.requeue_options()
    if reserved := settings.options.keys() & {*requeue, "array", "no-requeue", "wrap"}:
        raise InputError(f"{path}: slurm.options: `submit` itself decides on {', '.join(sorted(reserved))}")
    out = _check_job(path, job.command, settings.shards)

    name = "".join(filter(str.isprintable, path.stem))
    options: dict[str, Any] = {"job-name": name, **settings.sbatch_options()}
    preamble = _preamble(settings, out)
    work = f"{_launcher(settings)} {PROGRAM} {job.command} {shlex.quote(str(path.absolute()))}"
    remark = "# Before the time limit this checkpoints, and calls `scontrol requeue` if there was progress."
    command = f"exec {PROGRAM} requeue -- {work}"
    if (total := settings.shards) == 1:
        return [batch_script(options | requeue, [*preamble, remark, command])]
    task = '"$SLURM_ARRAY_TASK_ID"'
    command += f" --shard {task}/{total} --out {_shard_path(out, task, total)}"
    merge = f"exec {PROGRAM} merge {_shard_path(out, f'{{1..{total}}}', total)} --out {shlex.quote(str(out))}"
    return [
        batch_script(options | requeue | {"array": f"1-{total}"}, [*preamble, remark, command]),
        batch_script(options | ONE_TASK | merge_memory(options, merged_megabytes(path)), [*preamble, merge]),
    ]


def submit(scripts: list[str]) -> list[str]:
    """Queue each script to run after the one before it has succeeded. Returns their job ids."""
    ids: list[str] = []
    for script in scripts:
        after = [f"--dependency=afterok:{ids[-1]}", "--kill-on-invalid-dep=yes"] if ids else []
        options = options_of(script)  # as arguments, since variables such as SBATCH_SIGNAL beat a script
        try:
            ids.append(sbatch("--parsable", *options, *after, script=script).partition(";")[0])
        except HpcAbcError as error:
            queued = f"\nJob {ids[-1]} is queued; run `hpc-abc merge` when it is done." if ids else ""
            raise HpcAbcError(f"{error}{queued}") from None
    return ids
