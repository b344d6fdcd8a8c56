"""An ONNX file's graph, nodes and tensors, through the onnx package. Any field may be absent or wrong."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._runtime.types import Array, Floats
from ...scorers.head import MAX_CLASSES
from .content import Content

FLOAT_TYPES: tuple[int, ...] = (1, 11)
INTEGER_TYPES = (6, 7)
STRING, BOOLEAN = 8, 9
WHOLE_TYPES = {2: "u1", 3: "i1", 4: "u2", 5: "i2", 6: "i4", 7: "i8", BOOLEAN: "?", 12: "u4", 13: "u8"}
MAX_LABEL = 1000


class Node:
    def __init__(self, proto: Any) -> None:
        self.name, self.domain = str(proto.op_type)[:60], proto.domain
        self.inputs, self.outputs = list(proto.input), list(proto.output)
        self.attributes = {attribute.name: attribute for attribute in proto.attribute}

    def _field(self, name: str, field: str, default: Any) -> Any:
        return getattr(self.attributes[name], field) if name in self.attributes else default

    def integer(self, name: str, default: int = 0) -> int:
        return int(self._field(name, "i", default))

    def real(self, name: str, default: float = 0.0) -> float:
        return float(self._field(name, "f", default))

    def word(self, name: str, default: str) -> str:
        return str(self._field(name, "s", default.encode()).decode(errors="replace")[:40])

    def integers(self, name: str) -> list[int]:
        return list(self._field(name, "ints", ()))

    def words(self, name: str) -> list[str]:
        return [word.decode() for word in self._field(name, "strings", ())]

    def axes(self, operands: list[Any]) -> list[int] | None:
        """An attribute in older versions of the operators, and their second input in newer ones."""
        if len(operands) < 2:
            return self.integers("axes")
        return operands[1].ravel().tolist() if isinstance(operands[1], np.ndarray) else None

    def mapping(self) -> tuple[dict[Any, Any], Any]:
        """A LabelEncoder's, and its default. It is empty for one in a form that is not known."""
        if names := self.words("classes_strings"):  # the first version, from text to its place
            return {name: i for i, name in enumerate(names)}, self.integer("default_int64", -1)
        keys, values = (
            self.words(f"{side}_strings")
            or self.integers(f"{side}_int64s")
            or self.floats(f"{side}_floats").tolist()
            for side in ("keys", "values")
        )
        if len(keys) != len(values):
            raise ValueError(f"it has {len(keys)} keys for {len(values)} values")
        defaults = {str: self.word("default_string", "_Unused"), int: self.integer("default_int64", -1)}
        default = defaults.get(type(values[0]), self.real("default_float")) if values else -1
        return dict(zip(keys, values, strict=True)), default

    def floats(self, name: str, count: int | None = None) -> Floats:
        values = np.fromiter(self._field(name, "floats", ()), float)
        if count not in (None, len(values)):
            raise ValueError(f"{name} has {len(values)} numbers, not {count}")
        return values


def fits(value: float, kind: int) -> bool:
    """Whether a cast to that one of WHOLE_TYPES leaves the value as it is."""
    with np.errstate(invalid="ignore"):
        return bool(np.array(value).astype(WHOLE_TYPES[kind]).item() == value)


def load_graph(content: Content) -> Any:
    """From the bytes, so that the library knows no folder in which to look for other files."""
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ImportError:
        raise ImportError(f"{content.path} is ONNX, which needs: pip install 'rtbe[onnx]'") from None
    try:
        graph = onnx.load_model_from_string(content.data).graph
    except (DecodeError, UnicodeDecodeError):
        graph = None
    if not graph or not graph.output:
        raise content.error("it starts as ONNX does, but is truncated, damaged or of a kin such as Core ML")
    return graph


def read_tensor(tensor: Any) -> Array | None:
    """None for one that is damaged, is kept in another file, or holds neither plain numbers nor text."""
    from onnx import numpy_helper

    if tensor.data_location or tensor.data_type not in (*FLOAT_TYPES, *INTEGER_TYPES, STRING):
        return None
    try:
        array = numpy_helper.to_array(tensor)
        return texts(array.tolist()) if tensor.data_type == STRING else array.astype(array.dtype.kind + "8")
    except (ValueError, NotImplementedError):
        return None


def texts(labels: list[str]) -> Array:
    """An array gives each the room of the longest."""
    if len(labels) > MAX_CLASSES or not all(isinstance(w, str) and len(w) <= MAX_LABEL for w in labels):
        raise ValueError(f"the limit is {MAX_CLASSES} labels of {MAX_LABEL} characters")
    return np.array(labels, str)
