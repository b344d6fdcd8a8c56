"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds.

    A pipe, a device or a name such as /dev/stdout is not replaced: it is sent what was written.
    """
    if (stream := open_stream(path)) is not None:
        with stream, spooling(stream) as temporary:
            yield temporary
        return
    target = Path(os.path.realpath(path))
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
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise FileNotFoundError(f"Cannot write {path}: the folder {folder} does not exist.")
    is_alias = os.path.islink(path) or folder == "/dev/fd"
    if is_alias and (numbers := _inherited_descriptors(path)):
        # As /dev/stdout. Opening it anew would empty a log behind it, or not write where the shell does.
        return open(max(numbers), "wb", closefd=False)
    target = os.path.realpath(path)
    is_plain = os.path.isfile(path) and os.path.isfile(target)
    is_new = not os.path.exists(path) and not os.path.lexists(target)
    return None if is_plain or is_new else open(path, "wb")


def _inherited_descriptors(path: str | os.PathLike[str]) -> list[int]:
    """Those by which this process was handed the file."""
    found = []
    for number in map(int, os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ()):
        with suppress(OSError):  # the listing's own descriptor is closed by now
            if os.get_inheritable(number) and os.path.samestat(os.fstat(number), os.stat(path)):
                found.append(number)
    return found
