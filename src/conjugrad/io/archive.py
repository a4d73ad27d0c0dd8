"""The container of a saved model: an .npz file of arrays and one JSON text."""

import errno
import io
import json
import math
import os
import secrets
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .contents import Contents, require

# `save` does not compress. A file that someone has repacked may still grow this much on reading,
# which is ample for weights and stops a zip bomb.
MAX_GROWTH, SLACK_BYTES = 8, 1 << 20


def write(file: IO[bytes], contents: Contents) -> None:
    text = json.dumps(contents.metadata.values, allow_nan=False)
    np.savez(file, metadata=np.frombuffer(text.encode(), np.uint8), **contents.arrays)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` in one step if the block succeeds."""
    target = os.path.realpath(os.fsdecode(path))
    old = _replaceable(target)
    # Not from tempfile, whose files ignore the umask and can be read only by their owner.
    draft = os.path.join(os.path.dirname(target), f".conjugrad-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "x+b") as file:
            if old is not None:
                with suppress(OSError, AttributeError):
                    os.chown(draft, old.st_uid, old.st_gid)
                os.chmod(draft, stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:
            error.filename = target
        raise


def _replaceable(target: str) -> os.stat_result | None:
    """Renaming would replace a device or a read-only file, which writing to it would not."""
    try:
        found = os.stat(target)
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(found.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), target)
    if not stat.S_ISREG(found.st_mode):
        raise ValueError(f"Cannot save to {target!r}, which is not a regular file.")
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), target)
    return found


@contextmanager
def _parsing(cause: str) -> Iterator[None]:
    """On bad bytes, zipfile, zlib, json and NumPy's header parser raise a dozen kinds of error."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{cause} ({error!s:.200})") from None


def read(file: IO[bytes]) -> Contents:
    """Reads a file that may hold anything. Memory stays in proportion to the file's true size."""
    size = file.seek(0, os.SEEK_END)
    with _parsing("it is truncated, or not a saved conjugrad model"):
        archive = zipfile.ZipFile(file)
    entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
    require("metadata" in entries, "it is not a saved conjugrad model: no metadata")
    require(len(entries) == len(archive.infolist()), "two of its arrays have the same name")
    declared = sum(entry.file_size for entry in entries.values())
    require(
        declared <= MAX_GROWTH * size + SLACK_BYTES,
        f"it declares {declared:,} bytes of arrays in a file of {size:,}",
    )
    arrays = {name: _array(archive, name, entry) for name, entry in entries.items()}
    with _parsing("it is not a saved conjugrad model: the metadata is not JSON"):
        return Contents(json.loads(arrays.pop("metadata").tobytes()), arrays)


def _array(archive: zipfile.ZipFile, name: str, entry: zipfile.ZipInfo) -> NDArray[Any]:
    # zipfile puts no bound on what the other methods decompress.
    is_bounded = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    require(is_bounded, f"{name!r} is compressed by an unsupported method")
    with _parsing(f"the array {name!r} is damaged"), archive.open(entry) as member:
        # Reading to the end tests the checksum.
        stream = io.BytesIO(data := member.read(entry.file_size))
        require(np.lib.format.read_magic(stream) == (1, 0), "not .npy version 1.0")
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.itemsize and not dtype.hasobject, f"{name!r} cannot have dtype {dtype!s:.80}")
    require(min(shape, default=0) >= 0, f"{name!r} has shape {shape}")
    require(
        math.prod(shape) * dtype.itemsize == len(data) - stream.tell(),
        f"{name!r} declares shape {shape}, but holds {len(data) - stream.tell():,} bytes",
    )
    values = np.frombuffer(data, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if is_fortran else "C")
