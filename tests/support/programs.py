"""A small program as a simulator, and the killing of runs that use it."""

import os
import signal
import time
from contextlib import suppress

import psutil

from support import processes
from support.small_study import assert_same_study

# It fails for mu > 2.5. A sleeping child and a file in its folder give a kill something to leave behind.
SCRIPT = """touch litter
sleep 300 &
sleep "$3"
awk -v mu="$1" -v seed="$2" 'BEGIN { if (mu > 2.5) exit 3; srand(seed); printf "%.17g\\n", mu + rand() }'
"""
JOB = """observed = 1.5
particles = 20
simulations = {simulations}
prior.mu = {{ low = 0, high = 3 }}
program.command = ["sh", "model.sh", "<<mu>>", "<<seed>>", "0.02"]
"""


def write_job(folder, simulations):
    (folder / "scratch").mkdir()
    (folder / "model.sh").write_text(SCRIPT)
    (folder / "job.toml").write_text(JOB.format(simulations=simulations))


def run_command(folder, pool, out):
    command = [*processes.PROGRAM, "run", folder / "job.toml", "--out", folder / out]
    return [*processes.mpirun(2), *command] if pool == "mpi" else [*command, "--workers", "2"]


def survivors(scratch):
    """Every process that descends from the run has its TMPDIR, or a folder in it."""
    found = psutil.process_iter(["environ"])
    return [p for p in found if (p.info["environ"] or {}).get("TMPDIR", "").startswith(str(scratch))]


def _victims(launcher, pool, target):
    everyone = [top := psutil.Process(launcher.pid), *top.children(recursive=True)]
    if target == "job":  # as Slurm does it, guards included
        return everyone
    pythons = []
    for process in everyone[1:] if pool == "mpi" else everyone:
        with suppress(psutil.Error):
            if process.cmdline()[:1] == processes.PROGRAM[:1]:
                pythons.append(process)
    return [pythons[0 if target == "master" else 1]]


def kill_and_resume(folder, pool, target, stop, delay):
    """Against `whole.h5`. Returns how many scratch folders were left for the resume to clear."""
    scratch, out = folder / "scratch", f"{pool}-{target}-{stop.name}-{delay}.h5"
    command, environment = run_command(folder, pool, out), {"TMPDIR": str(scratch)}

    def folders():
        return list(scratch.glob("hpc-abc-*"))

    with processes.started(command, env=environment) as launcher:
        processes.wait_for(lambda: sum((one / "litter").exists() for one in folders()) == 2, pause=0.003)
        time.sleep(delay)
        victims = _victims(launcher, pool, target)
        if (target, stop) == ("job", signal.SIGKILL):  # all at one instant, so that no guard acts
            for process in victims:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGSTOP)
            while victims := survivors(scratch):  # as for a cgroup, until none has forked in between
                for process in victims:
                    with suppress(psutil.Error):
                        process.kill()
        for process in reversed(victims):
            with suppress(ProcessLookupError):
                os.kill(process.pid, stop)
        processes.finish(launcher, 30)
    assert not (folder / out).exists(), "the kill came too late"
    processes.wait_for(lambda: not survivors(scratch), 10, pause=0.1)
    left = len(folders())
    assert not left or (target, stop) == ("job", signal.SIGKILL)
    processes.output_of(command, env=environment)
    processes.wait_for(lambda: not survivors(scratch), 10, pause=0.1)
    assert not folders()
    assert_same_study(folder / out, folder / "whole.h5")
    return left
