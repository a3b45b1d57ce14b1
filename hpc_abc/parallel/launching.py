"""`launch`: the same driver alone, on local cores or under mpirun, with one way to fail."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, TypeVar

from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.parallel import signals
from hpc_abc.parallel.ancestors import RANK_PROCESS
from hpc_abc.parallel.cores import usable_cores
from hpc_abc.parallel.failing import exit_status
from hpc_abc.parallel.launcher import find_launcher, inherited_variables, launcher_variables
from hpc_abc.parallel.threads import environment_with, one_thread

if TYPE_CHECKING:
    from hpc_abc.parallel.ending import Rank
    from hpc_abc.parallel.pool import Pool

T = TypeVar("T")

MOST_LOCAL_WORKERS = 512
GRACE = 1.5  # seconds for busy ranks to finish a task after a failure, before the job is aborted

_launched = ContextVar("launched", default=False)


def launch(driver: Callable[[Pool], T], workers: int | None = None, *, everywhere: bool = False) -> T:
    """Run `driver(pool)` on the master, while the other processes serve the pool.

    Under mpirun or srun the pool is their ranks. Otherwise it is `workers` local processes, this one
    included, or one for each core. The other ranks stay in this call until the master exits, unless
    `everywhere` is set: then every rank returns the driver's result, or raises its error.
    """
    if workers is not None and not (isinstance(workers, Integral) and 1 <= workers <= MOST_LOCAL_WORKERS):
        raise InputError(f"workers must be a whole number from 1 to {MOST_LOCAL_WORKERS}, not {workers!r}.")
    if _launched.get():  # a simulator or driver that itself launches
        from hpc_abc.parallel.pool import Pool

        return driver(Pool())
    rank = _join()
    with signals.catching(), _working():  # before the imports, as Slurm's warning can come during them
        if rank:
            return _on_ranks(driver, rank, everywhere)
        from hpc_abc.parallel.pool import Pool

        return _drive(driver, Pool(workers or _cores_alone()))


def is_master() -> bool:
    """Whether this process speaks for the job: it is rank 0, or runs alone.

    Under a launcher the first call starts MPI, so it waits until every rank has come here or to `launch`.
    """
    rank = _join()
    return rank is None or rank.world.rank == 0


@contextmanager
def _working() -> Iterator[None]:
    """A simulator has one thread, and a program that it starts does not take itself for this rank."""
    token = _launched.set(True)
    try:
        with one_thread(), environment_with(dict.fromkeys(launcher_variables())):
            yield
    finally:
        _launched.reset(token)


def _cores_alone() -> int:
    """`mpirun -n 1` asks for one core, unless Slurm has given that task more."""
    launcher = find_launcher()
    if launcher and launcher.name != "srun" and "SLURM_CPUS_PER_TASK" not in os.environ:
        return 1
    return usable_cores()


def _drive(driver: Callable[[Pool], T], pool: Pool) -> T:
    from hpc_abc.parallel.ending import if_uncaught

    try:
        with signals.interruptible():
            return driver(pool)
    except signals.Stop as stop:
        error = stop.as_error()
        if_uncaught(error, say=True)
        raise error from None
    finally:
        pool.close()


@cache
def _join() -> Rank | None:
    """This process's part in an MPI job, or None if it is alone."""
    launcher = find_launcher()
    if not (launcher and launcher.may_have_company):
        return None
    from hpc_abc.parallel.ending import Rank
    from hpc_abc.parallel.mpi import join_world

    try:
        with signals.fatal(), environment_with(dict.fromkeys(inherited_variables())):
            world = join_world(launcher)
    except InputError:
        # With a failing status, the launcher might end rank 0 before it has spoken. But where no size is
        # given, rank 0 cannot know that it has company.
        if launcher.rank and launcher.size > 1:
            raise SystemExit(0) from None
        raise
    os.environ[RANK_PROCESS] = str(os.getpid())
    return Rank(world, _working) if world else None


def _on_ranks(driver: Callable[[Pool], T], rank: Rank, everywhere: bool) -> T:
    from hpc_abc.parallel.pool import Pool

    if rank.world.rank:
        return rank.serve()
    if rank.abort_status is not None:
        raise HpcAbcError("Some ranks are still busy with a job that failed. Start the program again.")
    rank.workers_wait = True
    pool = Pool(rank.world.size, rank.world)
    try:
        result = _drive(driver, pool)
    except BaseException as error:
        if not pool.settle(GRACE):
            rank.abort_status = exit_status(error)
        elif everywhere:
            rank.share(error=error)
        raise
    pool.settle()
    if everywhere:
        rank.share(result)
    return result
