"""Launchers, limits, file systems and controllers other than this machine's."""

import errno
import fcntl
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from support.processes import mpirun, output_of, result_of, run, toy

from hpc_abc.cluster import commands, requeue
from hpc_abc.errors import InputError
from hpc_abc.files.checkpoints import checkpoint
from hpc_abc.files.checkpoints.checkpoint import LOCK, Checkpoint, is_locked
from hpc_abc.files.checkpoints.status import Status, write_status
from hpc_abc.parallel import cores

PYTHON = [sys.executable, "-c"]


def test_ranks_that_connect_through_a_port_are_one_job():
    assert result_of(toy([*mpirun(2), "-pmi-port"]))["size"] == 2


@pytest.mark.parametrize(
    "variables", [{"PALS_RANKID": "1"}, {"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "2"}, {"ALPS_APP_PE": "3"}]
)
def test_unconnected_copies_are_refused(variables):
    mpirun(1)  # skips if there is no library either
    refused = run(toy([]), env=variables)
    assert (refused.returncode, "does not match the MPI library" in refused.stderr) == (2, True)


CHILDREN = """
import subprocess, sys
from hpc_abc.parallel import is_master, launch

def size_of_a_child():
    script = "from mpi4py import MPI; print(MPI.COMM_WORLD.size, end='')"
    return subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True).stdout

def drive(pool):
    pool.relieve_master()  # a local worker beside the ranks
    return pool.ask_all(lambda: (__import__("mpi4py.MPI").MPI.COMM_WORLD.size, size_of_a_child()))

found = launch(drive, everywhere=True)
if is_master():
    print(found, flush=True)
    subprocess.run([sys.executable, "-c", "import hpc_abc; print(hpc_abc.parallel.is_master())"])
"""


def test_a_ranks_children_start_an_mpi_of_their_own():
    assert output_of([*mpirun(2), *PYTHON, CHILDREN]) == "[(2, '1'), (2, '1'), (1, '1')]\nTrue\n"


@pytest.mark.parametrize(
    ("variables", "files", "usable"),
    [
        ({}, {}, 64),
        ({"NCPUS": "3"}, {}, 3),
        ({"PBS_NUM_PPN": "4"}, {}, 4),
        ({"NSLOTS": "5"}, {}, 5),
        ({"NSLOTS": "9", "PE_HOSTFILE": "hosts"}, {"hosts": "here.site 2 q UNDEFINED\nfar 7 q UNDEFINED"}, 2),
        ({"LSB_MCPU_HOSTS": "here 1 far 9 here 5 "}, {}, 6),
        ({}, {"proc/self/cgroup": "0::/a/b", "a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        (
            {},
            {
                "proc/self/cgroup": "3:cpuset:/\n2:cpu,cpuacct:/docker/1",
                "cpu,cpuacct/cpu.cfs_quota_us": "200000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
                "cpu,cpuacct/docker/1/cpu.cfs_quota_us": "-1\n",
                "cpu,cpuacct/docker/1/cpu.cfs_period_us": "100000\n",
            },
            2,
        ),
    ],
)
def test_cores_keep_within_each_kind_of_limit(variables, files, usable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(cores, "allowed_cores", lambda: set(range(64)))
    monkeypatch.setattr(socket, "gethostname", lambda: "here")
    for name, text in files.items():
        path = tmp_path / (f"sys/fs/cgroup/{name}" if "cpu" in name else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert cores.usable_cores(tmp_path) == usable


def test_each_kind_of_cpu_has_its_own_cache(tmp_path):
    (tmp_path / "one.py").write_text("from hpc_abc.models.jit import kernel\nkernel(lambda: 1)()")
    for cpu in ({}, {"NUMBA_CPU_NAME": "generic"}):
        output_of([sys.executable, tmp_path / "one.py"], env={"NUMBA_CACHE_DIR": str(tmp_path)} | cpu)
    assert len({file.parent for file in tmp_path.rglob("*.nbc")}) == 2


def test_a_user_with_no_home_has_a_temporary_cache(tmp_path, monkeypatch):
    from hpc_abc.user_cache import cache_root

    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cache_root.__wrapped__().parent == tmp_path


def test_the_lock_is_of_the_kind_that_spans_nodes_and_survives_a_look_at_it(tmp_path):
    with closing(Checkpoint(tmp_path / "out", {})) as held:
        assert is_locked(held.folder)
        with pytest.raises(InputError, match="Another run"):
            Checkpoint(tmp_path / "out", {})
        script = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
        assert "BlockingIOError" in run([*PYTHON, script, held.folder / LOCK]).stderr
    assert not is_locked(held.folder)


@pytest.mark.parametrize("number", [524, errno.ENOSYS, errno.ENOLCK])
def test_a_run_starts_where_there_are_no_locks(number, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(number, "not supported")

    monkeypatch.setattr(fcntl, "lockf", refuse)
    with pytest.warns(UserWarning, match="cannot be locked"):
        Checkpoint(tmp_path / "out", {}).close()


def test_a_run_on_a_host_that_locks_do_not_reach_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "LISTEN", 0.6)
    (folder := checkpoint.checkpoint_folder(tmp_path / "out")).mkdir()
    status = Status("runs", 0, 1, 0.0, 1.0, None, 1, working=True, host="far", written_at=0.0)
    write_status(folder, status)
    threading.Timer(0.2, write_status, (folder, status._replace(written_at=1.0))).start()
    with pytest.raises(InputError, match="Another run"):
        Checkpoint(tmp_path / "out", {})
    Checkpoint(tmp_path / "out", {}).close()  # it has fallen silent


@pytest.mark.parametrize(("timeouts", "terminated", "requeued"), [(2, False, 1), (9, False, 1), (9, True, 0)])
def test_a_busy_controller_is_asked_again(timeouts, terminated, requeued, tmp_path, monkeypatch, capsys):
    asked = []

    def controller(arguments, **_):
        asked.append(arguments[0])
        busy = arguments[0] == "squeue" and len(asked) <= timeouts
        return subprocess.CompletedProcess(arguments, int(busy), "RUNNING N/A", "Socket timed out")

    def watch(_command, flag):
        flag.touch()
        return 75, {requeue.WARNING, 15} if terminated else {requeue.WARNING}

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setattr(commands, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(subprocess, "run", controller)
    monkeypatch.setattr(requeue, "_watch", watch)
    assert requeue.run_and_requeue(["work"]) == 75
    assert asked.count("scontrol") == requeued
    assert ("Socket timed out" in capsys.readouterr().err) == (timeouts == 9)
