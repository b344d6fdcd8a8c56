"""Python values as C declarations, and the bytes that they take."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Array, Floats
from ..scorers._circuit import ACTIONS
from ..scorers._kernel import KERNELS
from ..scorers._trees import ENDINGS
from ..scorers.head import LINKS, RULES
from ..scorers.sparse import SparseRows
from .packing import packed

LINE_WIDTH = 110
# Everything else is escaped: "?" could start a trigraph, and the rest could end the string or the line.
HARMLESS = frozenset(b" !#$%&'()+,-.:;<=>@[]^_{|}~") | {b for b in range(128) if chr(b).isalnum()}
CHOICES = {
    "FORM": ("reals", "bytes", "words", "sparse"),
    "KERNEL": KERNELS,
    "RULE": RULES,
    "LINK": LINKS,
    "ACTION": ACTIONS,
    "ENDING": ENDINGS,
}
WORD = 4  # bytes of an int or a pointer, on the 32-bit processor that sizes are stated for


class CSource:
    """One header, in which every name starts with `prefix`. Its sizes are known without spelling it.

    With `bits`, the large tables are packed. A method that declares something returns its name in C.
    """

    def __init__(self, prefix: str, dtype: str, bits: int | None = None) -> None:
        self.prefix, self.dtype, self.is_single, self.bits = prefix, dtype, dtype == "float32", bits
        self.real_bytes = np.dtype(dtype).itemsize
        self.n_values = self.constant_bytes = 0
        self.defined: dict[str, float] = {}
        self.chosen: dict[str, set[str]] = {group: set() for group in CHOICES}
        self._parts: list[str | Callable[[], str]] = []
        self._fields: dict[str, tuple[str, tuple[int, ...]]] = {}

    def text(self) -> str:
        return "\n".join(part if isinstance(part, str) else part() for part in self._parts)

    def code(self, template: str) -> None:
        """Add our own C. Users' text never comes through here."""
        self._parts.append(self._renamed(template))

    def template(self, name: str) -> None:
        self.include(files(__package__) / f"{name}.h.in")

    def include(self, file: Traversable) -> None:
        self.code(file.read_text(encoding="ascii"))

    def define(self, **constants: Any) -> None:
        self.defined |= constants
        for name, value in constants.items():
            self.code(f"#define MODEL_{name} ({self._spelled(value, name)})")

    def choice(self, group: str, name: str) -> str:
        """The macro for one of CHOICES. Only the code of those that are asked for is compiled."""
        self.chosen[group].add(name)
        return f"MODEL_{group}_{name.upper()}"

    def define_choices(self) -> None:
        for group, names in CHOICES.items():
            self.define(**{f"{group}_{name.upper()}": 1 << i for i, name in enumerate(names)})

    def define_chosen(self) -> None:
        self.code("\n/* The choices that this model makes. */")
        for group, names in CHOICES.items():
            self.define(**{f"{group}S": sum(1 << names.index(name) for name in self.chosen[group])})

    def reals(self, name: str, values: Any) -> str:
        return self._array("model_real", self.real_bytes, name, np.asarray(values, float))

    def capped(self, values: Floats) -> Floats:
        """For factors that are only ever huge to say "without limit", which a float can say too."""
        return np.minimum(values, np.finfo(self.dtype).max)

    def indices(self, name: str, values: Any, size: int | None = None) -> str:
        """Of `size` bytes each, or else of the fewest that will do."""
        array = np.asarray(values, np.intp)
        size = size or next(n for n in (1, 2, 4) if array.max(initial=0) < 1 << 8 * n)
        return self._array("int32_t" if size == 4 else f"uint{8 * size}_t", size, name, array)

    def texts(self, name: str, values: Iterable[str]) -> None:
        values = list(values)
        self.constant_bytes += sum(WORD + len(value.encode()) + 1 for value in values)
        lines = "".join(f"    {_string(value)},\n" for value in values)
        self._parts.append(f"static const char *const {self.prefix}_{name}[] = {{\n{lines}}};")

    def starts(self, name: str, lists: Iterable[Sequence[Any]], size: int | None = None) -> list[Any]:
        """Declare where each list starts and the last one ends, once they are joined. Returns them joined."""
        joined: list[Any] = []
        starts = [0]
        for values in lists:
            joined += values
            starts.append(len(joined))
        self.indices(name, starts, size)
        return joined

    def record(self, kind: str, name: str, *fields: Any) -> str:
        """One of the structures of types.h.in. A field is a number, our own C, or None for NULL."""
        self.code(f"static const model_{kind} model_{name} = {self._initialiser(name, fields)};")
        return f"model_{name}"

    def records(self, kind: str, name: str, records: Iterable[Sequence[Any]]) -> None:
        lines = "".join(f"    {self._initialiser(name, fields)},\n" for fields in records)
        self.code(f"static const model_{kind} model_{name}[] = {{\n{lines}}};")

    def table(self, name: str, values: Floats | SparseRows, least_bits: int = 0) -> str:
        """Lines of reals, which the C code reads through model_line."""
        form, bits = "reals", self.bits and max(self.bits, least_bits)
        lows = steps = starts = columns = None
        if isinstance(values, SparseRows):
            form, cells = "sparse", self.reals(f"{name}_cells", values.values)
            starts = self.indices(f"{name}_starts", values.starts, WORD)
            columns = self.indices(f"{name}_columns", values.indices, WORD)
        elif bits and (found := packed(values, bits)):
            form = "bytes" if bits == 8 else "words"
            cells = self.indices(f"{name}_cells", found.cells.ravel(), bits // 8)
            lows = self.reals(f"{name}_lows", found.firsts * found.steps)
            steps = self.reals(f"{name}_steps", found.steps)
        else:
            cells = self.reals(f"{name}_cells", values.ravel())
        width = values.width if isinstance(values, SparseRows) else values.shape[1]
        self.work(line=1 if form == "reals" else width)
        return self.record(
            "table", name, self.choice("FORM", form), width, cells, lows, steps, starts, columns
        )

    def work(self, kind: str = "model_real", **shapes: int | tuple[int, ...]) -> None:
        """Make the workspace have these fields, with at least these shapes. () is a single value."""
        for name, shape in shapes.items():
            sizes = tuple(max(size, 1) for size in ((shape,) if isinstance(shape, int) else shape))
            self._fields[name] = kind, max(sizes, self._fields.get(name, ("", ()))[1])

    def declare_workspace(self) -> None:
        fields = sorted(self._fields.items(), key=lambda field: self._field_order(*field[1]))
        lines = "".join(f"    {kind} {name}{_sizes(shape)};\n" for name, (kind, shape) in fields)
        self.code("\n/* What one reading of a row writes to. It remembers the last mask. */")
        self.code(f"typedef struct {{\n{lines}}} model_state;\n")
        self.code("/* All that predicting writes to. It must start as zeros. */")
        self.code("typedef struct {\n    model_state readings[MODEL_N_READINGS];\n} model_workspace;\n")

    @property
    def workspace_bytes(self) -> int:
        total = sum(self._bytes_of(kind) * math.prod(shape) for kind, shape in self._fields.values())
        return int(self.defined["N_READINGS"]) * (total + -total % self.real_bytes)

    def _bytes_of(self, kind: str) -> int:
        reals = {"model_real": self.real_bytes, "model_item": 2 * self.real_bytes}
        return (reals | {"int": WORD, "unsigned char": 1})[kind]

    def _field_order(self, kind: str, shape: tuple[int, ...]) -> tuple[int, int]:
        """The widest types first, which leaves no padding."""
        return -self._bytes_of(kind), math.prod(shape)

    def _renamed(self, code: str) -> str:
        prefixes = {"model_": f"{self.prefix}_", "MODEL_": f"{self.prefix.upper()}_"}
        return re.sub(r"\b(model|MODEL)_", lambda match: prefixes[match[0]], code)

    def _initialiser(self, name: str, fields: Sequence[Any]) -> str:
        self._add_bytes(sum(self.real_bytes if isinstance(field, float) else WORD for field in fields))
        return "{" + ", ".join(self._spelled(field, name) for field in fields) + "}"

    def _add_bytes(self, size: int) -> None:
        self.constant_bytes += size + -size % self.real_bytes

    def _array(self, kind: str, item_bytes: int, name: str, values: Array) -> str:
        # C has no empty arrays. The counts beside the stand-in keep it from being read.
        array = values if values.size else np.zeros([max(size, 1) for size in values.shape], values.dtype)
        self.n_values += array.size
        self._add_bytes(array.size * item_bytes)

        def spell() -> str:
            rows = (", ".join(self._spelled(x, name) for x in row) for row in np.atleast_2d(array).tolist())
            body = "\n".join(_wrapped(f"{{{row}}}," if array.ndim == 2 else row) for row in rows)
            return (
                self._renamed(f"static const {kind} model_{name}{_sizes(array.shape)} = {{\n") + body + "\n};"
            )

        self._parts.append(spell)
        return f"model_{name}"

    def _spelled(self, value: Any, name: str) -> str:
        if value is None or isinstance(value, str):
            return value or "NULL"
        if not isinstance(value, float):
            return str(int(value))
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


def _sizes(shape: tuple[int, ...]) -> str:
    return "".join(f"[{size}]" for size in shape)


def _wrapped(text: str) -> str:
    indent = " " * 4
    return textwrap.fill(
        text, LINE_WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _string(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"export_c cannot write {text!r}: a C string ends at its first NUL. Rename it.")
    return '"' + "".join(chr(b) if b in HARMLESS else f"\\{b:03o}" for b in text.encode()) + '"'
