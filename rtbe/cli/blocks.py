"""A stream of text in blocks of whole lines, each with the number of its first line."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from typing import NamedTuple

FIRST_BYTES = 1 << 16  # small, since the first block is searched for the header and the decimal mark
BLOCK_BYTES = 1 << 21
MAX_LINE_CHARACTERS = 1 << 25


class Block(NamedTuple):
    first_line: int
    text: str  # every line ends in \n


def read_blocks(stream: io.BufferedReader, name: str, encoding: str) -> Iterator[Block]:
    """A pipe's lines come as soon as they arrive, so that a slow producer gets its answers at once."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line, rest, size = 1, "", FIRST_BYTES
    is_file = stream.seekable()
    while True:
        data = stream.read(size) if is_file else stream.read1(size)
        is_last, size = len(data) < size if is_file else not data, BLOCK_BYTES
        try:
            text = rest + decoder.decode(data, final=is_last)
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise ValueError(
                f"{name}, line {line} is not {error.encoding} text. Name its encoding, as in "
                "--encoding cp1252 or --encoding utf-16."
            ) from None
        if is_last:
            if text:
                yield Block(line, text.removesuffix("\n") + "\n")
            return
        end = text.rfind("\n") + 1
        text, rest = text[:end], text[end:]
        if text:
            yield Block(line, text)
            line += text.count("\n")
        if len(rest) > MAX_LINE_CHARACTERS:
            raise ValueError(f"{name}, line {line} passes the limit of {MAX_LINE_CHARACTERS:,} characters.")
