"""A file's bytes, unpacked if they are gzipped, and within limits."""

from __future__ import annotations

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO, TextIOWrapper
from pathlib import Path

from ..._runtime.lazy import cached_property

MAX_BYTES = 1 << 30
START_BYTES = 1 << 16  # a format is told from these
# Models pack up to about 50 times if they are mostly zeros, and a file that is nothing else 1000 times.
MAX_PACKING = 250
SMALL_BYTES = 1 << 24


class Content:
    """Each byte is read once, and only when asked for, so this may be a pipe or a huge wrong file."""

    def __init__(self, path: Path, stream: BufferedIOBase, limit: int) -> None:
        self.path, self._stream, self._limit = path, stream, limit
        self.doubts: list[str] = []  # to warn of, once the file has been read
        self.start = self._read(START_BYTES)

    def error(self, problem: str, line: int | None = None) -> ValueError:
        return ValueError(f"{self.path}{'' if line is None else f', line {line}'}: {problem}.")

    @cached_property
    def opening(self) -> str:
        """The start as text."""
        return _as_text(self.start).read().lstrip()

    @cached_property
    def data(self) -> bytes:
        chunks, size = [self.start], len(self.start)
        while chunk := self._read(SMALL_BYTES):
            chunks.append(chunk)
            if (size := size + len(chunk)) > self._limit:
                raise self.error(
                    f"it is larger than the limit of {MAX_BYTES >> 20:,} MB"
                    if self._limit == MAX_BYTES
                    else f"it unpacks to over {MAX_PACKING} times its size. If it is a model, unpack it first"
                )
        return b"".join(chunks)

    @property
    def text(self) -> str:
        return _as_text(self.data).read()

    def lines(self) -> Iterator[str]:
        return _as_text(self.data)

    def _read(self, size: int) -> bytes:
        try:
            return self._stream.read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error(f"its gzip packing is truncated or damaged ({error})") from None


@contextmanager
def opened(name: str | os.PathLike[str]) -> Iterator[Content]:
    path = Path(name)
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe
        if size > MAX_BYTES:
            raise ValueError(f"{path}: it is larger than the limit of {MAX_BYTES >> 20:,} MB.")
        if file.peek(2).startswith(b"\x1f\x8b"):
            limit = min(MAX_BYTES, SMALL_BYTES + MAX_PACKING * size) if size else MAX_BYTES
            yield Content(path, gzip.GzipFile(fileobj=file), limit)
        else:
            yield Content(path, file, MAX_BYTES)


def _as_text(data: bytes) -> TextIOWrapper:
    """Comments may be in any encoding. Elsewhere a replaced byte is an error, since no word has it."""
    return TextIOWrapper(BytesIO(data), "utf-8-sig", "replace")
