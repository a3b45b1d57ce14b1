"""The loop of every process but the master."""

import math
import pickle
import sys
from typing import Any, NamedTuple, Protocol

import cloudpickle
import numpy as np

from hpc_abc.errors import HpcAbcError
from hpc_abc.parallel import signals
from hpc_abc.parallel.tasks import Job, Parcel, Reply, State, Task, batches, describe, execute

PATIENCE = 3.0  # seconds that a failure may go unheard


class NewJob(NamedTuple):
    pickled: bytes
    path: list[str]  # the master's sys.path, where the job's modules are
    argv: list[str]  # a user's simulator may read its script's arguments


class EndJob(NamedTuple):
    """Tasks that are still queued are no longer wanted."""


class Leave(NamedTuple):
    result: Any = None
    error: BaseException | None = None
    for_good: bool = False  # the master is exiting


class Link(Protocol):
    """A worker's connection to its master."""

    def send(self, message: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes | bytearray | None: ...

    def raise_alarm(self, error: HpcAbcError) -> None:
        """End the job, though the master is stuck in a simulation of its own."""


def encode(message: object, state: State) -> bytes:
    """A state's classes may come from a notebook. All else needs only plain pickle, which is quicker."""
    plain = state is None or isinstance(state, Parcel | np.ndarray)
    return pickle.dumps(message) if plain else cloudpickle.dumps(message)


def _packed(job: Job, reply: Reply) -> Reply:
    state = reply.value
    if getattr(state, "batch", None) is None:
        return reply
    parcel = Parcel(state.batch, job.progress(state), cloudpickle.dumps(state), batches(state)[1:])
    return reply._replace(value=parcel)


def _load(message: NewJob) -> Any:
    sys.path[:] = dict.fromkeys(message.path + sys.path)
    sys.argv[:] = message.argv
    try:
        return pickle.loads(message.pickled)
    except (Exception, SystemExit) as error:
        return HpcAbcError(f"A worker could not load the simulator.\n{describe(error)}")


def _attempt(job: Any, task: Task) -> Reply | HpcAbcError:
    try:
        with signals.interruptible():
            return job if isinstance(job, HpcAbcError) else _packed(job, execute(job, task))
    except HpcAbcError as error:
        return error
    except signals.Stop as stop:
        return stop.as_error()


def serve(link: Link) -> Leave:
    """Answer each task with a `Reply` or an error, until the master says to leave."""
    job: Any = None
    unheard: HpcAbcError | None = None
    while True:
        received = link.receive(PATIENCE if unheard else math.inf)
        if received is None:
            assert unheard is not None
            link.raise_alarm(unheard)
            unheard = None
            continue
        match pickle.loads(received):
            case Leave() as message:
                return message
            case NewJob() as message:
                job = _load(message)
            case EndJob():
                job = unheard = None
                signals.forget()
            case (ticket, task):
                answer = _attempt(job, task)
                if isinstance(answer, HpcAbcError):
                    job = unheard = answer  # queued tasks get the same answer, at once
                link.send(encode((ticket, answer), getattr(answer, "value", answer)))
