"""Python values as C declarations."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Array

LINE_WIDTH = 110
# Everything else is escaped: "?" could start a trigraph, and the rest could end the string or the line.
HARMLESS = frozenset(b" !#$%&'()+,-.:;<=>@[]^_{|}~") | {b for b in range(128) if chr(b).isalnum()}


class Source:
    """The text of one header, in which every name starts with `prefix`."""

    def __init__(self, prefix: str, dtype: str) -> None:
        self.prefix, self.is_single = prefix, dtype == "float32"
        self._parts: list[str] = []

    def text(self) -> str:
        return "\n".join(self._parts)

    def code(self, template: str) -> None:
        """Add our own C. Users' text never comes through here."""
        prefixes = {"model_": f"{self.prefix}_", "MODEL_": f"{self.prefix.upper()}_"}
        self._parts.append(re.sub(r"\b(model|MODEL)_", lambda match: prefixes[match[0]], template))

    def define(self, **constants: float) -> None:
        for name, value in constants.items():
            spelled = self._real(value, name) if isinstance(value, float) else int(value)
            self.code(f"#define MODEL_{name} ({spelled})")

    def reals(self, name: str, values: Any) -> None:
        array = _not_empty(np.asarray(values, float))
        words = [self._real(value, name) for value in array.ravel().tolist()]
        self._array(f"{self.prefix}_real", name, array.shape, words)

    def indices(self, name: str, values: Any) -> None:
        array = _not_empty(np.asarray(values, np.intp))
        kind = "uint8_t" if array.max() < 1 << 8 else "uint16_t" if array.max() < 1 << 16 else "int32_t"
        self._array(kind, name, array.shape, list(map(str, array.ravel().tolist())))

    def texts(self, name: str, values: Iterable[str]) -> None:
        lines = "".join(f"    {_string(value)},\n" for value in values)
        self._parts.append(f"static const char *const {self.prefix}_{name}[] = {{\n{lines}}};")

    def starts(self, name: str, lists: Iterable[Sequence[Any]]) -> list[Any]:
        """Declare where each list starts and the last one ends, once they are joined. Returns them joined."""
        joined: list[Any] = []
        starts = [0]
        for values in lists:
            joined += values
            starts.append(len(joined))
        self.indices(name, starts)
        return joined

    def _array(self, kind: str, name: str, shape: tuple[int, ...], words: list[str]) -> None:
        rows = [", ".join(words[start : start + shape[-1]]) for start in range(0, len(words), shape[-1])]
        body = "\n".join(_wrapped(f"{{{row}}}," if len(shape) == 2 else row) for row in rows)
        sizes = "".join(f"[{size}]" for size in shape)
        self._parts.append(f"static const {kind} {self.prefix}_{name}{sizes} = {{\n{body}\n}};")

    def _real(self, value: float, name: str) -> str:
        if not math.isfinite(value):
            return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
        if not self.is_single:
            return repr(float(value))
        if abs(value) > float(np.finfo(np.float32).max):
            raise InputError(
                f"export_c cannot write {value:g} (in {name.lower()}) as a float. Pass ",
                Argument("dtype", "float64"),
                ".",
            )
        return f"{np.float32(value)!s}f"


def _not_empty(array: Array) -> Array:
    """C has no empty arrays. The counts beside the stand-in keep it from being read."""
    return array if array.size else np.zeros([max(size, 1) for size in array.shape], array.dtype)


def _wrapped(text: str) -> str:
    indent = " " * 4
    return textwrap.fill(
        text, LINE_WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _string(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"export_c cannot write {text!r}: a C string ends at its first NUL. Rename it.")
    return '"' + "".join(chr(b) if b in HARMLESS else f"\\{b:03o}" for b in text.encode()) + '"'
