"""OUT: a file, a device or standard output, and never one of the inputs."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

from .._runtime.files import open_stream, replacing, spooling


def protect(out: str, inputs: Iterable[str], reads_standard_input: bool) -> None:
    """Refuse to write to a file that is read, under whatever names the two are known."""
    written = _status(sys.stdout if out == "-" else out)
    if written is None or not (stat.S_ISREG(written.st_mode) or stat.S_ISBLK(written.st_mode)):
        return  # a terminal may well be both
    read = [*map(_status, inputs), _status(sys.stdin) if reads_standard_input else None]
    if any(status and os.path.samestat(status, written) for status in read):
        raise ValueError(
            "Standard output goes to one of the inputs. Send it to another file."
            if out == "-"
            else f"Writing {out} would replace one of the inputs. Give -o another name."
        )


def _status(file: str | IO[Any]) -> os.stat_result | None:
    try:
        return os.stat(file if isinstance(file, str) else file.fileno())
    except (OSError, AttributeError):  # it is not there yet, or the stream is closed
        return None


@contextmanager
def streaming(out: str) -> Iterator[BinaryIO]:
    """For output that a pipe should get as it is made."""
    if out == "-":
        yield _standard_output()
    elif (stream := open_stream(out)) is not None:
        with stream:
            yield stream
    else:
        with replacing(out) as temporary, open(temporary, "wb") as file:
            yield file


@contextmanager
def as_path(out: str) -> Iterator[str | Path]:
    """For the library's functions, to which "-" is a name like any other."""
    if out == "-":
        with spooling(_standard_output()) as temporary:
            yield temporary
    else:
        yield out


def refuse_terminal(out: str, what: str) -> None:
    if out == "-" and _standard_output().isatty():
        raise ValueError(f"{what} is binary, and standard output is a terminal. Redirect it, or name a file.")


def _standard_output() -> BinaryIO:
    if sys.stdout is None:
        raise OSError("Standard output is closed.")
    return sys.stdout.buffer
