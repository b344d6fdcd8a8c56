"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

MAX_LINKS = 40
DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds.

    A pipe, a device or a name such as /dev/stdout is not replaced: it is sent what was written.
    """
    if (stream := open_stream(path)) is not None:
        with stream, spooling(stream) as temporary:
            yield temporary
        return
    target = _follow_links(path)
    if target.exists() and not os.access(target, os.W_OK):  # renaming over it would not ask
        raise PermissionError(f"Cannot write {path}: the file is write-protected.")
    temporary = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.part")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            temporary.chmod(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
        yield temporary
        with open(temporary, "r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def spooling(stream: BinaryIO) -> Iterator[Path]:
    """Yield a path to write to, whose content goes to `stream` if the block succeeds."""
    import shutil  # both are slow to import
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        yield (temporary := Path(folder, "output"))
        with open(temporary, "rb") as file:
            shutil.copyfileobj(file, stream)
        stream.flush()


def open_stream(path: str | os.PathLike[str]) -> BinaryIO | None:
    """Open what must not be replaced or emptied. None for a plain file, or the name of a new one."""
    target = _follow_links(path)
    if descriptor := DESCRIPTOR.fullmatch(target.as_posix()):
        if descriptor["process"] not in (None, Path("/proc/self").resolve().name):
            return open(path, "ab")
        # Opening it anew would empty a log behind it, or write at another position than the shell's.
        try:
            os.write(number := int(descriptor["number"]), b"")
        except (OSError, OverflowError):
            raise OSError(f"Cannot write {path}: it is not open for writing.") from None
        return open(number, "wb", closefd=False)
    return open(path, "wb") if target.exists() and not target.is_file() else None


def _follow_links(path: str | os.PathLike[str]) -> Path:
    """The file that `open` would reach. Path.resolve takes "rows.csv/" and "absent/../rows.csv" for one."""
    name = os.fspath(path)
    for _ in range(MAX_LINKS):
        folder, last = os.path.split(name)
        if not os.path.isdir(folder or "."):
            raise FileNotFoundError(f"Cannot write {path}: the folder {folder} does not exist.")
        target = Path(folder).resolve() / last
        if DESCRIPTOR.fullmatch(target.as_posix()) or not target.is_symlink():
            return target
        name = os.path.join(target.parent, os.readlink(target))
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), os.fspath(path))
