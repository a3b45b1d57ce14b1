"""The folder OUT.checkpoint: a lock, the identity of the work, and one file for each run."""

import errno
import hashlib
import json
import socket
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hpc_abc import __version__
from hpc_abc.errors import HpcAbcError, InputError
from hpc_abc.files.atomic import UNFINISHED, replacing
from hpc_abc.files.checkpoints import lock
from hpc_abc.files.identity import differences
from hpc_abc.wording import first_few

SAVED = "saved-*.npz"
LOCK, IDENTITY, STATUS = "lock", "identity.json", "status.json"
# A file to create once work is saved: batch scripts requeue on it. srun passes on what begins with SLURM_
# even under --export=NONE.
PROGRESS_FLAG = "SLURM_HPC_ABC_PROGRESS_FLAG"
LISTEN = 3.0  # seconds; a run rewrites its status every second


def checkpoint_folder(out: Path | str) -> Path:
    target = Path(out).resolve()
    return target.with_name(f"{target.name}.checkpoint")


def is_locked(folder: Path) -> bool:
    return lock.is_held(folder / LOCK)


def _wait_for_lock(folder: Path) -> lock.Outcome:
    for _ in range(20):  # `status` holds the lock for an instant, and a killed run takes one to die
        folder.mkdir(exist_ok=True)
        if (outcome := lock.acquire(folder / LOCK)) != "held":
            break
        time.sleep(0.05)
    return outcome


def _is_heard_from(folder: Path, locks_work: bool) -> bool:
    """Whether a run that the lock may miss is at work. Lustre can be mounted with local locks, or none."""
    from hpc_abc.files.checkpoints.status import read_status

    before = read_status(folder)
    if not (before and before.working) or (locks_work and before.host == socket.gethostname()):
        return False
    time.sleep(LISTEN)
    return read_status(folder) != before


def _shorten(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:57]}..."


class Checkpoint:
    """Holds the lock from its creation until `close`."""

    def __init__(self, out: Path | str, identity: Mapping[str, Any]) -> None:
        self.folder = checkpoint_folder(out)
        try:
            self._acquire(out)
        except OSError as error:
            with suppress(OSError):
                self.folder.rmdir()  # if it is empty
            failure = HpcAbcError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
            raise failure(f"Cannot write {out}: {error.strerror} ({error.filename}).") from None
        try:
            self._remove(UNFINISHED)
            self._claim({"hpc_abc version": __version__, **identity})
        except BaseException:
            self.close()
            raise

    def _acquire(self, out: Path | str) -> None:
        taken = InputError(f"Another run is writing {out}. Wait for it, or choose another output.")
        outcome = _wait_for_lock(self.folder)
        if outcome == "held":
            raise taken
        if _is_heard_from(self.folder, locks_work=outcome == "taken"):
            lock.release(self.folder / LOCK)
            raise taken
        if outcome == "unsupported":
            warnings.warn(f"{self.folder} cannot be locked: start no second run there.", stacklevel=1)

    def _claim(self, identity: Mapping[str, Any]) -> None:
        path = self.folder / IDENTITY
        if not any(self.folder.glob(SAVED)):
            with replacing(path) as temporary:
                temporary.write_text(json.dumps(identity, indent=1))
            return
        try:
            saved = dict(json.loads(path.read_text()))
        except (FileNotFoundError, ValueError, TypeError):
            raise InputError(f"{path} is damaged. Delete {self.folder} to start again.") from None
        if (release := saved.get("hpc_abc version")) != __version__:
            raise InputError(
                f"{self.folder} holds work of hpc_abc {release}, which {__version__} cannot resume. "
                f"Finish it with {release}, whose store opens here, or delete the folder to start again."
            )
        changes = [
            f"{name} was {_shorten(old)} and is now {_shorten(new)}"
            for name, old, new in differences(saved, identity)
        ]
        if changes:
            raise InputError(
                f"{self.folder} holds the work of a different run: {first_few(changes, 5)}. "
                "Restore that, choose another output, or delete the folder to start again."
            )

    def _path(self, labels: tuple[str, ...]) -> Path:
        """Named by a hash, because a run may be called anything."""
        return self.folder / SAVED.replace("*", hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:24])

    def save(self, labels: tuple[str, ...], tree: Any) -> None:
        from hpc_abc.files.checkpoints.trees import write_tree

        try:
            write_tree(self._path(labels), tree)
        except OSError as error:
            raise HpcAbcError(
                f"Cannot write a checkpoint in {self.folder}: {error.strerror}. Earlier checkpoints are "
                "intact: fix this, and the same command resumes."
            ) from None

    def load(self, labels: tuple[str, ...], root: type) -> Any:
        """What was saved under the labels, or None."""
        from hpc_abc.files.checkpoints.trees import read_tree

        path = self._path(labels)
        try:
            return read_tree(path, root) if path.exists() else None
        except ValueError:
            raise InputError(
                f"The checkpoint of {labels[-1]!r} is damaged, or from another version. Delete {path} to "
                "redo that part and keep the rest."
            ) from None

    def _remove(self, *patterns: str) -> None:
        for pattern in patterns:
            for path in self.folder.glob(pattern):
                path.unlink()

    def clear(self) -> None:
        self._remove(SAVED)

    def close(self) -> None:
        """Release the lock. A folder that holds no work goes too, but no file that is not ours."""
        try:
            if any(self.folder.glob(SAVED)):
                return
            self._remove(UNFINISHED, IDENTITY, STATUS, LOCK)
        finally:
            lock.release(self.folder / LOCK)
        with suppress(OSError):
            self.folder.rmdir()
