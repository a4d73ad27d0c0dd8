"""The container of a saved model: an .npz file of arrays and one JSON text."""

import errno
import io
import json
import math
import os
import secrets
import stat
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._checks import Floats

FORMAT = "conjugrad"
VERSION = 1

# `save` does not compress. A file that someone has repacked may still grow this much on reading,
# which is ample for weights and stops a zip bomb.
MAX_GROWTH, SLACK_BYTES = 8, 1 << 20

Shape = tuple[int | None, ...]


def write(file: IO[bytes], metadata: dict[str, Any], arrays: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **metadata}, allow_nan=False)
    np.savez(file, metadata=np.frombuffer(text.encode(), np.uint8), **arrays)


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


def require(holds: Any, cause: str) -> None:
    if not holds:
        raise ValueError(cause)


@contextmanager
def _parsing(cause: str) -> Iterator[None]:
    """On bad bytes, zipfile, zlib, json and NumPy's header parser raise a dozen kinds of error."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{cause} ({error!s:.200})") from None


class Fields:
    """A JSON object whose values are taken by name and exact type."""

    def __init__(self, values: Any, name: str) -> None:
        require(type(values) is dict, f"{name} must be a JSON object")
        self.values, self.name = values, name

    def get(self, key: str, *types: type | None) -> Any:
        require(key in self.values, f"{self.name} has no {key!r}")
        return self._typed(key, self.values[key], types)

    def items(self, key: str, *types: type | None, or_none: bool = False) -> Any:
        """A list, each of whose items has one of the types."""
        found = self.get(key, list, None) if or_none else self.get(key, list)
        return found and [self._typed(key, item, types) for item in found]

    def number(self, key: str) -> float:
        value = self.get(key, float, int)
        require(abs(value) <= sys.float_info.max, f"{key!r} in {self.name} must be finite")
        return float(value)

    def _typed(self, key: str, value: Any, types: tuple[type | None, ...]) -> Any:
        if (None if value is None else type(value)) not in types:
            raise ValueError(f"{key!r} in {self.name} cannot hold {value!r:.80}")
        return value


class Archive:
    """Reads a file that may hold anything. Memory stays in proportion to the file's true size."""

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, os.SEEK_END)
        with _parsing("it is truncated, or not a saved conjugrad model"):
            self.zip = zipfile.ZipFile(file)
        entries = self.zip.infolist()
        self.unread = {entry.filename: entry for entry in entries}
        require("metadata.npy" in self.unread, "it is not a saved conjugrad model: no metadata")
        require(len(self.unread) == len(entries), "two of its arrays have the same name")
        declared = sum(entry.file_size for entry in entries)
        require(
            declared <= MAX_GROWTH * size + SLACK_BYTES,
            f"it declares {declared:,} bytes of arrays in a file of {size:,}",
        )
        self.metadata = self._metadata()

    def _metadata(self) -> Fields:
        text = self.array("metadata", "u", (None,)).tobytes()
        with _parsing("it is not a saved conjugrad model: the metadata is not JSON"):
            metadata = Fields(json.loads(text), "the metadata")
        require(metadata.values.get("format") == FORMAT, "it is not a saved conjugrad model")
        version = metadata.get("version", int)
        require(
            version <= VERSION,
            f"its format, version {version}, is newer than this release's, {VERSION}. "
            "Upgrade conjugrad",
        )
        require(version >= 1, f"there is no format version {version}")
        return metadata

    def has(self, name: str) -> bool:
        return f"{name}.npy" in self.unread

    def array(self, name: str, kinds: str, shape: Shape) -> NDArray[Any]:
        """None in the shape allows any length."""
        require(self.has(name), f"the array {name!r} is missing")
        entry = self.unread.pop(f"{name}.npy")
        # zipfile puts no bound on what the other methods decompress.
        is_bounded = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        require(is_bounded, f"{name!r} is compressed by an unsupported method")
        with _parsing(f"the array {name!r} is damaged"), self.zip.open(entry) as member:
            # Reading to the end tests the checksum.
            stream = io.BytesIO(data := member.read(entry.file_size))
            require(np.lib.format.read_magic(stream) == (1, 0), "not .npy version 1.0")
            found, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        require(dtype.kind in kinds and dtype.itemsize, f"{name!r} cannot have dtype {dtype!s:.80}")
        require(
            len(found) == len(shape)
            and all(n >= 0 if m is None else n == m for n, m in zip(found, shape, strict=True)),
            f"{name!r} has shape {found}, but the model needs {str(shape).replace('None', 'any')}",
        )
        require(
            math.prod(found) * dtype.itemsize == len(data) - stream.tell(),
            f"{name!r} declares shape {found}, but holds {len(data) - stream.tell():,} bytes",
        )
        values = np.frombuffer(data, dtype, offset=stream.tell())
        values = values.reshape(found, order="F" if is_fortran else "C")
        return values.astype(dtype.newbyteorder("="), order="C")

    def floats(self, name: str, *shape: int | None, finite: bool = True) -> Floats:
        values = self.array(name, "f", shape)
        require(values.dtype == np.float64, f"{name!r} must be float64, not {values.dtype}")
        require(not finite or np.isfinite(values).all(), f"{name!r} contains NaN or inf")
        return values

    def require_all_read(self) -> None:
        require(not self.unread, f"it has unexpected entries, {list(self.unread)!r:.200}")
