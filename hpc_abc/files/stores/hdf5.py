"""What all stores share: HDF5 that xarray and ArviZ open, written whole or not at all."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from pydantic import ValidationError

from hpc_abc.errors import InputError
from hpc_abc.files.atomic import replacing
from hpc_abc.files.checkpoints.checkpoint import checkpoint_folder
from hpc_abc.files.identity import Identity, differences, package_versions
from hpc_abc.files.stores.stream import Shielded

FORMAT_VERSION = 2
_MAX_COMPRESSION = 10_000  # a dataset that claims more bytes than this, for each in the file, is not ours
# HDF5 has no checksum for text: damage there can change a label unseen, or send it into an endless loop. So a
# store ends in this mark and a CRC. HDF5 ignores both, and cuts them off a file that someone edits.
_SEAL, _CRC_BYTES = b"hpc_abc CRC-32", 4
# What reading raises if a file is not as we wrote it. Of one that is, only the disk or the settings can fail.
_MALFORMED = (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError)
_UNREADABLE = (OSError, ValidationError)


@contextmanager
def writing(path: Path, kind: str, identity: Identity, settings: Mapping[str, Any]) -> Iterator[h5py.File]:
    with replacing(path) as temporary:
        # From this layout on, HDF5 checksums its own metadata.
        with (
            Shielded(temporary) as shielded,
            h5py.File(shielded, "w", libver=("v110", "v110"), track_order=True) as file,
        ):
            file.attrs.update(format="hpc_abc", format_version=FORMAT_VERSION, kind=kind)
            for name, content in (
                ("identity", identity),
                ("settings", settings),
                ("versions", package_versions()),
            ):
                file.attrs[name] = json.dumps(content)
            yield file
        with temporary.open("r+b") as stream:
            stream.write(_seal(stream, stream.seek(0, os.SEEK_END)))


def _seal(stream: BinaryIO, size: int) -> bytes:
    """That of the first `size` bytes. It leaves the stream just after them."""
    stream.seek(0)
    crc = 0
    while block := stream.read(min(1 << 20, size - stream.tell())):
        crc = zlib.crc32(block, crc)
    return _SEAL + crc.to_bytes(_CRC_BYTES)


def _is_sealed(stream: BinaryIO) -> bool:
    """Whether it is exactly as it was written. A seal that does not match is an error."""
    size = stream.seek(max(0, stream.seek(0, os.SEEK_END) - len(_SEAL) - _CRC_BYTES))
    if (end := stream.read()).startswith(_SEAL) and end != _seal(stream, size):
        raise ValueError("its checksum is wrong")
    return end.startswith(_SEAL)


@contextmanager
def reading(path: Path, kind: str | None = None) -> Iterator[h5py.File]:
    """Open a store. Whatever is missing or malformed in it becomes an InputError.

    A store whose seal holds is not damaged, so an error in reading it is our own, and stays as it is.
    """
    if not path.is_file():
        if not path.exists() and checkpoint_folder(path).is_dir():
            raise InputError(
                f"{path} is not finished. If `hpc-abc status` says that it stopped, run it again"
            )
        raise InputError(f"{path}: there is no such file")
    blamed: tuple[type[Exception], ...] = _MALFORMED
    try:
        with path.open("rb") as stream:  # through a Python file, HDF5 takes no lock
            if _is_sealed(stream):
                blamed = _UNREADABLE
            with h5py.File(stream, "r") as file:
                _check_header(path, file, kind)
                yield file
    except InputError:
        raise
    except blamed as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a store of hpc_abc, or is damaged ({cause})") from None


def _check_header(path: Path, file: h5py.File, kind: str | None) -> None:
    if file.attrs.get("format") != "hpc_abc":
        raise InputError(f"{path} is not a store of hpc_abc")
    if not all(isinstance(file.get(name, getlink=True), h5py.HardLink) for name in file):
        raise ValueError("it holds a link")  # which h5py 3.11 would follow into another file
    if (version := file.attrs["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{path} has store format {version}, from a later release. Upgrade hpc_abc to open it"
        )
    if kind and file.attrs["kind"] != kind:
        raise InputError(f"{path} is a store of the kind {file.attrs['kind']!r}, but this needs a {kind!r}")


def is_store(path: Path) -> bool:
    """Whether the file is meant as a store, though it may be missing or damaged."""
    return path.suffix in (".h5", ".hdf5", ".nc") or h5py.is_hdf5(path)


def kind_of(path: Path) -> str:
    with reading(path) as file:
        return str(file.attrs["kind"])


def record(file: h5py.File, name: str) -> dict[str, Any]:
    """The store's `identity`, `settings` or `versions`."""
    return dict(json.loads(file.attrs[name]))


def peek(path: Path, name: str, kind: str | None = None) -> dict[str, Any]:
    """Its `record`, which is empty unless a sound store of this kind is there."""
    with suppress(InputError), reading(path, kind) as file:
        return record(file, name)
    return {}


def holds(path: Path, identity: Identity) -> bool:
    """Whether these very results are at `path` already. Anything else there is refused, not replaced."""
    if not path.exists():
        return False
    try:
        with reading(path) as file:
            difference = first_difference(record(file, "identity"), identity)
    except InputError:
        raise InputError(f"{path} exists and is not a readable store. Choose another output") from None
    if difference:
        raise InputError(f"{path} holds other results: {difference}. Choose another output, or remove it")
    return True


def first_difference(stored: Identity, wanted: Identity) -> str:
    for name, old, new in differences(stored, wanted):
        return f"its {name} is {old!r:.80}, not {new!r:.80}"
    return ""


def write_group(
    file: h5py.Group,
    name: str,
    coordinates: Mapping[str, Any],
    variables: Mapping[str, tuple[Sequence[str], Any]],
) -> h5py.Group:
    """A group of labelled arrays: `variables` maps each name to its dimensions and its values."""
    group = file.create_group(name, track_order=True)
    for dimension, labels in coordinates.items():
        write_array(group, dimension, labels).make_scale(dimension)
    for variable, (dimensions, values) in variables.items():
        dataset = write_array(group, variable, values)
        for axis, dimension in zip(dataset.dims, dimensions, strict=True):
            axis.attach_scale(group[dimension])
    return group


def write_array(group: h5py.Group, name: str, values: Any) -> h5py.Dataset:
    values = np.asarray(values)
    if values.dtype.kind in "UO":
        return group.create_dataset(name, data=values.astype(object), dtype=h5py.string_dtype())
    return group.create_dataset(name, data=values, fletcher32=values.size > 1)


def read_array(group: h5py.Group, name: str) -> np.ndarray:
    """The values of a dataset that lies in this file itself."""
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise KeyError(f"no dataset {group.name}/{name}")
    dataset = group[name]
    if (
        dataset.external
        or dataset.is_virtual
        or dataset.nbytes > _MAX_COMPRESSION * group.file.id.get_filesize()
    ):
        raise ValueError(f"the data of {dataset.name} are not in the file")
    return (
        np.array(dataset.asstr()[()], str)
        if h5py.check_string_dtype(dataset.dtype)
        else np.asarray(dataset[()])
    )
